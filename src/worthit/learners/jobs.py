"""The two jobs of every learner: fit a classifier, and predict with it."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from worthit.jobs.job import Context, Job, Needs, Outputs, Sampler, Spec, Texts, Work
from worthit.jobs.outputs import read_probabilities, write_probabilities
from worthit.learners.learner import Classifier, Labelled, Learner

SELF_LABEL_PROBABILITY = 0.9
_SELF_LABELLED_SHARE = 0.5  # of the pool; unknown until it has been predicted


@dataclass(frozen=True)
class Portion:
    """One part of a training set."""

    texts: Texts
    labelled_by: str | None = None  # a Predict job, whose confident answers are the labels

    @property
    def share(self) -> float:
        return _SELF_LABELLED_SHARE if self.labelled_by else 1

    def read(self, context: Context) -> Labelled:
        if self.labelled_by:
            names, probabilities = read_probabilities(context.store.folder(self.labelled_by))
            sure = np.flatnonzero(probabilities.max(axis=1) >= SELF_LABEL_PROBABILITY)
            return Labelled(self.texts, sure, [names[i] for i in probabilities[sure].argmax(1)])
        labels = context.rows(self.texts)["label"].to_pylist()
        return Labelled(self.texts, np.arange(len(labels)), labels)


@dataclass(frozen=True)
class Fit(Job):
    learner: Learner
    train: tuple[Portion, ...]
    validation: tuple[Texts, ...]
    seed: int

    @property
    def spec(self) -> Spec:
        guessed = [portion.labelled_by for portion in self.train if portion.labelled_by]
        return {
            **self.learner.spec(),
            "train": [portion.texts.digest for portion in self.train if not portion.labelled_by],
            "validation": [texts.digest for texts in self.validation],
            "self_labelled": [[key, SELF_LABEL_PROBABILITY] for key in guessed],
            "seed": self.seed,
        }

    @cached_property
    def needs(self) -> Needs:
        needs = self.learner.needs((*(portion.texts for portion in self.train), *self.validation))
        earlier = [portion.labelled_by for portion in self.train if portion.labelled_by]
        return replace(needs, results=(*needs.results, *earlier), weights=False)

    def work(self) -> Work:
        return self.learner.work([(p.texts, p.share) for p in self.train], self.validation)

    def smaller(self, some: Sampler, rows: int) -> list[Job]:
        learner, rows = self.learner.briefly(rows)
        largest = max((p.texts for p in self.train if not p.labelled_by), key=lambda t: t.count)
        validation = (some(largest, 2),) if self.validation else ()
        return [Fit(learner, (Portion(some(largest, rows)),), validation, self.seed)]

    def classifier(self, context: Context) -> Classifier:
        train = [portion.read(context) for portion in self.train]
        validation = [Portion(texts).read(context) for texts in self.validation]
        return self.learner.fit(train, validation, self.seed, context)

    def run(self, context: Context) -> Outputs:
        return self.classifier(context).facts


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
        return replace(self.fit.learner.needs((self.texts,)), classifier=self.fit.key)

    def work(self) -> Work:
        return self.fit.learner.prediction_work(self.texts)

    def smaller(self, some: Sampler, rows: int) -> list[Job]:
        *before, fit = self.fit.smaller(some, 1)
        assert isinstance(fit, Fit)
        return [*before, fit, Predict(fit, some(self.texts, 2 * rows))]

    def run(self, context: Context) -> Outputs:
        classifier = self.fit.learner.load(self.fit.key, context) or self.fit.classifier(context)
        began = time.perf_counter()
        probabilities, facts = classifier.predict(self.texts, context)
        seconds = time.perf_counter() - began
        write_probabilities(context.draft, classifier.facts["labels"], probabilities)
        return {"texts": self.texts.count, "seconds": seconds, **facts}
