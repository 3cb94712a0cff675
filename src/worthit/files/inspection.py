"""How a source is read, in counts: what `worthit inspect` shows."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from worthit.files.hashes import text_hash
from worthit.files.labels import family
from worthit.files.rows import Reading, Source
from worthit.files.sources import text_columns
from worthit.study.periods import Period, Unit, finer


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


def inspect(source: Source, unit: Unit | None) -> Inspection:
    """Streams the source, keeping 16 bytes a row."""
    unit = unit or "year"
    reading = Reading(source)
    days: Counter[int | None] = Counter()
    labelled: Counter[int | None] = Counter()
    keys, prints = [], []
    for batch in reading:
        labels, when = batch["label"].to_pylist(), batch["month"].to_pylist()
        _tally(days, batch["day"])
        _tally(labelled, batch["day"].filter(batch["label"].is_valid()))
        pairs = list(zip(labels, when, strict=True))
        factors = {pair: text_hash(f"{pair[1]} {family(pair[0] or '')}") | 1 for pair in set(pairs)}
        # A product ties each text to its own label and month; sorting then forgets the order.
        prints.append(batch["text_hash"].to_numpy() * np.array([factors[p] for p in pairs], "u8"))
        keys.append(batch["key"].to_numpy())
    if not keys:
        raise reading.no_rows()

    names = reading.unified()
    counts: Counter[str] = Counter()
    for (spelling, _), count in reading.classes.spellings.items():
        counts[names[spelling]] += count
    warnings = list(reading.warnings)
    if finer(unit, reading.resolution):
        warnings.append(
            f"Dates that give only a {reading.resolution} all fall in its first {unit}. "
            f"Use the period {reading.resolution!r}."
        )
    ordered = np.sort(np.concatenate(keys))
    return Inspection(
        rows=len(ordered),
        labels=dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        periods={str(period): rows for period, rows in _by_period(days, unit).items()},
        dropped=reading.dropped,
        duplicates=int((ordered[1:] == ordered[:-1]).sum()),
        warnings=warnings,
        digest=hashlib.sha256(np.sort(np.concatenate(prints)).astype("<u8").tobytes()).hexdigest(),
        columns=reading.columns,
        guessed=sorted(reading.guessed),
        unlabelled=len(ordered) - counts.total(),
        unit=unit,
        days=_in_order(days),
        labelled_days=_in_order(labelled),
        keys=_keys(reading),
        resolution=reading.resolution,
    )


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
    }
    return {key: value for key, value in keys.items() if value is not None}


def _one_or_list(values: Sequence[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)


def _tally(counts: Counter[int | None], days: pa.Array) -> None:
    counts.update({each["values"]: each["counts"] for each in days.value_counts().to_pylist()})


def _in_order(counts: Counter[int | None]) -> dict[int, int]:
    return dict(sorted((day, count) for day, count in counts.items() if day is not None))


def _by_period(days: Counter[int | None], unit: Unit) -> Counter[Period]:
    periods: Counter[Period] = Counter()
    for day, count in _in_order(days).items():
        periods[Period.of_day(day, unit)] += count
    return periods
