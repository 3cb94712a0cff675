"""Follows a run: the progress display, and the carbon budget."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from worthit.energy.attempts import Attempt
from worthit.energy.carbon import JOULES_PER_KWH, Grid
from worthit.jobs.graph import Graph
from worthit.runner.pace import Pace
from worthit.study.units import duration, energy, mass

_LINE_SECONDS = 15
_WATTS_UNTIL_KNOWN = 50


class Watch:
    def __init__(
        self, graph: Graph, keys: list[str], grid: Grid, budget_kg: float | None, progress: Progress
    ) -> None:
        self._graph, self._grid, self._budget_kg, self._progress = graph, grid, budget_kg, progress
        self._pace = Pace([graph.jobs[key] for key in keys])
        self._total, self._finished = len(keys), 0
        self._started = self._printed = time.monotonic()
        self._running: dict[str, Attempt] = {}
        self._first: dict[str, Attempt] = {}  # each running job's first beat of its present stage
        self._joules = 0.0
        self._largest_beat: float | None = None
        self._overall = progress.add_task("starting", total=self._total, detail="")
        self._current = progress.add_task("", total=None, detail="", visible=False)

    def beat(self, attempt: Attempt) -> None:
        before = self._running.get(attempt.job)
        spent = attempt.total_joules
        if before is not None and before.name == attempt.name:
            spent -= before.total_joules
        if before is None or (before.name, before.steps) != (attempt.name, attempt.steps):
            self._first[attempt.job] = attempt
        self._running[attempt.job] = attempt
        self._joules += spent
        self._largest_beat = max(self._largest_beat or 0, spent)
        self._progress.update(
            self._current,
            description=self._graph.titles[attempt.job],
            completed=attempt.step,
            total=attempt.steps or None,
            detail=f"step {attempt.step} of {attempt.steps}" if attempt.steps else "",
            visible=True,
        )
        self._show(attempt)

    def finish(self, key: str) -> None:
        attempt = self._running.pop(key, None)
        self._first.pop(key, None)
        self._pace.finish(self._graph.jobs[key], attempt.seconds if attempt else None)
        self._finished += 1
        self._show(None)

    def say(self, message: str) -> None:
        self._progress.console.print(message, markup=False, highlight=False, soft_wrap=True)

    def near_budget(self, workers: int) -> bool:
        """Whether going on might pass the budget.

        A job can only stop at a beat and must then save its state, so each worker is allowed
        three times the most that was ever spent between two beats.
        """
        if self._budget_kg is None:
            return False
        beat = _WATTS_UNTIL_KNOWN / 3 if self._largest_beat is None else self._largest_beat
        return self._grid.kg(self._joules + 3 * beat * workers) >= self._budget_kg

    def _show(self, attempt: Attempt | None) -> None:
        now = time.monotonic()
        running = [(self._graph.jobs[key], self._first[key], a) for key, a in self._running.items()]
        left = self._pace.seconds_left(running)
        jobs = f"{self._finished} of {self._total} jobs"
        kwh, kg = self._joules / JOULES_PER_KWH, self._grid.kg(self._joules)
        spent = f"{energy(kwh)}, {mass(kg)} CO₂e so far"
        detail = spent if left is None else f"about {duration(left)} left; {spent}"
        self._progress.update(
            self._overall, description=jobs, completed=self._finished, detail=detail
        )
        # A log file gets a plain line now and then instead of a moving bar.
        due = now - self._printed >= _LINE_SECONDS + (now - self._started) / 30
        if self._progress.disable and (due or self._finished == self._total):
            self._printed = now
            step = f", step {attempt.step} of {attempt.steps}" if attempt and attempt.steps else ""
            doing = f"; now: {self._graph.titles[attempt.job]}{step}" if attempt else ""
            self.say(f"{jobs}; {detail}{doing}")


@contextmanager
def watching(graph: Graph, keys: list[str], grid: Grid, budget_kg: float | None) -> Iterator[Watch]:
    console = Console(stderr=True)
    title = Column(no_wrap=True, overflow="ellipsis", ratio=2)
    with Progress(
        TextColumn("{task.description}", markup=False, table_column=title),
        BarColumn(bar_width=None, table_column=Column(ratio=1)),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        disable=not (console.is_terminal or console.is_jupyter),
        expand=True,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as progress:
        watch = Watch(graph, keys, grid, budget_kg, progress)
        watch.say(f"{len(keys)} job(s) to run; {len(graph.jobs) - len(keys)} in the store already.")
        yield watch
