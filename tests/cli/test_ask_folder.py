"""Questions that share a folder keep their own answers, and save no more than they read."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from worlds import history, linear

import worthit

FIRST = history(40)
SECOND = FIRST.assign(label=FIRST.label + "s")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)


def labels(results):
    return set(results.predictions.gold)


def test_results_stay_what_they_were():
    ran = worthit.run(worthit.Study(**linear(FIRST, "keep")))
    loaded = worthit.Results.load("report")
    assert ran.report == loaded.report == Path("report/report.html").absolute()
    later = worthit.run(worthit.Study(**linear(SECOND, "keep")))
    assert labels(ran) == labels(loaded) == set(FIRST.label) != labels(later)
    assert labels(worthit.Results.load(ran.report.parent)) == set(FIRST.label)


def test_two_frames_asked_at_once_get_their_own_answers():
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda f: worthit.ask(f, model="none"), [FIRST, SECOND])
    assert (labels(first), labels(second)) == (set(FIRST.label), set(SECOND.label))


def test_only_the_columns_that_are_read_are_saved():
    frame = FIRST.assign(
        date=pd.to_datetime(FIRST.date),
        meta=[{"queue": label, "key": "hunter2"} for label in FIRST.label],
        password="hunter2",
        kind="ticket",
    )
    flags = {"model": "none", "label": "meta.queue", "where": {"kind": "ticket"}, "out": "answer"}
    assert labels(worthit.ask(frame.drop(columns="label"), **flags)) == set(FIRST.label)
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []
    [saved] = Path("answer/worthit-frame").iterdir()
    row = json.loads(saved.read_text().splitlines()[0])
    assert row.keys() == {"date", "text", "meta.queue", "kind"}


def test_a_frames_id_is_read_so_that_repeated_rows_count_once():
    frame = FIRST.assign(id=range(len(FIRST)))
    worthit.ask(frame, model="none", out="answer")
    assert worthit.ask(pd.concat([frame, frame[:70]]), out="answer").jobs["ran"] == 0


def test_a_refused_frame_is_not_left_on_the_disk():
    with pytest.raises(worthit.InputError, match="too short"):
        worthit.ask(FIRST[:40].assign(date="2016-01-01"), model="none", out="new/answer")
    assert list(Path().iterdir()) == []
