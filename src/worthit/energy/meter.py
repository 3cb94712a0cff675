"""The energy of this process: from counters where they can be read, and otherwise modelled."""

import functools
import sys
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from worthit.energy.carbon import Method
from worthit.energy.counter import find_counter
from worthit.energy.processor import children_seconds, this_processor

if TYPE_CHECKING:
    from worthit.energy.gpu import Gpu

_COUNTER_TICK_SECONDS = 0.2  # far more than any counter takes to move


@dataclass(frozen=True)
class Reading:
    seconds: float
    joules: dict[str, float]  # by component: cpu, ram, and gpu if one is in use


class Meter:
    """Call `start`, then `read` as often as wanted: each reading covers the time since the last.

    The model charges a fixed power for each second of CPU time that this process and its children
    take. Neither the time spent waiting nor the load of other processes enters it.
    """

    def __init__(self, gpu_uuid: str | None, threads: int | None = None) -> None:
        self._threads, self._processor, self._counter = threads, this_processor(), find_counter()
        self._thread_watts = self._processor.thread_watts
        self._gpu: Gpu | None = None
        if gpu_uuid is not None:
            from worthit.energy import gpu

            self._gpu = gpu.Gpu(gpu_uuid)
        self.start()

    @property
    def hardware(self) -> str:
        threads = self._threads or _torch_threads()
        cpu = f"{self._processor.name}, {threads} CPU thread{'s' * (threads > 1)}"
        return cpu if self._gpu is None else f"{self._gpu.name}; {cpu}"

    @property
    def methods(self) -> dict[str, Method]:
        cpu: Method = "modelled" if self._counter is None else "measured"
        methods: dict[str, Method] = {"cpu": cpu, "ram": "modelled"}
        return methods if self._gpu is None else methods | {"gpu": self._gpu.method}

    def start(self) -> None:
        self._since = _clocks()
        if self._counter is not None:
            self._counter.share_since(0)
        if self._gpu is not None:
            self._gpu.joules_since(0)

    def read(self, gpu_sharers: int = 1, gpu_idlers: int = 0) -> Reading:
        """Return the time and the energy since the last reading.

        `gpu_sharers` of our jobs are on the GPU, and `gpu_idlers` of our processes hold it idly.
        Its energy is divided evenly among those jobs and any processes that are not ours.
        """
        before, self._since = self._since, _clocks()
        seconds, own, children = (now - then for now, then in zip(self._since, before, strict=True))
        own += max(children, 0)  # Windows forgets the time of a child that has ended
        joules = {"cpu": self._cpu_joules(own), "ram": own * self._processor.thread_ram_watts}
        if self._gpu is not None:
            sharers = max(gpu_sharers, self._gpu.processes() - gpu_idlers)
            joules["gpu"] = self._gpu.joules_since(seconds) / sharers
        return Reading(seconds, joules)

    def _cpu_joules(self, own_seconds: float) -> float:
        counted = None if self._counter is None else self._counter.share_since(own_seconds)
        if counted is None and own_seconds > _COUNTER_TICK_SECONDS:
            self._counter = None  # it stands still, as in some virtual machines
        return own_seconds * self._thread_watts if counted is None else counted


@functools.cache
def meter_for(gpu_uuid: str | None, threads: int | None = None) -> Meter:
    """Return this process's meter. `threads` defaults to torch's if that is loaded, or to 1."""
    return Meter(gpu_uuid, threads)


def _clocks() -> tuple[float, float, float]:
    return time.perf_counter(), time.process_time(), children_seconds()


def _torch_threads() -> int:
    torch = sys.modules.get("torch")
    return 1 if torch is None else int(torch.get_num_threads())
