from dataclasses import replace

import numpy as np
import pytest
from simulated import world

from worthit.decision.loss import Tariff
from worthit.decision.options import option_row
from worthit.decision.verdicts import Contender, Judge
from worthit.energy.carbon import UNKNOWN, Carbon
from worthit.scores.costs import Effort
from worthit.stats import bootstrap
from worthit.stats.gain import Summary
from worthit.study.entries import DecisionEntry, Prices


def option(name, mean, kg=0.0, labels=0, sd=0.1, seeds=5, work=None, updates=1, **more):
    effort = Effort(Carbon(kg), labels, updates, (0, kg if work is None else work))
    return Contender(name, Summary(mean, sd, seeds), effort, **more)


def judged(*options, keep=60, complete=True, prices=None, **settings):
    kept = option("keep", keep, work=0.5, updates=0)
    judge = Judge([kept, *options], DecisionEntry(**settings), Tariff(Prices(**prices or {})))
    return {o.name: option_row(judge, o, 500) for o in judge.options}, judge.recommend(complete)


@pytest.mark.parametrize("true_gain", [0.0, 0.01])  # no use at all, and exactly at the bar
def test_a_useless_option_is_rarely_worth_it_among_eight(true_gain, monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)
    fooled = []
    for seed in range(200):
        scores = world(seed, [0.7] + [0.7 + true_gain] * 8, seed_sd=0.025 * (seed % 2))
        candidates = [Contender(str(i), measure, Effort()) for i, measure in enumerate(scores)]
        fooled.append(Judge(candidates, DecisionEntry(), Tariff(Prices())).recommend()[0] != "0")
    assert np.mean(fooled) <= 0.05


def test_the_three_verdicts():
    options, advice = judged(option("a", 63), option("b", 60.2), option("c", 61.1, sd=1))
    assert [options[name].verdict for name in "abc"] == ["worth it", "not worth it", "inconclusive"]
    assert advice == ("a", "gain")
    assert (options["c"].doubt, options["c"].settle, options["a"].doubt) == ("seeds", None, None)


def test_intervals_widen_with_the_number_of_options():
    alone, among = (judged(*(option(str(i), 62) for i in range(n)))[0]["0"] for n in (1, 8))
    assert among.low < alone.low < alone.high < among.high


def test_keep_is_a_finding_or_a_lack_of_evidence():
    assert judged(option("a", 60))[1] == ("keep", "finding")
    assert judged(option("a", 60, sd=3))[1] == ("keep", "evidence")
    assert judged(Contender("a", None, Effort(UNKNOWN, 0, 1, (None, 0))))[1] == ("keep", "missing")


def test_continuous_gets_no_credit_for_adapting_once():
    def verdict(once):
        continuous = option("c", 65, yardstick=option("once", once))
        return judged(continuous)[0]["c"].verdict

    assert [verdict(once) for once in (62, 64, 65)] == ["worth it", "inconclusive", "not worth it"]


def test_fewest_labels_then_least_work_unless_clearly_beaten():
    rivals = [option("heavy", 64.3, kg=2), option("light", 64, kg=1), option("l", 64.5, labels=9)]
    assert judged(*rivals)[1][0] == "light"
    options, advice = judged(*rivals, option("best", 70, labels=400), option("poor", 63, kg=3))
    assert advice[0] == "best"
    assert [name for name, o in options.items() if not o.frontier] == ["poor"]


def test_a_noisy_meter_breaks_no_tie():
    for a, b in [(1.0, 1.1), (1.1, 1.0)]:
        rivals = option("more", 64, kg=a, work=8), option("less", 64, kg=b, work=7)
        assert judged(*rivals)[1][0] == "less"
    assert judged(option("often", 64, updates=4), option("seldom", 64, kg=9))[1][0] == "seldom"


@pytest.mark.parametrize(("work", "advice"), [(0.1, "switch:m"), (9, "keep")])
def test_keep_is_cheaper_than_a_switch_only_if_its_model_is(work, advice):
    switched = option("switch:m", 60, work=work, retrains=False)
    assert judged(switched, current="switch:m")[1][0] == advice


