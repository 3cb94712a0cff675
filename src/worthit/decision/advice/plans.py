"""The plans that are weighed: what each would score over the horizon, and what it would take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from worthit.decision.advice.evidence import Evidence, Service, Variant, recent_rows
from worthit.decision.advice.forecast import Forecast
from worthit.energy.carbon import Carbon
from worthit.policies.policy import KEEP, Policy
from worthit.scores.costs import Effort
from worthit.stats.metrics import Floats
from worthit.study.periods import Unit

_CADENCES: dict[Unit, tuple[int, ...]] = {
    "week": (1, 2, 4, 8, 13, 26, 52),
    "month": (1, 2, 3, 4, 6, 12, 24),
}
_LONG_CADENCES = (1, 2, 3, 4, 6, 8, 12)
_BUDGETS = (50, 100, 200, 400, 800, 1500, 3000, 6000, 12_000, 25_000, 50_000)
_FURTHEST = 4  # times the most labels that any period has had, which bounds the curve's reach


@dataclass(frozen=True)
class Plan:
    """A model, its labels and its updates. The plan without `first` leaves the model alone."""

    model: str
    first: int | None = None  # periods from now to the end of the one with the first update
    every: int | None = None  # None: there is only that update
    labels: int = 0
    variant: Variant | None = field(default=None, compare=False)

    @property
    def labeller(self) -> str | None:
        """The model that gives its labels, if people do not."""
        return self.variant.policy.labeller if self.variant else None

    def updates(self, horizon: int) -> range:
        if self.first is None:
            return range(0)
        return range(self.first, horizon, self.every or horizon)


@dataclass(frozen=True, eq=False)
class Course:
    """What following a plan brings."""

    plan: Plan
    scores: Floats  # for each period of the horizon
    effort: Effort
    phase: Floats | None = None  # the share of its labeller's lead that each period has

    @cached_property
    def score(self) -> float:
        return float(self.scores.mean())


class Planner:
    """Follows plans through one horizon, for one model in service."""

    def __init__(
        self, forecast: Forecast, service: Service, horizon: int, at_once: bool = False
    ) -> None:
        self.forecast, self.service, self.horizon = forecast, service, horizon
        self._at_once = at_once
        # For an update at the end of each period: the periods' worth of bought labels it can read.
        self._come = forecast.come(horizon, at_once)[:, 1:].sum(axis=1).tolist()
        self.evidence: Evidence = forecast.evidence
        self._tables: dict[tuple[str, int], Floats] = {}
        self._leads: dict[int, float] = {}
        self._in_hand = sum(self.evidence.in_hand(self.evidence.now).values())
        self._alone = np.minimum(forecast.alone(service, horizon) + self._own_lead(), 100)
        self._alone += service.luck

    def _own_lead(self) -> float:
        """Return what the terms that the model in service was trained with added at that time."""
        service, evidence = self.service, self.evidence
        leads = [
            evidence.recent({p: x for p, x in each.leads.items() if p <= service.last_trained}).gain
            for each in evidence.variants
            if (each.model, each.policy.method) == (service.model, service.method)
            and not (each.policy.picks_hard_rows or each.policy.labeller)
            and service.model in evidence.tracks
            and service.method.terms
        ]
        return max(leads, default=0.0)

    def follow(self, plan: Plan) -> Course:
        evidence, horizon, variant = self.evidence, self.horizon, plan.variant
        made, basis = plan.updates(horizon), variant.basis if variant else plan.model
        serving = evidence.serving.get(plan.model, Carbon()) * horizon
        effort = Effort(serving, serves={plan.model: horizon})
        if not made:
            return Course(plan, self._alone, effort)
        if basis in evidence.standing:
            scores = self.forecast.standing(evidence.standing[basis], horizon)
            return Course(plan, scores, replace(effort, updates=1))
        newest, labels, phase = _newest(made, horizon), plan.labels, np.ones(horizon)
        if variant and plan.labeller and labels:  # its lead is over the true labels that came
            usual = recent_rows(
                {p: evidence.labels[p] for p in evidence.scored if p in evidence.labels}
            )
            labels = min(usual, variant.policy.budget or usual)
        scores = self._retrained(basis, labels, newest)
        come = range(horizon) if plan.labeller else self._come
        count, read = float(len(made)), float(come[made[-1]])
        fits = evidence.tracks[basis].per_label * (self._in_hand * count + plan.labels * sum(made))
        if variant:
            if plan.labeller:
                share = self._labelled_so_far(variant, labels, newest)
                # A loss against true labels may grow beyond the replay's, and a lead may not.
                phase = np.minimum(share, 1) if self.lead(variant) > 0 else share
                # Nor is more promised than its labels were seen to gain.
                gain = evidence.recent(variant.gains).gain * share
                most = self._retrained(basis, 0, newest) + gain
                scores = np.minimum(scores + self.lead(variant) * phase, most)
            else:
                scores = scores + self.lead(variant) * _phased_in(variant, newest)
            if window := variant.policy.window:
                first = min(come[made[0]], window)
                read = min(read, first + (len(made) - 1) * min(made.step, window))
            if variant.policy.trigger:
                count = min(count, variant.updates * horizon)
            fits += variant.carbon * count
        scores = np.where(newest >= 0, np.minimum(scores, 100), self._alone)
        bought = round(plan.labels * read)
        fits += evidence.tracks[basis].encoding * bought
        effort = replace(effort, carbon=serving + fits, labels=bought, updates=count)
        if labeller := plan.labeller:
            carbon = effort.carbon + evidence.rivals[labeller].carbon * bought
            effort = replace(effort, carbon=carbon, labels=0, answers={labeller: bought})
        return Course(plan, scores, effort, phase if plan.labeller else None)

    def _retrained(self, model: str, labels: int, newest: NDArray[np.intp]) -> Floats:
        if (model, labels) not in self._tables:
            table = self.forecast.retrained(model, labels, self.horizon, self._at_once)
            self._tables[model, labels] = table
        return self._tables[model, labels][newest, np.arange(self.horizon)]

    def _labelled_so_far(self, variant: Variant, labels: int, newest: NDArray[np.intp]) -> Floats:
        """Return the share of a labeller's lead that each period has.

        In the replay its labels stood in for all since `train_until`. From today they stand in
        only for new ones, which count by how much they add to those in hand.
        """
        evidence, curve = self.evidence, self.forecast.curves[variant.basis]
        steps, last = np.arange(self.horizon), evidence.last
        old = curve.effective(evidence.in_hand(min(variant.since, last - 1)), last)
        replayed = dict.fromkeys(range(min(variant.since, last - 2) + 1, last), labels)
        then = np.log1p(curve.effective(replayed, last) / old)
        worth = curve.worth(1 + steps[:, None] - steps) * ((steps > 0) & (steps <= newest[:, None]))
        in_hand = curve.effective(evidence.in_hand(evidence.now), evidence.start + 1 + steps)
        share = np.log1p(labels * worth.sum(axis=1) / in_hand) / max(float(then), 1e-9)
        if window := variant.policy.window:  # soon it reads the labeller's alone, as in the replay
            return np.asarray(np.clip(np.maximum(share, newest / window), 0, 1))
        return np.asarray(share)

    def lead(self, variant: Variant) -> float:
        if id(variant) not in self._leads:
            self._leads[id(variant)] = self.evidence.recent(variant.leads).gain
        return self._leads[id(variant)]

    def unchanged(self, current: Policy | None) -> Course:
        """Follow the routine of today. Its next update is due a cadence after the last one."""
        evidence, service = self.evidence, self.service
        if current is None or not current.retrains:
            return self.follow(Plan(service.model))
        variant = next((each for each in evidence.variants if each.policy == current), None)
        rows, model = evidence.period_rows, current.model or evidence.baseline
        labels = min(rows, current.budget or rows) * current.buys_labels
        labels = variant.answers if variant and current.labeller else labels
        first = max(0, min(service.last_trained, evidence.now) + current.cadence - evidence.start)
        course = self.follow(Plan(model, first, current.cadence, labels, variant))
        if variant and not labels:  # it learns from no new label, so it ages as the model does
            return replace(course, scores=self._alone + self.lead(variant))
        return course

    def candidates(self) -> Iterator[Plan]:
        """Yield every plan, the simplest first."""
        evidence, service = self.evidence, self.service
        yield Plan(service.model)
        yield from (Plan(name, 0) for name in evidence.standing if name != service.model)
        rows = evidence.period_rows
        most = min(rows, _FURTHEST * max(evidence.labels.values()))
        budgets = [0, *(budget for budget in _BUDGETS if budget < 0.8 * most), most]
        recipes: list[tuple[str, Variant | None, list[int]]] = [
            (name, None, budgets) for name in evidence.tracks
        ]
        for variant in evidence.variants:
            policy = variant.policy
            joins = (policy.buys_labels or policy.lineage) and not policy.trigger
            if policy.labeller:  # its labels may be worse than people's, and still pay
                helps = variant.answers and evidence.recent(variant.gains).least > 0
                recipes += [(variant.model, variant, [variant.answers])] * bool(helps)
            elif joins and evidence.recent(variant.leads).least > 0:
                # Its lead holds at its own labels. One update reads all those in hand.
                own = [min(most, policy.budget or most)] * policy.buys_labels
                recipes.append((variant.model, variant, [0] * (not policy.picks_hard_rows) + own))
        for model, joined, amounts in recipes:
            for labels in amounts:
                for first, every in self._timings(labels):
                    if first == 0 or model == service.model:
                        yield Plan(model, first, every, labels, joined)

    def _timings(self, labels: int) -> list[tuple[int, int | None]]:
        """Return the first updates and cadences that make sense with so many labels a period."""
        if labels:
            timings = _timings(self.evidence.unit, self.horizon)
            return [each for last, each in timings if self._come[last] >= 0.5]
        late = None if self._at_once else self.evidence.arrivals
        # It may pay to wait for the labels that are on their way.
        waits = min(self.horizon - 1, math.ceil(late.lag)) if late else 0
        return [(first, None) for first in range(waits + 1)]

    def policy_of(self, plan: Plan, labels: int | None, every: int = 1) -> Policy:
        """Name a plan's model and terms as an option, with so many labels (None: all)."""
        model = None if plan.model == self.evidence.baseline else plan.model
        return (plan.variant.policy if plan.variant else KEEP).routine(model, labels, every)


def _phased_in(variant: Variant, newest: NDArray[np.intp]) -> Floats | float:
    """Return the share of a variant's lead that each period has. Picked rows take time to buy."""
    if not variant.policy.picks_hard_rows:
        return 1.0
    return np.clip(newest / max(1, len(variant.leads) - 1), 0, 1)


@cache
def _newest(updates: range, horizon: int) -> NDArray[np.intp]:
    """Return the update that serves each period of the horizon, or -1 before the first."""
    return np.array([-1, *updates])[np.searchsorted(updates, np.arange(horizon), side="right")]


@cache
def _timings(unit: Unit, horizon: int) -> list[tuple[int, tuple[int, int | None]]]:
    """Return each distinct first update and cadence, after its last update in the horizon."""
    found: dict[tuple[int, ...], tuple[int, int | None]] = {}
    for every in _CADENCES.get(unit, _LONG_CADENCES):
        for first in range(min(every + 1, horizon)):
            found.setdefault(tuple(range(first, horizon, every)), (first, every))
    return [(updates[-1], timing) for updates, timing in found.items()]
