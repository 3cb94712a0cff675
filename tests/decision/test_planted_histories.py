"""Histories whose truth is known, replayed with the cheap learner."""

import random

import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score
from worlds import findings, history, linear, rows

pytestmark = pytest.mark.usefixtures("no_figures")
YEARS = range(2015, 2024)
AGEING = {"decision": {"ageing": True}}
SWAP = {"sport": "money", "money": "sport"}
SUDDEN = pd.concat([rows(y, 300, noise=0.1, rename=SWAP if y >= 2019 else None) for y in YEARS])
SUDDEN = SUDDEN.reset_index(drop=True)


def options_of(found):
    return {option.name: option for option in found.decisions[0].options}


def test_with_no_drift_and_ample_labels_the_advice_is_keep(tmp_path):
    study = linear(history(600, YEARS, noise=0.2), "fresh-labels:200{,+when:2}", **AGEING)
    found, _ = findings(tmp_path, study)
    [decision], ageing = found.decisions, found.drift[0].ageing
    assert (decision.recommended, decision.reason) == ("keep", "finding")
    assert options_of(found)["fresh-labels:200+when:2"].updates == 0
    assert -0.5 < ageing.low <= 0 <= ageing.high < 0.5


def test_after_one_sudden_change_the_trigger_fires_once(tmp_path):
    found, _ = findings(tmp_path, linear(SUDDEN, "fresh-labels:all+window:1+when:5", **AGEING))
    # 2019's labels make the challenger, which wins on 2020's.
    assert found.decisions[0].options[1].updated == {"2021": 1}
    assert found.drift[0].ageing.gain < -5


def test_with_few_old_labels_fresh_ones_pay_and_age_is_not_the_cause(tmp_path):
    rng = random.Random(0)
    cues = {"".join(rng.choices("abcdefghijklmnop", k=7)): f"class {n % 3}" for n in range(300)}
    made = [
        (f"{year}-05-05", f"{cue} {year}{n}", cues[cue])
        for year in range(2016, 2024)
        for n, cue in enumerate(rng.choices(list(cues), k=150 if year == 2016 else 500))
    ]
    data = pd.DataFrame(made, columns=["date", "text", "label"])
    found, _ = findings(tmp_path, linear(data, "fresh-labels:all", **AGEING))
    ageing = found.drift[0].ageing
    assert found.decisions[0].recommended == "fresh-labels:all"
    assert -2 < ageing.low < 0 < ageing.high < 2 < found.decisions[0].options[1].low / 10


def test_what_only_guesses_is_never_worth_it(tmp_path):
    """The texts say nothing, and the commonest label changes, so a retrained model gains much."""
    data = history(500, range(2016, 2020), noise=1.0, shares=(1, 1, 18))
    data.loc[data.date < "2017", "label"] = ["sport"] * 480 + ["money"] * 20
    models = [{"name": "m", "estimator": DummyClassifier()}]
    found, _ = findings(
        tmp_path, linear(data, "fresh-labels:all+window:1", models=models, metric="accuracy")
    )
    [decision] = found.decisions
    assert decision.options[1].low > 50 and decision.options[1].verdict == "not worth it"
    assert (decision.recommended, decision.learnt) == ("keep", False)
    assert decision.guessing == pytest.approx(100 * (data.label[1000:] == "health").mean())


def test_the_level_of_guessing_is_that_of_random_labels_for_macro_f1(tmp_path):
    found, _ = findings(tmp_path, linear(history(200, shares=(6, 3, 1)), "keep"))
    assert found.decisions[0].guessing == pytest.approx(100 / 3)


@pytest.mark.parametrize("value", [{"error": 4.0}, {"point": 300.0}])
@pytest.mark.parametrize("volume", [None, 5000])
def test_money_equals_a_calculation_by_hand_and_a_new_price_trains_nothing(value, volume, tmp_path):
    options, decision = ["fresh-labels:100+window:1{,+every:2}"], {"predictions_per_period": volume}
    findings(tmp_path, linear(SUDDEN, *options))
    prices = {"label": 0.5, "update": 80, "hour": 2e3, "kg": 1e5, **value}
    found, said = findings(tmp_path, linear(SUDDEN, *options, prices=prices, decision=decision))
    assert found.jobs.ran == 0

    def points(rows):
        right = (rows.gold == rows.predicted).mean()
        return 100 * (
            right if "error" in value else f1_score(rows.gold, rows.predicted, average="macro")
        )

    scores = said.query("period >= '2018'").groupby(["model", "period", "seed"]).apply(points)
    point = value.get("point") or 4 * (volume or 300) / 100
    for option, labels, updates in zip(
        found.decisions[0].options[1:], (600, 300), (6, 3), strict=True
    ):
        benefit = point * (scores[option.name] - scores["keep"]).mean()
        cost = (labels * 0.5 + updates * 80 + option.hours * 2e3 + option.extra_kg * 1e5) / 6
        assert (option.labels, option.updates) == (labels, updates) and option.hours > 0
        assert (option.benefit, option.cost, option.net) == pytest.approx(
            (benefit, cost, benefit - cost)
        )
        gain = option.accuracy if "error" in value else option
        assert (option.net_low, option.net_high) == pytest.approx(
            [point * end - cost for end in (gain.low, gain.high)]
        )


@pytest.mark.parametrize(
    ("update", "current", "advice"),
    [
        (1, None, "fresh-labels:all+window:1"),
        (40, None, "fresh-labels:all+window:1+every:3"),
        (400, None, "keep"),
        (400, "fresh-labels:all+window:1", "fresh-labels:all+window:1+every:3"),  # keep guesses
    ],
)
def test_the_advice_follows_the_price_of_an_update(update, current, advice, tmp_path):
    prices, decision = {"point": 1, "update": update}, {"current": current}
    data = pd.concat(
        [SUDDEN[SUDDEN.date < "2018"], rows(2018, 300, rename=SWAP), SUDDEN[SUDDEN.date > "2019"]]
    )
    study = linear(data, "fresh-labels:all+window:1{,+every:3}", prices=prices, decision=decision)
    assert findings(tmp_path, study)[0].decisions[0].recommended == advice


def test_a_late_change_shows_in_the_recent_gain(tmp_path):
    late = pd.concat([rows(y, 300, rename=SWAP if y >= 2021 else None) for y in YEARS])
    prices = {"point": 10, "label": 0.1, "update": 5}
    found, _ = findings(tmp_path, linear(late, "fresh-labels:all+window:1", prices=prices))
    [decision] = found.decisions
    option = decision.options[1]
    assert decision.recent_periods == ["2022", "2023"] and option.recent.gain > 2 * option.gain
