"""What a classifier's answers on some rows cost, with the help of a person where that is priced."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worthit.replay.versions import Keys, Served
from worthit.stats.metrics import Codes, Floats
from worthit.study.periods import Period

_PERIODS = 3  # whose outcomes calibrate a confidence


@dataclass(frozen=True, eq=False)
class Said:
    """A classifier's answers. A row without a confidence has NaN."""

    codes: Codes
    confidence: NDArray[np.float32]
    at_stake: NDArray[np.float32] | None  # the expected loss of each answer, should it be wrong


@dataclass(frozen=True, eq=False)
class Outcome:
    """Some answers beside their true labels, in money for each row."""

    errors: Floats  # what each answer costs if nobody looks at it
    risks: Floats  # what that was expected to be
    handed: NDArray[np.bool_]  # to a person
    losses: Floats

    def on(self, rows: NDArray[np.bool_]) -> "Outcome":
        return Outcome(self.errors[rows], self.risks[rows], self.handed[rows], self.losses[rows])


def join(outcomes: Sequence[Outcome]) -> Outcome:
    columns = zip(*((o.errors, o.risks, o.handed, o.losses) for o in outcomes), strict=True)
    return Outcome(*map(np.concatenate, columns))


Service = Sequence[tuple[Period | None, Served]]


def precedents(service: Service, version: Keys, period: Period | None) -> list[Served]:
    """Choose the earlier predictions whose outcomes tell how far to trust a version in a period.

    They are its own, since a classifier grows overconfident as it ages. A new version has none,
    and goes by those that each earlier version made when it was new. None is after all periods.
    """
    known = [(p, each) for p, each in service if p and (period is None or p < period)]
    known.sort(key=lambda pair: pair[0])
    own = {p: each for p, each in known if each.version.keys == version}
    firsts = {each.version.keys: (p, each) for p, each in reversed(known)}
    chosen = own or dict(firsts.values())
    return [chosen[p] for p in sorted(chosen)[-_PERIODS:]]


def automated(outcomes: Iterable[Outcome], weights: Sequence[float] | None = None) -> float:
    """Return the mean share of rows that no person sees."""
    shares = [1 - outcome.handed.mean() for outcome in outcomes]
    return float(np.average(shares, weights=weights)) if shares else 1.0


def by_share(outcome: Outcome, review: float, shares: NDArray[Any]) -> Floats:
    """Return a row's mean loss if these shares were automated, the least risky rows first."""
    extra = outcome.errors[np.argsort(outcome.risks, kind="stable")] - review
    losses = review + np.concatenate([[0], extra.cumsum()]) / len(extra)
    return np.asarray(np.interp(shares, np.linspace(0, 1, len(losses)), losses))
