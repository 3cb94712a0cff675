import numpy as np
import pytest
from sklearn import metrics

from worthit.stats import bootstrap
from worthit.stats.metrics import Metric
from worthit.stats.priors import prior_ratios

LABELS = list("abcde")


def by_sklearn(name, gold, predicted, **weights):
    if name == "accuracy":
        return 100 * metrics.accuracy_score(gold, predicted, **weights)
    measure = metrics.recall_score if name == "macro-recall" else metrics.f1_score
    labels = [1] if name == "f1:b" else sorted(set(gold))
    return 100 * measure(
        gold, predicted, labels=labels, average="macro", zero_division=0, **weights
    )


@pytest.mark.parametrize("name", ["macro-f1", "accuracy", "macro-recall", "f1:b"])
def test_scores_equal_scikit_learns(name):
    rng = np.random.default_rng(0)
    for size in (1, 3, 10, 200):
        gold, predicted = rng.integers(0, 4, size), rng.integers(1, 5, size)
        ours = Metric.of(name, LABELS, gold).score(gold, predicted)
        assert ours == pytest.approx(by_sklearn(name, gold, predicted))


def test_a_resample_draws_each_group_whole_and_once_for_all_periods():
    rng = np.random.default_rng(1)
    periods = []
    for _ in range(2):
        gold, groups = rng.integers(0, 5, 60), np.arange(60, dtype=np.uint64) % 12
        metric = Metric.of("macro-f1", LABELS, gold)
        periods.append(bootstrap.Tested(metric, gold, groups, [rng.integers(0, 5, 60)]))
    ours = bootstrap.resample(periods, seed=7)
    draws = np.random.default_rng(7)
    for number in range(5):
        times = np.bincount(draws.integers(12, size=12), minlength=12)
        for test, scores in zip(periods, ours, strict=True):
            weights = {"sample_weight": times[test.groups]}
            expected = by_sklearn("macro-f1", test.gold, test.predictions[0], **weights)
            assert scores[0, number] == pytest.approx(expected, abs=1e-4)


def test_priors_are_recovered_from_unlabelled_text():
    rng = np.random.default_rng(0)
    x = rng.normal(np.where(rng.random(20_000) < 0.9, 1, -1))
    posterior = 1 / (1 + np.exp(-2 * x) * 3)  # exact, for a training prior of 1 in 4
    ratios = prior_ratios(np.column_stack([1 - posterior, posterior]), np.array([300, 100]))
    assert ratios * [0.75, 0.25] == pytest.approx([0.1, 0.9], abs=0.01)
