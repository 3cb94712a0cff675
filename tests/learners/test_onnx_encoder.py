"""The encoder that runs without torch, and the plain install that it serves."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from tiny_onnx import table_of, tiny_onnx

from worthit.drafting import guesses
from worthit.energy.carbon import Carbon
from worthit.engine import quantized
from worthit.engine.model_files import ONNX
from worthit.engine.session import Stop
from worthit.learners.encode import Encode
from worthit.scores.costs import Costs

WORDS = [f"w{n}" for n in range(40)]

# Stands in for the plain install: importing a package of the extra fails.
PLAIN = """
import json, sys
from importlib.machinery import PathFinder
find, extra = PathFinder.find_spec, ("torch", "transformers", "peft", "matplotlib")
PathFinder.find_spec = lambda name, *rest: None if name in extra else find(name, *rest)
from worthit.cli.main import main
for arguments in json.loads(sys.argv[1]):
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as ended:
        assert not ended.code, arguments
"""


@pytest.fixture
def encoder(tmp_path):
    return tiny_onnx(tmp_path / "encoder", WORDS)


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    rows = [
        f"{2018 + n % 4}-06-01,{' '.join(random.choice(WORDS[n % 3 * 8 :][:24], 6))},c{n % 3}"
        for n in range(240)
    ]
    rows += [f"2022-06-01,{' '.join(random.choice(WORDS, 6))}," for _ in range(20)]
    Path("tickets.csv").write_text("\n".join(["date,text,label", *rows]))
    return "tickets.csv"


@pytest.fixture
def plain(monkeypatch):
    monkeypatch.setattr("worthit.engine.extra.find_spec", lambda name: None)


def test_features_are_the_mean_of_a_texts_own_tokens(encoder, monkeypatch):
    texts = ["w0 w1", "w38 w39", "w2 w3 w4 w5 w6", "w0 w1", "w7 other"]
    ids = [[0, 1], [38, 39], [2, 3, 4, 5], [0, 1], [7, 40]]
    means = np.array([table_of(WORDS)[each].mean(axis=0) for each in ids])
    opened = quantized.open_encoder(encoder, 4)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    features, facts = opened.read(texts, lambda done, total: None)
    assert np.allclose(features, means / np.linalg.norm(means, axis=1, keepdims=True), atol=0.01)
    assert facts == {"cut": 1, "unknown": 1 / 12}
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (features == np.vstack([opened([text]) for text in texts])).all()
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_stopped_encoder_leaves_the_other_texts_unread(encoder, monkeypatch):
    opened, read, one = quantized.open_encoder(encoder, 4), [], quantized.Encoder._one

    def slowly(self, text):
        read.append(text)
        time.sleep(0.005)
        return one(self, text)

    def stop(done, total):
        raise Stop

    monkeypatch.setattr(quantized.Encoder, "_one", slowly)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with pytest.raises(Stop):
        opened.read([f"w1 {n}" for n in range(2000)], stop)
    assert 0 < len(read) < 2000


def test_the_plain_install_asks_picks_exports_and_predicts(encoder, tickets):
    study, price = "worthit-answer/study.toml", ["--price", "error=2", "--volume", "1000"]
    commands = [
        ["ask", tickets, "--model", "./encoder", *price],
        ["pick", study, "--count", "5", "--out", "picks.csv"],
        ["export", study, "--option", "keep", "--out", "model"],
        ["predict", "model", tickets, "--out", "answers.csv"],
    ]
    command = [sys.executable, "-c", PLAIN, json.dumps(commands)]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert len(Path("picks.csv").read_text("utf-8-sig").splitlines()) == 6
    rows = list(csv.DictReader(Path("answers.csv").read_text("utf-8-sig").splitlines()))
    assert np.mean([row["label"] == row["predicted"] for row in rows[:240]]) > 0.6


def test_the_plan_and_the_card_count_the_encoders_work(cli, encoder, tickets, monkeypatch):
    """Every encoded text takes 1 kg, and nothing else takes any."""

    def kg(costs, key):
        job = costs._plan.graph.jobs[key]
        return Carbon(float(job.texts.count) if isinstance(job, Encode) else 0.0)

    monkeypatch.setattr(Costs, "job", kg)
    routine = ["--current", "fresh-labels:50", "--price", "label=1000", "--price", "error=0.01"]
    asked = cli("ask", tickets, "--model", encoder, *routine, "--volume", "10", "--json").json
    advice = asked["decisions"][0]["advice"]
    assert advice["bought"] < 0 and advice["kg"] == pytest.approx(advice["bought"])
    cli("export", "worthit-answer/study.toml", "--option", "fresh-labels:all", "--out", "model")
    assert "Of that, 240 kg went into the encoder" in Path("model/README.md").read_text()


def test_a_fit_on_two_threads_is_recorded_so(cli, encoder, tickets, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    [hardware] = cli("ask", tickets, "--model", encoder, "--json").json["setup"]["hardware"]
    assert hardware.endswith(", 2 CPU threads")


@pytest.mark.usefixtures("plain")
@pytest.mark.parametrize(
    "command",
    [
        "ask FILE --model MODEL",
        "ask FILE --learner finetune",
        "ask FILE --model none --device cuda",
        "perplexity MODEL FILE",
        "fill-mask MODEL <mask>",
        "demo",
    ],
)
def test_what_needs_the_extra_says_so_before_any_job(cli, tickets, world_model, command):
    ended = cli(*({"FILE": tickets, "MODEL": world_model}.get(w, w) for w in command.split()))
    assert ended.code == 2 and 'pip install ".[train]"' in ended.err
    assert not list(Path().glob("*/.worthit/results"))


def test_a_damaged_file_and_fine_tuning_are_refused(cli, encoder, tickets):
    ended = cli("ask", tickets, "--model", encoder, "--learner", "finetune")
    assert ended.code == 2 and "only ONNX weights" in ended.err
    (encoder / ONNX).write_bytes(b"not a model")
    ended = cli("ask", tickets, "--model", encoder, "--out", "other")
    assert ended.code == 2 and "cannot be used as an encoder" in ended.err


@pytest.mark.usefixtures("plain")
def test_another_language_reads_n_grams_alone_and_names_the_extra():
    encoder = guesses.encoder_for(["Der Drucker im dritten Stock ist kaputt"])
    assert encoder.source is None
    assert 'pip install ".[train]"' in encoder.why and guesses.MULTILINGUAL in encoder.why
