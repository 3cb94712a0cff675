"""What the user asked to have read, and the columns that this comes to in each file."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from worthit.files import columns, picks
from worthit.files.blocks import Block, Warn, folded, position, root_of
from worthit.files.columns import MissingColumn
from worthit.files.formats import folders
from worthit.files.formats.detect import frame_blocks, read_blocks
from worthit.files.rivals import Objection, Rivals
from worthit.stats.label_sets import (
    SEPARATOR,
)
from worthit.study.entries import TaskEntry
from worthit.study.errors import InputError

ROLES = ("text", "label", "date", "group", "split")
Opener = Callable[[], Iterator[Block]]


@dataclass(frozen=True)
class Source:
    """Files (or globs or folders of them) or a DataFrame, and the columns to read.

    A role in `needs` must be found, and one in `wants` may be; either is guessed unless it is
    named. Any other role is read only if it is named. The columns in `extras` must exist, and
    those in `optional` may.
    """

    files: Any  # tuple[Path, ...] or a pandas DataFrame
    text: str | tuple[str, ...] | None = None
    label: str | None = None
    date: str | None = None
    group: str | None = None
    split: str | None = None
    label_date: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    header: bool = True
    table: str | None = None
    where: Mapping[str, str | tuple[str, ...]] | None = None  # a row has one value of each column
    unlabelled: tuple[str, ...] = ()
    rename: Mapping[str, str] | None = None  # each label's new name, also in `extras`
    accept: tuple[str, ...] = ()  # the names of doubts that the user has settled
    multi_label: bool = False
    label_separator: str | None = None
    extras: tuple[str, ...] = ()
    logged: str | None = None  # the one of `extras` that holds the answers of the model in service
    corrections: bool = False  # whether an empty label means that this answer was accepted
    optional: tuple[str, ...] = ()
    blanks: bool = False  # whether a row of empty cells is a row
    needs: frozenset[str] = frozenset({"text"})
    wants: frozenset[str] = frozenset()

    def __str__(self) -> str:
        listed = isinstance(self.files, tuple | list)
        return ", ".join(map(str, self.files)) if listed else "the DataFrame"

    @property
    def separator(self) -> str | None:
        """What stands between a row's labels, or None if a row has one."""
        return (self.label_separator or SEPARATOR) if self.multi_label else None

    def _files(self) -> list[tuple[Path, folders.Partition]]:
        if not isinstance(self.files, tuple | list):
            return []
        named = {folded(name) for name in (*self.named().values(), *self.optional)}
        found: dict[Path, tuple[Path, folders.Partition]] = {}
        for pattern in map(Path, self.files):
            for path, partition in folders.expanded(pattern).items():
                added = folders.as_columns(partition, named)
                found.setdefault(path.resolve(), (path, added))
        return list(found.values())

    def paths(self) -> list[Path]:
        """List each file once, with globs and folders expanded. A DataFrame has none."""
        return [path for path, _ in self._files()]

    def conditions(self) -> dict[str, tuple[str, ...]]:
        """Return the values that `where` allows in each of its columns."""
        where = self.where or {}
        return {name: (v,) if isinstance(v, str) else tuple(v) for name, v in where.items()}

    def named(self) -> dict[str, str]:
        """Return the columns that must exist, by its use: a role, or `role:which`."""
        texts = [self.text] if isinstance(self.text, str) else self.text or ()
        return {
            **{f"text:{n}" if n else "text": name for n, name in enumerate(texts)},
            **{role: name for role in ROLES[1:] if (name := getattr(self, role)) is not None},
            **({"label_date": self.label_date} if self.label_date else {}),
            **{f"extra:{name}": name for name in self.extras},
            **{f"where:{name}": name for name in self.where or ()},
        }

    def of_picks(self, known: Mapping[str, str], block: Block) -> "Source":
        """Return the source that reads picked rows, by the columns `known` from the other files."""
        same: dict[str, Any] = {
            r: known[r] for r in unnamed_roles(self) if known.get(r) in block.names
        }
        return replace(self, **same, optional=(*self.optional, picks.PICKED, picks.SUGGESTED))

    def openers(self, warn: Warn) -> list[Opener]:
        """Return for each file a function that reads it from its start."""
        known = columns.known_names(self.named().values())

        records = picks.records_beside(self.paths())

        def read(path: Path, partition: folders.Partition) -> Iterator[Block]:
            blocks = partial(read_blocks, path, self.encoding, known, warn, table=self.table)
            header = self.header or picks.have_a_header(blocks(header=False))
            rows = blocks(header=header, blanks=self.blanks)
            rows = picks.recognised(rows, path.name, records) if records else rows
            return folders.with_partition(rows, partition)

        files: list[Opener] = [partial(read, *file) for file in self._files()]
        return files or [partial(frame_blocks, self.files)]


