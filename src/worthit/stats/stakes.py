"""What one row's outcome costs, and the rule that hands a row to a person."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from worthit.stats.metrics import Floats

_SUREST = 1e-4  # the least doubt that a confidence is taken to leave
_TRUST = 4.0  # in a classifier's own confidences, which about 20 outcomes outweigh
_STEPS = 25


@dataclass(frozen=True)
class Stakes:
    """The price of an error by a row's true label, and that of a person who handles the row."""

    error: float
    errors: dict[str, float] = field(default_factory=dict)
    review: float | None = None

    def of(self, labels: Sequence[str]) -> list[float]:
        return [self.errors.get(label, self.error) for label in labels]

    def hands_over(self, risks: Floats) -> NDArray[np.bool_]:
        """Mark the rows whose expected loss is above the price of a review."""
        return risks > (np.inf if self.review is None else self.review)


@dataclass(frozen=True)
class Calibration:
    """Maps a classifier's confidence to how often such answers were right (Platt, 1999)."""

    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, confidence: Floats, right: NDArray[Any]) -> "Calibration":
        """Fit a logistic regression that is drawn towards no change."""
        inputs = np.column_stack([_logits(confidence), np.ones(len(right))])
        weights = prior = np.array([1.0, 0.0])
        for _ in range(_STEPS):
            chances = special.expit(inputs @ weights)
            # A floor under the curvature keeps Newton's steps short where the fit is far off.
            curvature = np.maximum(chances * (1 - chances), 0.02)
            gradient = inputs.T @ (right - chances) - _TRUST * (weights - prior)
            hessian = (inputs.T * curvature) @ inputs + _TRUST * np.eye(2)
            weights = weights + np.linalg.solve(hessian, gradient)
        return cls(*weights.tolist())

    def apply(self, confidence: Floats) -> Floats:
        if self == Calibration():
            return confidence
        return np.asarray(special.expit(self.slope * _logits(confidence) + self.shift))


def _logits(confidence: Floats) -> Floats:
    return np.asarray(special.logit(np.clip(confidence, _SUREST, 1 - _SUREST)), np.float64)
