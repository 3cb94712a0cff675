"""The form of a file of picked rows, on its way to a labeller and back."""

import re
from collections.abc import Iterator

from worthit.files.blocks import Block, folded

PICKED, SUGGESTED = "picked", "suggested"
RANDOM, UNCERTAIN = "random", "uncertain"
RANDOM_BESIDE = 100  # rows to score on, since the uncertain ones only train

_MARKED = re.compile(r"^'+(?=[ \t]*[=+\-@]|[\t\r])", re.MULTILINE)


def likeness(text: str) -> str:
    """What is left of a text after any trip through a spreadsheet."""
    return " ".join(_MARKED.sub("", text).split())


def mark_of(cell: object) -> str | None:
    mark = cell.strip().lower() if isinstance(cell, str) else None
    return mark if mark in (RANDOM, UNCERTAIN) else None


def are_in(block: Block) -> bool:
    """Whether it holds rows that `pick` wrote. A user's own column may be named `picked` too."""
    names = [name for name in block.names if folded(name) == PICKED]
    return any(mark_of(cell) for name in names for cell in block.glimpse(name))


def have_a_header(blocks: Iterator[Block]) -> bool:
    """Whether a file that was read without a header is from `pick`, which always writes one."""
    block = next(blocks, None)
    if block is None or not block.fixed:
        return False
    return {PICKED, SUGGESTED} <= {str(block.glimpse(name)[0]) for name in block.addresses()}
