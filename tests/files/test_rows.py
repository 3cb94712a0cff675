"""Columns, row numbers, hashes and limits."""

import gzip
import json
import tracemalloc
from datetime import date

import pytest

from worthit.files import limits
from worthit.files.hashes import normalized, text_hash, text_key
from worthit.files.inspection import inspect
from worthit.files.rows import Reading, Source, read_rows
from worthit.study.errors import InputError

ALL = frozenset({"text", "label", "date"})


def source(folder, content, name="a.csv", **keys):
    (folder / name).write_bytes(content.encode())
    return Source((folder / name,), **keys)


def test_the_hashes_are_fixed_for_good():
    assert text_hash("") == 0x2D06800538D394C2  # XXH3's published value
    assert text_hash("Café @Ann https://t.co/x") == 0x0148BDF2D92CE7A9
    assert text_key("Café @Ann https://t.co/x") == 0xCEBD03BDC0453A17


def test_copies_share_a_key():
    copies = [
        "Café @Ann https://t.co/x",
        " CAFE\u0301\u00a0@bob_1\nwww.a.org/b",
        "ｃafé @user http",
    ]
    assert {normalized(text) for text in copies} == {"café @user http"}
    assert normalized("ann@a.org says awww.cute") == "ann@a.org says awww.cute"


def test_dropped_rows_are_counted_and_keep_their_numbers(tmp_path):
    content = 'Title\n\ndate,text,label\n2020,a,x\n2020, ,x\n,,\n,c,x\n2021,"d\r\ne",\n'
    rows = read_rows(source(tmp_path, content, needs=ALL))
    assert rows.table.select(["row", "text", "label", "month"]).to_pydict() == {
        "row": [0, 3],
        "text": ["a", "d\ne"],
        "label": ["x", None],
        "month": [12 * 2020, 12 * 2021],
    }
    assert rows.dropped == {"empty text": 1, "no date": 1}
    assert rows.resolution == "year"


def test_a_short_row_is_warned_of(tmp_path):
    rows = read_rows(source(tmp_path, "text,label\na,x\nb\nc,y\n", label="label"))
    assert rows.table["label"].to_pylist() == ["x", None, "y"]
    assert "line 3" in rows.warnings[0]


def test_only_what_is_asked_for_is_read(tmp_path):
    rows = read_rows(source(tmp_path, "date,text,label\nnever,a,x\n"))
    assert (rows.columns, rows.guessed) == ({"text": "text"}, {"text"})
    assert rows.table["label"].null_count == rows.table["month"].null_count == 1


def test_named_columns_match_exactly_first_and_then_loosely(tmp_path):
    content = "Body,body,Gold Label\na,b,x\n"
    rows = read_rows(source(tmp_path, content, text="body", label="gold_label"))
    assert (rows.columns, rows.guessed) == ({"text": "body", "label": "Gold Label"}, set())
    with pytest.raises(InputError, match=r"no column 'bodi'.*Did you mean 'body'"):
        read_rows(source(tmp_path, content, text="bodi"))
    with pytest.raises(InputError, match=r"looks like the date.*--date"):
        read_rows(source(tmp_path, content, text="body", needs=frozenset({"date"})))


def test_nested_ids_stay_exact(tmp_path):
    content = json.dumps({"text": "a", "user": {"id": 1178821828408250369}})
    rows = read_rows(source(tmp_path, content, "a.jsonl", group="user.id"))
    assert rows.table["group"].to_pylist() == ["1178821828408250369"]


@pytest.mark.parametrize("keys", [{"label": "label"}, {"needs": {"label"}}, {"wants": {"label"}}])
def test_a_field_may_first_appear_late(tmp_path, monkeypatch, keys):
    monkeypatch.setattr("worthit.files.blocks.ROWS", 2)
    content = '{"text": "a"}\n' * 5 + '{"text": "b", "label": 1}\n'
    rows = read_rows(source(tmp_path, content, "a.jsonl", **keys))
    assert rows.table["label"].to_pylist() == [None] * 5 + ["1"]


def test_globs_are_sorted_and_rows_count_on(tmp_path):
    (folder := tmp_path / "run[1]").mkdir()
    for name in ("b", "a", ".hidden", "c[1]"):
        (folder / f"{name}.csv").write_text(f"text\n{name}\n")
    table = read_rows(Source((folder / "*.csv", folder / "a.csv"))).table
    assert (table["text"].to_pylist(), table["row"].to_pylist()) == (["a", "b", "c[1]"], [0, 1, 2])
    assert Source((folder / "c[1].csv",)).paths() == [folder / "c[1].csv"]
    for missing in (folder / "*.tsv", folder / "d.csv", folder):
        with pytest.raises(InputError, match=r"no such file|is a folder"):
            Source((missing,)).paths()


