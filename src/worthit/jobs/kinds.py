"""The four kinds of job. Building one runs nothing.

`spec` is all that determines a job's result, and its hash is the job's key. Raise a kind's
`version` when a change to the code makes the stored results of that kind wrong.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from worthit.store.files import key_of
from worthit.study.recipe import AdaptRecipe, Recipe
from worthit.tasks.parts import Part

SELF_LABEL_PROBABILITY = 0.9


@dataclass(frozen=True)
class Texts:
    """A part, by content. The runner writes its rows where workers can read them."""

    digest: str
    count: int
    lengths: tuple[float, ...]  # see `Part.lengths`

    @classmethod
    def of(cls, part: Part) -> "Texts":
        return cls(part.digest, len(part), part.lengths)

    def characters(self, cut_at: float = math.inf, power: int = 1) -> float:
        """About the sum of the texts' lengths, each cut short and then raised to a power."""
        terms = [min(length, cut_at) ** power for length in self.lengths]
        return self.count * sum(terms) / max(1, len(terms))


@dataclass(frozen=True)
class Checkpoint:
    """A model by its revision, or what a chain's round made of it."""

    revision: str
    round: str | None = None  # the key of an Adapt job

    @property
    def identity(self) -> str:
        return self.round or self.revision


@dataclass(frozen=True)
class _Job(ABC):
    model: Checkpoint

    @property
    @abstractmethod
    def spec(self) -> dict[str, Any]: ...

    @cached_property
    def key(self) -> str:
        return key_of(self.spec)

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.model.round,) if self.model.round else ()


@dataclass(frozen=True)
class Adapt(_Job):
    texts: Texts
    recipe: AdaptRecipe
    seed: int
    steps: int | None = None  # a control takes as many as its chain did

    @property
    def spec(self) -> dict[str, Any]:
        return {
            "kind": "adapt",
            "version": 1,
            "model": self.model.identity,
            "texts": self.texts.digest,
            "recipe": self.recipe.model_dump(exclude={"eval_steps", "patience"}),
            "seed": self.seed,
            "steps": self.total_steps,
        }

    @property
    def inputs(self) -> tuple[Texts, ...]:
        return (self.texts,)

    @property
    def total_steps(self) -> int:
        batches = math.ceil(self.texts.count / self.recipe.batch_size)
        return self.steps or self.recipe.epochs * batches


@dataclass(frozen=True)
class Predict(_Job):
    classifier: str  # the key of a Finetune job
    texts: Texts
    max_length: int

    @property
    def spec(self) -> dict[str, Any]:
        return {
            "kind": "predict",
            "version": 1,
            "classifier": self.classifier,
            "texts": self.texts.digest,
        }

    @property
    def inputs(self) -> tuple[Texts, ...]:
        return (self.texts,)

    @property
    def parents(self) -> tuple[str, ...]:
        return (*super().parents, self.classifier)


@dataclass(frozen=True)
class Finetune(_Job):
    train: tuple[Texts, ...]
    validation: tuple[Texts, ...]
    recipe: Recipe
    seed: int
    self_labelled: tuple[Predict, ...] = ()  # their confident predictions join `train`

    @property
    def spec(self) -> dict[str, Any]:
        return {
            "kind": "finetune",
            "version": 1,
            "model": self.model.identity,
            "train": [texts.digest for texts in self.train],
            "validation": [texts.digest for texts in self.validation],
            "self_labelled": [[job.key, SELF_LABEL_PROBABILITY] for job in self.self_labelled],
            "recipe": self.recipe.model_dump(),
            "seed": self.seed,
        }

    @property
    def inputs(self) -> tuple[Texts, ...]:
        return (*self.train, *self.validation, *(job.texts for job in self.self_labelled))

    @property
    def parents(self) -> tuple[str, ...]:
        return (*super().parents, *(job.key for job in self.self_labelled))


@dataclass(frozen=True)
class Perplexity(_Job):
    texts: Texts
    max_length: int

    @property
    def spec(self) -> dict[str, Any]:
        return {
            "kind": "perplexity",
            "version": 1,
            "model": self.model.identity,
            "texts": self.texts.digest,
            "max_length": self.max_length,
        }

    @property
    def inputs(self) -> tuple[Texts, ...]:
        return (self.texts,)


Job = Adapt | Finetune | Predict | Perplexity
