"""A gain and its interval, which covers the noise of seeds and of test examples.

Gains, trends and alignment are all weighted sums of scores, so all go through `contrast`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from worthit.stats.metrics import Floats

_MOST_SEEDS = 100
_STRICT = 0.01  # about the level of a verdict, once options and looks are paid for


@dataclass(frozen=True)
class Scores:
    """A score for each seed, and the same under each resample of the test examples."""

    seeds: tuple[int, ...]
    values: Floats
    resampled: Floats  # [seeds, resamples]
    exact: bool = False  # no seed could change it
    # For a mean over periods whose seed noise may be pooled: [seeds, periods], and which of the
    # classifiers served each period.
    by_period: Floats | None = None
    classifiers: tuple[int, ...] = ()

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def sd(self) -> float | None:
        return float(self.values.std(ddof=1)) if len(self.seeds) > 1 else None

    @property
    def count(self) -> int:
        return len(self.seeds)


@dataclass(frozen=True)
class Summary:
    """A score from elsewhere, without predictions."""

    mean: float
    sd: float | None
    count: int


Measure = Scores | Summary


def mean_of(
    measures: Sequence[Measure | None], weights: Sequence[float] | None = None
) -> Measure | None:
    """Return the mean over periods or tasks, seed by seed, or None if any of them is missing."""
    known = [measure for measure in measures if measure is not None]
    if not known or len(known) < len(measures):
        return None
    scores = [measure for measure in known if isinstance(measure, Scores)]
    if len(scores) == len(known):
        seeds = _shared_seeds(scores)
        weights = weights or [1.0] * len(scores)
        terms = [(weight / sum(weights), s) for weight, s in zip(weights, scores, strict=True)]
        return _weighted(terms, seeds) if seeds else None
    # Summaries do not say how their seeds pair up, so the tasks are taken to be independent.
    count, mean = min(m.count for m in known), float(np.mean([m.mean for m in known]))
    variances = [m.sd**2 / m.count for m in known if m.sd is not None]
    sd = math.sqrt(count * sum(variances)) / len(known) if len(variances) == len(known) else None
    return Summary(mean, sd, count)


def poolable(
    periods: Sequence[Measure | None],
    classifiers: Sequence[int],
    weights: Sequence[float] | None = None,
) -> Measure | None:
    """Return the periods' mean, from which `difference` may estimate seed noise across fits."""
    mean = mean_of(periods, weights)
    if not isinstance(mean, Scores):
        return mean
    each = [_weighted([(1, one)], mean.seeds).values for one in periods if isinstance(one, Scores)]
    return replace(mean, by_period=np.stack(each, axis=1), classifiers=tuple(classifiers))


def _shared_seeds(scores: Sequence[Scores]) -> tuple[int, ...]:
    return tuple(seed for seed in scores[0].seeds if all(seed in s.seeds for s in scores))


def _weighted(terms: Sequence[tuple[float, Scores]], seeds: tuple[int, ...]) -> Scores:
    picked = [(w, s, [s.seeds.index(seed) for seed in seeds]) for w, s in terms]
    return Scores(
        seeds,
        np.sum([w * s.values[rows] for w, s, rows in picked], axis=0),
        np.sum([w * s.resampled[rows] for w, s, rows in picked], axis=0),
        all(s.exact for _, s in terms),
    )


@dataclass(frozen=True)
class Estimate:
    gain: float
    seed_variance: float | None  # None with one seed
    df: float
    example_variance: float | None  # None without predictions
    seeds: int  # of the side that has the fewest
    exact: bool = False

    @property
    def complete(self) -> bool:
        """Whether its interval covers the noise of seeds, as a verdict needs."""
        return self.exact or self.seeds > 1

    def noise(self, alpha: float) -> tuple[float, float]:
        """The half-width that seeds alone would give the interval, and that examples would."""
        t = special.stdtrit(self.df, 1 - alpha / 2) if self.seed_variance else 0.0
        of_examples = special.ndtri(1 - alpha / 2) * math.sqrt(self.example_variance or 0)
        return t * math.sqrt(self.seed_variance or 0), of_examples

    def _half_width(self, tail: float) -> float:
        t = special.stdtrit(self.df, tail) if self.seed_variance else 0.0
        return math.sqrt(
            t**2 * (self.seed_variance or 0)
            + special.ndtri(tail) ** 2 * (self.example_variance or 0)
        )

    def interval(self, alpha: float = 0.05) -> tuple[float, float] | tuple[None, None]:
        if self.seed_variance is None and self.example_variance is None:
            return None, None
        half = self._half_width(alpha / 2)
        return self.gain - half, self.gain + half

    @property
    def p(self) -> float | None:
        """The level at which the interval just reaches 0."""
        if self.seed_variance is None and self.example_variance is None:
            return None
        if abs(self.gain) < 1e-9:
            return 1.0

        def reach(log_p: float) -> float:
            return self._half_width(math.exp(log_p) / 2) - abs(self.gain)

        smallest = math.log(1e-30)
        if reach(smallest) <= 0:
            return math.exp(smallest)
        return math.exp(optimize.brentq(reach, smallest, 0)) if reach(0) < 0 else 1.0

    def may_settle(self, bar: float, alpha: float, seeds: int) -> bool:
        """Whether so many seeds would clear the bar, if the gain moved a standard error away."""
        if not self.seed_variance:
            return False
        error = math.sqrt(self.seed_variance)
        of_seeds = special.stdtrit(seeds - 1, 1 - alpha / 2) * error * math.sqrt(self.seeds / seeds)
        return math.hypot(of_seeds, self.noise(alpha)[1]) < abs(self.gain - bar) + error

    def seeds_to_settle(self, bar: float, alpha: float) -> int | None:
        """Enough to clear the bar on the gain's side, even if the seeds so far were lucky.

        The gain is put at the near end of its 95% interval over seeds, and their variance at its
        upper 90% bound. None where that leaves no room.
        """
        if not self.seed_variance or self.seeds < 2:
            return None
        room = abs(self.gain - bar) - self.noise(0.05)[0]
        variance = self.seed_variance * self.seeds * self.df / special.chdtri(self.df, 0.9)
        seeds = np.arange(self.seeds + 1, _MOST_SEEDS + 1)
        of_seeds = special.stdtrit(seeds - 1, 1 - alpha / 2) * np.sqrt(variance / seeds)
        enough = np.hypot(of_seeds, self.noise(alpha)[1]) < room
        return int(seeds[enough.argmax()]) if enough.any() else None


