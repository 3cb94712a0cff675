"""How a source is read, in counts: what `worthit inspect` shows."""

import array
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.files.hashes import combined, text_hash
from worthit.files.labels import family
from worthit.files.merging import read_merged
from worthit.files.rows import Reading, Rows, Source, relabelled
from worthit.files.sources import text_columns
from worthit.stats.label_sets import (
    split,
)
from worthit.study.periods import Period, Unit, finer, indexes

_KEPT = {"identity": "Q", "text_hash": "Q", "key": "Q", "day": "i", "label": "i"}
_SAMPLE_BYTES = 24_000_000


@dataclass(frozen=True)
class Inspection:
    rows: int
    labels: dict[str, int]  # the commonest first
    periods: dict[str, int]  # in order of time
    dropped: dict[str, int]
    duplicates: int  # rows whose normalized text an earlier row has
    warnings: list[str]
    digest: str
    columns: dict[str, str]
    guessed: list[str]
    unlabelled: int
    unit: Unit
    days: dict[int, int]  # rows by `date.toordinal`, in order
    labelled_days: dict[int, int]
    keys: dict[str, Any]  # of a task that reads the same and guesses nothing
    resolution: Unit  # of the least exact date
    sample: Rows  # all the rows of a small file, or else some at even steps


def inspect(source: Source, unit: Unit | None) -> Inspection:
    """Stream the source, and keep 32 bytes a row and a sample. Picks and corrections need all."""
    unit = unit or "year"
    reading, sample = Reading(source), _Sample()
    spellings: dict[str | None, int] = {None: 0}
    kept = {name: array.array(code) for name, code in _KEPT.items()}
    for batch in reading:
        known = len(spellings)
        codes = [spellings.setdefault(each, len(spellings)) for each in batch["label"].to_pylist()]
        sample.add(batch, len(kept["label"]), list(map(codes.index, range(known, len(spellings)))))
        kept["label"].extend(codes)
        for name in kept.keys() - {"label"}:
            kept[name].frombytes(batch[name].fill_null(0).to_numpy().tobytes())
    if not kept["label"]:
        raise reading.no_rows()

    names = reading.unified()
    rows = {name: np.frombuffer(kept.pop(name), code) for name, code in _KEPT.items()}
    labels = ["", *sorted(set(names.values()))]
    numbers = {label: number for number, label in enumerate(labels)}
    rows["label"] = np.array([numbers[names.get(each or "", "")] for each in spellings], "i")[
        rows["label"]
    ]
    once = reading.counted_once(
        rows.pop("identity"), combined(rows["text_hash"], rows["day"]), rows["label"]
    )
    rows = {name: rows.pop(name)[once] for name in list(rows)}
    read = reading.rows(relabelled(sample.table(once), names))
    if reading.has_picks or source.corrections:
        read = read_merged(source)
        rows = {
            name: read.table[name].fill_null(0).to_numpy().copy()
            for name in rows.keys() - {"label"}
        }
        merged = read.table["label"].fill_null("").to_pylist()
        labels = sorted({"", *merged})
        rows["label"] = np.searchsorted(labels, merged)
    counts = dict(
        zip(labels[1:], np.bincount(rows["label"], None, len(labels))[1:].tolist(), strict=True)
    )
    by_label = Counter[str]()
    for cell, count in counts.items():
        by_label.update(dict.fromkeys(split(cell, source.separator), count))
    days = _tally(rows["day"])
    warnings = list(read.warnings)
    if finer(unit, reading.resolution):
        warnings.append(
            f"Dates that give only a {reading.resolution} all fall in its first {unit}. "
            f"Use the period {reading.resolution!r}."
        )
    rows["key"].sort()
    return Inspection(
        rows=len(rows["key"]),
        labels=dict(sorted(by_label.items(), key=lambda item: (-item[1], item[0]))),
        periods={str(period): count for period, count in _by_period(days, unit).items()},
        dropped=reading.dropped,
        duplicates=int((rows["key"][1:] == rows["key"][:-1]).sum()),
        warnings=warnings,
        digest=_digest(rows, labels, days),
        columns=reading.columns,
        guessed=sorted(reading.guessed),
        unlabelled=len(rows["key"]) - sum(counts.values()),
        unit=unit,
        days=days,
        labelled_days=_tally(rows["day"][rows["label"] > 0]),
        keys=_keys(reading),
        resolution=reading.resolution,
        sample=read,
    )


class _Sample:
    """Keeps every row, then every second, fourth and so on, and the first of each spelling."""

    def __init__(self) -> None:
        self._batches: list[pa.RecordBatch] = []
        self._step = 1

    def add(self, batch: pa.RecordBatch, start: int, firsts: Sequence[int]) -> None:
        marks = np.arange(start, start + len(batch))
        batch = batch.append_column("at", pa.array(marks.copy()))
        marks[firsts] = 0
        self._batches.append(self._thinned(batch.append_column("mark", pa.array(marks))))
        if sum(each.nbytes for each in self._batches) > _SAMPLE_BYTES:
            self._step *= 2
            self._batches = list(map(self._thinned, self._batches))

    def _thinned(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(batch["mark"].to_numpy() % self._step == 0)

    def table(self, kept: NDArray[np.bool_]) -> pa.Table:
        table = pa.Table.from_batches(self._batches)
        return table.filter(kept[table["at"].to_numpy()])


def _digest(rows: Mapping[str, NDArray[Any]], labels: list[str], days: Mapping[int, int]) -> str:
    """Hash the texts, each with its label and month, whatever the order of the rows."""
    months = np.zeros(1 + max(days, default=0), np.int32)
    months[list(days)] = indexes(np.array(list(days), np.int32), "month")
    families = np.array([text_hash(family(label)) for label in labels], np.uint64)
    prints = combined(rows["text_hash"], months[rows["day"]], families[rows["label"]])
    prints.sort()
    return hashlib.sha256(prints.astype("<u8", copy=False).data).hexdigest()


def _keys(reading: Reading) -> dict[str, Any]:
    source, tables = reading.source, reading.tables - {None}
    named = source.named()
    texts = text_columns(named) or [reading.columns["text"]]
    where = {name: _one_or_list(values) for name, values in source.conditions().items()}
    keys = {role: named.get(role, name) for role, name in reading.columns.items()} | {
        "text": _one_or_list(texts),
        "date_format": source.date_format,
        "encoding": source.encoding,
        "header": None if source.header else False,
        "table": source.table or (tables.pop() if len(tables) == 1 else None),
        "where": where or None,
        "unlabelled": list(source.unlabelled) or None,
        "rename": dict(source.rename or {}) or None,
        "accept": list(source.accept) or None,
        "multi_label": source.multi_label or None,
        "label_separator": source.label_separator,
    }
    return {key: value for key, value in keys.items() if value is not None}


def _one_or_list(values: Sequence[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)


def _tally(days: NDArray[Any]) -> dict[int, int]:
    counts = pa.array(days).value_counts().to_pylist()
    return dict(sorted((each["values"], each["counts"]) for each in counts if each["values"]))


def _by_period(days: Mapping[int, int], unit: Unit) -> Counter[Period]:
    periods: Counter[Period] = Counter()
    for day, count in days.items():
        periods[Period.of_day(day, unit)] += count
    return periods
