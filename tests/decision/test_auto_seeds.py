from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from worlds import findings, history, keys, linear, planned, write_toml

from worthit.decision.loss import Tariff
from worthit.decision.verdicts import Contender, Judge
from worthit.replay.study import LOOKS
from worthit.report.lookup import left_alone
from worthit.runner.workers import ThisProcess
from worthit.scores.costs import Effort
from worthit.scores.pooling import MOST_OPTIONS, pooled_fits
from worthit.stats.gain import Scores, difference, poolable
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


def looked_at(measure, options):
    """The judge at the end of the looks, and each option's seeds. `measure(option, seeds)`."""
    settings, tariff = DecisionEntry(min_gain=0), Tariff(Prices(), 1, 0)
    counts, wanted = [LOOKS[0]] * options, [LOOKS[0]]
    while any(wanted):
        sides = enumerate([max(counts), *counts])
        evidence = [Contender(str(n), measure(n, count), Effort()) for n, count in sides]
        judge = Judge(evidence, settings, tariff, looks=LOOKS)
        wanted = [judge.seeds_wanted(option) for option in evidence[1:]]
        counts = [more or count for more, count in zip(wanted, counts, strict=True)]
    return [judge.verdict(option, judge.keep) for option in evidence[1:]], counts


@pytest.mark.parametrize("of_rows", [0, 0.5])
@pytest.mark.parametrize("options", [1, 3])
def test_repeated_looks_keep_false_verdicts_under_five_in_a_hundred(options, of_rows):
    """Every option's true gain is exactly the bar."""
    rng, false, extended = np.random.default_rng(0), 0, 0

    def measure(n, seeds):
        return Scores(tuple(range(seeds)), values[n, :seeds], resampled[n, :seeds])

    for _ in range(600):
        values = rng.normal(size=(1 + options, 10)) + rng.normal(0, of_rows, (1 + options, 1))
        resampled = values[..., None] + rng.normal(0, of_rows, (1 + options, 1, 100))
        verdicts, counts = looked_at(measure, options)
        false += set(verdicts) != {"inconclusive"}
        extended += max(counts) == 10
    assert false <= 0.05 * 600 and extended > 10


def five_fits(rng, gain=0.0, of_keep=1.0, of_seed=0.0, pooled=True):
    """Options with a fit for each of five periods, whose luck has a deviation of 1."""
    values = rng.normal(gain, 1, (3, 10, 5)) + rng.normal(0, of_seed, (3, 10, 1))
    values[0] = rng.normal(0, of_keep, (10, 1))

    def measure(n, seeds):
        own = values[n, :seeds]
        fits = (own, tuple(range(5)) if n else (0,) * 5) if pooled else ()
        return Scores(tuple(range(seeds)), own.mean(1), np.zeros((seeds, 2)), False, *fits)

    return looked_at(measure, MOST_OPTIONS)


@pytest.mark.parametrize("world", [{}, {"of_keep": 3}, {"of_seed": 1.5}], ids=str)
def test_pooled_noise_keeps_its_five_in_a_hundred_where_fits_are_unlike(world):
    rng = np.random.default_rng(0)
    assert sum("worth it" in five_fits(rng, **world)[0] for _ in range(500)) <= 25


def test_pooled_noise_settles_a_real_gain_on_fewer_seeds():
    def seeds(pooled):
        rng = np.random.default_rng(0)
        found = [five_fits(rng, gain=4, pooled=pooled) for _ in range(60)]
        assert all(verdicts == ["worth it"] * 2 for verdicts, _ in found)
        return np.mean([counts for _, counts in found])

    assert seeds(pooled=True) < seeds(pooled=False) - 1


def test_periods_that_share_a_fit_are_not_pooled_as_if_they_did_not():
    values = np.random.default_rng(0).normal(size=(2, 3, 1)) + np.arange(4)

    def measure(side, fits):
        periods = [Scores((1, 2, 3), each, np.zeros((3, 2))) for each in values[side].T]
        return poolable(periods, fits)

    assert difference(measure(0, [0] * 4), measure(1, [0] * 4)).df == 2


@pytest.mark.parametrize(
    ("options", "pooled"),
    [
        (["fresh-labels:{50,all}"], ["keep", "fresh-labels:50", "fresh-labels:all"]),
        (["fresh-labels:{20,50,all}"], []),
        (["fresh-labels:50+{warm,when:1}", "switch:linear+fresh-labels:50"], ["keep"]),
    ],
)
def test_only_a_few_options_that_fit_afresh_are_pooled(options, pooled, world_model, tmp_path):
    study = keys(world_model, history(200, range(2016, 2020)), decision={"options": options})
    study["models"].append({"name": "linear", "learner": "linear"})
    assert list(pooled_fits(planned(tmp_path, study | {"seeds": "auto"}), "topic")) == pooled
    assert pooled_fits(planned(tmp_path, study | {"seeds": 3}), "topic") == {}


@pytest.fixture
def study(tmp_path):
    data = history(600, range(2016, 2019))
    data["text"] = data.date.str[:4] + " " + data.label + " " + data.text
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "lucky.py").write_text(LUCKY)
    models = [{"name": "m", "estimator": "lucky:make", "folder": str(tmp_path)}]
    options = "fresh-labels:{100,all}"
    task = {"accept": ["leak"]}  # the estimator reads the label from the text
    return linear(str(tmp_path / "data.csv"), options, task=task, models=models, metric="accuracy")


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


def test_workers_start_once_for_all_the_looks(study, cli, tmp_path, monkeypatch, no_figures):
    started = []

    def connect(count, *others):
        started.append(count)
        return nullcontext(ThisProcess())

    monkeypatch.setattr("worthit.runner.cluster.connect", connect)
    file = write_toml(tmp_path / "study.toml", study | {"seeds": "auto"})
    assert "get more seeds" in cli("run", file, "--workers", 2).err and started == [2]


def test_undated_models_get_more_seeds_too(study, tmp_path, no_figures):
    data = pd.read_csv(tmp_path / "data.csv")
    (tmp_path / "steady.py").write_text(LUCKY.replace("0.45", "0.09"))
    (tmp_path / "flat.py").write_text(LUCKY.replace('> "2016"', '> "2099"'))
    models = [{"name": n, "estimator": f"{n}:make", "folder": tmp_path} for n in ("flat", "steady")]
    tasks = [{"name": "topic", "accept": ["leak"], "train": data[::2], "test": data[1::2]}]
    keys = {"models": models, "tasks": tasks, "seeds": "auto", "scope": "verdict", "decision": {}}
    keep, switch = findings(tmp_path, study | keys)[0].decisions[0].options
    assert switch.seeds == keep.seeds > 3 and switch.verdict == "worth it"
