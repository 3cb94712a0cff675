"""What the rest of a study will take: from the store's past jobs, or from a few timed steps."""

import shutil
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil

from worthit.energy.attempts import Attempt
from worthit.energy.carbon import JOULES_PER_KWH, Grid
from worthit.energy.meter import Meter, meter_for
from worthit.engine.session import Session
from worthit.jobs.design import Design
from worthit.jobs.kinds import Adapt, Finetune, Job, Perplexity, Predict, Texts
from worthit.runner.run import base_folders
from worthit.runner.schedule import to_do
from worthit.runner.work import family, work
from worthit.store.store import Store
from worthit.tasks.parts import Part

_PROBE_SECONDS = 2.0
_SECONDS_AROUND_A_JOB = 0.02  # locks, checksums and its share of the findings
_REPORT_SHARE = 0.5  # of the start-up, as a measure of the machine


@dataclass(frozen=True)
class Forecast:
    seconds: float = 0.0
    kg: float = 0.0
    kwh: float = 0.0
    disk_bytes: int = 0


@dataclass(frozen=True)
class Plan:
    done: Counter[str]  # by kind of job
    todo: Counter[str]
    seconds: dict[str, float]  # of the jobs themselves; the forecast adds the time around them
    forecast: Forecast
    warnings: list[str]


@dataclass(frozen=True)
class _Rate:
    fixed: float  # seconds for a job of no size
    per_work: float
    watts: float

    def seconds(self, job: Job) -> float:
        return self.fixed + self.per_work * work(job)


def plan_jobs(design: Design, store: Store, device: str) -> Plan:
    jobs, keys = design.graph.jobs, to_do(design.graph, store)
    every, todo = (Counter(jobs[key].spec["kind"] for key in some) for some in (jobs, keys))
    seconds, forecast = _forecast(design, store, keys, device) if keys else ({}, Forecast())
    return Plan(every - todo, todo, seconds, forecast, design.warnings)


def _forecast(
    design: Design, store: Store, keys: list[str], device: str
) -> tuple[dict[str, float], Forecast]:
    from worthit.engine.devices import choose_device, gpu_uuid
    from worthit.jobs.perform import warm_up

    folders, device = base_folders(design, keys, device), choose_device(device)
    warm_up(next(iter(folders.values())))
    meter = meter_for(gpu_uuid(device))
    # A run begins as this process has: with imports, the data and the models.
    start_up = time.time() - psutil.Process().create_time()

    origins = [member.origin for member in design.members.values() if member.origin]
    sizes = {origin.revision: origin.parameters or 0 for origin in origins}

    def like(job: Job) -> object:
        kind, revision, alike = family(job)
        return kind, sizes[revision], alike  # checkpoints of one size are as fast as each other

    past: dict[object, list[tuple[Job, Attempt]]] = defaultdict(list)
    for key, job in design.graph.jobs.items():
        record = store.result(key)
        if record is not None and not record.outputs.get("resumed_from"):
            attempts = [Attempt(**found) for found in store.attempts(key) if found]
            past[like(job)] += [
                (job, a)
                for a in attempts
                if a.name == record.attempt and a.hardware == meter.hardware
            ]

    jobs = [design.graph.jobs[key] for key in keys]
    rates: dict[object, _Rate] = {}
    with tempfile.TemporaryDirectory() as scratch:
        probe = _Probe(design, Store(Path(scratch)), folders, device, meter)
        for job in jobs:
            if like(job) not in rates:
                rates[like(job)] = (
                    _past_rate(past[like(job)]) if past[like(job)] else probe.rate(job)
                )
    seconds: dict[str, float] = defaultdict(float)
    joules = 0.0
    for job in jobs:
        rate = rates[like(job)]
        taken = rate.seconds(job)
        seconds[job.spec["kind"]] += taken
        joules += rate.watts * taken
    tokenized = {(job.model.revision, texts) for job in jobs for texts in job.inputs}
    characters = sum(texts.characters() for _, texts in tokenized)
    around = start_up * (1 + _REPORT_SHARE) + _SECONDS_AROUND_A_JOB * len(jobs)

    def bytes_of(kind: type[Job]) -> int:
        return sum(4 * sizes[job.model.revision] for job in jobs if isinstance(job, kind))

    cached = min(bytes_of(Finetune), design.study.cache.weights_gb * 1e9)
    return dict(seconds), Forecast(
        seconds=sum(seconds.values()) + characters * probe.seconds_to_tokenize + around,
        kg=Grid.of(design.study.energy).kg(joules),
        kwh=joules / JOULES_PER_KWH,
        disk_bytes=int(bytes_of(Adapt) + cached + characters + 30_000 * len(jobs)),
    )


