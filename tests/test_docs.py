"""The manual's examples run, and it leaves out no key, command or flag."""

import re
import shlex
import subprocess
import sys
import tomllib
import typing
from pathlib import Path

import pandas as pd
import pytest
import typer
from months import month, read, tickets
from pydantic import BaseModel
from tiny import tiny_classifier
from worlds import history, logged

import worthit
from worthit.cli.main import app
from worthit.drafting import bundled, guesses

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=page.name)
        for page in PAGES
        for block in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]


@pytest.fixture
def stand_in(tmp_path, world_model, monkeypatch, no_figures):
    """Puts the files that the examples name here, and a tiny model in place of any other."""
    monkeypatch.chdir(tmp_path)
    data = history(40, range(2016, 2019))
    for name in ("tickets", "train", "test"):
        data.assign(predicted=logged(data)).to_csv(f"{name}.csv", index=False)
    monkeypatch.setattr(guesses, "encoder_for", lambda texts: guesses.Encoder(None, None, ""))
    return lambda text: re.sub(r'(source"?(?: =|:) )"[^"]+"', rf'\1"{world_model}"', text)


@pytest.mark.parametrize("text", blocks("toml"))
def test_a_study_of_the_manual_runs(text, stand_in):
    study = worthit.Study(**tomllib.loads(stand_in(text)) | {"seeds": 1})
    results = worthit.run(study)
    assert results.jobs["ran"] > 0 == results.jobs["failed"] + results.jobs["missing"]
    assert len(results.decisions) > 1


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_example_runs(code, stand_in, cli, capsys):
    if "worthit.load(" in code:
        worthit.ask("tickets.csv")
        assert cli("export", "worthit-answer/study.toml", "--out", "model").code == 0
    exec(stand_in(code), {})
    assert capsys.readouterr().out


# The paper's commands run in tests/cli/test_paper.py, and the monthly ones further down.
ELSEWHERE = {"paper.md", "monthly.md"}


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("worthit ")]


def blocks_of(name, language):
    return [block.values[0] for block in blocks(language) if block.id == name]


@pytest.mark.parametrize(
    "page", sorted({b.id for b in blocks("sh") if commands(b.values[0])} - ELSEWHERE)
)
def test_the_commands_of_a_page_run_in_order(page, stand_in, cli, world_model, monkeypatch):
    data, shell = history(40, range(2016, 2020)), "".join(blocks_of(page, "sh"))
    data.assign(predicted=logged(data)).to_csv("tickets.csv", index=False)
    monkeypatch.setattr(bundled, "_wheel", lambda: None)
    tweets = data.rename(columns={"label": "outlet"}).to_csv(index=False)
    monkeypatch.setattr(bundled, "health_tweets", lambda wheel: tweets)
    monkeypatch.setattr(guesses, "epochs_and_eval_steps", lambda labels: (1, 100))
    monkeypatch.setattr(guesses, "larger_than", lambda *_: (str(world_model), 2e-5))
    if "worthit init" not in shell:
        Path("study.toml").write_text(blocks_of("study.md", "toml")[0], "utf-8")
    if page == "llm.md":
        data.assign(llm=logged(data)).to_csv("tickets.csv", index=False)
    if page == "models.md":
        tiny_classifier(Path("router"), world_model, data)
        Path("pipeline.py").write_text(blocks_of(page, "py")[0], "utf-8")
    for command in commands(shell):
        ended = cli(*(world_model if "roberta" in word else word for word in command))
        assert ended.code == 0, (command, ended.err)


def test_a_month_and_the_scheduled_job(stand_in, cli):
    waiting, truth = tickets(labelled=5, waiting=1)
    Path("data").mkdir()
    waiting.to_csv("data/tickets.csv", index=False)
    waiting[["message"]].to_csv("inbox.csv", index=False)
    by_hand, scheduled = blocks_of("monthly.md", "sh")
    for command in commands(by_hand):
        assert cli(*command).code == 0, command
        if command[0] == "pick":
            picked = read(Path(command[-1]))
            picked.assign(queue=picked.id.map(truth.set_index("id").queue)).to_csv(
                command[-1], index=False
            )
    assert (read(Path("routed.csv")).predicted == truth.queue).mean() > 0.8

    pd.concat([waiting, month(7).assign(queue=None)]).to_csv("data/tickets.csv", index=False)
    assert cli("ask", "data/*.csv", "--out", "answer", "--last-trained", "2020-02").code == 0
    stubs = f'worthit() {{ "{sys.executable}" -m worthit "$@"; }}\nmail() {{ cat > mailed; }}\n'
    subprocess.run(["sh", "-c", stubs + scheduled], check=True, capture_output=True)
    assert "Retrain now" in Path("mailed").read_text("utf-8")
    assert cli("ask", "data/*.csv", "--out", "answer", "--fail-on", "retrain").code == 0
    assert len([*Path().glob("model-*")]) == len([*Path().glob("data/picks-*")]) == 2


def keys_of(table):
    for name, field in table.model_fields.items():
        yield name
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from keys_of(kind)


def test_every_key_is_described():
    page = (ROOT / "docs/study.md").read_text("utf-8")
    assert [k for k in keys_of(worthit.Study) if not re.search(rf"`[\[{{ ]*{k}\b", page)] == []


def test_every_command_and_flag_is_described():
    lines = (ROOT / "docs/commands.md").read_text("utf-8").splitlines()
    for name, command in typer.main.get_command(app).commands.items():
        usage = " ".join(line for line in lines if line.startswith(f"| `{name} "))
        flags = {flag for p in command.params for flag in p.opts if flag.startswith("--")}
        for group in ("CHOICES", "READING"):
            usage = usage.replace(
                group, next(line for line in lines if line.startswith(f"| {group}"))
            )
        assert usage, name
        assert {flag for flag in flags if flag not in usage} <= {"--store", "--study"}, name


def test_every_public_name_is_described():
    page = (ROOT / "docs/python.md").read_text("utf-8")
    attributes = [name for name in vars(worthit.Results) if not name.startswith("_")]
    assert [name for name in worthit.__all__ + attributes if name not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
