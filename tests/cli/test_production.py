"""Files as production keeps them: late labels, and corrections."""

import json

import pandas as pd
import pytest
from months import QUEUES, label, tickets
from worlds import linear, planned

import worthit

pytestmark = pytest.mark.usefixtures("no_figures")
FLAGS = ["--text", "message", "--label", "queue", "--date", "opened", "--model", "none"]
FLAGS += ["--period", "month", "--predictions", "said"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Every label, and the corrections alone. A fifth of the logged answers is wrong."""
    monkeypatch.chdir(tmp_path)
    full = tickets(6, 0, 60)[1]
    wrong = full.queue.map(lambda queue: QUEUES[QUEUES.index(queue) - 1])
    full["said"] = full.queue.where(full.index % 5 > 0, wrong)
    full.to_csv("full.csv", index=False)
    corrected = full.assign(queue=full.queue.where(full.queue != full.said))
    days = pd.to_datetime(full.opened) + pd.to_timedelta(full.index // 5 % 10 + 1, "D")
    corrected["fixed"] = days.where(corrected.queue.notna() & (days <= full.opened.max()))
    corrected.to_csv("corrected.csv", index=False)
    return full, corrected


def test_a_file_of_corrections_gives_the_scores_of_the_full_file(cli, files):
    doubted = cli("ask", "corrected.csv", *FLAGS)
    assert doubted.code == 2 and "add --corrections" in doubted.err and "swapped" not in doubted.err
    ours = cli("ask", "corrected.csv", *FLAGS, "--corrections")
    assert "which flatters it" in " ".join(ours.out.split())
    again = cli("ask", "corrected.csv", "--json").json
    refused = cli("pick", "worthit-answer/study.toml", "--out", "picks.csv")
    assert refused.code == 2 and "an empty label is an accepted prediction" in refused.err
    theirs = cli("ask", "full.csv", *FLAGS, "--json").json
    assert theirs["jobs"]["ran"] == 0

    def scores(found):
        return [(each["name"], each["score"]) for each in found["decisions"][0]["options"]]

    assert scores(again) == scores(theirs) and scores(again)[0][0] == "keep"


def test_young_rows_wait_for_their_corrections_and_can_be_picked(cli, files, tmp_path):
    full, corrected = files
    waited = (corrected.fixed - pd.to_datetime(full.opened)).dropna().dt.days
    young = pd.to_datetime(full.opened) + pd.Timedelta(days=waited.quantile(0.9, "higher"))
    young = young > full.opened.max()
    assert cli("ask", "corrected.csv", *FLAGS, "--corrections", "--label-date", "fixed").code == 0
    study = "worthit-answer/study.toml"
    assert cli("pick", study, "--out", "picks.csv", "--count", 999).code == 0
    picked = label(tmp_path / "picks.csv", full)
    assert set(picked.id) == set(full.id[young])
    assert (
        cli("export", study, "--option", "switch:linear+fresh-labels:all", "--out", "m").code == 0
    )


def test_an_export_reads_every_label_in_hand_and_ask_remembers_the_delay(cli, tmp_path):
    data, out = tickets(6, 1, 60)[0], tmp_path / "answer"
    keys = {"text": "message", "label": "queue", "date": "opened", "period": "month"}
    results = worthit.ask(data, out=out, model="none", label_delay="30d", **keys)
    assert results._findings.decisions[0].advice.last_trained == "2020-07"
    assert "Labels come 1 month late" in cli("run", out / "study.toml").out
    exported = cli(
        "export", out / "study.toml", "--option", "fresh-labels:all", "--out", tmp_path / "model"
    )
    assert "360 training rows" in exported.out
    assert json.loads((tmp_path / "model/worthit.json").read_text())["trained_until"] == "2020-07"
    assert worthit.ask(data, out=out).jobs["ran"] == 0
    forgotten = worthit.ask(data, out=out, forget="label-delay")
    assert forgotten._findings.decisions[0].advice.delay is None


def _history(folder, data, **keys):
    task = {"text": "message", "label": "queue", "date": "opened", "train_until": "2020-02"}
    models = [{"name": "deployed", "predictions": "said"}, {"name": "own", "learner": "linear"}]
    study = linear(data, "keep", task=task | keys, period="month", seeds=1, models=models)
    return planned(folder, study).tasks[0]


def test_a_pick_that_comes_back_empty_is_not_accepted_before_its_time(files, tmp_path):
    corrected = files[1]
    young = corrected[corrected.queue.isna()].sort_values("opened").index[-5:]
    keys = {"corrections": True, "label_delay": "30d"}
    both = pd.concat([corrected, corrected.loc[young].assign(picked="random")])
    before, after = (_history(tmp_path, data, **keys) for data in (corrected, both))
    assert [*map(len, after.labelled.values())] == [*map(len, before.labelled.values())]


def test_an_empty_prediction_of_several_labels_is_explained(files, tmp_path):
    full = files[0].assign(queue=files[0].queue + "|open")
    for nothing, told in [(None, True), ("[]", False)]:
        data = full.assign(said=full.said.where(full.index % 4 > 0, nothing))
        notes = " ".join(_history(tmp_path, data, multi_label=True).notes)
        assert ("90 empty cell(s) of 'said'" in notes) == told


def test_a_logged_model_that_stays_is_compared_with_a_fresh_one(cli, files):
    full = files[0]
    full.assign(message=full.message.sample(frac=1, random_state=0).values).to_csv("noise.csv")
    advice = cli("ask", "noise.csv", *FLAGS, "--json").json["decisions"][0]["advice"]
    assert advice["model"] == "deployed" and advice["lead"] < -30  # 80% right, against a guess
