"""Workers in trouble, slow file systems, and several GPUs."""

import errno
import json
import os
import stat
import time
from types import SimpleNamespace

import dask
import pytest
import torch
from distributed import Client, LocalCluster, Status
from processes import attempts, started, wait_for
from worlds import QUICK, history, linear, scores_of, write_study, write_toml

from worthit.energy.meter import Meter
from worthit.energy.sharing import sharing
from worthit.engine import devices
from worthit.runner import attempt, cluster
from worthit.runner.attempt import Assignment, Outcome
from worthit.runner.resources import RunFlags, RunResources
from worthit.store.runs import open_run
from worthit.store.store import Store

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def lone(tmp_path, monkeypatch):
    """A cluster of one worker that is past its memory limit, and a job that is done at once."""
    monkeypatch.setattr(cluster, "attempt_job", lambda assignment: Outcome("done"))
    store = Store(tmp_path / "store")
    with (
        dask.config.set({"distributed.worker.memory.spill": False}),
        LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            processes=False,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit="1MB",
            local_directory=str(tmp_path),
        ) as local,
        Client(local, set_as_default=False) as client,
        open_run(store) as run,
    ):
        wait_for(lambda: local.workers[0].status == Status.paused)
        (run.folder / "inputs").mkdir()
        workers = cluster.Cluster(client, store, print)
        workers.submit(Assignment(SimpleNamespace(key="k", parents=()), store.root, run, None, ""))
        for future in workers._running:
            future.result(timeout=60)
        yield workers, store


def finish(store, key):
    (store.root / "draft").mkdir()
    store.commit(key, store.root / "draft", {}, {}, "attempt")


def test_a_paused_worker_does_its_job_which_ends_when_its_result_shows(lone):
    workers, store = lone
    assert (workers.collect(print), workers.busy) == ([], 1)
    finish(store, "k")
    assert workers.collect(print) == [("k", Outcome("done"))]


def test_a_result_that_never_shows_is_a_failure(lone, monkeypatch):
    monkeypatch.setattr(cluster, "_NFS_SECONDS", 0)
    ((_, outcome),) = lone[0].collect(print)
    assert (outcome.status, "does not show" in outcome.error) == ("failed", True)


def test_a_worker_waits_to_see_a_jobs_parents(tmp_path, monkeypatch):
    store = Store(tmp_path)
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: finish(store, "parent"))
    monkeypatch.setattr(cluster, "time", clock)
    monkeypatch.setattr(cluster, "attempt_job", lambda _: store.result("parent").attempt)
    with open_run(store) as run:
        (run.folder / "inputs").mkdir()
        job = SimpleNamespace(parents=("parent",))
        assert cluster._on_worker(Assignment(job, store.root, run, None, "")) == "attempt"


@pytest.mark.parametrize(("neighbours_gpu", "watts"), [("GPU-1", 300), ("GPU-0", 150)])
def test_a_job_shares_energy_only_with_those_on_its_gpu(
    study, cli, monkeypatch, neighbours_gpu, watts
):
    meter = Meter(None)
    meter._gpu = SimpleNamespace(
        name="Card", method="measured", processes=lambda: 0, joules_since=lambda s: 300 * s
    )
    monkeypatch.setattr(attempt, "meter_for", lambda gpu: meter)
    monkeypatch.setattr(devices, "gpu_uuid", lambda device: "GPU-0")
    store = Store(study.parent / ".worthit")
    with open_run(store) as other, sharing(other.folder, neighbours_gpu):
        assert cli("run", study).code == 0
    found = [a["joules"]["gpu"] / a["seconds"] for a in attempts(store.root)]
    assert found == [pytest.approx(watts)] * len(found) != []


