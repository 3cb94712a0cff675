"""This process's share of the machine's energy, read through CodeCarbon's offline tracker."""

import functools
import time
from dataclasses import dataclass
from typing import Any

import psutil

from worthit.energy.carbon import JOULES_PER_KWH, Method
from worthit.energy.gpu import Gpu
from worthit.study.errors import JobError

_COUNTERS = ("intel_rapl", "windows_emi")


@dataclass(frozen=True)
class Reading:
    seconds: float
    joules: dict[str, float]  # by component: cpu, ram, and gpu if one is in use


class Meter:
    """Call `start`, then `read` as often as wanted: each reading covers the time since the last.

    CodeCarbon meters the whole machine. A reading takes the part of its CPU and RAM energy that
    equals this process's part of the CPU time spent, so jobs side by side sum to no more than the
    machine. A GPU's energy is divided evenly among the processes on it.
    """

    def __init__(self, gpu_uuid: str | None) -> None:
        self._gpu = None if gpu_uuid is None else Gpu(gpu_uuid)
        self._tracker = _offline_tracker()
        found = self._tracker.get_detected_hardware()
        # The tracker has no public way to tell a counter from its model.
        modes = [getattr(part, "_mode", None) for part in self._tracker._hardware]
        counted = any(mode in _COUNTERS for mode in modes)
        self.methods: dict[str, Method] = {
            "cpu": "measured" if counted else "modelled",
            "ram": "modelled",
        }
        self.hardware = f"{found['cpu_model']}, {found['cpu_count']} CPU threads"
        if self._gpu is not None:
            self.methods["gpu"] = self._gpu.method
            self.hardware = f"{self._gpu.name}; {self.hardware}"
        self._running = False
        self._since = _clocks()

    def start(self) -> None:
        self._restart()
        if self._gpu is not None:
            self._gpu.joules_since(0)

    def stop(self) -> Any:
        if not self._running:
            return None
        self._running = False
        used = self._tracker.stop_task()
        self._tracker._tasks.clear()  # it would keep every reading for ever
        return used

    def _restart(self) -> Any:
        used = self.stop()
        self._tracker.start_task()
        self._running = True
        self._since = _clocks()
        return used

    def read(self, gpu_sharers: int = 1) -> Reading:
        before, used = self._since, self._restart()
        if used is None:  # CodeCarbon swallows its own errors
            raise JobError("the energy meter gave no reading")
        seconds, own, machine = (now - then for now, then in zip(self._since, before, strict=True))
        share = JOULES_PER_KWH * own / max(machine, own, 1e-9)
        joules = {"cpu": used.cpu_energy * share, "ram": used.ram_energy * share}
        if self._gpu is not None:
            sharers = max(gpu_sharers, self._gpu.processes())
            joules["gpu"] = self._gpu.joules_since(seconds) / sharers
        return Reading(seconds, joules)


@functools.cache
def meter_for(gpu_uuid: str | None) -> Meter:
    """One meter for the life of the process, since a tracker takes seconds to start."""
    return Meter(gpu_uuid)


def _clocks() -> tuple[float, float, float]:
    """Wall time, this process's CPU time, and the CPU time of the whole machine."""
    times = psutil.cpu_times()
    return time.perf_counter(), time.process_time(), times.user + times.system + times.nice


def _offline_tracker() -> Any:
    from codecarbon import OfflineEmissionsTracker
    from codecarbon.external.logger import set_logger_level

    set_logger_level("critical")
    # Every argument that a config file or a CODECARBON_ variable could use to reach the network
    # or to scale the readings is given here. We take energy from it, never carbon, so the
    # country is a formality.
    return OfflineEmissionsTracker(
        country_iso_code="GBR",
        region=None,
        cloud_provider=None,
        cloud_region=None,
        country_2letter_iso_code=None,
        output_methods=[],
        output_handlers=[],
        output_dir=".",
        live_output_file=None,
        emissions_endpoint=None,
        electricitymaps_api_token="",
        use_national_grid_eso_api=False,
        force_carbon_intensity_g_co2e_kwh=0,
        force_cpu_power=None,
        force_ram_power=None,
        force_mode_cpu_load=False,
        force_mode_constant=False,
        pue=1.0,
        tracking_mode="machine",
        gpu_ids=[],
        allow_multiple_runs=True,
        log_level="critical",
    )
