"""Workers that nobody asked for."""

from types import SimpleNamespace

import pytest
from worlds import history, keys, linear, planned, write_toml

import worthit
from worthit.runner import cluster, spread


@pytest.fixture
def machine(monkeypatch):
    """Eight cores and ample memory, on which any training is worth a worker's start."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(spread, "_WORTH_A_START", 1)
    monkeypatch.setattr(spread, "_cores", lambda: 8)
    monkeypatch.setattr(spread, "_memory_limit", lambda: 64e9)
    monkeypatch.setattr(spread.psutil, "virtual_memory", lambda: SimpleNamespace(available=64e9))
    return monkeypatch


def workers(folder, study):
    graph = planned(folder, study).graph
    return spread.workers_for(graph, list(graph.jobs), "cpu")


def fits(model, seeds):
    return keys(model, history(), seeds=seeds, decision={"options": []})


@pytest.mark.parametrize(("seeds", "count"), [(1, None), (3, None), (7, 3), (40, 8)])
def test_each_worker_has_two_trainings_to_do(seeds, count, machine, world_model, tmp_path):
    assert workers(tmp_path, fits(world_model, seeds)) == count


def test_workers_must_fit_in_memory_beside_this_process(machine, world_model, tmp_path):
    machine.setattr(spread, "_memory_limit", lambda: 3.5e9)
    assert workers(tmp_path, fits(world_model, 40)) == 2


def test_work_that_gains_nothing_stays_in_this_process(machine, world_model, tmp_path):
    chain = keys(world_model, history(years=range(2010, 2020)), chain=True, tasks=[])
    assert workers(tmp_path, chain) is None
    assert workers(tmp_path, linear(history(), "fresh-labels:50", seeds=40)) is None
    machine.setenv("OMP_NUM_THREADS", "2")
    assert workers(tmp_path, fits(world_model, 40)) is None
    machine.delenv("OMP_NUM_THREADS")
    machine.setattr(spread, "_WORTH_A_START", 4e13)
    assert workers(tmp_path, fits(world_model, 40)) is None


def test_the_command_starts_them_and_python_does_not(
    cli, monkeypatch, world_model, tmp_path, no_figures
):
    def refuse(count, *others):
        raise worthit.InputError(f"{count} workers")

    monkeypatch.setattr("worthit.runner.resources.workers_for", lambda *given: 3)
    monkeypatch.setattr(cluster, "connect", refuse)
    history(40).to_csv(tmp_path / "data.csv", index=False)
    study = keys(world_model, str(tmp_path / "data.csv"), seeds=1, decision={"options": []})
    file = write_toml(tmp_path / "study.toml", study)
    assert "3 workers" in cli("run", file).err
    assert "2 workers" in cli("run", file, "--workers", 2).err
    assert cli("run", file, "--workers", 1, "--store", tmp_path / "one").code == 0
    assert worthit.run(file).jobs["missing"] == 0

    def forbid(*given):
        raise RuntimeError("Cluster failed to start")

    monkeypatch.setattr(cluster, "connect", forbid)
    assert cli("run", file, "--store", tmp_path / "alone", "--json").json["jobs"]["ran"] > 0
