"""Joins a policy to a learner: the version of the classifier that serves each period."""

from dataclasses import dataclass

from worthit.jobs.graph import Graph
from worthit.learners.finetune import FineTuning
from worthit.learners.jobs import Fit, Portion, Predict
from worthit.learners.learner import Learner
from worthit.policies.policy import KEEP, Policy, switch_to
from worthit.policies.term import Labels, Update
from worthit.replay.lineage import Catalogue, Model
from worthit.study.periods import Period
from worthit.study.recipe import Recipe
from worthit.tasks import splits
from worthit.tasks.history import History
from worthit.tasks.parts import Part


@dataclass(frozen=True)
class Version:
    """A classifier that is put into service."""

    model: Model
    fit: Fit
    title: str
    labels: dict[Period | None, int]  # the fresh ones that it reads
    priors: Predict | None = None  # predictions on the pool that recalibrate it

    @property
    def keys(self) -> tuple[str, ...]:
        """The jobs that make it."""
        return (self.fit.key, *([self.priors.key] if self.priors else []))


@dataclass(frozen=True)
class Served:
    """A version's predictions for one period."""

    version: Version
    job: Predict


def recipe_for(study_recipe: Recipe, history: History, model: Model) -> Recipe:
    return study_recipe.overridden_by(*history.recipes, model.entry.finetune)


class Replay:
    """Adds one task's fits and predictions to a graph."""

    def __init__(
        self, history: History, recipe: Recipe, catalogue: Catalogue, graph: Graph
    ) -> None:
        self._history, self._recipe = history, recipe
        self._catalogue, self._graph = catalogue, graph
        self._tenths: dict[Part, tuple[Part, Part]] = {}

    def on_old_labels(self, model: Model, seed: int) -> Version:
        return self._train(switch_to(model.name).update(self._history, seed), "")

    def version(self, policy: Policy, period: Period | None, seed: int) -> Version:
        update = policy.update(self._history.before(period), seed)
        new = any(labels.fresh or labels.self_labelled for labels in update.labels)
        return self._train(update, f" under {policy} for {period}" if new else "")

    def serve(self, version: Version, period: Period | None) -> Served:
        where = "test" if period is None else f"test of {period}"
        return Served(version, self.predict(version, self._history.test[period], where))

    def predict(self, version: Version, part: Part, where: str) -> Predict:
        job = Predict(version.fit, self._graph.texts(part.texts))
        return self._graph.add(job, f"predict {where} with {version.title}")

    def _model(self, update: Update) -> Model:
        if update.lineage is not None:
            name, period = update.lineage
            model = self._catalogue.lineages[name].at(period)
            assert model is not None, "a lineage that starts after train_until is no option"
            return model
        return self._catalogue.models[update.model] if update.model else self._catalogue.baseline

    def _learner(self, model: Model) -> Learner:
        assert model.checkpoint is not None
        return FineTuning(model.checkpoint, recipe_for(self._recipe, self._history, model))

    def _sides(self, labels: Labels) -> tuple[Part | None, Part | None]:
        """Rows to train on and to validate on. Fresh labels give a tenth of theirs."""
        if not labels.fresh or labels.rows is None:
            return labels.rows, labels.validation
        if labels.rows not in self._tenths:
            self._tenths[labels.rows] = splits.hold_out_tenth(labels.rows, stratified=False)
        return self._tenths[labels.rows]

    def _on_pool(self, period: Period | None, seed: int) -> Predict:
        keep = self._train(KEEP.update(self._history, seed), "")
        return self.predict(keep, self._history.pool[period], f"pool of {period}")

    def _train(self, update: Update, how: str) -> Version:
        model, texts = self._model(update), self._graph.texts
        train, validation = [], []
        for labels in update.labels:
            rows, held = self._sides(labels)
            guesses = self._on_pool(labels.period, update.seed) if labels.self_labelled else None
            train += [Portion(texts(rows), guesses.key if guesses else None)] if rows else []
            validation += [texts(held)] if held else []
        fit = Fit(self._learner(model), tuple(train), tuple(validation), update.seed)
        title = f"{model.name} on {self._history.name}{how}, seed {update.seed}"
        self._graph.add(fit, f"fine-tune {title}")
        fresh = {each.period: len(each.rows or ()) for each in update.labels if each.fresh}
        priors = self._on_pool(update.priors, update.seed) if update.priors else None
        return Version(model, fit, title, fresh, priors)
