"""Which periods a verdict rests on, and what each option is held against."""

import tomllib

import pandas as pd
import pytest
from worlds import history, keys, planned, rows

import worthit

pytestmark = pytest.mark.usefixtures("no_figures")
DATA = history(200, noise=0.3)
FRESH = {"decision": {"options": ["fresh-labels:50"]}, "perplexity": {"texts_per_period": 0}}


def test_a_thin_period_changes_no_verdict_mean_slope_or_count(tmp_path, world_model, cli):
    def run(data):
        study = worthit.Study(**keys(world_model, data, **FRESH))
        return worthit.run(study, store=tmp_path / "store", out=tmp_path / "report")

    plain = run(DATA)
    stray = run(pd.concat([DATA, rows(2020, 20, rename={"sport": "money"}), rows(2099, 12)]))
    columns = ["periods", "gain", "low", "high", "labels", "verdict"]
    assert stray.decisions[columns].equals(plain.decisions[columns])
    means = [list(r.scores["mean"][r.scores.period.isna()]) for r in (stray, plain)]
    assert means[0] == means[1]
    assert stray._findings.drift[0].slope == plain._findings.drift[0].slope
    assert stray.jobs["ran"] == 2 * 2  # the baseline's own score there, for each seed
    assert any("in 2020, 2099" in warning and "thin" in warning for warning in stray.warnings)


def test_an_empty_period_causes_no_update(tmp_path, world_model):
    data = pd.concat([rows(year, 200) for year in (2016, 2017, 2021)])
    served = planned(tmp_path, keys(world_model, data, **FRESH)).served["topic", "fresh-labels:50"]
    assert [sum(each.version.labels.values()) for each in served[1].values()] == [0, 50]


def test_init_leaves_stray_dates_out_and_says_so(tmp_path, cli):
    pd.concat([rows(1970, 9), history(300, range(2012, 2022)), rows(2099, 2)]).to_csv(
        tmp_path / "a.csv"
    )
    told = cli("init", tmp_path / "a.csv", "--out", tmp_path / "s.toml")
    [task] = tomllib.loads((tmp_path / "s.toml").read_text())["tasks"]
    assert (task["start"], task["end"]) == ("2012", "2098")
    assert "11 row(s)" in told.out


def test_continuous_training_is_held_against_adapting_once_with_the_same_labels(
    tmp_path, world_model
):
    decision = {"options": ["continuous:dct+fresh-labels:50"]}
    plan = planned(tmp_path, keys(world_model, DATA, chain=True, decision=decision))
    [yardstick] = plan.choices["topic"].yardsticks
    assert str(yardstick) == "adapt-once:dct+fresh-labels:50"
    last = [
        [*plan.served["topic", str(name)][1].values()][-1].version
        for name in (yardstick, *decision["options"])
    ]
    assert [version.model.name for version in last] == ["dct@2016", "dct@2018"]
    assert last[0].fit.train == last[1].fit.train


@pytest.mark.parametrize(
    ("options", "judged"),
    [
        (["adapt-once:dct"], ["2017"]),
        (["switch:dct@2016"], ["2017"]),
        (["adapt-once:dct", "recalibrate"], []),
    ],
)
def test_what_never_retrains_is_judged_from_the_first_later_period(
    options, judged, tmp_path, world_model
):
    study = keys(world_model, DATA[:400], chain=True, decision={"options": options})
    plan = planned(tmp_path, study)
    assert list(map(str, plan.choices["topic"].judged)) == judged
    assert any("more history" in warning for warning in plan.warnings) == (not judged)
