"""Where errors are priced, the linear model answers with the label of least expected loss."""

import numpy as np
import pytest
from months import QUEUES, read, study_of, tickets

import worthit
from worthit.learners import ridge
from worthit.stats.target import Target

pytestmark = pytest.mark.usefixtures("no_figures")
OPTION, PRICED = "fresh-labels:all+window:2", {"prices": {"error": 4}}
DATA, TRUTH = tickets(count=400)
# Most labels are drawn without regard to the text, so billing is always the likeliest answer.
RANDOM = np.random.default_rng(0)
DRAWN = RANDOM.choice(QUEUES, len(DATA), p=[0.8, 0.1, 0.1])
TRUTH["queue"] = TRUTH.queue.mask(RANDOM.random(len(DATA)) < 0.9, DRAWN)
DATA["queue"] = TRUTH.queue.where(DATA.queue.notna())


def test_a_price_of_errors_brings_the_best_accuracy_and_trains_nothing(tmp_path):
    def accuracies(**prices):
        results = worthit.run(study_of(tmp_path, TRUTH, options, **prices))
        said = results.predictions.query("period > '2020-02'")
        return results, (said.gold == said.predicted).groupby(said.model).mean()

    options = [OPTION, "fresh-labels:all+half-life:1", "fresh-labels:99+uncertain"]
    (_, before), (results, after) = accuracies(), accuracies(**PRICED)
    best = (TRUTH.queue[800:] == "billing").mean()
    assert before["keep"] < best - 0.05 and after[["keep", *options]].min() > best - 0.01
    assert results.jobs["ran"] == 0


def test_the_export_the_picks_and_the_outlook_answer_as_the_replay_will(cli, tmp_path):
    def picks(name, **prices):
        (folder := tmp_path / name).mkdir()  # rows that were picked before would come last
        study = study_of(folder, DATA, [OPTION, "fresh-labels:99+uncertain"], **prices)
        flags = "--option", "fresh-labels:99+uncertain", "--out", folder / "out.csv"
        assert cli("pick", study, *flags).code == 0
        return study, read(folder / "out.csv")

    (_, before), (study, after) = picks("plain"), picks("priced", **PRICED)
    assert list(after.id) == list(before.id)
    assert (before.suggested == "billing").mean() < 0.9 < (after.suggested == "billing").mean()
    assert worthit.run(study)._findings.drift[0].outlook[0].shares["billing"] > 0.97

    assert cli("export", study, "--option", OPTION, "--out", tmp_path / "model").code == 0
    assert "aims at accuracy" in (tmp_path / "model/README.md").read_text()
    model = worthit.load(tmp_path / "model")
    said = worthit.run(study_of(tmp_path, TRUTH, [OPTION], **PRICED)).predictions
    last = said.query("model == @OPTION and period == '2020-06'")
    assert model.predict(TRUTH.message[last.row]) == list(last.predicted)
    chances = model.predict_proba(TRUTH.message[last.row]).mean(axis=0)
    assert chances == pytest.approx([0.753, 0.123, 0.123], abs=0.07)  # else a third each


def test_the_true_shares_follow_from_the_stored_counts():
    codes, ages = np.repeat([0, 1, 2], [90, 9, 1]), np.linspace(0.1, 1, 100, dtype=np.float32)
    shares, _ = ridge.unbalancing(np.bincount(codes, ridge.balanced(codes, ages)))
    assert shares == pytest.approx(np.bincount(codes, ages) / ages.sum(), rel=1e-4)


def test_each_answer_has_the_least_expected_loss():
    chances, prices = np.random.default_rng(0).dirichlet([1, 1, 1], 200), np.array([1, 20, 3])
    losses = chances @ (prices[:, None] * (1 - np.eye(3)))
    assert list(Target("abc", list(prices)).decide(chances)) == list(losses.argmin(axis=1))
