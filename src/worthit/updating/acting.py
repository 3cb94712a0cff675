"""What `pick` and `export` share: which task and option are meant, and the jobs that they add."""

from dataclasses import replace

from worthit.findings.assemble import assemble
from worthit.findings.seeds import as_stored
from worthit.policies.parse import parse
from worthit.policies.policy import Policy
from worthit.replay.choices import check_labeller, check_names
from worthit.replay.plan import Plan
from worthit.replay.versions import Replay
from worthit.runner.resources import RunFlags
from worthit.runner.run import Tally, run_jobs
from worthit.scores.results import AVERAGE, Decision, Findings
from worthit.store.store import Store
from worthit.study.errors import InputError, JobError, suggestion
from worthit.tasks.history import History


def task_named(tasks: list[History], name: str | None) -> History:
    """Return the task that --task names, or the only one."""
    named = {task.name: task for task in tasks}
    if name is None and len(tasks) == 1:
        return tasks[0]
    if name is None:
        raise InputError(f"Name a task with --task. {suggestion('', named)}")
    if name not in named:
        raise InputError(f"--task: the study has no such task {name!r}. {suggestion(name, named)}")
    return named[name]


def findings_of(plan: Plan, store: Store) -> Findings:
    """Return the findings that the store's results give, without running a job."""
    return assemble(as_stored(plan, store), store, Tally())[0]


def decision_on(findings: Findings, task: History) -> Decision | None:
    """Return the decision that `pick` and `export` follow. Refuse one that lacks jobs."""
    about = task.name if task.train_until else AVERAGE
    decision = next((d for d in findings.decisions if d.task == about), None)
    if decision is None:
        return None
    advises = findings.setup.advises and task.train_until and not decision.periods_lacking
    if decision.advice is None if advises else decision.reason == "missing":
        raise InputError(
            "Nothing is advised yet, since jobs are missing. `worthit run` runs them; "
            "or name an --option."
        )
    return decision


def option_named(plan: Plan, task: History, name: str) -> Policy:
    """Return the policy that --option names, if a classifier can be trained under it."""
    option = parse(name, [*plan.models, *plan.lineages])
    check_names([option], plan)
    if option.needs_dates and not task.train_until:
        raise InputError(f"--option: {name!r} needs a dated task, and {task.name} has no dates.")
    model = plan.models.get(str(option.model), plan.baseline)
    if not model.entry.runs:
        raise InputError(f"{model.name!r} has imported scores only. Give it a `source`.")
    if cause := plan.learners[task.name].obstacle(option):
        raise InputError(f"--option: {option} cannot be followed: {cause}.")
    if option.labeller:
        check_labeller(option.labeller, task)
    return option


def extended(plan: Plan, task: History) -> tuple[Plan, Replay]:
    """Return a copy of the plan, and a replay that adds jobs to that copy."""
    graph = plan.graph.copy()
    return replace(plan, graph=graph), Replay(task, plan, plan.learners[task.name], graph)


def run_only(
    plan: Plan, store: Store, device: str, keys: list[str], keep_weights: str | None = None
) -> None:
    """Run these jobs and what they need, as far as the store lacks them."""
    graph = plan.graph.only(plan.graph.ancestry(*keys))
    kept = frozenset(filter(None, [keep_weights]))
    tally = run_jobs(plan, store, RunFlags(device), graph, keep_weights=kept)
    if tally.failed or not all(map(store.result, keys)):
        raise JobError(f"The classifier could not be made: {'; '.join(tally.failed.values())}.")
