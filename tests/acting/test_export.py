"""Exported folders, and the answers that they give."""

import json
import os
import shutil
import stat
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import ModelCard
from months import LINEAR, QUEUES, month, read, save, study_of, tickets
from tiny_onnx import tiny_onnx
from worlds import WORDS, history, write_study

import worthit
from worthit.replay.expand import histories

ROUTER = """
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

def make():
    return make_pipeline(CountVectorizer(), MultinomialNB())
"""
NEW = month(5, 300)[150:].reset_index(drop=True)


@pytest.fixture
def export(cli, tmp_path):
    def call(option, data=None, **settings):
        study = study_of(tmp_path, tickets()[0] if data is None else data, [option], **settings)
        ended = cli("export", study, "--option", option, "--out", tmp_path / "model")
        assert ended.code == 0, ended.err
        shutil.rmtree(tmp_path / ".worthit", ignore_errors=True)
        return tmp_path / "model"

    return call


@pytest.mark.parametrize("score_on", ["all", "test"])
@pytest.mark.parametrize(
    ("option", "rows", "weights"),
    [
        ("keep", [150, 150], [1, 1]),
        ("fresh-labels:all+every:2", [150] * 5, [1] * 5),
        ("fresh-labels:40+when:99", [150, 150, 40, 40, 40], [1] * 5),
        ("fresh-labels:40+uncertain", [150, 150, 40, 40, 40], [1] * 5),
        ("fresh-labels:all+window:2", [150, 150], [1, 1]),
        ("fresh-labels:all+half-life:1", [150] * 5, [1 / 16, 1 / 8, 1 / 4, 1 / 2, 1]),
    ],
)
def test_every_label_that_the_option_may_read(option, rows, weights, score_on, export, tmp_path):
    (tmp_path / "router.py").write_text(ROUTER)
    models = [{"name": "ours", "estimator": "router:make"}]
    out = export(option, models=models, decision={"score_on": score_on})
    found = pd.read_parquet(out / "train.parquet").merge(
        tickets()[0], left_on=["text", "label"], right_on=["message", "queue"]
    )
    by_month = found.groupby(found.opened.str[:7]).weight
    assert (list(by_month.size()), list(by_month.mean())) == (rows, weights)
    assert by_month.size().index[-1] == ("2020-02" if option == "keep" else "2020-05")
    with pytest.raises(worthit.InputError, match=r"train\.parquet"):
        worthit.load(out)


@pytest.mark.parametrize(("terms", "lacks"), [("", False), ("+window:1", True)])
def test_a_label_that_the_export_never_gives_is_named(terms, lacks, cli, tmp_path):
    data, option = tickets(waiting=0)[0], f"fresh-labels:all{terms}"
    data = data[(data.queue != "login") | (data.opened < "2020-05")]
    out = tmp_path / "model"
    ended = cli("export", study_of(tmp_path, data, [option]), "--option", option, "--out", out)
    assert ("login" not in worthit.load(out).predict(list(NEW.message))) == lacks
    for text in (ended.out, (out / "README.md").read_text()):
        assert ("It never answers 'login'. Your" in text) == ("never answers" in text) == lacks


@pytest.mark.parametrize("encoded", [None, "torch", "onnx"])
def test_a_linear_model_answers_as_the_replay_will(encoded, export, tmp_path, request, no_figures):
    """A window leaves out the old periods, whose test rows only the export would read."""
    models, option = [dict(LINEAR)], "fresh-labels:all+window:2"
    encoder = tmp_path / "tiny"
    if encoded == "onnx":
        tiny_onnx(encoder, WORDS)
    elif encoded:
        shutil.copytree(request.getfixturevalue("world_model"), encoder)
    if encoded:
        models[0] |= {"source": "tiny", "ngrams": False}
    data, truth = tickets()
    out = export(option, data, models=models)
    results = worthit.run(study_of(tmp_path, truth, [option], models=models))
    if encoded:
        shutil.rmtree(encoder)
    ours = results.predictions.query("model == @option and period == '2020-06'")
    assert worthit.load(out).predict(truth.message[ours.row]) == list(ours.predicted)
    safe = {".json", ".safetensors", ".onnx", ".md", ".txt"}
    assert {path.suffix for path in out.rglob("*.*")} <= safe


