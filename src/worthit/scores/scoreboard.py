"""Predictions to scores, for every model and option on every task and period."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from worthit.replay.plan import Plan
from worthit.replay.versions import Served
from worthit.scores.outcomes import Outcome, automated, join
from worthit.scores.pooling import pooled_fits
from worthit.scores.predictions import Predictions
from worthit.scores.results import AVERAGE, TaskRow
from worthit.stats.boostsa import p_boostsa
from worthit.stats.bootstrap import Tested, resample
from worthit.stats.gain import Measure, Scores, Summary, mean_of, poolable
from worthit.stats.metrics import Codes, Floats, Metric
from worthit.store.store import Store
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.logged import is_partial

Place = tuple[str, str, Period | None]  # task, system, period. A system is a model or an option.
# What points measure: the task's metric, the share of right answers, or the loss that is avoided.
Scale = Literal["metric", "accuracy", "loss"]
_BESIDE = "keep beside "


@dataclass(frozen=True)
class Answers:
    """What each seed of a system said of one test set."""

    gold: Codes
    groups: NDArray[np.uint64]
    by_seed: dict[int, Codes]
    exact: bool
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # where errors are priced

    def on(self, rows: NDArray[np.bool_]) -> "Answers":
        by_seed = {seed: codes[rows] for seed, codes in self.by_seed.items()}
        outcomes = {seed: outcome.on(rows) for seed, outcome in self.outcomes.items()}
        return Answers(self.gold[rows], self.groups[rows], by_seed, self.exact, outcomes)


def aged(period: Period) -> str:
    """The system that was trained on one period alone. No model's name has a colon."""
    return f"ageing:{period}"


