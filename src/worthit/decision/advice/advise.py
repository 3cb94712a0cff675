"""The advice, as a pure function of the evidence, the model in service and the user's brief."""

import math
from dataclasses import replace

import numpy as np

from worthit.decision.advice.choice import Brief, Field
from worthit.decision.advice.evidence import Evidence, Service
from worthit.decision.advice.forecast import Forecast
from worthit.decision.advice.plans import Course, Plan, Planner
from worthit.decision.advice.record import FEWEST_ORIGINS, Hindsight, record
from worthit.decision.advice.rivalry import nearest_turn, rival_rows, stretches
from worthit.decision.advice.turning import break_evens, depends_on, price_axes, stale_before
from worthit.decision.fared import fared
from worthit.files.picks import RANDOM_BESIDE
from worthit.replay.curve import FEWEST_PERIODS
from worthit.scores.advice import Advice, Cause, Check, CurveRow, Delay, PriceMap, Routine, Step
from worthit.stats.unlabelled import labels_needed
from worthit.study.periods import Period

_EXPLAINED = 0.5  # under which the curve names no cause
_CHECKS = 4  # in a horizon, for a plan that buys too few labels to see a change


def advise(
    evidence: Evidence, service: Service, brief: Brief, assumed: bool = False, metric: str = ""
) -> Advice:
    past, horizon = Hindsight(evidence), brief.horizon
    forecast, tariff = past.today, brief.tariff(evidence.period_rows)
    field = Field(Planner(forecast, service, horizon), brief.current)
    (course, ground), base = field.choose(brief), field.unchanged
    plan, costs, point = course.plan, field.costs(brief), tariff.point

    def net(gain: float | None, cost: float) -> float | None:
        return None if point is None or gain is None else gain * point - cost

    gain, cost = course.score - base.score, float(costs[field.courses.index(course)] - costs[0])
    half = 0.0 if len(past.origins(FEWEST_PERIODS - 1)) >= FEWEST_ORIGINS else None
    if course is not base:
        half = past.half_width(
            (base if plan.first is None else course).plan, service, horizon, gain
        )
    low, high = (None, None) if half is None else (gain - half, gain + half)
    carbon = course.effort.carbon + base.effort.carbon * -1
    first_gain = first_net = None
    if plan.first == 0 and plan.labels and base.plan.first is None:
        once = field.planner.follow(replace(plan, every=None, labels=0))
        first_gain = once.score - base.score
        first_net = net(first_gain, (tariff.cost(once.effort) or 0) - float(costs[0]))
        if (first_gain if first_net is None else first_net) <= 0:  # it pays only with the rest
            first_gain = first_net = None
    missing = depends_on(field, brief)
    trained = next(m for m in (plan.model, service.model, *evidence.tracks) if m in evidence.tracks)
    own, fresh = forecast.scores_of(service), forecast.fresh(trained)
    theirs = evidence.standing[plan.model].scores if plan.model in evidence.standing else fresh
    leads = {period: theirs[period] - own[period] for period in own.keys() & theirs.keys()}
    lead = evidence.recent(leads).gain + (
        field.planner.lead(plan.variant) if plan.variant and not plan.labeller else 0
    )
    curve, stale = forecast.curve(trained), stale_before(field, brief)
    in_hand = curve.effective(evidence.in_hand(evidence.now), evidence.now + 1)
    mine = own or forecast.fresh(service.model if service.model in evidence.tracks else trained)
    by_volume = stretches(field, brief)
    return Advice(
        **dict(_routine(field, course, brief)),
        gain=gain,
        low=low,
        high=high,
        ground=ground,
        unchanged=course is base,
        against="keep" if base.plan.first is None else "current",
        in_service=service.model,
        last_trained=_name(evidence, service.last_trained),
        assumed=assumed and service.ages,
        ages=service.ages,
        older_than_file=service.ages and service.last_trained < min(evidence.labels),
        horizon=horizon,
        labelled_until=_name(evidence, evidence.last),
        metric=metric,
        learnt=_is_learnt(forecast),
        bought=course.effort.labels - base.effort.labels,
        updates=course.effort.updates - base.effort.updates,
        kwh=carbon.kwh,
        kg=carbon.kg,
        methods=sorted(carbon.methods),
        cost=cost if tariff.is_set else None,
        benefit=net(gain, 0),
        net=net(gain, cost),
        net_low=net(low, cost),
        net_high=net(high, cost),
        sure=None if low is None else (low if point is None else low * point - cost) > 0,
        model_gain=_model_gain(field.planner, plan),
        first_gain=first_gain,
        first_net=first_net,
        stale_before=None if stale is None else _name(evidence, stale),
        depends_on=missing,
        break_even=break_evens(field, brief, missing),
        check=_check(evidence, plan, brief),
        lead=lead if leads else None,
        fared=fared(mine, evidence.scored, evidence.weights, evidence.unit),
        curve=CurveRow(
            half_life=curve.half_life,
            doubling=float(curve.points(2 * in_hand) - curve.points(in_hand)),
            explained=curve.explained,
        ),
        cause=_cause(forecast, trained, brief.rules.min_gain),
        record=record(evidence, trained, brief),
        past=[
            Step(
                period=_name(evidence, period), unchanged=own.get(period), updated=fresh.get(period)
            )
            for period in sorted({*own, *fresh})
        ],
        forecast=_steps(evidence, course, base, half),
        price_map=_price_map(field, brief),
        delay=_delay(field, brief),
        rivals=rival_rows(field, brief),
        by_volume=by_volume,
        turns_at=nearest_turn(by_volume, tariff.volume),
    )


