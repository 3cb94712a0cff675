"""The paper's five tables, for any study."""

from collections.abc import Callable, Iterable
from itertools import groupby
from statistics import fmean
from typing import Any

from worthit.report import units
from worthit.report.formats import Cell, Table, Value
from worthit.report.lookup import Lookup
from worthit.scores.results import AVERAGE, ComparisonRow, ModelRow, RecipeUsed
from worthit.study.units import MASSES, distance, figure, unit_for

_GAP = "–"
_BOOSTSA_LEVEL = 0.01
_OUR_LEVEL = 0.05
_SETTINGS = {
    "max_length": "Longest input, in tokens",
    "batch_size": "Batch size",
    "micro_batch_size": "Micro-batch size",
    "epochs": "Epochs",
    "learning_rate": "Peak learning rate",
    "warmup": "Share of steps for warm-up",
    "weight_decay": "Weight decay",
    "eval_steps": "Steps between validations",
    "precision": "Precision",
    "patience": "Patience, in validations",
    "mask_rate": "Share of tokens masked",
}


def tables(lookup: Lookup) -> list[Table]:
    """Without fine-tuning, a dated study would only get its test parts' scores over again."""
    if lookup.follows_paper:
        return [build(lookup) for build in (scores, recipe, deviations, significance, footprint)]
    undated = any(not task.periods for task in lookup.findings.tasks)
    return [build(lookup) for build in (scores, deviations, significance, footprint) if undated]


def _task_columns(lookup: Lookup) -> list[str]:
    """Tasks that stay out of the average come after it."""
    apart = [task for task in lookup.top_tasks if task not in lookup.averaged]
    return [*lookup.averaged, *([AVERAGE] if lookup.averaged else []), *apart]


def _headings(tasks: Iterable[str]) -> list[str]:
    return ["Avg" if task == AVERAGE else task for task in tasks]


def _ordered(lookup: Lookup) -> list[list[ModelRow]]:
    """The static models, then each line."""
    line_of: dict[str, int] = {}
    for at, line in enumerate(lookup.findings.lines):
        for name in line.models:
            line_of.setdefault(name, at)

    def place(model: ModelRow) -> int:
        return line_of.get(model.name, -1)

    return [list(run) for _, run in groupby(sorted(lookup.findings.models, key=place), place)]


def _extremes(
    values: dict[tuple[str, str], float | None], pick: Callable[[list[float]], float]
) -> set[tuple[str, str]]:
    """The (model, task) cells that are best in their column, as printed."""
    known = {key: round(value, 2) for key, value in values.items() if value is not None}
    best = {
        task: pick([value for key, value in known.items() if key[1] == task])
        for task in {task for _, task in known}
    }
    return {key for key, value in known.items() if value == best[key[1]]}


def scores(lookup: Lookup) -> Table:
    tasks = _task_columns(lookup)
    means = {(name, task): lookup.mean(name, task) for name in lookup.models for task in tasks}
    best = _extremes(means, max)

    def root(model: ModelRow) -> str | None:
        """A root that lacks one of the checkpoint's scores cannot be subtracted from the row."""
        scored = (task for task in tasks if means[model.name, task] is not None)
        usable = all(means.get((model.root, task)) is not None for task in scored)
        return model.root if model.root != model.name and usable else None

    def value(model: ModelRow, task: str) -> float | None:
        mean = means[model.name, task]
        return None if mean is None else mean - (means.get((root(model) or "", task)) or 0)

    def cell(model: ModelRow, task: str) -> Cell:
        number = value(model, task)
        form = units.signed if root(model) else units.points
        return Cell(_GAP if number is None else form(number, 2), (model.name, task) in best)

    groups = _ordered(lookup)
    roots = dict.fromkeys(filter(None, map(root, lookup.findings.models)))
    metrics = units.listing(dict.fromkeys(map(lookup.metric, lookup.top_tasks)))
    caption = f"Mean {metrics or 'score'} over seeds, from 0 to 100, with each task's best in bold."
    if roots:
        caption += (
            " A signed figure is a checkpoint's difference from the model that it descends from"
            f" ({units.listing(roots)})."
        )
    if any(task.periods for task in lookup.findings.tasks):
        caption += " A dated task is scored on the periods after its training labels end."
    if any(task.score_on == "all" for task in lookup.findings.tasks):
        caption += " These are the test parts only; the options are scored on all rows."
    if None in means.values():
        caption += " A dash marks a missing result."
    return Table(
        name="scores",
        title="Scores",
        caption=caption,
        header=["Model", *_headings(tasks)],
        groups=[
            [[Cell(model.name), *(cell(model, task) for task in tasks)] for model in group]
            for group in groups
        ],
        columns=["model", *tasks, "relative_to"],
        records=[
            [model.name, *(value(model, task) for task in tasks), root(model)]
            for group in groups
            for model in group
        ],
    )


