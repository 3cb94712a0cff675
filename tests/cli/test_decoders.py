"""A decoder with LoRA, and the paper's protocol, through the commands."""

import json
import runpy
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import transformers
from tiny import tiny_decoder
from worlds import WORDS, history, keys, linear, write_toml

import worthit
from worthit.report.answer.glance import glances

DATA = history(60, range(2016, 2019))
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    return tiny_decoder(tmp_path_factory.mktemp("decoder"), words=WORDS, num_hidden_layers=1)


@pytest.fixture(autouse=True)
def tickets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("tickets.csv", index=False)


def test_from_the_papers_protocol_to_a_merged_export(decoder, world_model, cli, tmp_path):
    flags = "--paper", "--lora", 4, "--model", decoder, "--period", "year", "--train-until", 2016
    assert cli("init", "tickets.csv", *flags).code == 0
    study = tomllib.loads((path := tmp_path / "study.toml").read_text())
    assert (study["seeds"], study["scope"], study["chains"][0]["control"]) == (5, "paper", True)
    assert "advice" not in study and study["adapt"]["lora"] == study["finetune"]["lora"] == 4
    assert worthit.Study.load(path).finetune.learning_rate == 3e-4

    study["models"][1]["source"] = str(world_model)
    study["finetune"] |= {"epochs": 2, "learning_rate": 1e-2}
    study["adapt"]["learning_rate"], study["chains"][0]["end"] = 1e-2, "2017"
    study |= {"seeds": 1, "perplexity": {"texts_per_period": 5}}
    found = cli("run", write_toml(path, study), "--json").json
    assert not found["missing"] and any("do not compare" in w for w in found["warnings"])
    assert {p["model"] for p in found["perplexity"] if p["pseudo"]} == {"larger"}
    assert [f.name for f in tmp_path.glob(".worthit/results/*/model/*")] == ["lora.safetensors"] * 3

    assert cli("export", path, "--model", "dct@2017", "--out", "checkpoint").code == 0
    assert "pipeline_tag: text-generation" in (tmp_path / "checkpoint/README.md").read_text()
    tokenizer = transformers.AutoTokenizer.from_pretrained("checkpoint")
    ids = tokenizer(DATA.text[0], return_tensors="pt")["input_ids"]
    plain = transformers.AutoModelForCausalLM.from_pretrained("checkpoint")(ids, labels=ids)
    DATA[:1].to_csv("one.csv", index=False)
    base, adapted = (
        cli("perplexity", name, "one.csv", "--study", path, "--json").json["value"]
        for name in ("ours", "dct@2017")
    )
    assert base > adapted == pytest.approx(plain.loss.exp().item(), rel=1e-4)

    assert cli("export", path, "--option", "continuous:dct", "--out", "served").code == 0
    assert cli("predict", "served", "tickets.csv", "--out", "answers.jsonl").code == 0
    answers = transformers.pipeline("text-classification", "served")(list(DATA.text), batch_size=16)
    ours = pd.read_json("answers.jsonl", lines=True)
    assert list(ours.predicted) == [answer["label"] for answer in answers]
    np.testing.assert_allclose(ours.confidence, [a["score"] for a in answers], atol=1e-3)
    as_is = linear(DATA, "keep", models=[{"name": "ours", "learner": "as-is", "source": "served"}])
    judged = worthit.run(worthit.Study(**as_is)).predictions
    assert list(judged.predicted) == list(ours.predicted[judged.row])


def test_the_two_perplexities_stand_in_two_tables(decoder, world_model, tmp_path):
    study = keys(decoder, DATA[DATA.date < "2017"], chain=True, tasks=[], adapt={"lora": 2})
    study["models"].append({"name": "encoder", "source": str(world_model)})
    found = worthit.run(worthit.Study(**study), store=tmp_path / "store")._findings
    tables = {table.header[1]: [row[0] for row in table.rows] for table in glances(found)}
    assert tables == {"Perplexity": ["tiny", "dct@2016"], "Pseudo-perplexity": ["encoder"]}


def test_a_linear_head_on_an_adapted_decoder_is_exported_with_it(decoder, cli, tmp_path):
    study = keys(decoder, "tickets.csv", chain=True, adapt={"lora": 2, "learning_rate": 1e-2})
    study["models"][0] |= {"learner": "linear", "ngrams": False}
    study |= {"scope": "verdict", "decision": {"options": ["adapt-once:dct"]}}
    path = write_toml(tmp_path / "study.toml", study)
    assert cli("run", path).code == 0
    assert cli("export", path, "--option", "adapt-once:dct", "--out", "served").code == 0
    assert json.loads((tmp_path / "served/worthit.json").read_text())["encoder"] == "encoder"
    assert (worthit.load("served").predict(list(DATA.text)) == DATA.label).mean() > 0.5


def test_the_question_for_a_decoder_runs_with_a_stand_in(decoder, tmp_path, monkeypatch, capsys):
    (tmp_path / "events").mkdir()
    history(40, range(2017, 2021)).to_csv(tmp_path / "events/events.csv", index=False)
    monkeypatch.setenv("WORTHIT_TEST_DATA", str(tmp_path))
    monkeypatch.syspath_prepend(examples := Path(__file__).parents[2] / "examples/corpora")
    runpy.run_path(examples / "decoder.py")["main"](["events", f"--decoder={decoder}", "--rows=30"])
    row = capsys.readouterr().out.splitlines()[-1]
    assert row.startswith("| events |") and row.count(" to ") == 4


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ask tickets.csv --model none --lora 8", "would train nothing"),
        ("init tickets.csv --lora 0", "rank"),
        ("init tickets.csv --paper --learner linear", "fine-tunes its models"),
        ("init tickets.csv --paper --horizon 4", "--horizon does not apply"),
        ("init --example demo --paper", "needs a data file"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(cli, command, message):
    ended = cli(*command.split())
    assert ended.code == 2 and message in ended.err


def test_lora_needs_something_to_train():
    as_is = [{"name": "ours", "learner": "as-is", "source": "router"}]
    for table in ("finetune", "adapt"):
        with pytest.raises(worthit.InputError, match="would train nothing"):
            worthit.Study(**linear(DATA, models=as_is, **{table: {"lora": 8}}))
    warm = linear(DATA, "fresh-labels:200+warm", models=as_is, finetune={"lora": 8})
    assert worthit.Study(**warm).finetune.lora == 8
