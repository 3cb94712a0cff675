"""What real tools export is read rightly with flags, and never misread in silence without."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from worthit.cli.main import app
from worthit.files.inspection import inspect
from worthit.files.rows import Source
from worthit.study.columns import Columns
from worthit.study.entries import TaskEntry
from worthit.study.errors import InputError
from worthit.tasks.load import load_tasks

EXPORTS = Path(__file__).parents[1] / "fixtures" / "inputs" / "exports"
CASES = json.loads((EXPORTS / "expected.json").read_text())
READABLE = [name for name, case in CASES.items() if "reads" in case]


def inspected(name, flags):
    """What was read, and all that was said."""
    encoding = ["--encoding", CASES[name].get("encoding", "utf-8")]
    done = CliRunner().invoke(app, ["inspect", str(EXPORTS / name), "--json", *encoding, *flags])
    if isinstance(done.exception, InputError):
        return None, str(done.exception)
    assert done.exit_code == 0, done.exception
    found = json.loads(done.stdout)
    reads = {key: found[key] for key in ("rows", "unlabelled", "labels")}
    return reads | {"years": list(found["periods"])}, " ".join(found["warnings"])


@pytest.mark.parametrize("name", READABLE)
def test_an_export_is_read_with_its_flags(name):
    assert inspected(name, CASES[name]["flags"])[0] == CASES[name]["reads"]


@pytest.mark.parametrize("name", CASES)
def test_without_flags_it_is_read_or_the_remedy_is_named(name):
    reads, said = inspected(name, [])
    if reads is None or reads != CASES[name].get("reads"):
        assert any(word in said for word in CASES[name]["or_says"]), said


@pytest.mark.parametrize("name", READABLE)
def test_a_study_with_the_inspection_s_keys_reads_the_same(name, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "worthit.files.inspection.inspect", lambda *given: seen.append(inspect(*given)) or seen[0]
    )
    inspected(name, CASES[name]["flags"])
    keys = dict(seen[0].keys)
    study = Source((EXPORTS / name,), label=keys.pop("label"), **Columns(**keys).reading())
    again = inspect(study, "year")
    assert (again.digest, again.guessed) == (seen[0].digest, [])


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("jira-comment.csv", "--text Summary"),
        ("label-studio.json", "--label .annotations"),
        ("prodigy.jsonl", "--where answer=accept|--date"),
        ("postgres.tsv", r"--unlabelled '\\N'"),
        ("two-labels.csv", "several labels"),
    ],
)
def test_a_study_refuses_a_bad_guess_and_names_the_remedy(name, remedy):
    with pytest.raises(InputError, match=remedy):
        load_tasks([TaskEntry(name="t", file=EXPORTS / name)], "macro-f1", "year")
