"""Stored predictions to scores, for every model and option on every task and period."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from worthit.jobs.outputs import read_probabilities
from worthit.replay.plan import Plan
from worthit.replay.versions import Served
from worthit.scores.results import AVERAGE, TaskRow
from worthit.stats.boostsa import p_boostsa
from worthit.stats.bootstrap import Tested, resample
from worthit.stats.gain import Measure, Scores, Summary, mean_of
from worthit.stats.metrics import Codes, Metric, encode
from worthit.stats.priors import prior_ratios
from worthit.store.store import Store
from worthit.study.periods import Period
from worthit.tasks.history import History

PREDICTIONS = pa.schema(
    {
        "model": pa.string(),
        "task": pa.string(),
        "period": pa.string(),
        "seed": pa.int64(),
        "row": pa.int64(),
        "gold": pa.string(),
        "predicted": pa.string(),
    }
)

Cell = tuple[str, str, Period | None]  # task, model or option, period


@dataclass(frozen=True)
class Sheet:
    """One task's labels, and its gold as their codes."""

    labels: list[str]
    gold: dict[Period | None, Codes]


class Scoreboard:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store
        self.data = {task.name: task for task in plan.tasks}
        self.tasks = {task.name: task for task in _describe(plan)}
        self.sheets: dict[str, Sheet] = {}
        self.predicted: dict[Cell, dict[int, Codes]] = {}
        self._measures: dict[Cell, Measure] = {}
        for task in plan.tasks:
            self._read(task)
            for periods in (task.periods, task.thin):  # apart, so that a stray row moves nothing
                self._score(
                    task.name, task.metric, {p: task.test[p].column("unit") for p in periods}
                )
        for name in self.tasks:
            if self.is_pooled(name):
                self._pool(name)
        for score in plan.imported:
            summary = Summary(score.mean, score.sd if score.seeds > 1 else None, score.seeds)
            self._measures[score.task, score.model, None] = summary

    def parts_of(self, task: str) -> list[str]:
        """The tasks whose mean `task` is."""
        if task == AVERAGE:
            return [t.name for t in self.tasks.values() if t.parent is None and t.in_average]
        return [t.name for t in self.tasks.values() if t.parent == task]

    def is_pooled(self, task: str) -> bool:
        parts = self.parts_of(task)
        return bool(parts) and (self.tasks[parts[0]].metric or "").startswith("pooled-")

    def measure(self, task: str, system: str, when: Period | None = None) -> Measure | None:
        """A model's or an option's score. With no period, its overall score on the task."""
        if when is not None or (task, system, None) in self._measures:
            return self._measures.get((task, system, when))
        if task in self.data:
            return self.over(task, system, self.data[task].averaged)
        return mean_of([self.measure(part, system) for part in self.parts_of(task)])

    def over(self, task: str, system: str, periods: Sequence[Period | None]) -> Measure | None:
        return mean_of([self._measures.get((task, system, when)) for when in periods])

    def is_whole(self, task: str, system: str) -> bool:
        """Whether every seed has predicted every period."""
        return all(
            seed in self.predicted.get((task, system, period), ())
            for seed, served in self._plan.served.get((task, system), {}).items()
            for period in served
        )

    def cells(self, task: str, when: Period | None = None) -> list[tuple[str, Period | None]]:
        """The test sets behind a score."""
        if task in self.data:
            return [(task, w) for w in (self.data[task].averaged if when is None else [when])]
        return [cell for part in self.parts_of(task) for cell in self.cells(part)]

    def examples(self, task: str, when: Period | None = None) -> int:
        return sum(len(self.data[name].test[w]) for name, w in self.cells(task, when))

    def p_boostsa(self, task: str, when: Period | None, model: str, baseline: str) -> float | None:
        """With seeds, periods and subtasks pooled. Different tasks share no labels to pool."""
        if task == AVERAGE:
            parts = self.parts_of(task)
            return self.p_boostsa(parts[0], None, model, baseline) if len(parts) == 1 else None
        cells = self.cells(task, when)
        sides = [list(self.joined(cells, system).values()) for system in (baseline, model)]
        if not all(sides):
            return None
        gold = np.concatenate([self.sheets[name].gold[w] for name, w in cells])
        metric = Metric.of(self.data[cells[0][0]].metric, self.sheets[cells[0][0]].labels, gold)
        return p_boostsa(metric, gold, *sides)

    def validation_score(self, task: str, model: str) -> float | None:
        """Like `measure`, on the old validation labels."""
        if task not in self.data:
            parts = [self.validation_score(part, model) for part in self.parts_of(task)]
            known = [score for score in parts if score is not None]
            return float(np.mean(known)) if known and known == parts else None
        data, labels = self.data[task], self.sheets[task].labels
        gold = np.concatenate([encode(part.labels, labels) for part in data.old(data.validation)])
        metric = Metric.of(data.metric, labels, gold)
        scores = [
            metric.score(gold, np.concatenate([self._best(job.key, labels) for job in jobs]))
            for jobs in self._plan.validated.get((task, model), {}).values()
            if all(self._store.result(job.key) for job in jobs)
        ]
        return float(np.mean(scores)) if scores else None

    def table(self) -> pa.Table:
        """Every test prediction, by the user's own labels and row numbers."""
        return pa.Table.from_batches(self._batches(), PREDICTIONS)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        baseline, undated = self._plan.baseline.name, self._plan.undated_tasks
        as_options = {p.model or baseline: str(p) for p in self._plan.undated_policies}
        cells = {cell: seeds for cell, seeds in self.predicted.items() if cell[0] in self.data}
        cells |= {
            (task, as_options[model], when): seeds
            for (task, model, when), seeds in cells.items()
            if task in undated and model in as_options
        }
        for (task, system, when), seeds in cells.items():
            rows, sheet = self.data[task].test[when].column("row"), self.sheets[task]
            order, labels = np.argsort(rows), pa.array(sheet.labels, pa.string())
            fixed = [system, task, None if when is None else str(when)]
            columns = [pa.repeat(pa.scalar(value, pa.string()), len(rows)) for value in fixed]
            shared = [pa.array(rows[order]), labels.take(sheet.gold[when][order])]
            for seed, codes in seeds.items():
                own = [*columns, pa.repeat(seed, len(rows)), *shared, labels.take(codes[order])]
                yield pa.record_batch(own, schema=PREDICTIONS)

    def _read(self, task: History) -> None:
        # Subtasks share their codes, so that they can be pooled.
        family = [t for t in self._plan.tasks if t is task or (t.parent or "") == task.parent]
        sides = [side for t in family for side in (t.train, t.validation, t.test)]
        labels = sorted(
            {label for side in sides for part in side.values() for label in part.labels}
        )
        self.sheets[task.name] = Sheet(
            labels, {when: encode(part.labels, labels) for when, part in task.test.items()}
        )
        read: dict[tuple[str, str | None], Codes | None] = {}
        for (name, system), by_seed in self._plan.served.items():
            for seed, by_period in by_seed.items() if name == task.name else ():
                for when, served in by_period.items():
                    pool = served.version.priors
                    which = (served.job.key, pool.key if pool else None)
                    if which not in read:
                        read[which] = self._codes(served, labels)
                    if (codes := read[which]) is not None:
                        self.predicted.setdefault((name, system, when), {})[seed] = codes

    def _codes(self, served: Served, labels: list[str]) -> Codes | None:
        pool = served.version.priors
        if self._store.result(served.job.key) is None:
            return None
        if pool is None:
            return self._best(served.job.key, labels)
        trained, pooled = self._store.result(pool.fit.key), self._store.result(pool.key)
        if trained is None or pooled is None:
            return None
        counts = np.array(trained.outputs["counts"])
        ratios = prior_ratios(read_probabilities(pooled.folder)[1], counts)
        return self._best(served.job.key, labels, ratios)

    def _best(self, key: str, labels: list[str], ratios: np.ndarray | float = 1.0) -> Codes:
        names, probabilities = read_probabilities(self._store.folder(key))
        codes: Codes = encode(names, labels)[(probabilities * ratios).argmax(axis=1)]
        return codes

    def _score(self, task: str, metric_name: str, groups: dict[Period | None, np.ndarray]) -> None:
        sheet = self.sheets[task]
        cells = {c: seeds for c, seeds in self.predicted.items() if c[0] == task and c[2] in groups}
        tests: dict[Period | None, Tested] = {}
        for when in groups:
            gold = sheet.gold[when]
            # Options often serve a period with one and the same classifier.
            made = {id(c): c for cell, s in cells.items() if cell[2] == when for c in s.values()}
            metric = Metric.of(metric_name, sheet.labels, gold)
            tests[when] = Tested(metric, gold, groups[when], list(made.values()))
        # Tasks get resamples of their own, or two of one size would move together.
        resampled = resample(list(tests.values()), zlib.crc32(task.encode())) if cells else []
        scored = {
            (when, id(codes)): (test.metric.score(test.gold, codes), row)
            for (when, test), rows in zip(tests.items(), resampled, strict=False)
            for codes, row in zip(test.predictions, rows, strict=True)
        }
        for cell, seeds in cells.items():
            values, rows = zip(*(scored[cell[2], id(c)] for c in seeds.values()), strict=True)
            self._measures[cell] = Scores(
                tuple(seeds), np.array(values), np.array(rows, np.float64)
            )

    def joined(self, cells: list[tuple[str, Period | None]], system: str) -> dict[int, Codes]:
        """Each seed's predictions on several test sets, end to end."""
        found = [self.predicted.get((task, system, when), {}) for task, when in cells]
        seeds = [seed for seed in (found[0] if found else ()) if all(seed in f for f in found)]
        return {seed: np.concatenate([f[seed] for f in found]) for seed in seeds}

    def _pool(self, task: str) -> None:
        cells = self.cells(task)
        gold = np.concatenate([self.sheets[name].gold[None] for name, _ in cells])
        self.sheets[task] = Sheet(self.sheets[cells[0][0]].labels, {None: gold})
        for model in self._plan.models:
            if joined := self.joined(cells, model):
                self.predicted[task, model, None] = joined
        groups = np.concatenate([self.data[name].test[None].column("unit") for name, _ in cells])
        self._score(task, self.data[cells[0][0]].metric, {None: groups})


def _describe(plan: Plan) -> list[TaskRow]:
    """Every task, with each parent before its subtasks."""
    found = [
        TaskRow(
            name=task.name,
            parent=task.parent,
            metric=task.metric,
            in_average=task.in_average,
            imported=False,
            periods=[str(when) for when in task.test if when is not None],
            train_until=str(task.train_until) if task.train_until else None,
            about=str(task.about) if task.about else None,
        )
        for task in plan.tasks
    ]
    metric = None if plan.study.metric == "official" else plan.study.metric
    found += [
        TaskRow(
            name=name,
            parent=name.rpartition("/")[0] or None,
            metric=metric,
            in_average=True,
            imported=True,
            periods=[],
            train_until=None,
            about=None,
        )
        for name in dict.fromkeys(score.task for score in plan.imported)
    ]
    tasks: dict[str, TaskRow] = {}
    for task in found:
        if task.parent is not None:
            tasks.setdefault(
                task.parent, task.model_copy(update={"name": task.parent, "parent": None})
            )
        tasks.setdefault(task.name, task)
    return list(tasks.values())
