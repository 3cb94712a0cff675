"""`seeds = "auto"`: further seeds for the options that are open, look by look."""

import sys

from worthit.decision.advice.gathering import turns_on_seeds
from worthit.decision.decisions import judges
from worthit.energy.carbon import Grid
from worthit.policies.policy import KEEP, Policy
from worthit.replay.classifiers import only_advises, with_repeats, with_seeds
from worthit.replay.curve import MOST_REPEATS
from worthit.replay.plan import Plan
from worthit.replay.study import looks_of
from worthit.runner.forecast import Outlay, plan_jobs
from worthit.runner.resources import RunFlags, RunResources
from worthit.runner.run import Tally, run_with
from worthit.runner.schedule import lacking
from worthit.scores.costs import Costs
from worthit.scores.scoreboard import Scoreboard
from worthit.store.store import Store


def next_look(plan: Plan, store: Store) -> Plan | None:
    """Return the plan with further seeds, or None while jobs are missing or none is wanted."""
    if len(looks_of(plan.study)) == 1 or lacking(plan.graph, store):
        return None
    counts: dict[tuple[str | None, Policy], int] = {}
    board, costs = Scoreboard(plan, store), Costs(plan, store, [])
    for task, judge in judges(plan, board, costs).items():
        policies = plan.choices[task].policies if task else plan.undated_policies
        present = policies[judge.options.index(judge.present)]
        for policy, option in zip(policies, judge.options, strict=True):
            if count := judge.seeds_wanted(option):
                for each in filter(None, [KEEP, present, policy.yardstick, policy]):
                    counts[task, each] = max(count, counts.get((task, each), 0))
    unsettled = [task for task in plan.trials if turns_on_seeds(plan, board, costs, task)]
    more = with_repeats(with_seeds(plan, counts), unsettled)
    return more if len(more.graph.jobs) > len(plan.graph.jobs) else None


def as_stored(plan: Plan, store: Store) -> Plan:
    """Return the plan with every look that has been run to its end."""
    while (more := next_look(plan, store)) and not lacking(more.graph, store):
        plan = more
    return plan


def least_and_most(
    plan: Plan, store: Store, device: str, started: bool = False
) -> tuple[Outlay, Outlay]:
    """Return the least and the most that the rest may take: one object, unless seeds may grow."""
    grows = len(looks_of(plan.study)) > 1 and lacking(plan.graph, store)
    outlays = plan_jobs([plan, _at_most(plan)] if grows else [plan], store, device, started)
    return outlays[0], outlays[-1]


def _at_most(plan: Plan) -> Plan:
    """Return the plan as it would be if every option, and the advice, stayed open."""
    options: list[tuple[str | None, Policy]] = [(None, each) for each in plan.undated_policies]
    options += [(task, each) for task, choices in plan.choices.items() for each in choices.weighed]
    options = [(task, each) for task, each in options if not only_advises(plan, task)]
    most = with_seeds(plan, dict.fromkeys(options, looks_of(plan.study)[-1]))
    for _ in range(MOST_REPEATS):
        most = with_repeats(most, plan.trials)
    return most


def run_looks(plan: Plan, store: Store, flags: RunFlags) -> tuple[Plan, Tally]:
    grid = Grid.of(plan.study.energy)
    with RunResources(store, flags) as resources:
        tally = run_with(resources, plan, flags.budget_kg)
        while not tally.over_budget and (more := next_look(plan, store)):
            print("The answer is still open, so some fits get more seeds.", file=sys.stderr)
            spent = grid.kg(sum(attempt.total_joules for attempt in tally.attempts))
            left = None if flags.budget_kg is None else max(0.0, flags.budget_kg - spent)
            plan, last = more, run_with(resources, more, left)
            attempts, failed = tally.attempts + last.attempts, tally.failed | last.failed
            tally = Tally(tally.ran | last.ran, failed, attempts, last.over_budget)
    return plan, tally
