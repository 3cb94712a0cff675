"""Where the advice would turn: at another age of the model, another price or another volume."""

import math
from dataclasses import replace

import numpy as np

from worthit.decision.advice.choice import Brief, Field
from worthit.decision.advice.evidence import Evidence, Service
from worthit.decision.advice.forecast import Forecast
from worthit.decision.advice.plans import Planner
from worthit.scores.advice import Figure

_HUGE = 1e15
_STEPS = (0.03, 0.1, 0.3, 1, 3, 10, 30)  # times a price, along an axis of the map


def stale_before(field: Field, brief: Brief) -> int | None:
    """Return the period before which a model must have last learnt for an update now to pay."""
    planner = field.planner
    evidence, service = planner.evidence, planner.service
    now = field.choose(brief)[0].plan.first == 0
    if service.model in evidence.standing:
        return evidence.now + 1 if now else None

    def pays(since: int) -> bool:
        other = replace(service, last_trained=since, scores=None)
        rival = Field(Planner(planner.forecast, other, brief.horizon), brief.current)
        return rival.choose(brief)[0].plan.first == 0

    # Outwards from the model's own age, so that the two never disagree.
    since = min(service.last_trained, evidence.now)
    periods = [*evidence.scored, *range(evidence.last + 1, evidence.now + 1)]
    if now:
        newer = [period for period in periods if period > since]
        return next((period for period in newer if not pays(period)), evidence.now + 1)
    older = [period for period in reversed(periods) if period < since]
    return (
        next((period + 1 for period in older if pays(period)), None)
        if older and pays(older[-1])
        else None
    )


def turns_on_luck(evidence: Evidence, service: Service, brief: Brief) -> bool:
    """Whether to retrain now would differ, had the seeds of two fits fallen otherwise."""
    forecast, now = Forecast(evidence), set()
    reach = 2 * math.sqrt(2) * max(track.luck for track in evidence.tracks.values())
    if service.model in evidence.tracks and service.last_trained >= evidence.now:
        reach *= len(evidence.tracks) > 1  # it is the very fit that an update now would make
    for luck in (-reach, reach):
        planner = Planner(forecast, replace(service, luck=luck), brief.horizon)
        now.add(Field(planner, brief.current).choose(brief)[0].plan.first == 0)
    return len(now) > 1


def depends_on(field: Field, brief: Brief) -> list[Figure]:
    """Return the figures that were not given, and at some value would bring another plan."""
    prices, chosen = brief.prices, field.choose(brief)[0]
    if brief.tariff(field.rows).point is None:
        return []

    def turns(**figures: float) -> bool:
        return field.choose(brief.priced(**figures))[0] is not chosen

    found: list[Figure] = []
    if prices.label is None and turns(label=_HUGE):
        found.append("label")
    if prices.update is None and turns(update=_HUGE):
        found.append("update")
    by_volume = prices.error is not None or bool(prices.predictions)
    unknown = by_volume and brief.rules.predictions_per_period is None
    if unknown and (found or turns(volume=0) or turns(volume=_HUGE)):
        found.insert(0, "volume")
    return found


def break_evens(field: Field, brief: Brief, figures: list[Figure]) -> dict[Figure, float]:
    """Return the least volume, or the highest price, at which some plan beats no update at all."""
    tariff, costs = brief.tariff(field.rows), field.costs(brief)
    alone = int(np.argmin(field.updates))
    gains, costs = field.gains - field.gains[alone], costs - costs[alone]
    nets, found = gains * (tariff.point or 0) - costs, dict[Figure, float]()
    gaining, updating, labelling = gains > 1e-9, field.updates > 0, field.labels > 0
    fixed, one = (field.costs(brief.priced(volume=volume)) for volume in (0, 1))
    each = gains * (brief.prices.error or 0) / 100 - (one - fixed) + (one - fixed)[alone]
    if "volume" in figures and (gaining := gaining & (each > 0)).any():
        found["volume"] = float(((fixed - fixed[alone])[gaining] / each[gaining]).min())
    if "update" in figures:
        found["update"] = float((nets[updating] / field.updates[updating]).max() * brief.horizon)
    if "label" in figures and labelling.any():
        # Against the best that can be done on the labels in hand.
        spare = nets[labelling] - nets[~labelling].max()
        found["label"] = float((spare / field.labels[labelling]).max() * brief.horizon)
    return {figure: value for figure, value in found.items() if value > 0}


def price_axes(field: Field, brief: Brief) -> tuple[list[float], list[float]] | None:
    """Return prices of a label and of an update around the user's, or around their break-evens."""
    if brief.tariff(field.rows).point is None:
        return None
    limits = break_evens(field, brief.priced(label=0, update=0), ["label", "update"])

    def axis(given: float | None, figure: Figure) -> list[float]:
        middle = given or float(f"{limits.get(figure, 10) / 10:.1g}")
        return [0, *(middle if step == 1 else float(f"{middle * step:.2g}") for step in _STEPS)]

    return axis(brief.prices.label, "label"), axis(brief.prices.update, "update")
