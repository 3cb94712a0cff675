import gc
import itertools
import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

# Tests run side by side, and tiny models gain nothing from a second thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Each full collection walks all of torch and transformers.
gc.set_threshold(50_000, 20, 100)


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, which spares importing torch each time."""
    from worthit.cli.main import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["worthit", *map(str, arguments)])
        capsys.readouterr()
        before = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ended:
            main()
        signal.signal(signal.SIGTERM, before)
        return Ended(ended.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def world_model(tmp_path_factory):
    from tiny import tiny_model
    from worlds import WORDS

    # One layer halves the time of a step. tests/engine has deeper models.
    folder = tmp_path_factory.mktemp("model")
    return tiny_model(folder, words=WORDS, initializer_range=0.1, num_hidden_layers=1)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a tiny study's time, and tests/report covers it."""
    from worthit.report import write

    files = write._files
    monkeypatch.setattr(write, "_files", lambda *found: itertools.islice(files(*found), 2))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("WORTHIT_TEST_DATA"):
        pytest.skip("WORTHIT_TEST_DATA is not set")
    return Path(os.environ["WORTHIT_TEST_DATA"])
