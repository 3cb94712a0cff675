"""The manual's examples run, and it leaves out no key, command or flag."""

import re
import tomllib
import typing
from pathlib import Path

import pytest
import typer
from pydantic import BaseModel
from worlds import history

import worthit
from worthit.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]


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
        data.assign(predicted=data.label).to_csv(f"{name}.csv", index=False)
    history(40, range(2015, 2021)).rename(columns={"label": "topic"}).to_csv("events.csv")
    return lambda text: re.sub(r'(source"?(?: =|:) )"[^"]+"', rf'\1"{world_model}"', text)


@pytest.mark.parametrize(
    "text",
    [*blocks("toml"), pytest.param((ROOT / "examples/news/study.toml").read_text(), id="news")],
)
def test_a_study_of_the_manual_runs(text, stand_in):
    study = worthit.Study(**tomllib.loads(stand_in(text)) | {"seeds": 1})
    results = worthit.run(study)
    assert results.jobs["ran"] > 0 == results.jobs["failed"] + results.jobs["missing"]
    assert len(results.decisions) > 1


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_example_runs(code, stand_in, capsys):
    exec(stand_in(code), {})
    assert capsys.readouterr().out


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
