"""What the rest of a study will take: from the store's past jobs, or from a few timed steps."""

import shutil
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

from worthit.energy.attempts import Attempt
from worthit.energy.carbon import JOULES_PER_KWH, Grid
from worthit.energy.meter import Meter
from worthit.engine.model_files import is_onnx
from worthit.engine.session import Session
from worthit.jobs.graph import Graph
from worthit.jobs.job import Context, Job, Texts
from worthit.replay.plan import Plan
from worthit.runner.attempt import equip
from worthit.runner.pace import Family, family, work
from worthit.runner.run import base_folders
from worthit.runner.schedule import to_do
from worthit.store.files import scratch_folder
from worthit.store.store import Store
from worthit.tasks.parts import Part

_PROBE_SECONDS = 2.0
_LIGHT_PROBE_SECONDS = 0.4  # for a job without torch, whose pace is even from its first rows
_SECONDS_AROUND_A_JOB = 0.02  # locks, checksums and its share of the findings
_REPORT_SHARE = 0.5  # of the start-up, as a measure of the machine


@dataclass(frozen=True)
class Forecast:
    seconds: float = 0.0
    kg: float = 0.0
    kwh: float = 0.0
    disk_bytes: int = 0


@dataclass(frozen=True)
class Outlay:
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


@dataclass
class _Timings:
    """Measured once, for all the plans."""

    start_up: float = 0.0
    tokenizing: float = 0.0  # seconds for a character
    rates: dict[Family, _Rate] = field(default_factory=dict)


def plan_jobs(plans: list[Plan], store: Store, device: str, started: bool = False) -> list[Outlay]:
    """For plans of one study. `started`: this process runs them, and has its start-up behind it."""
    outlays, timings = [], _Timings()
    for plan in plans:
        jobs, keys = plan.graph.jobs, to_do(plan.graph, store)
        every, todo = (Counter(jobs[key].spec["kind"] for key in some) for some in (jobs, keys))
        found = _forecast(plan, store, keys, device, started, timings) if keys else ({}, Forecast())
        outlays.append(Outlay(every - todo, todo, *found, plan.warnings))
    return outlays


def _forecast(
    plan: Plan, store: Store, keys: list[str], device: str, started: bool, timings: _Timings
) -> tuple[dict[str, float], Forecast]:
    folders = base_folders(plan, keys, device)
    device, meter, _ = equip(min(folders.values(), key=is_onnx, default=None), device)
    # A run begins as this process has: with imports, the data and the models.
    start_up = timings.start_up = timings.start_up or time.time() - psutil.Process().create_time()

    past: dict[Family, list[tuple[Job, Attempt]]] = defaultdict(list)
    for key, job in plan.graph.jobs.items():
        record = store.result(key)
        if record is not None and not record.outputs.get("resumed_from"):
            attempts = [Attempt(**found) for found in store.attempts(key) if found]
            past[family(job)] += [
                (job, a)
                for a in attempts
                if a.name == record.attempt and a.hardware == meter.hardware
            ]

    jobs = [plan.graph.jobs[key] for key in keys]
    rates = timings.rates
    seconds: dict[str, float] = defaultdict(float)
    joules = 0.0
    with scratch_folder() as scratch:
        probe = _Probe(plan.graph, Store(scratch), folders, device, meter)
        for job in jobs:
            if (like := family(job)) not in rates:
                rates[like] = _past_rate(past[like]) if past[like] else probe.rate(job)
            seconds[like[0]] += rates[like].seconds(job)
            joules += rates[like].watts * rates[like].seconds(job)
    timings.tokenizing = timings.tokenizing or probe.seconds_to_tokenize
    needs = [job.needs for job in jobs]
    tokenized = {(n.checkpoint.revision, texts) for n in needs if n.checkpoint for texts in n.texts}
    characters = sum(texts.characters() for _, texts in tokenized)
    around = start_up * (_REPORT_SHARE + (not started)) + _SECONDS_AROUND_A_JOB * len(jobs)
    sizes = [job.work() for job in jobs]
    cached = min(sum(size.cached_bytes for size in sizes), plan.study.cache.weights_gb * 1e9)
    kept = sum(size.kept_bytes + 30_000 for size in sizes)
    return dict(seconds), Forecast(
        seconds=sum(seconds.values()) + characters * timings.tokenizing + around,
        kg=Grid.of(plan.study.energy).kg(joules),
        kwh=joules / JOULES_PER_KWH,
        disk_bytes=int(kept + cached + characters),
    )


def _past_rate(past: list[tuple[Job, Attempt]]) -> _Rate:
    seconds = sum(attempt.seconds for _, attempt in past)
    joules = sum(attempt.total_joules for _, attempt in past)
    return _Rate(0.0, seconds / sum(work(job) for job, _ in past), joules / seconds)


class _Probe:
    """Times small copies of a job in a scratch store."""

    def __init__(
        self, graph: Graph, store: Store, folders: dict[str, Path], device: str, meter: Meter
    ) -> None:
        self._graph, self._store, self._folders = graph, store, folders
        self._session, self._meter = Session(device=device), meter
        self._tokenizing = [0.0, 1.0]  # seconds, characters

    @property
    def seconds_to_tokenize(self) -> float:
        return self._tokenizing[0] / self._tokenizing[1]

    def rate(self, job: Job) -> _Rate:
        """A straight line through one tiny copy and one that takes up to a few seconds."""
        rows, enough = 1, _PROBE_SECONDS if job.needs.torch else _LIGHT_PROBE_SECONDS
        tiny = larger = self._copy(job, rows)
        self._time(tiny)  # the first call pays for loading
        seconds, watts = self._time(tiny)
        longer = seconds
        while longer - seconds < enough / 2 and work(larger) < work(job):
            rows *= 4 if longer < enough / 4 else 2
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
        *needed, copy = job.smaller(self._some, rows)
        for other in needed:
            if self._store.result(other.key) is None:
                self._time(other, keep=True)
        return copy

    def _time(self, job: Job, keep: bool = False) -> tuple[float, float]:
        """Seconds and watts."""
        root, draft, needs = self._store.root, self._store.root / "draft", job.needs
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        folder = self._folders[needs.checkpoint.revision] if needs.checkpoint else draft
        context = Context(job.key, self._store, folder, root, draft, self._session)
        for texts in needs.texts if needs.torch else ():
            began = time.perf_counter()
            context.tokens(texts, needs.max_length)
            if texts.characters() > self._tokenizing[1]:
                self._tokenizing = [time.perf_counter() - began, texts.characters()]
        self._meter.start()
        made = job.run(context)
        reading = self._meter.read()
        if keep:
            self._store.commit(job.key, draft, job.spec, made, "probe")
        return reading.seconds, sum(reading.joules.values()) / reading.seconds
