"""One NVIDIA GPU's energy, straight from its driver.

CodeCarbon reads 0 without a word when it is given a GPU's UUID, or cannot find nvidia-smi.
"""

import pynvml

from worthit.energy.carbon import Method


class Gpu:
    def __init__(self, uuid: str) -> None:
        pynvml.nvmlInit()
        self._handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
        self.name: str = pynvml.nvmlDeviceGetName(self._handle)
        self.method: Method = "measured"
        self._counted = 0.0
        try:
            self.joules_since(0)
        except pynvml.NVMLError:  # there is no counter before Volta
            self.method = "modelled"

    def joules_since(self, seconds: float) -> float:
        """Since the last call, which was so many seconds ago."""
        if self.method == "modelled":
            return float(pynvml.nvmlDeviceGetPowerUsage(self._handle)) / 1000 * seconds
        before = self._counted
        self._counted = pynvml.nvmlDeviceGetTotalEnergyConsumption(self._handle) / 1000
        return self._counted - before

    def processes(self) -> int:
        try:
            return len(pynvml.nvmlDeviceGetComputeRunningProcesses(self._handle))
        except pynvml.NVMLError:  # a container may not be allowed to see them
            return 1
