"""How long one of torch's threads spins while it waits for another.

With a core for each thread, spinning is the quickest way to wait. On a crowded machine the other
thread is often not running, and OpenMP's default spin takes many times the CPU time, and so the
energy, of the work. OpenMP reads its settings once, as it loads, so the choice is made before.
"""

import os
import time

from worthit.energy.processor import busy_seconds
from worthit.engine.threads import threads

LOOK_SECONDS = 0.05


def limit_spinning() -> None:
    chosen = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME"} & os.environ.keys()
    if chosen or os.environ.get("OMP_NUM_THREADS") == "1":
        return
    crowded = _cores_in_use() + threads() > (os.cpu_count() or 1) + 0.5
    os.environ["GOMP_SPINCOUNT"] = "1000" if crowded else "5000"  # GNU's, in turns of a loop
    os.environ["KMP_BLOCKTIME"] = "0" if crowded else "1"  # Intel's and LLVM's, in milliseconds


def _cores_in_use() -> float:
    """By other processes."""
    began, others = time.perf_counter(), busy_seconds() - time.process_time()
    time.sleep(LOOK_SECONDS)
    return (busy_seconds() - time.process_time() - others) / (time.perf_counter() - began)
