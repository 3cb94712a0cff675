"""Cases in which a figure that follows its formula would mislead whoever acts on it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from worlds import findings, history, linear, planned, rows

import worthit
from worthit.learners.user_code import described
from worthit.report.answer.paragraphs import answer

pytestmark = pytest.mark.usefixtures("no_figures")
YEARS = range(2016, 2024)
RENAMED = history(200, YEARS, rename={"sport": "games"})


def two_models(data=None, **decision):
    """`new` is always right, and `old` is wrong on a tenth of the rows. A point is worth 10."""
    data = history(200, YEARS) if data is None else data
    wrong = data.label.map({"sport": "money", "money": "health", "health": "sport"})
    data = data.assign(old=data.label.mask(data.index % 10 == 0, wrong), new=data.label)
    models = [{"name": name, "predictions": name} for name in ("old", "new")]
    prices = {"point": 10, "update": 900}
    return linear(
        data, "switch:new", models=models, prices=prices, metric="accuracy", decision=decision
    )


def test_a_switch_is_paid_for_once(tmp_path):
    [decision] = findings(tmp_path, two_models())[0].decisions
    switch = decision.options[1]
    assert (switch.updates, switch.net) == (1, pytest.approx(100 - 900 / 7, abs=1))
    assert decision.recommended == "keep"


def test_a_switch_that_has_been_made_is_not_undone_to_save_its_price(tmp_path):
    study = two_models(current="switch:new") | {"prices": {"point": 10, "update": 2000}}
    [decision] = findings(tmp_path, study)[0].decisions
    assert decision.options[1].net_high < 0
    assert (decision.recommended, decision.reason) == ("switch:new", "finding")


def test_the_cheapest_option_must_beat_what_is_done_now(tmp_path):
    study = linear(RENAMED, "fresh-labels:100", decision={"current": "fresh-labels:all"})
    found, _ = findings(tmp_path, study | {"prices": {"point": 10}})
    [decision] = found.decisions
    assert decision.options[1].verdict == "worth it" != decision.options[1].against_current
    assert decision.cheapest is None and "cheapest" not in " ".join(answer(found))


@pytest.mark.parametrize("blank", ["\\N", "NULL", "n/a", "timeout"])
def test_a_placeholder_is_no_prediction(blank, tmp_path):
    data = RENAMED.assign(said=RENAMED.label.mask(RENAMED.index % 3 == 0, blank))
    study = linear(data, "keep", models=[{"name": "old", "predictions": "said"}])
    if blank == "timeout":
        assert any(
            "534 prediction(s)" in w and blank in w for w in planned(tmp_path, study).warnings
        )
        study["tasks"][0]["unlabelled"] = [blank]
    assert findings(tmp_path, study)[0].decisions[0].options[0].score == pytest.approx(100)


def test_the_instruction_gives_a_periods_rows(tmp_path):
    prices = {"point": 1000, "label": 1, "update": 400}
    found, _ = findings(tmp_path, linear(RENAMED, "fresh-labels:all+every:4", prices=prices))
    said = " ".join(answer(found))
    assert found.decisions[0].options[1].cost == (800 + 400) / 6
    assert "Label about 200 texts a year" in said


def test_uncertain_labels_are_advised_with_the_random_ones_that_pick_adds(tmp_path):
    prices = {"point": 1000, "label": 2}
    found, _ = findings(tmp_path, linear(RENAMED, "fresh-labels:60+uncertain", prices=prices))
    assert "label 100 random texts a year besides (200)" in " ".join(answer(found))


def test_a_thin_period_fires_no_trigger(tmp_path):
    data = RENAMED[~RENAMED.date.str.startswith("2017") | (RENAMED.index % 10 == 0)]
    found, _ = findings(tmp_path, linear(data, "fresh-labels:all+when:99"))
    trigger = found.decisions[0].options[1]
    assert (trigger.updates, trigger.gain) == (0, 0)


def test_a_stray_row_pushes_no_period_out_of_a_window(tmp_path):
    data = pd.concat([RENAMED[~RENAMED.date.str.startswith("2019")], rows(2019, 1)])
    option = "fresh-labels:all+window:1"
    served = planned(tmp_path, linear(data, option)).served["topic", option][1]
    read = {str(p): sum(each.version.labels.values()) for p, each in served.items()}
    assert (read["2020"], read["2021"]) == (201, 200)


def test_a_cadence_that_is_never_due_is_named(tmp_path):
    warnings = planned(tmp_path, linear(RENAMED, "fresh-labels:all+every:{6,7}")).warnings
    assert [w.split()[2] for w in warnings if "too late" in w] == ["fresh-labels:all+every:7"]


def test_estimators_that_differ_only_in_a_function_have_their_own_keys():
    def cut(length):
        return TfidfVectorizer(preprocessor=lambda text: text[:length])

    others = [TfidfVectorizer(preprocessor=f) for f in (lambda t: t.lower(), lambda t: t.upper())]
    keys = [repr(described(each)) for each in (cut(6), cut(1000), *others)]
    assert len(set(keys)) == 4 and repr(described(cut(6))) == keys[0]


def test_ask_takes_a_frame_beside_the_users_files_and_numpys_prices(tmp_path):
    (tmp_path / "data.jsonl").write_text("mine")
    prices = {"label": np.int64(1), "point": np.float32(2.5), "error": None}
    worthit.ask(RENAMED[:800], out=tmp_path, model="none", price=prices, accept="renamed")
    assert (tmp_path / "data.jsonl").read_text() == "mine"
    assert worthit.Study.load(tmp_path / "study.toml").prices.point == 2.5
    twice = pd.concat([RENAMED[:800], RENAMED.text[:800]], axis=1).assign(raw=b"\xff")
    with pytest.raises(worthit.InputError, match="DataFrame has 2 columns named 'text'"):
        worthit.ask(twice, out=tmp_path)
    assert worthit.ask(twice, out=tmp_path, text="#2").jobs["ran"] == 0
