"""The advice, as a pure function of the evidence, the model in service and the user's brief."""

import numpy as np

from worthit.decision.advice.choice import Brief, Field
from worthit.decision.advice.evidence import Evidence, Service
from worthit.decision.advice.fall import sudden_fall
from worthit.decision.advice.plans import Course, Plan, Planner
from worthit.decision.advice.reasons import (
    cause,
    curve_row,
    delay_cost,
    first_update,
    is_learnt,
    measured_lead,
    model_gain,
)
from worthit.decision.advice.record import FEWEST_ORIGINS, Hindsight, record
from worthit.decision.advice.rivalry import nearest_turn, rival_rows, stretches
from worthit.decision.advice.turning import break_evens, depends_on, price_axes, stale_before
from worthit.decision.fared import fared
from worthit.files.picks import RANDOM_BESIDE
from worthit.replay.curve import FEWEST_PERIODS
from worthit.scores.advice import Advice, Check, PriceMap, Routine, Step
from worthit.stats.unlabelled import labels_needed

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
    first_gain, first_net = first_update(field, plan, brief)
    missing = depends_on(field, brief)
    trained = next(m for m in (plan.model, service.model, *evidence.tracks) if m in evidence.tracks)
    own, fresh = forecast.scores_of(service), forecast.fresh(trained)
    stale = stale_before(field, brief)
    mine = own or forecast.fresh(service.model if service.model in evidence.tracks else trained)
    by_volume, fall = stretches(field, brief), sudden_fall(forecast, service)
    return Advice(
        **dict(_routine(field, course, brief)),
        gain=gain,
        low=low,
        high=high,
        ground=ground,
        unchanged=course is base,
        against="keep" if base.plan.first is None else "current",
        current=None if base.plan.first is None else str(brief.current),
        in_service=service.model,
        last_trained=evidence.name(service.last_trained),
        assumed=assumed and service.ages,
        ages=service.ages,
        older_than_file=service.ages and service.last_trained < min(evidence.labels),
        horizon=horizon,
        labelled_until=evidence.name(evidence.last),
        metric=metric,
        learnt=is_learnt(forecast),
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
        model_gain=model_gain(field.planner, plan),
        first_gain=first_gain,
        first_net=first_net,
        stale_before=None if stale is None else evidence.name(stale),
        depends_on=missing,
        break_even=break_evens(field, brief, missing),
        check=_check(evidence, plan, brief, soon=fall is not None),
        lead=measured_lead(field.planner, plan, trained),
        fared=fared(mine, evidence.scored, evidence.weights, evidence.unit),
        fall=fall,
        curve=curve_row(forecast, trained),
        cause=cause(forecast, trained, brief.rules.min_gain),
        record=record(evidence, trained, brief),
        past=[
            Step(period=evidence.name(period), unchanged=own.get(period), updated=fresh.get(period))
            for period in sorted({*own, *fresh})
        ],
        forecast=_steps(evidence, course, base, half),
        price_map=_price_map(field, brief),
        delay=delay_cost(field, brief),
        rivals=rival_rows(field, brief),
        by_volume=by_volume,
        turns_at=nearest_turn(by_volume, tariff.volume),
    )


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
        next_update=None if plan.first is None else evidence.name(due),
        labels=plan.labels,
        every=plan.every,
        model=plan.model,
        option=option,
        train_with=train_with,
        labeller=plan.labeller,
    )


def _check(evidence: Evidence, plan: Plan, brief: Brief, soon: bool) -> Check | None:
    hard = bool(plan.variant and plan.variant.policy.picks_hard_rows)
    rows, price = evidence.period_rows, brief.prices.label
    if plan.labels >= min(rows, RANDOM_BESIDE) and not (hard or plan.labeller):
        return None
    labels = min(rows, RANDOM_BESIDE) if hard else labels_needed(rows)
    period = evidence.start + (1 if hard or soon else max(1, brief.horizon // _CHECKS))
    cost = None if price is None else labels * price
    return Check(period=evidence.name(period), labels=labels, cost=cost, recurring=hard)


def _steps(evidence: Evidence, course: Course, base: Course, half: float | None) -> list[Step]:
    """Return the horizon period by period. The range is shared out as the gain is."""
    sizes = np.abs(course.scores - base.scores) + 1e-9
    widths = (half or 0) * sizes / sizes.mean()
    lines = np.clip(
        [base.scores, course.scores, course.scores - widths, course.scores + widths], 0, 100
    )
    return [
        Step(
            period=evidence.name(evidence.start + 1 + step),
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
