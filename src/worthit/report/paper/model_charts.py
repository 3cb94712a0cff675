"""The paper's two figures: carbon against score, and score along a line of checkpoints."""

import math
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from worthit.report import units
from worthit.report.lookup import Lookup
from worthit.report.paper import canvas
from worthit.report.paper.canvas import Chart
from worthit.scores.results import AVERAGE, LineageRow, ModelRow, Score
from worthit.study.periods import Period
from worthit.study.units import mass

_MOST_STATIC = 4
_DASHES = ((5, 2), (1, 1.5), (5, 2, 1, 2), (2.5, 2.5))
_WHISKERS = "Whiskers are 95% intervals over seeds."


def cost(lookup: Lookup) -> Chart | None:
    spots = {
        name: (model.footprint.total_kg, mean)
        for name, model in lookup.models.items()
        if model.footprint.total_kg is not None and (mean := lookup.mean(name, AVERAGE)) is not None
    }
    if not spots:
        return None
    masses = [kg for kg, _ in spots.values()]
    logarithmic = min(masses) > 0 and max(masses) > 30 * min(masses)
    x_label = "Carbon footprint, CO₂e" + (" (each step is ten times more)" if logarithmic else "")
    axes = canvas.new_axes(x_label, _score_label(lookup, AVERAGE))
    sizes = {name: lookup.models[name].parameters for name in spots}
    radii = _radii(sizes)

    legend: list[tuple[str, Any]] = []
    drawn: set[str] = set()
    ends = []
    for at, line in enumerate(lookup.findings.lines):
        if names := [name for name in line.models if name in spots]:
            xs, ys = zip(*(spots[name] for name in names), strict=True)
            colour = canvas.look(at)["color"]
            style = "--" if line.control_of else "-"
            (path,) = axes.plot(xs, ys, style, color=colour, linewidth=1.2)
            legend.append((_line_name(line, lookup), path))
            _dots(axes, [(*spots[n], radii[n]) for n in names if n not in drawn], colour, "o")
            drawn.update(names)
            ends += [names[-1], names[0]]
    static = [name for name in spots if name not in drawn]
    if static:
        _dots(axes, [(*spots[name], radii[name]) for name in static], canvas.INK, "s")
        (key,) = axes.plot([], [], "s", color=canvas.INK)
        legend += [("static models", key)] if legend else []

    axes.margins(x=0.12, y=0.14)
    _mass_axis(axes, max(masses), logarithmic)
    named = dict.fromkeys([*static, *ends])
    marks = [(name if name in named else "", *spots[name], radii[name]) for name in named | spots]
    canvas.label_points(axes, marks)
    caption = "Higher up is a better score and further left is less carbon: top left is best."
    caption += " The score axis is magnified, so small gaps may be noise."
    caption += " A line joins checkpoints in their order." if drawn else ""
    if len(set(filter(None, sizes.values()))) > 1:
        caption += " A larger marker is a model with more parameters."
    methods = [method for name in spots for method in lookup.models[name].footprint.methods]
    if methods:
        caption += f" Energy is {units.provenance(methods)}."
    if left_out := len(lookup.models) - len(spots):
        caption += f" Left out for want of a score or a cost: {units.count(left_out, 'model')}."
    return canvas.finished(axes, "Carbon against score", caption, legend)


def _radii(parameters: dict[str, int | None]) -> dict[str, float]:
    """Area follows parameters, as far as every marker stays visible."""
    known = set(filter(None, parameters.values()))
    if len(known) < 2:
        return dict.fromkeys(parameters, 3.5)
    return {
        name: max(2.8, 6 * math.sqrt((size or 0) / max(known))) for name, size in parameters.items()
    }


def _dots(axes: Axes, dots: list[tuple[float, float, float]], colour: str, marker: Any) -> None:
    xs, ys, areas = [d[0] for d in dots], [d[1] for d in dots], [4 * d[2] ** 2 for d in dots]
    axes.scatter(xs, ys, areas, colour, marker=marker, edgecolors="white", linewidths=0.6, zorder=3)


def _mass_axis(axes: Axes, largest: float, logarithmic: bool) -> None:
    if logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        low, high = (math.log10(limit) for limit in axes.get_xlim())
        ticks = [10.0**power for power in range(math.ceil(low), math.floor(high) + 1)]
    else:
        top = 1.2 * largest or 1e-3
        axes.set_xlim(-0.03 * top, top)
        ticks = [x for x in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, top) if x <= top]
    canvas.spaced_ticks(axes, {x: mass(x) for x in ticks})


def _score_label(lookup: Lookup, task: str) -> str:
    metric = lookup.metric(task).removeprefix("the ")
    if task == AVERAGE and len(lookup.averaged) != 1:
        return units.sentence(metric)
    return f"{units.sentence(metric)} on {lookup.averaged[0] if task == AVERAGE else task}"


