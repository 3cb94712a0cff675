"""Adds every fit and prediction of a study to its plan."""

from collections.abc import Container
from dataclasses import replace

from worthit.jobs.graph import check_size
from worthit.policies.policy import KEEP, Policy
from worthit.replay.choices import Choices, choices_of, only_label
from worthit.replay.curve import FEWEST_PERIODS, MOST_REPEATS, in_service, trials_of
from worthit.replay.drift import ageing_jobs, closing_jobs
from worthit.replay.learners import Learners
from worthit.replay.lineage import Model
from worthit.replay.plan import Plan
from worthit.replay.study import asked_for
from worthit.replay.triggers import turns
from worthit.replay.versions import Replay
from worthit.store.store import Store
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.logged import answered_by, is_partial


def add_classifiers(plan: Plan, store: Store) -> None:
    """Seed by seed, so that a run that is cut short already gives a rough answer."""
    study, replays = plan.study, []
    runnable = [model for model in plan.models.values() if model.entry.runs]
    for task in plan.tasks:
        learners = plan.learners[task.name] = Learners(study, task, plan, store)
        plan.warnings.extend(learners.warnings)
        replays.append(Replay(task, plan, learners, plan.graph))
        if task.train_until is not None:
            plan.choices[task.name] = _choices(plan, task, learners)
            plan.warnings.extend(plan.choices[task.name].warnings)
    tested = {task.name: _tested(plan, task, runnable) for task in plan.tasks}
    check_size(sum(_fewest_jobs(plan, task, tested[task.name]) for task in plan.tasks))
    for seed in study.seeds:
        for replay in replays:
            if seed != study.seeds[0] and only_advises(plan, replay.history.name):
                continue
            for model in tested[replay.history.name]:
                _add_model(plan, replay, model, seed)
            if choices := plan.choices.get(replay.history.name):
                for policy in choices.weighed:
                    _add_option(plan, replay, policy, choices.served, seed)
    for replay in replays:
        # Only where every row is scored, so that no study of the test parts gains a job.
        if replay.history.scores_all and replay.history.closing:
            plan.watched[replay.history.name] = closing_jobs(replay, plan.current, study.seeds[0])
    for replay in replays:
        if replay.history.name in plan.in_service:
            _add_trials(plan, replay)
    for replay in replays if study.decision.ageing else ():
        name = replay.history.name
        able = [m for m in (plan.baseline, *runnable) if m.entry.runs and m.traits.trainable]
        if name in plan.choices and able:
            plan.ageing[name] = ageing_jobs(replay, able[0], study.seeds[0])


def _choices(plan: Plan, task: History, learners: Learners) -> Choices:
    """Choose the options. The advice also needs the plain counterpart of each that has terms."""
    listed, current = asked_for(plan.study)
    if listed is None and plan.study.scope == "advice":
        listed = []
    choices = choices_of(task, listed, current, plan, learners)
    if plan.study.advice is None:
        return choices
    if (
        plan.study.scope == "advice"
        and current
        and current.plain == current not in (*(listed or ()), KEEP)
    ):
        # The curve expresses it, so it needs no replay.
        choices = replace(choices, policies=[p for p in choices.policies if p != current])
    service = plan.in_service[task.name] = in_service(plan.study, task, plan)
    needed = [*choices.weighed]
    if service.trained_with.method.terms and learners.obstacle(service.trained_with) is None:
        needed.append(service.trained_with)
    needed += [policy.left_alone for policy in needed if policy.labeller]
    needed += filter(None, [learners.counterpart(policy) for policy in needed])
    return replace(
        choices, yardsticks=[p for p in dict.fromkeys(needed) if p not in choices.policies]
    )


def only_advises(plan: Plan, task: str | None) -> bool:
    """Whether a task has no option to judge by seeds, so that `keep` needs only the first."""
    choices = plan.choices.get(task or "")
    return plan.study.scope == "advice" and choices is not None and len(choices.weighed) == 1


def with_repeats(plan: Plan, tasks: Container[str]) -> Plan:
    """Return a copy in which these tasks' fine-tuned models have their deciding fits once more."""
    more = replace(
        plan, graph=plan.graph.copy(), trials={t: dict(m) for t, m in plan.trials.items()}
    )
    for task in (task for task in plan.tasks if task.name in tasks and task.name in plan.trials):
        replay, service = (
            Replay(task, plan, plan.learners[task.name], more.graph),
            plan.in_service[task.name],
        )
        for name, trials in plan.trials[task.name].items():
            if (model := plan.models[name]).traits.tuned and len(trials.repeats) < MOST_REPEATS:
                since = service.last_trained if model is service.model else None
                again = trials_of(replay, model, since, len(trials.repeats) + 2, repeat=True)
                more.trials[task.name][name] = replace(trials, repeats=[*trials.repeats, again])
    return more


