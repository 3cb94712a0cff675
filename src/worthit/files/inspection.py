"""How a source is read, in counts: what `worthit inspect` shows."""

import hashlib
from collections import Counter
from dataclasses import dataclass

import numpy as np

from worthit.files.hashes import text_hash
from worthit.files.labels import family
from worthit.files.rows import Reading, Source
from worthit.study.periods import MONTHS, Period, Unit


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
    months: dict[int, int]
    labelled_months: dict[int, int]
    resolution: Unit  # of the least exact date


def inspect(source: Source, unit: Unit | None) -> Inspection:
    """Streams the source, keeping 16 bytes a row."""
    unit = unit or "year"
    reading = Reading(source)
    months: Counter[int | None] = Counter()
    keys, prints = [], []
    for batch in reading:
        labels, when = batch["label"].to_pylist(), batch["month"].to_pylist()
        months.update(when)
        pairs = list(zip(labels, when, strict=True))
        factors = {pair: text_hash(f"{pair[1]} {family(pair[0] or '')}") | 1 for pair in set(pairs)}
        # A product ties each text to its own label and month; sorting then forgets the order.
        prints.append(batch["text_hash"].to_numpy() * np.array([factors[p] for p in pairs], "u8"))
        keys.append(batch["key"].to_numpy())
    if not keys:
        raise reading.no_rows()

    names = reading.unified()
    counts: Counter[str] = Counter()
    labelled: Counter[int | None] = Counter()
    for (spelling, month), count in reading.spellings.items():
        counts[names[spelling]] += count
        labelled[month] += count
    periods: Counter[str] = Counter()
    for month, count in _in_order(months).items():
        periods[str(Period.of_month(month, unit))] += count
    warnings = list(reading.warnings)
    if MONTHS[reading.resolution] > MONTHS[unit]:
        warnings.append(
            f"Dates that give only a {reading.resolution} all fall in its first {unit}. "
            f"Use the period {reading.resolution!r}."
        )
    ordered = np.sort(np.concatenate(keys))
    return Inspection(
        rows=len(ordered),
        labels=dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        periods=dict(periods),
        dropped=reading.dropped,
        duplicates=int((ordered[1:] == ordered[:-1]).sum()),
        warnings=warnings,
        digest=hashlib.sha256(np.sort(np.concatenate(prints)).astype("<u8").tobytes()).hexdigest(),
        columns=reading.columns,
        guessed=sorted(reading.guessed),
        unlabelled=len(ordered) - counts.total(),
        unit=unit,
        months=_in_order(months),
        labelled_months=_in_order(labelled),
        resolution=reading.resolution,
    )


def _in_order(counts: Counter[int | None]) -> dict[int, int]:
    return dict(sorted((month, count) for month, count in counts.items() if month is not None))
