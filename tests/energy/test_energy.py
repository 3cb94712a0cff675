import json
import subprocess
import sys
import time

import pynvml
import pytest

from worthit import InputError
from worthit.energy.carbon import UNKNOWN, Grid
from worthit.energy.meter import meter_for
from worthit.engine.devices import choose_device, gpu_count, gpu_uuid
from worthit.study.entries import Cost, Energy

BUSY = """
import json, sys, time
from worthit.energy.meter import meter_for
meter = meter_for(None)
print(flush=True)
sys.stdin.readline()
meter.start()
began = time.monotonic()
while time.monotonic() - began < 1.5:
    pass
reading = meter.read()
print(json.dumps([reading.joules["ram"], reading.seconds, meter._tracker._ram_power.W]))
"""
# A driver with two GPUs whose counters run at 100 W and 300 W.
TWO_GPUS = """
import json, sys, time
from unittest.mock import MagicMock
nvml = sys.modules["pynvml"] = MagicMock(NVMLError=OSError)
nvml.nvmlDeviceGetCount = lambda: 0  # for CodeCarbon, where nvidia-smi is at hand
nvml.nvmlDeviceGetHandleByUUID = lambda uuid: int(uuid[-1])
nvml.nvmlDeviceGetName = lambda number: f"GPU-{number}"
nvml.nvmlDeviceGetTotalEnergyConsumption = lambda n: 1000 * (100, 300)[n] * time.perf_counter()
nvml.nvmlDeviceGetComputeRunningProcesses = lambda number: [MagicMock(), MagicMock()]
from worthit.energy.meter import meter_for
meter = meter_for("GPU-1")
meter.start()
time.sleep(1)
reading = meter.read()
print(json.dumps([reading.joules["gpu"] / reading.seconds, meter.methods["gpu"]]))
"""


def test_only_the_gpu_in_use_is_charged_and_its_processes_share_it():
    ended = subprocess.run([sys.executable, "-c", TWO_GPUS], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert json.loads(ended.stdout) == [pytest.approx(300 / 2, rel=0.25), "measured"]


def test_processes_side_by_side_sum_to_no_more_than_the_machine():
    """RAM's modelled power is constant, so the machine's own figure is known."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", BUSY], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    readings = [json.loads(process.communicate(timeout=120)[0]) for process in processes]
    watts = [joules / seconds for joules, seconds, _ in readings]
    assert min(watts) > 0
    assert sum(watts) <= 1.1 * readings[0][2]


@pytest.mark.skipif(not gpu_count(), reason="needs a GPU")
def test_a_gpus_readings_add_up_to_its_own_counter():
    uuid = gpu_uuid(choose_device())
    meter, ours = meter_for(uuid), 0.0
    handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
    sharers = max(1, len(pynvml.nvmlDeviceGetComputeRunningProcesses(handle)))
    meter.start()
    before = pynvml.nvmlDeviceGetTotalEnergyConsumption(handle)
    for _ in range(16):
        time.sleep(0.25)
        ours += meter.read().joules["gpu"]
    counted = (pynvml.nvmlDeviceGetTotalEnergyConsumption(handle) - before) / 1000
    meter.stop()
    assert meter.methods["gpu"] == "measured"
    assert 0 < ours * sharers == pytest.approx(counted, rel=0.1)


def test_carbon_is_energy_times_pue_times_intensity():
    grid = Grid.of(Energy(g_per_kwh=200, pue=1.5))
    amount = grid.metered(7.2e6, ["measured"])
    assert (amount.kwh, amount.kg) == pytest.approx((2, 0.6))
    assert (amount + UNKNOWN).kg is None


def test_a_declared_cost_stands_as_declared():
    grid = Grid.of(Energy(country="fra", pue=2))
    assert grid.declared(Cost(hours=134.4, watts=300, g_per_kwh=153)).kg == pytest.approx(
        6.169, 1e-4
    )
    assert (grid.declared(Cost(kg=6.17)).kg, grid.declared(Cost(kg=6.17)).kwh) == (6.17, None)


def test_countries():
    assert Grid.of(Energy(country="GBR")).g_per_kwh == pytest.approx(217, abs=1)
    assert Grid.of(Energy()).source == "the world average"
    with pytest.raises(InputError, match="'DEU'"):
        Grid.of(Energy(country="Germany"))
    with pytest.raises(InputError, match="three-letter"):
        Grid.of(Energy(country="UK"))
