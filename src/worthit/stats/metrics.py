"""Classification metrics, from counts, so that a resample costs a matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from worthit.stats.label_sets import Members
from worthit.study.errors import InputError, suggestion

Floats = NDArray[np.float64]
Codes = NDArray[np.integer[Any]]

_NAMES = ("macro-f1", "accuracy", "macro-recall", "micro-f1", "f1:LABEL")


@dataclass(frozen=True)
class Metric:
    """A metric on one test set. `averaged` holds the codes of the labels that it averages over."""

    kind: str
    classes: int
    averaged: tuple[int, ...]

    @classmethod
    def of(cls, name: str, labels: Sequence[str], gold: Codes) -> "Metric":
        """Macro averages run over the labels in `gold`, whatever a model or resample holds."""
        kind, _, subject = name.partition(":")
        if name in _NAMES[:-1]:
            return cls(name, len(labels), tuple(np.unique(gold).tolist()))
        if kind not in ("f1", "pooled-f1") or not subject:
            raise InputError(f"{name!r} is not a metric. {suggestion(name, _NAMES)}")
        chosen = [subject] if kind == "f1" else subject.split(",")
        for label in chosen:
            if label not in labels:
                hint = suggestion(label, labels)
                raise InputError(f"metric {name!r}: no row has the label {label!r}. {hint}")
        return cls("macro-f1", len(labels), tuple(labels.index(label) for label in chosen))

    def from_counts(self, right: Floats, predicted: Floats, gold: Floats) -> Floats:
        """Points, from counts whose last axis is the label."""
        if self.kind == "accuracy":
            return 100 * _ratio(right.sum(axis=-1), gold.sum(axis=-1))
        if self.kind == "micro-f1":
            return 100 * _ratio(2 * right.sum(axis=-1), (predicted + gold).sum(axis=-1))
        each = (
            _ratio(2 * right, predicted + gold) if self.kind == "macro-f1" else _ratio(right, gold)
        )
        points: Floats = 100 * each[..., list(self.averaged)].mean(axis=-1)
        return points

    def shared(self, ours: Codes, theirs: Codes) -> tuple[Codes, Codes]:
        """Return the row and the code of each label on which two sides agree."""
        rows = np.flatnonzero(ours == theirs)
        return rows, ours[rows]

    def score(self, gold: Codes, predicted: Codes) -> float:
        right, said, true = (
            np.bincount(self.shared(*pair)[1], minlength=self.classes).astype(np.float64)
            for pair in ((gold, predicted), (predicted, predicted), (gold, gold))
        )
        return float(self.from_counts(right, said, true))


@dataclass(frozen=True, eq=False)
class SetMetric(Metric):
    """A metric on sets of labels. A row's code is its set's row in `members`."""

    members: sparse.csr_array

    @classmethod
    def on(cls, name: str, sets: Members, gold: Codes) -> "SetMetric":
        members = sets.matrix()
        present = members[gold].indices
        plain = Metric.of(name, sets.labels, present if len(present) else np.zeros(1, int))
        classes = 1 if name == "accuracy" else plain.classes
        return cls(plain.kind, classes, plain.averaged, members)

    def shared(self, ours: Codes, theirs: Codes) -> tuple[Codes, Codes]:
        if self.kind == "accuracy":  # the whole set is right, or it is not
            rows = np.flatnonzero(ours == theirs)
            return rows, np.zeros_like(rows)
        both = self.members[ours]
        rows, labels = (both if ours is theirs else both.multiply(self.members[theirs])).nonzero()
        return rows, labels


def _ratio(above: Floats, below: Floats) -> Floats:
    ratio: Floats = above / np.where(below > 0, below, 1)  # 0/0 is 0
    return ratio
