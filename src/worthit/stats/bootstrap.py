"""Scores under a bootstrap of test examples, with the same resamples for every model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from worthit.stats.metrics import Codes, Metric

RESAMPLES = 1000
# Below these, a bootstrap understates the noise.
FEW_EXAMPLES = 10
FEW_GROUPS = 40
_BLOCK_NUMBERS = 20_000_000


@dataclass(frozen=True)
class Tested:
    """One test set, and the predictions that were made on it."""

    metric: Metric
    gold: Codes
    groups: NDArray[np.uint64]
    predictions: Sequence[Codes]
    second: Metric | None = None  # its scores follow those of `metric`


def resample(tests: Sequence[Tested], seed: int = 0) -> list[NDArray[np.float32]]:
    """For each test set, its predictions' scores: [predictions, RESAMPLES].

    A group is drawn whole, once for all the test sets, since an author who is easy in one period
    is easy in the next.
    """
    groups = np.unique(np.concatenate([test.groups for test in tests]))
    tallies = [_tally(test, np.searchsorted(groups, test.groups), len(groups)) for test in tests]
    rows = [len(test.predictions) * (2 if test.second else 1) for test in tests]
    scores = [np.empty((count, RESAMPLES), np.float32) for count in rows]
    rng = np.random.default_rng(seed)
    block = max(1, _BLOCK_NUMBERS // max(len(groups), *(tally.shape[0] for tally in tallies)))
    for first in range(0, RESAMPLES, block):
        size = min(block, RESAMPLES - first)
        draws = np.empty((size, len(groups)), np.float32)
        for row in draws:
            row[:] = np.bincount(rng.integers(len(groups), size=len(groups)), minlength=len(groups))
        weights = np.ascontiguousarray(draws.T)
        for test, tally, out in zip(tests, tallies, scores, strict=True):
            counts = (tally @ weights).reshape(-1, test.metric.classes, size).swapaxes(1, 2)
            counts = counts.astype(np.float64)
            out[:, first : first + size] = np.concatenate(
                [
                    metric.from_counts(counts[1::2], counts[2::2], counts[:1])
                    for metric in filter(None, [test.metric, test.second])
                ]
            )
    return scores


def _tally(test: Tested, groups: Codes, width: int) -> sparse.csr_array:
    """Each group's counts by label: of the gold, then of each prediction's right and said."""
    classes = test.metric.classes
    rows, columns = [test.gold], [groups]
    for number, predicted in enumerate(test.predictions):
        right = predicted == test.gold
        rows += [
            predicted[right] + (2 * number + 1) * classes,
            predicted + (2 * number + 2) * classes,
        ]
        columns += [groups[right], groups]
    places = np.concatenate(rows), np.concatenate(columns)
    shape = (1 + 2 * len(test.predictions)) * classes, width
    return sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape=shape)
