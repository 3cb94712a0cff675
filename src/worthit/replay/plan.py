"""A study's plan: models, tasks, the whole job graph, and what serves each period."""

from dataclasses import dataclass, field
from functools import cached_property

from worthit.jobs.graph import Graph
from worthit.jobs.language_model import Perplexity
from worthit.policies.policy import KEEP, Policy, switch_to
from worthit.replay.choices import Choices
from worthit.replay.curve import InService, Trials
from worthit.replay.drift import Ages, Watched
from worthit.replay.learners import Learners
from worthit.replay.lineage import Catalogue, Model
from worthit.replay.stakes import mean_error
from worthit.replay.study import Study, asked_for
from worthit.replay.triggers import Turn
from worthit.replay.versions import Served
from worthit.study.entries import Prices
from worthit.study.errors import InputError, suggestion
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.imported import Imported

Service = dict[int, dict[Period | None, Served]]  # by seed and period


@dataclass(frozen=True)
class Plan(Catalogue):
    """Only `make_plan` fills its mappings."""

    study: Study
    tasks: list[History]
    imported: list[Imported]
    graph: Graph
    warnings: list[str]
    choices: dict[str, Choices] = field(default_factory=dict)  # by dated task
    # These three are by task, and model or option.
    served: dict[tuple[str, str], Service] = field(default_factory=dict)
    validated: dict[tuple[str, str], dict[int, list[Served]]] = field(default_factory=dict)
    # An option with a trigger is here, and not in `served`.
    turns: dict[tuple[str, str], dict[int, dict[Period, Turn]]] = field(default_factory=dict)
    ageing: dict[str, tuple[int, Ages]] = field(default_factory=dict)  # labels for each classifier
    watched: dict[str, Watched] = field(default_factory=dict)  # by task, for its outlook
    # By task and seed: `keep` on `History.like_later`.
    like_later: dict[str, dict[int, Served]] = field(default_factory=dict)
    # These two are by dated task, in a study with `[advice]`. Trials are also by model.
    in_service: dict[str, InService] = field(default_factory=dict)
    trials: dict[str, dict[str, Trials]] = field(default_factory=dict)
    learners: dict[str, Learners] = field(default_factory=dict)
    perplexities: dict[tuple[str, Period], Perplexity] = field(default_factory=dict)

    @property
    def current(self) -> Policy | None:
        return asked_for(self.study)[1]

    @cached_property
    def prices(self) -> Prices:
        """The study's prices, in which `error` is what 100 points of one prediction are worth."""
        given = self.study.prices
        return given.model_copy(update={"error": mean_error(given, self.tasks)})

    @property
    def by_loss(self) -> bool:
        """Whether money follows more than the number of wrong answers."""
        prices, several = self.study.prices, any(task.separator for task in self.tasks)
        return bool(prices.errors or prices.review is not None or (several and prices.error))

    @property
    def static(self) -> list[Model]:
        return [model for model in self.outside_lineages if model.parent is None]

    @property
    def undated_tasks(self) -> set[str]:
        """The tasks and subtasks that the one decision without dates is about."""
        trained = {task.name for task in self.tasks if task.in_average and not task.train_until}
        return trained | {score.task for score in self.imported} - self.choices.keys()

    @property
    def unscored(self) -> list[str]:
        """The models that no run can give a score on all of those."""
        trained = {task.name for task in self.tasks}
        imported = {(score.model, score.task) for score in self.imported}
        return [
            name
            for name, model in self.models.items()
            if not all(
                (name, task) in imported or (model.entry.runs and task in trained)
                for task in self.undated_tasks
            )
        ]

    @property
    def undated_policies(self) -> list[Policy]:
        """Without dates only the model can change."""
        if not self.undated_tasks or self.baseline.name in self.unscored:
            return []
        left_out = {self.baseline.name, *self.unscored}
        switches = [switch_to(name) for name in self.models if name not in left_out]
        listed, current = asked_for(self.study)
        if listed and any(policy.model and not policy.needs_dates for policy in listed):
            switches = [policy for policy in switches if policy in (*listed, current)]
        return [KEEP, *switches]


def named(models: dict[str, Model], name: str, place: str) -> Model:
    if name not in models:
        hint = suggestion(name, models)
        raise InputError(f"{place}: {name!r} is no model or checkpoint of the study. {hint}")
    return models[name]
