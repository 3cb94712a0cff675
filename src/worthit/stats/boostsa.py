"""The paper's significance test, as the boostsa library does it (after Søgaard et al., 2014).

It ignores the noise of seeds, so it fills Table 4 and enters no verdict.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from worthit.stats.metrics import Codes, Floats, Metric

SAMPLES = 1000
SAMPLE_SHARE = 0.2


def p_boostsa(
    metric: Metric, gold: Codes, baseline: Sequence[Codes], candidate: Sequence[Codes]
) -> float:
    """The share of samples whose gain is over twice the observed one; 1 with no gain."""
    pairs = list(zip(baseline, candidate, strict=False))
    size = max(1, int(SAMPLE_SHARE * len(gold) * len(pairs)))
    if len(baseline) != len(candidate):
        pairs = [(ours, theirs) for ours in baseline for theirs in candidate]
    # Examples with the same gold and the same two predictions are interchangeable, so a sample
    # is a multinomial draw over those kinds.
    shape = (metric.classes,) * 3
    flat = np.concatenate([np.ravel_multi_index((gold, *pair), shape) for pair in pairs])
    kinds, counts = np.unique(flat, return_counts=True)
    true, *sides = np.unravel_index(kinds, shape)

    def gains(weights: Floats) -> Floats:
        def by_label(labels: Codes, chosen: Floats) -> Floats:
            where = (np.arange(len(kinds)), labels)
            total: Floats = weights @ sparse.csr_array(
                (chosen, where), (len(kinds), metric.classes)
            )
            return total

        every = np.ones(len(kinds))
        before, after = (
            metric.from_counts(
                by_label(true, every * (said == true)), by_label(said, every), by_label(true, every)
            )
            for said in sides
        )
        return after - before

    observed = gains(counts[None].astype(np.float64))[0]
    if observed <= 1e-9:
        return 1.0
    samples = np.random.default_rng(0).multinomial(size, counts / counts.sum(), size=SAMPLES)
    return float((gains(samples.astype(np.float64)) > 2 * observed + 1e-9).mean())
