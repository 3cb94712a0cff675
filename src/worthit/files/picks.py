"""A file of picked rows, and the record by which it is known again when it comes back."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from worthit.files.blocks import Block, as_string, folded, well_formed
from worthit.files.hashes import text_hash
from worthit.store.files import key_of, read_sealed, write_sealed

PICKED, SUGGESTED = "picked", "suggested"
RANDOM, UNCERTAIN = "random", "uncertain"
LOST = "mark lost"  # stands in for the mark where a file has come back without it
RANDOM_BESIDE = 100  # rows to score on, since the uncertain ones only train
NO_DAY = 1  # stands in for a date that came back unreadable
MARK_COLUMN, ID_COLUMN = f"extra:{PICKED}", "extra:picked id"  # in a table of rows

_RECORD = ".worthit-picks-{}"
_GUARD = re.compile(r"^'+(?=[ \t]*[=+\-@]|[\t\r])", re.MULTILINE)
_NO_LETTER, _NO_ASCII_LETTER = re.compile(r"[\W_]+"), re.compile(r"[^0-9A-Za-z]+")


@dataclass(frozen=True)
class PickRecord:
    """What one `pick` wrote. It holds hashes, and no text."""

    study: str  # its path
    file: str  # the name of the file of picks
    sources: list[str]  # the names of the files that they were picked from
    text: list[str]  # the columns of the text
    label: str
    days: list[int]  # the first and the last of the period's unlabelled rows
    rows: list[list[Any]]  # each one's `fingerprint`, `text_hash`, day and mark

    def write(self, folder: Path) -> None:
        """Write it with a relative path to its study, so that both can be moved together."""
        fields = asdict(replace(self, study=os.path.relpath(Path(self.study).resolve(), folder)))
        write_sealed(folder / _RECORD.format(key_of(fields)[:12]), fields)


def folders_of(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(path.absolute().parent.resolve() for path in paths))


def records_beside(paths: Iterable[Path]) -> list[PickRecord]:
    """Return the records in these files' folders."""
    found = (
        file for folder in folders_of(paths) for file in sorted(folder.glob(_RECORD.format("*")))
    )
    return list(filter(None, map(_read_record, found)))


@functools.lru_cache(maxsize=256)  # a record is named by its content, so it never changes
def _read_record(file: Path) -> PickRecord | None:
    if not os.access(file, os.R_OK) or not (fields := read_sealed(file)):
        return None
    return PickRecord(**fields | {"study": os.path.normpath(file.parent / fields["study"])})


def likeness(text: str) -> str:
    """Return a text without what every spreadsheet may change: spacing, and the formula guard."""
    return " ".join(_GUARD.sub("", text).split())


def fingerprint(text: str) -> int:
    """Hash a text's letters and digits: only those of ASCII, if they are most of it.

    No change of encoding touches those, nor does a change of case or punctuation.
    """
    letters, plain = _NO_LETTER.sub("", text), _NO_ASCII_LETTER.sub("", text)
    kept = plain if len(plain) >= max(8, 0.6 * len(letters)) else letters or likeness(text)
    return text_hash(well_formed(kept.casefold()))


def fingerprints(returned: str) -> list[int]:
    """Return those that the original of a returned text may have, the likeliest first."""
    if returned.isascii():
        return [fingerprint(returned)]
    return list(
        map(fingerprint, (returned, ungarbled(returned), _NO_ASCII_LETTER.sub("", returned)))
    )


def ungarbled(text: str) -> str:
    """Undo a reading of UTF-8 in another encoding, as in "cafÃ©"."""
    import ftfy

    return ftfy.fix_encoding(text)


def mark_of(cell: object) -> str | None:
    mark = cell.strip().lower() if isinstance(cell, str) else None
    return mark if mark in (RANDOM, UNCERTAIN, LOST) else None


def marks_in(block: Block) -> list[str | None]:
    """Return how each row was picked, if it was. A user's own column may be `picked` too."""
    name = next((name for name in block.names if folded(name) == PICKED), None)
    return [None] * len(block.places) if name is None else list(map(mark_of, block.glimpse(name)))


def are_in(block: Block) -> bool:
    """Return whether the block holds rows that are marked as picked."""
    return any(marks_in(block))


def recognised(
    blocks: Iterator[Block], name: str, records: Sequence[PickRecord]
) -> Iterator[Block]:
    """Mark the rows of a file that a record shows to be picks, though it has lost their marks."""
    lost = None
    for block in blocks:
        if lost is None:
            lost = not are_in(block) and _is_recorded(block, name, records)
        yield _marked_lost(block) if lost else block


def _is_recorded(block: Block, name: str, records: Sequence[PickRecord]) -> bool:
    if any(name in record.sources for record in records):
        return False
    if any(name == record.file for record in records):
        return True
    known = {row[0] for record in records for row in record.rows}
    if len(block.places) > 2 * len(known):
        return False
    for columns in {tuple(record.text) for record in records}:
        cells = zip(*(block.glimpse(c) for c in columns if c in block.names), strict=True)
        texts = ("\n".join(as_string(cell) or "" for cell in row) for row in cells)
        if 2 * sum(not known.isdisjoint(fingerprints(text)) for text in texts) > len(block.places):
            return True
    return False


def _marked_lost(block: Block) -> Block:
    marks = [LOST] * len(block.places)
    return replace(
        block,
        names=list(dict.fromkeys([*block.names, PICKED])),
        column=lambda name: marks if name == PICKED else block.column(name),
    )


def have_a_header(blocks: Iterator[Block]) -> bool:
    """Return whether a file that was read without a header is from `pick`, which writes one."""
    block = next(blocks, None)
    if block is None or not block.fixed:
        return False
    first = {str(block.glimpse(name)[0]) for name in block.addresses()}
    return {PICKED, SUGGESTED} <= first or {"#1", "#2"} <= first
