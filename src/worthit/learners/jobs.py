"""The jobs of every learner: fit a classifier, predict with it, and keep it for an export."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from worthit.jobs.job import Context, Job, Needs, Outputs, Sampler, Spec, Texts, Work
from worthit.jobs.outputs import read_probabilities, write_probabilities
from worthit.jobs.recent import Recent
from worthit.learners.learner import Classifier, Labelled, Learner
from worthit.stats.target import target_of
from worthit.store import weights

SELF_LABEL_PROBABILITY = 0.9
_BYTES_PER_CLASS = 300  # that Parquet takes for a column
_SELF_LABELLED_SHARE = 0.5  # of the pool; unknown until it has been predicted
# The runner has a classifier's predictions follow its fit at once, so a few are enough.
_FITTED = Recent[Classifier](3)


@dataclass(frozen=True)
class Portion:
    """One part of a training set."""

    texts: Texts
    labelled_by: str | None = None  # a Predict job, whose confident answers are the labels
    picked_by: str | None = None  # a Predict job, whose least sure rows are taken
    count: int = 0  # of those
    weight: float = 1.0

    @property
    def share(self) -> float:
        if self.picked_by:
            return self.count / self.texts.count
        return _SELF_LABELLED_SHARE if self.labelled_by else 1

    def read(self, context: Context, separator: str | None) -> Labelled:
        if self.labelled_by:
            names, probabilities = read_probabilities(context.store.folder(self.labelled_by))
            target = target_of(names, separator)
            sure = np.flatnonzero(target.confidence(probabilities) >= SELF_LABEL_PROBABILITY)
            return Labelled(self.texts, sure, target.answers(probabilities[sure]), self.weight)
        labels = context.rows(self.texts)["label"].to_pylist()
        if self.picked_by:
            names, probabilities = read_probabilities(context.store.folder(self.picked_by))
            rows = np.sort(target_of(names, separator).least_sure(probabilities)[: self.count])
            return Labelled(self.texts, rows, [labels[row] for row in rows], self.weight)
        return Labelled(self.texts, np.arange(len(labels)), labels, self.weight)


@dataclass(frozen=True)
class Fit(Job):
    learner: Learner
    train: tuple[Portion, ...]
    validation: tuple[Texts, ...]
    seed: int
    classes: int = 2  # at most; for the forecast

    @property
    def spec(self) -> Spec:
        guessed = [portion.labelled_by for portion in self.train if portion.labelled_by]
        picked = [[p.texts.digest, p.picked_by, p.count] for p in self.train if p.picked_by]
        each = [portion.weight for portion in self.train]
        return {
            **self.learner.spec(),
            **({"separator": self.learner.separator} if self.learner.separator else {}),
            **({"picked": picked} if picked else {}),
            **({"weights": each, **self.learner.weighted_spec()} if set(each) - {1} else {}),
            "train": [portion.texts.digest for portion in self.train if not portion.labelled_by],
            "validation": [texts.digest for texts in self.validation],
            "self_labelled": [[key, SELF_LABEL_PROBABILITY] for key in guessed],
            "seed": self.seed,
        }

    @cached_property
    def needs(self) -> Needs:
        needs = self.learner.needs((*(portion.texts for portion in self.train), *self.validation))
        earlier = [key for p in self.train if (key := p.labelled_by or p.picked_by)]
        return replace(needs, results=(*needs.results, *earlier), weights=bool(needs.classifier))

    @property
    def prepared(self) -> dict[str, int]:
        """The jobs that make the features of its training texts, and how many texts each reads."""
        wholes = (portion.texts.whole or portion.texts for portion in self.train)
        return {job.key: texts.count for texts in wholes for job in self.learner.prepare(texts)}

    def work(self) -> Work:
        return self.learner.work([(p.texts, p.share) for p in self.train], self.validation)

    def smaller(self, some: Sampler, rows: int) -> list[Job]:
        if not self.train:
            return [self]
        learner, rows = self.learner.briefly(rows)
        largest = max((p.texts for p in self.train if not p.labelled_by), key=lambda t: t.count)
        validation = (some(largest, 2),) if self.validation else ()
        texts = some(largest, rows)
        return [*learner.prepare(texts), Fit(learner, (Portion(texts),), validation, self.seed)]

    def classifier(self, context: Context) -> Classifier:
        train = [portion.read(context, self.learner.separator) for portion in self.train]
        validation = [
            Portion(texts).read(context, self.learner.separator) for texts in self.validation
        ]
        return self.learner.fit(train, validation, self.seed, context)

    def run(self, context: Context) -> Outputs:
        return _FITTED.put(self.key, self.classifier(context)).facts


@dataclass(frozen=True)
class Predict(Job):
    fit: Fit
    texts: Texts

    @property
    def spec(self) -> Spec:
        return {
            "kind": "predict",
            "version": 1,
            "classifier": self.fit.key,
            "texts": self.texts.digest,
        }

    @cached_property
    def needs(self) -> Needs:
        needs = replace(self.fit.learner.needs((self.texts,)), classifier=self.fit.key)
        # A classifier that is not stored may have to be fitted again.
        return (
            needs if needs.weights else replace(needs, texts=(*needs.texts, *self.fit.needs.texts))
        )

    def work(self) -> Work:
        size = self.fit.classes * (_BYTES_PER_CLASS + 4 * self.texts.count)
        return replace(self.fit.learner.prediction_work(self.texts), kept_bytes=size)

    def smaller(self, some: Sampler, rows: int) -> list[Job]:
        *before, fit = self.fit.smaller(some, 1)
        assert isinstance(fit, Fit)
        texts = some(self.texts, 2 * rows)
        return [*before, fit, *fit.learner.prepare(texts), Predict(fit, texts)]

    def run(self, context: Context) -> Outputs:
        fit = self.fit
        stored = fit.learner.load(fit.key, context)
        classifier = stored or _FITTED.get(fit.key, lambda: fit.classifier(context))
        began = time.perf_counter()
        probabilities, facts = classifier.predict(self.texts, context)
        seconds = time.perf_counter() - began
        write_probabilities(
            context.draft, facts.pop("labels", None) or classifier.facts["labels"], probabilities
        )
        return {"texts": self.texts.count, "seconds": seconds, **facts}


@dataclass(frozen=True)
class Keep(Job):
    """Fits a classifier that a replay never stores, and keeps its weights for an export."""

    fit: Fit

    @property
    def spec(self) -> Spec:
        return {"kind": "head", "version": 1, "classifier": self.fit.key}

    @property
    def needs(self) -> Needs:
        return self.fit.needs

    def work(self) -> Work:
        return self.fit.work()

    def smaller(self, some: Sampler, rows: int) -> list[Job]:
        return self.fit.smaller(some, rows)

    def run(self, context: Context) -> Outputs:
        classifier, file = self.fit.classifier(context), context.draft / "weights"
        self.fit.learner.save(classifier, file)
        return {**classifier.facts, "weights": weights.put(context.store, context.key, file)}
