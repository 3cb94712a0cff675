"""The answer and a compact table, for the end of a run."""

import re

from rich import box
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from worthit.report.answer.glance import Glance, cautions, glances, spending
from worthit.report.answer.options import YARDSTICK
from worthit.report.answer.paragraphs import paragraphs
from worthit.report.units import printable, sentence
from worthit.scores.results import Findings

_WIDTH = 80
_STYLES = {"worth it": "green", "inconclusive": "yellow", "missing": "red"}


def summary(findings: Findings) -> RenderableType:
    """Every string is wrapped in `Text`, so that no name is read as markup or as an emoji code."""
    lead, *rest = paragraphs(findings)
    parts: list[RenderableType] = [Text(lead.text, style="bold")]
    for paragraph in rest:
        parts += [Text()] if paragraph.topic else []
        parts.append(Text(paragraph.text, style="bold" if paragraph.stressed else ""))
    for glance in glances(findings):
        parts += [Text(), Text(printable(glance.title), style="italic"), _table(glance)]
        parts += [Text(printable(glance.note), style="dim")] if glance.note else []
    parts += [Text(), Text(printable(spending(findings)), style="dim")]
    if listed := cautions(findings):
        parts.append(Text(f"The report lists {listed}.", style="yellow"))
    return Group(*parts)


def _table(glance: Glance) -> Table:
    """Verdicts head their rows, since a column of them would leave no room for the names."""
    judged = glance.header[-1] == "Verdict"
    header, *rows = [row[:-1] if judged else row for row in (glance.header, *glance.rows)]
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    gap = int(sum(widths) + 2 * (len(widths) - 1) <= _WIDTH)
    room = _WIDTH - sum(width + 1 + gap for width in widths[1:])
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, gap, 0, 0))
    table.add_column(Text(header[0]), overflow="fold")
    for heading in header[1:]:
        table.add_column(Text(heading), justify="right", no_wrap=True)
    group = YARDSTICK
    for (name, *cells), (*_, verdict) in zip(rows, glance.rows, strict=True):
        if judged and verdict != group:
            group = verdict
            table.add_row(Text(f"{sentence(verdict)}:", style=_STYLES.get(verdict, "dim")))
        table.add_row(
            Text(_wrapped(printable(name), room)),
            *map(Text, cells),
            style="bold" if name == glance.chosen else None,
        )
    return table


def _wrapped(name: str, room: int) -> str:
    """A name that is too long goes on in the next line, before a plus."""
    first, *pieces = re.split(r"(?<=.)(?=\+)", name)
    lines = [first]
    for piece in pieces:
        if cell_len(lines[-1] + piece) <= room:
            lines[-1] += piece
        else:
            lines.append(f"  {piece}")
    return "\n".join(lines)
