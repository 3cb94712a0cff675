"""The contract between the replay and a way of training."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from worthit.jobs.job import Context, Job, Needs, Outputs, Spec, Texts, Work
from worthit.stats.metrics import encode
from worthit.tasks.parts import Part

Probabilities = NDArray[np.float32]


@dataclass(frozen=True)
class Labelled:
    """Some rows of a part, with their labels."""

    texts: Texts
    rows: NDArray[Any]
    labels: list[str]
    weight: float = 1.0


class Classifier(Protocol):
    @property
    def facts(self) -> Outputs:
        """What the fit's record holds: `labels`, their training `counts`, and any more."""

    def predict(self, texts: Texts, context: Context) -> tuple[Probabilities, Outputs]:
        """A row for each text and a column for each label, and what to record of the texts.

        If that holds `labels`, they name the columns.
        """


class Learner(ABC):
    """Plain data that can be sent to a worker. It sees only the rows that it is handed."""

    verb = "fit"
    validates = False  # whether it holds rows out; otherwise it trains on them too

    @property
    def deterministic(self) -> bool:
        return True

    @property
    def abilities(self) -> set[str]:
        """What the terms of an option may ask of it."""
        return {"training", "probabilities", "weights"}

    def shown(self, part: Part) -> Part:
        """What it may see of the rows that it predicts."""
        return part.texts

    def prepare(self, texts: Texts) -> list[Job]:
        """The jobs that must run before it can read these texts."""
        return []

    @abstractmethod
    def spec(self) -> Spec:
        """What enters the key of each of its fits."""

    @abstractmethod
    def fit(
        self, train: list[Labelled], validation: list[Labelled], seed: int, context: Context
    ) -> Classifier: ...

    @abstractmethod
    def work(self, train: list[tuple[Texts, float]], validation: tuple[Texts, ...]) -> Work:
        """Of a fit on this share of each part."""

    @abstractmethod
    def prediction_work(self, texts: Texts) -> Work: ...

    def needs(self, texts: tuple[Texts, ...]) -> Needs:
        return Needs(texts)

    def load(self, key: str, context: Context) -> Classifier | None:
        """A stored classifier. One that is never stored is fitted again where it is needed."""
        return None

    def resumed(self, key: str) -> "Learner":
        """With the ability "resuming": the learner that goes on from this fit's classifier."""
        raise TypeError(f"{type(self).__name__} has no weights to go on from")

    def briefly(self, rows: int) -> tuple["Learner", int]:
        """The learner and the number of rows for a timed copy of a fit, of size `rows`."""
        return self, 100 * rows


def one_hot(answers: list[str], labels: list[str]) -> Probabilities:
    hot = np.zeros((len(answers), len(labels)), np.float32)
    hot[np.arange(len(answers)), encode(answers, labels)] = 1
    return hot
