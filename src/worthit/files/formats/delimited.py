"""CSV, TSV and plain lines, read strictly: a lenient reader merges rows without a word."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from pathlib import Path

from worthit.files import limits
from worthit.files.blocks import WINDOWS_END, Block, Warn, batched, grid
from worthit.files.formats import streams
from worthit.files.formats.headers import (
    SEARCHED,
    familiarity,
    find_header,
    header_end,
    header_names,
    positions,
    width,
)
from worthit.study.errors import InputError

_DELIMITERS = ",\t;|"
_TABLES = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_DECLARED = re.compile(r'"?sep=(.)"?[\r\n]', re.IGNORECASE)
_SPACED_NAMES = re.compile(r'"[^"\n]*"(?: "[^"\n]*")+\n')  # as R's write.table has them
_BACKSLASH = re.compile(r'(\\["\\])|\\')
_ZEROS = str.maketrans("123456789", "0" * 9)
_QUOTING = 'Put the whole text in quotation marks, and double those inside it ("").'


class _BadQuotes(InputError):
    pass


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    top: list[list[str]]  # the first rows
    header: int  # among them
    skipped: int  # lines down to the end of the header
    spaced: bool  # a space follows each delimiter
    quoted: bool = True
    escaped: bool = False  # a quotation mark in a text is \", as Spark and R write it

    @property
    def width(self) -> int:
        return len(self.top[self.header])


def _layout(start: str, delimiter: str, known: Set[str], has_header: bool) -> _Layout | None:
    reader = csv.reader(io.StringIO(start, newline=None), delimiter=delimiter)
    numbered = [(row, reader.line_num) for row in itertools.islice(reader, SEARCHED)]
    top = [row for row, _ in numbered]
    if has_header and _has_row_names(top, start):
        top[0] = ["", *top[0]]
    header = find_header(top, known)
    if header is None:
        return None
    if not has_header:
        declared = int(bool(_DECLARED.match(start)))
        rows = [row for row in top[declared:] if row] or [[""]]
        names = positions(statistics.median_high(map(len, rows)))
        return _Layout(delimiter, [names, *rows], 0, declared, spaced=False)
    spaced = len(top[header]) > 1 and all(name.startswith(" ") for name in top[header][1:])
    if spaced:
        top[header] = [name.strip().strip('"') for name in top[header]]
    return _Layout(delimiter, top, header, numbered[header_end(top, header)][1], spaced)


def _has_row_names(top: list[list[str]], start: str) -> bool:
    """Tell whether each row starts with a name that has no cell in the header, as in R."""
    # The last row may be cut short, and one with \" may have been split wrongly.
    rows = [row for row in top[1 : max(3, len(top) - 1)] if row and "\\" not in "".join(row)]
    names = {row[0] for row in rows}
    return (
        len(names) == len(rows) > 0
        and len(top[0]) > 1
        and 10 * sum(len(row) == len(top[0]) + 1 for row in rows) >= 9 * len(rows)
        and any(row[-1] for row in rows)
        and (start.startswith('"') or all(map(str.isdigit, names)))
    )


def _evenness(layout: _Layout) -> float:
    rows = [row for row in layout.top[layout.header :] if row]
    return sum(len(row) == layout.width > 1 for row in rows) / len(rows)


def _best_layout(path: Path, start: str, known: Set[str], has_header: bool) -> _Layout | None:
    declared = _DECLARED.match(start)
    delimiters = declared[1] if declared else _TABLES.get(streams.form_suffix(path), "\t")
    # With "\r\r\n", which Python writes on Windows, lines must count as `streams.lines` does.
    start = WINDOWS_END.sub("\n", start.removeprefix("\ufeff"))
    delimiters += " " if _SPACED_NAMES.match(start) else ""
    tried = dict.fromkeys(delimiters + ("" if declared else _DELIMITERS))
    layouts = filter(None, (_layout(start, delimiter, known, has_header) for delimiter in tried))

    def rank(layout: _Layout) -> tuple[int, float, int]:
        # With no names to go by, a comma in every text splits as evenly as the real delimiter.
        columns = 0 if has_header else layout.width
        return familiarity(layout.top[layout.header], known), _evenness(layout), columns

    return max(layouts, key=rank, default=None)


def _is_table(layout: _Layout, known: Set[str]) -> bool:
    """Tell whether a file such as a .txt is a table, and not one text to a line."""
    familiar, even = familiarity(layout.top[layout.header], known), _evenness(layout)
    if familiar >= min(2, layout.width):
        return True
    if familiar or layout.delimiter == "\t":
        return even > 0.5
    return even == 1 and not any(" " in name.strip() for name in layout.top[layout.header])


def _split(
    path: Path, encoding: str | None, layout: _Layout
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Yield each row below the header: its first line's number, its lines and its cells."""
    below = itertools.islice(streams.lines(path, encoding), layout.skipped, None)
    number = layout.skipped + 1
    if not layout.quoted:
        for place, line in enumerate(below, number):
            yield place, [line], line.rstrip("\r\n").split(layout.delimiter)
        return
    taken: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        for line in below:
            size = size + len(line) if taken else len(line)
            if size > limits.ROW_CHARACTERS:
                raise csv.Error("no end within the limit of a row")
            taken.append(line)
            # The reader would drop a backslash that escapes nothing, as in C:\temp.
            yield _BACKSLASH.sub(lambda m: m[1] or "\\\\", line) if layout.escaped else line

    reader = csv.reader(
        feed(),
        delimiter=layout.delimiter,
        strict=True,
        skipinitialspace=layout.spaced,
        escapechar="\\" if layout.escaped else None,
    )
    try:
        for cells in reader:
            yield number, taken, cells
            number += len(taken)
            taken = []
    except csv.Error as error:
        if not layout.escaped and any('\\"' in line for line in taken):
            yield from _split(path, encoding, replace(layout, skipped=number - 1, escaped=True))
            return
        raise _BadQuotes(
            f"{path}, line {number}: the row has a stray quotation mark or line break, or the "
            f"file is cut short ({str(error).partition(' - ')[0]}). {_QUOTING}"
        ) from None