def test_inspection_counts(tmp_path):
    content = "date,text,label\n2021,Hi @a,x\n2020,hi @b,X\n2020,other,\n"
    found = inspect(source(tmp_path, content, wants=ALL), None)
    assert (found.rows, found.duplicates, found.unlabelled) == (3, 1, 1)
    assert (found.labels, list(found.periods.items())) == ({"X": 2}, [("2020", 2), ("2021", 1)])
    assert found.labelled_days == {date(year, 1, 1).toordinal(): 1 for year in (2020, 2021)}
    assert "only a year" in inspect(source(tmp_path, content, wants=ALL), "month").warnings[-1]


def test_an_id_taken_for_the_label_is_refused_in_the_first_block(tmp_path):
    content = "text,id\n" + "".join(f"a,{n}\n" for n in range(30_000))
    with pytest.raises(InputError, match="Is it an id"):
        next(iter(Reading(source(tmp_path, content, label="id"))))


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 100_000])
def test_deep_nesting_is_refused(tmp_path, depth):
    content = '{"text": "a"}\n{"text": "b", "x": ' + "[" * depth + "]" * depth + "}\n"
    with pytest.raises(InputError, match="line 2: the nesting"):
        read_rows(source(tmp_path, content, "a.jsonl"))


@pytest.mark.parametrize(
    ("name", "start", "endless"),
    [
        ("a.csv.gz", "text\n", "a"),
        ("a.tsv.gz", "", "a"),
        ("a.csv.gz", 'text,label\n"', "a" * 999 + "\n"),
        ("a.jsonl.gz", '{"text": "', "a"),
    ],
    ids=["line", "header", "quotation", "json"],
)
def test_an_endless_row_is_refused_in_little_memory(tmp_path, name, start, endless):
    megabyte = gzip.compress((endless * (10**6 // len(endless))).encode())
    (tmp_path / name).write_bytes(gzip.compress(start.encode()) + megabyte * 2000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            read_rows(Source((tmp_path / name,)))
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["id", "Issue key", "ticket_number", "_id", "Ticket #", "uid"])
def test_rows_that_an_id_shows_to_be_repeats_count_once(tmp_path, name):
    header = f"{name},date,text,label\n"
    (old := tmp_path / "a.csv").write_text(
        header
        + "1,2020-01-13,same,x\n2,2020-01-13,same,x\n3,2020-01-14,open,\n,2020-01-15,no id,y\n"
    )
    (new := tmp_path / "b.csv").write_text(
        header
        + "2.0,13/01/2020 09:00,same,X\n3,14/01/2020,open,y\n"
        + "1,15/01/2020,another,x\n,15/01/2020,no id,y\n"
    )
    for files in [(old, new), (new, old)]:
        source = Source(files, label="label", date="date")
        rows, found = read_rows(source), inspect(source, None)
        assert sorted(rows.table["text"].to_pylist()) == [
            "another",
            "no id",
            "no id",
            "open",
            "same",
            "same",
        ]
        assert (found.rows, found.labels, found.unlabelled) == (6, {"x": 3, "y": 3}, 0)
        assert list(found.dropped.values()) == list(rows.dropped.values()) == [2]
        assert found.warnings[-1].startswith("1 row(s) repeat")


def test_another_thing_s_id_shows_no_repeat(tmp_path):
    (path := tmp_path / "a.csv").write_text("user_id,date,text\n" + "7,2020-01-13,thanks\n" * 3)
    found = inspect(Source((path,), date="date"), None)
    assert (found.rows, found.warnings[0][:15]) == (3, "2 row(s) repeat")


def test_a_large_file_s_sample_is_even_and_holds_every_label(tmp_path, monkeypatch):
    monkeypatch.setattr("worthit.files.blocks.ROWS", 100)
    monkeypatch.setattr("worthit.files.inspection._SAMPLE_BYTES", 20_000)
    lines = [f"{n},{'NULL' if n == 333 else 'x'}\n" for n in range(2000)]
    (path := tmp_path / "a.csv").write_text("text,label\n" + "".join(lines))
    sample = inspect(Source((path,), label="label"), None).sample.table["text"].to_pylist()
    assert list(map(int, sample)) == sorted([*range(0, 2000, 16), 333])