def _past_rate(past: list[tuple[Job, Attempt]]) -> _Rate:
    seconds = sum(attempt.seconds for _, attempt in past)
    joules = sum(attempt.total_joules for _, attempt in past)
    return _Rate(0.0, seconds / sum(work(job) for job, _ in past), joules / seconds)


class _Probe:
    """Times small copies of a job in a scratch store."""

    def __init__(
        self, design: Design, store: Store, folders: dict[str, Path], device: str, meter: Meter
    ) -> None:
        self._graph, self._store, self._folders = design.graph, store, folders
        self._session, self._meter = Session(device=device), meter
        self._tokenizing = [0.0, 1.0]  # seconds, characters

    @property
    def seconds_to_tokenize(self) -> float:
        return self._tokenizing[0] / self._tokenizing[1]

    def rate(self, job: Job) -> _Rate:
        """A straight line through one tiny copy and one that takes a couple of seconds."""
        rows = job.recipe.batch_size if isinstance(job, Adapt | Finetune) else 2
        if isinstance(job, Predict):
            trained = self._copy(self._graph.jobs[job.classifier], rows=8)
            self._time(trained)
            job = replace(job, classifier=trained.key)
        tiny = larger = self._copy(job, rows)
        self._time(tiny)  # the first call pays for loading
        seconds, watts = self._time(tiny)
        longer = seconds
        while longer - seconds < _PROBE_SECONDS / 2 and work(larger) < work(job):
            rows *= 4 if longer < _PROBE_SECONDS / 4 else 2
            if work(copy := self._copy(job, rows)) <= work(larger):
                break
            larger = copy
            longer, watts = self._time(larger)
        if larger is tiny or longer <= seconds:
            return _Rate(0.0, longer / work(larger), watts)
        per_work = (longer - seconds) / (work(larger) - work(tiny))
        return _Rate(max(0.0, seconds - per_work * work(tiny)), per_work, watts)

    def _some(self, texts: Texts, rows: int) -> Texts:
        whole = self._graph.parts[texts.digest]
        # A part is in the order of its hashes, so its first rows are a fair sample.
        part = Part(whole.table, np.resize(whole.index, rows), whole.labelled)
        self._store.create()
        part.write(self._store.root / part.digest)
        return Texts.of(part)

    def _copy(self, job: Job, rows: int) -> Job:
        match job:
            case Finetune():
                largest = max(job.train, key=lambda texts: texts.count)
                return replace(
                    job,
                    train=(self._some(largest, rows),),
                    validation=(self._some(largest, 2),),
                    recipe=job.recipe.model_copy(update={"epochs": 1, "eval_steps": rows}),
                    self_labelled=(),
                )
            case Adapt():
                once = job.recipe.model_copy(update={"epochs": 1})
                return replace(job, texts=self._some(job.texts, rows), recipe=once, steps=None)
            case Predict() | Perplexity():
                return replace(job, texts=self._some(job.texts, rows))

    def _time(self, job: Job) -> tuple[float, float]:
        """Seconds and watts."""
        from worthit.jobs.perform import Workplace, perform

        root, draft = self._store.root, self._store.root / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        place = Workplace(
            self._store, self._folders[job.model.revision], root, draft, self._session
        )
        length = job.recipe.max_length if isinstance(job, Adapt | Finetune) else job.max_length
        for texts in job.inputs:
            began = time.perf_counter()
            place.tokens(texts, length)
            if texts.characters() > self._tokenizing[1]:
                self._tokenizing = [time.perf_counter() - began, texts.characters()]
        self._meter.start()
        made = perform(job, place)
        reading = self._meter.read()
        self._meter.stop()
        if isinstance(job, Finetune):
            self._store.commit(job.key, draft, job.spec, made, "probe")
        return reading.seconds, sum(reading.joules.values()) / reading.seconds
