"""A fine-tuned classifier, used as it is and never trained."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from worthit.doubts.renamed import remedy
from worthit.engine.copies import copy_model
from worthit.engine.usage import MULTI_LABEL, REGRESSION, Usage, setfit_advice
from worthit.files.labels import renamed, unify
from worthit.jobs.job import Checkpoint, Context, Needs, Outputs, Spec, Texts, Work
from worthit.learners.conventions import own_spec
from worthit.learners.exports import Export, Exported, Reader, Saved, open_transformer
from worthit.learners.finetune import FineTuning
from worthit.learners.learner import Classifier, Labelled, Learner, Probabilities, Setup, Traits
from worthit.study.columns import Columns
from worthit.study.errors import Doubt, InputError, refuse_doubts
from worthit.study.recipe import Recipe
from worthit.study.words import quoted

MAX_LENGTH = 512


@dataclass(frozen=True)
class AsIs(Learner):
    model: Checkpoint
    labels: tuple[str, ...]  # the task's name for each class of its head
    max_length: int = MAX_LENGTH
    recipe: Recipe = field(default_factory=Recipe)  # of its warm updates
    own: bool = False  # whether its tokenizer's settings change the tokens of the task's texts
    served_length: int = MAX_LENGTH  # of an export, which may meet longer texts than the task has
    one_logit: bool = False
    separator: str | None = None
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
        asked, conventions = setup.entry.max_length, setup.conventions
        plain, habits = asked or MAX_LENGTH, conventions.habits
        length = asked or (habits.max_length if habits else plain)
        own, one_logit = (
            conventions.change_tokens(setup.history, plain, length),
            len(setup.head or ()) == 1,
        )
        return cls(
            setup.checkpoint,
            names,
            length if own else plain,
            setup.recipe,
            own,
            length,
            one_logit,
            setup.history.separator,
        )

    @property
    def abilities(self) -> set[str]:
        return set() if self.one_logit else super().abilities

    @property
    def facts(self) -> Outputs:
        return {"labels": list(dict.fromkeys(self.labels))}

    def spec(self) -> Spec:
        settings = {"labels": self.labels, "max_length": self.max_length}
        settings |= own_spec(Usage(), self.own)
        return {"kind": "as-is", "version": 1, "model": self.model.identity, **settings}

    def resumed(self, key: str) -> Learner:
        """Its updates read as much of a text as it does, so that the two compare."""
        recipe = self.recipe.model_copy(update={"max_length": self.max_length})
        return FineTuning(
            self.model,
            recipe,
            head=self.labels,
            usage=Usage(),
            own=self.own,
            separator=self.separator,
        )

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
        from worthit.engine.as_is import open_classifier

        classifier = open_classifier(context.folder, self.max_length, context.session)
        by_class, facts = context.run(classifier, texts)
        # Several classes may have been given one name.
        merge = [[own == name for name in self.facts["labels"]] for own in self.labels]
        merged = by_class @ np.array(merge, np.float32)
        return merged.clip(0, 1) if self.separator else merged, {
            "seconds": classifier.seconds,
            **facts,
        }

    def export(self, export: Export) -> Exported:
        copy_model(export.model_folder(), export.out)
        saved = Saved(labels=list(self.labels), max_length=self.served_length, usage=Usage())
        return Exported(saved, "An unchanged copy of the study's model", library="transformers")

    @classmethod
    def open(cls, folder: Path, saved: Saved, device: str) -> Reader:
        return open_transformer(folder, saved, device)


def _obstacle(setup: Setup, head: list[str]) -> str | None:
    """Return why a model's head cannot answer the task, and what to do."""
    habits, labels = setup.conventions.habits, setup.history.labels
    problem = habits.problem_type if habits else None
    answers = "Give a column of its answers with --predictions"
    if setup.conventions.modules.setfit:
        return f"cannot be used as it is. {setfit_advice('It')}"
    if not head:
        return (
            'has no classification head, so it cannot be used as it is. Remove learner = "as-is", '
            "or name a folder that a fine-tuned classifier was saved to"
        )
    if problem == REGRESSION:
        return f"gives numbers, not classes, since it was trained for regression. {answers}"
    several = problem == MULTI_LABEL and len(head) > 1
    if several and not setup.history.separator:
        return (
            "may give a text several labels or none, but each row of the task has one. "
            f"{answers}, or add --multi-label if the rows have sets of labels"
        )
    if habits and setup.history.separator and not several:
        return (
            "gives each text one label, but the task has `multi_label`. If it was trained for "
            f'several, set "problem_type": "{MULTI_LABEL}" in its config.json. {answers}'
        )
    if _is_inference(head) and not (setup.entry.labels or _is_inference(labels)):
        return (
            f"is an NLI model: its classes, {quoted(head, 20)}, say how one text bears on another. "
            f"{answers}, or use it as an encoder with --learner linear"
        )
    return None


def _is_inference(labels: list[str]) -> bool:
    return any(label.lower().startswith("entail") for label in labels)


def _two_sides(name: str, logit: str, yes: str, labels: list[str]) -> tuple[str, str]:
    """Return the labels that a head with one logit answers below 0, and above."""
    if len(labels) != 2:
        raise InputError(
            f"model {name!r} has one output, which decides between two labels, but the task has "
            f"{len(labels)}: {quoted(labels, 20)}."
        )
    if yes == "LABEL_0" and sorted(labels) == ["0", "1"]:
        yes = "1"
    if yes not in labels:
        raise InputError(
            f"model {name!r} has one output. Say which of {quoted(labels, 20)} a high one means, "
            f'as in labels = {{ "{logit}" = "{labels[1]}" }}.'
        )
    return labels[labels[0] == yes], yes


def _matched(setup: Setup, head: list[str]) -> tuple[str, ...]:
    """Return the task's name for each class of a head, and doubt those that the task lacks."""
    name, given, labels = setup.name, setup.entry.labels or {}, setup.history.labels
    if obstacle := _obstacle(setup, head):
        raise InputError(f"model {name!r} {obstacle}.")
    if stray := [key for key in given if key not in head]:
        raise InputError(
            f"model {name!r}: labels: it has no class {stray[0]!r}, only {quoted(head, 20)}."
        )
    task = setup.task or Columns()
    own = [renamed(given.get(label, label), task.rename) for label in head]
    spelt = unify([*labels, *own])
    names = tuple(spelt[label] for label in own)
    if len(head) == 1:
        return _two_sides(name, head[0], names[0], labels)
    if not set(names) & set(labels):
        raise InputError(
            f"model {name!r} answers {quoted(own, 20)}, and none of these is a label of the task: "
            f"{quoted(labels, 20)}. Match them in the study, as in "
            f'labels = {{ "{head[0]}" = "{labels[0]}" }}.'
        )
    if lacking := [label for label in names if label not in labels]:
        never = [label for label in labels if label not in names]
        if never and setup.task and "renamed" not in task.accept:
            cause = (
                f"The model {name} can answer {quoted(lacking)}, which no row has, and never "
                f"{quoted(never)}. It would be wrong on all of those rows."
            )
            [meant] = difflib.get_close_matches(lacking[0], never, n=1, cutoff=0)
            refuse_doubts([Doubt("renamed", cause, remedy({lacking[0]: meant}))])
        setup.warnings.append(
            f"Model {name} can answer {quoted(lacking, 20)}, which no row has. See `labels`."
        )
    return names
