"""Each public name has an example that runs, and the functions document what they take."""

import doctest
import inspect
import re

import pytest
import typer
from worlds import history, linear, write_toml

import worthit
from worthit.cli.main import app


@pytest.mark.parametrize("name", worthit.__all__)
def test_the_example_runs(name, tmp_path, monkeypatch, cli, no_figures):
    monkeypatch.chdir(tmp_path)
    history(40).to_csv("tickets.csv", index=False)
    write_toml(tmp_path / "study.toml", linear("tickets.csv", "keep"))
    if name == "load":
        cli("run", "study.toml")
        assert cli("export", "study.toml", "--option", "keep", "--out", "model").code == 0
    example = doctest.DocTestParser().get_doctest(getattr(worthit, name).__doc__, {}, name, None, 0)
    said = []
    failed, tried = doctest.DocTestRunner().run(example, out=said.append)
    assert tried > 1 and not failed, "".join(said)


@pytest.mark.parametrize("name", ["ask", "run"])
def test_each_flag_is_a_typed_and_documented_parameter(name):
    function = getattr(worthit, name)
    flags = {flag.name for flag in typer.main.get_command(app).commands[name].params}
    documented = set(re.findall(r"^ {4}(\w+): ", inspect.getdoc(function), re.MULTILINE))
    assert (
        documented == flags - {"as_json", "fail_on"} == set(function.__annotations__) - {"return"}
    )
