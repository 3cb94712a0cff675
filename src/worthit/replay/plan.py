"""A study to its plan: models, tasks, the whole job graph, and what serves each period."""

from dataclasses import dataclass, field

from worthit.jobs.graph import Graph, check_size
from worthit.jobs.masked_lm import Perplexity
from worthit.policies.policy import KEEP, Policy, switch_to
from worthit.replay.ageing import Ages, ageing_jobs
from worthit.replay.chains import build_chain, periods_of
from worthit.replay.choices import Scope, check_names, scope_of
from worthit.replay.closing import Watched, closing_jobs
from worthit.replay.learners import Learners
from worthit.replay.lineage import Catalogue, Lineage, Model, models_of, ready_lineages
from worthit.replay.sources import resolve
from worthit.replay.study import Study, asked_for
from worthit.replay.triggers import Turn, turns
from worthit.replay.versions import Replay, Served
from worthit.store.store import Store
from worthit.study import entries
from worthit.study.errors import InputError, suggestion
from worthit.study.periods import Period
from worthit.tasks import splits
from worthit.tasks.checks import check_task
from worthit.tasks.corpus import load_corpus
from worthit.tasks.history import History
from worthit.tasks.imported import Imported, read_scores
from worthit.tasks.load import load_tasks
from worthit.tasks.parts import Part

Service = dict[int, dict[Period | None, Served]]  # by seed and period


@dataclass(frozen=True)
class Plan(Catalogue):
    """Only `make_plan` fills its mappings."""

    study: Study
    tasks: list[History]
    imported: list[Imported]
    graph: Graph
    warnings: list[str]
    scopes: dict[str, Scope] = field(default_factory=dict)  # by dated task
    # These three are by task, and model or option.
    served: dict[tuple[str, str], Service] = field(default_factory=dict)
    validated: dict[tuple[str, str], dict[int, list[Served]]] = field(default_factory=dict)
    # An option with a trigger is here, and not in `served`.
    turns: dict[tuple[str, str], dict[int, dict[Period, Turn]]] = field(default_factory=dict)
    ageing: dict[str, tuple[int, Ages]] = field(default_factory=dict)  # labels for each classifier
    watched: dict[str, Watched] = field(default_factory=dict)  # by task, for its outlook
    learners: dict[str, Learners] = field(default_factory=dict)
    perplexities: dict[tuple[str, Period], Perplexity] = field(default_factory=dict)

    @property
    def current(self) -> Policy | None:
        return asked_for(self.study)[1]

    @property
    def static(self) -> list[Model]:
        return [model for model in self.outside_lineages if model.parent is None]

    @property
    def undated_tasks(self) -> set[str]:
        """The tasks and subtasks that the one decision without dates is about."""
        trained = {task.name for task in self.tasks if task.in_average and not task.train_until}
        return trained | {score.task for score in self.imported} - self.scopes.keys()

    @property
    def unscored(self) -> list[str]:
        """The models that no run can give a score on all of those."""
        trained = {task.name for task in self.tasks}
        imported = {(score.model, score.task) for score in self.imported}
        return [
            name
            for name, model in self.models.items()
            if not all(
                (name, task) in imported or (model.entry.runs and task in trained)
                for task in self.undated_tasks
            )
        ]

    @property
    def undated_policies(self) -> list[Policy]:
        """Without dates only the model can change."""
        if not self.undated_tasks or self.baseline.name in self.unscored:
            return []
        left_out = {self.baseline.name, *self.unscored}
        switches = [switch_to(name) for name in self.models if name not in left_out]
        listed, current = asked_for(self.study)
        if listed and any(policy.model and not policy.needs_dates for policy in listed):
            switches = [policy for policy in switches if policy in (*listed, current)]
        return [KEEP, *switches]


def named(models: dict[str, Model], name: str, place: str) -> Model:
    if name not in models:
        hint = suggestion(name, models)
        raise InputError(f"{place}: {name!r} is no model or checkpoint of the study. {hint}")
    return models[name]


def histories(study: Study) -> list[History]:
    logged = [model.predictions for model in study.models if model.predictions]
    scores_all = study.decision.score_on == "all"
    return load_tasks(study.tasks, study.metric, study.period, scores_all, logged)


