"""Any file of rows, or a DataFrame, as blocks."""

from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

import pyarrow as pa

from worthit.files import limits, streams
from worthit.files.blocks import CHARACTERS, ROWS, Block, Warn, grid
from worthit.files.delimited import read_delimited
from worthit.files.documents import is_json, read_documents
from worthit.study.errors import InputError

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_blocks(path: Path, encoding: str | None, known: Set[str], warn: Warn) -> Iterator[Block]:
    """`known` holds folded names of columns, by which a header is told from a title."""
    with streams.open_bytes(path, unpack=False) as file:
        magic = file.read(4)
    if magic == b"PAR1" or path.suffix.lower() == ".parquet":
        return _read_parquet(path)
    if path.suffix.lower() in _WORKBOOKS and magic in {b"PK\x03\x04", b"\xd0\xcf\x11\xe0"}:
        from worthit.files.workbooks import read_workbook

        return read_workbook(path, known, warn)
    start = streams.head(path, encoding)
    if start.startswith("version https://git-lfs"):
        raise InputError(f"{path} is only a pointer to the data. Fetch it with `git lfs pull`.")
    if start.lstrip()[:14].lower().startswith(("<!doctype html", "<html", "<?xml")):
        raise InputError(f"{path} is a web page or XML, not a table. Save its rows as CSV.")
    if is_json(path, start):
        return read_documents(path, encoding, known)
    return read_delimited(path, start, encoding, known, warn)


def _plain(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        # Arrow stores UTC, so dropping the zone converts to it, and spares a look-up for each row.
        column = column.cast(pa.timestamp("us"), safe=False)
    elif pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        column = column.cast(pa.large_string())
    elif pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    values: list[Any] = column.to_pylist()
    return values


def _arrow_block(path: Path, first: int, table: pa.Table) -> Block:
    flat = table
    while any(pa.types.is_struct(field.type) for field in flat.schema):
        flat = flat.flatten()

    def column(name: str) -> list[Any]:
        try:
            return _plain(flat[name])
        except (pa.ArrowException, OverflowError, ValueError) as error:
            raise InputError(f"{path}: the column {name!r} cannot be read ({error}).") from None

    places = range(first + 1, first + len(table) + 1)
    return Block(str(path), "row", places, flat.column_names, column, table.to_pylist)


def _read_parquet(path: Path) -> Iterator[Block]:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
            widest = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=1)
            if widest > 4 * limits.ROW_CHARACTERS:
                raise InputError(
                    f"{path}: its rows are longer than the limit of {limits.ROW_CHARACTERS:,} "
                    "characters. Check that the file has one text to a row."
                )
            first = 0
            for batch in file.iter_batches(min(ROWS, 1 + CHARACTERS // max(widest, 1))):
                yield _arrow_block(path, first, pa.Table.from_batches([batch]))
                first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is cut short, damaged or not Parquet ({error}). Download or copy it again."
        ) from None


def frame_blocks(frame: Any) -> Iterator[Block]:
    """A pandas DataFrame. A named index counts as a column; rows are numbered by position."""
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    for first in range(0, len(frame), ROWS):
        part = frame.iloc[first : first + ROWS]
        cells = part.astype(object).where(part.notna(), None).to_numpy().tolist()
        rows = [[_native(cell) for cell in row] for row in cells]
        yield grid("the DataFrame", "row", names, list(range(first, first + len(rows))), rows)


def _native(cell: Any) -> Any:
    if cell is None or isinstance(cell, str | int | float):
        return cell
    if hasattr(cell, "start_time"):  # a pandas Period
        return str(cell) if cell.freqstr == "M" else cell.start_time
    if getattr(cell, "ndim", None) == 0:  # a NumPy scalar
        return str(cell) if cell.dtype.kind == "M" else cell.item()
    if getattr(cell, "ndim", None) == 1:  # a list, as pandas reads one from Parquet
        return cell.tolist()
    return cell
