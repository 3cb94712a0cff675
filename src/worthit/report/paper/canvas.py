"""What every figure shares: size, colours, a legend and labels that fit, and the three formats.

Margins are fixed and text is measured beforehand, so no layout pass has to run.
"""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from worthit.report.units import possible, printable
from worthit.scores.results import Gain, Score

INK, GREY, FAINT = "#1c2430", "#66707e", "#e6e9ee"
# Okabe and Ito's palette without its yellow. Markers differ too, so colour is never the only cue.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = ("o", "s", "D", "^", "v", "P", "X")

# In points. Narrow enough to be read on a phone, and about the text width of a paper.
_WIDTH, _HEIGHT = 372, 190
_LEFT, _RIGHT, _BOTTOM, _TOP = 46, 12, 38, 8
_FONT, _LEGEND_ROW = 9.5, 14.5
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Droid Sans Fallback",
)
_STYLE = {
    "font.size": _FONT,
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.ymargin": 0.08,
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "svg.fonttype": "none",
    "svg.hashsalt": "worthit",
    "pdf.fonttype": 42,
}
# No dates, so that the same findings give the same bytes.
_FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": dict.fromkeys(["Creator", "Date", "Format", "Type"])},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"dpi": 200, "pil_kwargs": {"compress_level": 3}},
}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    files: dict[str, bytes]  # by suffix


@contextmanager
def house_style() -> Iterator[None]:
    """Our style in place of the caller's, which comes back afterwards."""
    installed = {font.name for font in fontManager.ttflist}
    family = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed), "sans-serif"]
    style = {**_STYLE, "font.family": family}
    with matplotlib.style.context(style, after_reset=True), warnings.catch_warnings():
        # SVG keeps such text as text; PDF and PNG show a box, which a warning would not mend.
        warnings.filterwarnings("ignore", message=r"Glyph \d+|Matplotlib currently does not")
        yield


def text_width(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(), ismath=False)[0]


def shortened(text: str, room: float = 170) -> str:
    """Cut in the middle to fit `room` points, since names tend to differ at their ends."""
    whole = short = printable(text)
    keep = min(len(whole), 120)
    while keep > 2 and (len(short) > 120 or (width := text_width(short)) > room):
        keep = keep - 1 if len(short) > 120 else min(keep - 1, int(keep * room / width))
        short = f"{whole[: (keep + 1) // 2]}…{whole[-(keep // 2 or 1) :]}"
    return short


def new_axes(x_label: str, y_label: str, *, left: float = _LEFT, height: float = _HEIGHT) -> Axes:
    figure = Figure(figsize=(_WIDTH / 72, (_BOTTOM + height + _TOP) / 72), dpi=72)
    total = _BOTTOM + height + _TOP
    box = (left / _WIDTH, _BOTTOM / total, 1 - (left + _RIGHT) / _WIDTH, height / total)
    axes = figure.add_axes(box)
    axes.set_xlabel(shortened(x_label, _WIDTH - left - _RIGHT))
    axes.set_ylabel(shortened(y_label, height))
    # Given positions spare matplotlib from measuring every tick label at each save.
    axes.xaxis.set_label_coords(0.5, -23 / height)
    axes.yaxis.set_label_coords(-34 / (_WIDTH - left - _RIGHT), 0.5)
    axes.set_title("", y=1)
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    axes.tick_params(axis="y", length=0)
    return axes


def look(at: int) -> dict[str, Any]:
    """The colour and marker of the `at`-th series."""
    return {"color": COLOURS[at % len(COLOURS)], "marker": MARKERS[at % len(MARKERS)]}


def whiskers(axes: Axes, rows: Sequence[tuple[float, Gain | Score]], colour: str) -> None:
    """A vertical interval at each x, where both its ends are known."""
    known = [(x, *ends) for x, row in rows if (ends := possible(row))]
    if known:
        xs, lows, highs = zip(*known, strict=True)
        axes.vlines(xs, lows, highs, color=colour, linewidth=1.1, alpha=0.6)


