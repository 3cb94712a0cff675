"""Joins a policy to a learner: the version of the classifier that serves each period."""

from dataclasses import dataclass, field, replace

from worthit.jobs.graph import Graph
from worthit.jobs.job import Texts
from worthit.learners.jobs import Fit, Portion, Predict
from worthit.learners.learner import Learner
from worthit.policies.policy import KEEP, Policy, switch_to
from worthit.policies.term import Labels, Update
from worthit.replay.learners import Learners
from worthit.replay.lineage import Catalogue, Model
from worthit.stats.stakes import Stakes
from worthit.study.periods import Period
from worthit.tasks import splits
from worthit.tasks.history import History
from worthit.tasks.parts import Part

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Version:
    """A classifier that may be put into service."""

    model: Model
    fit: Fit
    title: str
    labels: dict[Period | None, int]  # the fresh ones that it reads
    exact: bool  # every seed makes this same one
    priors: Predict | None = None  # predictions on the pool that recalibrate it
    came: Period | None = None  # the last period in which new labels came that it has read
    stakes: Stakes | None = None  # where errors are priced, it must not favour rare labels
    labeller: str | None = None  # the model that gave its `labels`, if people did not

    @property
    def keys(self) -> Keys:
        """The jobs that make it."""
        return (self.fit.key, *([self.priors.key] if self.priors else []))


@dataclass(frozen=True)
class Served:
    """A version's predictions on some rows."""

    version: Version
    job: Predict
    rows: Part
    # What a trigger spent in deciding that this version serves.
    checks: Keys = ()
    checked: dict[Period | None, int] = field(default_factory=dict)
    by_chance: bool = False  # a seed's draw may have decided it

    @property
    def exact(self) -> bool:
        return self.version.exact and not self.by_chance


class Replay:
    """Adds one task's fits and predictions to a graph."""

    def __init__(
        self, history: History, catalogue: Catalogue, learners: Learners, graph: Graph
    ) -> None:
        self.history, self._catalogue, self._learners = history, catalogue, learners
        self._graph, self._classes = graph, len(history.labels)
        self._tenths: dict[Part, tuple[Part, Part]] = {}
        self._versions: dict[tuple[Policy, Period | None, int], Version] = {}
        self._exact: dict[tuple[Policy, Period | None], Version] = {}

    def on_old_labels(self, model: Model, seed: int) -> Version:
        return self.train(switch_to(model.name).update(self.history.deployed, seed))

    def version(self, policy: Policy, period: Period | None, seed: int) -> Version:
        known = self._exact.get((policy, period)) or self._versions.get((policy, period, seed))
        if known is not None:
            return known
        update = policy.update(self.history.before(period), seed)
        made = self.train(update, f" under {policy} for {period}" if update.newest else "", policy)
        self._versions[policy, period, seed] = made
        return self._exact.setdefault((policy, period), made) if made.exact else made

    def serve(self, version: Version, rows: Part, where: str) -> Served:
        learner = version.fit.learner
        job = Predict(version.fit, self._texts(learner.shown(rows), learner))
        return Served(version, self._graph.add(job, f"predict {where} with {version.title}"), rows)

    def train(self, update: Update, how: str = "", policy: Policy = KEEP) -> Version:
        model = self._model(update)
        learner, read, came = self._learners.of(model), {}, update.came
        fresh = update.fresh
        if update.resume and update.came:
            serving = self.version(policy, update.came, update.seed)
            learner, read = serving.fit.learner.resumed(serving.fit.key), serving.labels
            update = update.resume(update, serving.came)
        given = update.labels if learner.traits.trainable else ()
        train, validation = [], []
        for labels in given:
            rows, held = self._sides(labels, learner)
            train += [self._portion(rows, labels, learner, policy, update.seed)] if rows else []
            if held and learner.traits.tuned:
                validation.append(self._texts(held, learner))
            elif held:
                train.append(Portion(self._texts(held, learner), weight=labels.weight))
        if learner.traits.tuned and not validation:  # a window can leave none
            validation = [
                self._texts(p, learner) for p in self.history.old(self.history.validation)
            ]
        exact = learner.deterministic and not any(labels.drawn for labels in given)
        fit = Fit(
            learner,
            tuple(train),
            tuple(validation),
            0 if learner.deterministic else update.seed,
            self._classes,
        )
        title = (
            f"{model.name} on {self.history.name}{how}{'' if exact else f', seed {update.seed}'}"
        )
        self._graph.add(fit, f"{learner.traits.verb} {title}")
        fresh = fresh if learner.traits.trainable else {}
        priors = self._on_pool(update.priors, update.seed, policy) if update.priors else None
        return Version(
            model,
            fit,
            title,
            read | fresh,
            exact,
            priors,
            came,
            self._learners.stakes,
            update.labeller,
        )

    def _texts(self, part: Part, learner: Learner) -> Texts:
        texts = self._graph.texts(part)
        for job in learner.prepare(texts):
            self._graph.add(
                job, f"encode {(texts.whole or texts).count:,} texts for {self.history.name!r}"
            )
        return texts

    def _model(self, update: Update) -> Model:
        if update.lineage is not None:
            name, period = update.lineage
            model = self._catalogue.lineages[name].at(period)
            assert model is not None, "a lineage that starts after train_until is no option"
            return model
        return self._catalogue.models[update.model] if update.model else self._catalogue.baseline

    def _sides(self, labels: Labels, learner: Learner) -> tuple[Part | None, Part | None]:
        """Rows to train on and to validate on. Random fresh labels give a tenth of theirs."""
        if not (learner.traits.tuned and labels.fresh and labels.rows) or labels.pick:
            return labels.rows, labels.validation
        if labels.rows not in self._tenths:
            self._tenths[labels.rows] = splits.hold_out_tenth(labels.rows, stratified=False)
        return self._tenths[labels.rows]

    def _portion(
        self, rows: Part, labels: Labels, learner: Learner, policy: Policy, seed: int
    ) -> Portion:
        portion = Portion(self._texts(rows, learner), weight=labels.weight)
        if labels.self_labelled:
            return replace(portion, labelled_by=self._on_pool(labels.period, seed, policy).key)
        if labels.pick:
            serving = self.version(policy, labels.period, seed)
            job = self.serve(serving, rows, f"candidates of {labels.period}").job
            return replace(portion, picked_by=job.key, count=labels.pick)
        return portion

    def _on_pool(self, period: Period | None, seed: int, policy: Policy) -> Predict:
        """By the option's first classifier, which is `keep` unless it has a model term."""
        assert self.history.train_until is not None
        first = self.version(policy.without("alone"), self.history.train_until + 1, seed)
        return self.serve(first, self.history.pool[period], f"pool of {period}").job
