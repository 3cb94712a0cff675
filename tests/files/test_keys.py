"""The keys and flags that say what to read: several texts, extras, `where` and `unlabelled`."""

import json
from datetime import date

import pytest

from worthit.cli.reading import source_of
from worthit.doubts.checks import find_doubts
from worthit.files.inspection import inspect
from worthit.files.labels import joined
from worthit.files.rows import Source, read_rows
from worthit.study.columns import Columns
from worthit.study.errors import InputError, refuse_doubts

BOTH = frozenset({"label", "date"})
TICKETS = """date,title,body,label,class,answer
2020-02-24,Late,It is late,a, b ,accept
2020-03-01,,No title,NULL,null,Accept
2020-03-02,No body,,b,,ignore
2020-03-02,,,b,a,accept
2020-03-03,Wrong,It is wrong,a,a,reject
"""


@pytest.fixture
def tickets(tmp_path):
    (path := tmp_path / "a.csv").write_text(TICKETS)
    return path


def test_several_texts_are_joined(tickets):
    rows = read_rows(Source((tickets,), text=("title", "body")))
    texts = ["Late\nIt is late", "No title", "No body", "Wrong\nIt is wrong"]
    assert rows.table["text"].to_pylist() == texts
    assert (rows.columns, rows.dropped) == ({"text": "title + body"}, {"empty text": 1})


def test_extra_columns_come_back_and_are_never_guessed(tickets):
    keys = {"text": "body", "unlabelled": ("NULL",), "wants": BOTH}
    rows = read_rows(Source((tickets,), extras=("Label",), optional=("class", "picked"), **keys))
    assert rows.table.select(["extra:Label", "extra:class", "extra:picked"]).to_pydict() == {
        "extra:Label": ["a", None, "a"],
        "extra:class": ["b", None, "a"],
        "extra:picked": [None] * 3,
    }
    assert rows.columns == {"text": "body", "date": "date"}
    with pytest.raises(InputError, match=r"no column 'clas'.*Did you mean 'class'"):
        read_rows(Source((tickets,), extras=("clas",), **keys))


def test_the_keys_of_an_inspection_read_the_same(tickets):
    flags = {"where": ["answer=accept", "answer=ignore"], "unlabelled": ["NULL"]}
    found = inspect(source_of(tickets, text=["title", "body"], wants=BOTH, **flags), "week")
    assert (found.labels, found.unlabelled) == ({"a": 1, "b": 1}, 1)
    assert found.periods == {"2020-W09": 2, "2020-W10": 1}
    assert found.dropped == {"answer other than 'accept' or 'ignore'": 1, "empty text": 1}
    days = [date(2020, *when).toordinal() for when in [(2, 24), (3, 1), (3, 2)]]
    assert (list(found.days), list(found.labelled_days)) == (days, days[::2])
    keys = dict(found.keys)
    again = Source((tickets,), label=keys.pop("label"), **Columns(**keys).reading())
    assert inspect(again, "week").digest == found.digest


def test_where_takes_toml_s_own_values(tmp_path):
    records = [{"text": "a", "done": True, "n": 1.0}, {"text": "b", "done": False, "n": 1}]
    (path := tmp_path / "a.json").write_text(json.dumps(records))
    source = Source((path,), **Columns(where={"done": True, "n": 1}).reading())
    assert read_rows(source).table["text"].to_pylist() == ["a"]
    with pytest.raises(InputError, match="COLUMN=VALUE"):
        source_of(path, where=["done"])


@pytest.mark.parametrize(
    ("labels", "cell"),
    [
        *((["a", "b", f"a{mark}B"], f"a{mark}B") for mark in ("|", "#", "; ", ", ")),
        (["a|b", "b|c", "c|a"], "a|b"),
        (["['a']", "['a', 'b']"], "['a', 'b']"),
        (["a", "b", "c", "a b", "b c", "a c", "a b c"], "a b"),
        (["C", "C#", "F#", "Arts, culture", "Arts"], None),
        (["science", "fiction", "science fiction"], None),
        (["billing", "billing|refund", "billing|other", "login|other"], None),
        (["[0, 10)", "[10, 20)"], None),
    ],
)
def test_several_labels_are_told_from_one_with_a_mark(labels, cell):
    assert joined(labels) == cell


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,label\nx,a\ny,b\nz,a|b\n"),
        ("a.txt", "one __label__a\ntwo __label__b\nthree __label__a\n"),
        ("a.txt", "__label__a one, two\n__label__a __label__b three\n__label__b four\n"),
    ],
)
def test_several_labels_are_refused(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="several labels to a row"):
        source = Source((path,), wants=BOTH)
        refuse_doubts(find_doubts(read_rows(source), source))


def test_a_list_of_one_label_is_that_label(tmp_path):
    records = [{"text": "a", "label": ["x"]}, {"text": "b", "label": []}]
    (path := tmp_path / "a.json").write_text(json.dumps(records))
    assert read_rows(Source((path,), label="label")).table["label"].to_pylist() == ["x", None]
