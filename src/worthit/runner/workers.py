"""Where jobs run: the interface that the runner drives, and this process as its simplest form."""

from typing import Protocol

from worthit.runner.attempt import Assignment, Beat, Outcome, attempt_job


class Workers(Protocol):
    @property
    def count(self) -> int: ...

    @property
    def busy(self) -> int: ...

    def submit(self, assignment: Assignment) -> None: ...

    def collect(self, beat: Beat, waiting: int = 0) -> list[tuple[str, Outcome]]:
        """Wait a little, pass on the running jobs' progress, and return those that have ended.

        `waiting` is the number of jobs that could start if there were more workers.
        """


class ThisProcess:
    count = 1

    def __init__(self) -> None:
        self._assignments: list[Assignment] = []

    @property
    def busy(self) -> int:
        return len(self._assignments)

    def submit(self, assignment: Assignment) -> None:
        self._assignments.append(assignment)

    def collect(self, beat: Beat, waiting: int = 0) -> list[tuple[str, Outcome]]:
        assignments, self._assignments = self._assignments, []
        return [(assignment.job.key, attempt_job(assignment, beat)) for assignment in assignments]
