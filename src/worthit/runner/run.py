"""Runs the jobs that the store lacks, until they are done, the budget is near or a signal comes."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from worthit.energy.attempts import Attempt
from worthit.energy.carbon import Grid
from worthit.engine import extra
from worthit.jobs.graph import Graph
from worthit.replay.plan import Plan
from worthit.runner.attempt import BEAT_SECONDS, Assignment, Outcome, explain
from worthit.runner.resources import RunFlags, RunResources
from worthit.runner.schedule import Schedule, lacking, to_do, weights_needed
from worthit.runner.watch import Watch, watching
from worthit.runner.workers import Workers
from worthit.store import weights
from worthit.store.files import replacing
from worthit.store.runs import Run, sweep
from worthit.store.store import Store
from worthit.study.errors import JobError


@dataclass
class Tally:
    """What one command did."""

    ran: set[str] = field(default_factory=set)
    failed: dict[str, str] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)  # a full disk may not have taken them
    over_budget: bool = False


def base_folders(plan: Plan, keys: list[str], device: str | None) -> dict[str, Path]:
    """Return these jobs' models' folders, by revision. Refuses what `device` cannot do."""
    needs = [plan.graph.jobs[key].needs for key in keys]
    revisions = {each.checkpoint.revision for each in needs if each.checkpoint}
    torch = any(each.torch for each in needs)
    if device is not None and (torch or device not in ("auto", "cpu")):
        extra.require("A model of this study" if torch else f"--device {device}")
        from worthit.engine.devices import check_precision, choose_device

        chosen = choose_device(device)
        for precision in {each.precision for each in needs if each.precision}:
            check_precision(precision, chosen)
    origins = {m.origin.revision: m.origin for m in plan.models.values() if m.origin}
    return {revision: origins[revision].files() for revision in revisions}


def run_jobs(
    plan: Plan,
    store: Store,
    settings: RunFlags,
    graph: Graph | None = None,
    keep_weights: frozenset[str] = frozenset(),
) -> Tally:
    """Run `graph`, by default the whole study, and leave the weights of `keep_weights` cached."""
    with RunResources(store, settings) as resources:
        return run_with(resources, plan, settings.budget_kg, graph, keep_weights)


def run_with(
    resources: RunResources,
    plan: Plan,
    budget_kg: float | None,
    graph: Graph | None = None,
    keep_weights: frozenset[str] = frozenset(),
) -> Tally:
    graph, tally, store, flags = graph or plan.graph, Tally(), resources.store, resources.flags
    grid, budget = Grid.of(plan.study.energy), plan.study.cache.weights_gb * 1e9
    sweep(store)
    if not (lacking(graph, store) or keep_weights):
        weights.trim(store, budget)
        return tally
    run = resources.run
    # Pinned before they are looked for, or another run could drop them in between.
    run.pin({*weights_needed(graph, lacking(graph, store)), *keep_weights})
    keys = to_do(graph, store, keep_weights)
    users = weights_needed(graph, keys)
    run.pin({*users, *keep_weights})
    if not keys:
        return tally
    folders = base_folders(plan, keys, None if flags.scheduler else flags.device)
    with watching(graph, keys, grid, budget_kg) as watch:
        workers = resources.workers(graph, keys, watch.say)
        with _stopping_on_signals(run):
            loop = _Loop(graph, store, run, workers, watch, tally, users, keep_weights, budget)
            loop.drive(Schedule(graph, keys), folders, flags.device)
            if run.is_lost:
                raise JobError(f"The store {store.root} was deleted during the run. Run again.")
            weights.trim(store, budget)
    return tally


@dataclass
class _Loop:
    graph: Graph
    store: Store
    run: Run
    workers: Workers
    watch: Watch
    tally: Tally
    users: dict[str, set[str]]  # classifier -> the jobs that still need its weights
    keep_weights: frozenset[str]
    weights_budget: float
    written: set[str] = field(default_factory=set)  # the digests of the parts that jobs can read

    def drive(self, schedule: Schedule, folders: dict[str, Path], device: str) -> None:
        later: list[str] = []
        while True:
            key = None
            while self.run.going and (key := schedule.take()):
                if self.workers.busy >= self.workers.count:
                    schedule.put_back(key)
                    break
                self._start(key, folders, device)
            if not self.workers.busy and not (self.run.going and (key or later)):
                return
            if key is None and later and self.workers.busy < self.workers.count:
                time.sleep(BEAT_SECONDS)
                while later:
                    schedule.put_back(later.pop())
            waiting = schedule.ready + len(later) if self.run.going else 0
            for key, outcome in self.workers.collect(self._beat, waiting):
                if outcome.status == "later":
                    later.append(key)
                else:
                    self._end(key, outcome)
                if outcome.status in ("done", "reused"):
                    schedule.finish(key)

    def _start(self, key: str, folders: dict[str, Path], device: str) -> None:
        job = self.graph.jobs[key]
        if self._stop_near_budget():
            return
        try:
            for digest in {texts.digest for texts in job.needs.texts} - self.written:
                if not (path := self.run.folder / "inputs" / digest).exists():
                    with replacing(path) as draft:
                        self.graph.parts[digest].write(draft)
                self.written.add(digest)
        except OSError as error:
            self._end(key, Outcome("failed", error=explain(error)))
            return
        needs_weights = key in self.users or key in self.keep_weights
        base = folders[job.needs.checkpoint.revision] if job.needs.checkpoint else None
        self.workers.submit(Assignment(job, self.store.root, self.run, base, device, needs_weights))

    def _beat(self, attempt: Attempt) -> None:
        self.watch.beat(attempt)
        if attempt.outcome == "running":
            self._stop_near_budget()

    def _stop_near_budget(self) -> bool:
        if self.run.going and self.watch.near_budget(self.workers.count):
            self.tally.over_budget = True
            self.run.stop()
        return self.tally.over_budget

    def _end(self, key: str, outcome: Outcome) -> None:
        if outcome.attempt is not None:
            self.tally.attempts.append(outcome.attempt)
        if outcome.status == "stopped":
            return
        if outcome.status == "done":
            self.tally.ran.add(key)
        if outcome.status == "failed":
            if outcome.error not in self.tally.failed.values():  # the report lists them all
                self.watch.say(f"Failed: {self.graph.titles[key]}: {outcome.error}.")
            self.tally.failed[key] = str(outcome.error)
        self.watch.finish(key)
        if (classifier := self.graph.jobs[key].needs.classifier) and classifier in self.users:
            self.users[classifier].discard(key)
            if not self.users[classifier] and classifier not in self.keep_weights:
                self.run.unpin(classifier)
                weights.trim(self.store, self.weights_budget)


@contextmanager
def _stopping_on_signals(run: Run) -> Iterator[None]:
    """Let running jobs save before Ctrl-C or SIGTERM acts. A second Ctrl-C does not wait."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []

    def handle(number: int, frame: object) -> None:
        caught.append(number)
        run.stop()
        if caught.count(signal.SIGINT) > 1:
            raise KeyboardInterrupt

    # A script's background jobs ignore Ctrl-C. Stopping on it there would end as a success.
    heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
