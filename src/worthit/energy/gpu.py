"""One GPU's energy: from NVIDIA's driver where that answers, and otherwise from an assumed power.

CodeCarbon reads 0 without a word when it is given a GPU's UUID, or cannot find nvidia-smi.
"""

import logging
from contextlib import suppress

import pynvml

from worthit.energy.carbon import Method
from worthit.energy.processor import this_processor

APPLE = "mps"  # in place of a UUID
ASSUMED_WATTS = 250.0

_log = logging.getLogger(__name__)


class Gpu:
    def __init__(self, uuid: str) -> None:
        self.name = "an unidentified GPU"
        self.method: Method = "modelled"
        self._assumed_watts = ASSUMED_WATTS
        self._handle: object = None
        self._counted = 0.0
        if uuid == APPLE:
            # It is on the processor's chip, and shares that one's rated power.
            chip = this_processor()
            self.name, self._assumed_watts = f"{chip.name} GPU", chip.thread_watts * chip.threads
            self._go_on_unread("macOS shows its counter to root only")
            return
        try:
            pynvml.nvmlInit()
            self._handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
            self.name = pynvml.nvmlDeviceGetName(self._handle)
        except pynvml.NVMLError as error:  # ROCm, a MIG slice, or a container without the library
            self._go_on_unread(f"NVML: {error}")
            return
        with suppress(pynvml.NVMLError):  # there is no counter before Volta
            self._counted = pynvml.nvmlDeviceGetTotalEnergyConsumption(self._handle) / 1000
            self.method = "measured"
        self.joules_since(0)

    def joules_since(self, seconds: float) -> float:
        """Since the last call, which was so many seconds ago."""
        try:
            if self.method == "measured":
                before = self._counted
                self._counted = pynvml.nvmlDeviceGetTotalEnergyConsumption(self._handle) / 1000
                return self._counted - before
            if self._handle is not None:
                return float(pynvml.nvmlDeviceGetPowerUsage(self._handle)) / 1000 * seconds
        except pynvml.NVMLError as error:
            self._go_on_unread(f"NVML: {error}")
        return self._assumed_watts * seconds

    def processes(self) -> int:
        """Those that hold the GPU, or 0 where that cannot be seen, as in many containers."""
        if self._handle is not None:
            with suppress(pynvml.NVMLError):
                return len(pynvml.nvmlDeviceGetComputeRunningProcesses(self._handle))
        return 0

    def _go_on_unread(self, cause: str) -> None:
        self._handle, self.method = None, "modelled"
        _log.warning(
            "The GPU's energy cannot be read (%s). It is modelled at %.0f W while a job runs.",
            cause,
            self._assumed_watts,
        )