class Scoreboard:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan = plan
        self.predictions = Predictions(plan, store)
        self.histories = {task.name: task for task in plan.tasks}
        self.tasks = {task.name: task for task in _describe(plan)}
        self.answers: dict[Place, Answers] = {}
        self._measures: dict[Scale, dict[Place, Measure]] = {each: {} for each in get_args(Scale)}
        self._pooled = {task.name: pooled_fits(plan, task.name) for task in plan.tasks}
        # For a rival that answers only some rows: the system that is `keep` on those rows.
        self._paired: dict[tuple[str, str], str] = {}
        for task in plan.tasks:
            self._gather(task)
            self._pair(task)
        for task in plan.tasks:
            # Each kind of test set is resampled apart, so that a stray row moves nothing.
            kinds: dict[object, list[Place]] = {}
            for place in (place for place in self.answers if place[0] == task.name):
                wide = task.scores_all and place[1] not in plan.models
                pair = self._paired.get((task.name, place[1].removeprefix(_BESIDE)))
                kinds.setdefault(pair or (wide, not wide and place[2] in task.thin), []).append(
                    place
                )
            for places in kinds.values():
                self._score(places, task)
        for name in self.tasks:
            if self.is_pooled(name):
                self._pool(name)
        for score in plan.imported:
            summary = Summary(score.mean, score.sd if score.seeds > 1 else None, score.seeds)
            self._measures["metric"][score.task, score.model, None] = summary

    def parts_of(self, task: str) -> list[str]:
        """The tasks whose mean `task` is."""
        if task == AVERAGE:
            return [t.name for t in self.tasks.values() if t.parent is None and t.in_average]
        return [t.name for t in self.tasks.values() if t.parent == task]

    def is_pooled(self, task: str) -> bool:
        parts = self.parts_of(task)
        return bool(parts) and (self.tasks[parts[0]].metric or "").startswith("pooled-")

    def measure(
        self, task: str, system: str, period: Period | None = None, scale: Scale = "metric"
    ) -> Measure | None:
        """Return a system's points in a period or, without one, over the whole task."""
        known = self._measures[scale]
        if period is not None and (task, system) in self._paired:
            return self.over(task, system, [period], scale)
        if period is not None or (task, system, None) in known:
            return known.get((task, system, period))
        if task in self.histories:
            return self.over(task, system, self.histories[task].averaged, scale)
        return mean_of([self.measure(part, system, None, scale) for part in self.parts_of(task)])

    def over(
        self, task: str, system: str, periods: Sequence[Period | None], scale: Scale = "metric"
    ) -> Measure | None:
        if (task, system) in self._paired:
            # Its lead over `keep` on its own rows, added to `keep`'s score on all.
            own, kept = (self.alone(task, system, periods, scale, by) for by in ("", _BESIDE))
            return mean_of([self.over(task, "keep", periods, scale), own, kept], [1, 1, -1])
        known = self._measures[scale]
        measures = [known.get((task, system, period)) for period in periods]
        weights = self.weights(task, system, periods)
        if (fits := self._pooled[task].get(system)) is None:
            return mean_of(measures, weights)
        return poolable(measures, [fits.get(period, -1) for period in periods], weights)

    def alone(
        self,
        task: str,
        system: str,
        periods: Sequence[Period | None],
        scale: Scale = "metric",
        prefix: str = "",
    ) -> Measure | None:
        """Return a system's mean points on the rows that it answers, which may be only some."""
        if (task, system) not in self._paired:
            return self.over(task, system, periods, scale)
        places = [p for when in periods if (p := (task, prefix + system, when)) in self.answers]
        rows = [len(self.answers[place].gold) for place in places]
        return mean_of([self._measures[scale].get(place) for place in places], rows)

    def weights(self, task: str, system: str, periods: Sequence[Period | None]) -> list[float]:
        """Return each period's weight in a mean. The paper's tables of models take plain means."""
        if system in self._plan.models:
            return [1.0] * len(periods)
        return self.histories[task].weights(periods)

    def is_whole(self, task: str, system: str) -> bool:
        """Whether every seed has predicted every period."""
        planned = self._plan.turns.get((task, system)) or self._plan.served.get((task, system), {})
        return all(
            (found := self.answers.get((task, system, period))) and seed in found.by_seed
            for seed, periods in planned.items()
            for period in periods
        )

    def cells(self, task: str, period: Period | None = None) -> list[tuple[str, Period | None]]:
        """The test parts behind a model's score."""
        if task in self.histories:
            return [(task, p) for p in ([period] if period else self.histories[task].averaged)]
        return [cell for part in self.parts_of(task) for cell in self.cells(part)]

    def examples(self, task: str, period: Period | None = None) -> int:
        return sum(len(self.histories[name].test[p]) for name, p in self.cells(task, period))

    def joined(self, cells: Sequence[tuple[str, Period | None]], system: str) -> Answers | None:
        """Several test sets end to end, for the seeds that have predicted them all."""
        found = [self.answers[t, system, p] for t, p in cells if (t, system, p) in self.answers]
        if not found or len(found) < len(cells):
            return None
        seeds = [seed for seed in found[0].by_seed if all(seed in f.by_seed for f in found)]
        joined = Answers(
            np.concatenate([f.gold for f in found]),
            np.concatenate([f.groups for f in found]),
            {seed: np.concatenate([f.by_seed[seed] for f in found]) for seed in seeds},
            all(f.exact for f in found),
            {s: join([f.outcomes[s] for f in found]) for s in seeds if s in found[0].outcomes},
        )
        return joined if seeds else None

    def metric(self, task: str, gold: Codes) -> Metric:
        return self.predictions.metric(task, gold)

    def points(self, losses: Floats) -> Floats:
        """Turn losses into points, which are accuracy where all errors cost the same."""
        return 100 * (1 - losses / (self._plan.prices.error or 1))

    def outcomes(
        self, cells: Sequence[tuple[str, Period | None]], system: str
    ) -> tuple[list[Outcome], list[float]]:
        """Return a system's outcome for each cell and seed, and the weight of each in a mean."""
        found = [
            (outcome, self.weights(task, system, [period])[0] / len(answers.outcomes))
            for task, period in cells
            if (answers := self.answers.get((task, system, period)))
            for outcome in answers.outcomes.values()
        ]
        return [outcome for outcome, _ in found], [weight for _, weight in found]

    def automated(self, cells: Sequence[tuple[str, Period | None]], system: str) -> float:
        return automated(*self.outcomes(cells, system))

    def constant(self, task: str, gold: Codes, code: int) -> float:
        """Return the points of loss of always giving one answer."""
        errors = self.predictions.errors(task, gold, np.full_like(gold, code))
        return float(self.points(errors).mean())

    def p_boostsa(
        self, task: str, period: Period | None, model: str, baseline: str
    ) -> float | None:
        """With seeds, periods and subtasks pooled. Different tasks share no labels to pool."""
        if task == AVERAGE:
            parts = self.parts_of(task)
            return self.p_boostsa(parts[0], None, model, baseline) if len(parts) == 1 else None
        cells = self.cells(task, period)
        theirs, ours = self.joined(cells, baseline), self.joined(cells, model)
        if theirs is None or ours is None or self.histories[cells[0][0]].separator:
            return None
        sides = list(theirs.by_seed.values()), list(ours.by_seed.values())
        return p_boostsa(self.metric(cells[0][0], ours.gold), ours.gold, *sides)

    def validation_score(self, task: str, model: str) -> float | None:
        """Like `measure`, on the old validation labels."""
        if task not in self.histories:
            parts = [self.validation_score(part, model) for part in self.parts_of(task)]
            known = [score for score in parts if score is not None]
            return float(np.mean(known)) if known and known == parts else None
        scores = []
        for served in self._plan.validated.get((task, model), {}).values():
            said = [codes for s in served if (codes := self.predictions.said(task, s)) is not None]
            if len(said) == len(served):
                gold = np.concatenate([self.predictions.gold(task, each.rows) for each in served])
                scores.append(self.metric(task, gold).score(gold, np.concatenate(said)))
        return float(np.mean(scores)) if scores else None

    def _gather(self, task: History) -> None:
        services = {s: found for (t, s), found in self.predictions.served.items() if t == task.name}
        for period, by_period in self._plan.ageing.get(task.name, (0, {}))[1].items():
            services[aged(period)] = {self._plan.study.seeds[0]: by_period}
        for system, service in services.items():
            by_place: dict[Place, dict[int, Served]] = {}
            for seed, by_period in service.items():
                for when, served in by_period.items():
                    by_place.setdefault((task.name, system, when), {})[seed] = served
            for place, seeds in by_place.items():
                said = {s: self.predictions.said(task.name, served) for s, served in seeds.items()}
                if known := {seed: codes for seed, codes in said.items() if codes is not None}:
                    rows = next(iter(seeds.values())).rows
                    gold = self.predictions.gold(task.name, rows)
                    exact = all(served.exact for served in seeds.values())
                    priced = {s: self.predictions.outcome(task.name, seeds[s]) for s in known}
                    outcomes = {seed: outcome for seed, outcome in priced.items() if outcome}
                    self.answers[place] = Answers(gold, rows.column("unit"), known, exact, outcomes)

    def _pair(self, task: History) -> None:
        policies = self._plan.choices[task.name].weighed if task.name in self._plan.choices else []
        for system in (str(policy) for policy in policies if is_partial(task, policy.model)):
            self._paired[task.name, system] = _BESIDE + system
            for period, served in next(iter(self._plan.served[task.name, system].values())).items():
                if kept := self.answers.get((task.name, "keep", period)):
                    rows = np.isin(task.scored[period].index, served.rows.index)
                    self.answers[task.name, _BESIDE + system, period] = kept.on(rows)

    def _score(self, places: list[Place], task: History) -> None:
        """All of one period are on the same rows."""
        by_period: dict[Period | None, list[Answers]] = {}
        for place in sorted(places, key=lambda place: str(place[2])):
            by_period.setdefault(place[2], []).append(self.answers[place])
        tests, order = [], list[tuple[Period | None, str, int]]()
        for period, (first, *others) in by_period.items():
            # Options and seeds often serve a period with one and the same classifier.
            made = {id(c): c for each in (first, *others) for c in each.by_seed.values()}
            priced = {id(o): o for each in (first, *others) for o in each.outcomes.values()}
            values = [100.0 * (codes == first.gold) for codes in made.values()]
            values += [self.points(outcome.losses) for outcome in priced.values()]
            metric = self.metric(task.name, first.gold)
            tests.append(Tested(metric, first.gold, first.groups, list(made.values()), values))
            kinds = {"metric": [*made], "accuracy": [*made], "loss": [*priced]}
            order += [(period, scale, key) for scale, keys in kinds.items() for key in keys]
        # Tasks get resamples of their own, or two of one size would move together.
        resampled = np.concatenate(resample(tests, zlib.crc32(places[0][0].encode())))
        means = [
            mean
            for test in tests
            for mean in (
                *(test.metric.score(test.gold, codes) for codes in test.predictions),
                *(values.mean() for values in test.values),
            )
        ]
        rows = {key: row for row, key in enumerate(order)}
        for place in places:
            found = self.answers[place]
            for scale, known in self._measures.items():
                if by_seed := found.outcomes if scale == "loss" else found.by_seed:
                    at = [rows[place[2], scale, id(each)] for each in by_seed.values()]
                    own = np.array([means[row] for row in at]), resampled[at].astype(np.float64)
                    known[place] = Scores(tuple(by_seed), *own, found.exact)

    def _pool(self, task: str) -> None:
        cells = self.cells(task)
        pooled: dict[Place, Answers] = {
            (task, model, None): joined
            for model in self._plan.models
            if (joined := self.joined(cells, model))
        }
        self.answers |= pooled
        if pooled:
            self._score(list(pooled), self.histories[cells[0][0]])


def _describe(plan: Plan) -> list[TaskRow]:
    """Every task, with each parent before its subtasks."""
    found = [
        TaskRow(
            name=task.name,
            parent=task.parent,
            metric=task.metric,
            in_average=task.in_average,
            imported=False,
            periods=sorted(str(p) for p in {*task.test, *task.scored} if p is not None),
            train_until=str(task.train_until) if task.train_until else None,
            about=str(task.about) if task.about else None,
            score_on="all" if task.scores_all else "test",
            rows_per_period=task.sampled,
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
