"""Figures of a dated decision: scores over time, and gain against carbon and against labels."""

from collections.abc import Callable
from itertools import groupby
from statistics import median_low
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from worthit.report import units
from worthit.report.paper import canvas
from worthit.report.paper.canvas import Chart
from worthit.report.plots import Plot
from worthit.scores.results import Decision, OptionRow
from worthit.study.units import mass

_DEAR = 20  # times the middle option's carbon
_RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 12.5,
    "markeredgewidth": 0.9,
    "color": canvas.INK,
}
_RING |= {"markerfacecolor": "none", "linestyle": "none"}


def _look(option: OptionRow, decision: Decision) -> dict[str, Any]:
    """An option looks the same in each of its decision's figures."""
    if option.name == "keep":
        return {"color": canvas.INK, "marker": "o"}
    return canvas.look(decision.updates.index(option))


def line_chart(plot: Plot | None) -> Chart | None:
    """Draw one of the page's charts as a figure for a paper."""
    if plot is None:
        return None
    axes, legend = canvas.new_axes("", plot.title), []
    for at, series in enumerate(reversed(plot.series)):
        size = 5 if len(series.points) < 20 else 2.5
        xs, ys = zip(*series.points, strict=True)
        legend.append((series.name, axes.plot(xs, ys, markersize=size, **canvas.look(at))[0]))
    if plot.shaded_until is not None:
        axes.axvspan(-0.5, plot.shaded_until, color=canvas.FAINT, linewidth=0, zorder=0)
    axes.set_xlim(-0.5, max(plot.x_ticks) + 0.5)
    canvas.spaced_ticks(axes, plot.x_ticks)
    return canvas.finished(axes, plot.title, plot.caption, legend)


def against_carbon(decision: Decision) -> Chart | None:
    costs = {option.name: option.extra_kg for option in decision.options}
    methods = units.provenance(method for option in decision.options for method in option.methods)
    # To scale, one very dear option would leave all the others in a heap.
    sizes = [abs(kg) for kg in costs.values() if kg]
    evenly = bool(sizes) and max(sizes) > _DEAR * median_low(sizes)
    notes = "; ".join(filter(None, [methods, "not to scale" if evenly else ""]))
    x_label = "Extra carbon, CO₂e" + (f" ({notes})" if notes else "")
    return _trade_off(decision, costs, "carbon", x_label, mass, evenly=evenly)


def against_labels(decision: Decision) -> Chart | None:
    costs: dict[str, float | None] = {option.name: option.labels for option in decision.options}
    x_label = "New labels (not to scale)"
    return _trade_off(decision, costs, "labels", x_label, "{:,.0f}".format, evenly=True)


def _trade_off(
    decision: Decision,
    costs: dict[str, float | None],
    what: str,
    x_label: str,
    tick: Callable[[float], str],
    *,
    evenly: bool,
) -> Chart | None:
    spots = [
        (cost, option)
        for option in [*decision.options[:1], *decision.updates]
        if (cost := costs[option.name]) is not None and option.gain is not None
    ]
    # With one update or one price, the list of options has already said it all.
    if len(spots) < 3 or len({cost for cost, _ in spots}) < 2:
        return None
    axes = canvas.new_axes(x_label, "Points gained over keep")
    places = _cost_axis(axes, spots, tick, evenly=evenly)
    axes.axhline(0, color=canvas.GREY, linewidth=0.8)
    legend: list[tuple[str, Any]] = []
    for x, (_, option) in zip(places, spots, strict=True):
        style = _look(option, decision)
        canvas.whiskers(axes, [(x, option)], style["color"])
        (dot,) = axes.plot([x], [option.gain or 0], linestyle="none", markersize=6, **style)
        legend.append((option.name, dot))
    best = [
        (x, option.gain or 0)
        for x, (_, option) in zip(places, spots, strict=True)
        if option.frontier
    ]
    caption = "The best buys are high up and to the left; whiskers are intervals."
    if best:
        (rings,) = axes.plot(*zip(*best, strict=True), **_RING)
        legend.append(("on the frontier", rings))
        caption += (
            " A ring marks the frontier: no other option gains as much for as few labels and"
            " updates, and as little computing."
        )
    if not decision.is_priced:
        bar = axes.axhline(decision.min_gain, color=canvas.GREY, linewidth=1, dashes=(4, 3))
        legend.append(("the bar: least gain worth having", bar))
    return canvas.finished(axes, f"Gain against {what}", caption, legend)


def _cost_axis(
    axes: Axes, spots: list[tuple[float, OptionRow]], tick: Callable[[float], str], *, evenly: bool
) -> list[float]:
    """Sets the x axis and returns each option's place on it."""
    costs = [cost for cost, _ in spots]
    if not evenly:
        low, high = min(0, *costs), max(0, *costs)
        margin = (high - low) * 0.06
        axes.set_xlim(low - margin, high + margin)
        steps = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        canvas.spaced_ticks(axes, {x: tick(x) for x in steps if low - margin < x < high + margin})
        return costs
    # Each cost gets a slot, which options that tie share.
    slots = sorted(set(costs))
    places = [0.0] * len(costs)
    order = sorted(range(len(costs)), key=costs.__getitem__)
    for slot, (_, run) in enumerate(groupby(order, costs.__getitem__)):
        tied = list(run)
        gap = min(0.045 * len(slots), 0.75 / len(tied))
        for rank, at in enumerate(tied):
            places[at] = slot + gap * (rank - (len(tied) - 1) / 2)
    axes.set_xlim(-0.5, len(slots) - 0.5)
    canvas.spaced_ticks(axes, {float(slot): tick(cost) for slot, cost in enumerate(slots)})
    return places
