"""The difference between two measures, as a row of the results."""

from worthit.scores.results import Gain
from worthit.stats.gain import Estimate, Measure, difference

ALPHA = 0.05
USELESS_WIDTH = 50  # points: half of all that a score can be
_CLEAR_OF_ZERO = 5  # a wide interval that ends nearer to 0 still rules out a gain, or a loss


def gain_row(estimate: Estimate | None, alpha: float = ALPHA) -> Gain:
    if estimate is None:
        return Gain()
    low, high = estimate.interval(alpha)
    of_seeds, of_examples = estimate.noise(alpha)
    wide = (high or 0) - (low or 0) > USELESS_WIDTH and min(-(low or 0), high or 0) > _CLEAR_OF_ZERO
    return Gain(gain=estimate.gain, low=low, high=high, few_seeds=wide and of_seeds > of_examples)


def between(ours: Measure | None, theirs: Measure | None) -> Estimate | None:
    return None if ours is None or theirs is None else difference(ours, theirs)
