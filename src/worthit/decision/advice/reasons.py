"""Where a plan's gain comes from, and how much of it has been seen."""

import math
from dataclasses import replace

from worthit.decision.advice.choice import Brief, Field
from worthit.decision.advice.evidence import Service
from worthit.decision.advice.forecast import Forecast
from worthit.decision.advice.plans import Plan, Planner
from worthit.scores.advice import Cause, CurveRow, Delay

_EXPLAINED = 0.5  # under which the curve names no cause


def first_update(field: Field, plan: Plan, brief: Brief) -> tuple[float | None, float | None]:
    """Return the gain and the net of a routine's first update, if that is now and pays alone."""
    base, tariff = field.unchanged, brief.tariff(field.rows)
    if plan.first != 0 or not plan.labels or base.plan.first is not None:
        return None, None
    once = field.planner.follow(replace(plan, every=None, labels=0))
    gain, cost = once.score - base.score, (tariff.cost(once.effort) or 0) - field.costs(brief)[0]
    net = None if tariff.point is None else gain * tariff.point - float(cost)
    return (gain, net) if (gain if net is None else net) > 0 else (None, None)


def measured_lead(planner: Planner, plan: Plan, trained: str) -> float | None:
    """Return how far the plan's model, freshly trained, was lately ahead of the one in service."""
    forecast, evidence, service = planner.forecast, planner.evidence, planner.service
    own, standing = forecast.scores_of(service), evidence.standing.get(plan.model)
    # A model that is never retrained, and stays, is compared with one that could replace it.
    theirs = (
        standing.scores if standing and plan.model != service.model else forecast.fresh(trained)
    )
    periods = own.keys() & theirs.keys()
    terms = plan.variant if plan.variant and not plan.labeller else None
    if plan.model == service.model == trained and not terms:
        # On the first period after its training, the model in service is the fresh fit itself.
        later = [period for period in evidence.scored if period > service.last_trained]
        periods = periods if len(later) > 1 else set()
    if not periods:
        return None
    lead = evidence.recent({period: theirs[period] - own[period] for period in periods}).gain
    return lead + (planner.lead(terms) if terms else 0)


def curve_row(forecast: Forecast, model: str) -> CurveRow:
    evidence, curve = forecast.evidence, forecast.curve(model)
    in_hand = curve.effective(evidence.in_hand(evidence.now), evidence.now + 1)
    doubling = float(curve.points(2 * in_hand) - curve.points(in_hand))
    return CurveRow(half_life=curve.half_life, doubling=doubling, explained=curve.explained)


def model_gain(planner: Planner, plan: Plan) -> float:
    """Return what the plan's model would gain over the one in service, were it as old."""
    service, forecast, horizon = planner.service, planner.forecast, planner.horizon
    if plan.model == service.model:
        return 0.0
    if plan.model in planner.evidence.standing:
        theirs = forecast.standing(planner.evidence.standing[plan.model], horizon)
    else:
        since = service.last_trained if service.ages else planner.evidence.now
        theirs = forecast.alone(Service(plan.model, since), horizon)
    return float((theirs - forecast.alone(service, horizon)).mean())


def delay_cost(field: Field, brief: Brief) -> Delay | None:
    """Return what the best plan would bring beyond the best one now, were labels known at once."""
    planner, evidence = field.planner, field.planner.evidence
    if evidence.arrivals is None:
        return None
    forecast = planner.forecast.with_halves()
    prompt, field = (
        Field(Planner(forecast, planner.service, brief.horizon, at_once), brief.current)
        for at_once in (True, False)
    )
    (best, _), (course, _) = prompt.choose(brief), field.choose(brief)
    gain, tariff = best.score - course.score, brief.tariff(field.rows)
    costs = (
        each.costs(brief)[each.courses.index(c)] for each, c in ((prompt, best), (field, course))
    )
    net = None if tariff.point is None else gain * tariff.point - float(next(costs) - next(costs))
    return Delay(
        known_by=evidence.name(evidence.now),
        periods=evidence.arrivals.lag,
        gain=max(0.0, gain),
        net=None if net is None else max(0.0, net),
    )


def is_learnt(forecast: Forecast) -> bool:
    """Whether some model, freshly trained or not, has clearly beaten guessing in some period."""
    evidence = forecast.evidence
    scores = [
        *map(forecast.fresh, evidence.tracks),
        *(s.scores for s in evidence.standing.values()),
    ]
    return not evidence.guessing or any(
        own[period] - level > 200 * math.sqrt(0.25 / evidence.scored[period])
        for own in scores
        for period, level in evidence.guessing.items()
        if period in own
    )


def cause(forecast: Forecast, model: str, min_gain: float) -> Cause | None:
    """Split what a fit on all labels gains over one on the first third into number and age."""
    evidence, curve = forecast.evidence, forecast.curves[model]
    periods = sorted(evidence.scored)
    old, new = (evidence.in_hand(until) for until in (periods[len(periods) // 3], evidence.last))
    effective = curve.effective(old, evidence.last + 1)
    total = curve.at(new, evidence.last + 1) - curve.points(effective)
    if curve.explained < _EXPLAINED or total <= max(min_gain, 1e-9):
        return None
    more = effective * sum(new.values()) / sum(old.values())
    share = (curve.points(more) - curve.points(effective)) / total
    return "labels" if share > 2 / 3 else "age" if share < 1 / 3 else "both"
