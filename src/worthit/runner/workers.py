"""Where jobs run: the interface that the runner drives, and this process as its simplest form."""

from typing import Protocol

from worthit.runner.attempt import Beat, Order, Outcome, attempt_job


class Workers(Protocol):
    @property
    def count(self) -> int: ...

    @property
    def busy(self) -> int: ...

    def submit(self, order: Order) -> None: ...

    def collect(self, beat: Beat) -> list[tuple[str, Outcome]]:
        """Wait a little, pass on the running jobs' progress, and return those that have ended."""


class ThisProcess:
    count = 1

    def __init__(self) -> None:
        self._orders: list[Order] = []

    @property
    def busy(self) -> int:
        return len(self._orders)

    def submit(self, order: Order) -> None:
        self._orders.append(order)

    def collect(self, beat: Beat) -> list[tuple[str, Outcome]]:
        orders, self._orders = self._orders, []
        return [(order.job.key, attempt_job(order, beat)) for order in orders]
