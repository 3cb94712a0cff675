"""Which learner a model has on a task, and which options it can follow."""

from worthit.learners.conventions import Conventions
from worthit.learners.entry import LEARNERS
from worthit.learners.learner import Learner, Setup
from worthit.policies.policy import Policy
from worthit.replay.lineage import Catalogue, Model
from worthit.replay.stakes import stakes_of
from worthit.replay.study import Study
from worthit.store.store import Store
from worthit.study.errors import InputError
from worthit.study.recipe import Ability, Recipe
from worthit.tasks.history import History

_LACKS: dict[Ability, str] = {
    "training": "is never trained",
    "probabilities": "gives no probabilities (predict_proba)",
    "weights": "takes no weights (sample_weight)",
    "resuming": "has no fine-tuned weights to go on from",
}


def recipe_for(study_recipe: Recipe, history: History, model: Model) -> Recipe:
    return study_recipe.overridden_by(*history.recipes, model.entry.finetune)


class Learners:
    """A chain's checkpoints take their base's learner."""

    def __init__(self, study: Study, history: History, catalogue: Catalogue, store: Store) -> None:
        self._study, self._history, self._catalogue = study, history, catalogue
        self.warnings: list[str] = []
        self.stakes = stakes_of(study.prices, history)
        self._of = {m.name: self._make(m, store) for m in catalogue.models.values() if m.entry.runs}

    def of(self, model: Model) -> Learner:
        return self._of[model.name]

    def _make(self, model: Model, store: Store) -> Learner:
        if model.traits.ready_made:
            self._check_train_until(model)
        head = model.origin.head if model.origin else None
        conventions = model.origin.conventions if model.origin else Conventions()
        own = model.name, model.entry, model.checkpoint, head, conventions
        recipe = recipe_for(self._study.finetune, self._history, model)
        task = next((t for t in self._study.tasks if t.name == self._history.name), None)
        setup = Setup(*own, recipe, self._history, self._study.folder, store, self.warnings, task)
        return LEARNERS[model.traits.name].set_up(setup)

    def _check_train_until(self, model: Model) -> None:
        for entry in self._study.tasks:
            if entry.form == "dated" and entry.train_until is None:
                raise InputError(
                    f"task {entry.name!r} needs a `train_until` (--train-until): the last period "
                    f"of the data that {model.name!r} was trained on. It is scored only after that."
                )

    def obstacle(self, policy: Policy) -> str | None:
        """Why an option's learner cannot follow it, and the option that would work."""
        catalogue = self._catalogue
        if self._history.separator and policy.needs_one_label:
            return (
                "it needs one label for each row, and the task has `multi_label`. Drop the option"
            )
        models = [catalogue.models[policy.model] if policy.model else catalogue.baseline]
        if policy.lineage is not None:
            models = list(catalogue.lineages[policy.lineage].models)
        for model in models:
            able = self.of(model).abilities if model.entry.runs else set(_LACKS)
            for ability in (name for name in _LACKS if name in policy.asks - able):
                cold = policy.without("start")
                if cold.asks <= able:
                    remedy = f"Use {cold}"
                elif other := self.stand_in(cold):
                    remedy = f"Use {policy.on(other)}"
                else:
                    remedy = (
                        'Add a model with name = "linear" and learner = "linear", and use '
                        f"{policy.on('linear')}"
                    )
                return f"the model {model.name} {_LACKS[ability]}. {remedy}"
        return None

    def counterpart(self, policy: Policy) -> Policy | None:
        """Return the plain option at the same labels, on a model that can follow it."""
        if (plain := policy.plain) == policy:
            return None
        if self.obstacle(plain) is None:
            return plain
        return plain.on(other) if (other := self.stand_in(plain)) else None

    def stand_in(self, policy: Policy) -> str | None:
        """The first other model that could follow an option."""
        others = [m for m in self._catalogue.outside_lineages if m is not self._catalogue.baseline]
        able = [m for m in others if m.entry.runs and policy.asks <= self.of(m).abilities]
        return able[0].name if able else None
