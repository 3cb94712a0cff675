"""What a row's outcome is worth, and what effort costs: the only place that applies prices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worthit.replay.versions import Served
from worthit.scores.costs import Effort
from worthit.scores.scoreboard import Scoreboard
from worthit.stats.gain import Measure
from worthit.stats.metrics import Floats
from worthit.study.entries import Prices
from worthit.study.periods import Period

Amount = float | Floats


@dataclass(frozen=True)
class Loss:
    """Turns outcomes into points, and points into money.

    Where errors are priced, 100 points are no loss, and 0 the mean price of an error on every row,
    which `prices.error` must hold (see `Plan.prices`). Otherwise points are the task's metric.
    """

    prices: Prices
    volume: float = 0  # predictions for each period

    @property
    def by_errors(self) -> bool:
        return self.prices.error is not None

    @property
    def point(self) -> float | None:
        """The money that one point is worth for one period, or None if gains have no price."""
        error = self.prices.error
        return self.prices.point if error is None else error * self.volume / 100

    def measure(
        self, board: Scoreboard, task: str, system: str, periods: Sequence[Period]
    ) -> Measure | None:
        """Return the mean points of a model or an option over some periods."""
        return board.over(task, system, periods, "loss" if self.by_errors else "metric")

    def points(
        self, board: Scoreboard, task: str, served: Served, rows: NDArray[np.bool_]
    ) -> float | None:
        """Return a classifier's points on some of its rows, or None until its jobs have run."""
        if outcome := board.predictions.outcome(task, served):
            return float(board.points(outcome.losses[rows]).mean())
        if (said := board.predictions.said(task, served)) is None:
            return None
        gold = board.predictions.gold(task, served.rows)[rows]
        return board.metric(task, gold).score(gold, said[rows])


@dataclass(frozen=True)
class Tariff(Loss):
    """A loss, with the cost of effort spread over some periods."""

    periods: int = 1

    @property
    def is_set(self) -> bool:
        return bool(self.prices.model_dump(exclude={"currency"}, exclude_defaults=True))

    @property
    def release(self) -> float:
        """The cost of one update, for each period."""
        return (self.prices.update or 0) / max(1, self.periods)

    def cost(self, effort: Effort) -> float | None:
        """Return the cost for each period, or None if compute is priced and is unknown."""
        prices, carbon = self.prices, effort.carbon
        if carbon.kg is None and (prices.kg or prices.hour):
            return None
        own = self.price(effort.labels, effort.updates, carbon.hours, carbon.kg or 0)
        return float(own + self.fees(effort.serves, effort.answers))

    def fees(self, serves: Mapping[str, Amount], answers: Mapping[str, Amount]) -> Amount:
        """Return the cost for each period of models' predictions, in service and as labels."""
        total = sum(
            price * (serves.get(model, 0) * self.volume + answers.get(model, 0))
            for model, price in self.prices.predictions.items()
        )
        return total / max(1, self.periods)

    def price(self, labels: Amount, updates: Amount, hours: Amount, kg: Amount) -> Amount:
        """Return the cost of these totals for each period. A missing price counts as 0."""
        each = self.prices
        total = labels * (each.label or 0) + updates * (each.update or 0)
        return (total + hours * (each.hour or 0) + kg * (each.kg or 0)) / max(1, self.periods)
