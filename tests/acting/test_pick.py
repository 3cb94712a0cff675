"""Rows on their way to a labeller, and back."""

import csv

import numpy as np
import pandas as pd
import pytest
from months import LINEAR, label, read, save, study_of, tickets

import worthit
from worthit.replay.expand import histories
from worthit.study.periods import Period

JUNE = Period.parse("2020-06")
HARD = "fresh-labels:20+uncertain"


@pytest.fixture
def pick(cli, tmp_path):
    def call(study, *flags, option="fresh-labels:40", name="picks.csv"):
        ended = cli("pick", study, "--option", option, "--out", tmp_path / name, *flags)
        assert ended.code == 0, ended.err
        return tmp_path / name

    return call


def history_of(folder, **settings):
    [history] = histories(worthit.Study.load(study_of(folder, None, **settings)))
    return history


def june(history):
    """Its labelled rows, and the number of all its rows."""
    part = history.labelled.get(JUNE)
    return dict(zip(part.column("text"), part.labels, strict=True)) if part else {}, len(
        history.pool[JUNE]
    )


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_picked_rows_come_back_as_they_are(suffix, pick, tmp_path):
    data, truth = tickets()
    path = pick(study_of(tmp_path, data), name=f"picks.{suffix}")
    assert list(read(path)) == [*data, "picked", "suggested"]
    assert june(history_of(tmp_path)) == ({}, 150)
    rows = label(path, truth)
    assert (set(rows.picked), rows.id.nunique()) == ({"random"}, 40)
    assert 0.5 < (rows.suggested == rows.queue).mean() < 1
    expected = dict(zip(rows.message, rows.queue, strict=True)), 150
    assert june(history_of(tmp_path)) == expected
    save(rows.drop(columns=["id", "suggested"]).assign(note="x"), tmp_path / "picks-again.csv")
    assert june(history_of(tmp_path)) == expected


def test_no_copy_and_no_row_twice(pick, tmp_path):
    data, truth = tickets()
    copies = data[:30].assign(opened="2020-06-30", queue=None, message=data.message.str.upper())
    study = study_of(tmp_path, pd.concat([data, copies, data[-50:]]))
    first = read(pick(study))
    first.loc[:29, "queue"] = first.id.map(truth.set_index("id").queue)
    save(first, tmp_path / "picks.csv")
    study = study_of(tmp_path, None)
    assert not set(read(pick(study, name="next.csv")).id) & set(first.id)
    rest = read(pick(study, "--count", 999, name="next.csv"))
    assert sorted(rest.id) == sorted(set(data.id[-150:]) - set(first.id[:30]))


def test_uncertain_rows_are_the_hardest_and_only_train(pick, tmp_path):
    data, truth = tickets(count=250)
    rows = label(pick(study_of(tmp_path, data, [HARD]), option=HARD), truth)
    assert rows.picked.value_counts().to_dict() == {"random": 100, "uncertain": 20}
    right = (rows.suggested == rows.queue).groupby(rows.picked).mean()
    assert right["uncertain"] < right["random"] - 0.1
    hard = set(rows.message[rows.picked == "uncertain"])
    for score_on in ("all", "test"):
        history = history_of(tmp_path, decision={"score_on": score_on})
        assert hard <= set(history.fresh[JUNE].column("text"))
        for side in (history.scored, history.test):
            assert not hard & set(side[JUNE].column("text"))


@pytest.mark.parametrize("apostrophes", ["kept", "dropped"])
def test_formulas_stay_text_and_still_match(apostrophes, pick, tmp_path):
    data, truth = tickets()
    starts = np.resize(["=1+1 ", "+", "-", "@", "'=", "'", "two\r\nlines "], len(data))
    data["message"] = starts + data.message
    data["note"] = "=cmd|x"
    path = pick(study_of(tmp_path, data))
    with path.open(newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[:1] in tuple("=+-@")]
    rows = label(path, truth)
    if apostrophes == "dropped":
        save(rows.assign(message=rows.message.str.replace(r"^'(?=['=+@-])", "", regex=True)), path)
    labelled, count = june(history_of(tmp_path))
    originals = data.set_index("id").message[rows.id].str.replace("\r", "")
    assert (set(labelled), count) == (set(originals), 150)


@pytest.mark.parametrize("other", ["picks-bob.csv", "tickets.csv"])
def test_two_labels_for_one_row_name_both_files(other, pick, cli, tmp_path):
    data, truth = tickets()
    rows = label(pick(study_of(tmp_path, data)), truth)
    wrong = "login" if rows.queue[0] != "login" else "billing"
    data.loc[data.id == rows.id[0], "queue"] = wrong
    save(data if other == "tickets.csv" else rows[:1].assign(queue=wrong), tmp_path / other)
    ended = cli("run", study_of(tmp_path, None))
    assert ended.code == 2
    assert all(word in ended.err for word in ("picks.csv", other, wrong, rows.message[0]))


def test_a_suggestion_is_no_label(pick, tmp_path):
    data, _ = tickets()
    path = pick(study_of(tmp_path, data))
    save(read(path).drop(columns="queue"), path)
    with pytest.raises(worthit.InputError, match="label"):
        history_of(tmp_path)


