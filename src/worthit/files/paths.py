"""Paths into cells that hold lists and objects, as in `labels[0].name`. They are JMESPath."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from worthit.study.errors import InputError

_ODD_KEY = re.compile(r'\.(?![A-Za-z_]\w*(?:$|[.\[]))([^.\[\]"]+)', re.ASCII)
_DEPTH = 8


def root_of(path: str, names: Sequence[str]) -> str | None:
    """Return the column from which a path starts."""
    roots = (name for name in names if name and path.startswith((f"{name}.", f"{name}[")))
    return max(roots, key=len, default=None)


@functools.lru_cache(maxsize=256)
def _compiled(steps: str) -> Any:
    import jmespath  # type: ignore[import-untyped, unused-ignore]

    try:
        return jmespath.compile(f"@{steps}")
    except jmespath.exceptions.JMESPathError:
        # JMESPath wants quotation marks around a key such as $date, which nobody would type.
        return jmespath.compile("@" + _ODD_KEY.sub(r'."\1"', steps))


def parsed(cell: Any) -> Any:
    """Parse a cell that holds an object as JSON, as tables and databases do."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def follow(path: str, root: str, cells: Sequence[Any]) -> list[Any]:
    """Return what a path leads to in each cell of its root column, or None."""
    try:
        search = _compiled(path[len(root) :]).search
        return [search(parsed(cell)) for cell in cells]
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path!r} is not a path that can be followed ({str(error).splitlines()[0]}). Write "
            "it as in labels[0].name."
        ) from None


def leaves(path: str, cell: Any, depth: int = _DEPTH) -> Iterator[str]:
    """Yield the paths to the values in a cell, by way of the first object of each list."""
    if isinstance(cell, list) and cell and isinstance(cell[0], dict):
        path, cell = f"{path}[0]", cell[0]
    if not isinstance(cell, dict):
        yield path
    elif depth:
        for key, inner in cell.items():
            yield from leaves(f"{path}.{key}", inner, depth - 1)


def unwrapped(cell: Any) -> Any:
    """Take the value out of a list of one, or of MongoDB's `{"$oid": value}`. `[]` is None."""
    while True:
        if isinstance(cell, list | tuple) and len(cell) < 2:
            cell = cell[0] if cell else None
        elif isinstance(cell, dict) and len(cell) == 1 and str(*cell).startswith("$"):
            [cell] = cell.values()
        else:
            return cell
