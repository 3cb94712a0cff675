"""Runs jobs on Dask workers that share the store's file system."""

import logging
import os
import signal
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, Status, Worker, WorkerPlugin

from worthit.energy.attempts import Attempt
from worthit.runner.attempt import BEAT_SECONDS, Assignment, Beat, Outcome, attempt_job, explain
from worthit.store.store import Store
from worthit.study.errors import InputError

_CONNECT_SECONDS = 10
_MOST_DEATHS = 3
_MOST_PLACEHOLDERS = 100
_NFS_SECONDS = 90  # by default, its clients trust what they know of a folder for up to 60


class _LeaveSignalsToTheClient(WorkerPlugin):
    """Ctrl-C and a batch system signal every process, but a job must save before it ends."""

    def setup(self, worker: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)


class Cluster:
    def __init__(self, client: Client, store: Store, say: Callable[[str], None]) -> None:
        self._client, self._store, self._say = client, store, say
        self._running: dict[Future[Outcome], tuple[Assignment, str]] = {}
        self._placeholders: list[Future[int]] = []
        self._workers: list[str] = []
        self._prepared: set[str] = set()
        self._unseen_since: dict[str, float] = {}
        self._deaths: Counter[str] = Counter()
        self._waiting, self._ended = False, threading.Event()
        self._look()

    def _look(self) -> None:
        self._workers = sorted(self._client.nthreads())
        if not self._workers and not self._waiting:
            self._say("Waiting for a worker to join the cluster.")
        self._waiting = not self._workers

    @property
    def count(self) -> int:
        return len(self._workers)

    @property
    def busy(self) -> int:
        return len(self._running)

    def submit(self, assignment: Assignment) -> None:
        taken = {worker for _, worker in self._running.values()}
        worker = next(address for address in self._workers if address not in taken)
        host = worker.rpartition(":")[0]
        neighbours = [address for address in self._workers if address.rpartition(":")[0] == host]
        if worker not in self._prepared:
            self._prepared.add(worker)
            self._client.run(_never_pause, workers=[worker], on_error="ignore")
        future = self._client.submit(
            _on_worker,
            replace(assignment, slot=neighbours.index(worker)),
            key=_task_key(),
            workers=[worker],
        )
        self._running[future] = (assignment, worker)
        future.add_done_callback(lambda _: self._ended.set())

    def _show_demand(self, waiting: int) -> None:
        """Keep a task that no worker can run on the scheduler for each job that waits.

        An adaptive cluster grows with its tasks, and a job is submitted only to a free worker.
        """
        waiting = min(waiting, _MOST_PLACEHOLDERS)
        # Dask withdraws the task of a future that is dropped.
        self._placeholders = [task for task in self._placeholders if not task.done()][:waiting]
        while len(self._placeholders) < waiting:
            task = self._client.submit(int, key=_task_key(), resources={"worthit-nowhere": 1})
            self._placeholders.append(task)

    def collect(self, beat: Beat, waiting: int = 0) -> list[tuple[str, Outcome]]:
        self._show_demand(waiting)
        self._ended.wait(BEAT_SECONDS)
        self._ended.clear()
        self._look()
        ended = []
        for future, (assignment, worker) in list(self._running.items()):
            over = future.done() or worker not in self._workers
            stored = self._store.attempts(assignment.job.key)
            ours = [
                found for found in stored if found and found["run"] == assignment.run.folder.name
            ]
            if ours:
                beat(Attempt(**ours[-1]))
            if over and (outcome := self._outcome(future, assignment, worker)):
                del self._running[future]
                ended.append((assignment.job.key, outcome))
        return ended

    def _once_seen(self, outcome: Outcome, assignment: Assignment) -> Outcome | None:
        """A job has not ended until its result shows here too."""
        key = assignment.job.key
        if outcome.status not in ("done", "reused") or _in_sight(self._store, key):
            return outcome
        since = self._unseen_since.setdefault(key, time.monotonic())
        if time.monotonic() - since < _NFS_SECONDS and assignment.run.folder.exists():
            return None
        cause = f"a worker finished it, but its result does not show in {self._store.root} here"
        return replace(outcome, status="failed", error=cause)

    def _outcome(
        self, future: "Future[Outcome]", assignment: Assignment, worker: str
    ) -> Outcome | None:
        if future.done():
            try:
                return self._once_seen(future.result(), assignment)
            except KilledWorker:
                pass
            except Exception as error:
                return Outcome("failed", error=explain(error))
        # Dask would wait for ever for the same worker to come back.
        future.cancel()
        self._deaths[assignment.job.key] += 1
        if self._deaths[assignment.job.key] == _MOST_DEATHS:
            cause = f"{_MOST_DEATHS} workers died while doing it, perhaps for want of memory"
            return Outcome("failed", error=cause)
        self._say(f"The worker at {worker} has died. Its job goes to another.")
        return Outcome("later")


