"""Several labels to a row. A set of labels is written as one string, so that it travels as one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

SEPARATOR = "|"
NONE = "[]"  # the empty set, since an empty cell has no label yet
_LEAST_THRESHOLD = 0.1
_TINY = 1e-12

Chances = NDArray[np.floating[Any]]  # a row for each text, and a column for each label


def split(cell: str, separator: str | None) -> list[str]:
    """Return the labels in a cell. Without a separator, the cell is one label."""
    return [cell] if separator is None else [] if cell == NONE else cell.split(separator)


def join(labels: Iterable[str], separator: str) -> str:
    return separator.join(sorted(set(labels))) or NONE


def labels_in(cells: Iterable[str], separator: str | None) -> list[str]:
    """Return each label as often as these cells hold it."""
    return [label for cell in cells for label in split(cell, separator)]


def respelt(
    cells: Iterable[str], names: Mapping[str, str], separator: str | None
) -> dict[str, str]:
    """Give each cell's labels these names. One without a name goes, as does a cell so emptied."""
    parts = {cell: split(cell, separator) for cell in cells}
    return {
        cell: join((names[label] for label in own if label in names), separator or "")
        for cell, own in parts.items()
        if not own or any(label in names for label in own)
    }


def as_written(cell: str, separator: str | None) -> str:
    """Return an answer as a table shows it, where the empty set is an empty cell."""
    return "" if separator is not None and cell == NONE else cell


class Members:
    """Which labels are in each of a growing list of sets."""

    def __init__(self, sets: list[str], separator: str) -> None:
        self._sets, self._separator = sets, separator
        self._codes = {y: code for code, y in enumerate(sorted({*labels_in(sets, separator)}))}
        self._columns: list[int] = []
        self._ends = [0]
        self._matrix = sparse.csr_array((0, 0))

    def matrix(self) -> sparse.csr_array:
        """Return an indicator with a row for each set, and a column for each of `labels`."""
        if added := self._sets[len(self._ends) - 1 :]:
            for cell in added:
                own = split(cell, self._separator)
                self._columns += sorted(self._codes.setdefault(y, len(self._codes)) for y in own)
                self._ends.append(len(self._columns))
            entries = np.ones(len(self._columns), np.int8), self._columns, self._ends
            self._matrix = sparse.csr_array(entries, (len(self._sets), len(self._codes)))
        return self._matrix

    @property
    def labels(self) -> list[str]:
        self.matrix()
        return list(self._codes)


@dataclass(frozen=True)
class SetTarget:
    """A set of labels for each row. Each label has a probability of its own."""

    labels: Sequence[str]
    separator: str
    prices: Sequence[float] | None = None  # of each label that is missed or wrongly given
    thresholds: Sequence[float] | None = (
        None  # None: a label is given where it is likelier than not
    )

    def encode(self, cells: Sequence[str]) -> NDArray[np.int8]:
        """Return an indicator matrix, which leaves out any label that is not in `labels`."""
        codes = {label: code for code, label in enumerate(self.labels)}
        hot = np.zeros((len(cells), len(codes)), np.int8)
        for row, cell in enumerate(cells):
            hot[row, [codes[y] for y in split(cell, self.separator) if y in codes]] = 1
        return hot

    def certain(self, cells: Sequence[str]) -> NDArray[np.float32]:
        """Return the probabilities of a model that is sure of each of these answers."""
        return self.encode(cells).astype(np.float32)

    def decide(self, chances: Chances) -> NDArray[np.bool_]:
        return chances > (0.5 if self.thresholds is None else np.array(self.thresholds))

    def answers(self, chances: Chances) -> list[str]:
        given, names = self.decide(chances), np.array(self.labels, object)
        keys = [row.tobytes() for row in np.packbits(given, axis=1)]
        rows = {key: row for row, key in enumerate(keys)}
        sets = {key: join(names[given[row]], self.separator) for key, row in rows.items()}
        return [sets[key] for key in keys]

    def _wrong(self, chances: Chances) -> Chances:
        return np.where(self.decide(chances), 1 - chances, chances).astype(np.float64)

    def confidence(self, chances: Chances) -> Chances:
        """Return the probability that each row's whole set is right, were labels independent."""
        return np.asarray((1 - self._wrong(chances)).prod(axis=1))

    def at_stake(self, chances: Chances) -> Chances:
        """Return the expected loss of each row's answer, given that it is wrong."""
        losses = self._wrong(chances) @ np.array(self.prices)
        return np.asarray(losses / (1 - self.confidence(chances) + _TINY))

    @staticmethod
    def least_sure(chances: Chances) -> NDArray[np.intp]:
        """Return the rows in the order of how near their most doubtful label is to even odds."""
        return np.argsort(np.abs(chances - 0.5).min(axis=1), kind="stable")


def f1_thresholds(chances: Chances) -> list[float]:
    """Return each label's threshold: half of its best expected F1 (Lipton et al., 2014).

    Calibrated probabilities say what F1 to expect, with less noise than a rare label's few rows.
    """
    found = np.sort(chances, axis=0)[::-1].cumsum(axis=0, dtype=np.float64)
    halves = found / (np.arange(1, len(found) + 1)[:, None] + found[-1])
    return list(halves.max(axis=0).clip(_LEAST_THRESHOLD).round(4).tolist())
