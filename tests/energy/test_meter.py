"""The meter, with stand-ins for clocks, counters, drivers and other operating systems."""

import queue
import subprocess
import sys
import time
from collections import namedtuple
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace

import pynvml
import pytest
from joblib.externals.loky import ProcessPoolExecutor

from worthit.energy import counter, meter, processor
from worthit.energy.meter import Meter
from worthit.energy.processor import Processor, this_processor
from worthit.energy.sharing import sharing
from worthit.engine import spinning

LAPTOP = Processor("Apple M2", threads=8, memory_gib=16)  # rated at 22 W


@pytest.fixture
def clock(monkeypatch, tmp_path):
    """A machine with no counter, on which time passes when a test says so."""
    now = SimpleNamespace(wall=0.0, own=0.0)
    clocks = SimpleNamespace(perf_counter=lambda: now.wall, process_time=lambda: now.own)
    monkeypatch.setattr(meter, "time", clocks)
    monkeypatch.setattr(meter, "children_seconds", lambda: 0)
    monkeypatch.setattr(counter, "_POWERCAP", tmp_path / "powercap")
    for module in ("meter", "gpu"):
        monkeypatch.setattr(f"worthit.energy.{module}.this_processor", lambda: LAPTOP)
    return now


@pytest.mark.parametrize("wall", [2, 4, 40], ids=["two threads", "idle", "busy"])
def test_modelled_energy_follows_the_jobs_own_cpu_time_alone(clock, wall):
    ours = Meter(None)
    clock.wall, clock.own = 100, 100
    ours.start()
    clock.wall, clock.own = 100 + wall, 104
    assert ours.read() == meter.Reading(wall, {"cpu": 4 * 22 / 8, "ram": 4 * 2 * 3 / 8})
    assert ours.read().joules == {"cpu": 0, "ram": 0}
    assert ours.methods == {"cpu": "modelled", "ram": "modelled"}


