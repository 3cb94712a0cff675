"""The one decision on the tasks without dates, whose options are other models."""

from statistics import fmean

from worthit.decision.loss import Tariff
from worthit.decision.options import current_of, decision_of
from worthit.decision.verdicts import Contender, Judge
from worthit.replay.lineage import Model
from worthit.replay.plan import Plan
from worthit.replay.study import looks_of
from worthit.scores.costs import Costs
from worthit.scores.guessing import guessing
from worthit.scores.results import (
    AVERAGE,
    Decision,
)
from worthit.scores.scoreboard import Scoreboard
from worthit.stats.gain import mean_of


def _undated_models(plan: Plan) -> list[Model]:
    return [plan.models[p.model] if p.model else plan.baseline for p in plan.undated_policies]


def undated_judge(plan: Plan, board: Scoreboard, costs: Costs) -> tuple[Judge, int | None]:
    """Return the options' judge and the number of test labels."""
    policies, models = plan.undated_policies, _undated_models(plan)
    tasks = [name for name in board.parts_of(AVERAGE) if name not in plan.choices]
    options = [
        Contender(
            str(policy),
            mean_of([board.measure(task, model.name) for task in tasks]),
            costs.switching(model),
            retrains=False,
            accuracy=mean_of([board.measure(task, model.name, None, "accuracy") for task in tasks]),
            model=policy.model,
            loss=mean_of([board.measure(task, model.name, None, "loss") for task in tasks]),
            automated=board.automated([c for t in tasks for c in board.cells(t)], model.name),
        )
        for policy, model in zip(policies, models, strict=True)
    ]
    test_labels, level = None, None
    if not any(board.tasks[task].imported for task in tasks):
        test_labels = sum(board.examples(task) for task in tasks)
        level = fmean(
            fmean(
                guessing(board, name, [board.histories[name].test[None]])[0]
                for name, _ in board.cells(task)
            )
            for task in tasks
        )
    volume, current = plan.study.decision.predictions_per_period, current_of(plan, policies)
    tariff = Tariff(plan.prices, (test_labels or 0) if volume is None else volume)
    settings = plan.study.decision.model_copy(update={"current": current})
    return Judge(options, settings, tariff, level, looks_of(plan.study)), test_labels


def undated_decision(plan: Plan, board: Scoreboard, costs: Costs) -> Decision:
    judge, test_labels = undated_judge(plan, board, costs)
    models, current = _undated_models(plan), current_of(plan, plan.undated_policies)
    whole = all(board.is_whole(task, m.name) for task in plan.undated_tasks for m in models)
    decision = decision_of(
        plan, judge, whole, test_labels, task=AVERAGE, periods=[], current=current
    )
    rows = [
        row.model_copy(update={"model": m.name})
        for row, m in zip(decision.options, models, strict=True)
    ]
    return decision.model_copy(update={"options": rows})
