"""Gathers the evidence on each task's options, and has it judged."""

from worthit.decision.verdicts import Evidence, Judge
from worthit.policies.policy import Policy
from worthit.replay.choices import Scope
from worthit.replay.lineage import Lineage
from worthit.replay.plan import Plan
from worthit.scores.costs import Costs
from worthit.scores.gains import between, gain_row
from worthit.scores.guessing import Guess
from worthit.scores.results import AVERAGE, ChainShare, Decision, PeriodGain
from worthit.scores.scoreboard import Scoreboard
from worthit.stats.gain import Measure, mean_of
from worthit.study.periods import Period


def decisions(plan: Plan, board: Scoreboard, costs: Costs) -> list[Decision]:
    found = [_dated(plan, board, costs, task, scope) for task, scope in plan.scopes.items()]
    undated = [name for name in board.parts_of(AVERAGE) if name not in plan.scopes]
    return [*found, _undated(plan, board, costs, undated)] if plan.undated_policies else found


def _current(plan: Plan, policies: list[Policy]) -> str | None:
    return str(plan.current) if plan.current in policies else None


def _dated(plan: Plan, board: Scoreboard, costs: Costs, task: str, scope: Scope) -> Decision:
    def evidence(policy: Policy) -> Evidence:
        return Evidence(
            str(policy),
            board.over(task, str(policy), scope.judged),
            costs.following(task, str(policy), len(scope.judged)),
            policy.retrains,
            evidence(policy.yardstick) if policy.yardstick else None,
        )

    test_labels, current = (
        sum(board.examples(task, p) for p in scope.judged),
        _current(plan, scope.policies),
    )
    settings = plan.study.decision.model_copy(update={"current": current})
    judge = Judge([evidence(policy) for policy in scope.policies], settings, test_labels)
    names = [str(policy) for policy in (*scope.policies, *scope.yardsticks)]
    recommended, reason = judge.recommend(all(board.is_whole(task, name) for name in names))
    chains = {policy.lineage for policy in scope.policies if policy.yardstick}
    return Decision(
        task=task,
        periods=[str(period) for period in scope.judged],
        recommended=recommended,
        options=[
            option.model_copy(update={"by_period": _by_period(board, task, option.name, scope)})
            for option in judge.options()
        ],
        reason=reason if scope.judged else "history",
        min_gain=plan.study.decision.min_gain,
        current=current,
        test_labels=test_labels,
        unlearnt=Guess(board.data[task], board).shows_no_learning(plan.baseline.name),
        chains=[
            _share(board, task, plan.lineages[lineage.control_of], lineage, scope.judged)
            for lineage in plan.lineages.values()
            if lineage.control_of is not None and lineage.control_of in chains and scope.judged
        ],
    )


def _by_period(board: Scoreboard, task: str, option: str, scope: Scope) -> list[PeriodGain]:
    gains = []
    for when in scope.served:
        own = board.measure(task, option, when)
        if own is not None and (estimate := between(own, board.measure(task, "keep", when))):
            gain = gain_row(estimate).model_dump()
            gains.append(PeriodGain(**gain, period=str(when), score=own.mean))
    return gains


def _share(
    board: Scoreboard, task: str, chain: Lineage, control: Lineage, periods: list[Period]
) -> ChainShare:
    def following(lineage: Lineage) -> Measure | None:
        serving = [(lineage.at(when - 1), when) for when in periods]
        return mean_of([board.measure(task, m.name, when) if m else None for m, when in serving])

    keep, first = (board.over(task, name, periods) for name in ("keep", chain.models[0].name))
    return ChainShare(
        chain=chain.name,
        first_round=gain_row(between(first, keep)),
        more_training=gain_row(between(following(control), first)),
        newer_text=gain_row(between(following(chain), following(control))),
    )


def _undated(plan: Plan, board: Scoreboard, costs: Costs, tasks: list[str]) -> Decision:
    policies = plan.undated_policies
    models = [plan.models[policy.model] if policy.model else plan.baseline for policy in policies]
    options = [
        Evidence(
            str(policy),
            mean_of([board.measure(task, model.name) for task in tasks]),
            costs.switching(model),
            retrains=False,
        )
        for policy, model in zip(policies, models, strict=True)
    ]
    whole = all(board.is_whole(task, m.name) for task in plan.undated_tasks for m in models)
    predicted = not any(board.tasks[task].imported for task in tasks)
    test_labels = sum(board.examples(task) for task in tasks) if predicted else None
    judge = Judge(options, plan.study.decision, test_labels)
    recommended, reason = judge.recommend(whole)
    return Decision(
        task=AVERAGE,
        periods=[],
        recommended=recommended,
        options=judge.options(),
        reason=reason,
        min_gain=plan.study.decision.min_gain,
        current=_current(plan, policies),
        test_labels=test_labels,
    )