@pytest.mark.parametrize(
    ("chip", "watts"),
    [
        (Processor("Apple M2 Max", 12, 32), 50 / 12),
        (Processor("Apple M9", 10, 32), 4),
        (Processor("11th Gen Intel(R) Core(TM) i7-1165G7 @ 2.80GHz", 8, 16), 28 / 8),
        (Processor("Intel(R) Xeon(R) CPU E5-2680 v4 @ 2.40GHz", 56, 256, sockets=2), 120 / 28),
        (Processor("AMD Ryzen 7 5800H with Radeon Graphics", 16, 16), 45 / 16),
        (Processor("AMD EPYC 7763 64-Core Processor", 128, 512), 280 / 128),
        (Processor("AMD EPYC 7763 64-Core Processor", 16, 64, virtual=True), 4),
        (Processor("AMD EPYC 7763 64-Core Processor", 4, 16), 4),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_thread_draws_its_part_of_the_rated_power(chip, watts):
    assert chip.thread_watts == pytest.approx(watts)


def test_the_processor_is_found_on_each_system(monkeypatch, tmp_path):
    monkeypatch.setattr(processor, "_CPUINFO", tmp_path / "cpuinfo")
    registry = SimpleNamespace(
        HKEY_LOCAL_MACHINE=0,
        OpenKey=lambda *place: nullcontext(),
        QueryValueEx=lambda key, name: {"ProcessorNameString": ("AMD Ryzen 7  ", 1)}[name],
    )
    monkeypatch.setitem(sys.modules, "winreg", registry)
    monkeypatch.setattr(subprocess, "check_output", lambda *command, **how: "Apple M2\n")
    for system, name in ("darwin", "Apple M2"), ("win32", "AMD Ryzen 7"):
        monkeypatch.setattr(processor, "sys", SimpleNamespace(platform=system))
        assert this_processor.__wrapped__().name == name
    entry = "model name\t: Some  Xeon\nphysical id\t: {}\nflags\t: fpu hypervisor\n\n"
    (tmp_path / "cpuinfo").write_text("".join(map(entry.format, (0, 0, 1, 1))))
    found = this_processor.__wrapped__()
    assert (found.name, found.sockets, found.virtual) == ("Some Xeon", 2, True)


def test_the_hardware_has_the_jobs_threads(clock, monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    ours = Meter(None)
    assert ours.hardware == "Apple M2, 1 CPU thread"
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(get_num_threads=lambda: 3))
    assert ours.hardware == "Apple M2, 3 CPU threads"
    assert Meter(None, threads=1).hardware == "Apple M2, 1 CPU thread"


def test_without_a_counter_nothing_heavy_is_imported(tmp_path):
    code = (
        "import pathlib, sys\n"
        "from worthit.energy import carbon, counter, meter\n"
        "counter._POWERCAP = pathlib.Path(sys.argv[1])\n"
        "meter.meter_for(None).read(), carbon.Grid.of(carbon.Energy(country='FRA'))\n"
        "assert not {'codecarbon', 'pynvml', 'torch', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


@pytest.mark.parametrize(
    ("chosen", "cores_in_use", "spins"),
    [
        ({}, 0.3, "5000"),
        ({}, 1, "1000"),
        ({"OMP_NUM_THREADS": "2"}, 2, "5000"),
        ({"OMP_WAIT_POLICY": "ACTIVE"}, 1, None),
    ],
)
def test_waiting_threads_spin_less_on_a_crowded_machine(monkeypatch, chosen, cores_in_use, spins):
    four = SimpleNamespace(environ=dict(chosen), cpu_count=lambda: 4)
    monkeypatch.setattr(spinning, "os", four)
    monkeypatch.setattr("worthit.engine.threads.os", four)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 4)
    monkeypatch.setattr(spinning, "_cores_in_use", lambda: cores_in_use)
    spinning.limit_spinning()
    assert four.environ.get("GOMP_SPINCOUNT") == spins


@pytest.fixture
def rapl(clock, monkeypatch, tmp_path):
    """Sets a package's counter, and the machine's CPU time in the fields that Windows has."""
    package = tmp_path / "powercap" / "intel-rapl:0"
    package.mkdir(parents=True)
    (package / "name").write_text("package-0\n")
    (package / "max_energy_range_uj").write_text(f"{1000 * 10**6}\n")
    times = namedtuple("times", "user system idle interrupt dpc")

    def move(joules, busy):
        (package / "energy_uj").write_text(f"{joules * 10**6}\n")
        monkeypatch.setattr("psutil.cpu_times", lambda: times(busy / 2, busy / 2, 99, 0, 0))

    move(900, 0)
    return move


def test_a_counter_is_shared_by_cpu_time_and_may_wrap(clock, rapl):
    ours = Meter(None)
    clock.own = 1
    rapl(60, 4)
    assert ours.read().joules["cpu"] == pytest.approx(160 / 4, rel=1e-4)
    assert ours.methods["cpu"] == "measured"


def test_a_counter_may_wrap_many_times_in_one_call_of_a_users_fit(clock, rapl, monkeypatch):
    asleep, wake = queue.Queue(), queue.Queue()
    sleep = SimpleNamespace(sleep=lambda seconds: (asleep.put(seconds), wake.get()))
    monkeypatch.setattr(counter, "time", sleep)
    ours, joules = Meter(None), 900
    for _ in range(6):
        clock.own += (seconds := asleep.get(timeout=60))
        joules += round(20 * seconds)
        rapl(joules % 1000, clock.own)
        wake.put(None)
    asleep.get(timeout=60)
    assert joules > 4000
    assert ours.read().joules["cpu"] == pytest.approx(20 * clock.own, rel=1e-4)


def test_joblibs_processes_are_metered_once_whether_they_live_on_or_end(monkeypatch, tmp_path):
    def work():
        began = time.process_time()
        while time.process_time() - began < 0.1:
            pass

    def seconds():
        return ours.read().joules["cpu"] / this_processor().thread_watts

    monkeypatch.setattr(counter, "_POWERCAP", tmp_path)
    with ProcessPoolExecutor(1) as pool:
        pool.submit(work).result()
        ours = Meter(None)
        for _ in range(4):
            pool.submit(work).result()
        assert 0.38 < seconds() < 0.6
    assert seconds() < 0.38


def test_a_counter_that_stands_still_gives_way_to_the_model(clock, rapl):
    ours = Meter(None)
    clock.own = 1
    assert (ours.read().joules["cpu"], ours.methods["cpu"]) == (22 / 8, "modelled")


@pytest.fixture
def driver(clock, monkeypatch):
    """Two GPUs whose counters run at 100 W and 300 W. Gives a way to make a call fail."""
    state = SimpleNamespace(processes=1)
    calls = {
        "Init": lambda: None,
        "DeviceGetHandleByUUID": lambda uuid: int(uuid[-1]),
        "DeviceGetName": lambda number: f"Card {number}",
        "DeviceGetTotalEnergyConsumption": lambda number: (100e3, 300e3)[number] * clock.wall,
        "DeviceGetPowerUsage": lambda number: 70e3,
        "DeviceGetComputeRunningProcesses": lambda number: [None] * state.processes,
    }
    for name, call in calls.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", call)

    def refuse(*arguments):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    state.fail = lambda *names: [monkeypatch.setattr(pynvml, f"nvml{n}", refuse) for n in names]
    return state


@pytest.mark.parametrize(
    ("jobs", "idlers", "processes", "watts"),
    [(1, 0, 1, 300), (2, 0, 0, 150), (1, 3, 4, 300), (1, 1, 4, 100)],
    ids=["alone", "two jobs, unseen by the driver", "idle workers", "two strangers"],
)
def test_a_gpus_energy_goes_to_the_jobs_on_it(clock, driver, jobs, idlers, processes, watts):
    ours, driver.processes, clock.wall = Meter("GPU-1"), processes, 2
    assert ours.read(jobs, idlers).joules["gpu"] == 2 * watts
    assert (ours.methods["gpu"], ours.hardware[:16]) == ("measured", "Card 1; Apple M2")


@pytest.mark.parametrize(
    ("failing", "watts"),
    [
        (["Init"], 250),
        (["DeviceGetHandleByUUID"], 250),
        (["DeviceGetTotalEnergyConsumption", "DeviceGetPowerUsage"], 250),
        (["DeviceGetTotalEnergyConsumption"], 70),
    ],
    ids=["ROCm", "MIG", "no permission", "before Volta"],
)
def test_a_gpu_without_a_counter_is_modelled(clock, driver, caplog, failing, watts):
    driver.fail(*failing)
    ours, clock.wall = Meter("GPU-1"), 2
    assert (ours.read().joules["gpu"], ours.methods["gpu"]) == (2 * watts, "modelled")
    assert caplog.text.count("modelled at 250 W") == (watts == 250)


def test_a_driver_that_fails_in_mid_job_does_not_end_it(clock, driver):
    ours, clock.wall = Meter("GPU-1"), 2
    driver.fail("DeviceGetTotalEnergyConsumption", "DeviceGetComputeRunningProcesses")
    assert (ours.read().joules["gpu"], ours.methods["gpu"]) == (500, "modelled")


def test_apples_gpu_draws_its_chips_rated_power(clock):
    ours, clock.wall = Meter("mps"), 2
    assert (ours.read().joules["gpu"], ours.hardware[:13]) == (44, "Apple M2 GPU;")


def test_jobs_are_counted_by_gpu_across_runs(tmp_path, monkeypatch):
    def worker(name, run, gpu):
        monkeypatch.setattr("worthit.energy.sharing._SEAT", name)
        return sharing(tmp_path / run, gpu)

    with ExitStack() as stack:
        four = [stack.enter_context(worker(f"w{n}", "run-a", f"GPU-{n}")) for n in range(4)]
        assert [census() for census in four] == [(1, 0)] * 4
        with worker("w4", "run-b", "GPU-0") as fifth:
            assert (four[0](), fifth(), four[1]()) == ((2, 0), (2, 0), (1, 0))
        assert four[0]() == (1, 1)
