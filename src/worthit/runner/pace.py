"""The time that a run has left: timing some jobs foretells the others."""

from collections import defaultdict

from worthit.energy.attempts import Attempt
from worthit.jobs.job import Job

Family = tuple[str, float, object]


def work(job: Job) -> float:
    return job.work().characters


def family(job: Job) -> Family:
    """Jobs of one family take the same time for a character."""
    size = job.work()
    return job.spec["kind"], size.effort, size.like


class Pace:
    """The time that a run has left, from the jobs that it has timed so far."""

    def __init__(self, jobs: list[Job]) -> None:
        self._left: dict[Family, float] = defaultdict(float)
        self._timed: dict[Family, tuple[float, float]] = {}  # seconds, work
        self._at_once = 1  # the most so far, since a worker between two jobs is not gone
        for job in jobs:
            self._left[family(job)] += work(job)

    def finish(self, job: Job, seconds: float | None) -> None:
        self._left[family(job)] -= work(job)
        if seconds is not None:
            before = self._timed.get(family(job), (0.0, 0.0))
            self._timed[family(job)] = (before[0] + seconds, before[1] + work(job))

    def seconds_left(self, running: list[tuple[Job, Attempt, Attempt]]) -> float | None:
        """A running job is timed from its first beat to its last, since it may have resumed."""
        self._at_once = max(self._at_once, len(running))
        timed, left = dict(self._timed), dict(self._left)
        for job, first, last in running:
            if last.steps:
                left[family(job)] -= work(job) * last.step / last.steps
            if last.step > first.step:
                done = work(job) * (last.step - first.step) / last.steps
                timed.setdefault(family(job), (last.seconds - first.seconds, done))
        weighted = sum(effort * done for (_, effort, _), (_, done) in timed.items())
        if not weighted:
            return None
        usual = sum(seconds for seconds, _ in timed.values()) / weighted
        rates = {name: seconds / done for name, (seconds, done) in timed.items() if done}
        seconds = sum(amount * rates.get(name, usual * name[1]) for name, amount in left.items())
        return max(seconds, 0) / self._at_once