def test_an_encoder_of_the_hub_is_pinned(export, world_model, monkeypatch, tmp_path):
    from worthit.engine import hub

    snapshot, asked = shutil.copytree(world_model, tmp_path / ("c" * 40)), []
    monkeypatch.setattr(hub, "_from_hub", lambda *given: asked.append(given) or snapshot)
    out = export("keep", models=[LINEAR | {"source": "someone/tiny"}])
    assert sorted(p.name for p in out.iterdir()) == [
        "README.md",
        "head.safetensors",
        "worthit.json",
    ]
    assert worthit.load(out).predict(["bala"])[0] in QUEUES
    assert asked[-1] == ("someone/tiny", "c" * 40)


@pytest.mark.parametrize("prices", [{}, {"error": 4}])
def test_recalibration_goes_with_the_model(prices, export, tmp_path):
    data, truth = tickets(count=300)
    data = data[data.queue.notna() | (truth.queue == "login")]
    plain = worthit.load(export("keep", data, prices=prices).rename(tmp_path / "plain"))
    shifted = worthit.load(export("recalibrate", data, prices=prices))
    assert shifted.predict(NEW.message).count("login") > plain.predict(NEW.message).count("login")


def test_a_model_that_is_used_as_it_is_is_copied(export, world_model, tmp_path):
    import torch
    import transformers

    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        world_model, num_labels=4
    )
    folder = shutil.copytree(world_model, tmp_path / "ours")
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(folder)
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(worthit.InputError, match=r"model\.safetensors"):
        worthit.load(folder)
    names = {f"LABEL_{n}": name for n, name in enumerate([*QUEUES, "billing"])}
    out = export(
        "keep", models=[{"name": "m", "learner": "as-is", "source": "ours", "labels": names}]
    )
    tokens = transformers.AutoTokenizer.from_pretrained(folder)("goal bala", return_tensors="pt")
    [[a, b, c, d]] = model.eval()(**tokens).logits.softmax(1).tolist()
    assert worthit.load(out).predict_proba(["goal bala"])[0] == pytest.approx(
        [a + d, b, c], abs=1e-5
    )
    card = (out / "README.md").read_text()
    assert "co2_eq_emissions" not in card and "stand-in" not in card


