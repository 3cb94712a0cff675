"""The one sheet of a spreadsheet that holds a table."""

import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from worthit.files import limits
from worthit.files.blocks import Block, Warn, as_string, batched, grid
from worthit.files.formats.headers import (
    SEARCHED,
    choose_table,
    familiarity,
    find_header,
    header_end,
    header_names,
    positions,
)
from worthit.study.errors import InputError

_CELL = re.compile(rb"""\sr=["']([A-Z]{1,3})([0-9]{1,9})["']""")


def _extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """Count the cells of the grid that reaches a sheet's last row and column."""
    letters: set[bytes] = set()
    rows, tail = 0, b""
    with archive.open(member) as file:
        while piece := file.read(1 << 20):
            cells = _CELL.findall(tail + piece)
            letters.update(column for column, _ in cells)
            rows = max([rows, *(int(row) for _, row in cells)])
            tail = piece[-20:]
    last = max(letters, key=lambda column: (len(column), column), default=b"")
    return rows * sum((letter - 64) * 26**n for n, letter in enumerate(reversed(last)))


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > limits.WORKBOOK_BYTES or any(
            _extent(archive, member) > limits.WORKBOOK_CELLS
            for member in members
            if "worksheets/" in member.filename
        ):
            raise InputError(
                f"{path} is past the limit of {limits.WORKBOOK_CELLS:,} cells or "
                f"{limits.WORKBOOK_BYTES:,} bytes unpacked. Save its table as CSV."
            )


def _sheets(path: Path, hidden: bool) -> list[CalamineSheet]:
    try:
        _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        return [
            book.get_sheet_by_name(sheet.name)
            for sheet in book.sheets_metadata
            if hidden or sheet.visible == SheetVisibleEnum.Visible
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"{path} is not a workbook that can be read ({error}). Save its table as CSV."
        ) from None


def _strings(row: list[Any]) -> list[str]:
    return [as_string(cell) or "" for cell in row]


def _unmerged(sheet: CalamineSheet, first: int) -> Iterator[tuple[int, list[Any]]]:
    """Yield the numbered rows from `first` on. A cell that is merged downwards fills its rows."""
    left = sheet.start[1] if sheet.start else 0
    ends: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        ends.setdefault(top, []).append((column - left, bottom))
    merged: dict[int, tuple[int, Any]] = {}
    for at, row in itertools.islice(enumerate(sheet.iter_rows()), first, None):
        merged |= {
            column: (end, row[column]) for column, end in ends.get(at, ()) if 0 <= column < len(row)
        }
        for column, (end, value) in merged.items():
            if at <= end and any(row):
                row[column] = value
        yield at + 1, row


def read_workbook(
    path: Path, known: Set[str], warn: Warn, has_header: bool, table: str | None
) -> Iterator[Block]:
    tables, scores = {}, {}
    for sheet in _sheets(path, hidden=table is not None):
        if sheet.height:
            top = [_strings(row) for row in itertools.islice(sheet.iter_rows(), SEARCHED)]
            if (header := find_header(top, known)) is not None:
                tables[sheet.name] = sheet, top, header
                scores[sheet.name] = familiarity(top[header], known) if has_header else 0
    if not tables:
        return
    sheet, top, header = tables[choose_table(scores, table, "sheet", str(path), warn)]
    names = header_names(top, header, str(path), warn) if has_header else positions(len(top[0]))
    below = _unmerged(sheet, header_end(top, header) + 1 if has_header else 0)
    filled = ((number, len(row), row) for number, row in below if any(_strings(row)))
    for places, rows in batched(filled):
        yield replace(grid(str(path), "row", names, places, rows), table=sheet.name)
