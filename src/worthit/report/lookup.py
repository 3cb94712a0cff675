"""The findings, indexed by the names that the report asks for."""

from dataclasses import dataclass
from functools import cached_property

from worthit.policies.parse import parse
from worthit.policies.policy import Policy
from worthit.report.units import metric_name
from worthit.scores.results import (
    AVERAGE,
    Decision,
    Drift,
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
        """The chains and lineages whose checkpoints were all tested, without their controls."""
        tested = self.findings.lines if self.findings.setup.scope == "paper" else []
        return [line for line in tested if line.control_of is None and line.models]

    @property
    def follows_paper(self) -> bool:
        """Whether it gets the paper's tables and figures."""
        return self.findings.setup.scope == "paper" and (self.finetunes or bool(self.lines))

    @cached_property
    def perplexity(self) -> dict[tuple[str, str], float]:
        return {(row.model, row.period): row.value for row in self.findings.perplexity}

    @cached_property
    def _scores(self) -> dict[tuple[str, str, str | None], Score]:
        return {(row.model, row.task, row.period): row for row in self.findings.scores}

    @property
    def unit(self) -> str:
        return self.findings.setup.period

    @property
    def baseline(self) -> ModelRow:
        return self.models[self.findings.setup.baseline]

    @cached_property
    def finetunes(self) -> bool:
        return any(model.tuned for model in self.findings.models)

    @property
    def carbon_matters(self) -> bool:
        return self.findings.carbon_matters

    def advises(self, decision: Decision) -> bool:
        return self.findings.advises(decision)

    def policy(self, option: str) -> Policy:
        return parse(option, [*self.models, *(line.name for line in self.findings.lines)])

    def drift(self, task: str) -> Drift | None:
        return next((row for row in self.findings.drift if row.task == task), None)

    def kept(self, decision: Decision) -> dict[str, float]:
        """`keep`'s score by period, on the rows that the options are scored on."""
        task = self.tasks[decision.task]
        drift = self.drift(task.name)
        comparable = "" if drift and drift.repeats else task.train_until or ""
        scores = {
            period: mean
            for period in task.periods
            if (task.score_on == "test" or period <= comparable)
            and (mean := self.mean(self.baseline.name, task.name, period)) is not None
        }
        scores |= {row.period: row.score for row in decision.options[0].by_period}
        # A thin period has no level of guessing, and its score is noise.
        solid = decision.guessing_by_period or scores
        return {period: scores[period] for period in sorted(scores) if period in solid}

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
    return Gain(gain=trend.slope, low=trend.low, high=trend.high, few_seeds=trend.few_seeds)


def left_alone(option: OptionRow) -> float | None:
    """`keep`'s score on this option's seeds, which may be fewer than its own."""
    return None if option.score is None or option.gain is None else option.score - option.gain


def advised(decision: Decision) -> OptionRow | None:
    """Return the replay's best option, unless it has no ground or the advice is the answer."""
    replaced = decision.advice or decision.periods_lacking
    grounded = decision.learnt and decision.reason != "missing" and not replaced
    return decision.option(decision.recommended) if grounded else None


def folded(decision: Decision) -> list[OptionRow]:
    """The options that another beats at no more cost, less those that the answer speaks of."""
    spoken = [decision.recommended, decision.current, decision.cheapest, decision.featured]
    beaten = [o for o in decision.updates if o.beaten_by and o.name not in spoken]
    return beaten if decision.periods else []
