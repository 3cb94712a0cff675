"""Writes records in the form that a suffix names. The file appears only when it is whole."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from worthit.files import limits
from worthit.files.blocks import Record, as_string, well_formed
from worthit.files.formats import streams
from worthit.files.formats.documents import flattened
from worthit.files.formats.formulas import guarded
from worthit.store.overwriting import check_file, spare_inputs, writing_file
from worthit.study.errors import InputError

_FORMS = (".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")
_PACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": partial(gzip.GzipFile, mode="wb", compresslevel=4, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb", preset=1),
    ".zst": partial(streams.ZstdFile, mode="wb"),
}
# For the Python types that a column held. Anything else is written as text, which loses no digit.
_ARROW_TYPES = {
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({datetime.date}): pa.date32(),
    frozenset({datetime.datetime}): pa.timestamp("us", "UTC"),
}
_to_json = json.JSONEncoder(ensure_ascii=False, default=lambda v: as_string(v) or str(v)).encode


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    text = None if isinstance(value, bool) else as_string(value)
    return _to_json(value) if text is None else text


class Writer:
    """Writes records to one file. A table needs its columns first, so `survey` sees each record."""

    def __init__(
        self, path: Path, inputs: Iterable[Path], force: bool = False, encoding: str | None = None
    ) -> None:
        """Refuse a bad name, one of the `inputs`, or a file that is not worthit's to replace."""
        self._path, self._form = path, streams.form_suffix(path)
        self._encoding, self._force = encoding or "utf-8", force
        self._packer = _PACKERS.get(path.suffix.lower())
        if (self._form if self._packer else path.suffix.lower()) not in _FORMS or (
            self._packer and self._form == ".parquet"
        ):
            raise InputError(
                f"{path}: end the output's name in .jsonl, .csv or .tsv (then .gz, .zst, .bz2 or "
                ".xz to compress it), or in .parquet."
            )
        spare_inputs([path], inputs)
        check_file(path, force)
        self.is_tabular = self._form not in (".jsonl", ".ndjson")
        self._types: dict[str, set[type]] = {}

    def survey(self, records: Callable[[], list[Record]]) -> None:
        if not self.is_tabular:
            return
        for record in records():
            for name, value in flattened(record).items():
                kind = type(value)
                if kind is int and not -(2**63) <= value < 2**63:
                    kind = str
                self._types.setdefault(name, set()).add(kind)
        if len(self._types) > limits.COLUMNS:
            raise InputError(
                f"{self._path} would pass the limit of {limits.COLUMNS:,} columns. Write .jsonl."
            )

    def write(self, runs: Iterable[list[Record]]) -> None:
        with writing_file(self._path, self._force) as draft:
            if self._form == ".parquet":
                self._write_parquet(draft, runs)
                return
            packed = self._packer(draft) if self._packer else draft.open("wb")
            # Half an emoji in another field becomes the escape that JSON had it as.
            with io.TextIOWrapper(packed, self._encoding, "backslashreplace", "") as file:
                self._write_text(file, runs)

    def _write_text(self, file: IO[str], runs: Iterable[list[Record]]) -> None:
        if not self.is_tabular:
            for records in runs:
                file.writelines(f"{_to_json(record)}\n" for record in records)
            return
        writer = csv.writer(file, "excel-tab" if self._form == ".tsv" else "excel")
        writer.writerow(map(guarded, self._types))
        for records in runs:
            flat = map(flattened, records)
            writer.writerows([guarded(_cell(row.get(n))) for n in self._types] for row in flat)

    def _write_parquet(self, path: Path, runs: Iterable[list[Record]]) -> None:
        import pyarrow.parquet as pq

        schema = pa.schema(
            (name, _ARROW_TYPES.get(frozenset(kinds - {type(None)}), pa.string()))
            for name, kinds in self._types.items()
        )
        with pq.ParquetWriter(path, schema, compression="zstd") as writer:
            for records in runs:
                flat = [flattened(record) for record in records]
                columns = {name: [record.get(name) for record in flat] for name in self._types}
                for name in (field.name for field in schema if field.type == pa.string()):
                    cells = [v if v is None else well_formed(_cell(v)) for v in columns[name]]
                    columns[name] = cells
                writer.write_table(pa.table(columns, schema))
