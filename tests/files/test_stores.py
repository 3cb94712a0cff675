"""Parquet and Feather with their metadata, partitioned folders, SQLite and sheets."""

import gzip
import json
import sqlite3
import uuid
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from worthit.files.inspection import inspect
from worthit.files.rows import Source, read_rows
from worthit.study.errors import InputError

BOTH = frozenset({"label", "date"})
TABLE = pa.table({"date": ["2020-01-31", "2021-02-01"], "text": ["a", "é"], "label": ["x", "y"]})


def read(*files, columns=("text", "label"), **keys):
    table = read_rows(Source(files, wants=BOTH, **keys)).table
    return [tuple(row.values()) for row in table.select(columns).to_pylist()]


def stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


def packed(table, path):
    pq.write_table(table, path)
    path.write_bytes(gzip.compress(path.read_bytes()))


WRITERS = {
    "a.parquet": pq.write_table,
    "a.parquet.gz": packed,
    "a.feather": feather.write_feather,
    "a.arrow": stream,
}


def numbered(labels, names, **others):
    features = {"label": {"names": names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    texts = [f"t{n}" for n in range(len(labels))]
    return pa.table({"text": texts, "label": labels, **others}, metadata=metadata)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kind", [pa.string(), pa.binary(), pa.string_view(), pa.binary_view()])
def test_columnar_files(tmp_path, name, kind):
    WRITERS[name](TABLE.cast(pa.schema(dict.fromkeys(TABLE.column_names, kind))), tmp_path / name)
    assert read(tmp_path / name) == [("a", "x"), ("é", "y")]
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path / name)


@pytest.mark.parametrize("name", WRITERS)
def test_classes_take_their_names(tmp_path, name):
    table = numbered([1, -1, 0], ["no", "yes"], said=[0, 1, -1])
    WRITERS[name](table, path := tmp_path / name)
    pairs = [("yes", "no"), (None, "yes"), ("no", None)]
    assert read(path, columns=("label", "extra:said"), extras=("said",)) == pairs
    assert read(path, where={"label": "yes"}) == [("t0", "yes")]
    rows = read_rows(Source((path,), label="label"))
    assert rows.renamed == {"0": "no", "1": "yes"}
    assert rows.warnings == []


def test_a_file_without_the_names_borrows_them(tmp_path):
    pq.write_table(numbered([1], ["no", "yes"]), first := tmp_path / "a.parquet")
    (plain := tmp_path / "b.csv").write_text("text,label\nb,1\nc,0\n")
    assert read(first, plain) == [("t0", "yes"), ("b", "yes"), ("c", "no")]
    pq.write_table(numbered([1], ["yes", "no"]), other := tmp_path / "c.parquet")
    with pytest.raises(InputError, match="different names"):
        read(first, plain, other)


def test_a_class_without_a_name_is_refused(tmp_path):
    pq.write_table(numbered([0, 9], ["no", "yes"]), path := tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"class 9.*--unlabelled"):
        read(path)
    assert read(path, unlabelled=("9",)) == [("t0", "no"), ("t1", None)]


def test_an_unreadable_column_that_nobody_named_stops_nothing(tmp_path):
    pq.write_table(TABLE.append_column("status", [[b"\xff", b"\xfe"]]), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [("a", "x"), ("é", "y")]


def saved(folder, names, content="text\nhello\n"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def test_folders_give_their_names_as_columns(tmp_path):
    parts = ["year=2020/month=3/label=a%2Fb/0.csv", "_temporary/0.csv", "_SUCCESS", ".0.csv.crc"]
    saved(tmp_path, [*parts, "year=2021/month=11/label=__HIVE_DEFAULT_PARTITION__/0.csv"])
    found = inspect(Source((tmp_path,), wants=BOTH), "month")
    assert (found.periods, found.labels) == ({"2020-03": 1, "2021-11": 1}, {"a/b": 1})
    glob = (tmp_path / "*/*/*/*.csv",)
    assert inspect(Source(glob, wants=BOTH), None).digest == found.digest
    assert inspect(Source(glob, **found.keys), None).digest == found.digest


def test_a_month_s_folder_may_repeat_its_year(tmp_path):
    saved(tmp_path, ["year=2020/month=2020-03/0.csv"])
    assert inspect(Source((tmp_path,), wants=BOTH), "month").periods == {"2020-03": 1}


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["part-0.csv", "notes.csv"], "notes.csv is not a part"),
        (["part-0.csv", "_delta_log/0.json"], "deleted rows"),
        (["_SUCCESS"], "no files"),
    ],
)
def test_a_folder_that_is_not_one_table_is_refused(tmp_path, names, words):
    with pytest.raises(InputError, match=words):
        read(saved(tmp_path, names))


def database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