def test_a_logged_model_has_nothing_to_export(cli, tmp_path):
    data, truth = tickets()
    models = [{"name": "deployed", "predictions": "said"}, LINEAR]
    study = study_of(
        tmp_path,
        data.assign(said=truth.queue.mask(truth.index % 5 == 0, "login")),
        ["switch:linear"],
        models=models,
    )
    ended = cli("export", study, "--option", "keep", "--out", tmp_path / "new/model")
    assert ended.code == 2 and "--option switch:linear" in ended.err
    assert not (tmp_path / "new").exists() and not list(tmp_path.glob(".export*"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no umask")
@pytest.mark.parametrize("umask", [0o022, 0o007])
def test_a_fine_tuned_folder_follows_the_umask(umask, export, world_model):
    before = os.umask(umask)
    try:
        out = export(
            "keep", models=[{"name": "m", "source": str(world_model)}], finetune={"epochs": 1}
        )
    finally:
        os.umask(before)
    modes = {(p.is_dir(), stat.S_IMODE(p.stat().st_mode) & 0o777) for p in (out, *out.rglob("*"))}
    assert modes == {(True, 0o777 & ~umask), (False, 0o666 & ~umask)}


def test_the_card(cli, tmp_path, no_figures):
    study = study_of(tmp_path, tickets()[0], ["fresh-labels:all"])
    [periods] = worthit.run(study).decisions.query("name == 'fresh-labels:all'").by_period
    assert cli("export", study, "--out", tmp_path / "model").code == 0
    card = ModelCard.load(tmp_path / "model/README.md")
    assert "This very model was not tested" in card.text and "Training rows: 750" in card.text
    assert "linear stand-in, not an update of your classifier" in card.text
    assert all(f"{each['score']:.2f} |" in card.text for each in periods)
    emitted = card.data.co2_eq_emissions
    assert emitted["emissions"] > 0 and "geographical_location" not in emitted
    assert "training_type" not in emitted and "encoder's features" not in card.text
    assert emitted["hardware_used"].endswith(", 1 CPU thread")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_predict_keeps_every_row_and_column(suffix, export, cli, tmp_path):
    out = export(
        "fresh-labels:all", tickets()[0].assign(title=""), task={"text": ["title", "message"]}
    )
    # The cue is in one of the two columns that it was trained on, and `text` is a decoy.
    rows = NEW.assign(title=NEW.message, message="bala", text="kene", predicted="theirs")
    rows.loc[3, ["title", "message"]] = ""
    save(rows, file := tmp_path / f"new.{suffix}")
    done = cli("predict", out, file, "--out", tmp_path / f"out.{suffix}", "--json").json
    answers = read(tmp_path / f"out.{suffix}")
    ours = answers[["predicted", "confidence"]]
    theirs = answers.drop(columns=list(ours)).rename(columns={"predicted_before": "predicted"})
    assert theirs.to_dict("list") == rows.to_dict("list")
    assert (ours.predicted == rows.queue).mean() > 0.95
    assert ours.confidence.drop(3).astype(float).between(1 / 3, 1).all()
    assert list(ours.astype(object).fillna("").loc[3]) == ["", ""] and "" not in done["labels"]
    assert (done["rows"], done["text"], len(done["warnings"])) == (150, ["title", "message"], 2)


def test_predict_reads_as_it_is_told(export, cli, tmp_path):
    model, out = export("fresh-labels:all"), tmp_path / "out.csv"
    NEW.to_csv(file := tmp_path / "new.csv", header=False, index=False, encoding="utf-16")
    flags = "--no-header", "--text", "#3", "--encoding", "utf-16", "--where", "#4=login"
    done = cli("predict", model, file, "--out", out, *flags, "--json").json
    assert done["labels"] == {"login": (NEW.queue == "login").sum()}

    file.write_text('body\nbala\n""\n\nkene\n')
    ended = cli("predict", model, file, "--out", out)
    assert list(read(out).body) == ["bala", "", "", "kene"] and "'message'" in ended.err

    before = out.read_bytes()
    file.write_text('message\nbala\n"kene\n')
    for given, target in [(file, out), (out, out), (file, tmp_path / "new/out.jsonl")]:
        assert cli("predict", model, given, "--out", target).code == 2
    assert out.read_bytes() == before and not (tmp_path / "new").exists()


@pytest.mark.parametrize("words", [7, 2])
def test_predict_does_not_choose_between_two_texts(words, export, cli, tmp_path):
    model, file, out = export("fresh-labels:all"), tmp_path / "new.csv", tmp_path / "out.csv"
    rows = NEW.drop(columns="message").assign(
        said=NEW.message.str.split().str[:words].str.join(" ")
    )
    save(rows.assign(body="Thank you, we will be in touch"), file)
    ended = cli("predict", model, file, "--out", out)
    assert ended.code == 2 and "'body', 'said'" in ended.err and not out.exists()
    assert cli("predict", model, file, "--out", out, "--text", "said").code == 0
    assert (read(out).predicted == NEW.queue).mean() > 0.95


def test_a_batch_changes_no_answer(export):
    model = worthit.load(export("keep"))
    texts = ["", " ", "\ud83d", "語" * 2_000_000, *NEW.message[:3]]
    alone = np.vstack([model.predict_proba([text]) for text in texts])
    assert model.predict_proba(iter(texts)) == pytest.approx(alone, abs=1e-6)
    assert model.predict(["", NEW.message[0], " \r\n"]) == ["", NEW.queue[0], ""]
    assert model.predict([]) == [] and model.labels == QUEUES
    for bad in ("one text", [None], NEW):
        with pytest.raises(worthit.InputError):
            model.predict(bad)


def test_a_damaged_or_newer_folder_is_refused(export, tmp_path):
    out = export("keep")
    keys = json.loads((out / "worthit.json").read_text())
    for change, words in [
        ({"format": 3}, "newer"),
        ({"labels": 3}, "damaged"),
        ({"labels": ["a"]}, "damaged"),
    ]:
        (out / "worthit.json").write_text(json.dumps(keys | change))
        with pytest.raises(worthit.InputError, match=words):
            worthit.load(out)
    (out / "worthit.json").write_text(json.dumps(keys))
    (out / "head.safetensors").write_bytes((out / "head.safetensors").read_bytes()[:-9])
    for folder in (out, tmp_path, tmp_path / "absent"):
        with pytest.raises(worthit.InputError):
            worthit.load(folder)


def test_any_changed_file_but_the_card_is_damage(export, world_model):
    out = export("keep", models=[LINEAR | {"source": str(world_model)}])
    (out / "README.md").write_text("Our router")
    (out / "NOTES.txt").write_text("Added later")
    for name in ("head.safetensors", "encoder/model.safetensors"):
        assert worthit.load(out).labels == QUEUES
        whole = (out / name).read_bytes()
        (out / name).write_bytes(whole[:-400] + bytes(400))
        with pytest.raises(
            worthit.InputError, match=f"{name.split('/')[-1]} is missing or damaged"
        ):
            worthit.load(out)
        (out / name).write_bytes(whole)


WITHOUT_TORCH = """
import importlib.metadata as metadata, importlib.machinery as machinery, sys
ABSENT = ("torch", "transformers")
find, installed = machinery.PathFinder.find_spec, metadata.Distribution.from_name
machinery.PathFinder.find_spec = lambda name, *more: None if name in ABSENT else find(name, *more)
metadata.Distribution.from_name = lambda name: installed(name + "-is-absent" * (name in ABSENT))

from worthit.cli.main import main
for command in sys.argv[1:]:
    sys.argv[1:] = command.split()
    try:
        main()
    except SystemExit as ended:
        print("exit", ended.code or 0, "with", {"matplotlib", "dask"} & set(sys.modules))
"""


def test_n_grams_need_neither_torch_nor_transformers(tmp_path):
    def ends(*commands):
        call = [sys.executable, "-c", WITHOUT_TORCH, *commands]
        ended = subprocess.run(call, capture_output=True, text=True, cwd=tmp_path)
        assert ended.returncode == 0, ended.stderr
        return [line for line in ended.stdout.splitlines() if line.startswith("exit ")]

    study_of(tmp_path, tickets()[0], ["fresh-labels:all"])
    ran, exported = ends("run study.toml", "export study.toml --out model")
    assert ran.startswith("exit 0") and exported.startswith("exit 0")
    assert ends("predict model tickets.csv --out out.csv") == ["exit 0 with set()"]
    assert (read(tmp_path / "out.csv").predicted == tickets()[1].queue).mean() > 0.8


def test_a_chains_checkpoint_is_copied_as_the_encoder(export, cli, world_model, tmp_path):
    corpus = {"file": "tickets.csv"}
    chain = {"name": "dct", "base": "linear", "corpus": corpus, "start": "2020-02"}
    settings = {"models": [LINEAR | {"source": str(world_model)}], "chains": [chain]}
    out = export("continuous:dct", tickets(labelled=3)[0], **settings)
    weights = [(at / "model.safetensors").read_bytes() for at in (out / "encoder", world_model)]
    assert weights[0] != weights[1] and "2020-04" in (out / "README.md").read_text()
    assert (NEW.queue == worthit.load(out).predict(NEW.message)).mean() > 0.55
    flags = "--option", "continuous:dct", "--out", tmp_path / "p.csv", "--json"
    assert cli("pick", tmp_path / "study.toml", *flags).json["period"] == "2020-04"


def test_the_task_is_named_where_there_are_two(cli, tmp_path):
    tasks = [{"name": name, "train": "tickets.csv", "test": "new.csv"} for name in ("a", "b")]
    save(NEW, tmp_path / "new.csv")
    study = study_of(tmp_path, tickets()[1], ["keep"], tasks=tasks)
    flags = "--option", "keep", "--out", tmp_path / "model"
    assert "'a' or 'b'" in cli("export", study, *flags).err
    assert "900 training rows" in cli("export", study, "--task", "b", *flags).out
    assert (NEW.queue == worthit.load(tmp_path / "model").predict(NEW.message)).mean() > 0.95
    assert "dated task" in cli("pick", study, "--out", tmp_path / "p.csv").err


def test_a_fine_tuned_model_reads_the_test_rows_and_is_recalibrated(cli, world_model, tmp_path):
    data = history(300, range(2016, 2018), shares=(8, 1, 1))
    recipe = {"epochs": 10, "learning_rate": 1e-2, "precision": "fp32"}
    changes = {"seeds": 1, "finetune": recipe, "decision": {"options": ["recalibrate"]}}
    study, chances = write_study(tmp_path, world_model, data, **changes), {}
    [task] = histories(worthit.Study.load(study))
    rows = 300 - len(task.old(task.validation)[0])
    for option in ("keep", "recalibrate"):
        ended = cli("export", study, "--option", option, "--out", tmp_path / option)
        assert f"({rows} training rows of 2016)" in ended.out
        model = worthit.load(tmp_path / option)
        chances[option] = model.predict_proba(data.text[300:])[:, model.labels.index("sport")]
        assert (data.label[300:] == model.predict(data.text[300:])).mean() > 0.9
    assert (chances["recalibrate"] > chances["keep"]).all()
