"""Columns by path and by position, and files with no header."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from worthit.files.inspection import inspect
from worthit.files.rows import Source, read_rows
from worthit.study.errors import InputError

ISSUES = [
    {"text": "a", "tags": []},
    {"text": "b", "tags": [{"name": "x", "kind": "area"}]},
    {"text": "c", "tags": [{"name": "y", "kind": "rank"}, {"name": "z", "kind": "area"}]},
]


def saved(folder, content, name="a.csv"):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return (folder / name,)


def labels(files, label, **keys):
    return read_rows(Source(files, label=label, **keys)).table["label"].to_pylist()


@pytest.fixture(params=["json", "parquet", "frame", "csv"])
def issues(request, tmp_path, monkeypatch):
    for module in (
        "blocks",
        "formats.columnar",
        "formats.detect",
    ):  # the path leads nowhere in the first block
        monkeypatch.setattr(f"worthit.files.{module}.ROWS", 1)
    frame = pd.DataFrame(ISSUES)
    pq.write_table(pa.Table.from_pylist(ISSUES), tmp_path / "a.parquet")
    return {
        "json": saved(tmp_path, ISSUES, "a.json"),
        "parquet": (tmp_path / "a.parquet",),
        "frame": frame.assign(tags=frame["tags"].map(np.array)),
        "csv": saved(tmp_path, frame.assign(tags=frame["tags"].map(json.dumps)).to_csv()),
    }[request.param]


def test_a_path_reaches_into_lists(issues):
    assert labels(issues, "tags[?kind=='area'].name") == [None, "x", "z"]
    first = read_rows(Source(issues, label="tags[0].name"))
    assert first.table["label"].to_pylist() == [None, "x", "y"]
    assert "1 row(s) have several labels" in first.warnings[0]
    assert labels(issues, "tags[].name", where={"text": ("a", "b")}) == [None, "x"]
    for path, words in [
        ("tags[].name", "several labels"),
        ("tags[0].nmae", "no column"),
        ("tags[0", "not a path"),
    ]:
        with pytest.raises(InputError, match=words):
            labels(issues, path)


def test_mongodb_s_wrappers_are_opened(tmp_path):
    dates = ["2020-03-01T00:00:00Z", 1583020800000, {"$numberLong": "-1"}, {"$numberLong": "86400"}]
    records = [{"text": "a", "label": {"$numberInt": "7"}, "at": {"$date": d}} for d in dates]
    found = inspect(Source(saved(tmp_path, records, "a.json"), label="label", date="at"), "month")
    assert (found.labels, found.periods) == ({"7": 4}, {"1969-12": 1, "1970-01": 1, "2020-03": 2})
    nested = saved(tmp_path, [{"text": "a", "by": [{"$oid": "f0"}]}], "a.json")
    assert labels(nested, "by[0].$oid") == ["f0"]


def test_a_repeated_name_needs_its_position(tmp_path):
    pq.write_table(pa.table([["a"], ["x"], ["y"]], ["text", "tag", "tag"]), tmp_path / "a.parquet")
    for files in (saved(tmp_path, "text,tag,tag\na,x,y\n"), (tmp_path / "a.parquet",)):
        assert (labels(files, "#2"), labels(files, "#3")) == (["x"], ["y"])
        for name, words in [("tag", "'#2' or '#3'"), ("#4", "no column"), ("#1", "both")]:
            with pytest.raises(InputError, match=words):
                labels(files, name, text="text")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "2020-01-01,text,label\n\n2020-01-02,b,y\n"),
        ("a.csv", "sep=;\n2020-01-01;text;label\n2020-01-02;b;y\n"),
        ("a.csv", "2020-01-01;a, b;label\n2020-01-02;c, d;y\n"),
        ("a.txt", "2020-01-01\ttext\tlabel\n2020-01-02\tb\ty\n"),
        ("a.tsv", '"2020-01-01"\t"text"\t"label"\n"2020-01-02"\t"b"\t"y"\n'),
    ],
)
def test_without_a_header_the_first_row_is_data(tmp_path, name, content):
    files = saved(tmp_path, content, name)
    assert labels(files, "#3", text="#2", header=False) == ["label", "y"]
    with pytest.raises(InputError, match="--no-header"):
        labels(files, "#3", text="#2")
