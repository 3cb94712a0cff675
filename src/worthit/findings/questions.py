"""Scores and comparisons, and the paper's questions: trend, alignment, static against adapted."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from worthit.findings import results
from worthit.findings.results import AVERAGE
from worthit.findings.scoreboard import Scoreboard
from worthit.findings.verdicts import ALPHA, between, gain_row
from worthit.jobs.design import Design
from worthit.jobs.lineage import Line
from worthit.stats.gain import Measure, Scores, contrast, holm, over_seeds, slope
from worthit.study.periods import Period
from worthit.tasks.load import When

Weights = dict[tuple[str, When], float]  # by model and period


def _scored(board: Scoreboard) -> Iterator[tuple[str, When]]:
    for name in [*board.tasks, AVERAGE]:
        periods = board.data[name].test if name in board.data else ()
        yield from ((name, when) for when in periods if when is not None)
        yield name, None


def scores(design: Design, board: Scoreboard) -> list[results.Score]:
    metrics = {board.tasks[name].metric for name in board.parts_of(AVERAGE)}
    shared = metrics.pop() if len(metrics) == 1 else design.study.metric
    shared = shared if len(metrics) == 0 or shared == "official" else "mixed"
    rows = []
    for model in design.members:
        imported = {score.task for score in design.imported if score.model == model}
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


def _checkpoints(design: Design) -> list[str]:
    static = {member.name for member in design.static}
    controls = [line for line in design.lines.values() if line.control_of]
    left_out = static.union(m.name for line in controls for m in line.members[1:])
    return [name for name in design.members if name not in left_out]


def static_against_adapted(
    design: Design, board: Scoreboard
) -> results.StaticAgainstAdapted | None:
    means = {m.name: s.mean for m in design.static if (s := board.measure(AVERAGE, m.name))}
    checkpoints = _checkpoints(design)
    if not means or not checkpoints:
        return None
    by_average = any(score.model in means for score in design.imported)
    if len(means) > 1 and not by_average:
        validated = {name: board.validation_score(AVERAGE, name) for name in means}
        means = {name: score for name, score in validated.items() if score is not None}
        if not means:
            return None
    best = max(means, key=means.__getitem__)
    estimates = {
        name: estimate
        for name in checkpoints
        if (estimate := between(board.measure(AVERAGE, name), board.measure(AVERAGE, best)))
    }
    ps = holm([estimate.p if estimate.seeds > 1 else None for estimate in estimates.values()])
    shown = [name for name, p in zip(estimates, ps, strict=True) if p is not None and p < ALPHA]
    return results.StaticAgainstAdapted(
        static=best,
        chosen_by="average" if by_average else "validation",
        better=[name for name in shown if estimates[name].gain > 0],
        worse=[name for name in shown if estimates[name].gain < 0],
        unclear=[name for name in estimates if name not in shown],
    )


def comparisons(design: Design, board: Scoreboard, static: str | None) -> list[results.Comparison]:
    pairs = [(name, design.baseline.name) for name in design.members] + [*design.study.comparisons]
    pairs += [(name, static) for name in _checkpoints(design) if static]
    for control in design.lines.values():
        if control.control_of is not None:
            rounds = zip(design.lines[control.control_of].members, control.members, strict=True)
            pairs += [(ours.name, theirs.name) for ours, theirs in rounds]

    families: dict[str, list[results.Comparison]] = defaultdict(list)
    for model, baseline in dict.fromkeys(pair for pair in pairs if pair[0] != pair[1]):
        for task, when in _scored(board):
            sides = board.measure(task, model, when), board.measure(task, baseline, when)
            if estimate := between(*sides):
                row = results.Comparison(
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


def trends(design: Design, board: Scoreboard) -> list[results.Trend]:
    rows = []
    for line in design.lines.values():
        times = [m.until.last(design.study.period).index for m in line.members if m.until]
        for task in [*board.tasks, AVERAGE]:
            found = [board.measure(task, member.name) for member in line.members]
            points = [(time, m) for time, m in zip(times, found, strict=True) if m is not None]
            if len({time for time, _ in points}) > 1:
                estimate = slope(*zip(*points, strict=True))
                low, high = estimate.interval()
                rows.append(
                    results.Trend(
                        line=line.name, task=task, slope=estimate.gain, low=low, high=high
                    )
                )
    return rows


def alignment(
    design: Design, board: Scoreboard
) -> tuple[list[results.Alignment], list[results.MeanAlignment]]:
    rows, means = [], []
    for line in design.lines.values():
        for task in design.tasks if line.control_of is None else []:
            periods = list(task.test)
            scored = {
                (member.name, when): measure
                for member in line.members
                for when in periods
                if (measure := board.measure(task.name, member.name, when))
            }
            if len(line.members) < 2 or len(scored) < len(line.members) * len(periods):
                continue
            common: dict[str, Any] = {"line": line.name, "task": task.name}
            common["confounded"] = len(periods) == 1
            found = []
            for when in periods:
                period = when or task.about
                if period is not None and (model := _aligned(line, period)):
                    found.append(_alignment_weights(scored, model, when))
                    gain = _gain(scored, found[-1:]) | common
                    rows.append(results.Alignment(**gain, period=str(period), model=model))
            if found:
                means.append(results.MeanAlignment(**_gain(scored, found) | common))
    return rows, means


def _aligned(line: Line, period: Period) -> str | None:
    """The newest checkpoint whose text ends with `period`, or with the period around it."""
    ends = [
        m.name
        for m in line.members
        if m.until and (m.until.last(period.unit) == period or m.until == period.last(m.until.unit))
    ]
    return ends[-1] if ends else None


def _alignment_weights(scored: dict[tuple[str, When], Measure], model: str, when: When) -> Weights:
    """This checkpoint against the others in its own period, less the same in the other periods."""
    models, periods = (len(set(values)) for values in zip(*scored, strict=True))
    return {
        (name, period): (1 if name == model else -1 / (models - 1))
        * (1 if period == when else -1 / (periods - 1))
        for name, period in scored
    }


def _gain(scored: dict[tuple[str, When], Measure], weights: list[Weights]) -> dict[str, Any]:
    terms = [(sum(w[cell] for w in weights) / len(weights), m) for cell, m in scored.items()]
    return gain_row(contrast(terms)).model_dump()
