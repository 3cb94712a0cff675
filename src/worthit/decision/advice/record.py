"""How the same forecasts and the same rule would have fared at earlier periods."""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from scipy import special

from worthit.decision.advice.choice import Brief, Field
from worthit.decision.advice.evidence import Evidence, Service
from worthit.decision.advice.forecast import Forecast
from worthit.decision.advice.plans import Plan, Planner
from worthit.replay.curve import FEWEST_PERIODS
from worthit.scores.advice import Record
from worthit.study.periods import Period

_COVERAGE = 0.8
FEWEST_ORIGINS = 3  # earlier origins, for a range or a record
_MOST = 36

Scores = Mapping[tuple[int, int], float]  # by the period of training, and of test


class Hindsight:
    """Today's forecast, and the one that each earlier period would have made."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.today = evidence, Forecast(evidence)
        self._earlier: dict[int, Forecast] = {evidence.last: self.today}

    def at(self, origin: int) -> Forecast:
        if origin not in self._earlier:
            self._earlier[origin] = Forecast(self.evidence.until(origin))
        return self._earlier[origin]

    def origins(self, fewest: int) -> list[int]:
        """Return the latest periods that had so many labelled ones, and have a later one."""
        tested = {pair.tested for track in self.evidence.tracks.values() for pair in track.pairs}
        periods = sorted(self.evidence.scored)
        since = sorted(map(self.evidence.settled, periods))[:fewest][-1]
        first = min(map(self.evidence.settled, tested))
        return [p for p in periods[fewest - 1 : -1] if p in tested and p >= max(since, first)][
            -_MOST:
        ]

    def half_width(self, plan: Plan, service: Service, horizon: int, gain: float) -> float | None:
        """Return the half-width of an 80% range around a gain, from the same forecast's misses.

        A fine-tuned model has too few fits to show those, so it takes a quick model's, and adds
        the luck of its seeds.
        """
        tracks = self.evidence.tracks
        luck = math.hypot(*(tracks[m].luck for m in (plan.model, service.model) if m in tracks))
        pairs = self._all_tried(plan, service, horizon)
        if len(pairs) < FEWEST_ORIGINS and luck:
            quick = max(tracks, key=lambda name: len(tracks[name].halves))
            like = Service(quick, service.last_trained)
            pairs = self._all_tried(replace(plan, model=quick, variant=None), like, horizon)
        if len(pairs) < FEWEST_ORIGINS:
            return None
        # A miss grows with the root of the gain's size, which is counted from one point.
        misses = [
            (brought - foretold)
            * math.sqrt((abs(gain) + 1) / (fmean(map(abs, (foretold, brought))) + 1))
            for foretold, brought in pairs
        ]
        t = special.stdtrit(len(misses) - 1, (1 + _COVERAGE) / 2)
        of_seeds = special.ndtri((1 + _COVERAGE) / 2) * luck
        return math.hypot(t * math.sqrt(fmean(miss**2 for miss in misses)), of_seeds)

    def _all_tried(self, plan: Plan, service: Service, horizon: int) -> list[tuple[float, float]]:
        tried = (self._tried(plan, service, horizon, o) for o in self.origins(FEWEST_PERIODS - 1))
        return list(filter(None, tried))

    def _tried(
        self, plan: Plan, service: Service, horizon: int, origin: int
    ) -> tuple[float, float] | None:
        """Return a plan's forecast at an earlier origin, for a model as old, and its outcome.

        Only fits on all labels were scored, so the plan is given all the labels that came.
        """
        evidence, forecast = self.evidence, self.at(origin)
        age = max(0, evidence.now - service.last_trained)
        then = Service(service.model, max(origin - age, min(evidence.scored)), ages=service.ages)
        if service.model in evidence.standing:  # there is only the one
            then = replace(then, last_trained=min(origin, service.last_trained))
        variant, horizon = plan.variant, min(horizon, evidence.last - origin)
        labels = forecast.evidence.period_rows if plan.labels else 0
        labels = min(labels, evidence.labels[origin])
        earlier = variant and forecast.evidence.variants[evidence.variants.index(variant)]
        planner, made = Planner(forecast, then, horizon), plan.updates(horizon)
        course = planner.follow(replace(plan, labels=labels, variant=earlier))
        gains = course.scores - planner.follow(Plan(service.model)).scores
        foretold, brought = [], []
        for step in (s for s in range(horizon) if origin + 1 + s in evidence.scored):
            period, update = origin + 1 + step, max((u for u in made if u <= step), default=None)
            theirs = ours = self._score(service.model, then.last_trained, period)
            if update is not None:
                ours = self._score(
                    variant.basis if variant else plan.model, origin + update, period
                )
                if variant and ours is not None:
                    lead = variant.leads.get(period)
                    share = 1 if course.phase is None else course.phase[step]
                    ours = None if lead is None else ours + lead.gain * share
            if ours is None or theirs is None:
                return None
            foretold.append(gains[step])
            brought.append(ours - theirs)
        if not any(foretold) and not any(brought):
            return None
        return fmean(foretold), fmean(brought)

    def _score(self, model: str, made: int, period: int) -> float | None:
        if model in self.evidence.standing:
            return self.evidence.standing[model].scores.get(period)
        return self.today.measured(model, made, period)

    def followed(self, model: str, brief: Brief, origins: list[int]) -> list[Service]:
        """Ask at each origin, follow the answer, and return the model that then serves."""
        found, service = [], Service(model, origins[0])
        for origin in origins:
            horizon = min(brief.horizon, self.evidence.last - origin)
            planner = Planner(self.at(origin), service, horizon)
            plan = Field(planner, None).choose(replace(brief, horizon=horizon))[0].plan
            if plan.first == 0:
                service = Service(model, origin, method=planner.policy_of(plan, None).method)
            found.append(service)
        return found


def record(evidence: Evidence, model: str, brief: Brief) -> Record | None:
    """Return the regret of the advice's timing, on the labels as they came, and of two habits."""
    alone = replace(evidence, tracks={model: evidence.tracks[model]}, standing={}, variants=[])
    past, periods = Hindsight(alone), sorted(evidence.scored)
    origins = past.origins(FEWEST_PERIODS)
    served = [periods[periods.index(origin) + 1] for origin in origins]
    found = {
        (made, period): past.today.measured(model, made, period)
        for at, period in enumerate(served)
        for made in origins[: at + 1]
    }
    scores = {pair: score for pair, score in found.items() if score is not None}
    if len(origins) < FEWEST_ORIGINS or len(scores) < len(found):
        return None
    point, update = brief.tariff(evidence.period_rows).point, brief.prices.update or 0
    if point is None:
        point, update = 1, brief.rules.min_gain
    worth = {(m, p): score * point * evidence.weights[p] for (m, p), score in scores.items()}
    best = best_timing(origins, served, worth, update)

    def regret(serving: list[int]) -> float:
        earned = sum(worth[pair] for pair in zip(serving, served, strict=True))
        return max(0.0, best - earned + update * len({*serving} - {origins[0]})) / len(served)

    return Record(
        periods=[str(Period(evidence.unit, period)) for period in served],
        advice=regret([each.last_trained for each in past.followed(model, brief, origins)]),
        never=regret(origins[:1] * len(origins)),
        always=regret(origins),
    )


def best_timing(origins: list[int], served: list[int], worth: Scores, update: float) -> float:
    """Return what the best timing in hindsight earns, from a model of the first origin.

    It is found by dynamic programming (Mahadevan and Mathioudakis, 2024).
    """
    best = {origins[0]: 0.0}
    for origin, period in zip(origins, served, strict=True):
        best.setdefault(origin, max(best.values()) - update)
        best = {made: total + worth[made, period] for made, total in best.items()}
    return max(best.values())