POSTS = """CREATE TABLE "my ""posts" (text, label); INSERT INTO "my ""posts" VALUES ('a', 1);"""


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_database_is_left_as_it_was(tmp_path, journal):
    path = database(tmp_path / "a?b#.db", f"PRAGMA journal_mode = {journal}; {POSTS}")
    before = path.read_bytes()
    assert read(path) == [("a", "1")]
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    path.write_bytes(before[:-4096])
    with pytest.raises(InputError, match="cut short"):
        read(path)


def test_rows_that_are_still_in_the_log_are_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as live:
        live.executescript(f"PRAGMA journal_mode = WAL; {POSTS}")
        assert read(tmp_path / "a.db") == [("a", "1")]


def test_a_table_is_chosen_aloud_or_named(tmp_path):
    path = database(tmp_path / "a.db", POSTS + "CREATE TABLE users (id, name);")
    found = inspect(Source((path,)), None)
    assert found.keys["table"] == 'my "posts'
    assert "'users', set `table`" in found.warnings[0]
    database(path, "CREATE TABLE old (text, label); CREATE VIEW v AS SELECT 'b' text, 2 label;")
    with pytest.raises(InputError, match=r"'old'.*--table"):
        read(path)
    assert read(path, table="V") == [("b", "2")]
    with pytest.raises(InputError, match=r"no table 'user'.*'users'"):
        read(path, table="user")


def test_a_glob_passes_over_unfinished_parts_and_refuses_a_delta_table(tmp_path):
    for name in ("t/a=1/part-0.parquet", "t/_temporary/0/part-0.parquet", "t/.old/part-0.parquet"):
        (tmp_path / name).parent.mkdir(parents=True)
        pq.write_table(TABLE, tmp_path / name)
    (tmp_path / "t/a=1/_SUCCESS").write_text("done")
    assert len(read(tmp_path / "t/**/*.parquet")) == len(read(tmp_path / "t/*/*")) == 2
    assert len(read(tmp_path / "t/_temporary/*/*.parquet")) == 2
    (tmp_path / "t/_delta_log").mkdir()
    for glob in ("t/**/*.parquet", "t/a=1/*.parquet", "*/*/*.parquet"):
        with pytest.raises(InputError, match="deleted rows"):
            read(tmp_path / glob)


@pytest.mark.parametrize(
    ("frequency", "unit", "periods"),
    [
        ("W", "week", ["2020-W10", "2021-W26"]),
        ("D", "month", ["2020-03", "2021-07"]),
        ("M", "month", ["2020-03", "2021-07"]),
        ("Q", "quarter", ["2020-Q1", "2021-Q3"]),
        ("Y", "year", ["2020", "2021"]),
    ],
)
def test_pandas_periods_are_dates(tmp_path, frequency, unit, periods):
    days = pd.to_datetime(["2020-03-04", "2021-07-01", None]).to_period(frequency)
    frame = pd.DataFrame({"date": days, "text": list("abc")})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "a.feather")
    for files in ((tmp_path / "a.parquet",), (tmp_path / "a.feather",), frame):
        found = inspect(Source(files, wants=BOTH), unit)
        assert (list(found.periods), found.resolution) == (
            periods,
            unit if frequency != "D" else "week",
        )


def test_uuids_maps_and_the_categories_of_polars_are_read(tmp_path):
    ids = [uuid.UUID(int=1), uuid.UUID(int=2)]
    kinds = pa.DictionaryArray.from_arrays(
        pa.array([1, 0], pa.uint32()), pa.array(["y", "x"], pa.string_view())
    )
    columns = {
        "text": ["a", "b"],
        "kind": kinds,
        "thread": pa.array([each.bytes for each in ids], pa.uuid()),
        "fields": pa.array([[("queue", "x")], [("queue", "y")]], pa.map_(pa.string(), pa.string())),
    }
    feather.write_feather(pa.table(columns), path := tmp_path / "a.arrow")
    for label in ("kind", "fields.queue"):
        rows = read(path, label=label, group="thread", columns=("label", "group"))
        assert rows == [("x", str(ids[0])), ("y", str(ids[1]))]


def test_a_view_may_take_json_apart_and_count_julian_days(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as database:
        database.executescript(
            """CREATE TABLE raw (doc, text AS (json_extract(doc, '$.text')));
            INSERT INTO raw VALUES ('{"text": "a", "queue": "x", "at": "2020-01-31 23:30"}');
            CREATE VIEW tickets AS SELECT text, json_extract(doc, '$.queue') AS label,
            julianday(json_extract(doc, '$.at')) AS date FROM raw;"""
        )
    found = inspect(Source((path,), wants=BOTH, table="tickets"), "month")
    assert (found.labels, found.periods) == ({"x": 1}, {"2020-01": 1})
