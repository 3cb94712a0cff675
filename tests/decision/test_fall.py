"""Sudden falls, on simulated scores whose truth is known."""

import numpy as np
import pytest

from worthit.decision.advice.fall import first_fall


def found(accuracies, rows, wobble=0.0):
    """Return where a fall is seen in each of 500 histories with these true accuracies."""
    rng = np.random.default_rng(0)
    true = np.array(accuracies) + rng.normal(0, wobble, (500, len(accuracies)))
    sizes = np.broadcast_to(rows, len(accuracies))
    scores = 100 * rng.binomial(sizes, true.clip(0, 1)) / sizes
    return np.array([first_fall(each.tolist(), sizes.tolist()) for each in scores])


@pytest.mark.parametrize(
    ("accuracies", "rows", "wobble"),
    [
        ([0.7] * 12, 300, 0),
        ([0.7] * 4, 60, 0),
        ([0.7] * 12, 5000, 0.04),
        ([0.7] * 12, [2000] * 11 + [30], 0),
        (np.linspace(0.9, 0.45, 10), 5000, 0),
        ([0.8] * 9 + [0.5, 0.8, 0.8], 300, 0),
        ([0.6] * 10 + [0.9, 0.6], 300, 0),
        ([0.8] * 8 + [0.5] * 4, 300, 0),
    ],
    ids=["steady", "short", "wobbly", "ragged", "ageing", "mended", "one good period", "long ago"],
)
def test_no_fall_is_seen_where_there_is_none_of_late(accuracies, rows, wobble):
    assert np.mean([at is not None for at in found(accuracies, rows, wobble)]) <= 0.02


@pytest.mark.parametrize("periods", [1, 2, 3])
def test_a_fall_of_twenty_points_is_seen_where_it_began(periods):
    assert np.mean(found([0.8] * 9 + [0.6] * periods, 400) == 9) > 0.9
