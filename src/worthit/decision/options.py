"""An option's row of the results: its verdict, with the figures and the remarks behind it."""

import math
from typing import Any

from worthit.decision.verdicts import Contest, Evidence, Judge
from worthit.scores.gains import between, gain_row
from worthit.scores.results import Gain, OptionRow, Settle, Verdict

NO_GAIN = Gain(gain=0.0, low=0.0, high=0.0)


def option_row(judge: Judge, option: Evidence, test_labels: int | None) -> OptionRow:
    contests, effort = judge.contests(option, judge.keep), option.effort
    verdict, note = _standing(judge, option, contests)

    def against(rival: Evidence, accuracy: bool = False) -> Gain:
        ours, theirs = (each.accuracy if accuracy else each.measure for each in (option, rival))
        return NO_GAIN if ours and rival is option else gain_row(between(ours, theirs), judge.alpha)

    gain, accuracy = against(judge.keep), against(judge.keep, accuracy=True)
    rivals = [other for other in judge.options if _dominates(judge, other, option)]
    return OptionRow(
        **gain.model_dump(),
        name=option.name,
        extra_kg=effort.carbon.kg,
        labels=effort.labels,
        verdict=verdict,
        score=option.measure.mean if option.measure else None,
        bar=contests[0].bar or 0,
        methods=sorted(effort.carbon.methods),
        frontier=option.measure is not None and not rivals,
        beaten_by=max(rivals, key=judge.net).name if rivals else None,
        against_adapt_once=against(option.yardstick) if option.yardstick else None,
        against_current=(
            None if judge.present in (judge.keep, option) else judge.verdict(option, judge.present)
        ),
        note=note,
        seeds=option.measure.count if option.measure else None,
        updates=effort.updates,
        updated=effort.updated,
        hours=None if effort.carbon.kg is None else effort.carbon.hours,
        accuracy=None if accuracy.gain is None else accuracy,
        beats_guessing=judge.beats_guessing(option),
        **_money(judge, option, accuracy if judge.tariff.by_accuracy else gain),
        **(_doubt(judge, contests, test_labels) if verdict == "inconclusive" else {}),
    )


def _standing(
    judge: Judge, option: Evidence, contests: list[Contest]
) -> tuple[Verdict, str | None]:
    verdict, estimates = judge.verdict(option, judge.keep), [each.estimate for each in contests]
    if None in estimates:
        unknown = "accuracy" if option.measure and judge.tariff.by_accuracy else "scores"
        return (
            verdict,
            f"There {'are' if unknown == 'scores' else 'is'} no {unknown} to judge it on.",
        )
    if not all(estimate.complete for estimate in estimates if estimate):
        return verdict, "One seed gives no verdict, since the noise of seeds is unknown."
    if option is judge.keep:
        return "not worth it", None  # as an update, by the same rule: it gains nothing on itself
    if verdict == "inconclusive" and not contests[0].priced:
        return verdict, "Its carbon is unknown, so its bar cannot be set."
    if verdict != "worth it" and contests[0].verdict(judge.alpha) == "worth it":
        if judge.beats_guessing(option) is False:
            return verdict, "It beats keep, but is no better than guessing."
        return verdict, "It beats keep, but is not shown to beat adapting once by enough."
    return verdict, None


def _money(judge: Judge, option: Evidence, gain: Gain) -> dict[str, Any]:
    tariff = judge.tariff
    cost, point = tariff.cost(option.effort) if tariff.is_set else None, tariff.point
    if cost is None or point is None or gain.gain is None:
        return {"cost": cost}
    ends = {"net": gain.gain, "net_low": gain.low, "net_high": gain.high}
    nets = {name: end * point - cost for name, end in ends.items() if end is not None}
    return {"cost": cost, "benefit": gain.gain * point, **nets}


def _doubt(judge: Judge, contests: list[Contest], test_labels: int | None) -> dict[str, Any]:
    """Which noise keeps a verdict open, and the seeds that would settle it if any surely would."""
    unsettled = [each for each in contests if each.verdict(judge.alpha) == "inconclusive"]
    known = [
        (c.estimate, c.bar) for c in unsettled if c.estimate and c.priced and c.bar is not None
    ]
    if not known or len(known) < len(unsettled):
        return {}
    of_seeds, of_rows = known[0][0].noise(judge.alpha)
    needs = [estimate.seeds_to_settle(bar, judge.alpha) for estimate, bar in known]
    settle = None
    if None not in needs:
        settle = Settle(seeds=max(filter(None, needs)), test_labels=test_labels, seeds_alone=True)
    by_seeds = settle or of_seeds > of_rows or not known[0][0].complete
    return {"doubt": "seeds" if by_seeds else "rows", "settle": settle}


def _dominates(judge: Judge, other: Evidence, option: Evidence) -> bool:
    """It gains at least as much for no more labels and updates, and is better in something."""

    def merits(each: Evidence) -> tuple[float, ...]:
        measure = each.accuracy if judge.tariff.by_accuracy else each.measure
        return (measure.mean if measure else -math.inf, *(-part for part in each.rank))

    ours, theirs = merits(option), merits(other)
    # Our own compute decides only where it has a price, or where nothing else is spent.
    prices = judge.tariff.prices
    compared = 4 if option.effort.labels and not (prices.hour or prices.kg) else None
    no_worse = all(a >= b for a, b in zip(theirs[:compared], ours, strict=False))
    return option.measure is not None and no_worse and theirs > ours
