"""Checks a study, and expands it to its plan."""

from worthit.jobs.graph import Graph, check_size
from worthit.jobs.language_model import Perplexity
from worthit.learners.entry import ModelEntry
from worthit.replay.chains import build_chain, periods_of
from worthit.replay.choices import check_names, check_rivals
from worthit.replay.classifiers import add_classifiers
from worthit.replay.lineage import Lineage, Model, models_of, ready_lineages
from worthit.replay.plan import Plan, named
from worthit.replay.sources import resolve
from worthit.replay.stakes import check_prices
from worthit.replay.study import Study, asked_for
from worthit.store.store import Store
from worthit.study.errors import InputError, suggestion
from worthit.study.periods import Period
from worthit.tasks import splits
from worthit.tasks.checks import check_task
from worthit.tasks.corpus import load_corpus
from worthit.tasks.history import History
from worthit.tasks.imported import Imported, read_scores
from worthit.tasks.load import load_tasks
from worthit.tasks.logged import with_rivals
from worthit.tasks.parts import Part


def histories(study: Study) -> list[History]:
    logged = [model.predictions for model in study.models if model.predictions]
    confidences = [model.confidence for model in study.models if model.confidence]
    scores_all = study.decision.score_on == "all"
    first = [model for model in study.models if study.baseline in (None, model.name)][:1]
    served = next((model.predictions for model in first), None)
    tasks = load_tasks(
        study.tasks, study.metric, study.period, scores_all, logged, served, confidences
    )
    rivals = {m.name: m.predictions for m in study.models if m.predictions and m not in first}
    return [with_rivals(task, rivals) if rivals and task.source else task for task in tasks]


def make_plan(study: Study, store: Store, may_load: bool = True) -> Plan:
    """Check a study and expand it. `may_load` allows downloading and opening unknown models."""
    tasks, tuned = histories(study), any(model.traits.tuned for model in study.models)
    warnings = [warning for task in tasks for warning in check_task(task, tuned)]
    check_prices(study.prices, tasks)
    check_rivals(study, tasks)
    imported = read_scores(study.scores) if study.scores else []
    listed = [*study.models, *_unlisted_models(study, imported, tasks, warnings)]
    corpora = [load_corpus(c.corpus, study.period, store.cache("corpora")) for c in study.chains]
    sourced = [entry for entry in listed if entry.source is not None]
    # Before any model is opened or any chain built: the paper's grid grows with the square.
    grid = sum(len(study.seeds) if entry.traits.tuned else 1 for entry in sourced)
    seeded = {entry.name for entry in sourced if entry.traits.tuned}
    papers = study.scope == "paper"
    for chain, corpus in zip(study.chains, corpora, strict=True) if papers else ():
        rounds = len(periods_of(chain, corpus, study.period)) * (1 + chain.control) - chain.control
        grid += rounds * (len(study.seeds) if chain.base in seeded else 1)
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
    add_classifiers(plan, store)
    if papers:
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
) -> list[ModelEntry]:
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
    return [ModelEntry(name=name) for name in unlisted]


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
    unknown = [name for name in unknown if not plan.models[name].traits.ready_made]
    if dated and unknown:
        plan.warnings.append(
            f"`until` is unknown for {', '.join(unknown)}: the study does not say when the text "
            "of the pretraining ends. A model pretrained on text from the tested periods has "
            "seen their future, and leaves less for an update to gain."
        )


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
        if model.checkpoint is None or model.origin is None or not model.origin.language_model:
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
    if len({job.model.causal for job in plan.perplexities.values()}) > 1:
        plan.warnings.append(
            "A decoder has a perplexity and an encoder a pseudo-perplexity. They do not compare."
        )
    elif len(tokenizers - {None}) > 1:
        plan.warnings.append(
            "The models have different tokenizers. Perplexities compare only under one tokenizer."
        )
