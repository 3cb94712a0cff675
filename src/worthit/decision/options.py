"""A judge's verdicts as rows of the results, with the figures and the remarks behind them."""

import math
from typing import Any

from worthit.decision.verdicts import Contender, Contest, Judge
from worthit.policies.policy import Policy
from worthit.replay.plan import Plan
from worthit.scores.gains import between, gain_row
from worthit.scores.results import Decision, Gain, OptionRow, PricesRow, Settle, Verdict

NO_GAIN = Gain(gain=0.0, low=0.0, high=0.0)


def current_of(plan: Plan, policies: list[Policy]) -> str | None:
    return str(plan.current) if plan.current in policies else None


def decision_of(
    plan: Plan, judge: Judge, whole: bool, test_labels: int | None, **fields: Any
) -> Decision:
    recommended, reason = judge.recommend(whole)
    rows = [option_row(judge, option, test_labels) for option in judge.options]
    worth = [
        (row, option)
        for row, option in zip(rows, judge.options, strict=True)
        if option is not judge.present and (row.against_current or row.verdict) == "worth it"
    ]
    cheapest = min(worth, key=lambda pair: (pair[0].cost or 0, pair[1].rank), default=None)
    known = [row.beats_guessing for row in rows]
    return Decision(
        recommended=recommended,
        options=rows,
        reason=reason,
        min_gain=plan.study.decision.min_gain,
        test_labels=test_labels,
        learnt=any(beats is not False for beats in known),
        guessing=judge.guessing,
        keep_accuracy=judge.keep.accuracy.mean if judge.keep.accuracy else None,
        mean_error=plan.prices.error if plan.by_loss else None,
        cheapest=cheapest[0].name if cheapest else None,
        prices=PricesRow(**plan.study.prices.model_dump()) if judge.tariff.is_set else None,
        volume=judge.tariff.volume,
        volume_assumed=plan.study.decision.predictions_per_period is None,
        **fields,
    )


def option_row(judge: Judge, option: Contender, test_labels: int | None) -> OptionRow:
    contests, effort = judge.contests(option, judge.keep), option.effort
    verdict, note = _standing(judge, option, contests)

    def against(rival: Contender, scale: str = "measure") -> Gain:
        ours, theirs = (getattr(each, scale) for each in (option, rival))
        return NO_GAIN if ours and rival is option else gain_row(between(ours, theirs), judge.alpha)

    gain, accuracy = against(judge.keep), against(judge.keep, "accuracy")
    error = judge.tariff.prices.error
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
        automated=option.automated,
        loss=error * (1 - option.loss.mean / 100) if option.loss and error is not None else None,
        **_money(judge, option, against(judge.keep, "loss") if judge.tariff.by_errors else gain),
        **(_doubt(judge, contests, test_labels) if verdict == "inconclusive" else {}),
    )


def _standing(
    judge: Judge, option: Contender, contests: list[Contest]
) -> tuple[Verdict, str | None]:
    verdict, estimates = judge.verdict(option, judge.keep), [each.estimate for each in contests]
    if None in estimates:
        unknown = "accuracy" if option.measure and judge.tariff.by_errors else "scores"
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


def _money(judge: Judge, option: Contender, gain: Gain) -> dict[str, Any]:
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
        settle = Settle(seeds=max(filter(None, needs)), test_labels=test_labels)
    by_seeds = settle or of_seeds > of_rows or not known[0][0].complete
    return {"doubt": "seeds" if by_seeds else "rows", "settle": settle}


def _dominates(judge: Judge, other: Contender, option: Contender) -> bool:
    """It gains at least as much for no more labels and updates, and is better in something."""

    def merits(each: Contender) -> tuple[float, ...]:
        measure = each.loss if judge.tariff.by_errors else each.measure
        return (measure.mean if measure else -math.inf, *(-part for part in each.rank))

    ours, theirs = merits(option), merits(other)
    # Our own compute decides only where it has a price, or where nothing else is spent.
    prices = judge.tariff.prices
    compared = 4 if option.effort.labels and not (prices.hour or prices.kg) else None
    no_worse = all(a >= b for a, b in zip(theirs[:compared], ours, strict=False))
    fees = [judge.tariff.fees(each.effort.serves, each.effort.answers) for each in (other, option)]
    # A labeller's labels are effort too, even where they have no price.
    answers = [sum(each.effort.answers.values()) for each in (other, option)]
    no_worse = no_worse and bool(fees[0] <= fees[1]) and answers[0] <= answers[1]
    return option.measure is not None and no_worse and theirs > ours
