"""The flags of a run, and what it holds open: its folder in the store, and its workers."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property

from worthit.energy.sharing import take_seat
from worthit.jobs.graph import Graph
from worthit.runner.spread import workers_for
from worthit.runner.workers import ThisProcess, Workers
from worthit.store.runs import Run, open_run
from worthit.store.store import Store
from worthit.study.errors import InputError


@dataclass(frozen=True)
class RunFlags:
    """Where a command runs its jobs, and how much carbon it may spend."""

    device: str = "auto"
    workers: int | None = None
    scheduler: str | None = None
    budget_kg: float | None = None
    # Start workers unasked where that is faster. Not from Python, where each worker would run
    # the caller's script again unless it has a `__main__` guard.
    spreads: bool = False

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise InputError("Give --workers or --scheduler, not both.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers must be 1 or more, not {self.workers}.")
        if self.budget_kg is not None and not self.budget_kg >= 0:
            raise InputError(f"--budget-kg must be 0 or more, not {self.budget_kg}.")


class RunResources(ExitStack):
    """A command's folder in the store and its workers, which serve all its batches of jobs.

    Both are opened at their first use, so a command with no job to run opens neither.
    """

    def __init__(self, store: Store, flags: RunFlags) -> None:
        super().__init__()
        self.store, self.flags = store, flags
        self._cluster: Workers | None = None

    @cached_property
    def run(self) -> Run:
        run = self.enter_context(open_run(self.store))
        if "torch" in sys.modules:
            from worthit.engine.devices import held_gpus

            # A forecast leaves a context on the GPU, which a worker must not take for a stranger's.
            for gpu_uuid in held_gpus():
                take_seat(run.folder, gpu_uuid)
        return run

    def workers(self, graph: Graph, keys: list[str], say: Callable[[str], None]) -> Workers:
        """Return the workers for these jobs: a Dask cluster, or else this process."""
        flags, count, self._say = self.flags, self.flags.workers, say
        if self._cluster:
            return self._cluster
        if unasked := flags.spreads and not (count or flags.scheduler):
            count = workers_for(graph, keys, flags.device)
        if (count or 1) > 1 or flags.scheduler:
            from worthit.runner.cluster import connect

            # Where a process may not listen on loopback, this one does the work.
            with suppress(*(OSError, RuntimeError) if unasked else ()):
                self._cluster = self.enter_context(
                    connect(count, flags.scheduler, self.store, self.run.folder, self._tell)
                )
        return self._cluster or ThisProcess()

    def _tell(self, line: str) -> None:
        """Write to the progress display of the batch of jobs that is running now."""
        self._say(line)
