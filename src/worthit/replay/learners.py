"""Which learner a model has on a task, and which options it can follow."""

from worthit.learners import as_is, linear
from worthit.learners.estimator import Estimator
from worthit.learners.finetune import FineTuning
from worthit.learners.learner import Learner
from worthit.learners.logged import Logged
from worthit.policies.policy import Policy
from worthit.replay.lineage import Catalogue, Model
from worthit.replay.study import Study
from worthit.study.errors import InputError
from worthit.study.recipe import Recipe
from worthit.tasks.history import History

_LACKS = {
    "training": "is never trained",
    "probabilities": "gives no probabilities (predict_proba)",
    "weights": "takes no weights (sample_weight)",
    "resuming": "has no fine-tuned weights to go on from",
}


def recipe_for(study_recipe: Recipe, history: History, model: Model) -> Recipe:
    return study_recipe.overridden_by(*history.recipes, model.entry.finetune)


class Learners:
    """A chain's checkpoints take their base's learner."""

    def __init__(self, study: Study, history: History, catalogue: Catalogue) -> None:
        self._study, self._history, self._catalogue = study, history, catalogue
        self.warnings: list[str] = []
        self._of = {m.name: self._make(m) for m in catalogue.models.values() if m.entry.runs}

    def of(self, model: Model) -> Learner:
        return self._of[model.name]

    def _make(self, model: Model) -> Learner:
        entry, history, checkpoint = model.entry, self._history, model.checkpoint
        head = model.origin.head if model.origin else None
        if entry.kind == "estimator":
            return Estimator.of(
                model.name, entry.estimator, (entry.folder or self._study.folder).resolve()
            )
        if entry.kind == "logged":
            if history.train_until is None:
                raise InputError(
                    f"model {model.name!r}: logged predictions need a dated task, and "
                    f"{history.name!r} has no dates. `worthit compare` tests two files of them."
                )
            return Logged(str(entry.predictions))
        if entry.kind == "linear":
            return linear.Linear(checkpoint, entry.ngrams, entry.max_length or linear.MAX_LENGTH)
        assert checkpoint is not None
        if entry.kind == "finetune":
            if head and not model.round:
                self.warnings.append(
                    f"Model {model.name} is a fine-tuned classifier. Fine-tuning drops its head "
                    'and trains a new one. To judge it as it stands, set learner = "as-is".'
                )
            return FineTuning(checkpoint, recipe_for(self._study.finetune, history, model))
        self._check_train_until(model)
        names: tuple[str, ...] = ()
        if head is not None:  # otherwise it has never been opened, and has no results either
            names, warnings = as_is.matched(model.name, head, entry.labels or {}, history.labels)
            self.warnings += warnings
        recipe = recipe_for(self._study.finetune, history, model)
        return as_is.AsIs(checkpoint, names, entry.max_length or as_is.MAX_LENGTH, recipe)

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

    def stand_in(self, policy: Policy) -> str | None:
        """The first other model that could follow an option."""
        others = [m for m in self._catalogue.outside_lineages if m is not self._catalogue.baseline]
        able = [m for m in others if m.entry.runs and policy.asks <= self.of(m).abilities]
        return able[0].name if able else None
