"""Picks find their originals, whatever a spreadsheet has done to them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from months import label, read, study_of, through_a_spreadsheet, tickets

import worthit
from worthit.replay.expand import histories
from worthit.study.periods import Period
from worthit.updating.picking import pick_rows

JUNE, HARD = Period.parse("2020-06"), "fresh-labels:20+uncertain"
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз")
SCRIPTS = {
    "latin": lambda text: f"{text} déjà, don’t 😀",
    "cyrillic": lambda t: t.translate(CYRILLIC),
}


@pytest.fixture(scope="module")
def picked(tmp_path_factory):
    """For each script, a folder whose picks went out under another name, and the true rows."""
    found = {}
    for script, written in SCRIPTS.items():
        data, truth = (
            rows.assign(message=rows.message.map(written)).replace("billing", "crédit")
            for rows in tickets(count=150)
        )
        folder = tmp_path_factory.mktemp(script)
        out = folder / "outbox" / "june.csv"
        pick_rows(study_of(folder, data, [HARD]), None, out, None, HARD, None, "cpu")
        assert out.read_bytes().startswith(b"\xef\xbb\xbfid,")
        found[script] = folder, label(out, truth)
    return found


@pytest.fixture
def moved(picked, tmp_path, monkeypatch):
    def move(script="latin"):
        folder, rows = picked[script]
        monkeypatch.chdir(shutil.copytree(folder, tmp_path / "moved"))
        return rows

    return move


def history(**task):
    [found] = histories(worthit.Study.load(study_of(Path(), None, [HARD], task)))
    return found


def texts(part):
    return dict(zip(part.column("text"), part.labels, strict=True))


@pytest.mark.parametrize(
    ("script", "harms"),
    [
        ("latin", ["dates", "no ids"]),
        ("latin", ["garbled", "tidied", "no ids", "unmarked"]),
        ("latin", ["excel", "dates", "no ids", "unmarked"]),
        ("latin", ["rewritten", "dates"]),
        ("cyrillic", ["garbled", "dates", "no ids", "unmarked"]),
        ("cyrillic", ["excel", "dates"]),
    ],
)
def test_picks_find_their_originals(script, harms, moved, cli):
    rows = moved(script)
    through_a_spreadsheet(Path("picks.csv"), rows, *harms)
    found, fair = history(), rows[rows.picked == "random"]
    assert texts(found.labelled[JUNE]) == dict(zip(rows.message, rows.queue, strict=True))
    assert set(texts(found.scored[JUNE])) == set(fair.message) and len(fair) == 100
    assert sum(map(len, found.pool.values())) == 4 * 150
    seen = cli("inspect", "*.csv", "--json").json
    assert (seen["rows"], seen["unlabelled"], seen["duplicates"]) == (900, 30, 0)
    assert seen["warnings"] == []
    assert cli("pick", "study.toml", "--option", HARD, "--out", "outbox/more.csv").code == 0
    more = read(Path("outbox/more.csv"))
    assert len(more) == 30 and not set(more.id) & set(rows.id)


def test_picks_of_the_last_release_have_no_record_and_still_match(moved):
    rows = moved()
    for record in Path().glob(".worthit-picks-*"):
        record.unlink()
    through_a_spreadsheet(Path("picks.csv"), rows, "dates", "garbled", "no ids")
    assert (len(history().labelled[JUNE]), len(history().scored[JUNE])) == (120, 100)


def test_rows_that_match_nothing_are_a_doubt(moved, cli):
    through_a_spreadsheet(Path("picks.csv"), moved()[:7], "rewritten", "no ids")
    ended = cli("run", study_of(Path(), None, [HARD]))
    assert ended.code == 2
    assert all(w in ended.err for w in ("7 rows", "picks.csv, line 2", "--accept unmatched"))
    assert "unmatched" in cli("inspect", "*.csv", "--json").json["warnings"][0]
    assert len(history(accept=["unmatched"]).pool[JUNE]) == 157


def test_picks_outlive_the_file_that_they_were_picked_from(moved):
    through_a_spreadsheet(Path("picks.csv"), moved(), "dates")
    read(Path("tickets.csv"))[:-150].to_csv("tickets.csv", index=False)
    assert (len(history().labelled[JUNE]), len(history().scored[JUNE])) == (120, 100)


def test_hard_rows_that_are_labelled_in_place_are_scored_only_with_all_the_others(moved):
    rows, data = moved(), read(Path("tickets.csv"))
    data["queue"] = data.id.map(rows.set_index("id").queue).fillna(data.queue)
    data.to_csv("tickets.csv", index=False)
    assert len(history().scored[JUNE]) == 100
    data.replace({"queue": {"": "login"}}).to_csv("tickets.csv", index=False)
    assert len(history().scored[JUNE]) == 150


def test_rows_that_are_still_out_are_not_picked_again_unless_their_file_is_replaced(cli, tmp_path):
    study = study_of(tmp_path, tickets()[0], task={"file": ["*.csv"]})

    def pick(name):
        ended = cli("pick", study, "--option", "fresh-labels:40", "--out", tmp_path / name)
        assert ended.code == 0, ended.err
        return read(tmp_path / name)

    first = pick("picks.csv")
    assert pick("picks.csv").equals(first)
    (tmp_path / "picks.csv").unlink()  # it has been sent to a labeller
    assert pd.concat([first, pick("picks.csv"), pick("outbox/bob.csv")]).id.nunique() == 120
