"""What the advice makes of other models' answers: serve with them, let them label, or neither."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from worthit.decision.advice.choice import Brief, Field
from worthit.decision.advice.evidence import Rival, noise_of
from worthit.decision.advice.plans import Plan
from worthit.scores.advice import RivalRow, Stretch, Use
from worthit.study.periods import Period

_VOLUMES = np.logspace(0, 10, 81)
_HALVINGS = 20


def use_of(plan: Plan, rivals: Mapping[str, Rival]) -> tuple[Use, str | None]:
    """Return how a plan uses a rival, and which one."""
    if plan.model in rivals:
        return "serve", plan.model
    return ("label", plan.labeller) if plan.labeller else ("neither", None)


def stretches(field: Field, brief: Brief) -> list[Stretch]:
    """Return the advised use at every volume, from the lowest. It takes a price on gains."""
    rivals = field.planner.evidence.rivals
    if not rivals or brief.tariff(field.rows).point is None:
        return []

    def use(volume: float) -> tuple[Use, str | None]:
        return use_of(field.choose(brief.priced(volume=volume))[0].plan, rivals)

    found, low = [(0.0, use(1))], 1.0
    for high in _VOLUMES.tolist():
        while use(high) != found[-1][1]:
            turn = high
            for _ in range(_HALVINGS):
                middle = math.sqrt(low * turn)
                low, turn = (middle, turn) if use(middle) == found[-1][1] else (low, middle)
            found.append((low := turn, use(turn)))
        low = high
    return [Stretch(above=int(volume), use=how, model=model) for volume, (how, model) in found]


def nearest_turn(found: list[Stretch], volume: float) -> int | None:
    """Return the volume nearest to this one at which the use changes."""
    turns = [each.above for each in found[1:]]
    return min(turns, key=lambda turn: abs(math.log(max(turn, 1) / max(volume, 1))), default=None)


def rival_rows(field: Field, brief: Brief) -> list[RivalRow]:
    forecast, evidence = field.planner.forecast, field.planner.evidence
    fresh, rows = forecast.fresh(forecast.reference), []
    for name, rival in evidence.rivals.items():
        leads = evidence.standing[name].leads(fresh) if name in evidence.standing else {}
        lead = evidence.recent(leads) if leads else None
        last = max(leads, default=evidence.last)
        rows.append(
            RivalRow(
                model=name,
                against=forecast.reference,
                lead=lead.gain if lead else None,
                # Periods that were pooled share their rows.
                error=max(lead.error, noise_of(rival.answered)) if lead else None,
                answered=rival.answered,
                until=str(Period(evidence.unit, last)) if last < max(evidence.scored) else None,
                break_even=_break_even(field, brief, name),
                price=brief.prices.predictions.get(name),
                kg=rival.carbon.kg,
            )
        )
    return rows


def _break_even(field: Field, brief: Brief, model: str) -> float | None:
    """Return the price of an answer above which no plan uses a rival that has no price."""
    point, prices = brief.tariff(field.rows).point, brief.prices
    if point is None or model in prices.predictions:
        return None
    priced = prices.model_copy(update={"predictions": {**prices.predictions, model: 1}})
    costs = field.costs(brief)
    answers = field.costs(replace(brief, prices=priced)) - costs
    nets, using = field.gains * point - costs, answers > 0
    if not using.any() or using.all():
        return None
    highest = float(((nets[using] - nets[~using].max()) / answers[using]).max())
    return highest if highest > 0 else None
