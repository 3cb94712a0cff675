"""One attempt at a job, as it is stored: what happened, on what, and the energy that it took."""

from dataclasses import dataclass, field
from typing import Literal

from worthit.energy.carbon import Method


@dataclass(frozen=True)
class Attempt:
    """Rewritten as the job goes, so one that stays `running` is one whose process died."""

    name: str  # sorts by starting time
    job: str
    run: str
    hardware: str
    methods: dict[str, Method]
    versions: dict[str, str]
    outcome: Literal["running", "done", "stopped", "failed"] = "running"
    seconds: float = 0.0
    joules: dict[str, float] = field(default_factory=dict)
    step: int = 0
    steps: int = 0
    error: str | None = None
    differs: bool = False  # it rebuilt something lost, and did not get the same bytes

    @property
    def total_joules(self) -> float:
        return sum(self.joules.values())
