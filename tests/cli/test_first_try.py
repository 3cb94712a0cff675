"""A raw export gets an answer at once, or one refusal with a command that runs."""

import io
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from worlds import history

import worthit
from worthit.cli import main
from worthit.drafting import bundled
from worthit.tasks.load import load_tasks

BASE = history(60)
ROWS = range(len(BASE))
DATE, TEXT, LABEL = (BASE[name].tolist() for name in ("date", "text", "label"))
LATER, OTHER, RANK = ["2023-06-01"] * len(BASE), TEXT[::-1], ["low", "high"] * (len(BASE) // 2)
MANY = [f"part-{n % 60}" for n in ROWS]
OPEN = {
    "in": DATE,
    "out": DATE[::-1],
    "line": TEXT,
    "it's more": OTHER,
    "rank": RANK,
    "team": LABEL,
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)


def write(columns, **how):
    BASE[[]].assign(**columns).to_csv("raw data.csv", index=False, **how)
    return "raw data.csv"


def task(path):
    return tomllib.loads(Path(path).read_text("utf-8"))["tasks"][0]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"body": TEXT, "title": OTHER}, {"text": ["title", "body"]}),
        (
            {"Subject": OTHER, "Reply": TEXT, "Ticket description": TEXT},
            {"text": ["Subject", "Ticket description"]},
        ),
        ({"title": TEXT, "resolution_notes": OTHER}, {"text": "title"}),
        ({"text": TEXT, "subject": RANK}, {"text": "text"}),
        ({"due": LATER, "opened": DATE, "escalated": LATER}, {"date": "opened"}),
        ({"timestamp": LATER, "submitted_on": DATE}, {"date": "submitted_on"}),
        ({"at": DATE, "repliedAt": LATER}, {"date": "at"}),
        ({"OwnerCreationDate": LATER, "PostCreationDate": DATE}, {"date": "PostCreationDate"}),
        ({"From": RANK, "Folder": LABEL}, {"label": "Folder"}),
        ({"status": RANK, "queue": LABEL}, {"label": "queue"}),
        ({"status": RANK, "component": MANY}, {"label": "component"}),
        ({"queue": LABEL, "customer": MANY}, {"label": "queue"}),
        ({"conversationId": [n // 3 for n in ROWS]}, {"group": "conversationId"}),
        ({"thread_length": [n % 40 for n in ROWS], "chat": RANK}, {"group": None}),
    ],
    ids=lambda value: ",".join(value),
)
def test_it_takes_what_a_classifier_would_see_and_predict(columns, expected, cli):
    plain = {"date": DATE, "text": TEXT, "label": LABEL}
    file = write({role: cells for role, cells in plain.items() if role not in expected} | columns)
    done = cli("init", file, "--model", "none")
    assert done.code == 0, done.err
    assert {role: task("study.toml").get(role) for role in expected} == expected
    assert ("taken as the `group`" in done.err) == bool(expected.get("group"))
    shown = cli("inspect", file, "--json").json["columns"]
    for role, name in expected.items():
        assert shown.get(role) == (" + ".join(name) if isinstance(name, list) else name)


@pytest.mark.parametrize("header", [True, False])
def test_one_refusal_names_every_open_role_and_a_command_that_runs(header, cli):
    refused = cli("ask", write(OPEN, header=header), "--model", "none", "--price", "error=4")
    assert refused.code == 2 and not Path("worthit-answer").exists()
    assert all(f"- The {role} " in refused.err for role in ("text", "date", "label"))
    [command] = [line for line in refused.err.splitlines() if line.startswith("worthit ask")]
    assert cli(*shlex.split(command)[1:]).code == 0
    study = worthit.Study.load("worthit-answer/study.toml")
    assert (study.prices.error, study.tasks[0].label) == (4, "team" if header else "#5")


def test_a_terminal_offers_the_choice(cli, monkeypatch):
    typed = io.StringIO("2\n\n9\n1\n")
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert cli("init", write(OPEN), "--model", "none").code == 0
    chosen = task("study.toml")
    assert (chosen["text"], chosen["date"], chosen["label"]) == ("it's more", "in", "team")


def test_a_study_that_names_no_columns_reads_as_before_or_names_the_key():
    def read(columns):
        entry = {"name": "t", "file": write({"date": DATE} | columns)}
        study = worthit.Study(models=[{"name": "m", "learner": "linear"}], tasks=[entry])
        return load_tasks(study.tasks, "macro-f1", "year")[0].columns

    threads = [n // 3 for n in ROWS]
    columns = read({"title": OTHER, "body": TEXT, "label": LABEL, "thread_id": threads})
    assert columns == {"text": "body", "date": "date", "label": "label"}
    with pytest.raises(worthit.InputError, match=r"`label` \(as in --label component"):
        read({"text": TEXT, "status": RANK, "component": MANY})


def test_a_quoted_glob_is_not_expanded_on_windows(cli, monkeypatch):
    monkeypatch.setattr(main, "app", lambda **how: sys.exit(how["windows_expand_args"] + 7))
    assert cli("ask", "*.csv").code == 7


def test_the_demo_finds_a_pip_where_the_environment_has_none(tmp_path, monkeypatch):
    run = subprocess.run  # installing pip takes seconds, and is venv's own business
    monkeypatch.setattr(
        subprocess, "run", lambda words, **how: run([*words, "--without-pip"], **how)
    )
    monkeypatch.setattr(bundled, "find_spec", lambda name: None)
    assert Path(bundled._with_pip(tmp_path)).is_relative_to(tmp_path)
