"""The processor's own energy counter, where it can be read: RAPL on Linux, EMI on Windows.

CodeCarbon's readers know about several sockets, mirrored dies and counters that wrap. Its tracker
is never made: that takes seconds, and settings that are not ours can send it to the network.
"""

import os
import sys
from pathlib import Path
from typing import Any

from worthit.energy.carbon import JOULES_PER_KWH
from worthit.energy.processor import busy_seconds

_POWERCAP = Path("/sys/class/powercap")


class Counter:
    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self._reader.start()
        self._busy = busy_seconds()

    def share_since(self, own_seconds: float) -> float | None:
        """Joules since the last call, in the ratio of `own_seconds` to the machine's CPU time.

        So jobs side by side sum to no more than the machine. None if the counter gave nothing.
        """
        from codecarbon.core.units import Time

        # The duration only serves for a power, which is not read here.
        details = self._reader.get_cpu_details(Time.from_seconds(1))
        before, self._busy = self._busy, busy_seconds()
        kwh = sum(v for name, v in details.items() if name.startswith("Processor Energy Delta_"))
        share = own_seconds / max(self._busy - before, own_seconds, 1e-9)
        return float(kwh * JOULES_PER_KWH * share) if kwh > 0 else None


def find_counter() -> Counter | None:
    """Imports CodeCarbon only where there may be a counter."""
    windows = sys.platform == "win32"
    if not windows and not any(os.access(f, os.R_OK) for f in _POWERCAP.glob("*/energy_uj")):
        return None
    from codecarbon.core import cpu, windows_emi
    from codecarbon.external.logger import set_logger_level

    set_logger_level("critical")
    try:
        if windows:
            return Counter(windows_emi.WindowsEMI()) if windows_emi.is_emi_available() else None
        return Counter(cpu.IntelRAPL(str(_POWERCAP)))
    except Exception:  # whatever keeps a counter from being read, the model takes its place
        return None
