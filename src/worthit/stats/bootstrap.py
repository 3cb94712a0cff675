"""Scores under a bootstrap of test examples, with the same resamples for every model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from worthit.stats.metrics import Codes, Floats, Metric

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
    values: Sequence[Floats] = ()  # a number for each row; their means follow the scores


def resample(tests: Sequence[Tested], seed: int = 0) -> list[NDArray[np.float32]]:
    """For each test set, its predictions' scores: [predictions, RESAMPLES].

    A group is drawn whole, once for all the test sets, since an author who is easy in one period
    is easy in the next.
    """
    groups = np.unique(np.concatenate([test.groups for test in tests]))
    places = [np.searchsorted(groups, test.groups) for test in tests]
    tallies = [_tally(test, at, len(groups)) for test, at in zip(tests, places, strict=True)]
    rows = [len(test.predictions) + len(test.values) for test in tests]
    scores = [np.empty((count, RESAMPLES), np.float32) for count in rows]
    rng = np.random.default_rng(seed)
    block = max(1, _BLOCK_NUMBERS // max(len(groups), *(tally.shape[0] for tally in tallies)))
    for first in range(0, RESAMPLES, block):
        size = min(block, RESAMPLES - first)
        draws = np.empty((size, len(groups)), np.float32)
        for row in draws:
            row[:] = np.bincount(rng.integers(len(groups), size=len(groups)), minlength=len(groups))
        weights = np.ascontiguousarray(draws.T)
        for test, at, tally, out in zip(tests, places, tallies, scores, strict=True):
            counts = (tally @ weights).reshape(-1, test.metric.classes, size).swapaxes(1, 2)
            counts = counts.astype(np.float64)
            found = [test.metric.from_counts(counts[1::2], counts[2::2], counts[:1])]
            if test.values:
                drawn = weights[at]
                found.append(np.array(test.values, np.float32) @ drawn / drawn.sum(axis=0).clip(1))
            out[:, first : first + size] = np.concatenate(found)
    return scores


def _tally(test: Tested, groups: Codes, width: int) -> sparse.csr_array:
    """Each group's counts by label: of the gold, then of each prediction's right and said."""
    pairs = [(test.gold, test.gold)]
    for predicted in test.predictions:
        pairs += [(test.gold, predicted), (predicted, predicted)]
    shared, classes = [test.metric.shared(*pair) for pair in pairs], test.metric.classes
    rows = np.concatenate([labels + number * classes for number, (_, labels) in enumerate(shared)])
    columns = np.concatenate([groups[at] for at, _ in shared])
    shape = len(pairs) * classes, width
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
