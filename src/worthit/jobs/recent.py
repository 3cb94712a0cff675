"""What a process keeps in memory between jobs. Keys name content, so nothing here goes stale."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Holds the values that were used last, by key."""

    def __init__(self, most: int) -> None:
        self._most, self._values = most, OrderedDict[str, Value]()

    def put(self, key: str, value: Value) -> Value:
        self._values[key] = value
        self._values.move_to_end(key)
        if len(self._values) > self._most:
            self._values.popitem(last=False)
        return value

    def get(self, key: str, make: Callable[[], Value]) -> Value:
        return self.put(key, self._values[key] if key in self._values else make())
