"""The findings, indexed by the names that the report asks for."""

from dataclasses import dataclass
from functools import cached_property

from worthit.report.units import metric_name
from worthit.scores.results import (
    AVERAGE,
    Decision,
    Findings,
    Gain,
    LineageRow,
    ModelRow,
    OptionRow,
    Score,
    TaskRow,
    Trend,
)


@dataclass(frozen=True)
class Lookup:
    findings: Findings

    @cached_property
    def models(self) -> dict[str, ModelRow]:
        return {model.name: model for model in self.findings.models}

    @cached_property
    def tasks(self) -> dict[str, TaskRow]:
        return {task.name: task for task in self.findings.tasks}

    @cached_property
    def top_tasks(self) -> list[str]:
        return [task.name for task in self.findings.tasks if task.parent is None]

    @cached_property
    def averaged(self) -> list[str]:
        return [name for name in self.top_tasks if self.tasks[name].in_average]

    @cached_property
    def overall(self) -> str:
        """The task that sums a model up: `average`, unless every task stays out of it."""
        return self.top_tasks[0] if self.top_tasks and not self.averaged else AVERAGE

    @cached_property
    def lines(self) -> list[LineageRow]:
        """The chains and lineages, without their controls."""
        return [line for line in self.findings.lines if line.control_of is None and line.models]

    @cached_property
    def perplexity(self) -> dict[tuple[str, str], float]:
        return {(row.model, row.period): row.value for row in self.findings.perplexity}

    @cached_property
    def _scores(self) -> dict[tuple[str, str, str | None], Score]:
        return {(row.model, row.task, row.period): row for row in self.findings.scores}

    def score(self, model: str, task: str, period: str | None = None) -> Score | None:
        return self._scores.get((model, task, period))

    def mean(self, model: str, task: str, period: str | None = None) -> float | None:
        score = self.score(model, task, period)
        return None if score is None else score.mean

    def trend(self, line: str, task: str) -> Gain | None:
        found = (row for row in self.findings.trends if (row.line, row.task) == (line, task))
        return next(map(slope, found), None)

    def metric(self, task: str) -> str:
        """What a task's points are points of."""
        if task != AVERAGE:
            return metric_name(self.tasks[task].metric if task in self.tasks else None)
        names = {self.metric(name) for name in self.averaged}
        name = names.pop() if len(names) == 1 else "score"
        return name if len(self.averaged) == 1 else f"average {name.removeprefix('the ')}"

    def title(self, decision: Decision) -> str:
        """What a decision is about. The undated tasks are decided together."""
        if decision.task != AVERAGE:
            return decision.task
        undated = [name for name in self.averaged if not self.tasks[name].periods]
        return undated[0] if len(undated) == 1 else f"the average of {len(undated)} tasks"


def slope(trend: Trend) -> Gain:
    return Gain(gain=trend.slope, low=trend.low, high=trend.high)


def updates(decision: Decision) -> list[OptionRow]:
    """Every option but `keep`, the largest gain first and those without one last."""
    others = [option for option in decision.options if option.name != "keep"]
    return sorted(others, key=lambda option: (option.gain is None, -(option.gain or 0)))