def test_keep_is_not_advised_while_some_seeds_are_missing():
    assert judged(option("a", 60), complete=False)[1] == ("keep", "missing")


def test_carbon_raises_the_bar():
    options, advice = judged(option("a", 63, kg=2), max_kg_per_point=0.5)
    assert (options["a"].bar, options["a"].verdict, advice[0]) == (4, "not worth it", "keep")
    unpriced = Contender("a", Summary(70, 0.1, 5), Effort(UNKNOWN, 0, 1, (None, 0)))
    assert judged(unpriced, max_kg_per_point=0.5)[0]["a"].verdict == "inconclusive"


def test_one_seed_gets_no_verdict():
    options, advice = judged(option("a", 90, sd=None, seeds=1))
    assert (options["a"].verdict, advice) == ("inconclusive", ("keep", "evidence"))
    assert "One seed" in options["a"].note


@pytest.mark.parametrize(
    ("cheaper", "sd", "advice"),
    [
        (69.8, 0.1, ("fresh-labels:50", "saving")),
        (69.8, 2.0, ("fresh-labels:all", "evidence")),
        (66.0, 0.1, ("fresh-labels:all", "finding")),
    ],
)
def test_whoever_updates_moves_only_if_the_loss_is_shown_to_be_small(cheaper, sd, advice):
    present = option("fresh-labels:all", 70, labels=900)
    rival = option("fresh-labels:50", cheaper, labels=150, sd=sd)
    assert judged(present, rival, current="fresh-labels:all")[1] == advice


def test_a_saving_is_never_dearer_for_all_that_is_known():
    unknown = Contender("switch:b", Summary(70, 0.1, 5), Effort(UNKNOWN, 0, 1, (None, 0)))
    assert judged(unknown, option("switch:c", 70, kg=90), current="switch:b")[1][0] == "switch:b"
    rivals = option("fresh-labels:9", 70, labels=9), option("switch:big", 70, kg=80)
    assert judged(*rivals, current="fresh-labels:9")[1] == ("switch:big", "saving")
    assert judged(*rivals, current="fresh-labels:9", max_kg_per_point=0.5)[1][0] == "fresh-labels:9"


def test_the_seeds_that_it_names_do_settle_the_verdict():
    rng, settled = np.random.default_rng(0), []
    for _ in range(600):
        gains = rng.normal(rng.uniform(-1, 3), rng.uniform(0.2, 1.5), 100)

        def row(seeds, gains=gains):
            found = option(
                "a", 60 + gains[:seeds].mean(), sd=gains[:seeds].std(ddof=1), seeds=seeds
            )
            return judged(found, *(option(str(n), 50) for n in range(7)))[0]["a"]

        if settle := row(4).settle:
            settled.append(row(settle.seeds).verdict != "inconclusive")
    assert len(settled) > 100 and np.mean(settled) >= 0.95


@pytest.mark.parametrize("exact", [False, True])
def test_where_the_best_true_net_is_0_an_option_is_rarely_worth_it(exact, monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)
    tariff, fooled = Tariff(Prices(point=10, label=1)), []
    for seed in range(200):
        keep, *scores = world(
            seed, [0.7, 0.72, 0.74, 0.76, 0.78], 600, *([1] if exact else [5, 0.02])
        )
        options = [
            Contender(str(n), replace(measure, exact=exact), Effort(labels=20 * n))
            for n, measure in enumerate([keep, *scores])
        ]
        fooled.append(Judge(options, DecisionEntry(), tariff).recommend()[0] != "0")
    assert np.mean(fooled) <= 0.05


def test_with_prices_the_highest_net_that_is_sure_wins_and_continuous_must_beat_adapting_once():
    prices = {"point": 10, "label": 1}
    rivals = option("few", 63, labels=10), option("many", 69, labels=60), option("wild", 80, sd=40)
    options, advice = judged(*rivals, prices=prices)
    assert advice == ("many", "gain") and options["many"].net == pytest.approx(30)
    chain = option("continuous", 75, labels=9, yardstick=option("once", 75))
    assert judged(*rivals, chain, prices=prices)[1][0] == "many"