def make_plan(study: Study, store: Store, may_load: bool = True) -> Plan:
    """Check a study and expand it. `may_load` allows downloading and opening unknown models."""
    tasks, tuned = histories(study), any(model.kind == "finetune" for model in study.models)
    warnings = [warning for task in tasks for warning in check_task(task, tuned)]
    imported = read_scores(study.scores) if study.scores else []
    listed = [*study.models, *_unlisted_models(study, imported, tasks, warnings)]
    corpora = [load_corpus(c.corpus, study.period, store.cache("corpora")) for c in study.chains]
    sourced = [entry for entry in listed if entry.source is not None]
    # Before any model is opened or any chain built: the paper's grid grows with the square.
    grid = sum(len(study.seeds) if entry.kind == "finetune" else 1 for entry in sourced)
    kinds = {entry.name: entry.kind for entry in sourced}
    for chain, corpus in zip(study.chains, corpora, strict=True):
        rounds = len(periods_of(chain, corpus, study.period)) * (1 + chain.control) - chain.control
        grid += rounds * (len(study.seeds) if kinds[chain.base] == "finetune" else 1)
    check_size(grid * sum(1 + len(task.test) for task in tasks))

    origins = {entry.name: resolve(entry, study.folder, store, may_load) for entry in sourced}
    models, graph = models_of(listed, origins), Graph()
    ready, notes = ready_lineages(list(models.values()))
    lineages = {lineage.name: lineage for lineage in ready}
    warnings += notes

    samples: dict[Model, dict[Period, Part]] = {}
    for chain, corpus in zip(study.chains, corpora, strict=True):
        built = build_chain(chain, models[chain.base], corpus, tasks, study, graph)
        warnings += built.warnings
        for lineage in built.lineages:
            _add_lineage(lineage, models, lineages)
            for model in (models[chain.base], *lineage.models):
                samples.setdefault(model, built.samples)

    baseline = named(models, study.baseline or next(iter(models)), "baseline")
    plan = Plan(baseline, models, lineages, study, tasks, imported, graph, warnings)
    _check_references(plan)
    _add_classifiers(plan)
    _add_perplexities(plan, samples)
    warnings[:] = dict.fromkeys(warnings)
    if plan.unscored:
        warnings.append(
            f"These lack a score on some task, and so have no average and no verdict: "
            f"{', '.join(plan.unscored)}."
        )
    return plan


def _unlisted_models(
    study: Study, imported: list[Imported], tasks: list[History], warnings: list[str]
) -> list[entries.ModelEntry]:
    listed = {model.name: model for model in study.models}
    trained = {name for task in tasks for name in (task.name, task.parent)}
    for score in imported:
        if score.task in trained and score.model in listed and listed[score.model].runs:
            raise InputError(
                f"{study.scores} has a score of {score.model!r} on {score.task!r}, which the study "
                "also trains. Remove that row, or give one of the two models another name."
            )
    scored = dict.fromkeys(score.model for score in imported)
    for model in study.models:
        if not model.runs and model.name not in scored and model.cost is None:
            raise InputError(
                f"model {model.name!r} has no `source`, and no row in {study.scores}. "
                + suggestion(model.name, scored)
            )
    unlisted = [name for name in scored if name not in listed]
    if unlisted and listed:
        warnings.append(f"The imported scores name models with no entry: {', '.join(unlisted)}.")
    return [entries.ModelEntry(name=name) for name in unlisted]


def _add_lineage(lineage: Lineage, models: dict[str, Model], lineages: dict[str, Lineage]) -> None:
    taken = [m.name for m in lineage.models if models.setdefault(m.name, m) is not m]
    if lineages.setdefault(lineage.name, lineage) is not lineage:
        taken.append(lineage.name)
    if taken:
        raise InputError(f"chain {lineage.name!r}: the name {taken[0]!r} is taken. Rename it.")


def _check_references(plan: Plan) -> None:
    for pair in plan.study.comparisons:
        for name in pair:
            named(plan.models, name, "comparisons")
    listed, current = asked_for(plan.study)
    asked = [*(listed or ()), *filter(None, [current])]
    check_names(asked, plan)
    dated = [task for task in plan.tasks if task.train_until]
    if dated and not plan.baseline.entry.runs:
        raise InputError(
            f"baseline: {plan.baseline.name!r} has no `source`, so it cannot serve the dated "
            f"task {dated[0].name!r}. Name another baseline."
        )
    needs_dates = [policy for policy in asked if policy.needs_dates]
    if needs_dates and not dated:
        if current in needs_dates:
            raise InputError(f"decision.current: {current} needs a dated task.")
        names = ", ".join(map(str, needs_dates))
        plan.warnings.append(f"No task is dated, so these options are left out: {names}.")
    unknown = [m.name for m in plan.models.values() if m.checkpoint and m.until is None]
    unknown = [name for name in unknown if plan.models[name].entry.kind != "as-is"]
    if dated and unknown:
        plan.warnings.append(
            f"`until` is unknown for {', '.join(unknown)}. A model pretrained on text from "
            "the tested periods has seen their future, and leaves less for an update to gain."
        )


