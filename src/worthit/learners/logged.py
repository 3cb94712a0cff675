"""What production answered, from a column of the task's file."""

from dataclasses import dataclass

from worthit.jobs.job import Context, Outputs, Spec, Texts, Work
from worthit.learners.learner import Classifier, Labelled, Learner, Probabilities, Setup, Traits
from worthit.stats.label_sets import (
    NONE,
    labels_in,
)
from worthit.stats.target import target_of
from worthit.study.errors import InputError
from worthit.tasks.logged import column_of
from worthit.tasks.parts import Part


@dataclass(frozen=True)
class Logged(Learner):
    column: str
    separator: str | None = None
    traits = Traits(
        "logged",
        'your model "{name}", by its logged predictions',
        keys=(
            "predictions",
            "confidence",
            "prediction_cost",
        ),
        chosen_by="predictions",
        abilities=(),
        verb="take",
        logged=True,
    )

    @classmethod
    def set_up(cls, setup: Setup) -> Learner:
        if setup.history.train_until is None:
            raise InputError(
                f"model {setup.name!r}: logged predictions need a dated task, and "
                f"{setup.history.name!r} has no dates. `worthit compare` tests two files of them."
            )
        return cls(str(setup.entry.predictions), setup.history.separator)

    @property
    def facts(self) -> Outputs:
        return {"labels": []}

    def spec(self) -> Spec:
        return {"kind": "logged", "version": 1, "column": self.column}

    def shown(self, part: Part) -> Part:
        return part.labelled_by(column_of(self.column))

    def work(self, train: list[tuple[Texts, float]], validation: tuple[Texts, ...]) -> Work:
        return Work(1, 1)

    def prediction_work(self, texts: Texts) -> Work:
        return Work(texts.count, 1)

    def fit(
        self, train: list[Labelled], validation: list[Labelled], seed: int, context: Context
    ) -> Classifier:
        return self

    def predict(self, texts: Texts, context: Context) -> tuple[Probabilities, Outputs]:
        said = context.rows(texts)["label"].to_pylist()
        # A table needs a column, even where no row was given a label.
        labels = sorted(set(labels_in(said, self.separator))) or [NONE]
        return target_of(labels, self.separator).certain(said), {"labels": labels}
