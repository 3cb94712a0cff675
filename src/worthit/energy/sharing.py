"""Which jobs are on a GPU at this moment, whichever worker or run started them.

A worker cannot tell from its own view: under Slurm each of four workers sees one GPU, `cuda:0`.
So each keeps a seat under the GPU's UUID, and locks it while it has a job there. The operating
system frees the lock of a worker that dies.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

_SEAT = uuid.uuid4().hex  # workers in containers may all have the same process id

Census = Callable[[], tuple[int, int]]
"""Gives the number of workers with a job on the GPU, and of those that hold it without one."""


def take_seat(run: Path, gpu_uuid: str) -> Path:
    """Count this process among those of ours that hold the GPU, until the run ends."""
    seat = run / "gpus" / gpu_uuid / _SEAT
    seat.mkdir(parents=True, exist_ok=True)
    return seat


@contextmanager
def sharing(run: Path, gpu_uuid: str | None) -> Iterator[Census]:
    """Count as a job on this GPU, for every run whose folder lies beside `run`."""
    if gpu_uuid is None:
        yield lambda: (1, 0)
        return
    own = take_seat(run, gpu_uuid)

    def census() -> tuple[int, int]:
        others = [seat for seat in run.parent.glob(f"*/gpus/{gpu_uuid}/*") if seat != own]
        busy = sum(map(_taken, others))
        return 1 + busy, len(others) - busy

    with FileLock(own / "lock"):
        yield census


def _taken(seat: Path) -> bool:
    try:
        with FileLock(seat / "lock", blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # its run has just ended
        return False
