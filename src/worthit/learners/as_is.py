"""A fine-tuned classifier, used as it is and never trained."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from worthit.engine.copies import copy_model
from worthit.files.labels import unify
from worthit.jobs.job import Checkpoint, Context, Needs, Outputs, Spec, Texts, Work
from worthit.learners.exports import Export, Exported, Reader, Saved, open_transformer
from worthit.learners.finetune import FineTuning
from worthit.learners.learner import Classifier, Labelled, Learner, Probabilities, Setup, Traits
from worthit.study.errors import InputError
from worthit.study.recipe import Recipe
from worthit.study.words import quoted

MAX_LENGTH = 512


@dataclass(frozen=True)
class AsIs(Learner):
    model: Checkpoint
    labels: tuple[str, ...]  # the task's name for each class of its head
    max_length: int = MAX_LENGTH
    recipe: Recipe = field(default_factory=Recipe)  # of its warm updates
    traits = Traits(
        "as-is",
        'your model "{name}", run as it is',
        keys=("learner", "source", "revision", "labels", "max_length", "finetune"),
        abilities=("resuming",),
        verb="take",
        needs_source=True,
        ready_made=True,
    )

    @classmethod
    def set_up(cls, setup: Setup) -> Learner:
        assert setup.checkpoint is not None
        # A model that has never been opened has no known head, and no results either.
        names = () if setup.head is None else _matched(setup, setup.head)
        return cls(setup.checkpoint, names, setup.entry.max_length or MAX_LENGTH, setup.recipe)

    @property
    def facts(self) -> Outputs:
        return {"labels": list(dict.fromkeys(self.labels))}

    def spec(self) -> Spec:
        settings = {"labels": self.labels, "max_length": self.max_length}
        return {"kind": "as-is", "version": 1, "model": self.model.identity, **settings}

    def resumed(self, key: str) -> Learner:
        """Its updates read as much of a text as it does, so that the two compare."""
        recipe = self.recipe.model_copy(update={"max_length": self.max_length})
        return FineTuning(self.model, recipe, head=self.labels)

    def needs(self, texts: tuple[Texts, ...]) -> Needs:
        return Needs(texts, self.model, self.max_length)

    def work(self, train: list[tuple[Texts, float]], validation: tuple[Texts, ...]) -> Work:
        return Work(1, 1)

    def prediction_work(self, texts: Texts) -> Work:
        return Work(texts.characters(self.max_length), 0.4 * self.model.parameters)

    def fit(
        self, train: list[Labelled], validation: list[Labelled], seed: int, context: Context
    ) -> Classifier:
        return self

    def predict(self, texts: Texts, context: Context) -> tuple[Probabilities, Outputs]:
        from worthit.engine.as_is import predict

        tokens, began = context.tokens(texts, self.max_length), time.perf_counter()
        by_class = predict(context.folder, tokens, context.session)
        # Several classes may have been given one name.
        merge = [[own == name for name in self.facts["labels"]] for own in self.labels]
        facts = {"seconds": time.perf_counter() - began, **context.reading(tokens)}
        return by_class @ np.array(merge, np.float32), facts

    def export(self, export: Export) -> Exported:
        copy_model(export.model_folder(), export.out)
        saved = Saved(labels=list(self.labels), max_length=self.max_length)
        return Exported(saved, "An unchanged copy of the study's model", library="transformers")

    @classmethod
    def open(cls, folder: Path, saved: Saved, device: str) -> Reader:
        return open_transformer(folder, saved, device)


def _matched(setup: Setup, head: list[str]) -> tuple[str, ...]:
    """Return the task's name for each class of a head, and warn of those that the task lacks."""
    name, renamed, labels = setup.name, setup.entry.labels or {}, setup.history.labels
    if len(head) < 2:
        raise InputError(
            f"model {name!r} has no classification head, so it cannot be used as it is. Remove "
            'learner = "as-is", '
            "or name a folder that a fine-tuned classifier was saved to."
        )
    if stray := [key for key in renamed if key not in head]:
        raise InputError(
            f"model {name!r}: labels: it has no class {stray[0]!r}, only {quoted(head, 20)}."
        )
    own = [renamed.get(label, label) for label in head]
    spelt = unify([*labels, *own])
    names = tuple(spelt[label] for label in own)
    if not set(names) & set(labels):
        raise InputError(
            f"model {name!r} answers {quoted(own, 20)}, and none of these is a label of the task: "
            f"{quoted(labels, 20)}. Match them in the study, as in "
            f'labels = {{ "{head[0]}" = "{labels[0]}" }}.'
        )
    if lacking := [label for label in names if label not in labels]:
        setup.warnings.append(
            f"Model {name} can answer {quoted(lacking, 20)}, which no row has. See `labels`."
        )
    return names