def spaced_ticks(axes: Axes, ticks: dict[float, str]) -> None:
    """Labels as many of the ticks as fit side by side and within the figure."""
    axes.autoscale_view()
    width = max(map(text_width, ticks.values()))
    shown: list[float] = []
    free_from = -math.inf
    for x in sorted(ticks):
        centre = axes.transData.transform((x, 0))[0]
        if free_from <= centre - width / 2 and centre + width / 2 <= _WIDTH:
            shown.append(x)
            free_from = centre + width / 2 + 7
    axes.set_xticks(shown, [ticks[x] for x in shown])


def label_points(axes: Axes, marks: Sequence[tuple[str, float, float, float]]) -> None:
    """Names each (name, x, y, radius) in turn where there is a free place beside it.

    A place that no line crosses comes first. A mark with no name is only kept clear of.
    """
    axes.autoscale_view()
    centres = [axes.transData.transform((x, y)) for _, x, y, _ in marks]
    taken = [
        Bbox.from_bounds(x, y, 0, 0).padded(mark[3])
        for (x, y), mark in zip(centres, marks, strict=True)
    ]
    frame = axes.get_window_extent()
    room = Bbox.from_extents(frame.x0, frame.y0, _WIDTH, frame.y1 + _TOP / 2)
    paths = [axes.transData.transform_path(line.get_path()) for line in axes.lines]
    for (name, *point, radius), (x, y) in zip(marks, centres, strict=True):
        text = shortened(name, 110)
        width, gap = text_width(text), radius + 2.5
        places = [(gap, -_FONT / 2), (-gap - width, -_FONT / 2)]
        places += product((-width / 2, -radius, radius - width), (gap, -gap - _FONT))
        free = [
            box
            for box in (Bbox.from_bounds(x + dx, y + dy, width, _FONT) for dx, dy in places)
            if room.contains(*box.p0) and room.contains(*box.p1) and not box.count_overlaps(taken)
        ]
        if name and free:
            box = min(free, key=lambda box: any(p.intersects_bbox(box, False) for p in paths))
            taken.append(box.padded(3))
            offset = (box.x0 - x, box.y0 - y + 0.15 * _FONT)
            axes.annotate(text, (point[0], point[1]), offset, textcoords="offset points")


def finished(axes: Axes, title: str, caption: str, legend: Sequence[tuple[str, Any]] = ()) -> Chart:
    """Saves the figure, with a legend of (name, artist) in rows added beneath it."""
    figure = axes.get_figure(root=True)
    assert isinstance(figure, Figure)
    if legend:
        _add_legend(figure, axes, legend)
    files = {}
    for suffix, options in _FORMATS.items():
        buffer = io.BytesIO()
        figure.savefig(buffer, format=suffix, **options)
        files[suffix] = buffer.getvalue()
    return Chart(title, caption, files)


def _add_legend(figure: Figure, axes: Axes, legend: Sequence[tuple[str, Any]]) -> None:
    names = [shortened(name, 190) for name, _ in legend]
    widths = [text_width(name) + 3 * _FONT for name in names]

    def total_width(rows: int) -> float:
        columns = math.ceil(len(names) / rows)
        tall, short = divmod(len(names), columns)
        starts = [at * tall + min(at, short) for at in range(columns + 1)]
        return sum(max(widths[starts[at] : starts[at + 1]]) for at in range(columns))

    rows = next(n for n in range(1, len(names) + 1) if total_width(n) < _WIDTH - 4)
    box = axes.get_window_extent().frozen()
    extra = rows * _LEGEND_ROW + 6
    height = figure.get_figheight() * 72 + extra
    figure.set_figheight(height / 72)
    axes.set_position(
        (box.x0 / _WIDTH, (box.y0 + extra) / height, box.width / _WIDTH, box.height / height)
    )
    figure.legend(
        [artist for _, artist in legend],
        # matplotlib hides an entry whose label begins with an underscore.
        [f" {name}" if name.startswith("_") else name for name in names],
        loc="lower center",
        ncols=math.ceil(len(names) / rows),
        frameon=False,
        borderaxespad=0,
        handlelength=1.6,
        handletextpad=0.4,
        columnspacing=1,
        labelspacing=0.45,
    )
