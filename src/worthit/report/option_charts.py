"""Figures of a dated decision: scores over time, and gain against carbon and against labels."""

from collections.abc import Callable
from itertools import groupby
from statistics import median_low
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from worthit.report import canvas, units
from worthit.report.canvas import Chart
from worthit.report.lookup import Lookup, is_priced, updates
from worthit.report.options import only_continuous
from worthit.scores.results import Decision, OptionRow
from worthit.study.units import mass

_MOST_LINES = 4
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
    return canvas.look(updates(decision).index(option))


def history(lookup: Lookup, decision: Decision) -> Chart | None:
    task = lookup.tasks[decision.task]
    setup = lookup.findings.setup
    keep = lookup.kept(decision)
    place = {period: at for at, period in enumerate(sorted({*task.periods, *keep}))}
    if len(keep) < 2:
        return None
    metric = units.sentence(lookup.metric(task.name).removeprefix("the "))
    axes = canvas.new_axes(f"{units.sentence(setup.period)} of the test texts", metric)
    size = 5 if len(place) < 20 else 2.5
    xs, ys = [place[period] for period in keep], [*keep.values()]
    (path,) = axes.plot(xs, ys, "o-", color=canvas.INK, linewidth=2, markersize=size, zorder=3)
    # `scores` are of the test parts, so their intervals are not those of whole periods.
    tested = [period for period in keep if task.score_on == "test"]
    spread = [
        (place[p], row) for p in tested if (row := lookup.score(setup.baseline, task.name, p))
    ]
    canvas.whiskers(axes, spread, canvas.INK)
    legend: list[tuple[str, Any]] = [("keep", path)]
    shown = _most_telling(decision, lookup)
    for option in shown:
        rows = [row for row in option.by_period if row.period in place]
        xs, ys = [place[row.period] for row in rows], [row.score for row in rows]
        (path,) = axes.plot(xs, ys, markersize=size, **_look(option, decision))
        legend.append((option.name, path))
    trained = [at for period, at in place.items() if period <= (task.train_until or "")]
    if trained:
        band = axes.axvspan(
            -0.5, max(trained) + 0.5, color=canvas.FAINT, alpha=0.7, linewidth=0, zorder=0
        )
        legend.append(("keep's training labels", band))
    axes.set_xlim(-0.5, len(place) - 0.5)
    canvas.spaced_ticks(axes, {float(at): period for period, at in place.items()})
    caption = "The black line is the model left as it is: where it falls, the model is ageing."
    if any(row.low is not None for _, row in spread):
        caption += " Its whiskers are 95% intervals over seeds."
    if shown:
        caption += " The height of a coloured line above it is what that update wins back."
    if len(shown) < sum(bool(option.by_period) for option in updates(decision)):
        caption += " Only the main options are drawn."
    return canvas.finished(axes, "Score over time", caption, legend)


def _most_telling(decision: Decision, lookup: Lookup) -> list[OptionRow]:
    """The advice, what the user does now, plain continuous training, then the largest gains."""
    options = [option for option in updates(decision) if option.by_period]

    def rank(option: OptionRow) -> tuple[bool, ...]:
        named = option.name in (decision.recommended, decision.current)
        return (not named, option != options[0], not only_continuous(option, lookup))

    chosen = sorted(options, key=rank)[:_MOST_LINES]
    return [option for option in options if option in chosen]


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
        for option in [*decision.options[:1], *updates(decision)]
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
    if not is_priced(decision):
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
