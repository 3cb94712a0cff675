from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from simulated import predictions, scored, world
from sklearn.metrics import f1_score

import worthit
from worthit.decision.ageing import slope_of_age
from worthit.stats import bootstrap
from worthit.stats.gain import Scores, Summary, difference, holm, mean_of, slope


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)


def without_example_noise(values):
    return Scores(tuple(range(len(values))), np.array(values), np.zeros((len(values), 10)))


@pytest.mark.parametrize("seed_sd", [0, 0.025])
def test_with_no_true_gain_the_interval_rarely_excludes_0(seed_sd, quick):
    estimates = [difference(*world(seed, [0.7, 0.7], seed_sd=seed_sd)) for seed in range(600)]
    excluded = np.mean([not low <= 0 <= high for low, high in (e.interval() for e in estimates)])
    assert 0.01 < excluded <= 0.07


def test_a_true_gain_is_found_and_covered(quick):
    found = [difference(*world(seed, [0.8, 0.7], examples=1000)).interval() for seed in range(50)]
    assert all(low > 0 for low, _ in found)
    assert np.mean([low < 10 < high for low, high in found]) >= 0.9


def test_a_flat_lineage_rarely_shows_a_trend(quick):
    slopes = [slope(range(6), world(seed, [0.7] * 6, seed_sd=0.02)) for seed in range(200)]
    assert np.mean([estimate.p < 0.05 for estimate in slopes]) <= 0.07


def test_copies_within_a_group_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    gold, hard = rng.integers(0, 3, 100), rng.random(100)
    models = [predictions(rng, gold, hard, 3) for _ in range(2)]
    copied = [[np.repeat(seed, 9) for seed in model] for model in models]
    grouped = difference(*scored(np.repeat(gold, 9), copied, np.repeat(np.arange(100), 9)))
    assert grouped.interval() == pytest.approx(difference(*scored(gold, models)).interval())


def test_ve_is_the_mean_covariance_between_different_seeds():
    a, b = world(3, [0.7, 0.7])
    covariances = np.cov(a.resampled - b.resampled)[~np.eye(5, dtype=bool)]
    assert difference(a, b).example_variance == pytest.approx(covariances.mean())


def test_without_example_noise_it_is_the_paired_t_test_or_welchs():
    a, b = [61.0, 63.5, 62.2, 64.1], [60.2, 61.0, 62.0, 61.5]
    paired = difference(without_example_noise(a), without_example_noise(b))
    assert paired.p == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert paired.interval() == pytest.approx(stats.ttest_rel(a, b).confidence_interval())
    others = replace(without_example_noise(b[:3]), seeds=(7, 8, 9))
    unpaired = difference(without_example_noise(a), others)
    assert unpaired.p == pytest.approx(stats.ttest_ind(a, b[:3], equal_var=False).pvalue)
    imported = difference(Summary(63, 1.2, 5), Summary(61, 0.4, 5))
    welch = stats.ttest_ind_from_stats(63, 1.2, 5, 61, 0.4, 5, equal_var=False)
    assert (imported.p, imported.example_variance) == (pytest.approx(welch.pvalue), None)


def test_a_missing_seed_leaves_the_others_paired():
    a, b = [51.0, 63.5, 72.2, 64.1], [50.2, 62.6, 71.5]
    found = difference(without_example_noise(a), without_example_noise(b))
    assert found.interval() == pytest.approx(stats.ttest_rel(a[:3], b).confidence_interval())


def test_p_inverts_the_interval():
    estimate = difference(*world(0, [0.74, 0.7]))
    assert min(map(abs, estimate.interval(estimate.p))) == pytest.approx(0, abs=1e-6)


def test_periods_are_averaged_within_each_seed():
    periods = [without_example_noise([1.0, 2.0, 6.0])] * 4
    assert mean_of(periods).sd == pytest.approx(periods[0].sd)
    assert mean_of([*periods, None]) is None


def test_holm():
    assert holm([0.01, None, 0.04, 0.03]) == [0.03, None, 0.06, 0.06]


@pytest.mark.parametrize("decay", [0, -1])
def test_ageing_is_told_from_hard_periods_and_lucky_training_sets(decay):
    rng, missed = np.random.default_rng(0), []
    for _ in range(400):
        hard, lucky = rng.normal(0, 5, 9), rng.normal(0, 2, 9)
        grid = {
            (made, tested): without_example_noise(
                [lucky[made] - hard[tested] + decay * (tested - made) + rng.normal()]
            )
            for tested in range(9)
            for made in range(tested)
        }
        low, high = slope_of_age(grid).interval()
        missed.append(not low <= decay <= high)
    assert 0 < np.mean(missed) <= 0.07


def test_p_boostsa_agrees_with_a_plain_loop():
    rng = np.random.default_rng(2)
    gold, hard = rng.integers(0, 3, 300), rng.random(300)
    before, after = (predictions(rng, gold, hard, 2, accuracy) for accuracy in (0.68, 0.72))
    true, a, b = np.tile(gold, 2), np.concatenate(before), np.concatenate(after)

    def gain(rows):
        return np.diff([f1_score(true[rows], side[rows], average="macro") for side in (a, b)])[0]

    samples = [gain(rng.integers(0, 600, 120)) for _ in range(400)]
    expected = np.mean(np.array(samples) > 2 * gain(slice(None)))
    assert 0.02 < expected < 0.5
    assert worthit.compare(gold, before, after).p_boostsa == pytest.approx(expected, abs=0.06)
    assert worthit.compare(gold, after, before).p_boostsa == 1


def test_identical_predictions_show_nothing():
    gold, seeds = list("aabbc" * 20), [list("abbbc" * 20), list("aabcc" * 20)]
    found = worthit.compare(gold, seeds, seeds)
    assert (found.gain, found.low, found.high, found.p, found.p_boostsa) == (0, 0, 0, 1, 1)


def test_compare_takes_labels_as_users_hold_them():
    gold = np.array([0, 1, 1, 0] * 20)
    found = worthit.compare(gold, [1.0] * 80, gold.astype(str), metric="accuracy")
    assert found.gain == 50
    assert "one seed" in found.warnings[0]
    with pytest.raises(worthit.InputError, match="79 predictions, but gold has 80"):
        worthit.compare(gold, gold[1:], gold)
    with pytest.raises(worthit.InputError, match="no label in common"):
        worthit.compare(gold, ["yes"] * 80, gold)
    with pytest.raises(worthit.InputError, match="not a label"):
        worthit.compare(gold, [float("nan")] * 80, gold)