def contrast(terms: Sequence[tuple[float, Measure]]) -> Estimate:
    """The weighted sum of some scores: paired on the seeds that all have, or else Welch's."""
    scores = [(w, measure) for w, measure in terms if isinstance(measure, Scores)]
    predicted = len(scores) == len(terms)
    if predicted and (shared := _shared_seeds([s for _, s in scores])):
        terms = scores = [(1.0, _weighted(scores, shared))]
    parts = [(w**2 * m.sd**2 / m.count, m.count - 1) for w, m in terms if m.sd and m.count > 1]
    vs = sum(variance for variance, _ in parts)
    return Estimate(
        gain=sum(w * measure.mean for w, measure in terms),
        seed_variance=vs if any(m.sd is not None and m.count > 1 for _, m in terms) else None,
        df=1 / sum((variance / vs) ** 2 / df for variance, df in parts) if vs else 1.0,
        example_variance=_example_variance(scores) if predicted else None,
        seeds=min(1 if m.sd is None else m.count for _, m in terms),
        exact=predicted and all(s.exact for _, s in scores),
    )


def _example_variance(terms: Sequence[tuple[float, Scores]]) -> float:
    """The mean covariance between different seeds, over resamples.

    That is the variance of the seeds' mean, less the part that each seed has of its own: Vs
    holds that part already.
    """
    total = np.sum([w * s.resampled.mean(axis=0) for w, s in terms], axis=0).var(ddof=1)
    for w, s in terms:
        if s.count > 1:
            apart = s.resampled - s.resampled.mean(axis=0)
            total -= w**2 * apart.var(axis=1, ddof=1).mean() / (s.count - 1)
    return max(float(total), 0.0)


def difference(candidate: Measure, baseline: Measure) -> Estimate:
    plain = contrast([(1, candidate), (-1, baseline)])
    if isinstance(candidate, Scores) and isinstance(baseline, Scores) and plain.seed_variance:
        gains = _by_classifier(candidate, baseline)
        if gains is not None and gains.shape[1] > 1:
            return min(plain, _pooled(plain, gains), key=lambda each: each.noise(_STRICT)[0])
    return plain


def _by_classifier(candidate: Scores, baseline: Scores) -> Floats | None:
    """The gains, as [seeds, pairs of classifiers that met]."""
    seeds = _shared_seeds([candidate, baseline])
    if candidate.by_period is None or baseline.by_period is None or len(seeds) < 2:
        return None
    ours, theirs = ([side.seeds.index(seed) for seed in seeds] for side in (candidate, baseline))
    gains = candidate.by_period[ours] - baseline.by_period[theirs]
    _, pairs = np.unique([candidate.classifiers, baseline.classifiers], axis=1, return_inverse=True)
    return np.stack([gains[:, pairs == pair].mean(axis=1) for pair in range(pairs.max() + 1)], 1)


def _pooled(plain: Estimate, gains: Floats) -> Estimate:
    """With the noise of a fit taken from all the fits, which has more degrees of freedom.

    What differs from fit to fit within a seed shows how noisy one fit is. The rival's one fit is
    taken to be no steadier. It may be less steady, and a seed may be lucky throughout: whatever
    the seeds' means show beyond that noise keeps their few degrees of freedom (Satterthwaite).
    """
    seeds, fits = gains.shape
    assert plain.seed_variance is not None
    apart = gains - gains.mean(axis=0) - gains.mean(axis=1, keepdims=True) + gains.mean()
    df = (seeds - 1) * (fits - 1)
    floor = float((apart**2).sum()) / df * (1 + 1 / fits) / seeds
    excess = max(0.0, plain.seed_variance - floor)
    variance = floor + excess
    # With more than twice the seeds' own, simulated false verdicts pass 5% where fits are unlike.
    trusted = min(df, 2 * (seeds - 1))
    pooled_df = variance**2 / (floor**2 / trusted + excess**2 / plain.df)
    return replace(plain, seed_variance=variance, df=pooled_df)


def slope(
    times: Sequence[int], measures: Sequence[Measure], weights: Sequence[float] | None = None
) -> Estimate:
    """Return each seed's least-squares slope, treated as a gain."""
    centred = np.array(times) - np.average(times, weights=weights)
    weighted = centred * (weights or 1)
    return contrast(list(zip((weighted / (weighted @ centred)).tolist(), measures, strict=True)))


def over_seeds(measure: Measure) -> tuple[float, float] | tuple[None, None]:
    """The 95% interval of a mean over seeds."""
    return contrast([(1, Summary(measure.mean, measure.sd, measure.count))]).interval()


def holm(ps: Sequence[float | None]) -> list[float | None]:
    known = sorted((p, index) for index, p in enumerate(ps) if p is not None)
    adjusted: list[float | None] = [None] * len(ps)
    highest = 0.0
    for rank, (p, index) in enumerate(known):
        adjusted[index] = highest = min(1.0, max(highest, (len(known) - rank) * p))
    return adjusted
