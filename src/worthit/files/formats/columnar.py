"""Parquet, Feather and Arrow's streams, with the class names that Hugging Face keeps in them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from worthit.files import limits
from worthit.files.blocks import CHARACTERS, ROWS, Block, position
from worthit.study.errors import InputError

MAGIC = (b"PAR1", b"ARROW1\0", b"FEA1", b"\xff\xff\xff\xff")
SUFFIXES = {".parquet", ".parq", ".pq", ".feather", ".arrow", ".arrows", ".ipc"}
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())


def period_cell(period: Any) -> Any:
    """Return a pandas Period as a date that is as exact as it is."""
    by_calendar = period.freqstr in ("M", "Q-DEC", "Y-DEC")
    return str(period) if by_calendar else period.start_time


def _frequency(field: pa.Field) -> str | None:
    """Return the frequency of a column of pandas Periods, which holds only their numbers."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return getattr(field.type, "freq", None)  # once pandas has registered the type


def _plain(column: pa.ChunkedArray, frequency: str | None = None) -> list[Any]:
    if frequency:
        from pandas import Period

        numbers = column.cast(pa.int64()).to_pylist()
        cells = {n: period_cell(Period(ordinal=n, freq=frequency)) for n in {*numbers} - {None}}
        return list(map(cells.get, numbers))
    if pa.types.is_dictionary(column.type):  # a hundred times faster than row by row
        kind = column.type.value_type
        kind = pa.large_string() if kind in (pa.string_view(), *_BYTES) else kind
        column = column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)
    if pa.types.is_timestamp(column.type):
        # Arrow stores UTC, so dropping the zone converts to it, and spares a look-up for each row.
        column = column.cast(pa.timestamp("us"), safe=False)
    elif column.type in _BYTES:
        column = column.cast(pa.large_string())
    nested = "map<" in str(column.type)
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy" if nested else None)
    return values


def _class_names(feature: Any, name: str) -> Iterator[tuple[str, list[str]]]:
    """Return each ClassLabel among the features of `datasets`, by its column's dotted name."""
    if isinstance(feature, list) and feature:
        yield from _class_names(feature[0], name)
    elif isinstance(feature, dict):
        if feature.get("_type") == "ClassLabel":
            yield name, [str(each) for each in feature["names"]]
        elif "_type" in feature:
            yield from _class_names(feature.get("feature"), name)
        else:
            for key, inner in feature.items():
                yield from _class_names(inner, f"{name}.{key}" if name else key)


def _classes(schema: pa.Schema) -> dict[str, list[str]]:
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return dict(_class_names(features, ""))
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def _block(origin: Path, first: int, table: pa.Table, classes: dict[str, list[str]]) -> Block:
    flat = table
    while any(pa.types.is_struct(field.type) for field in flat.schema):
        flat = flat.flatten()
    names = flat.column_names

    def column(name: str) -> list[Any]:
        try:
            at = names.index(name) if name in names else position(name) - 1
            return _plain(flat[at], _frequency(flat.field(at)))
        except (pa.ArrowException, OverflowError, ValueError) as error:
            raise InputError(f"{origin}: the column {name!r} cannot be read ({error}).") from None

    places = range(first + 1, first + len(table) + 1)
    return Block(str(origin), "row", places, names, column, table.to_pylist, classes=classes)


def _rows_at_once(row_bytes: int, origin: Path) -> int:
    if row_bytes > 4 * limits.ROW_CHARACTERS:
        raise InputError(
            f"{origin}: its rows are longer than the limit of {limits.ROW_CHARACTERS:,} "
            "characters. Check that the file has one text to a row."
        )
    return min(ROWS, 1 + CHARACTERS // max(row_bytes, 1))


def _batches(file: pa.NativeFile, magic: bytes, origin: Path) -> Iterator[pa.RecordBatch]:
    if magic.startswith(b"FEA1"):
        from pyarrow import feather

        yield from feather.read_table(file).to_batches()
    elif magic.startswith(b"ARROW1"):
        reader = pa.ipc.open_file(file)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    elif magic.startswith(b"\xff\xff\xff\xff"):
        yield from pa.ipc.open_stream(file)
    else:
        import pyarrow.parquet as pq

        parquet = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
        groups = [parquet.metadata.row_group(n) for n in range(parquet.num_row_groups)]
        widest = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=1)
        # Some writers put the features only among the file's own keys, not in Arrow's schema.
        metadata = (parquet.metadata.metadata or {}) | (parquet.schema_arrow.metadata or {})
        for batch in parquet.iter_batches(_rows_at_once(widest, origin)):
            yield batch.replace_schema_metadata(metadata)


def read_columnar(path: Path, origin: Path, magic: bytes) -> Iterator[Block]:
    """Read a file. `origin` is the user's file, of which `path` may be an unpacked copy."""
    try:
        with pa.OSFile(str(path)) as file:
            first = 0
            for batch in _batches(file, magic, origin):
                batch.validate(full=not magic.startswith(b"PAR1"))
                table, classes = pa.Table.from_batches([batch]), _classes(batch.schema)
                size = _rows_at_once(batch.nbytes // max(len(batch), 1), origin)
                for start in range(0, len(batch), size):
                    yield _block(origin, first + start, table.slice(start, size), classes)
                first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{origin} is cut short, damaged, or neither Parquet nor Feather ({error}). Download "
            "or copy it again."
        ) from None