def deviations(lookup: Lookup) -> Table:
    tasks = _task_columns(lookup)

    def deviation(model: str, task: str) -> float | None:
        rows = [
            lookup.score(model, name) for name in (lookup.averaged if task == AVERAGE else [task])
        ]
        known = [row.sd for row in rows if row is not None and row.sd is not None]
        return fmean(known) if len(known) == len(rows) else None

    values = {(name, task): deviation(name, task) for name in lookup.models for task in tasks}
    least = _extremes(values, min)

    def cell(model: str, task: str) -> Cell:
        value = values[model, task]
        return Cell(_GAP if value is None else units.points(value, 2), (model, task) in least)

    groups = _ordered(lookup)
    caption = (
        "Standard deviation of the score over seeds, with each task's smallest in bold."
        " Avg is the mean of the tasks' deviations."
    )
    if None in values.values():
        caption += " A dash marks a result that is missing or has only one seed."
    return Table(
        name="deviations",
        title="Spread over seeds",
        caption=caption,
        header=["Model", *_headings(tasks)],
        groups=[
            [[Cell(model.name), *(cell(model.name, task) for task in tasks)] for model in group]
            for group in groups
        ],
        columns=["model", *tasks],
        records=[
            [model.name, *(values[model.name, task] for task in tasks)]
            for group in groups
            for model in group
        ],
    )


def recipe(lookup: Lookup) -> Table:
    """The study's own settings, then only what a model or a task changes."""
    recipes = lookup.findings.setup.recipes
    imported = any(task.imported for task in lookup.findings.tasks)
    groups = []
    for kind, training in (("finetune", "Fine-tuning"), ("adapt", "Adaptation")):
        own = [used for used in recipes if used.kind == kind]
        usual = next((used.settings for used in own if used.applies_to == "all"), {})
        groups.append(
            [
                [
                    Cell(training),
                    Cell(_SETTINGS.get(key, key)),
                    Cell(_setting(value)),
                    Cell(used.applies_to),
                ]
                for used in own
                for key, value in used.settings.items()
                if value is not None and (used.applies_to == "all" or value != usual.get(key))
            ]
        )
    return Table(
        name="recipe",
        title="Training settings",
        caption=(
            "The learning rate rises linearly during warm-up and then falls linearly."
            " Fine-tuning keeps the weights with the best validation loss."
            + (" These settings say nothing of how imported scores came about." if imported else "")
        ),
        header=["Training", "Setting", "Value", "Applies to"],
        groups=groups,
        columns=["kind", "applies_to", "setting", "value"],
        records=[record for used in recipes for record in _recipe_records(used)],
        text_columns=(0, 1, 3),
    )


def _recipe_records(used: RecipeUsed) -> list[list[Value]]:
    return [
        [used.kind, used.applies_to, key, value if isinstance(value, Value) else str(value)]
        for key, value in used.settings.items()
    ]


def _setting(value: Any) -> str:
    return f"{value:g}".replace("e-0", "e-") if isinstance(value, float) else str(value)


