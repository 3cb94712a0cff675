"""The one rule that chooses a plan."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from worthit.decision.advice.plans import Course, Planner
from worthit.decision.loss import Tariff
from worthit.policies.policy import Policy
from worthit.scores.advice import Ground
from worthit.stats.metrics import Floats
from worthit.study.entries import DecisionEntry, Prices

_STEADY = 0.1  # of its cost, by which a plan must beat the routine of today


@dataclass(frozen=True)
class Brief:
    """What the user has said: the prices, the rules, the routine of today and the horizon."""

    prices: Prices
    rules: DecisionEntry
    horizon: int
    current: Policy | None = None

    def priced(self, **figures: float) -> "Brief":
        """Return the brief with other prices, or another `volume`."""
        volume = figures.pop("volume", self.rules.predictions_per_period)
        rules = self.rules.model_copy(update={"predictions_per_period": volume})
        return replace(self, prices=self.prices.model_copy(update=figures), rules=rules)

    def tariff(self, rows: int) -> Tariff:
        """Return the tariff over the horizon. Without a volume, a period's rows stand for it."""
        volume = self.rules.predictions_per_period
        return Tariff(self.prices, rows if volume is None else volume, self.horizon)


class Field:
    """Every plan for one model in service. The first is to go on unchanged."""

    def __init__(self, planner: Planner, current: Policy | None) -> None:
        self.planner, self.rows = planner, planner.evidence.period_rows
        self.unchanged = planner.unchanged(current)
        self.courses = [self.unchanged, *map(planner.follow, planner.candidates())]
        self.gains = np.array([course.score - self.unchanged.score for course in self.courses])
        efforts = [course.effort for course in self.courses]
        self.labels = np.array([effort.labels for effort in efforts], float)
        self.updates = np.array([effort.updates for effort in efforts], float)

    @cached_property
    def _carbon(self) -> tuple[Floats, Floats]:
        """The hours and kilograms of each plan, as far as they are known."""
        amounts = [course.effort.carbon for course in self.courses]
        return np.array([a.hours for a in amounts]), np.array([a.kg or 0 for a in amounts])

    @cached_property
    def _predictions(self) -> list[dict[str, Floats]]:
        """By model: the periods that it serves under each plan, and the labels that it gives."""
        pairs = [(course.effort.serves, course.effort.answers) for course in self.courses]
        return [
            {name: np.array([own.get(name, 0) for own in kind]) for name in set().union(*kind)}
            for kind in zip(*pairs, strict=True)
        ]

    @cached_property
    def _put_off(self) -> Floats:
        """The labels and updates that each plan's pace takes beyond those that it pays for.

        A routine that is only shifted by a period seems to save, since less of it falls within
        the horizon. That is no reason to change it.
        """
        horizon, found = self.planner.horizon, np.zeros((2, len(self.courses)))
        for at, plan in enumerate(course.plan for course in self.courses):
            if plan.every and (made := plan.updates(horizon)):
                found[0, at] = 0 if plan.labeller else plan.labels * (horizon - made[-1])
                found[1, at] = (horizon - made[-1]) / plan.every - 1
        return found

    def costs(self, brief: Brief) -> Floats:
        """Return each plan's own cost for a period."""
        tariff = brief.tariff(self.rows)
        effort = tariff.price(self.labels, self.updates, *self._carbon)
        return np.asarray(effort + tariff.fees(*self._predictions))

    def choose(self, brief: Brief) -> tuple[Course, Ground]:
        """Take the highest net or, where gains have no price, the least effort near the best."""
        tariff, costs = brief.tariff(self.rows), self.costs(brief)
        if (point := tariff.point) is not None:
            nets = np.round(self.gains * point - (costs - costs[0]), 9)
            clear = nets > 0
            if self._is_routine:
                labels, updates = self._put_off - self._put_off[:, :1]
                put_off = np.maximum(0, tariff.price(labels, updates, 0, 0))
                clear = nets - put_off > _STEADY * costs[0]
            best = np.lexsort((self.updates, self.labels, -nets, ~clear))[0]
            better, enough = nets[best] > 0, clear[best]
        else:
            gains, kg = self.gains.copy(), self._carbon[1]
            if dearest := brief.rules.max_kg_per_point:
                gains[(kg - kg[0] > dearest * np.maximum(gains, 0))] = -np.inf
            far = gains < gains.max() - brief.rules.min_gain - 1e-9
            best = np.lexsort((-np.round(gains, 9), self.updates, self.labels, far))[0]
            work = np.array([self.labels, self.updates]) + self._put_off
            saves = (each[best] < (1 - _STEADY) * each[0] for each in work)
            better, enough = bool(best), far[0] or any(saves)
        if better and enough:
            return self.courses[best], "cheapest" if point is None else "net"
        return self.unchanged, "steady" if better and self._is_routine else "unbeaten"

    @property
    def _is_routine(self) -> bool:
        return self.unchanged.plan.first is not None
