"""Stored probabilities to the label that each model and option gave each row."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from worthit.replay.plan import Plan, Service
from worthit.replay.triggers import Check, Turn
from worthit.replay.versions import Keys, Served
from worthit.scores.chances import chances_of
from worthit.stats.metrics import Codes, Metric
from worthit.stats.target import Target
from worthit.store.store import Store
from worthit.study.periods import Period
from worthit.tasks.history import History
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
    }
)


class Predictions:
    """Labels are held as codes: places in their task's list of `labels`."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store
        self._gold: dict[Part, Codes] = {}
        self._said: dict[tuple[str, str, Keys], Codes | None] = {}
        # Subtasks share their codes, so that they can be pooled.
        families: dict[str, set[str]] = {}
        for task in plan.tasks:
            families.setdefault(task.parent or task.name, set()).update(task.labels)
        lists = {name: sorted(known) for name, known in families.items()}
        self.labels = {task.name: lists[task.parent or task.name] for task in plan.tasks}
        self.served = dict(plan.served)
        for task in plan.tasks:
            for policy in plan.choices[task.name].weighed if task.name in plan.choices else ():
                if policy.trigger:
                    by_seed = plan.turns[task.name, str(policy)]
                    self.served[task.name, str(policy)] = self._follow(
                        task, by_seed, policy.trigger
                    )

    def gold(self, task: str, part: Part) -> Codes:
        if part not in self._gold:
            self._gold[part] = Target(self.labels[task]).encode(part.labels)
        return self._gold[part]

    def said(self, task: str, served: Served) -> Codes | None:
        """None until its jobs have run. Equal predictions are one and the same array."""
        key = task, served.job.key, served.version.keys
        if key not in self._said:
            self._said[key] = self._read(task, served)
        return self._said[key]

    def _read(self, task: str, served: Served) -> Codes | None:
        if (said := chances_of(served, self._store)) is None:
            return None
        (target, chances), labels = said, self.labels[task]
        # A model that we did not train may give an answer that no row has.
        labels += sorted(set(target.labels) - set(labels))
        codes: Codes = Target(labels).encode(target.labels)[target.decide(chances)]
        return codes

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
        metric = Metric.of(task.metric, self.labels[task.name], gold)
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
                    part, labels = served.rows, pa.array(self.labels[task], pa.string())
                    fixed = [system, task, None if period is None else str(period)]
                    if part not in shared:
                        order = np.argsort(rows := part.column("row"))
                        gold = labels.take(self.gold(task, part)[order])
                        shared[part] = order, [pa.array(rows[order]), gold]
                    order, known = shared[part]
                    names = [pa.repeat(pa.scalar(value, pa.string()), len(part)) for value in fixed]
                    own = [*names, pa.repeat(seed, len(part)), *known, labels.take(codes[order])]
                    yield pa.record_batch(own, schema=SCHEMA)
