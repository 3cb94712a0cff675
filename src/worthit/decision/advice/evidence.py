"""What the advice is made from: scores through time, which can be cut at any past period.

Periods are their indexes here, and scores are the points of the study's loss.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import TypeVar

from worthit.decision.advice.arrivals import Arrivals
from worthit.decision.advice.curve import Pair
from worthit.energy.carbon import Carbon
from worthit.policies.policy import KEEP, Policy
from worthit.study.periods import Period, Unit
from worthit.tasks.history import period_weights

Value = TypeVar("Value")

_RECENT = 3  # periods
_DISAGREEMENT = 0.2  # a usual share of rows on which only one of two classifiers is right
_BREAK = 2.5  # standard errors


@dataclass(frozen=True)
class Lead:
    """A measured difference in points, with its standard error."""

    gain: float
    error: float

    @property
    def least(self) -> float:
        return self.gain - 2 * self.error


@dataclass(frozen=True)
class Track:
    """A model that can be retrained."""

    pairs: list[Pair]
    # By period: the labels in half of it, and what adding them gained on the other half.
    halves: dict[int, tuple[int, Lead]] = field(default_factory=dict)
    per_label: Carbon = field(default_factory=Carbon)  # of a fit
    luck: float = 0  # the standard deviation of a fit's score over seeds, if it has few fits
    encoding: Carbon = field(default_factory=Carbon)  # of a text, once for all fits


@dataclass(frozen=True)
class Standing:
    """A model that is never retrained: logged, used as it is, or a constant answer."""

    scores: dict[int, float]
    last_trained: int | None = None  # None if it does not age
    rows: dict[int, int] = field(default_factory=dict)  # behind each score, if it answers only some

    def leads(self, levels: Mapping[int, float]) -> dict[int, float | Lead]:
        """Return how far it stood above these levels, with the noise of its own rows."""
        found = {p: self.scores[p] - levels[p] for p in self.scores.keys() & levels.keys()}
        return {
            p: Lead(x, noise_of(self.rows[p])) if p in self.rows else x for p, x in found.items()
        }


@dataclass(frozen=True, eq=False)
class Variant:
    """An option with terms that the curve cannot express, beside the plain one at its labels."""

    policy: Policy
    model: str  # that it serves with
    basis: str  # the track of the plain option
    leads: dict[int, Lead]
    updates: float = 1  # for each period of the replay
    carbon: Carbon = field(default_factory=Carbon)  # for each update, beyond a plain one
    # With a labeller: its leads over the model that got no labels after the period `since`, and
    # its labels in a recent period.
    gains: dict[int, Lead] = field(default_factory=dict)
    answers: int = 0
    since: int = 0

    def is_of(self, other: "Variant") -> bool:
        """Whether both are about the same option on the same model."""
        return (self.policy, self.model) == (other.policy, other.model)


@dataclass(frozen=True)
class Rival:
    """A model that comes as a column of answers. One that may serve has a `Standing` too."""

    answered: int  # of the scored rows
    carbon: Carbon  # of one answer


@dataclass(frozen=True)
class Service:
    """The model in service. Without `scores`, its track or its standing gives them."""

    model: str
    last_trained: int
    scores: dict[int, float] | None = None
    method: Policy = KEEP  # the terms that it was trained with
    ages: bool = True
    luck: float = 0  # points by which it is supposed to be better than was measured


@dataclass(frozen=True)
class Evidence:
    unit: Unit
    baseline: str
    labels: dict[int, int]  # of every labelled period
    rows: dict[int, int]  # labelled or not, of every period that is not thin
    scored: dict[int, int]  # the rows that a period is scored on
    weights: dict[int, float]  # of those periods
    tracks: dict[str, Track]
    standing: dict[str, Standing] = field(default_factory=dict)
    variants: list[Variant] = field(default_factory=list)
    serving: dict[str, Carbon] = field(default_factory=dict)  # a period, beyond the baseline's
    guessing: dict[int, float] = field(default_factory=dict)  # the best guess's score
    rivals: dict[str, Rival] = field(default_factory=dict)
    arrivals: Arrivals | None = None  # where labels are late
    # Then also the same evidence, with each period scored on the labels that had come when it
    # settled. An earlier period could know no more.
    as_settled: "Evidence | None" = None

    @property
    def last(self) -> int:
        """The last labelled period that is not thin."""
        return max(self.scored)

    @property
    def start(self) -> int:
        """The period after which the horizon starts."""
        return max(self.rows) if self.arrivals or max(self.rows) > self.last + 1 else self.last

    @property
    def now(self) -> int:
        """The period by whose end all the labels in hand had come."""
        return self.start if self.arrivals else self.last

    def settled(self, period: int) -> int:
        """Return the period by whose end most of a scored period's labels had come."""
        return self.arrivals.settled[period] if self.arrivals else period

    @property
    def period_rows(self) -> int:
        """The rows that a recent period holds."""
        return recent_rows(self.rows)

    def name(self, period: int) -> str:
        return str(Period(self.unit, period))

    def in_hand(self, until: int) -> dict[int, int]:
        """Return the labels known at a period's end. Before the file, they are as at its start."""
        first = min(self.scored)
        if self.arrivals:
            back = max(0, first - until)
            return {period - back: n for period, n in self.arrivals.by(until + back).items()}
        known = {period: count for period, count in self.labels.items() if period <= until}
        return known if until >= first else {until: self.labels[first]}

    def until(self, last: int) -> "Evidence":
        """Return what was known at the end of a period."""

        if then := self.as_settled:
            return replace(
                then,
                tracks={name: then.tracks[name] for name in self.tracks},
                standing={name: then.standing[name] for name in self.standing},
                variants=[v for v in then.variants if any(v.is_of(own) for own in self.variants)],
            ).until(last)
        known = {period for period in self.scored if self.settled(period) <= last}

        def cut(by_period: Mapping[int, Value]) -> dict[int, Value]:
            return {period: value for period, value in by_period.items() if period in known}

        tracks = {
            name: replace(t, pairs=[p for p in t.pairs if p.tested in known], halves=cut(t.halves))
            for name, t in self.tracks.items()
        }
        return replace(
            self,
            labels=self.in_hand(last),
            rows={period: count for period, count in self.rows.items() if period <= last},
            arrivals=self.arrivals and self.arrivals.until(last),
            scored=cut(self.scored),
            weights=period_weights(cut(self.scored)),
            guessing=cut(self.guessing),
            tracks=tracks,
            standing={n: replace(s, scores=cut(s.scores)) for n, s in self.standing.items()},
            variants=[
                replace(each, leads=cut(each.leads), gains=cut(each.gains))
                for each in self.variants
            ],
        )

    def recent(self, differences: Mapping[int, float | Lead]) -> Lead:
        """Return the mean of the latest differences, back to the last clear break among them.

        Each period weighs half as much as the next. So a model that was mended, or has just
        collapsed, is judged by what it does now.
        """
        leads: list[Lead] = []
        weights: list[float] = []
        for period in sorted(differences.keys() & self.scored.keys())[::-1][:_RECENT]:
            noise = noise_of(self.scored[period])
            lead = differences[period]
            lead = lead if isinstance(lead, Lead) else Lead(lead, noise)
            if leads:
                so_far = _mean(leads, weights)
                spread = math.hypot(max(lead.error, noise), so_far.error)
                if abs(lead.gain - so_far.gain) > _BREAK * spread:
                    break
            weights.append(self.weights[period] / 2 ** len(leads))
            leads.append(lead)
        return _mean(leads, weights) if leads else Lead(0, math.inf)


def recent_rows(rows: Mapping[int, int]) -> int:
    """Return the median size of the latest periods, less a last one that is only begun."""
    sizes = [*rows.values()]
    begun = len(sizes) > 1 and sizes[-1] < sizes[-2] / 2
    return int(median((sizes[:-1] if begun else sizes)[-_RECENT:]))


def noise_of(rows: int) -> float:
    """Return the usual standard error of a difference in points on so many rows."""
    return 100 * math.sqrt(_DISAGREEMENT / rows)


def _mean(leads: list[Lead], weights: list[float]) -> Lead:
    errors = (weight * lead.error for weight, lead in zip(weights, leads, strict=True))
    return Lead(fmean([lead.gain for lead in leads], weights), math.hypot(*errors) / sum(weights))