def task_source(
    entry: TaskEntry,
    files: Any,
    *roles: str,
    extras: Sequence[str] = (),
    logged: str | None = None,
) -> Source:
    """Return how a task reads these files. It needs a text, a label and the other `roles`."""
    needs = frozenset({"text", "label", *roles})
    if entry.corrections and logged is None:
        raise InputError(
            "`corrections` (--corrections) takes an empty label for an accepted prediction, so it "
            "needs the logged answers of the model in service. Name their column with "
            "`predictions` (--predictions), or drop it with --forget corrections."
        )
    keys = entry.model_dump(include={"label", "group", "split", "label_date", "corrections"})
    keys |= entry.model_dump(include={"multi_label", "label_separator"})
    return Source(
        files, **keys, **entry.reading(), extras=tuple(extras), logged=logged, needs=needs
    )


def text_columns(found: Mapping[str, str]) -> list[str]:
    return [name for use, name in found.items() if use.partition(":")[0] == "text"]


def _names(source: Source, block: Block) -> list[str]:
    """List a block's columns, then the user's paths that lead somewhere in it."""
    folds = set(map(folded, block.names))
    given = [name for name in dict.fromkeys(source.named().values()) if folded(name) not in folds]
    return [*block.names, *filter(block.reaches, given)]


def find_columns(source: Source, block: Block, opener: Opener) -> dict[str, str]:
    """Find the column of each use in a file's first block."""
    needed, names = source.needs | {"text"}, _names(source, block)
    unreached = [name for name in source.named().values() if name not in names]
    may_come = not block.fixed or any(root_of(name, names) for name in unreached)
    try:
        found = _by_name(source, names, block)
    except MissingColumn:
        if not may_come:
            raise
        found = {}
    if may_come and not needed <= found.keys():
        # A field of JSON may first appear on any line, as labels do below unlabelled rows.
        later = dict.fromkeys(itertools.chain.from_iterable(_names(source, b) for b in opener()))
        seen = set(names)
        names += [name for name in later if name not in seen]
        found = _by_name(source, names, block)
    for role in unnamed_roles(source):
        if role not in found:
            free = free_names(source, found, block.names)
            guess = columns.guess_by_content(role, block, free, role in needed)
            if guess is not None:
                found[role] = guess
            elif role in needed:
                hint = Rivals(block, found, free).hint(role)
                raise columns.not_found(role, names, block.origin, hint)
    return found


def column_doubts(source: Source, block: Block, found: Mapping[str, str]) -> list[Objection]:
    """List the objections to the columns that were guessed, or that were not found."""
    rivals = Rivals(block, found, free_names(source, found, block.names))
    doubts = [rivals.doubt(role) for role in unnamed_roles(source)]
    if source.header:
        doubts.append(rivals.lost_row(list(source.named().values())))
    return list(filter(None, doubts))


def free_names(source: Source, found: Mapping[str, str], names: Sequence[str]) -> list[str]:
    """List the columns that may still be guessed."""
    taken = {name for use, name in found.items() if not use.startswith("where:")}
    optional = set(map(folded, source.optional))
    return [name for name in names if name not in taken and folded(name) not in optional]


def unnamed_roles(source: Source) -> list[str]:
    asked = source.needs | source.wants | {"text"}
    return [role for role in ("text", "date", "label") if role in asked - source.named().keys()]


def named_columns(source: Source, block: Block, names: Sequence[str] = ()) -> dict[str, str]:
    """Find the columns that the user named, among `names` or else those of the block."""
    origin, found, names = block.origin, {}, names or _names(source, block)
    for use, name in source.named().items():
        if block.fixed and name not in names and 0 < position(name) <= len(block.names):
            found[use] = block.addresses()[position(name) - 1]
        else:
            found[use] = columns.find_named(name, use.partition(":")[0], names, origin)
    if found.get("label") in text_columns(found):
        raise InputError(f"{origin}: {found['label']!r} cannot be both the text and the label.")
    return found


def _by_name(source: Source, names: list[str], block: Block) -> dict[str, str]:
    """Find the columns that the user named, and those whose own names give them away."""
    origin, found = block.origin, named_columns(source, block, names)
    for role in unnamed_roles(source):
        taken = {use: name for use, name in found.items() if use not in ("group", "split")}
        guess = columns.guess_by_name(role, free_names(source, taken, names), origin, names)
        if guess is not None:
            found[role] = guess
    return found
