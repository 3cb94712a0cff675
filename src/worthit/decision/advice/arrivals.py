"""Labels that come late: which have come, and how many more will. Periods are their indexes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from worthit.stats.metrics import Floats

_RECENT = 6  # periods, from which the pace of each lag is taken


@dataclass(frozen=True)
class Arrivals:
    counts: Mapping[tuple[int, int], int]  # by the period of the rows, and that of the labels
    rows: Mapping[int, int]  # labelled or not, of every period that is not thin
    settled: Mapping[int, int]  # for a scored period, the one by which most of its labels came

    @property
    def now(self) -> int:
        return max(self.rows)

    def until(self, now: int) -> "Arrivals":
        """Return what was known at the end of a period."""
        return Arrivals(
            {key: count for key, count in self.counts.items() if key[1] <= now},
            {period: count for period, count in self.rows.items() if period <= now},
            {period: when for period, when in self.settled.items() if when <= now},
        )

    def by(self, until: int) -> dict[int, int]:
        """Return each period's labels that had come by the end of a period."""
        known: dict[int, int] = {}
        for (period, came), count in self.counts.items():
            if period <= until and came <= until:
                known[period] = known.get(period, 0) + count
        return known

    @cached_property
    def _pace(self) -> Floats:
        """The labels for each row that come in its own period, in the next, and so on."""
        pace = []
        for lag in range(self.now - min(self.rows) + 1):
            seen = [period for period in self.rows if period + lag <= self.now][-_RECENT:]
            came = sum(self.counts.get((period, period + lag), 0) for period in seen)
            pace.append(came / sum(self.rows[period] for period in seen))
        return np.array(pace)

    def share(self, lags: Floats) -> Floats:
        """Return the share of a period's labels that have come so many periods after its end."""
        shares = self._pace.cumsum() / max(self._pace.sum(), 1e-12)
        return np.asarray(np.interp(lags, np.arange(len(shares)), shares, left=0))

    @property
    def lag(self) -> float:
        """The mean number of periods by which a label misses the update after its row."""
        return float((1 - self.share(np.arange(float(len(self._pace))))).sum())

    def on_their_way(self, waits: Floats) -> Floats:
        """Return the labels of past rows that will have come, as [wait, period of `rows`]."""
        ages = self.now - np.array(list(self.rows), float)
        coming = self.share(np.add.outer(waits, ages)) - self.share(ages)
        return np.asarray(coming * self._pace.sum() * np.array(list(self.rows.values())))
