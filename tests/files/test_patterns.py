"""No pattern is quadratic in what a user's file holds.

At this size a linear pass takes milliseconds, and a quadratic one minutes for each case.
"""

import contextlib
import csv
import json
import random

import pytest

from worthit.files.clean import clean
from worthit.files.inspection import inspect
from worthit.files.labels import read_labels
from worthit.files.rows import Source
from worthit.study.errors import InputError

SIZE = 250_000
PIECES = ["\r", " ", "@", "a", "1", ".", ",", '"', "'", "[", "{", "-", "|", "www.", "http", "://"]
_RNG = random.Random(0)
UNITS = PIECES + ["".join(_RNG.choices(PIECES, k=_RNG.randint(2, 3))) for _ in range(16)]


@pytest.mark.parametrize("unit", UNITS, ids=ascii)
def test_a_long_run_is_read_in_one_pass(tmp_path, unit):
    run = f"a{unit * (SIZE // len(unit))}!"
    row = {"date": "2020-01-01", "text": "a", "label": "x"}
    with (table := tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[*row, "other"], ["2020-01-01", run, "x", run]])
    source = Source((table,), wants=frozenset({"label", "date"}))
    assert inspect(source, None).rows == clean(source, tmp_path / "out.jsonl").rows_out == 1

    contents = [run, run[1:], *(json.dumps(row | each) for each in ({"date": run}, {run: run}))]
    for content in [*contents, json.dumps(row | {"label": run})]:
        (path := tmp_path / "a.txt").write_text(content)
        with contextlib.suppress(InputError):
            inspect(Source((path,), wants=source.wants), None)
        with contextlib.suppress(InputError):
            read_labels(path)