def _is_quoted(path: Path, encoding: str | None, layout: _Layout) -> bool:
    """Tell whether a TSV's quotation marks are a CSV writer's, or belong to its texts.

    One row that no writer would make settles it, wherever it is, so this takes a pass of its own.
    """
    lines_above = max(0, layout.skipped - 1)
    header = next(itertools.islice(streams.lines(path, encoding), lines_above, None), "")
    if header.startswith('"') and (layout.skipped or '"\t"' in header):
        return True
    needed = False
    try:
        for _, lines, cells in _split(path, encoding, layout):
            if '"' not in lines[0]:
                continue
            if len(lines) > 1:
                # Lines that are each a whole row were merged by two unrelated marks.
                return not all(line.count("\t") >= layout.width - 1 > 0 for line in lines[:2])
            fields = lines[0].split("\t")
            if len(fields) != len(cells):
                if len(fields) == layout.width:
                    return False
                needed = True
            elif any('"' in field and not field.startswith('"') for field in fields):
                return False
            else:
                pairs = zip(fields, cells, strict=True)
                needed |= any(f[:1] == '"' and bool(re.search('[",;]|^$', c)) for f, c in pairs)
    except _BadQuotes:
        return False
    return needed


def _swallows_rows(lines: list[str], layout: _Layout) -> bool:
    """Tell whether each line of one quoted text starts with a date or id, as its row does."""
    shape = lines[0].partition(layout.delimiter)[0].translate(_ZEROS)
    return (
        "0" in shape
        and '"' not in shape
        and all(
            line[: len(shape) + 1].translate(_ZEROS) == shape + layout.delimiter
            and line.count(layout.delimiter) >= layout.width - 1
            for line in lines[1:]
        )
    )


def _rows(
    path: Path, encoding: str | None, layout: _Layout, warn: Warn, blanks: bool
) -> Iterator[tuple[int, int, list[str]]]:
    header, columns = layout.top[layout.header], layout.width
    # Spreadsheets pad the header as far as the widest row, which hides a text that was split.
    named = width(header)
    short = repeats = first_short = 0
    for number, lines, cells in _split(path, encoding, layout):
        if not (cells and cells[0].strip()) and not width(cells):
            if blanks and (len(cells) > 1 or columns == 1):
                yield number, 8 * columns, [""] * columns
            continue
        if cells == header:
            repeats += 1
            continue
        if len(lines) > 1 and _swallows_rows(lines, layout):
            raise InputError(
                f"{path}, line {number}: a quotation mark opens here and takes in the "
                f"{len(lines) - 1} row(s) below. {_QUOTING}"
            )
        if len(cells) > columns and width(cells) > columns:
            raise InputError(
                f"{path}, line {number}: {width(cells)} cells, but the header has {columns}. "
                f"Does a text hold {layout.delimiter!r}? {_QUOTING}"
            )
        if len(cells) > named and width(cells) > named:
            warn(f"{path}: cells to the right of the last named column were not read.")
        if len(cells) < named:
            if not lines[-1].endswith("\n"):
                raise InputError(
                    f"{path}, line {number}: the last row has {len(cells)} of {named} cells. "
                    "If the file was cut short, copy it again; otherwise remove that row."
                )
            short, first_short = short + 1, first_short or number
        if len(cells) != columns:
            cells = (cells + [""] * columns)[:columns]
        yield number, sum(map(len, lines)) + 8 * columns, cells
    if short:
        warn(
            f"{path}: {short:,} row(s) have fewer cells than the header, the first at line "
            f"{first_short}. The missing cells were read as empty; check for broken lines."
        )
    if repeats:
        warn(f"{path}: skipped {repeats:,} repeat(s) of the header.")


def read_delimited(
    path: Path,
    start: str,
    encoding: str | None,
    known: Set[str],
    warn: Warn,
    has_header: bool,
    blanks: bool = False,
) -> Iterator[Block]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    layout = _best_layout(path, start, known if has_header else set(), has_header)
    if layout is None:
        return
    rows: Iterator[tuple[int, int, list[str]]]
    if streams.form_suffix(path) not in _TABLES and not _is_table(layout, known):
        numbered = enumerate(streams.lines(path, encoding), 1)
        names = ["text"]
        rows = ((n, len(line), [line]) for n, line in numbered if blanks or not line.isspace())
    else:
        names = header_names(layout.top, layout.header, str(path), warn)
        if layout.delimiter == "\t":
            layout = replace(layout, quoted=_is_quoted(path, encoding, layout))
        rows = _rows(path, encoding, layout, warn, blanks)
    for places, run in batched(rows):
        yield grid(str(path), "line", names, places, run)
