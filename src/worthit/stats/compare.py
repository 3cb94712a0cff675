"""Two sets of predictions on one test set, compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from worthit.stats.boostsa import p_boostsa
from worthit.stats.bootstrap import FEW_EXAMPLES, FEW_GROUPS, Tested, resample
from worthit.stats.gain import Scores, difference
from worthit.stats.metrics import Metric
from worthit.stats.target import Target


@dataclass(frozen=True)
class Comparison:
    """The candidate's gain over the baseline in points, with its 95% interval.

    `p` is two-sided and inverts the interval. `p_boostsa` is the paper's one-sided test.
    """

    gain: float
    low: float
    high: float
    p: float
    p_boostsa: float
    warnings: tuple[str, ...]


def compare_labels(
    gold: Sequence[str],
    baseline: Sequence[Sequence[str]],
    candidate: Sequence[Sequence[str]],
    metric_name: str,
) -> Comparison:
    labels = sorted(set(gold).union(*baseline, *candidate))
    true, before, after = (
        Target(labels).encode(gold),
        [Target(labels).encode(seed) for seed in baseline],
        [Target(labels).encode(seed) for seed in candidate],
    )
    metric = Metric.of(metric_name, labels, true)
    rows = np.arange(len(true), dtype=np.uint64)
    resampled = resample([Tested(metric, true, rows, before + after)])[0].astype(np.float64)
    values = np.array([metric.score(true, predicted) for predicted in before + after])
    n = len(before)
    first = 0 if len(after) == n else n  # unless they are as many, nothing says how seeds pair up
    estimate = difference(
        Scores(tuple(range(first, first + len(after))), values[n:], resampled[n:]),
        Scores(tuple(range(n)), values[:n], resampled[:n]),
    )
    warnings = []
    if estimate.seeds < 2:
        warnings.append("A side has one seed, so the interval leaves out that side's seed noise.")
    if np.unique(true, return_counts=True)[1].min() < FEW_EXAMPLES or len(true) < FEW_GROUPS:
        warnings.append(
            f"There are under {FEW_EXAMPLES} examples of a label, or under {FEW_GROUPS} in all, "
            "so the interval is too narrow."
        )
    (low, high), p = estimate.interval(), estimate.p
    assert low is not None and high is not None and p is not None
    boostsa = p_boostsa(metric, true, before, after)
    return Comparison(estimate.gain, low, high, p, boostsa, tuple(warnings))
