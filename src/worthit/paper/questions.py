"""Scores and comparisons, and the paper's questions: trend, alignment, static against adapted."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from worthit.replay.lineage import Lineage
from worthit.replay.plan import Plan
from worthit.scores import results
from worthit.scores.gains import ALPHA, between, gain_row
from worthit.scores.results import AVERAGE
from worthit.scores.scoreboard import Scoreboard
from worthit.stats.gain import Measure, Scores, contrast, holm, over_seeds, slope
from worthit.study.periods import Period

Weights = dict[tuple[str, Period | None], float]  # by model and period


def _scored(board: Scoreboard) -> Iterator[tuple[str, Period | None]]:
    for name in [*board.tasks, AVERAGE]:
        periods = board.histories[name].test if name in board.histories else ()
        yield from ((name, when) for when in periods if when is not None)
        yield name, None


def scores(plan: Plan, board: Scoreboard) -> list[results.Score]:
    metrics = {board.tasks[name].metric for name in board.parts_of(AVERAGE)}
    shared = metrics.pop() if len(metrics) == 1 else plan.study.metric
    shared = shared if len(metrics) == 0 or shared == "official" else "mixed"
    rows = []
    for model in plan.models:
        imported = {score.task for score in plan.imported if score.model == model}
        for task, when in _scored(board):
            if (measure := board.measure(task, model, when)) is None:
                continue
            low, high = over_seeds(measure)
            by_seed = None
            if isinstance(measure, Scores):
                by_seed = dict(zip(map(str, measure.seeds), measure.values.tolist(), strict=True))
            rows.append(
                results.Score(
                    model=model,
                    task=task,
                    period=None if when is None else str(when),
                    metric=shared if task == AVERAGE else board.tasks[task].metric,
                    mean=measure.mean,
                    # Imported tasks do not say how their mean varies from seed to seed.
                    sd=measure.sd if by_seed or task in imported else None,
                    low=low,
                    high=high,
                    seeds=by_seed,
                    examples=board.examples(task, when) if by_seed else None,
                )
            )
    return rows


def _checkpoints(plan: Plan) -> list[str]:
    static = {each.name for each in plan.static}
    controls = [lineage for lineage in plan.lineages.values() if lineage.control_of]
    left_out = static.union(m.name for lineage in controls for m in lineage.models[1:])
    return [name for name in plan.models if name not in left_out]


def static_against_adapted(plan: Plan, board: Scoreboard) -> results.StaticAgainstAdapted | None:
    means = {m.name: s.mean for m in plan.static if (s := board.measure(AVERAGE, m.name))}
    checkpoints = _checkpoints(plan)
    if not means or not checkpoints or plan.study.scope != "paper":
        return None
    by_average = any(score.model in means for score in plan.imported)
    if len(means) > 1 and not by_average:
        validated = {name: board.validation_score(AVERAGE, name) for name in means}
        # Only fine-tuning holds validation rows out.
        if known := {name: score for name, score in validated.items() if score is not None}:
            means = known
        elif any(model in means for _, model in plan.validated):
            return None
        else:
            by_average = True
    best = max(means, key=means.__getitem__)
    estimates = {
        name: estimate
        for name in checkpoints
        if (estimate := between(board.measure(AVERAGE, name), board.measure(AVERAGE, best)))
    }
    ps = holm([estimate.p if estimate.complete else None for estimate in estimates.values()])
    shown = [name for name, p in zip(estimates, ps, strict=True) if p is not None and p < ALPHA]
    return results.StaticAgainstAdapted(
        static=best,
        chosen_by="average" if by_average else "validation",
        better=[name for name in shown if estimates[name].gain > 0],
        worse=[name for name in shown if estimates[name].gain < 0],
        unclear=[name for name in estimates if name not in shown],
    )


def comparisons(plan: Plan, board: Scoreboard, static: str | None) -> list[results.ComparisonRow]:
    pairs = [(name, plan.baseline.name) for name in plan.models] + [*plan.study.comparisons]
    pairs += [(name, static) for name in _checkpoints(plan) if static]
    for control in plan.lineages.values():
        if control.control_of is not None:
            rounds = zip(plan.lineages[control.control_of].models, control.models, strict=True)
            pairs += [(ours.name, theirs.name) for ours, theirs in rounds]

    families: dict[str, list[results.ComparisonRow]] = defaultdict(list)
    for model, baseline in dict.fromkeys(pair for pair in pairs if pair[0] != pair[1]):
        for task, when in _scored(board):
            sides = board.measure(task, model, when), board.measure(task, baseline, when)
            if estimate := between(*sides):
                row = results.ComparisonRow(
                    **gain_row(estimate).model_dump(),
                    model=model,
                    baseline=baseline,
                    task=task,
                    period=None if when is None else str(when),
                    p=estimate.p,
                    p_adjusted=None,
                    p_boostsa=board.p_boostsa(task, when, model, baseline),
                )
                families[baseline].append(row)
    return [
        row.model_copy(update={"p_adjusted": p})
        for rows in families.values()
        for row, p in zip(rows, holm([row.p for row in rows]), strict=True)
    ]


def trends(plan: Plan, board: Scoreboard) -> list[results.Trend]:
    rows = []
    for lineage in plan.lineages.values():
        times = [m.until.last(plan.study.period).index for m in lineage.models if m.until]
        for task in [*board.tasks, AVERAGE]:
            found = [board.measure(task, each.name) for each in lineage.models]
            points = [(time, m) for time, m in zip(times, found, strict=True) if m is not None]
            if len({time for time, _ in points}) > 1:
                row = gain_row(slope(*zip(*points, strict=True))).model_dump()
                rows.append(
                    results.Trend(line=lineage.name, task=task, slope=row.pop("gain"), **row)
                )
    return rows


def alignment(
    plan: Plan, board: Scoreboard
) -> tuple[list[results.Alignment], list[results.MeanAlignment]]:
    rows, means = [], []
    for lineage in plan.lineages.values():
        for task in plan.tasks if lineage.control_of is None else []:
            periods = task.periods
            scored = {
                (each.name, when): measure
                for each in lineage.models
                for when in periods
                if (measure := board.measure(task.name, each.name, when))
            }
            if len(lineage.models) < 2 or len(scored) < len(lineage.models) * len(periods):
                continue
            common: dict[str, Any] = {"line": lineage.name, "task": task.name}
            common["confounded"] = len(periods) == 1
            found = []
            for when in periods:
                period = when or task.about
                if period is not None and (model := _aligned(lineage, period)):
                    found.append(_alignment_weights(scored, model, when))
                    gain = _gain(scored, found[-1:]) | common
                    rows.append(results.Alignment(**gain, period=str(period), model=model))
            if found:
                means.append(results.MeanAlignment(**_gain(scored, found) | common))
    return rows, means


def _aligned(lineage: Lineage, period: Period) -> str | None:
    """The newest checkpoint whose text ends with `period`, or with the period around it."""
    ends = [
        m.name
        for m in lineage.models
        if m.until and (m.until.last(period.unit) == period or m.until == period.last(m.until.unit))
    ]
    return ends[-1] if ends else None


def _alignment_weights(
    scored: dict[tuple[str, Period | None], Measure], model: str, when: Period | None
) -> Weights:
    """This checkpoint against the others in its own period, less the same in the other periods."""
    models, periods = (len(set(values)) for values in zip(*scored, strict=True))
    return {
        (name, period): (1 if name == model else -1 / (models - 1))
        * (1 if period == when else -1 / (periods - 1))
        for name, period in scored
    }


def _gain(
    scored: dict[tuple[str, Period | None], Measure], weights: list[Weights]
) -> dict[str, Any]:
    terms = [(sum(w[cell] for w in weights) / len(weights), m) for cell, m in scored.items()]
    return gain_row(contrast(terms)).model_dump()