def _add_trials(plan: Plan, replay: Replay) -> None:
    """Add the advice's jobs for each model that is no chain's checkpoint."""
    task, service = replay.history, plan.in_service[replay.history.name]
    if len(task.measured) < FEWEST_PERIODS:
        return
    others = [m for m in plan.outside_lineages if m.name not in only_label(plan.study)]
    models = dict.fromkeys([service.model, plan.baseline, *others])
    plan.trials[task.name] = {
        model.name: trials_of(
            replay,
            model,
            service.last_trained if model is service.model else None,
            plan.study.seeds[0],
        )
        for model in models
        if model.entry.runs and (model is service.model or model.can_serve(task.measured[-1]))
    }


def with_seeds(plan: Plan, counts: dict[tuple[str | None, Policy], int]) -> Plan:
    """A copy in which these options have so many seeds. None stands for the undated tasks."""
    more = replace(
        plan,
        graph=plan.graph.copy(),
        served={key: dict(service) for key, service in plan.served.items()},
        turns={key: dict(service) for key, service in plan.turns.items()},
        like_later={key: dict(service) for key, service in plan.like_later.items()},
        validated={key: dict(service) for key, service in plan.validated.items()},
    )
    for task in plan.tasks:
        replay = Replay(task, plan, plan.learners[task.name], more.graph)
        choices = plan.choices.get(task.name)
        for (name, policy), count in counts.items():
            model = plan.models[policy.model] if policy.model else plan.baseline
            for seed in range(len(plan.study.seeds) + 1, count + 1):
                if choices and name == task.name:
                    _add_option(more, replay, policy, choices.served, seed)
                elif name is None and task.name in plan.undated_tasks and model.entry.runs:
                    _add_model(more, replay, model, seed)
    return more


def _tested(plan: Plan, task: History, runnable: list[Model]) -> list[Model]:
    """The models of the grid. A verdict needs only those that its options start from."""
    runnable = [model for model in runnable if not is_partial(task, model.name)]
    if plan.study.scope == "paper":
        return runnable
    choices, needed = plan.choices.get(task.name), {plan.baseline}
    for policy in choices.policies if choices else plan.undated_policies:
        if policy.model:
            needed.add(plan.models[policy.model])
        if policy.lineage:
            needed.add(plan.lineages[policy.lineage].models[0].root)
    return [model for model in runnable if model in needed]


def _fewest_jobs(plan: Plan, task: History, runnable: list[Model]) -> int:
    """A count that builds nothing, so that a study past the limit is refused at once."""
    learners, seeds = plan.learners[task.name], len(plan.study.seeds)
    fits = {
        (m.checkpoint, learners.of(m)): 1 if learners.of(m).deterministic else seeds
        for m in runnable
    }
    grid = sum(fits.values()) * (1 + len(task.test))
    if (choices := plan.choices.get(task.name)) is None:
        return grid
    counts = {}
    for policy in choices.policies:
        model = plan.models[policy.model] if policy.model else plan.baseline
        repeats = seeds if policy.budget or not learners.of(model).deterministic else 1
        versions = (len(choices.served) - 1) // policy.cadence * policy.retrains
        jobs = versions * versions // 2 if policy.trigger else versions
        counts[policy.without("cadence", "trigger"), policy.trigger is None] = repeats * jobs
    return grid + sum(counts.values())


def _add_model(plan: Plan, replay: Replay, model: Model, seed: int) -> None:
    """The paper's grid: a model on the old labels, on each period's test part."""
    task, version = replay.history, replay.on_old_labels(model, seed)
    # Its own training data may hold the old test parts.
    later_only = model.traits.ready_made and task.train_until is not None
    plan.served.setdefault((task.name, model.name), {})[seed] = {
        period: replay.serve(version, part, "test" if period is None else f"test of {period}")
        for period, part in task.test.items()
        if task.is_later(period) or not later_only
    }
    if model is plan.baseline and model.traits.trainable and (rows := task.like_later):
        plan.like_later.setdefault(task.name, {})[seed] = replay.serve(version, rows, "old rows")
    # Only the choice of the best static model needs scores on validation.
    contest = plan.study.scope == "paper" and plan.lineages and len(plan.static) > 1
    rivals = plan.static if contest else []
    if model in rivals and task.in_average and model.traits.tuned:
        plan.validated.setdefault((task.name, model.name), {})[seed] = [
            replay.serve(version, part, "validation") for part in task.old(task.validation)
        ]


def _add_option(
    plan: Plan, replay: Replay, policy: Policy, periods: list[Period], seed: int
) -> None:
    task = replay.history
    if policy.model is not None:
        periods = [period for period in periods if plan.models[policy.model].can_serve(period)]
    if policy.trigger:
        plan.turns.setdefault((task.name, str(policy)), {})[seed] = turns(
            replay, policy, periods, seed
        )
        return
    plan.served.setdefault((task.name, str(policy)), {})[seed] = {
        p: replay.serve(replay.version(policy, p, seed), rows, f"test of {p}")
        for p, rows in answered_by(task, policy.model, {p: task.scored[p] for p in periods}).items()
    }
