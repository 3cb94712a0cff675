"""What the user asked to have read, and the columns that this comes to in each file."""

import glob
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from worthit.files import columns, streams
from worthit.files.blocks import Block, Warn, folded
from worthit.files.columns import MissingColumn
from worthit.files.tables import frame_blocks, read_blocks
from worthit.study.errors import InputError

ROLES = ("text", "label", "date", "group", "split")
Opener = Callable[[], Iterator[Block]]


@dataclass(frozen=True)
class Source:
    """Files (or globs of them) or a DataFrame, and the columns to read.

    A role in `needs` must be found, and one in `wants` may be; either is guessed unless it is
    named. Any other role is read only if it is named. The columns in `extras` must exist, and
    those in `optional` may. `strict` refuses some files that are otherwise read with a warning.
    """

    files: Any  # tuple[Path, ...] or a pandas DataFrame
    text: str | tuple[str, ...] | None = None
    label: str | None = None
    date: str | None = None
    group: str | None = None
    split: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    header: bool = True
    table: str | None = None
    where: Mapping[str, str | tuple[str, ...]] | None = None  # a row has one value of each column
    unlabelled: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    strict: bool = False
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
        """The name of each column that must exist, by its use: a role, or `role:which`."""
        texts = [self.text] if isinstance(self.text, str) else self.text or ()
        return {
            **{f"text:{n}" if n else "text": name for n, name in enumerate(texts)},
            **{role: name for role in ROLES[1:] if (name := getattr(self, role)) is not None},
            **{f"extra:{name}": name for name in self.extras},
            **{f"where:{name}": name for name in self.where or ()},
        }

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
    found = root.glob(str(pattern.relative_to(root)))
    matches = sorted(path for path in found if path.is_file() and not streams.is_hidden(path.name))
    if not matches:
        raise InputError(f"{pattern}: no such file, and none that matches. Check the path.")
    return matches


def text_columns(found: Mapping[str, str]) -> list[str]:
    return [name for use, name in found.items() if use.partition(":")[0] == "text"]


def find_columns(source: Source, block: Block, opener: Opener) -> dict[str, str]:
    """The column of each use, from a file's first block."""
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
            free = free_names(source, found, block.names)
            guess = columns.guess_by_content(role, block, free, role in needed)
            if guess is not None:
                found[role] = guess
            elif role in needed:
                raise columns.not_found(role, names, block.origin)
    return found


def free_names(source: Source, found: Mapping[str, str], names: Sequence[str]) -> list[str]:
    """The columns that may still be guessed."""
    taken = {name for use, name in found.items() if not use.startswith("where:")}
    optional = set(map(folded, source.optional))
    return [name for name in names if name not in taken and folded(name) not in optional]


def _unnamed(source: Source) -> list[str]:
    asked = source.needs | source.wants | {"text"}
    return [role for role in ("text", "date", "label") if role in asked - source.named().keys()]


def columns_by_name(source: Source, names: list[str], origin: str) -> dict[str, str]:
    """The columns that the user named, and those whose own names give them away."""
    found = {
        use: columns.find_named(name, use.partition(":")[0], names, origin)
        for use, name in source.named().items()
    }
    if found.get("label") in text_columns(found):
        raise InputError(f"{origin}: {found['label']!r} cannot be both the text and the label.")
    for role in _unnamed(source):
        taken = {use: name for use, name in found.items() if use not in ("group", "split")}
        guess = columns.guess_by_name(role, free_names(source, taken, names), origin)
        if guess is not None:
            found[role] = guess
    return found