def _name(evidence: Evidence, period: int) -> str:
    return str(Period(evidence.unit, period))


def _routine(field: Field, course: Course, brief: Brief) -> Routine:
    plan, planner, evidence = course.plan, field.planner, field.planner.evidence
    option = train_with = None
    if plan.model in evidence.tracks or plan.variant:
        method = planner.policy_of(plan, None)
        if plan.first is None:  # an export then renews the model as it was trained
            method = planner.service.method.routine(method.model, None)
        train_with = str(method.without("choice"))
    if course is field.unchanged and plan.first is not None:
        option = str(brief.current)
    elif plan.every:
        every_row = plan.labels == evidence.period_rows and not plan.variant
        as_replayed = plan.variant and plan.variant.policy.budget
        labels = None if every_row or (plan.variant and not as_replayed) else plan.labels
        option = str(planner.policy_of(plan, labels, plan.every))
    due = evidence.start + plan.first if plan.first else evidence.now
    return Routine(
        retrain_now=plan.first == 0,
        next_update=None if plan.first is None else _name(evidence, due),
        labels=plan.labels,
        every=plan.every,
        model=plan.model,
        option=option,
        train_with=train_with,
        labeller=plan.labeller,
    )


def _delay(field: Field, brief: Brief) -> Delay | None:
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
        known_by=_name(evidence, evidence.now),
        periods=evidence.arrivals.lag,
        gain=max(0.0, gain),
        net=None if net is None else max(0.0, net),
    )


def _model_gain(planner: Planner, plan: Plan) -> float:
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


def _is_learnt(forecast: Forecast) -> bool:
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


def _check(evidence: Evidence, plan: Plan, brief: Brief) -> Check | None:
    hard = bool(plan.variant and plan.variant.policy.picks_hard_rows)
    rows, price = evidence.period_rows, brief.prices.label
    if plan.labels >= min(rows, RANDOM_BESIDE) and not (hard or plan.labeller):
        return None
    labels = min(rows, RANDOM_BESIDE) if hard else labels_needed(rows)
    period = evidence.start + (1 if hard else max(1, brief.horizon // _CHECKS))
    cost = None if price is None else labels * price
    return Check(period=_name(evidence, period), labels=labels, cost=cost, recurring=hard)


def _cause(forecast: Forecast, model: str, min_gain: float) -> Cause | None:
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


def _steps(evidence: Evidence, course: Course, base: Course, half: float | None) -> list[Step]:
    """Return the horizon period by period. The range is shared out as the gain is."""
    sizes = np.abs(course.scores - base.scores) + 1e-9
    widths = (half or 0) * sizes / sizes.mean()
    lines = np.clip(
        [base.scores, course.scores, course.scores - widths, course.scores + widths], 0, 100
    )
    return [
        Step(
            period=_name(evidence, evidence.start + 1 + step),
            unchanged=unchanged,
            updated=updated,
            low=None if half is None else low,
            high=None if half is None else high,
        )
        for step, (unchanged, updated, low, high) in enumerate(lines.T.tolist())
    ]


def _price_map(field: Field, brief: Brief) -> PriceMap | None:
    if (axes := price_axes(field, brief)) is None:
        return None
    labels, updates = axes
    chosen = [
        [_routine(field, field.choose(brief.priced(label=x, update=y))[0], brief) for x in labels]
        for y in updates
    ]
    plans = list(dict.fromkeys(routine for row in chosen for routine in row))
    cells = [[plans.index(routine) for routine in row] for row in chosen]
    return PriceMap(label=labels, update=updates, cells=cells, plans=plans)
