"""Finds the sheet that holds the table, and its header below any title rows."""

import re
import statistics
from collections.abc import Mapping, Sequence, Set

from worthit.files import limits
from worthit.files.blocks import Warn, folded
from worthit.files.formats.formulas import unguarded
from worthit.study.errors import InputError, suggestion
from worthit.study.words import quoted

SEARCHED = 200  # rows
_TITLE_ROWS = 30
_OF_TIME = re.compile("date|time|created", re.IGNORECASE)
_WORDS, _DIGIT = re.compile(r"\D{4,}"), re.compile(r"\d")


def familiarity(cells: Sequence[str], known: Set[str]) -> int:
    """Count the cells that hold a name which the reader looks for."""
    return len(known & {folded(cell) for cell in cells[: limits.COLUMNS]})


def width(cells: Sequence[str]) -> int:
    """Count the cells up to the last one that is filled."""
    return next((len(cells) - n for n, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def find_header(rows: Sequence[Sequence[str]], known: Set[str]) -> int | None:
    """Find the row that names a sheet's columns, or None if all are blank."""
    widths = {index: size for index, row in enumerate(rows) if (size := width(row))}
    if not widths:
        return None
    scores = {index: familiarity(rows[index], known) for index in list(widths)[:_TITLE_ROWS]}
    # One familiar word may be a value, such as the label "comment". Two in a row are a header.
    for index, score in scores.items():
        if score >= 2:
            return index
    usual = statistics.median_low(widths.values())
    wide = next(index for index, size in widths.items() if size >= usual)
    first = next(iter(widths))
    # Under a lone `text`, commas in the texts must not make the first of them a header.
    if len(rows[first]) == 1 and scores[first] and not scores.get(wide):
        return first
    return wide


def header_end(rows: Sequence[Sequence[str]], header: int) -> int:
    """Return the header's last row. A survey has its questions, and their ids, below the names."""
    for at in range(header + 1, min(header + 3, len(rows))):
        if any(cell.startswith('{"ImportId"') for cell in rows[at]):
            return at
    below = [row for row in rows[header + 1 :] if len(row) == len(rows[header])]
    if len(below) < 4 or below[0] is not rows[header + 1]:
        return header
    columns = list(zip(rows[header], *below, strict=True))
    in_words = any(
        _OF_TIME.search(name) and _WORDS.fullmatch(first) and all(map(_DIGIT.search, rest[:3]))
        for name, first, *rest in columns
    )
    is_data = any(first.strip() and first in rest for _, first, *rest in columns)
    return header + (in_words and not is_data)


def header_names(rows: Sequence[Sequence[str]], header: int, origin: str, warn: Warn) -> list[str]:
    if len(rows[header]) > limits.COLUMNS:
        raise InputError(
            f"{origin} has more than the limit of {limits.COLUMNS:,} columns. Check that it is a "
            "table with one text to a row."
        )
    if titles := sum(1 for row in rows[:header] if width(row)):
        warn(f"{origin}: skipped {titles} title row(s) above the header.")
    if more := header_end(rows, header) - header:
        warn(f"{origin}: skipped {more} row(s) below the header, which describe the columns.")
    return [unguarded(name).strip() for name in rows[header]]


def positions(count: int) -> list[str]:
    """Name the columns of a sheet that has no header."""
    return [f"#{number}" for number in range(1, count + 1)]


def choose_table(
    scores: Mapping[str, int], wanted: str | None, kind: str, origin: str, warn: Warn
) -> str:
    """Choose the sheet or table that is named, or else the only one with familiar columns."""
    if wanted is not None:
        matches = [name for name in scores if folded(name) == folded(wanted)]
        if wanted not in scores and len(matches) != 1:
            raise InputError(f"{origin} has no {kind} {wanted!r}. {suggestion(wanted, scores)}")
        return wanted if wanted in scores else matches[0]
    best = max(scores, key=scores.__getitem__)
    rivals = [name for name, score in scores.items() if score >= min(scores[best], 2)]
    if len(rivals) > 1:
        raise InputError(
            f"{origin} has rows in several {kind}s ({quoted(rivals, 10)}). Name "
            "one with `table` (--table)."
        )
    if others := [name for name in scores if name != best]:
        warn(
            f"{origin}: only the {kind} {best!r} was read. For another, such as {others[0]!r}, "
            "set `table` (--table)."
        )
    return best
