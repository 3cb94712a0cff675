"""Gains and costs in money, for each judged period."""

from dataclasses import dataclass

from worthit.scores.costs import Effort
from worthit.study.entries import Prices


@dataclass(frozen=True)
class Tariff:
    prices: Prices
    periods: int = 1
    volume: float = 0  # predictions for each period

    @property
    def is_set(self) -> bool:
        return bool(self.prices.model_dump(exclude={"currency"}, exclude_none=True))

    @property
    def by_accuracy(self) -> bool:
        return self.prices.error is not None

    @property
    def point(self) -> float | None:
        """What one point is worth: of accuracy where errors are priced, or else of the metric."""
        error = self.prices.error
        return self.prices.point if error is None else error * self.volume / 100

    @property
    def release(self) -> float:
        """The cost of one update."""
        return (self.prices.update or 0) / max(1, self.periods)

    def cost(self, effort: Effort) -> float | None:
        """None where compute is priced and its amount is unknown."""
        prices, carbon = self.prices, effort.carbon
        if carbon.kg is None and (prices.kg or prices.hour):
            return None
        amounts = (effort.labels, effort.updates, carbon.hours, carbon.kg or 0)
        each = (prices.label, prices.update, prices.hour, prices.kg)
        total = sum(amount * (price or 0) for amount, price in zip(amounts, each, strict=True))
        return total / max(1, self.periods)
