"""The difference between two measures, as a row of the results."""

from worthit.scores.results import Gain
from worthit.stats.gain import Estimate, Measure, difference

ALPHA = 0.05


def gain_row(estimate: Estimate | None, alpha: float = ALPHA) -> Gain:
    if estimate is None:
        return Gain()
    low, high = estimate.interval(alpha)
    return Gain(gain=estimate.gain, low=low, high=high)


def between(ours: Measure | None, theirs: Measure | None) -> Estimate | None:
    return None if ours is None or theirs is None else difference(ours, theirs)
