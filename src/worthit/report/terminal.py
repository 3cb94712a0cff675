"""The answer and a compact table, for the end of a run."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from worthit.report.glance import Glance, cautions, glances, spending
from worthit.report.units import printable
from worthit.report.words import answer
from worthit.scores.results import Findings

_LONG_NAME = 24
_STYLES = {"worth it": "green", "inconclusive": "yellow", "yardstick": "dim", "missing": "red"}


def summary(findings: Findings) -> RenderableType:
    """Every string is wrapped in `Text`, so that no name is read as markup or as an emoji code."""
    first, *rest = answer(findings)
    parts: list[RenderableType] = [Text(first, style="bold"), *map(Text, rest)]
    for glance in glances(findings):
        parts += [Text(), Text(printable(glance.title), style="italic"), _table(glance)]
    parts += [Text(), Text(printable(spending(findings)), style="dim")]
    if listed := cautions(findings):
        parts.append(Text(f"The report lists {listed}.", style="yellow"))
    return Group(*parts)


def _table(glance: Glance) -> Table:
    # Columns close ranks before a long name has to be folded.
    gap = int(max(len(row[0]) for row in glance.rows) <= _LONG_NAME)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, gap, 0, 0))
    table.add_column(Text(glance.header[0]), overflow="fold")
    for heading in glance.header[1:]:
        table.add_column(
            Text(heading), justify="left" if heading == "Verdict" else "right", no_wrap=True
        )
    for name, *cells in glance.rows:
        table.add_row(
            Text(printable(name)),
            *(Text(cell, style=_STYLES.get(cell, "")) for cell in cells),
            style="bold" if name == glance.chosen else None,
        )
    return table
