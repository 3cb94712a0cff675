"""One metered attempt at one job, in this process: here, or on a Dask worker."""

import contextlib
import errno
import functools
import platform
import shutil
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Literal

from filelock import Timeout

from worthit.energy.attempts import Attempt
from worthit.energy.meter import Meter, meter_for
from worthit.energy.sharing import Census, sharing
from worthit.engine.model_files import is_onnx
from worthit.engine.session import Session, Stop
from worthit.engine.threads import threads
from worthit.jobs.job import Context, Job
from worthit.jobs.outputs import checkpoint_folder
from worthit.store import weights
from worthit.store.runs import Run
from worthit.store.store import Store
from worthit.study.errors import InputError, JobError

BEAT_SECONDS = 0.25
SAVE_SECONDS = 10.0

Beat = Callable[[Attempt], None]

# The meter and torch's generators belong to the process, whatever threads a worker has.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Assignment:
    """All that a worker needs to do a job."""

    job: Job
    store: Path
    run: Run
    base: Path | None  # the folder of the model that the job's checkpoint comes from
    device: str
    needs_weights: bool = False
    slot: int = 0  # this worker's number among those of its machine


@dataclass(frozen=True)
class Outcome:
    # later: another run holds the job, or its worker died.
    status: Literal["done", "reused", "later", "stopped", "failed"]
    attempt: Attempt | None = None
    error: str | None = None


def attempt_job(assignment: Assignment, beat: Beat | None = None) -> Outcome:
    try:
        store = Store(assignment.store)
        with _ONE_AT_A_TIME, store.lock(assignment.job.key):
            if store.result(assignment.job.key) is not None and (
                not assignment.needs_weights or weights.whole(store, assignment.job.key)
            ):
                return Outcome("reused")
            return _attempt(assignment, store, beat)
    except Timeout:
        return Outcome("later")
    except Exception as error:  # whatever it is, the other jobs go on
        return Outcome("failed", error=explain(error))


def explain(error: Exception) -> str:
    # Libraries written in Rust or C++ pass the system's words on, but not its number.
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    if full or "No space left on device" in str(error):
        where = f" at {file}" if (file := getattr(error, "filename", None)) else ""
        return f"the disk is full{where}. Free some space or lower [cache] weights_gb"
    if isinstance(error, JobError | InputError):
        return str(error).rstrip(".")
    return f"{type(error).__name__}: {error}"


@functools.cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in ("worthit", "torch", "transformers", "onnxruntime", "codecarbon"):
        with contextlib.suppress(PackageNotFoundError):  # a study of n-grams needs no torch
            found[name] = version(name)
    return found


class _Pulse:
    """Keeps an attempt's energy and progress up to date in the store, in case the process dies."""

    def __init__(
        self,
        assignment: Assignment,
        store: Store,
        meter: Meter,
        census: Census,
        beat: Beat | None,
    ) -> None:
        self._run, self._store, self._meter = assignment.run, store, meter
        self._census, self._beat = census, beat
        self._last = time.monotonic()
        self.attempt = Attempt(
            name=f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}",
            job=assignment.job.key,
            run=assignment.run.folder.name,
            hardware=meter.hardware,
            methods=dict(meter.methods),
            versions=_versions(),
        )
        meter.start()

    def tick(self, step: int, steps: int) -> None:
        if time.monotonic() - self._last >= BEAT_SECONDS:
            self.attempt = replace(self.attempt, step=step, steps=steps)
            self.save()
            if not self._run.going:
                raise Stop

    def save(self) -> None:
        reading, before = self._meter.read(*self._census()), self.attempt
        joules = {part: before.joules.get(part, 0) + j for part, j in reading.joules.items()}
        seconds, methods = before.seconds + reading.seconds, self._meter.methods
        self.attempt = replace(before, seconds=seconds, joules=joules, methods=methods)
        self._last = time.monotonic()
        with suppress(OSError):  # a full disk must not end a job that may yet fit
            self._store.write_attempt(before.job, before.name, asdict(self.attempt))
        if self._beat is not None:
            self._beat(self.attempt)


@functools.cache
def _warm_up(model: Path) -> None:
    """Import a model's code before the meter starts, or the first job would pay for all."""
    from worthit.engine.models import describe

    describe(model)


def equip(
    base: Path | None, asked: str, slot: int = 0, most_threads: int = 1
) -> tuple[str, Meter, str | None]:
    """Return a job's device, meter and GPU's UUID. Only a job that needs torch imports it."""
    if base is None:
        return "cpu", meter_for(None, min(most_threads, threads())), None
    if is_onnx(base):
        return "cpu", meter_for(None, threads()), None
    from worthit.engine import devices

    device = devices.choose_device(asked, slot)
    _warm_up(base)
    gpu = devices.gpu_uuid(device)
    return device, meter_for(gpu), gpu


def _attempt(assignment: Assignment, store: Store, beat: Beat | None) -> Outcome:
    most_threads = assignment.job.needs.threads
    device, meter, gpu = equip(assignment.base, assignment.device, assignment.slot, most_threads)
    if not assignment.run.going:
        return Outcome("stopped")
    with sharing(assignment.run.folder, gpu) as census:
        return _perform(assignment, store, device, _Pulse(assignment, store, meter, census, beat))


def _perform(assignment: Assignment, store: Store, device: str, pulse: _Pulse) -> Outcome:
    job, key, base = assignment.job, assignment.job.key, assignment.base
    earlier = store.claimed(key)
    draft = assignment.run.folder / f"draft-{pulse.attempt.name}"
    made_by = job.needs.checkpoint and job.needs.checkpoint.round
    status: Literal["done", "stopped", "failed"] = "stopped"
    error, differs = None, False
    try:
        draft.mkdir()
        model = origin = base or draft
        if made_by:
            model = checkpoint_folder(store, made_by, lambda: origin, assignment.run.folder)
        precision = earlier.outputs.get("precision") if earlier else None
        session = Session(device, pulse.tick, store.state(key), SAVE_SECONDS, precision)
        made = job.run(Context(key, store, model, assignment.run.folder / "inputs", draft, session))
        if store.result(key) is None:
            store.commit(key, draft, job.spec, made, pulse.attempt.name)
        if earlier is not None and "weights" in made:
            differs = earlier.outputs["weights"] != made["weights"]
        elif earlier is not None and (rebuilt := store.claimed(key)):
            differs = earlier.checksums != rebuilt.checksums
        status = "done"
        store.drop_state(key)
    except Stop:
        pass
    except Exception as problem:
        status, error = "failed", explain(problem)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        pulse.attempt = replace(pulse.attempt, outcome=status, error=error, differs=differs)
        pulse.save()
    return Outcome(status, pulse.attempt, error)
