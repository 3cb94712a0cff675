"""All the findings of a study, as a pure function of its plan and the store."""

import json
from importlib.metadata import version

import pyarrow as pa

from worthit.decision.decisions import decisions
from worthit.decision.drift import drift
from worthit.findings.privacy import without_quotations, without_texts
from worthit.findings.warnings import cautions
from worthit.paper import questions
from worthit.replay.learners import recipe_for
from worthit.replay.plan import Plan
from worthit.replay.study import looks_of
from worthit.runner.run import Tally
from worthit.runner.schedule import lacking
from worthit.scores import results
from worthit.scores.costs import Costs
from worthit.scores.scoreboard import Scoreboard
from worthit.stats.perplexity import perplexity_of
from worthit.store.store import Store

_MOST_MISSING_LINES = 200


def assemble(plan: Plan, store: Store, tally: Tally) -> tuple[results.Findings, pa.Table]:
    """Return the findings, and every test prediction."""
    study, titles = plan.study, plan.graph.titles
    board, costs = Scoreboard(plan, store), Costs(plan, store, tally.attempts)
    absent = lacking(plan.graph, store)
    static = questions.static_against_adapted(plan, board)
    alignment, mean_alignment = questions.alignment(plan, board)
    done = plan.graph.jobs.keys() - absent
    missing = [key for key in absent if key not in tally.failed]
    errors = {a.job: a.error for a in costs.attempts if a.error and a.job not in done}
    errors = without_texts(errors | tally.failed, plan.tasks)
    listed = sorted({*absent, *tally.failed}, key=lambda key: (key not in errors, titles[key]))
    lines = [f"{titles[k]}: failed: {errors[k]}" if k in errors else titles[k] for k in listed]
    if len(lines) > _MOST_MISSING_LINES:
        lines[_MOST_MISSING_LINES:] = [f"and {len(lines) - _MOST_MISSING_LINES:,} more"]
    notices = [f"A job failed: {titles[k]}: {errors[k]}." for k in list(tally.failed)[:5]]
    if tally.over_budget:
        notices.append("The run stopped short of its carbon budget. Run again to go on.")
    if absent:
        notices.append(f"{len(absent):,} job(s) are missing, so these findings are partial.")
    notices += [*plan.warnings, *cautions(plan, board, costs, store)]
    labels = {
        y for task in plan.tasks for part in task.train.values() for y in task.labels_of(part)
    }

    findings = results.Findings(
        schema=1,
        name=study.name,
        setup=_setup(plan, costs, store),
        models=_models(plan, board, costs),
        lines=[
            results.LineageRow(
                name=name, models=[m.name for m in line.models], control_of=line.control_of
            )
            for name, line in plan.lineages.items()
        ],
        tasks=list(board.tasks.values()),
        scores=questions.scores(plan, board),
        perplexity=_perplexity(plan, store),
        comparisons=questions.comparisons(plan, board, static.static if static else None),
        trends=questions.trends(plan, board),
        alignment=alignment,
        mean_alignment=mean_alignment,
        static_against_adapted=static,
        decisions=decisions(plan, board, costs),
        drift=[drift(plan, task, board, store) for task in plan.tasks if task.train_until],
        jobs=results.Jobs(
            ran=len(tally.ran),
            reused=len(done - tally.ran - tally.failed.keys()),
            failed=len(tally.failed),
            missing=len(missing),
        ),
        missing=lines,
        spent=costs.spent(),
        warnings=without_quotations(notices, labels | {task.name for task in plan.tasks}),
    )
    return findings, board.predictions.table()


def _models(plan: Plan, board: Scoreboard, costs: Costs) -> list[results.ModelRow]:
    static = plan.static
    return [
        results.ModelRow(
            name=model.name,
            revision=model.round or (model.origin.revision if model.origin else None),
            parent=model.parent.name if model.parent else None,
            until=str(model.until) if model.until else None,
            parameters=model.entry.parameters
            or (model.origin.parameters if model.origin else None),
            footprint=costs.footprint(model),
            source=None if model.round else model.entry.source,
            root=model.root.name,
            static=model in static,
            learner=model.traits.name,
            confident=board.predictions.is_confident(model.name),
        )
        for model in plan.models.values()
    ]


def _perplexity(plan: Plan, store: Store) -> list[results.PerplexityRow]:
    rows, special = [], plan.study.perplexity.count_special_tokens
    for (model, period), job in plan.perplexities.items():
        if record := store.result(job.key):
            loss, tokens, texts = (record.outputs[name] for name in ("loss", "tokens", "texts"))
            pseudo = not job.model.causal
            if value := perplexity_of(loss, tokens, texts, special and pseudo):
                found = {"value": value, "texts": texts, "pseudo": pseudo}
                rows.append(results.PerplexityRow(model=model, period=str(period), **found))
    return rows


def _recipes(plan: Plan) -> list[results.RecipeUsed]:
    study = plan.study
    rows = [
        results.RecipeUsed(kind="finetune", applies_to="all", settings=study.finetune.model_dump())
    ]
    models = [m for m in plan.models.values() if m.checkpoint and not m.round and m.traits.tuned]
    differing: dict[str, list[str]] = {}
    for task in plan.tasks:
        for model in models:
            recipe = recipe_for(study.finetune, task, model)
            if recipe.model_dump() != rows[0].settings:
                names = differing.setdefault(recipe.model_dump_json(), [])
                own = [model.name] if model.entry.finetune else []
                own += [task.parent or task.name] if any(task.recipes) else []
                names.append(" on ".join(own))
    rows += [
        results.RecipeUsed(
            kind="finetune", applies_to=", ".join(dict.fromkeys(names)), settings=json.loads(recipe)
        )
        for recipe, names in differing.items()
    ]
    if not models and not plan.imported:
        rows.clear()
    if study.chains:
        settings = study.adapt.model_dump(exclude={"eval_steps", "patience"})
        rows.append(results.RecipeUsed(kind="adapt", applies_to="all", settings=settings))
    return rows


def _setup(plan: Plan, costs: Costs, store: Store) -> results.Setup:
    versions = {"worthit": {version("worthit")}}
    for attempt in costs.attempts:
        for name, used in attempt.versions.items():
            versions.setdefault(name, set()).add(used)
    records = filter(None, map(store.result, plan.graph.jobs))
    return results.Setup(
        period=plan.study.period,
        seeds=list(plan.study.seeds),
        scope=plan.study.scope,
        advises=plan.study.advice is not None,
        auto_seeds=len(looks_of(plan.study)) > 1,
        baseline=plan.baseline.name,
        comparisons=list(plan.study.comparisons),
        recipes=_recipes(plan),
        grid=results.GridRow(**vars(costs.grid)),
        versions={name: ", ".join(sorted(used)) for name, used in versions.items()},
        hardware=sorted({attempt.hardware for attempt in costs.attempts}),
        precisions=sorted({r.outputs["precision"] for r in records if "precision" in r.outputs}),
    )
