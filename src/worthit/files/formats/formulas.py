"""The guard that keeps a spreadsheet from running a cell of a CSV or TSV as a formula."""

import re
from dataclasses import replace
from typing import Any

from worthit.files.blocks import Block

# Apostrophes that are there already count as part of it, so that adding one can be undone.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r" *[+-](?:[0-9]+(?:[.,][0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def guarded(cell: str) -> str:
    """Put an apostrophe before a cell that starts like a formula, unless it is a plain number."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unguarded(cell: Any) -> Any:
    """Return the cell without the apostrophe that `guarded` added."""
    marked = isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell, 1)
    return cell[1:] if marked else cell


def restored(block: Block) -> Block:
    """Return the block with each cell as it was before it was guarded."""
    return replace(
        block,
        column=lambda name: list(map(unguarded, block.column(name))),
        records=lambda: [{k: unguarded(v) for k, v in row.items()} for row in block.records()],
    )
