"""What production answered, from a column of the task's file."""

from dataclasses import dataclass

from worthit.jobs.job import Context, Outputs, Spec, Texts, Work
from worthit.learners.learner import Classifier, Labelled, Learner, Probabilities, one_hot
from worthit.tasks.logged import column_of
from worthit.tasks.parts import Part


@dataclass(frozen=True)
class Logged(Learner):
    column: str
    verb = "take"

    @property
    def abilities(self) -> set[str]:
        return set()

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
        labels = sorted(set(said))
        return one_hot(said, labels), {"labels": labels}