def _add_classifiers(plan: Plan) -> None:
    """Seed by seed, so that a run that is cut short already gives a rough answer."""
    study, replays = plan.study, []
    runnable = [model for model in plan.models.values() if model.entry.runs]
    for task in plan.tasks:
        learners = plan.learners[task.name] = Learners(study, task, plan)
        plan.warnings.extend(learners.warnings)
        replays.append(Replay(task, plan, learners, plan.graph))
        if task.train_until is not None:
            plan.scopes[task.name] = scope_of(task, *asked_for(study), plan, learners)
            plan.warnings.extend(plan.scopes[task.name].warnings)
    check_size(sum(_fewest_jobs(plan, task, runnable) for task in plan.tasks))
    for seed in study.seeds:
        for replay in replays:
            for model in runnable:
                _add_model(plan, replay, model, seed)
            if scope := plan.scopes.get(replay.history.name):
                for policy in scope.weighed:
                    _add_option(plan, replay, policy, scope.served, seed)
    for replay in replays:
        # Only where every row is scored, so that no study of the test parts gains a job.
        if replay.history.scores_all and replay.history.closing:
            plan.watched[replay.history.name] = closing_jobs(replay, plan.current, study.seeds[0])
    for replay in replays if study.decision.ageing else ():
        name = replay.history.name
        able = [
            m
            for m in (plan.baseline, *runnable)
            if m.entry.runs and plan.learners[name].of(m).abilities
        ]
        if name in plan.scopes and able:
            plan.ageing[name] = ageing_jobs(replay, able[0], study.seeds[0])


def _fewest_jobs(plan: Plan, task: History, runnable: list[Model]) -> int:
    """A count that builds nothing, so that a study past the limit is refused at once."""
    learners, seeds = plan.learners[task.name], len(plan.study.seeds)
    fits = {
        (m.checkpoint, learners.of(m)): 1 if learners.of(m).deterministic else seeds
        for m in runnable
    }
    grid = sum(fits.values()) * (1 + len(task.test))
    if (scope := plan.scopes.get(task.name)) is None:
        return grid
    counts = {}
    for policy in scope.policies:
        model = plan.models[policy.model] if policy.model else plan.baseline
        repeats = seeds if policy.budget or not learners.of(model).deterministic else 1
        versions = (len(scope.served) - 1) // policy.cadence * policy.retrains
        jobs = versions * versions // 2 if policy.threshold is not None else versions
        counts[policy.without("cadence", "trigger"), policy.threshold is None] = repeats * jobs
    return grid + sum(counts.values())


def _add_model(plan: Plan, replay: Replay, model: Model, seed: int) -> None:
    """The paper's grid: a model on the old labels, on each period's test part."""
    task, version = replay.history, replay.on_old_labels(model, seed)
    # Its own training data may hold the old test parts.
    later_only = model.entry.kind == "as-is" and task.train_until is not None
    plan.served.setdefault((task.name, model.name), {})[seed] = {
        period: replay.serve(version, part, "test" if period is None else f"test of {period}")
        for period, part in task.test.items()
        if task.is_later(period) or not later_only
    }
    # Only the choice of the best static model needs scores on validation.
    rivals = plan.static if plan.lineages and len(plan.static) > 1 else []
    if model in rivals and task.in_average and version.fit.learner.validates:
        plan.validated.setdefault((task.name, model.name), {})[seed] = [
            replay.serve(version, part, "validation") for part in task.old(task.validation)
        ]


def _add_option(
    plan: Plan, replay: Replay, policy: Policy, periods: list[Period], seed: int
) -> None:
    task = replay.history
    if policy.model is not None:
        periods = [period for period in periods if plan.models[policy.model].can_serve(period)]
    if policy.threshold is not None:
        plan.turns.setdefault((task.name, str(policy)), {})[seed] = turns(
            replay, policy, periods, seed
        )
        return
    plan.served.setdefault((task.name, str(policy)), {})[seed] = {
        p: replay.serve(replay.version(policy, p, seed), task.scored[p], f"test of {p}")
        for p in periods
    }


def _add_perplexities(plan: Plan, samples: dict[Model, dict[Period, Part]]) -> None:
    """Models outside a chain share the first chain's texts, or the first dated task's."""
    size = plan.study.perplexity.texts_per_period
    shared = next(iter(samples.values()), None)
    if shared is None:
        tests = next((task.test for task in plan.tasks if task.train_until), {})
        shared = {
            p: splits.draw(part.texts, size, seed=0) for p, part in tests.items() if p and size
        }
    tokenizers = set()
    for model in plan.models.values():
        if model.checkpoint is None or model.origin is None or not model.origin.masked_lm:
            continue
        for period, part in samples.get(model, shared).items():
            job = Perplexity(model.checkpoint, plan.graph.texts(part), plan.study.adapt.max_length)
            plan.graph.add(job, f"perplexity of {model.name} on {period}")
            plan.perplexities[model.name, period] = job
            tokenizers.add(model.origin.tokenizer)
    measured = {(period, job.texts) for (_, period), job in plan.perplexities.items()}
    if len(measured) > len({period for period, _ in measured}):
        plan.warnings.append(
            "The chains have different corpora. Each one's perplexity is of its own texts, and a "
            "base's of its first chain's, so only those compare."
        )
    if len(tokenizers - {None}) > 1:
        plan.warnings.append(
            "The models have different tokenizers. Perplexities compare only under one tokenizer."
        )
