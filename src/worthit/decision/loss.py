"""What a row's outcome is worth, and what effort costs: the only place that applies prices."""

from collections.abc import Sequence
from dataclasses import dataclass

from worthit.scores.costs import Effort
from worthit.scores.scoreboard import Scoreboard
from worthit.stats.gain import Measure
from worthit.stats.metrics import Codes, Floats
from worthit.study.entries import Prices
from worthit.study.periods import Period

Amount = float | Floats


@dataclass(frozen=True)
class Loss:
    """Turns outcomes into points, and points into money.

    Where errors are priced, points are those of accuracy. Otherwise they are the task's metric.
    """

    prices: Prices
    volume: float = 0  # predictions for each period

    @property
    def by_accuracy(self) -> bool:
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
        return board.over(task, system, periods, self.by_accuracy)

    def points(self, board: Scoreboard, task: str, gold: Codes, said: Codes) -> float:
        """Return the points of some answers."""
        return board.metric(task, gold, self.by_accuracy).score(gold, said)


@dataclass(frozen=True)
class Tariff(Loss):
    """A loss, with the cost of effort spread over some periods."""

    periods: int = 1

    @property
    def is_set(self) -> bool:
        return bool(self.prices.model_dump(exclude={"currency"}, exclude_none=True))

    @property
    def release(self) -> float:
        """The cost of one update, for each period."""
        return (self.prices.update or 0) / max(1, self.periods)

    def cost(self, effort: Effort) -> float | None:
        """Return the cost for each period, or None if compute is priced and is unknown."""
        prices, carbon = self.prices, effort.carbon
        if carbon.kg is None and (prices.kg or prices.hour):
            return None
        return float(self.price(effort.labels, effort.updates, carbon.hours, carbon.kg or 0))

    def price(self, labels: Amount, updates: Amount, hours: Amount, kg: Amount) -> Amount:
        """Return the cost of these totals for each period. A missing price counts as 0."""
        each = self.prices
        total = labels * (each.label or 0) + updates * (each.update or 0)
        return (total + hours * (each.hour or 0) + kg * (each.kg or 0)) / max(1, self.periods)
