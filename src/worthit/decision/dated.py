"""The replay's verdicts on a dated task, and each option's gain period by period."""

from statistics import fmean

import numpy as np

from worthit.decision.advice.gathering import advice_for, period_rows
from worthit.decision.fared import fared
from worthit.decision.loss import Tariff
from worthit.decision.options import current_of, decision_of
from worthit.decision.verdicts import Contender, Judge
from worthit.policies.policy import Policy
from worthit.replay.choices import Choices
from worthit.replay.curve import FEWEST_PERIODS
from worthit.replay.lineage import Lineage
from worthit.replay.plan import Plan
from worthit.replay.study import looks_of
from worthit.scores.costs import Costs
from worthit.scores.gains import between, gain_row
from worthit.scores.guessing import Commonest, guessing
from worthit.scores.outcomes import by_share
from worthit.scores.results import (
    ChainShare,
    Decision,
    OptionRow,
    PeriodGain,
)
from worthit.scores.rows import Fared
from worthit.scores.scoreboard import Scale, Scoreboard
from worthit.stats.gain import Measure, mean_of
from worthit.study.periods import Period
from worthit.tasks.history import fresh_rows

_SHARES = 21


def dated_judge(plan: Plan, board: Scoreboard, costs: Costs, task: str) -> Judge:
    """Gather what the replay found of each of a dated task's options."""
    periods = plan.choices[task].judged

    def contender(policy: Policy) -> Contender:
        name = str(policy)
        return Contender(
            name,
            board.over(task, name, periods),
            costs.following(task, board.predictions.served[task, name], periods),
            policy.retrains,
            contender(policy.yardstick) if policy.yardstick else None,
            board.over(task, name, periods, "accuracy"),
            policy.model or policy.lineage,
            board.over(task, name, periods, "loss"),
            board.automated([(task, period) for period in periods], name),
        )

    choices, parts = (
        plan.choices[task],
        [board.histories[task].scored[period] for period in periods],
    )
    volume = plan.study.decision.predictions_per_period
    tariff = Tariff(
        plan.prices, _rows(plan, board, task) if volume is None else volume, len(periods)
    )
    settings = plan.study.decision.model_copy(
        update={"current": current_of(plan, choices.policies)}
    )
    weights = board.weights(task, "keep", periods)
    level = fmean(guessing(board, task, parts), weights) if parts else None
    return Judge(
        [contender(policy) for policy in choices.policies],
        settings,
        tariff,
        level,
        looks_of(plan.study),
    )


def _rows(plan: Plan, board: Scoreboard, task: str) -> float:
    """Return the rows that stand for a volume: of a recent period, or of a mean judged one."""
    if task in plan.trials:
        return period_rows(board.histories[task])
    sizes = [len(board.histories[task].scored[period]) for period in plan.choices[task].judged]
    return fmean(sizes) if sizes else 0


def _fared(plan: Plan, board: Scoreboard, task: str) -> Fared | None:
    history, served = board.histories[task], plan.choices[task].served
    scores = {p.index: m.mean for p in served if (m := board.measure(task, "keep", p))}
    weights = dict(zip((p.index for p in served), board.weights(task, "keep", served), strict=True))
    return fared(
        scores, {p.index: len(history.scored[p]) for p in served}, weights, plan.study.period
    )


def dated_decision(
    plan: Plan, board: Scoreboard, costs: Costs, task: str, choices: Choices
) -> Decision:
    history, judged = board.histories[task], choices.judged
    judge = dated_judge(plan, board, costs, task)
    whole = all(board.is_whole(task, str(policy)) for policy in choices.weighed)
    chains = {policy.lineage for policy in choices.policies if policy.yardstick}
    recent = judged[-(len(judged) // 3) :] if len(judged) >= 3 else []
    shown = [period for period in history.periods if not history.is_later(period)] + [
        *choices.served
    ]
    parts = [history.scored.get(period) or history.test[period] for period in shown]
    levels = guessing(board, task, parts).tolist() if parts else []
    advice = advice_for(plan, board, costs, task) if whole else None
    decision = decision_of(
        plan,
        judge,
        whole,
        sum(len(history.scored[period]) for period in judged),
        task=task,
        periods=[str(period) for period in judged],
        current=current_of(plan, choices.policies),
        unlearnt=Commonest(history, board).shows_no_learning(plan.baseline.name),
        guessing_by_period=dict(zip(map(str, shown), levels, strict=True)),
        fresh_rows=fresh_rows(history, max(judged, default=None)),
        advice=advice,
        periods_lacking=max(0, FEWEST_PERIODS - len(history.measured)) * (task in plan.in_service),
        fared=_fared(plan, board, task),
        recent_periods=[str(period) for period in recent],
        chains=[
            _share(
                board, task, plan.baseline.name, plan.lineages[lineage.control_of], lineage, judged
            )
            for lineage in plan.lineages.values()
            if lineage.control_of is not None and lineage.control_of in chains and judged
        ],
    )

    scales: list[Scale] = ["metric", "loss" if judge.tariff.by_errors else "metric"]

    def in_time(row: OptionRow) -> OptionRow:
        late = [
            between(board.over(task, row.name, recent, by), board.over(task, "keep", recent, by))
            for by in scales
        ]
        served = list(next(iter(board.predictions.served[task, row.name].values())).values())
        point, net = judge.tariff.point, None
        if late[1] and point is not None and row.cost is not None:
            net = late[1].gain * point - row.cost
        return row.model_copy(
            update={
                "by_period": _by_period(board, task, row.name, choices),
                "score": own.mean if (own := board.alone(task, row.name, judged)) else None,
                "model": served[-1].version.model.name if served else None,
                "recent": gain_row(late[0], judge.alpha) if late[0] else None,
                "recent_net": net,
                "loss_by_share": _loss_by_share(plan, board, task, row.name, judged),
            }
        )

    options = [in_time(row) for row in decision.options]
    return decision.model_copy(
        update={"options": options, "reason": decision.reason if judged else "history"}
    )


def _loss_by_share(
    plan: Plan, board: Scoreboard, task: str, option: str, periods: list[Period]
) -> list[float]:
    found, weights = board.outcomes([(task, period) for period in periods], option)
    if (review := plan.prices.review) is None or not any(each.risks.any() for each in found):
        return []
    losses = [by_share(outcome, review, np.linspace(0, 1, _SHARES)) for outcome in found]
    return list(np.average(losses, axis=0, weights=weights).tolist())


def _by_period(board: Scoreboard, task: str, option: str, choices: Choices) -> list[PeriodGain]:
    gains = []
    for when in choices.served:
        own = board.measure(task, option, when)
        if own is not None and (estimate := between(own, board.measure(task, "keep", when))):
            gain = gain_row(estimate).model_dump()
            gains.append(PeriodGain(**gain, period=str(when), score=own.mean))
    return gains


def _share(
    board: Scoreboard,
    task: str,
    baseline: str,
    chain: Lineage,
    control: Lineage,
    periods: list[Period],
) -> ChainShare:
    def following(lineage: Lineage) -> Measure | None:
        serving = [(lineage.at(when - 1), when) for when in periods]
        measures = [board.measure(task, m.name, when) if m else None for m, when in serving]
        return mean_of(measures)

    keep, first = (board.over(task, name, periods) for name in (baseline, chain.models[0].name))
    return ChainShare(
        chain=chain.name,
        first_round=gain_row(between(first, keep)),
        more_training=gain_row(between(following(control), first)),
        newer_text=gain_row(between(following(chain), following(control))),
    )
