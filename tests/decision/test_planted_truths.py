"""Worlds whose right advice is known, with real training."""

import pandas as pd
import pytest
from worlds import findings, history, keys, linear, rows

import worthit

pytestmark = pytest.mark.usefixtures("no_figures")
SETTINGS = {
    "seeds": 5,
    "finetune": {"epochs": 12, "learning_rate": 5e-3, "precision": "fp32"},
    "perplexity": {"texts_per_period": 0},
    "decision": {"options": ["recalibrate", "self-label", "fresh-labels:200"]},
}


def advice(folder, model, data, **changes):
    study = keys(model, data, **SETTINGS | changes)
    results = worthit.run(worthit.Study(**study), store=folder / "store", out=folder / "report")
    return results.decisions.set_index("name"), results


def test_no_drift_gives_keep(tmp_path, world_model):
    options, results = advice(tmp_path, world_model, history(300, range(2016, 2019)))
    assert set(options.recommended) == {"keep"}
    assert set(options.verdict) == {"not worth it"}
    assert options.periods.iloc[0] == ["2018"]
    assert "keep" in results.answer.lower() and "Do not rely" not in results.answer


def test_a_renamed_class_gives_fresh_labels(tmp_path, world_model):
    data = pd.concat(
        [rows(2016, 200), *(rows(y, 400, rename={"health": "medicine"}) for y in (2017, 2018))]
    )
    options, results = advice(tmp_path, world_model, data)
    assert set(options.recommended) == {"fresh-labels:200"}
    assert options.labels["fresh-labels:200"] == 200
    assert options.extra_kg["fresh-labels:200"] > options.extra_kg["recalibrate"] > 0
    assert any("'medicine', first seen in 2017" in warning for warning in results.warnings)


def test_shifted_class_shares_give_recalibrate(tmp_path):
    later = [rows(year, 3000, shares=(12, 1, 12), noise=0.65) for year in (2017, 2018)]
    data = pd.concat([rows(2016, 3000, noise=0.65), *later])
    found, _ = findings(tmp_path, linear(data, "recalibrate", "fresh-labels:50", metric="accuracy"))
    assert found.decisions[0].recommended == "recalibrate"


def test_too_few_test_rows_give_inconclusive(tmp_path):
    data = pd.concat(
        [rows(year, n, noise=0.5) for year, n in [(2016, 150), (2017, 150), (2018, 150)]]
    )
    found, _ = findings(tmp_path, linear(data, "fresh-labels:200", decision={"score_on": "test"}))
    [decision], fresh = found.decisions, found.decisions[0].options[1]
    assert (fresh.verdict, decision.recommended, decision.reason) == (
        "inconclusive",
        "keep",
        "evidence",
    )
    assert (fresh.doubt, fresh.settle) == ("rows", None) and fresh.low < 1 < fresh.high
    assert any("fewer than 200 training labels" in warning for warning in found.warnings)
    assert any("too narrow" in warning for warning in found.warnings)


def test_too_little_history_is_said(tmp_path, world_model):
    options, results = advice(tmp_path, world_model, history(100, range(2016, 2018)), seeds=2)
    assert set(options.verdict) == {"inconclusive"}
    assert options.gain.isna().all()
    assert any("more history is needed" in warning for warning in results.warnings)


def test_a_classifier_that_has_not_learnt_is_warned_of(tmp_path, world_model):
    untrained = {"epochs": 1, "learning_rate": 1e-9}
    _, results = advice(tmp_path, world_model, history(100), seeds=1, finetune=untrained)
    warnings = " ".join(results.warnings)
    assert "self-label added no text" in warnings
    assert warnings.count("no better than always guessing") == 1
    assert "Do not rely on this" in results.answer
