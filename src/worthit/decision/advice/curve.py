"""The curve: a classifier's score from how many labels it has, and how old they are.

On period j, a fit with n(p) labels from each period p scores

    level(j) + scale * (1 - (N / 1000) ** -bend) / bend,  N = sum(n(p) / (1 + (j - p) / tau) ** 2)

A bend of 0 is the logarithm. Fits are compared within a period, so a hard one does not pass
for ageing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worthit.stats.metrics import Floats

_TAUS = (math.inf, 64, 32, 16, 8, 4, 2, 1, 0.5, 0.25)
_BENDS = (0, 0.15, 0.3, 0.5, 1)
_MEMORY = 4  # periods, in which a test period's weight halves
# A curve that flattens, or that has labels age, must fit so much better to be chosen.
_BEND_PENALTY, _AGEING_PENALTY = 2, 0.1


@dataclass(frozen=True, eq=False)
class Pair:
    """The score of a plain fit on a later period."""

    labels: Mapping[int, int]  # that the fit read, by period
    made: int
    tested: int
    points: float
    whole: bool = True  # it read every label that was known at the end of `made`

    @cached_property
    def effective(self) -> Floats:
        """Its effective number of labels under each speed of ageing."""
        return np.array([Curve(tau).effective(self.labels, self.tested) for tau in _TAUS])


@dataclass(frozen=True)
class Curve:
    tau: float
    bend: float = 0
    scale: float = 0
    explained: float = 0

    @property
    def half_life(self) -> float | None:
        """The age in periods at which a label counts half, or None if labels do not age."""
        return (math.sqrt(2) - 1) * self.tau if self.scale and self.tau < math.inf else None

    def worth(self, age: NDArray[Any]) -> Floats:
        """Return the share of a new label that a label of this age is worth."""
        return np.asarray((1 + np.maximum(age, 0) / self.tau) ** -2.0)

    def effective(self, labels: Mapping[int, int], on: int | NDArray[Any]) -> Floats:
        """Return the number of new labels that these are worth on some periods."""
        ages = np.subtract.outer(on, list(labels))
        return np.asarray(self.worth(ages) @ np.array(list(labels.values()), float))

    def points(self, effective: Floats) -> Floats:
        """Return the score of so many effective labels, above the period's level."""
        return self.scale * _shape(effective, self.bend)

    def at(self, labels: Mapping[int, int], on: int | NDArray[Any]) -> Floats:
        return self.points(self.effective(labels, on))


def _shape(effective: Floats, bend: float) -> Floats:
    thousands = np.maximum(effective, 1e-3) / 1000
    return np.asarray((1 - thousands**-bend) / bend if bend else np.log(thousands))


def fit_curve(
    pairs: Sequence[Pair], weights: Mapping[int, float], like: Curve | None = None
) -> Curve:
    """Fit the curve by least squares, on a grid of its two shapes. Recent periods weigh most.

    With `like`, labels age as fast as they do on that curve.
    """
    periods, places = np.unique([pair.tested for pair in pairs], return_inverse=True)
    if len(periods) == len(pairs):
        return Curve(math.inf)
    by_period = np.array([weights[p] for p in periods]) * 0.5 ** ((periods[-1] - periods) / _MEMORY)
    weight, sizes = by_period[places], np.bincount(places)

    def centred(values: Floats) -> Floats:
        return np.asarray(values - (np.bincount(places, values) / sizes)[places])

    scores = centred(np.array([pair.points for pair in pairs]))
    effective, total = np.array([pair.effective for pair in pairs]), weight @ scores**2
    found = []
    for at, tau in enumerate(_TAUS):
        for bend in _BENDS if like is None or tau == like.tau else ():
            shape = centred(_shape(effective[:, at], bend))
            scale = max(0.0, (weight * shape) @ scores / max(weight @ shape**2, 1e-12))
            error = weight @ (scores - scale * shape) ** 2
            penalty = (1 + _BEND_PENALTY * bend) * (1 + _AGEING_PENALTY * (tau < math.inf))
            explained = float(1 - error / total) if total > 1e-9 else 0.0
            found.append((error * penalty, Curve(tau, bend, float(scale), max(0.0, explained))))
    return min(found, key=lambda each: each[0])[1]


def luck_of(pairs: Sequence[Pair]) -> float:
    """Return how far single fits stand off their curve, which bounds the noise of their seeds."""
    curve = fit_curve(pairs, dict.fromkeys((pair.tested for pair in pairs), 1))
    by_period: dict[int, dict[tuple[int, bool], float]] = {}
    for pair in pairs:
        miss = pair.points - float(curve.at(pair.labels, pair.tested))
        by_period.setdefault(pair.tested, {})[pair.made, pair.whole] = miss
    by_fit: dict[tuple[int, bool], list[float]] = {}
    for misses in (each for each in by_period.values() if len(each) > 1):
        for fit, miss in misses.items():
            by_fit.setdefault(fit, []).append(miss - fmean(misses.values()))
    # The levels, the scale and the shape have each taken up some of the noise.
    return math.sqrt(sum(fmean(own) ** 2 for own in by_fit.values()) / max(1, len(by_fit) - 3))
