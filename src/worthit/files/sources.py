"""What the user asked to have read, and the columns that this comes to in each file."""

import glob
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from worthit.files import columns, streams
from worthit.files.blocks import Block, Warn
from worthit.files.columns import MissingColumn
from worthit.files.tables import frame_blocks, read_blocks
from worthit.study.errors import InputError

ROLES = ("text", "label", "date", "group", "split")
Opener = Callable[[], Iterator[Block]]


@dataclass(frozen=True)
class Source:
    """Files (or globs of them) or a DataFrame, and the columns to read.

    A role in `needs` must be found, and one in `wants` may be; either is guessed unless it is
    named. Any other role is read only if it is named.
    """

    files: Any  # tuple[Path, ...] or a pandas DataFrame
    text: str | None = None
    label: str | None = None
    date: str | None = None
    group: str | None = None
    split: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    needs: frozenset[str] = frozenset({"text"})
    wants: frozenset[str] = frozenset()

    def __str__(self) -> str:
        listed = isinstance(self.files, tuple | list)
        return ", ".join(map(str, self.files)) if listed else "the DataFrame"

    def paths(self) -> list[Path]:
        """Each file once, with globs expanded. Empty for a DataFrame."""
        if not isinstance(self.files, tuple | list):
            return []
        found: dict[Path, Path] = {}
        for pattern in self.files:
            for path in _expanded(Path(pattern)):
                found.setdefault(path.resolve(), path)
        return list(found.values())

    def named(self) -> dict[str, str]:
        return {role: name for role in ROLES if (name := getattr(self, role)) is not None}

    def openers(self, warn: Warn) -> list[Opener]:
        """For each file, a function that reads it from its start."""
        known = columns.known_names(self.named().values())
        files: list[Opener] = [
            partial(read_blocks, path, self.encoding, known, warn) for path in self.paths()
        ]
        return files or [partial(frame_blocks, self.files)]


def _expanded(pattern: Path) -> list[Path]:
    if pattern.exists() or not glob.has_magic(str(pattern)):
        streams.require_file(pattern)
        return [pattern]
    # Brackets in the name of a folder that exists are not a pattern.
    root = next(parent for parent in pattern.parents if parent.exists())
    matches = sorted(
        path
        for path in root.glob(str(pattern.relative_to(root)))
        if path.is_file() and not streams.is_hidden(path.name)
    )
    if not matches:
        raise InputError(f"{pattern}: no such file, and none that matches. Check the path.")
    return matches


def find_columns(source: Source, block: Block, opener: Opener) -> dict[str, str]:
    """The column of each role, from a file's first block."""
    needed, names = source.needs | {"text"}, list(block.names)
    try:
        found = columns_by_name(source, names, block.origin)
    except MissingColumn:
        if block.fixed:
            raise
        found = {}
    if not block.fixed and not needed <= found.keys():
        # A field of JSON may first appear on any line, as labels do below unlabelled rows.
        names = list(dict.fromkeys(itertools.chain.from_iterable(b.names for b in opener())))
        found = columns_by_name(source, names, block.origin)
    for role in _unnamed(source):
        if role not in found:
            free = [name for name in block.names if name not in found.values()]
            guess = columns.guess_by_content(role, block, free, role in needed)
            if guess is not None:
                found[role] = guess
            elif role in needed:
                raise columns.not_found(role, names, block.origin)
    return found


def _unnamed(source: Source) -> list[str]:
    asked = source.needs | source.wants | {"text"}
    return [role for role in ("text", "date", "label") if role in asked - source.named().keys()]


def columns_by_name(source: Source, names: list[str], origin: str) -> dict[str, str]:
    """The columns that the user named, and those whose own names give them away."""
    found = {
        role: columns.find_named(name, role, names, origin) for role, name in source.named().items()
    }
    if found.get("text", "") == found.get("label"):
        raise InputError(f"{origin}: {found['text']!r} cannot be both the text and the label.")
    for role in _unnamed(source):
        taken = {name for other, name in found.items() if other in ("text", "label", "date")}
        guess = columns.guess_by_name(role, [name for name in names if name not in taken], origin)
        if guess is not None:
            found[role] = guess
    return found