def _task_key() -> str:
    """Return a new key. Dask expects tasks whose keys share a prefix to take equally long."""
    return f"worthit-{uuid.uuid4().hex}"


def _on_worker(assignment: Assignment) -> Outcome:
    if not (assignment.run.folder / "inputs").exists():
        error = f"the worker cannot see {assignment.store}. Put the store on a shared file system"
        return Outcome("failed", error=error)
    store, deadline = Store(assignment.store), time.monotonic() + _NFS_SECONDS
    for parent in assignment.job.parents:
        while not _in_sight(store, parent) and assignment.run.going and time.monotonic() < deadline:
            time.sleep(BEAT_SECONDS)
    return attempt_job(assignment)


def _in_sight(store: Store, key: str) -> bool:
    """NFS remembers that a name was absent. Opening its folder makes it ask the server again."""
    with suppress(OSError):
        os.scandir(store.folder(key).parent).close()
    return store.claimed(key) is not None


def _never_pause(dask_worker: Worker) -> None:
    """Dask pauses a worker until its memory falls, and the memory of a model never does."""
    dask_worker.memory_manager.memory_pause_fraction = False
    if dask_worker.status == Status.paused:
        dask_worker.status = Status.running


@contextmanager
def connect(
    workers: int | None,
    scheduler: str | None,
    store: Store,
    scratch: Path,
    say: Callable[[str], None],
) -> Iterator[Cluster]:
    with ExitStack() as stack:
        if scheduler is None:
            local = stack.enter_context(_local_cluster(workers or 1, scratch))
            client = stack.enter_context(Client(local, set_as_default=False))
            client.register_plugin(_LeaveSignalsToTheClient())
        else:
            client = stack.enter_context(_client_of(scheduler))
            try:
                client.run_on_scheduler(_task_key)
            except ImportError as error:
                raise InputError(
                    f"--scheduler: the scheduler at {scheduler} cannot load worthit's jobs "
                    f"({error}). Install the same worthit there as here, and start it again."
                ) from None
        yield Cluster(client, store, say)


def _client_of(scheduler: str) -> Client:
    if scheduler.startswith("tls://") and not dask.config.get("distributed.comm.tls.client.cert"):
        raise InputError(
            f"--scheduler: {scheduler} needs certificates. In Dask's configuration, set `ca-file`, "
            "`client.cert` and `client.key` under `distributed.comm.tls`."
        )
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"--scheduler: cannot reach a Dask scheduler at {scheduler} ({error}). Give "
            "the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from None


@contextmanager
def _local_cluster(workers: int, scratch: Path) -> Iterator[LocalCluster]:
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, CPU_COUNT // workers))
    settings = {
        # Dask would set one thread here, and in this process too.
        "distributed.nanny.pre-spawn-environ": {},
        # Its housekeeping would take a twentieth of a core from the jobs.
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.system-monitor.interval": "10s",
        "distributed.scheduler.work-stealing": False,
        "distributed.scheduler.active-memory-manager.start": False,
    }
    # The host is given because Dask otherwise finds its own by opening a socket to a public one.
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            local_directory=str(scratch),
            silence_logs=logging.CRITICAL,
            env={"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads},
        ) as cluster,
    ):
        yield cluster
