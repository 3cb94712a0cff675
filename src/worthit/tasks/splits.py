"""Which side a row is on, and seeded draws. All of it follows from content, never row order."""

import hashlib
from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.study.errors import InputError
from worthit.tasks.parts import Part

# Where one text stands on several sides at once, the lower number keeps it.
TEST, VALIDATION, TRAIN = 0, 1, 2
SIDES = {TEST: "test", VALIDATION: "validation", TRAIN: "train"}
_SPELLINGS = {
    TRAIN: ("train", "training"),
    VALIDATION: ("validation", "val", "valid", "dev"),
    TEST: ("test", "testing"),
}

Hashes = NDArray[np.uint64]


def position(hashes: Hashes, seed: int = 0) -> NDArray[np.float64]:
    """Place each hash in [0, 1), by SplitMix64. Seed 0 is the split's own."""
    x = hashes + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((x ^ (x >> np.uint64(31))) >> np.uint64(11), np.float64) / 2.0**53


def hash_sides(units: Hashes) -> NDArray[np.intp]:
    """Put 20% of the units in test, 10% in validation and 70% in train."""
    return np.searchsorted([0.2, 0.3], position(units), side="right")


def units_of(groups: Iterable[str | None], keys: Hashes) -> Hashes:
    """Hash what stays together: a row's group, or else its normalized text."""
    return np.array(
        [
            int.from_bytes(hashlib.blake2b(group.encode(), digest_size=8).digest(), "little")
            if group
            else key
            for group, key in zip(groups, keys.tolist(), strict=True)
        ],
        dtype=np.uint64,
    )


def named_sides(names: list[str | None], labelled: NDArray[np.bool_], place: str) -> NDArray[Any]:
    """Read sides from the user's own column. A row with neither label nor side joins the pool."""
    known = {name: side for side, spellings in _SPELLINGS.items() for name in spellings}
    sides = np.full(len(names), TRAIN)
    for i, name in enumerate(names):
        spelling = (name or "").strip().lower()
        if spelling in known:
            sides[i] = known[spelling]
        elif spelling or labelled[i]:
            raise InputError(
                f"{place}: the split column holds {(name or '')[:60]!r}. "
                "Every labelled row needs train, validation or test there."
            )
    return sides


def later_copies(keys: Hashes, periods: NDArray[Any], sides: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the rows whose text first stood on another side.

    Within one period the held-out side counts as first, so that a period's training rows have no
    say in what its test rows are.
    """
    order = np.lexsort((sides, periods))
    _, first, inverse = np.unique(keys[order], return_index=True, return_inverse=True)
    late = np.empty(len(keys), dtype=bool)
    late[order] = sides[order] != sides[order][first][inverse]
    return late


def lowest(places: NDArray[np.float64], count: int) -> NDArray[np.bool_]:
    chosen = np.zeros(len(places), dtype=bool)
    chosen[np.argsort(places, kind="stable")[:count]] = True
    return chosen


def draw(part: Part, count: int, seed: int) -> Part:
    """Draw a seeded sample that is blind to labels. A larger one holds every smaller one."""
    if count >= len(part):
        return part
    if (count, seed) not in part.subsets:
        places = position(part.column("text_hash"), seed + 2)
        part.subsets[count, seed] = part.where(lowest(places, count))
    drawn: Part = part.subsets[count, seed]
    return drawn


def order(part: Part, count: int, seed: int) -> tuple[Part, bool]:
    """Draw rows to be labelled, and return those whose labels have come, and whether it drew.

    Nobody knows beforehand which labels will be quick, so the slow ones are drawn too.
    """
    every, period = part.uncut or (part, None)
    if count >= len(every):
        return part, False
    drawn = draw(every, count, seed)
    return drawn if period is None else drawn.known_before(period), True


def hold_out_tenth(part: Part, stratified: bool) -> tuple[Part, Part]:
    """Split a part into train and validation. Copies and groups stay together."""
    units = part.column("unit")
    places = position(units, seed=1)
    strata = part.column("label") if stratified else np.zeros(len(part))
    held = np.zeros(len(part), dtype=bool)
    for stratum in set(strata):
        rows = np.flatnonzero(strata == stratum)
        held[rows] = lowest(places[rows], int(len(rows) / 10 + 0.5))
    held = np.isin(units, units[held])
    return part.where(~held), part.where(held)


def with_units(table: pa.Table) -> pa.Table:
    """Add the column `unit`, which is equal for rows that must stay on one side."""
    units = units_of(table["group"].to_pylist(), table["key"].to_numpy())
    return table.append_column("unit", pa.array(units)).combine_chunks()


def overlap(table: pa.Table, sides: NDArray[Any], labelled: NDArray[np.bool_]) -> list[str]:
    """Say which of the user's own splits share texts or groups."""
    notes = []
    columns = {"key": "text", "unit": "group"} if table["group"].null_count < len(table) else None
    for column, what in (columns or {"key": "text"}).items():
        values = table[column].to_numpy()
        for side, other in combinations(SIDES, 2):
            own, theirs = (values[labelled & (sides == which)] for which in (side, other))
            if count := int(np.isin(own, theirs).sum()):
                notes.append(
                    f"{count:,} {SIDES[side]} row(s) overlap with {SIDES[other]}: "
                    f"they share a {what}. The splits are kept as given, so scores may be too high."
                )
    return notes