def significance(lookup: Lookup) -> Table:
    setup = lookup.findings.setup
    tasks = _task_columns(lookup)
    found = {
        (row.model, row.baseline, row.task): row
        for row in lookup.findings.comparisons
        if row.period is None
    }
    pairs = setup.comparisons or [
        (name, setup.baseline) for name in lookup.models if name != setup.baseline
    ]
    shown = [found[key] for pair in pairs for task in tasks if (key := (*pair, task)) in found]
    caption = (
        f"Points that a model gains over a baseline. † marks p < {_OUR_LEVEL} in our test, which"
        " covers the noise of seeds and of test examples, after Holm's correction for many"
        f" comparisons. • marks p < {_BOOSTSA_LEVEL} in the one-sided bootstrap test of boostsa,"
        " which ignores the noise of seeds and enters no verdict."
    )
    if not shown:
        caption = "Unavailable: no two models have scores to compare."
    elif any(lookup.tasks[task].imported for task in lookup.top_tasks):
        caption += (
            " Imported scores come without predictions, so for them the bootstrap test is"
            " unavailable and ours covers seeds only."
        )
    numbers = ["gain", "low", "high", "p", "p_adjusted", "p_boostsa"]
    return Table(
        name="significance",
        title="Significance",
        caption=caption,
        header=["Model", "Baseline", *_headings(tasks)],
        groups=[
            [
                [*map(Cell, pair), *(_marked(found.get((*pair, task))) for task in tasks)]
                for pair in pairs
            ]
        ],
        columns=["model", "baseline", "task", *numbers],
        records=[
            [row.model, row.baseline, row.task, *(getattr(row, name) for name in numbers)]
            for row in shown
        ],
        text_columns=(0, 1),
    )


def _marked(row: ComparisonRow | None) -> Cell:
    if row is None or row.gain is None:
        return Cell(_GAP)
    tests = (("†", row.p_adjusted, _OUR_LEVEL), ("•", row.p_boostsa, _BOOSTSA_LEVEL))
    marks = "".join(mark for mark, p, level in tests if p is not None and p < level)
    return Cell(units.signed(row.gain, 2) + marks)


def footprint(lookup: Lookup) -> Table:
    groups = _ordered(lookup)
    totals = [kg for model in lookup.findings.models if (kg := model.footprint.total_kg)]
    # One unit for the whole table, in which the cheapest model still has two digits.
    size, unit = unit_for(10 * min(totals, default=1), MASSES[1:])

    def row(model: ModelRow) -> list[Cell]:
        cost, mean = model.footprint, lookup.mean(model.name, AVERAGE)
        masses = (cost.adapt_kg, cost.finetune_kg, cost.total_kg)
        texts = [
            model.name,
            *(_GAP if kg is None else _in_unit(kg / size) for kg in masses),
            _GAP if cost.km is None else distance(cost.km),
            _GAP if mean is None else units.points(mean, 2),
            units.provenance(cost.methods) or _GAP,
        ]
        return [Cell(text) for text in texts]

    numbers = ["adapt_kg", "finetune_kg", "total_kg", "kwh", "km"]
    return Table(
        name="footprint",
        title="Carbon footprint",
        caption=(
            f"In {unit} CO₂e: every round of adaptation that led to a model, plus fine-tuning it"
            " once for each task in the average. Pretraining is not counted. Energy is measured"
            " (a hardware counter), modelled (from load and rated power) or declared (in the"
            " study file)."
        ),
        header=[
            "Model",
            *(f"{part} ({unit})" for part in ("Adapting", "Fine-tuning", "Total")),
            "By car",
            "Avg score",
            "Energy",
        ],
        groups=[[row(model) for model in group] for group in groups],
        columns=["model", *numbers, AVERAGE, "methods"],
        records=[
            [
                model.name,
                *(getattr(model.footprint, name) for name in numbers),
                lookup.mean(model.name, AVERAGE),
                " ".join(model.footprint.methods),
            ]
            for group in groups
            for model in group
        ],
        text_columns=(0, 6),
    )


def _in_unit(value: float) -> str:
    return figure(value) if value < 0.01 else units.points(value, 2)
