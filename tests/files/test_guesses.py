"""No column is chosen in silence."""

import json

import pytest

from worthit.files.inspection import inspect
from worthit.files.rows import Source
from worthit.study.errors import InputError

ROWS = range(24)
TEXTS = [f"A text of several words, {n}" for n in ROWS]
OLD = [f"20{10 + n % 4}-01-{n + 1:02d}" for n in ROWS]
NEW = [f"2023-06-{n + 1:02d}" for n in ROWS]
KINDS, RANKS = ["a", "b", "c"] * 8, ["low", "high"] * 12


@pytest.fixture
def look(tmp_path):
    def inspected(columns, **keys):
        columns = {"text": TEXTS} | columns
        records = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        (path := tmp_path / "a.json").write_text(json.dumps(records))
        found = inspect(Source((path,), wants=frozenset({"label", "date"}), **keys), None)
        return found, " ".join(found.warnings)

    return inspected


@pytest.mark.parametrize(
    ("columns", "role", "taken", "other"),
    [
        ({"title": TEXTS}, "text", "text", "title"),
        ({"closedAt": NEW, "openedAt": OLD}, "date", "openedAt", "closedAt"),
        ({"date": NEW, "sent": OLD}, "date", "date", "sent"),
        ({"date": NEW, "sent_at": [1.3e9 + n for n in ROWS]}, "date", "date", "sent_at"),
        ({"received": OLD, "sent": OLD}, "date", None, "received"),
        ({"prediction": RANKS, "actual": KINDS}, "label", "actual", "prediction"),
        ({"label": RANKS, "true_label": KINDS}, "label", "label", "true_label"),
        ({"category": KINDS, "priority": RANKS}, "label", "category", "priority"),
        ({"queue": KINDS, "priority": RANKS}, "label", None, "queue"),
        ({"predicted": KINDS}, "label", None, "predicted"),
        ({"accept": [[kind] for kind in KINDS]}, "label", None, "accept"),
        ({"parts": [[{"name": kind}] for kind in KINDS]}, "label", None, "'parts[0].name'"),
    ],
)
def test_a_rival_is_named_with_its_flag(look, columns, role, taken, other):
    found, said = look(columns)
    assert found.columns.get(role) == taken
    assert f"--{role} {other})" in said
    assert look(columns, **{role: other.strip("'")})[1] == ""


def test_what_is_no_rival_is_not_mentioned(look):
    users = [{"created_at": day, "description": text} for day, text in zip(NEW, TEXTS, strict=True)]
    columns = {"created_at": OLD, "label": KINDS, "user": users, "lang": RANKS, "rank": RANKS}
    assert look(columns)[1] == ""
    found, said = look({"updated_by": RANKS})
    assert (found.labels, said) == ({}, "")


def test_a_date_of_annotation_is_not_taken_in_silence(look):
    assert "not of the text" in look({"exported_at": NEW})[1]
    with pytest.raises(InputError, match="--date published"):
        look({"created_at": NEW, "published": OLD, "annotator": RANKS})


def test_a_database_s_null_is_no_text_either(look):
    found, _ = look({"text": ["\\N", *TEXTS[1:]], "label": KINDS}, unlabelled=("\\N",))
    assert found.dropped == {"empty text": 1}
