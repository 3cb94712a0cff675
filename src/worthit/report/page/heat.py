"""Heat maps by period. They are HTML tables, so that they fit any screen and can be read aloud."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from worthit.report import units
from worthit.report.lookup import Lookup
from worthit.scores.results import LineageRow, OptionRow, PeriodGain
from worthit.study.units import figure

# Full colour takes at least this much change, so that mere noise stays pale.
_LEAST_POINTS, _LEAST_PERCENT = 3, 10


@dataclass(frozen=True)
class Tile:
    text: str = "–"
    detail: str = "missing"
    shade: float = 0  # from -1 (worse) to 1 (better)
    mark: Literal["underlined", "framed"] | None = None


@dataclass(frozen=True)
class HeatMap:
    title: str
    caption: str
    periods: list[str]
    rows: list[tuple[str, list[Tile]]]
    ends: tuple[str, str]  # what the deepest colours stand for: worse, then better
    control: bool = False


def period_gains(options: list[OptionRow]) -> HeatMap | None:
    options = [option for option in options if option.by_period]
    periods = sorted({row.period for option in options for row in option.by_period})
    if not periods:
        return None
    top = _scale([row.gain or 0 for option in options for row in option.by_period], _LEAST_POINTS)

    def tile(row: PeriodGain | None) -> Tile:
        if row is None or row.gain is None:
            return Tile()
        texts = units.signed(row.gain), units.change(row)
        return Tile(*texts, row.gain / top, "underlined" if row.direction else None)

    rows = []
    for option in options:
        by_period = {row.period: row for row in option.by_period}
        rows.append((option.name, [tile(by_period.get(period)) for period in periods]))
    caption = (
        "Points gained over keep. A row that is blue throughout is a steady gain, not one lucky"
        " period. An underline means that the period's own 95% interval excludes 0."
    )
    return HeatMap("Each period's gain", caption, periods, rows, (f"−{top}", f"+{top} points"))


def checkpoint_maps(lookup: Lookup) -> list[HeatMap]:
    """For each line, its scores on each dated task and its perplexity."""
    maps = []
    for line in lookup.findings.lines:
        maps += [_scores(lookup, line, task.name) for task in lookup.findings.tasks if task.periods]
        maps.append(_perplexity(lookup, line))
    return [heat for heat in maps if heat]


def _scores(lookup: Lookup, line: LineageRow, task: str) -> HeatMap | None:
    periods = lookup.tasks[task].periods
    values = _values(lookup, line, periods, lambda model, period: lookup.mean(model, task, period))
    if len(values) < 2:
        return None
    changes = _changes(values, lambda value, first: value - first)
    top = _scale([*changes.values()], _LEAST_POINTS)
    tiles = {
        key: (units.signed(change), f"{units.signed(change)} points", change / top)
        for key, change in changes.items()
    }
    caption = (
        f"Each checkpoint's points above or below {next(iter(values))}, in the top row."
        " If timing mattered, each column would be bluest in its frame, where the checkpoint"
        " is of the same period as the test texts."
    )
    rows = _rows(lookup, line, periods, values, tiles, units.points)
    title = f"Score on {task}: {line.name} by period"
    return HeatMap(
        title, caption, periods, rows, (f"−{top}", f"+{top} points"), bool(line.control_of)
    )


def _perplexity(lookup: Lookup, line: LineageRow) -> HeatMap | None:
    periods = sorted({period for model, period in lookup.perplexity if model in line.models})
    values = _values(lookup, line, periods, lambda *key: lookup.perplexity.get(key))
    if len(values) < 2:
        return None
    changes = _changes(values, lambda value, first: 100 * (value / first - 1))
    top = _scale([*changes.values()], _LEAST_PERCENT)
    tiles = {
        key: (f"{units.signed(change, 0)}%", f"{units.signed(change)}%", -change / top)
        for key, change in changes.items()
    }
    caption = (
        "Perplexity is how much text surprises a model, so lower is better. Each row is the change"
        f" from {next(iter(values))}, in the top row. Blue shows that a checkpoint"
        " has learnt the period's language, which need not make it a better classifier."
    )
    rows = _rows(lookup, line, periods, values, tiles, figure)
    title = f"Perplexity: {line.name} by period"
    return HeatMap(title, caption, periods, rows, (f"+{top}%", f"−{top}%"), bool(line.control_of))


def _values(
    lookup: Lookup, line: LineageRow, periods: list[str], value: Callable[[str, str], float | None]
) -> dict[str, dict[str, float]]:
    """By model and period, for the line's root and each of its checkpoints that has any."""
    names = [*(lookup.models[name].root for name in line.models[:1]), *line.models]
    rows = {
        name: {period: found for period in periods if (found := value(name, period)) is not None}
        for name in names
    }
    return {name: row for name, row in rows.items() if row}


def _changes(
    values: dict[str, dict[str, float]], change: Callable[[float, float], float]
) -> dict[tuple[str, str], float]:
    (_, first), *others = values.items()
    return {
        (name, period): change(value, first[period])
        for name, row in others
        for period, value in row.items()
        if period in first
    }


def _scale(changes: list[float], least: int) -> int:
    return math.ceil(max([least, *map(abs, changes)]))


def _rows(
    lookup: Lookup,
    line: LineageRow,
    periods: list[str],
    values: dict[str, dict[str, float]],
    tiles: dict[tuple[str, str], tuple[str, str, float]],
    plain: Callable[[float], str],
) -> list[tuple[str, list[Tile]]]:
    first = next(iter(values))

    def tile(name: str, period: str) -> Tile:
        if period not in values[name]:
            return Tile()
        value = plain(values[name][period])
        if (name, period) not in tiles:
            return Tile(value if name == first else "–", value)
        text, detail, shade = tiles[name, period]
        # A control never sees a later period, whatever its name says.
        own = line.control_of is None and lookup.models[name].until == period
        return Tile(text, f"{value} ({detail})", shade, "framed" if own else None)

    return [(name, [tile(name, period) for period in periods]) for name in values]
