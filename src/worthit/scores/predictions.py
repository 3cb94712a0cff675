"""Stored probabilities to the answer that each model and option gave each row, and its loss."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.replay.plan import Plan, Service
from worthit.replay.triggers import Check, Turn
from worthit.replay.versions import Keys, Served
from worthit.scores import outcomes
from worthit.scores.chances import chances_of
from worthit.scores.outcomes import Outcome, Said
from worthit.stats.label_sets import (
    Members,
    SetTarget,
    as_written,
)
from worthit.stats.metrics import Codes, Floats, Metric, SetMetric
from worthit.stats.stakes import Calibration, Stakes
from worthit.stats.target import Target
from worthit.store.store import Store
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.logged import column_of
from worthit.tasks.parts import Part

SCHEMA = pa.schema(
    {
        "model": pa.string(),
        "task": pa.string(),
        "period": pa.string(),
        "seed": pa.int64(),
        "row": pa.int64(),
        "gold": pa.string(),
        "predicted": pa.string(),
        "confidence": pa.float32(),  # null for a model that gives none
        "review": pa.bool_(),
    }
)


class Predictions:
    """Answers are held as codes: places in their task's list of `labels`, or of sets of them."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store
        self._gold: dict[Part, Codes] = {}
        self._said: dict[tuple[str, str, Keys], Said | None] = {}
        self._outcomes: dict[tuple[Said, Part, Calibration], Outcome] = {}
        self._calibrations: dict[tuple[object, ...], Calibration] = {}
        # By the identity of a `Served`: its period, and the service that it is part of.
        self._places: dict[int, tuple[Period | None, outcomes.Service]] = {}
        # Subtasks share their codes, so that they can be pooled.
        families: dict[str, set[str]] = {}
        for task in plan.tasks:
            families.setdefault(task.parent or task.name, set()).update(task.answers)
        lists = {name: sorted(known) for name, known in families.items()}
        self.labels = {task.name: lists[task.parent or task.name] for task in plan.tasks}
        self._histories = {task.name: task for task in plan.tasks}
        self._members = {
            task.name: Members(self.labels[task.name], task.separator)
            for task in plan.tasks
            if task.separator
        }
        self.served = dict(plan.served)
        for task in plan.tasks:
            for policy in plan.choices[task.name].weighed if task.name in plan.choices else ():
                if policy.trigger:
                    by_seed = plan.turns[task.name, str(policy)]
                    self.served[task.name, str(policy)] = self._follow(
                        task, by_seed, policy.trigger
                    )

        if plan.study.prices.review is not None:
            self._place_all()

    def _place_all(self) -> None:
        for service in self.served.values():
            for by_period in service.values():
                among: outcomes.Service = [*by_period.items()]
                self._places |= {id(served): (period, among) for period, served in among}
        for trials in (each for found in self._plan.trials.values() for each in found.values()):
            among = trials.service
            self._places |= {id(served): (period, among) for period, served in trials.everything}

    def gold(self, task: str, part: Part) -> Codes:
        if part not in self._gold:
            self._gold[part] = self._codes(task, part.labels)
        return self._gold[part]

    def _codes(self, task: str, answers: Sequence[str]) -> Codes:
        """Encode some answers. A model may give one that no row has, which then gets a code."""
        self.labels[task] += sorted(set(answers).difference(self.labels[task]))
        return Target(self.labels[task]).encode(answers)

    def code(self, task: str, answer: str) -> int:
        return int(self._codes(task, [answer])[0])

    def classes(self, task: str) -> list[str]:
        """Return the labels that a metric counts, in the order of their codes."""
        return self._members[task].labels if task in self._members else self.labels[task]

    def metric(self, task: str, gold: Codes, name: str | None = None) -> Metric:
        """Return a metric on these rows, by default the task's."""
        name = name or self._histories[task].metric
        if task in self._members:
            return SetMetric.on(name, self._members[task], gold)
        return Metric.of(name, self.labels[task], gold)

    def said(self, task: str, served: Served) -> Codes | None:
        """Return the answers, or None until their jobs have run. Equal ones are the same array."""
        return said.codes if (said := self._answers(task, served)) else None

    def _answers(self, task: str, served: Served) -> Said | None:
        key = task, served.job.key, served.version.keys
        if key not in self._said:
            self._said[key] = self._read(task, served)
        return self._said[key]

    def _read(self, task: str, served: Served) -> Said | None:
        if (said := chances_of(served, self._store)) is None:
            return None
        target, chances = said
        if isinstance(target, SetTarget):
            codes = self._codes(task, target.answers(chances))
        else:
            codes = self._codes(task, target.labels)[target.decide(chances)]
        confidence = target.confidence(chances)
        if np.isin(chances, (0, 1)).all():  # it gives answers alone
            column = served.version.model.entry.confidence
            confidence = served.rows.column(column_of(column)) if column else confidence * np.nan
        if (stakes := served.version.stakes) is None or stakes.review is None:
            return Said(codes, confidence.astype(np.float32), None)
        logged = served.version.model.entry.confidence
        at_stake = self._other_prices(task, stakes)[codes] if logged else target.at_stake(chances)
        return Said(codes, confidence.astype(np.float32), at_stake.astype(np.float32))

    def _other_prices(self, task: str, stakes: Stakes) -> Floats:
        """Return for each answer the mean price of the old labels that are not it."""
        history = self._histories[task]
        if history.separator:  # a wrong set is taken to be wrong in one label
            return np.full(len(self.labels[task]), stakes.error)
        counts = Counter(label for part in history.old(history.train) for label in part.labels)
        rows = np.array([counts[label] for label in self.labels[task]], float)
        totals = rows * stakes.of(self.labels[task])
        return np.asarray((totals.sum() - totals) / (rows.sum() - rows))

    def errors(self, task: str, gold: Codes, said: Codes) -> Floats:
        """Return the price of each row's error, which is 0 for a right answer."""
        stakes = self._plan.learners[task].stakes
        assert stakes is not None
        if task in self._members:
            members = self._members[task].matrix()
            return np.asarray(abs(members[gold] - members[said]).sum(axis=1) * float(stakes.error))
        return np.asarray((gold != said) * np.array(stakes.of(self.labels[task]))[gold])

    def calibration(
        self, task: str, service: outcomes.Service, version: Keys, period: Period | None = None
    ) -> Calibration:
        """Fit a version's calibration to the labels that were known before a period, or today."""
        earlier = outcomes.precedents(service, version, period)
        key = task, period, *((each.job.key, each.version.keys) for each in earlier)
        if key not in self._calibrations:
            confidence: list[NDArray[Any]] = [np.zeros(0)]
            right = confidence.copy()
            for each in earlier:
                if said := self._answers(task, each):
                    known = ~np.isnan(said.confidence)
                    known &= each.rows.column("known") < (period.index if period else np.inf)
                    confidence.append(said.confidence[known])
                    right.append((said.codes == self.gold(task, each.rows))[known])
            self._calibrations[key] = Calibration.fit(*map(np.concatenate, (confidence, right)))
        return self._calibrations[key]

    def _calibration(self, task: str, served: Served) -> Calibration:
        period, service = self._places.get(id(served), (None, ()))
        return (
            self.calibration(task, service, served.version.keys, period)
            if period
            else Calibration()
        )

    def confidence(self, task: str, served: Served) -> Floats:
        """Return each answer's chance of being right, as the rule for review takes it."""
        said = self._answers(task, served)
        assert said is not None
        return self._calibration(task, served).apply(said.confidence.astype(np.float64))

    def is_confident(self, model: str) -> bool:
        """Tell whether a model gives confidences. One that has not answered yet is taken to."""
        answers = (
            self._answers(task, served)
            for (task, _), service in self.served.items()
            for by_period in service.values()
            for served in by_period.values()
            if served.version.model.name == model
        )
        confident = True
        for said in filter(None, answers):
            if confident := not np.isnan(said.confidence).all():
                break
        return confident

    def outcome(self, task: str, served: Served) -> Outcome | None:
        """Return None where errors have no price, or until the jobs have run."""
        if (stakes := served.version.stakes) is None or not (said := self._answers(task, served)):
            return None
        key = said, served.rows, self._calibration(task, served)
        if key not in self._outcomes:
            errors = self.errors(task, self.gold(task, served.rows), said.codes)
            risks = np.zeros(len(errors))
            if said.at_stake is not None:
                risks = np.nan_to_num(1 - self.confidence(task, served)) * said.at_stake
            handed = stakes.hands_over(risks)
            losses = np.where(handed, stakes.review or 0, errors)
            self._outcomes[key] = Outcome(errors, risks, handed, losses)
        return self._outcomes[key]

    def _follow(
        self, task: History, by_seed: dict[int, dict[Period, Turn]], fires: Callable[[float], bool]
    ) -> Service:
        """What a trigger put into service, as far as the results show."""
        service: Service = {seed: {} for seed in by_seed}
        for seed, turns in by_seed.items():
            serving = next((keys for turn in turns.values() for keys in turn.served), None)
            checks: Keys = ()
            checked: dict[Period | None, int] = {}
            for period, turn in turns.items():
                now, by_chance = (
                    turn.served[serving or turn.latest],
                    not turn.served[turn.latest].exact,
                )
                service[seed][period] = replace(
                    now, checks=checks, checked=checked, by_chance=by_chance
                )
                serving, checks, checked = now.version.keys, (), {}
                if check := turn.check:
                    rivals = [check.predictions[keys] for keys in (check.challenger, serving)]
                    if (ahead := self._lead(task, check, *rivals)) is None:
                        break
                    checked = rivals[0].version.labels | check.bought
                    checks = tuple(each.job.key for each in rivals)
                    serving = None if fires(ahead) else serving
        return service

    def _lead(
        self, task: History, check: Check, challenger: Served, serving: Served
    ) -> float | None:
        ours, theirs = self.said(task.name, challenger), self.said(task.name, serving)
        if ours is None or theirs is None:
            return None
        fresh = np.isin(serving.rows.index, check.labels.index)
        gold = self.gold(task.name, serving.rows)[fresh]
        if not len(gold):
            return 0.0
        metric = self.metric(task.name, gold)
        return metric.score(gold, ours[fresh]) - metric.score(gold, theirs[fresh])

    def table(self) -> pa.Table:
        """Every scored prediction, by the user's own labels and row numbers."""
        return pa.Table.from_batches(self._batches(), SCHEMA)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        baseline, undated = self._plan.baseline.name, self._plan.undated_tasks
        as_options = {p.model or baseline: str(p) for p in self._plan.undated_policies}
        services = self.served | {
            (task, as_options[model]): service
            for (task, model), service in self.served.items()
            if task in undated and model in as_options
        }
        shared: dict[Part, tuple[np.ndarray, list[pa.Array]]] = {}
        for (task, system), service in services.items():
            for seed, by_period in service.items():
                for period, served in by_period.items():
                    if (codes := self.said(task, served)) is None:
                        continue
                    part, mark = served.rows, self._histories[task].separator
                    true = self.gold(task, part)
                    labels = pa.array([as_written(y, mark) for y in self.labels[task]], pa.string())
                    fixed = [system, task, None if period is None else str(period)]
                    if part not in shared:
                        order = np.argsort(rows := part.column("row"))
                        gold = labels.take(true[order])
                        shared[part] = order, [pa.array(rows[order]), gold]
                    order, known = shared[part]
                    names = [pa.repeat(pa.scalar(value, pa.string()), len(part)) for value in fixed]
                    own = [*names, pa.repeat(seed, len(part)), *known, labels.take(codes[order])]
                    outcome = self.outcome(task, served)
                    own.append(
                        pa.array(
                            self.confidence(task, served)[order], pa.float32(), from_pandas=True
                        )
                    )
                    own.append(
                        pa.array(outcome.handed[order]) if outcome else pa.repeat(False, len(part))
                    )
                    yield pa.record_batch(own, schema=SCHEMA)
