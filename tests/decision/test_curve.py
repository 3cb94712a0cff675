"""The advice's pure parts, on scores that follow a known curve."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from worlds import history, linear, planned

from worthit.decision.advice.advise import advise
from worthit.decision.advice.choice import Brief
from worthit.decision.advice.curve import Pair, fit_curve
from worthit.decision.advice.evidence import Evidence, Service, Track
from worthit.decision.advice.forecast import Forecast
from worthit.decision.advice.record import Hindsight, best_timing
from worthit.policies.parse import parse
from worthit.study.entries import DecisionEntry, Prices

ROWS, FIRST = 500, 2000


def truth(labels, period, tau=4, scale=6):
    effective = sum(count / (1 + (period - made) / tau) ** 2 for made, count in labels.items())
    return 70 + 5 * math.sin(period) + scale * math.log(effective / 1000)


def evidence(count=16, noise=0.0, seed=0, **shape):
    rng, periods, pairs = np.random.default_rng(seed), range(FIRST, FIRST + count), []
    for made, tested in itertools.combinations(periods, 2):
        for share in (1, 0.25)[: 1 + (tested == made + 1)]:
            labels = dict.fromkeys(range(FIRST, made + 1), ROWS * share)
            score = truth(labels, tested, **shape) + rng.normal(0, noise)
            pairs.append(Pair(labels, made, tested, score, share == 1))
    sizes = dict.fromkeys(periods, ROWS)
    return Evidence(
        "year", "m", sizes, sizes, sizes, dict.fromkeys(periods, 1), {"m": Track(pairs)}
    )


def brief(horizon=6, current=None, **prices):
    return Brief(Prices(**prices), DecisionEntry(), horizon, current and parse(current))


@pytest.mark.parametrize("tau", [1, 8, math.inf])
def test_the_curve_is_found_through_hard_and_easy_periods(tau):
    known = evidence(noise=0.2, tau=tau)
    curve = fit_curve(known.tracks["m"].pairs, known.weights)
    assert (curve.tau, curve.bend) == (tau, 0) and curve.scale == pytest.approx(6, rel=0.05)
    assert curve.explained > 0.95
    assert (
        curve.half_life is None
        if tau == math.inf
        else curve.worth(curve.half_life) == pytest.approx(0.5)
    )


def test_a_model_with_few_fits_takes_the_speed_of_ageing_from_a_quick_one():
    known, last = evidence(tau=1), FIRST + 15
    # A whole fit and one on a quarter of its labels say nothing of age.
    few = [p for p in evidence(tau=1, scale=9).tracks["m"].pairs if p.made == last - 1]
    known.tracks["tuned"] = Track(few, luck=1)
    curve = Forecast(known).curves["tuned"]
    assert fit_curve(few, known.weights).tau != 1 == curve.tau


def true_gain(since, first, every, labels, horizon=6, last=FIRST + 15):
    gains, updates = [], range(first, horizon, every or horizon)
    for step in range(horizon):
        read = alone = dict.fromkeys(range(FIRST, since + 1), ROWS)
        if made := [update for update in updates if update <= step]:
            read = dict.fromkeys(range(FIRST, last + 1), ROWS)
            read |= dict.fromkeys(range(last + 1, last + 1 + made[-1]), labels)
        gains.append(truth(read, last + 1 + step) - truth(alone, last + 1 + step))
    return np.mean(gains), labels * updates[-1], len(updates)


@pytest.mark.parametrize(("age", "label", "update"), [(0, 0.001, 1), (4, 0.01, 3), (6, 0.1, 9)])
def test_the_plan_is_the_best_by_brute_force_and_its_gain_is_the_true_one(age, label, update):
    since = FIRST + 15 - age
    advice = advise(evidence(), Service("m", since), brief(point=1, label=label, update=update))
    first = int(advice.next_update) - FIRST - 15
    planned = true_gain(since, first, advice.every, advice.labels)
    assert (advice.gain, advice.bought, advice.updates) == pytest.approx(planned)
    every_plan = itertools.product(range(6), (1, 2, 3, 4, 6), (0, 50, 100, 200, ROWS))
    nets = [np.dot(true_gain(since, *plan), (1, -label / 6, -update / 6)) for plan in every_plan]
    assert advice.net == pytest.approx(max(nets))


def test_without_prices_the_fewest_labels_near_the_best_gain_win():
    advice = advise(evidence(), Service("m", FIRST + 15), brief())
    best = true_gain(FIRST + 15, 1, 1, ROWS)[0]
    every_plan = itertools.product(range(6), (1, 2, 3, 4, 6), (50, 100, 200, ROWS))
    near = [p[1] for plan in every_plan if (p := true_gain(FIRST + 15, *plan))[0] >= best - 1]
    assert advice.bought == min(near) and advice.net is None and advice.depends_on == []


def test_a_routine_stays_unless_it_is_beaten_by_a_tenth_of_its_cost():
    grounds = {}
    for update in np.geomspace(0.3, 30, 25):
        asked = brief(current="fresh-labels:all+every:2", point=1, label=0.002, update=update)
        advice = advise(evidence(5), Service("m", FIRST + 4), asked)
        free = advise(evidence(5), Service("m", FIRST + 4), replace(asked, current=None))
        gain, labels, updates = true_gain(FIRST + 4, 2, 2, ROWS, last=FIRST + 4)
        cost = (labels * 0.002 + updates * update) / 6
        assert advice.unchanged == (free.net - (gain - cost) <= cost / 10)
        grounds[advice.ground] = advice
    assert grounds["steady"].option == "fresh-labels:all+every:2" and grounds["steady"].net == 0
    assert grounds["steady"].next_update == str(FIRST + 6) and "net" in grounds


@pytest.mark.parametrize("cut", [6, 10])
def test_no_advice_in_the_record_reads_a_later_period(cut):
    known, origins = evidence(noise=2), list(range(FIRST + 3, FIRST + 15))
    pairs = known.tracks["m"].pairs
    spoilt = [
        p if p.tested <= FIRST + cut else replace(p, points=99 - 9 * (p.tested - p.made))
        for p in pairs
    ]
    later = {p: n if p <= FIRST + cut else 9 * n for p, n in known.labels.items()}
    other = replace(known, tracks={"m": Track(spoilt)}, labels=later, rows=later, scored=later)
    asked = brief(point=1, label=0.004, update=8)
    ours, theirs = (Hindsight(each).followed("m", asked, origins) for each in (known, other))
    assert ours[: cut - 2] == theirs[: cut - 2] and ours != theirs


def test_the_best_timing_is_that_of_an_exhaustive_search():
    rng, origins = np.random.default_rng(0), list(range(7))
    worth = {(made, p): rng.normal(made - p, 2) for made in origins for p in range(1, 8)}
    nets = []
    for updates in itertools.product((0, 1), repeat=6):
        serving = np.maximum.accumulate([0, *(np.array(updates) * origins[1:])])
        nets.append(
            sum(worth[made, at + 1] for at, made in enumerate(serving)) - 1.5 * sum(updates)
        )
    assert best_timing(origins, [*range(1, 8)], worth, 1.5) == pytest.approx(max(nets))


def test_a_range_takes_three_earlier_forecasts():
    ranges = [
        advise(evidence(count, noise=1), Service("m", FIRST + 1), brief(point=1, update=1)).low
        for count in (5, 6)
    ]
    assert ranges[0] is None and ranges[1] is not None


def test_the_jobs_grow_linearly_with_the_periods(tmp_path):
    def jobs(count):
        keys = linear(history(60, range(2016, 2016 + count)), scope="advice", advice={})
        return len(planned(tmp_path, keys).graph.jobs)

    assert jobs(48) - jobs(36) < 1.15 * (jobs(36) - jobs(24)) < 12 * 25
