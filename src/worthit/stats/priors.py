"""Class priors re-estimated on unlabelled text (Saerens, Latinne and Decaestecker, 2002)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from worthit.stats.metrics import Floats

_MOST_ROUNDS = 1000
_SETTLED = 1e-6


def prior_ratios(pool: NDArray[Any], trained_on: NDArray[Any]) -> Floats:
    """New prior over old, for each class: what to multiply a classifier's probabilities by.

    `pool` is its probabilities on the new text, and `trained_on` its training rows per class.
    """
    old = trained_on / trained_on.sum()
    new, pool = old, pool.astype(np.float64)
    for _ in range(_MOST_ROUNDS):
        ratios = new / old
        before, new = new, ratios * (pool.T @ (1 / (pool @ ratios))) / len(pool)
        if np.abs(new - before).max() < _SETTLED:
            break
    settled: Floats = new / old
    return settled
