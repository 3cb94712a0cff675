"""The jobs of a study, parents first, with the parts that they read."""

from dataclasses import dataclass, field
from typing import TypeVar

from worthit.jobs.job import Job, Texts
from worthit.study.errors import InputError
from worthit.tasks.parts import Part

MAX_JOBS = 200_000

AnyJob = TypeVar("AnyJob", bound=Job)


@dataclass
class Graph:
    jobs: dict[str, Job] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    parts: dict[str, Part] = field(default_factory=dict)

    def texts(self, part: Part) -> Texts:
        self.parts.setdefault(part.digest, part)
        if part.whole:
            self.parts.setdefault(part.whole.digest, part.whole)
        return Texts.of(part)

    def add(self, job: AnyJob, title: str) -> AnyJob:
        """Add a job, unless one that gives the same result is there already."""
        self.jobs.setdefault(job.key, job)
        self.titles.setdefault(job.key, title)
        check_size(len(self.jobs))
        return job

    def ancestry(self, *keys: str) -> set[str]:
        """These jobs, and every job that they need."""
        found, waiting = set(), list(keys)
        while waiting:
            if (key := waiting.pop()) not in found:
                found.add(key)
                waiting += self.jobs[key].parents
        return found

    def copy(self) -> "Graph":
        return Graph(dict(self.jobs), dict(self.titles), dict(self.parts))

    def only(self, keys: set[str]) -> "Graph":
        jobs = {key: job for key, job in self.jobs.items() if key in keys}
        return Graph(jobs, self.titles, self.parts)


def check_size(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise InputError(
            f"The study has more jobs than the limit of {MAX_JOBS:,}. Choose a longer `period`, "
            "a shorter span from `start` to `end`, or fewer seeds or models."
        )
