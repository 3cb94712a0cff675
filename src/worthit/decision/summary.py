"""What every decision holds, whether or not its task has dates."""

from typing import Any

from worthit.decision.options import option_row
from worthit.decision.verdicts import Judge
from worthit.policies.policy import Policy
from worthit.replay.plan import Plan
from worthit.scores.results import (
    Decision,
    PricesRow,
)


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
        cheapest=cheapest[0].name if cheapest else None,
        prices=PricesRow(**plan.study.prices.model_dump()) if judge.tariff.is_set else None,
        volume=judge.tariff.volume,
        volume_assumed=plan.study.decision.predictions_per_period is None,
        **fields,
    )
