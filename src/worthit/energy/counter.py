"""The processor's own energy counter, where it can be read: RAPL on Linux, EMI on Windows.

CodeCarbon's readers know about several sockets, mirrored dies and counters that wrap. Its tracker
is never made: that takes seconds, and settings that are not ours can send it to the network.
"""

import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

from worthit.energy.carbon import JOULES_PER_KWH
from worthit.energy.processor import busy_seconds

_POWERCAP = Path("/sys/class/powercap")
# CodeCarbon allows for one wrap between two readings. Some counters wrap in 4 minutes at 280 W.
_POLL_SECONDS = 30.0


class Counter:
    """A counter that a thread keeps reading, since a user's `fit` may take hours in one call."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self._reader.start()
        self._busy, self._kwh, self._lock = busy_seconds(), 0.0, threading.Lock()
        threading.Thread(target=self._keep_polling, daemon=True).start()

    def _keep_polling(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._lock:
                self._kwh += self._poll()

    def _poll(self) -> float:
        """Return the kWh that the processor has used since the last poll."""
        from codecarbon.core.units import Time

        # The duration only serves for a power, which is not read here.
        details = self._reader.get_cpu_details(Time.from_seconds(1))
        return float(sum(v for k, v in details.items() if k.startswith("Processor Energy Delta_")))

    def share_since(self, own_seconds: float) -> float | None:
        """Return the joules since the last call, times `own_seconds` over the machine's CPU time.

        So jobs side by side sum to no more than the machine. None if the counter gave nothing.
        """
        with self._lock:
            kwh, self._kwh = self._kwh + self._poll(), 0.0
        before, self._busy = self._busy, busy_seconds()
        share = own_seconds / max(self._busy - before, own_seconds, 1e-9)
        return kwh * JOULES_PER_KWH * share if kwh > 0 else None


def find_counter() -> Counter | None:
    """Return this machine's counter. CodeCarbon is imported only where there may be one."""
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
