"""This machine's processor, and the power that one busy thread of it is taken to draw."""

import functools
import multiprocessing
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from worthit.energy.tables import rated_powers

DEFAULT_THREAD_WATTS = 4.0  # CodeCarbon's figure for a processor that it does not know
MOST_THREAD_WATTS = 25.0  # beyond this, the threads that we see are only a slice of the chip
RAM_WATTS_PER_GIB = 3 / 8

_CPUINFO = Path("/proc/cpuinfo")
_WINDOWS_KEY = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
# What a processor says of itself, and the table of rated powers does not.
_TRIMMINGS = re.compile(r"\((r|tm)\)|\b(cpu|processor|\d+-cores?|\d+th gen)\b|(@| with | w/ ).*")


@dataclass(frozen=True)
class Processor:
    name: str
    threads: int  # of all the sockets together
    memory_gib: float
    sockets: int = 1
    virtual: bool = False

    @functools.cached_property
    def thread_watts(self) -> float:
        """The chip's rated power, divided among its threads."""
        # A virtual machine does not tell how many threads the chip has.
        rated = None if self.virtual else _rated_watts(self.name)
        watts = (rated or 0) * self.sockets / self.threads
        return watts if 0 < watts <= MOST_THREAD_WATTS else DEFAULT_THREAD_WATTS

    @property
    def thread_ram_watts(self) -> float:
        """The power of one thread's share of the memory."""
        return RAM_WATTS_PER_GIB * self.memory_gib / self.threads


@functools.cache
def this_processor() -> Processor:
    """Asks the operating system, since py-cpuinfo takes more than a second."""
    facts = ""
    with suppress(OSError):
        facts = _CPUINFO.read_text(encoding="utf-8", errors="replace")
    named = re.search(r"^model name\s*:(.+)", facts, re.MULTILINE)
    name = named[1] if named else _name_outside_linux()
    return Processor(
        name=" ".join(name.split()) or platform.machine() or "an unknown processor",
        threads=os.cpu_count() or 1,
        memory_gib=psutil.virtual_memory().total / 2**30,
        sockets=len(set(re.findall(r"^physical id\s*:(.+)", facts, re.MULTILINE))) or 1,
        virtual="hypervisor" in facts,
    )


def busy_seconds() -> float:
    """Return the CPU time of the whole machine."""
    times = psutil.cpu_times()
    return float(times.user + times.system + getattr(times, "nice", 0))  # Windows has no `nice`


def children_seconds() -> float:
    """Return the CPU time of this process's children: those that ended, and pools like joblib's."""
    seconds = 0.0
    # psutil finds children by reading every process of the machine, which is too slow for a meter.
    for child in multiprocessing.active_children():
        with suppress(psutil.Error):
            seconds += sum(psutil.Process(child.pid).cpu_times()[:4])
    ended = os.times()
    return seconds + ended.children_user + ended.children_system


def _name_outside_linux() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True, timeout=5)
        if sys.platform == "win32":
            import winreg

            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _WINDOWS_KEY) as key:
                return str(winreg.QueryValueEx(key, "ProcessorNameString")[0])
    return ""


def _rated_watts(name: str) -> float | None:
    """Only a whole name counts: an Apple M2 Max is no Apple M2."""

    def words(text: str) -> list[str]:
        return _TRIMMINGS.sub(" ", text.lower()).split()

    wanted = words(name)
    return next((watts for known, watts in rated_powers().items() if words(known) == wanted), None)