def test_a_column_of_the_users_named_picked_changes_nothing(tmp_path):
    data, _ = tickets()
    study_of(
        tmp_path, pd.concat([data, data[:5]]).drop(columns="id").rename(columns={"queue": "picked"})
    )
    history = history_of(tmp_path)
    assert history.columns["label"] == "picked"
    assert sum(map(len, history.labelled.values())) == 755


def test_a_file_without_a_header_in_another_encoding(pick, tmp_path):
    data, truth = tickets()
    data["message"] += " é"
    task = {"header": False, "encoding": "cp1252", "text": "#3", "date": "#2", "label": "#4"}
    data.to_csv(tmp_path / "tickets.csv", index=False, header=False, encoding="cp1252")
    path = pick(study_of(tmp_path, None, task=task))
    rows = pd.read_csv(path, dtype=str, encoding="cp1252")
    rows["#4"] = rows["#1"].map(truth.set_index("id").queue)
    rows.to_csv(path, index=False, encoding="cp1252")
    labelled, count = june(history_of(tmp_path, task=task))
    assert (len(labelled), count) == (40, 150)


def test_keep_gets_the_rows_that_tell_how_it_fares(cli, tmp_path, no_figures):
    data, truth = tickets()
    study = study_of(
        tmp_path,
        data.assign(said=truth.queue.shift(1)),
        ["keep"],
        {"label": "queue"},
        models=[{"name": "deployed", "predictions": "said"}, LINEAR],
    )
    assert "worthit run" in cli("pick", study, "--out", tmp_path / "p.csv").err
    worthit.run(study)
    ended = cli("pick", study, "--out", tmp_path / "p.csv")
    rows = read(tmp_path / "p.csv")
    assert "No labels are needed" in ended.out and len(rows) == 109  # 385 among many
    assert rows.suggested.equals(rows.said.rename("suggested"))


def test_refusals(pick, cli, tmp_path):
    data, truth = tickets()
    study = study_of(tmp_path, truth)
    assert "no unlabelled rows" in cli("pick", study, "--out", tmp_path / "p.csv").err
    label(done := pick(study_of(tmp_path, data), name="done.csv"), truth)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.csv")}
    for out, words in [("tickets.csv", "an input"), (done, "--force"), ("p.xlsx", ".csv")]:
        ended = cli("pick", study, "--option", "keep", "--out", tmp_path / out)
        assert ended.code == 2 and words in ended.err
    assert {path: path.read_bytes() for path in tmp_path.glob("*.csv")} == before


def test_a_returned_row_keeps_its_group_and_gets_a_side(pick, tmp_path):
    data, truth = tickets()
    data["author"] = [str(10**17 + row % 90) for row in range(len(data))]
    data["side"] = np.where(data.queue.isna(), "", np.resize(["train", "train", "test"], len(data)))
    task = {"group": "author", "split": "side", "label": "queue"}
    path = pick(study_of(tmp_path, data, task=task))
    rows = label(path, truth)
    save(rows.assign(author="1E+17"), path)
    history = history_of(tmp_path, task=task)
    assert sorted(history.scored[JUNE].column("group")) == sorted(rows.author)
    assert len(history.train[JUNE]) > len(history.test[JUNE]) > 0


def test_nested_json_and_dates_that_need_the_other_file(pick, tmp_path):
    data, truth = tickets()
    days = pd.to_datetime(data.opened)
    days = days.where(data.queue.notna(), pd.Timestamp("2020-06-05")).dt.strftime("%d/%m/%Y")
    meta = [{"queue": queue} if isinstance(queue, str) else {} for queue in data.queue]
    save(data.drop(columns="queue").assign(opened=days, meta=meta), tmp_path / "tickets.jsonl")
    task = {"file": ["*.jsonl"], "label": "meta.queue"}
    path = pick(study_of(tmp_path, None, task=task))
    rows = read(path)
    save(rows.assign(**{"meta.queue": rows.id.map(truth.set_index("id").queue)}), path)
    labelled, count = june(history_of(tmp_path, task=task | {"file": ["picks.csv", "*.jsonl"]}))
    assert (len(labelled), count) == (40, 150)


def test_a_period_that_has_just_begun_is_passed_over(cli, pick, tmp_path):
    data, _ = tickets()
    july = data[-3:].assign(opened="2020-07-01", message=["bala one", "bala two", "bala three"])
    study = study_of(tmp_path, pd.concat([data, july]))
    assert set(read(pick(study)).opened.str[:7]) == {"2020-06"}
    assert len(read(pick(study, "--period", "2020-07", name="july.csv"))) == 3
    assert "In 2020-06, 150 texts" in " ".join(cli("run", study).out.split())


def test_blanks_among_the_old_labels_are_not_picked_unasked(cli, tmp_path):
    _, data = tickets()
    data.loc[data.index[:5], "queue"] = None
    ended = cli("pick", study_of(tmp_path, data), "--out", tmp_path / "picks.csv")
    assert ended.code == 2 and "--period 2020-01" in " ".join(ended.err.split())
