"""What the command does around any subcommand: its streams, and being stopped."""

import os
import signal
import subprocess
import sys

import pytest


def test_a_windows_pipe_takes_any_label(tmp_path):
    rows = "".join(f"text {n},{('CO₂', '−新')[n % 2]},2020-01-{n + 1:02}\n" for n in range(20))
    (tmp_path / "data.csv").write_text(f"text,label,date\n{rows}", "utf-8")
    command = [sys.executable, "-m", "worthit", "inspect", tmp_path / "data.csv"]
    out = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "CO₂" in out.decode() and "−新" in out.decode()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize("command", ["run", "plan"])
def test_a_stopped_run_says_how_to_resume(cli, monkeypatch, tmp_path, number, code, command):
    def stop(*arguments, **settings):
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        signal.raise_signal(number)

    (tmp_path / "study.toml").touch()
    monkeypatch.setattr("tomllib.loads", stop)
    ended = cli(command, tmp_path / "study.toml")
    assert (ended.code, ended.err[:17]) == (code, "worthit: Stopped.")
    assert ("run the same command again to resume" in ended.err) == (command == "run")
