import numpy as np
import pandas as pd
import pytest
from worlds import findings, history, linear, write_toml

from worthit.decision.money import Tariff
from worthit.decision.verdicts import Evidence, Judge
from worthit.replay.study import LOOKS
from worthit.report.lookup import left_alone
from worthit.scores.costs import Effort
from worthit.stats.gain import Scores
from worthit.study.entries import DecisionEntry, Prices

# Right with a chance that fresh labels raise, and that each fit's seed and rows move.
LUCKY = """
import random

class Lucky:
    def __init__(self, seed):
        self.seed = seed

    def fit(self, texts, labels):
        fresh = sum(text[:4] > "2016" for text in texts)
        luck = random.Random(f"{self.seed} {fresh}").gauss(0, 0.03 if fresh else 0.005)
        self.chance = 0.5 + luck + (0.45 if fresh > 300 else 0.09 if fresh else 0)

    def predict(self, texts):
        right = [random.Random(text).random() < self.chance for text in texts]
        return [text.split()[1] if ok else "other" for text, ok in zip(texts, right)]

def make(seed):
    return Lucky(seed)
"""


@pytest.mark.parametrize("of_rows", [0, 0.5])
@pytest.mark.parametrize("options", [1, 3])
def test_repeated_looks_keep_false_verdicts_under_five_in_a_hundred(options, of_rows):
    """Every option's true gain is exactly the bar."""
    rng, false, extended = np.random.default_rng(0), 0, 0
    settings, tariff = DecisionEntry(min_gain=0), Tariff(Prices(), 1, 0)
    for _ in range(600):
        values = rng.normal(size=(1 + options, 10)) + rng.normal(0, of_rows, (1 + options, 1))
        resampled = values[..., None] + rng.normal(0, of_rows, (1 + options, 1, 100))
        counts, wanted = [LOOKS[0]] * options, [LOOKS[0]]
        while any(wanted):
            evidence = [
                Evidence(str(n), Scores(tuple(range(c)), values[n, :c], resampled[n, :c]), Effort())
                for n, c in enumerate([max(counts), *counts])
            ]
            judge = Judge(evidence, settings, tariff, looks=LOOKS)
            wanted = [judge.seeds_wanted(option) for option in evidence[1:]]
            counts = [more or count for more, count in zip(wanted, counts, strict=True)]
        false += any(judge.verdict(o, judge.keep) != "inconclusive" for o in evidence[1:])
        extended += max(counts) == 10
    assert false <= 0.05 * 600 and extended > 10


@pytest.fixture
def study(tmp_path):
    data = history(600, range(2016, 2019))
    data["text"] = data.date.str[:4] + " " + data.label + " " + data.text
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "lucky.py").write_text(LUCKY)
    models = [{"name": "m", "estimator": "lucky:make", "folder": str(tmp_path)}]
    options = "fresh-labels:{100,all}"
    return linear(str(tmp_path / "data.csv"), options, models=models, metric="accuracy")


def test_only_an_open_option_gets_more_seeds(study, tmp_path, no_figures):
    found, said = findings(tmp_path, study | {"seeds": "auto"})
    keep, close, clear = found.decisions[0].options
    assert (clear.seeds, clear.verdict) == (3, "worth it")
    assert close.seeds == keep.seeds > 3 and close.verdict == "worth it"
    assert said.query("model == 'fresh-labels:all'").seed.max() == 3
    on_three, _ = findings(tmp_path, study | {"seeds": 3})
    assert left_alone(clear) == pytest.approx(on_three.decisions[0].options[0].score)
    fixed, _ = findings(tmp_path, study | {"seeds": close.seeds})
    same = fixed.decisions[0].options[1]
    assert same.gain == close.gain and close.low < same.low


def test_plan_gives_both_ends_and_report_trains_nothing(study, cli, tmp_path, no_figures):
    file = write_toml(tmp_path / "study.toml", study | {"seeds": "auto"})
    planned, ran = (cli(command, file, "--json").json for command in ("plan", "run"))
    assert planned["jobs"]["todo"] < ran["jobs"]["ran"] < planned["most"]["todo"]
    assert cli("plan", file, "--json").json["jobs"]["todo"] == 0
    for command in ("run", "report"):
        again = cli(command, file, "--json").json
        assert again["decisions"] == ran["decisions"] and again["jobs"]["ran"] == 0


def test_undated_models_get_more_seeds_too(study, tmp_path, no_figures):
    data = pd.read_csv(tmp_path / "data.csv")
    (tmp_path / "steady.py").write_text(LUCKY.replace("0.45", "0.09"))
    (tmp_path / "flat.py").write_text(LUCKY.replace('> "2016"', '> "2099"'))
    models = [{"name": n, "estimator": f"{n}:make", "folder": tmp_path} for n in ("flat", "steady")]
    tasks = [{"name": "topic", "train": data[::2], "test": data[1::2]}]
    keys = {"models": models, "tasks": tasks, "seeds": "auto", "scope": "verdict", "decision": {}}
    keep, switch = findings(tmp_path, study | keys)[0].decisions[0].options
    assert switch.seeds == keep.seeds > 3 and switch.verdict == "worth it"
