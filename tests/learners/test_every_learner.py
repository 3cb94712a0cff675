"""Runs on every learner. A file of its name in `entries/` gives its [[models]] entry."""

import functools
import importlib
import pickle

import numpy as np
import pytest
from worlds import QUICK, history, keys, logged

import worthit
from worthit.jobs.outputs import read_probabilities
from worthit.learners.entry import LEARNERS
from worthit.replay.expand import make_plan
from worthit.store.store import Store

DATA = history(150, range(2016, 2019)).assign(predicted=logged)
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(scope="module", params=LEARNERS.values(), ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def folder(kind, tmp_path_factory):
    return tmp_path_factory.mktemp(kind.__name__)


@pytest.fixture(scope="module")
def study(kind, folder, world_model):
    entries = importlib.import_module(f"learners.entries.{kind.__module__.rpartition('.')[2]}")
    model = {"name": "model", **entries.entry(folder, world_model)}
    return lambda data=DATA: worthit.Study(**keys(None, data, models=[model], **QUICK))


@pytest.fixture(scope="module")
def run(study, folder):
    @functools.cache
    def first():
        return again()

    def again(data=DATA, store="store"):
        return worthit.run(study(data), store=folder / store, out=folder / store / "report")

    again.first = first
    return again


def test_it_learns_an_easy_task_and_is_metered(run):
    results = run.first()
    assert results.decisions.score[0] > 90
    assert results.jobs["ran"] > 0 == results.jobs["failed"] and results.spent["kwh"] > 0


def test_a_second_run_does_nothing(run):
    assert run.first().scores.equals((second := run()).scores) and second.jobs["ran"] == 0


def test_the_order_of_rows_changes_no_score(run):
    assert run(DATA[::-1], store="other").scores.equals(run.first().scores)


def test_its_jobs_travel_to_a_worker_and_give_probabilities(kind, run, study, folder):
    run.first()
    store = Store(folder / "store")
    service = make_plan(study(), store).served["topic", "keep"]
    first, second = (service[seed][max(service[seed])].job for seed in (1, 2))
    assert type(first.fit.learner) is kind
    assert (first.key == second.key) == first.fit.learner.deterministic
    assert pickle.loads(pickle.dumps(first)).spec == first.spec
    assert first.work().total > 0
    labels, probabilities = read_probabilities(store.folder(first.key))
    assert probabilities.shape == (first.texts.count, len(labels))
    assert probabilities.min() >= 0 and np.allclose(probabilities.sum(axis=1), 1, atol=1e-5)
