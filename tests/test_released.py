"""What 0.1.0 wrote opens whole.

`fixtures/released.tar.xz` holds invented tickets, and what these commands of 0.1.0 made of them:

    ask tickets.csv --model none --period month --text message --label queue --date opened
        --price point=200 --price label=0.5 --price update=50 --volume 5000/month --out answer
    pick answer/study.toml --option fresh-labels:all --count 20 --out picks.csv
    export answer/study.toml --option fresh-labels:all --out model
    predict model tickets.csv --out predicted.csv
"""

import shutil
from pathlib import Path

import pytest
from months import label, read, tickets

import worthit

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(
        Path(__file__).parent / "fixtures/released.tar.xz", tmp_path, filter="data"
    )
    return tmp_path


def scores(results):
    return {
        (option.name, each["period"]): each["score"]
        for option in results.decisions.itertuples()
        for each in option.by_period
    }


def test_the_study_gives_the_scores_of_its_report_and_runs_no_job(old, cli):
    before = worthit.Results.load(old / "answer/report")
    assert "This is about worthit's linear stand-in" in before.answer
    assert before.models.stand_in.all() and not before.models.tuned.any()
    assert cli("run", old / "answer/study.toml").code == 0
    after = worthit.Results.load(old / "answer/report")
    assert (after.jobs["ran"], after.jobs["missing"]) == (0, 0) and after.jobs["reused"] > 50
    assert len(scores(before)) > 20 and scores(after) == pytest.approx(scores(before))
    columns = list(before.predictions)
    assert after.predictions[columns].merge(before.predictions).shape == before.predictions.shape


def test_the_export_answers_as_it_did(old, cli):
    assert cli("predict", old / "model", old / "tickets.csv", "--out", old / "new.csv").code == 0
    before, after = read(old / "predicted.csv"), read(old / "new.csv")
    assert list(after.predicted) == list(before.predicted)
    assert list(after.confidence.astype(float)) == pytest.approx(
        list(before.confidence.astype(float)), abs=2e-4
    )


def test_the_picks_come_back_as_labels(old, cli):
    label(old / "picks.csv", tickets(labelled=6, waiting=1, count=120)[1])
    study = old / "answer/study.toml"
    study.write_text(
        study.read_text().replace('"../tickets.csv"', '["../tickets.csv", "../picks.csv"]')
    )
    ended = cli("export", study, "--option", "fresh-labels:all", "--out", old / "new")
    assert "740 training rows" in ended.out