def test_dropped_weights_are_rebuilt_in_their_first_precision(
    tmp_path, world_model, cli, monkeypatch
):
    settings = QUICK | {"cache": {"weights_gb": 0}, "seeds": 1, "finetune": {"epochs": 1}}
    monkeypatch.setattr(devices, "has_bf16", lambda device: True)
    for end, speedup in (2018, 0.5), (2019, 2):
        monkeypatch.setattr(devices, "bf16_speedup", lambda speedup=speedup: speedup)
        data = history(80, range(2016, end))
        assert cli("run", write_study(tmp_path, world_model, data, **settings)).code == 0
    made = attempts(tmp_path / ".worthit")
    assert len({a["job"] for a in made}) < len(made)
    assert not any(a["differs"] for a in made)


@pytest.mark.parametrize(
    ("reserved", "watts"), [(2**21, 300), (0, 150)], ids=["ours", "a stranger's"]
)
def test_the_context_that_a_forecast_left_takes_none_of_a_workers_energy(
    tmp_path, monkeypatch, reserved, watts
):
    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    monkeypatch.setattr(devices, "gpu_uuid", lambda device: "GPU-0")
    monkeypatch.setattr(torch.cuda, "max_memory_reserved", lambda index: reserved)
    meter = Meter(None)
    meter._gpu = SimpleNamespace(processes=lambda: 2, joules_since=lambda seconds: 300 * seconds)
    with RunResources(Store(tmp_path), RunFlags(workers=2)) as resources:
        folder = resources.run.folder
        monkeypatch.setattr("worthit.energy.sharing._SEAT", "the worker")
        with sharing(folder, "GPU-0") as census:
            reading = meter.read(*census())
    assert reading.joules["gpu"] / reading.seconds == pytest.approx(watts)


def test_colleagues_can_read_all_of_a_store(study, cli):
    before = os.umask(0o027)
    try:
        assert cli("run", study).code == 0
    finally:
        os.umask(before)
    files = [path for path in (study.parent / ".worthit").rglob("*") if path.is_file()]
    assert any(path.suffix == ".safetensors" for path in files)
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o640}


@pytest.fixture
def ngrams_study(tmp_path):
    history(60, range(2016, 2020)).to_csv(tmp_path / "data.csv", index=False)
    return write_toml(
        tmp_path / "study.toml", linear("data.csv", "keep", "fresh-labels:all", seeds=1)
    )


def test_a_file_system_without_locks_is_refused(ngrams_study, cli, monkeypatch):
    def flock(file, operation):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    ended = cli("run", ngrams_study)
    assert (ended.code, "cannot lock files" in ended.err) == (2, True)


def test_an_adaptive_cluster_that_has_no_worker_grows_and_finishes(ngrams_study, cli, tmp_path):
    with LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        local_directory=str(tmp_path),
    ) as local:
        adaptive = local.adapt(minimum=0, maximum=2, interval="50ms", target_duration="100ms")
        results = cli("run", ngrams_study, "--scheduler", local.scheduler_address, "--json").json
        assert max(step.get("n", 0) for _, step in adaptive.log) == 2
        wait_for(lambda: not local.scheduler.tasks and not local.scheduler.workers)
    alone = cli("run", ngrams_study, "--store", tmp_path / "other", "--json").json
    assert (scores_of(results), results["jobs"]) == (scores_of(alone), alone["jobs"])


def test_a_scheduler_without_worthit_or_a_client_without_certificates_is_told(
    ngrams_study, cli, tmp_path
):
    contact, without = tmp_path / "scheduler.json", tmp_path / "without.py"
    without.write_text("import sys\nsys.modules['worthit'] = None")
    flags = ["--host", "127.0.0.1", "--protocol", "tcp", "--dashboard-address", "127.0.0.1:0"]
    flags += ["--port", 0, "--no-dashboard", "--scheduler-file", contact, "--preload", without]
    with started(*flags, module="distributed.cli.dask_scheduler"):
        address = json.loads(wait_for(lambda: contact.exists() and contact.read_text()))["address"]
        for scheme, remedy in ("tcp", "Install the same worthit"), ("tls", "needs certificates"):
            ended = cli("run", ngrams_study, "--scheduler", address.replace("tcp", scheme))
            assert (ended.code, remedy in ended.err) == (2, True), ended.err
