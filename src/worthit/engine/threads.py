"""How many threads a job may use, and two pieces of work done side by side on them."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import psutil

_First = TypeVar("_First")
_Second = TypeVar("_Second")


def threads() -> int:
    """Return the number of threads that a model may compute on."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(asked))
    cores = os.cpu_count() or 1
    # A batch system may lend only some of the cores.
    lent = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    return int(min(lent, psutil.cpu_count(False) or cores))


class SideBySide(ThreadPoolExecutor):
    """Makes two calls side by side if that is `wanted` and allowed, and otherwise in turn."""

    def __init__(self, wanted: bool) -> None:
        super().__init__(1)
        self._side_by_side = wanted and threads() > 1

    def both(
        self, first: Callable[[], _First], second: Callable[[], _Second]
    ) -> tuple[_First, _Second]:
        """Return both results. `first` runs on the caller's thread, under its limits for BLAS."""
        later = self.submit(second).result if self._side_by_side else second
        return first(), later()