def _line_name(line: LineageRow, lookup: Lookup) -> str:
    if line.control_of:
        return f"{line.name} (old text only)"
    return f"{line.name} and its successors" if line.name in lookup.models else line.name


def timeline(lookup: Lookup, task: str) -> Chart | None:
    scores = {name: score for name in lookup.models if (score := lookup.score(name, task))}
    lines = [line for line in lookup.findings.lines if scores.keys() & set(line.models)]
    if not lines:
        return _side_by_side(lookup, task, scores) if scores else None
    members = [lookup.models[name] for line in lines for name in line.models]
    dated = all(model.until for model in members)
    x_label = "Last period of text that the checkpoint has seen" if dated else "Checkpoint"
    axes = canvas.new_axes(x_label, _score_label(lookup, task))
    places = [
        {
            name: _month(lookup.models[name].until or "") if dated else at + 1
            for at, name in enumerate(line.models)
        }
        for line in lines
    ]
    ticks = {
        float(x): (lookup.models[name].until if dated else None) or str(x)
        for place in places
        for name, x in place.items()
    }
    step = min((b - a for a, b in pairwise(sorted(ticks))), default=1)

    legend: list[tuple[str, Any]] = []
    for at, (line, place) in enumerate(zip(lines, places, strict=True)):
        # Lines stand a little apart, or their whiskers would hide one another.
        shift = step * (at - (len(lines) - 1) / 2) * min(0.08, 0.5 / len(lines))
        rows = [(x + shift, scores[name]) for name, x in place.items() if name in scores]
        style = canvas.look(lookup.findings.lines.index(line))
        (path,) = axes.plot(
            [x for x, _ in rows],
            [score.mean for _, score in rows],
            "--" if line.control_of else "-",
            markersize=5 if len(rows) < 20 else 3,
            **style,
        )
        canvas.whiskers(axes, rows, style["color"])
        legend.append((_line_name(line, lookup), path))
    static = _static_yardsticks(lookup, scores, members)
    for score, dashes in zip(static, _DASHES, strict=False):
        level = axes.axhline(score.mean, color=canvas.GREY, linewidth=1.1, dashes=dashes, zorder=1)
        legend.append((score.model, level))
    about = lookup.tasks[task].about if task != AVERAGE else None
    if dated and about and min(ticks) <= (x := _month(about)) <= max(ticks):
        band = axes.axvspan(x - step / 2, x + step / 2, color=canvas.FAINT, zorder=0)
        legend.append(("when the texts were written", band))
    margin = max(step / 2, (max(ticks) - min(ticks)) * 0.04)
    axes.set_xlim(min(ticks) - margin, max(ticks) + margin)
    canvas.spaced_ticks(axes, ticks)

    caption = "If further training helps, the line rises from left to right."
    caption += " Level grey lines are static models." if static else ""
    caption += f" {_WHISKERS}" if any(s.low is not None for s in scores.values()) else ""
    return canvas.finished(axes, "Score from checkpoint to checkpoint", caption, legend)


def _month(period: str) -> int:
    return Period.parse(period).last("month").index


def _static_yardsticks(
    lookup: Lookup, scores: dict[str, Score], members: list[ModelRow]
) -> list[Score]:
    """The baseline and the best other static models, from the highest score down."""
    outside = scores.keys() - {model.name for model in members}
    baseline = lookup.findings.setup.baseline
    ranked = sorted(outside, key=lambda name: (name != baseline, -scores[name].mean, name))
    return sorted((scores[name] for name in ranked[:_MOST_STATIC]), key=lambda score: -score.mean)


def _side_by_side(lookup: Lookup, task: str, scores: dict[str, Score]) -> Chart:
    """With no checkpoints there is no time axis, so each model gets a row."""
    names = [canvas.shortened(name, 120) for name in scores]
    left = max(map(canvas.text_width, names)) + 14
    axes = canvas.new_axes(_score_label(lookup, task), "", left=left, height=20 * len(names) + 20)
    for row, score in enumerate(scores.values()):
        if ends := units.possible(score):
            axes.hlines(row, ends[0], ends[1], color=canvas.COLOURS[0], alpha=0.6)
    axes.plot(
        [score.mean for score in scores.values()],
        range(len(names)),
        linestyle="none",
        **canvas.look(0),
    )
    axes.set_yticks(range(len(names)), names, color=canvas.INK)
    axes.set_ylim(len(names) - 0.3, -0.7)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], prune="both"))
    caption = "Further right is better."
    caption += f" {_WHISKERS}" if any(s.low is not None for s in scores.values()) else ""
    return canvas.finished(axes, "Score by model", caption)
