"""Every decision of a study."""

from worthit.decision.dated import dated_decision, dated_judge
from worthit.decision.undated import undated_decision, undated_judge
from worthit.decision.verdicts import Judge
from worthit.replay.plan import Plan
from worthit.scores.costs import Costs
from worthit.scores.results import (
    Decision,
)
from worthit.scores.scoreboard import Scoreboard


def decisions(plan: Plan, board: Scoreboard, costs: Costs) -> list[Decision]:
    found = [
        dated_decision(plan, board, costs, task, choices) for task, choices in plan.choices.items()
    ]
    return [*found, undated_decision(plan, board, costs)] if plan.undated_policies else found


def judges(plan: Plan, board: Scoreboard, costs: Costs) -> dict[str | None, Judge]:
    """Return the judge of each dated task, and under None that of the undated ones."""
    found: dict[str | None, Judge] = {
        task: dated_judge(plan, board, costs, task) for task in plan.choices
    }
    return found | ({None: undated_judge(plan, board, costs)[0]} if plan.undated_policies else {})
