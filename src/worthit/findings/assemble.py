"""All the findings of a study, as a pure function of its design and the store."""

import json
from importlib.metadata import version

import pyarrow as pa

from worthit.findings import questions, results
from worthit.findings.cautions import cautions
from worthit.findings.costs import Costs
from worthit.findings.decisions import decisions
from worthit.findings.drift import drift
from worthit.findings.scoreboard import Scoreboard
from worthit.jobs.classifiers import recipe_for
from worthit.jobs.design import Design
from worthit.runner.run import Tally
from worthit.runner.schedule import lacking
from worthit.stats.perplexity import perplexity_of
from worthit.store.store import Store

_MOST_MISSING_LINES = 200


def assemble(design: Design, store: Store, tally: Tally) -> tuple[results.Findings, pa.Table]:
    """The findings, and every test prediction."""
    study, titles = design.study, design.graph.titles
    board, costs = Scoreboard(design, store), Costs(design, store, tally.attempts)
    absent = lacking(design.graph, store)
    static = questions.static_against_adapted(design, board)
    alignment, mean_alignment = questions.alignment(design, board)
    done = design.graph.jobs.keys() - absent
    missing = [key for key in absent if key not in tally.failed]
    errors = {a.job: a.error for a in costs.attempts if a.error} | tally.failed
    listed = sorted({*absent, *tally.failed}, key=lambda key: (key not in errors, titles[key]))
    lines = [f"{titles[k]}: failed: {errors[k]}" if k in errors else titles[k] for k in listed]
    if len(lines) > _MOST_MISSING_LINES:
        lines[_MOST_MISSING_LINES:] = [f"and {len(lines) - _MOST_MISSING_LINES:,} more"]
    notices = [f"A job failed: {titles[k]}: {why}." for k, why in list(tally.failed.items())[:5]]
    if tally.over_budget:
        notices.append("The run stopped short of its carbon budget. Run again to go on.")
    if absent:
        notices.append(f"{len(absent):,} job(s) are missing, so these findings are partial.")

    findings = results.Findings(
        schema=1,
        name=study.name,
        setup=_setup(design, costs, store),
        models=_models(design, costs),
        lines=[
            results.Line(
                name=name, models=[m.name for m in line.members], control_of=line.control_of
            )
            for name, line in design.lines.items()
        ],
        tasks=list(board.tasks.values()),
        scores=questions.scores(design, board),
        perplexity=_perplexity(design, store),
        comparisons=questions.comparisons(design, board, static.static if static else None),
        trends=questions.trends(design, board),
        alignment=alignment,
        mean_alignment=mean_alignment,
        static_against_adapted=static,
        decisions=decisions(design, board, costs),
        drift=[
            drift(task, board, design.baseline.name, study.report.new_words)
            for task in design.tasks
            if task.train_until is not None
        ],
        jobs=results.Jobs(
            ran=len(tally.ran),
            reused=len(done - tally.ran - tally.failed.keys()),
            failed=len(tally.failed),
            missing=len(missing),
        ),
        missing=lines,
        spent=costs.spent(),
        warnings=[*notices, *design.warnings, *cautions(design, board, costs, store)],
    )
    return findings, board.table()


def _models(design: Design, costs: Costs) -> list[results.Model]:
    static = design.static
    return [
        results.Model(
            name=member.name,
            revision=member.round or (member.origin.revision if member.origin else None),
            parent=member.parent.name if member.parent else None,
            until=str(member.until) if member.until else None,
            parameters=member.entry.parameters
            or (member.origin.parameters if member.origin else None),
            footprint=costs.footprint(member),
            source=None if member.round else member.entry.source,
            root=member.root.name,
            static=member in static,
        )
        for member in design.members.values()
    ]


def _perplexity(design: Design, store: Store) -> list[results.Perplexity]:
    rows, special = [], design.study.perplexity.count_special_tokens
    for (model, period), job in design.perplexities.items():
        if record := store.result(job.key):
            loss, tokens, texts = (record.outputs[name] for name in ("loss", "tokens", "texts"))
            if value := perplexity_of(loss, tokens, texts, special):
                rows.append(
                    results.Perplexity(model=model, period=str(period), value=value, texts=texts)
                )
    return rows


def _recipes(design: Design) -> list[results.RecipeUsed]:
    study = design.study
    rows = [
        results.RecipeUsed(kind="finetune", applies_to="all", settings=study.finetune.model_dump())
    ]
    models = [m for m in design.members.values() if m.checkpoint and not m.round]
    differing: dict[str, list[str]] = {}
    for task in design.tasks:
        for member in models:
            recipe = recipe_for(study.finetune, task, member)
            if recipe.model_dump() != rows[0].settings:
                names = differing.setdefault(recipe.model_dump_json(), [])
                own = [member.name] if member.entry.finetune else []
                own += [task.parent or task.name] if any(task.recipes) else []
                names.append(" on ".join(own))
    rows += [
        results.RecipeUsed(
            kind="finetune", applies_to=", ".join(dict.fromkeys(names)), settings=json.loads(recipe)
        )
        for recipe, names in differing.items()
    ]
    if study.chains:
        settings = study.adapt.model_dump(exclude={"eval_steps", "patience"})
        rows.append(results.RecipeUsed(kind="adapt", applies_to="all", settings=settings))
    return rows


def _setup(design: Design, costs: Costs, store: Store) -> results.Setup:
    versions = {"worthit": {version("worthit")}}
    for attempt in costs.attempts:
        for name, used in attempt.versions.items():
            versions.setdefault(name, set()).add(used)
    records = filter(None, map(store.result, design.graph.jobs))
    return results.Setup(
        period=design.study.period,
        seeds=list(design.study.seeds),
        baseline=design.baseline.name,
        comparisons=list(design.study.comparisons),
        recipes=_recipes(design),
        grid=results.Grid(**vars(costs.grid)),
        versions={name: ", ".join(sorted(used)) for name, used in versions.items()},
        hardware=sorted({attempt.hardware for attempt in costs.attempts}),
        precisions=sorted({r.outputs["precision"] for r in records if "precision" in r.outputs}),
    )
