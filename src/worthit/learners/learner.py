"""The contract between the replay and a way of training."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from worthit.jobs.job import Checkpoint, Context, Job, Needs, Outputs, Spec, Texts, Work
from worthit.learners.conventions import Conventions
from worthit.learners.exports import Export, Exported, Reader, Saved
from worthit.stats.metrics import Floats
from worthit.store.store import Store
from worthit.study.columns import Columns
from worthit.study.errors import InputError
from worthit.study.recipe import Ability, Recipe
from worthit.tasks.history import History
from worthit.tasks.parts import Part

if TYPE_CHECKING:
    from worthit.learners.entry import ModelEntry

Probabilities = NDArray[np.float32]


@dataclass(frozen=True)
class Traits:
    """What the rest of worthit may know of a learner."""

    name: str  # as in a study, `results.json` and `worthit.json`
    about: str  # completes "This is about ...", with {name} for the model's name
    keys: tuple[str, ...] = ("learner",)  # of a [[models]] entry, beside those that all take
    chosen_by: str | None = None  # a key that chooses this learner, in place of `learner`
    abilities: tuple[Ability, ...] = ("training", "probabilities", "weights")
    verb: str = "fit"  # opens the title of a fit
    needs_source: bool = False
    tuned: bool = False  # it follows a fine-tuning recipe, and holds rows out to validate on
    ready_made: bool = False  # its `source` is a classifier that learnt up to `train_until`
    stand_in: bool = False  # it is worthit's own model, and says little of the user's
    logged: bool = False  # worthit has only its answers

    @property
    def steered(self) -> bool:
        """Whether worthit made the classifier, and so may choose its answers by their prices."""
        return self.stand_in or self.tuned

    @property
    def trainable(self) -> bool:
        return "training" in self.abilities


@dataclass(frozen=True)
class Setup:
    """What a learner is made from, for one model on one task."""

    name: str
    entry: "ModelEntry"
    checkpoint: Checkpoint | None
    head: list[str] | None  # the classes of the checkpoint's own head; None if unknown
    conventions: Conventions
    recipe: Recipe
    history: History
    folder: Path  # of the study
    store: Store
    warnings: list[str]  # which the learner may add to
    task: Columns | None = None  # how the task's files are read; None for a preset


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
        """The fit's record: `labels`, their training `counts`, the number of `texts`, and more."""

    def predict(self, texts: Texts, context: Context) -> tuple[Probabilities, Outputs]:
        """Return the texts' probabilities, and facts to record, whose `labels` may name them."""


class Learner(ABC):
    """Plain data that can be sent to a worker. It sees only the rows that it is handed."""

    traits: ClassVar[Traits]
    separator: str | None = None  # between the labels of a row that has a set of them

    @classmethod
    def set_up(cls, setup: Setup) -> "Learner":
        return cls()

    @property
    def deterministic(self) -> bool:
        return True

    @property
    def abilities(self) -> set[str]:
        """The abilities of this very learner, which may be fewer than those of its kind."""
        return set(self.traits.abilities)

    def code(self) -> str | None:
        """Return the digest of the user's own code, if the learner runs any."""
        return None

    def shown(self, part: Part) -> Part:
        """Return what the learner may see of the rows that it predicts."""
        return part.texts

    def prepare(self, texts: Texts) -> list[Job]:
        """Return the jobs that must run before the learner can read these texts."""
        return []

    @abstractmethod
    def spec(self) -> Spec:
        """Return the settings that enter the key of each of the learner's fits."""

    def weighted_spec(self) -> Spec:
        """Return the settings that enter only the key of a fit whose rows have weights."""
        return {}

    @abstractmethod
    def fit(
        self, train: list[Labelled], validation: list[Labelled], seed: int, context: Context
    ) -> Classifier: ...

    @abstractmethod
    def work(self, train: list[tuple[Texts, float]], validation: tuple[Texts, ...]) -> Work:
        """Estimate the work of a fit on this share of each part."""

    @abstractmethod
    def prediction_work(self, texts: Texts) -> Work: ...

    def needs(self, texts: tuple[Texts, ...]) -> Needs:
        return Needs(texts)

    def load(self, key: str, context: Context) -> Classifier | None:
        """Read a stored classifier. One that is never stored is fitted again when needed."""
        return None

    def resumed(self, key: str) -> "Learner":
        """Return the learner that goes on from this fit, if it has the ability "resuming"."""
        raise TypeError(f"{type(self).__name__} has no weights to go on from")

    def briefly(self, rows: int) -> tuple["Learner", int]:
        """Return the learner and the number of rows for a timed copy of a fit, of size `rows`."""
        return self, 100 * rows

    def unbalancing(self, counts: Floats) -> tuple[Floats, Floats]:
        """Return the labels' shares in a fit, and factors that undo any favour to rare ones."""
        return counts, np.ones(1)

    def save(self, classifier: Any, file: Path) -> None:
        """Write a classifier that is never stored to a file, for `Export.train`."""
        raise NotImplementedError

    def export(self, export: Export) -> Exported:
        """Write the files of an exported classifier into `export.out`."""
        raise InputError(f"A model with the learner {self.traits.name} cannot be exported.")

    @classmethod
    def open(cls, folder: Path, saved: Saved, device: str) -> Reader:
        """Read back what `export` wrote, without running any code in the folder."""
        raise InputError(f"{folder} holds no model that can predict.")
