"""Files that once got a firm and wrong answer are read rightly, or stop the command."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

TRAPS = Path(__file__).parents[1] / "fixtures" / "inputs" / "traps"
CASES = json.loads((TRAPS / "expected.json").read_text())


@pytest.fixture
def enter(tmp_path, monkeypatch):
    def copy(name):
        monkeypatch.chdir(shutil.copytree(TRAPS / name, tmp_path / name))
        return CASES[name]

    return copy


@pytest.mark.parametrize("name", CASES)
def test_a_trap_is_read_or_named(name, enter, cli):
    case = enter(name)
    ended = cli(*case["command"], "--json")
    if "reads" in case:
        assert {key: ended.json[key] for key in case["reads"]} == case["reads"]
    elif "or_reads" in case and ended.code == 0:
        found = cli("inspect", case["command"][1], "--json").json
        assert {key: found[key] for key in case["or_reads"]} == case["or_reads"]
    else:
        said = [ended.err] if ended.code == 2 else ended.json["warnings"]
        assert any(all(word in each.lower() for word in case["says"]) for each in said), said
    if case.get("stops") and not ("or_reads" in case and ended.code == 0):
        assert (ended.code, list(Path().glob("answer/**/*.*"))) == (2, [])


@pytest.mark.parametrize(
    ("name", "flags", "labels"),
    [
        ("renamed-label", "--rename billing=payments", {"login", "payments", "shipping"}),
        ("renamed-label", "--accept renamed", {"billing", "login", "payments", "shipping"}),
        ("dash-label", "--unlabelled --", {"billing", "login", "shipping"}),
    ],
)
def test_the_flag_that_a_doubt_names_settles_it(name, flags, labels, enter, cli):
    file = enter(name)["command"][1]
    assert any(flags in warning for warning in cli("inspect", file, "--json").json["warnings"])
    refused = cli("init", file, "--learner", "linear", "--model", "none")
    assert (refused.code, flags in refused.err, Path("study.toml").exists()) == (2, True, False)
    flags = shlex.split(flags)
    found = cli("inspect", file, *flags, "--json").json
    assert (set(found["labels"]), found["warnings"]) == (labels, [])
    assert cli("init", file, "--learner", "linear", "--model", "none", *flags).code == 0
    assert cli("plan", "study.toml").code == 0


def test_a_study_stops_when_its_file_becomes_doubtful(enter, cli):
    enter("classes-renumbered")
    Path("batch-2.csv").rename("later.csv")
    assert cli("init", "batch-*.csv", "--learner", "linear", "--model", "none").code == 0
    Path("later.csv").rename("batch-2.csv")
    ended = cli("run", "study.toml", "--out", "report")
    assert (ended.code, "--accept swapped" in ended.err) == (2, True)
    assert not Path("report/results.json").exists()
