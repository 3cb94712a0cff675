"""A chain's corpus: streamed once into a memory-mapped cache, then cut into rounds."""

from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worthit.files.rows import Reading, Source, reading_notes
from worthit.store.files import checksum, key_of, read_sealed, replacing, write_sealed
from worthit.study import entries
from worthit.study.errors import InputError
from worthit.study.periods import Period, Unit, indexes
from worthit.tasks import splits
from worthit.tasks.history import History
from worthit.tasks.parts import Part
from worthit.tasks.splits import Hashes

_SCHEMA = pa.schema({"text": pa.large_string(), "text_hash": pa.uint64(), "key": pa.uint64()})
_MOST_HELD_OUT = 0.3


@dataclass(frozen=True)
class Corpus:
    periods: dict[Period, pa.Table]  # in order of time
    resolution: Unit  # of its least exact date
    notes: list[str]

    def keys(self, period: Period) -> Hashes:
        keys: Hashes = self.periods[period]["key"].to_numpy()
        return keys

    def samples(self, periods: list[Period], size: int) -> dict[Period, Part]:
        """The texts that perplexity is measured on, which no earlier round can have trained on.

        They come from the hash split's held-out end, so that a corpus which is also a task's
        file loses no more training text to them.
        """
        samples = {}
        for number, period in enumerate(periods if size else []):
            keys = self.keys(period)
            places = splits.position(keys)
            count = min(size, max(1, int(len(keys) * _MOST_HELD_OUT)))
            # Looking for earlier copies among a few candidates spares sorting the whole corpus.
            rows = np.flatnonzero(splits.lowest(places, 20 * count))
            for earlier in periods[:number]:
                seen = self.keys(earlier)
                rows = rows[~np.isin(keys[rows], seen[_among(seen, keys[rows])])]
            part = Part.of(self.periods[period], rows, labelled=False)
            part = part.where(splits.lowest(splits.position(part.column("key")), count))
            if len(part):
                samples[period] = part
        return samples

    def training_text(self, period: Period, held_out: Hashes) -> Part:
        chosen = ~_among(self.keys(period), held_out)
        return Part.of(self.periods[period], chosen, labelled=False)


def _among(keys: Hashes, others: Hashes) -> Any:
    return pc.is_in(keys, value_set=pa.array(others)).to_numpy(zero_copy_only=False)


def held_out(tasks: list[History], samples: dict[Period, Part], until: Period) -> Hashes:
    """The texts that a chain's round for `until` must leave out."""
    parts = [item for task in tasks for item in (*task.validation.items(), *task.test.items())]
    parts += samples.items()
    keys = [part.column("key") for when, part in parts if when is None or when <= until]
    return np.concatenate([np.empty(0, np.uint64), *keys])


def load_corpus(entry: entries.CorpusEntry, unit: Unit, cache: Path) -> Corpus:
    source = Source(entry.file, **entry.reading(), needs=frozenset({"text", "date"}))
    paths = source.paths()
    if not paths:
        memory = pa.BufferOutputStream()
        index = _spool(source, unit, memory)
        return _open(memory.getvalue(), index, unit)

    # Named by how it is read and not by content, so that a file that grows keeps one cache.
    how = [getattr(source, f.name) for f in fields(source) if f.name not in ("needs", "wants")]
    name = key_of([[str(file) for file in how[0]], how[1:], unit])
    content = [version("worthit"), *map(checksum, paths)]
    index = read_sealed(cache / f"{name}.json") or {}
    texts = cache / f"{name}.arrow"
    if index.get("content") == content and texts.exists() and index["spool"] == checksum(texts):
        return _open(pa.memory_map(str(texts)), index, unit)
    with replacing(texts) as draft:
        with pa.OSFile(str(draft), "wb") as file:
            index = _spool(source, unit, file)
        write_sealed(
            cache / f"{name}.json", {**index, "content": content, "spool": checksum(draft)}
        )
    return _open(pa.memory_map(str(texts)), index, unit)


def _spool(source: Source, unit: Unit, sink: pa.NativeFile) -> dict[str, Any]:
    """Write the rows in batches of one period each, and return what `_open` needs to know."""
    reading, periods = Reading(source), []
    with pa.ipc.new_file(sink, _SCHEMA) as writer:
        for batch in reading:
            own = indexes(batch["day"].to_numpy(), unit)
            for index in np.unique(own):
                writer.write_batch(batch.select(_SCHEMA.names).filter(own == index).cast(_SCHEMA))
                periods.append(int(index))
    if not periods:
        named = ", ".join(map(str, source.paths())) or "The corpus"
        raise InputError(f"{named} has no rows with a text and a date. Name another corpus.")
    return {"periods": periods, "resolution": reading.resolution, "notes": reading_notes(reading)}


def _open(spool: Any, index: dict[str, Any], unit: Unit) -> Corpus:
    reader = pa.ipc.open_file(spool)
    batches: dict[Period, list[pa.RecordBatch]] = {}
    for number, period in enumerate(index["periods"]):
        batches.setdefault(Period(unit, period), []).append(reader.get_batch(number))
    tables = {period: pa.Table.from_batches(batches[period]) for period in sorted(batches)}
    return Corpus(tables, index["resolution"], index["notes"])
