"""Accuracy without labels: average confidence, corrected by how far it was off before."""

import math
from dataclasses import dataclass
from statistics import fmean

_DECAY = 0.5  # of a period's weight in the correction, for each period of its age
_FEWEST_TRIALS = 2
_SURE_WITHIN = 0.05


@dataclass(frozen=True)
class Known:
    """A labelled period. Figures are points."""

    index: int
    rows: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Guess:
    estimate: float | None = None  # None unless the method beat "no change"
    error: float | None = None  # its worst miss


def _corrected(confidence: float, past: list[Known]) -> float:
    weights = [each.rows * _DECAY ** (past[-1].index - each.index) for each in past]
    bias = fmean([each.accuracy - each.confidence for each in past], weights)
    return min(max(confidence + bias, 0), 100)


def guess_accuracy(index: int, confidence: float, past: list[Known]) -> Guess:
    """The method is first tried on each period of `past`, from labels as old as they are now."""
    misses, of_no_change = [], []
    for tried in past:
        gap = index - past[-1].index
        if before := [each for each in past if each.index <= tried.index - gap]:
            misses.append(abs(_corrected(tried.confidence, before) - tried.accuracy))
            of_no_change.append(abs(before[-1].accuracy - tried.accuracy))
    trusted = len(misses) >= _FEWEST_TRIALS and sum(misses) < sum(of_no_change)
    return Guess(_corrected(confidence, past) if trusted else None, max(misses, default=None))


def labels_needed(rows: int) -> int:
    """Random ones among so many rows, for a 95% interval of 5 points around any accuracy."""
    among_many = (1.96 * 0.5 / _SURE_WITHIN) ** 2
    return min(rows, math.ceil(among_many / (1 + (among_many - 1) / rows)))
