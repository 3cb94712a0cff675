"""What every job offers to the runner. Building one runs nothing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.engine.session import Session
from worthit.engine.usage import Usage
from worthit.store.files import key_of
from worthit.store.store import Store
from worthit.study.recipe import Precision
from worthit.tasks.parts import Part, read_part

if TYPE_CHECKING:
    from worthit.engine.checking import Checked
    from worthit.engine.tokens import Tokens

CHARACTERS_PER_TOKEN = 4.5

Spec = dict[str, Any]
Outputs = dict[str, Any]


@dataclass(frozen=True)
class Texts:
    """A part, by content. The runner writes its rows where workers can read them."""

    digest: str
    count: int
    lengths: tuple[float, ...]  # see `Part.lengths`
    whole: "Texts | None" = None  # see `Part.whole`

    @classmethod
    def of(cls, part: Part) -> "Texts":
        return cls(part.digest, len(part), part.lengths, cls.of(part.whole) if part.whole else None)

    def characters(self, tokens: float = math.inf, power: int = 1) -> float:
        """About the sum of the texts' lengths, each cut to `tokens` and raised to a power."""
        return self.count * _mean_length(self.lengths, tokens * CHARACTERS_PER_TOKEN, power)


@lru_cache(maxsize=4096)  # each part is asked for by every fit that reads it
def _mean_length(lengths: tuple[float, ...], most: float, power: int) -> float:
    return sum(min(length, most) ** power for length in lengths) / max(1, len(lengths))


Sampler = Callable[[Texts, int], Texts]


@dataclass(frozen=True)
class Checkpoint:
    """A model by its revision, or what a chain's round made of it."""

    revision: str
    round: str | None = None  # the key of an Adapt job
    parameters: int = field(default=1, compare=False)
    corrected: bool = False  # results under its plain revision are wrong
    causal: bool = field(default=False, compare=False)  # it predicts the next token
    onnx: bool = False  # it runs without torch

    @property
    def identity(self) -> str:
        return self.round or self.revision + ", corrected" * self.corrected


@dataclass(frozen=True)
class Work:
    """A job's size, counted and not timed."""

    characters: float
    effort: float  # for each character; fine-tuning's is the model's number of parameters
    like: object = None  # jobs of one kind and effort are equally fast only if this is equal
    kept_bytes: int = 0
    cached_bytes: int = 0

    @property
    def total(self) -> float:
        return self.characters * self.effort


@dataclass(frozen=True)
class Context:
    """What the runner lends to a job."""

    key: str
    store: Store
    folder: Path  # of the job's checkpoint, if it has one
    inputs: Path  # holds each part under its digest
    draft: Path  # an empty folder for the result's files
    session: Session

    def rows(self, texts: Texts) -> pa.Table:
        return read_part(self.inputs / texts.digest)

    def tokens(self, texts: Texts, max_length: int, usage: Usage | None = None) -> "Tokens":
        from worthit.engine.tokens import tokenize

        return tokenize(
            self.folder,
            self.rows(texts)["text"],
            max_length,
            usage=usage,
            cache=self.store.cache("tokens"),
            name=texts.digest,
            # Texts tokenized are not the job's steps, and would mislead the time left.
            session=Session(tick=lambda done, total: self.session.tick(0, 0)),
        )

    def run(self, model: "Checked", texts: Texts) -> tuple[NDArray[np.float32], Outputs]:
        """Return a model's row for each text, and the facts of `reading`."""
        tokens = self.tokens(texts, model.max_length, model.usage)
        return model(self.rows(texts)["text"].to_pylist(), tokens), self.reading(tokens)

    def reading(self, tokens: "Tokens") -> Outputs:
        """How many texts were cut, and the share of tokens that the tokenizer does not know."""
        from worthit.engine.vocabulary import vocabulary

        unknown = vocabulary(self.folder).tokenizer.unk_token_id
        count = sum(int((ids == unknown).sum()) for ids in tokens.chunks())
        return {"cut": tokens.cut, "unknown": count / max(1, int(tokens.lengths.sum()))}


@dataclass(frozen=True)
class Needs:
    """What must be in place before a job starts."""

    texts: tuple[Texts, ...]
    checkpoint: Checkpoint | None = None
    max_length: int = 0
    precision: Precision | None = None
    results: tuple[str, ...] = ()  # of other jobs
    classifier: str | None = None  # the job that it should follow at once
    weights: bool = False  # whether it reads that job's cached weights
    threads: int = 1  # the most that it computes on, if it has no checkpoint

    @property
    def torch(self) -> bool:
        return self.checkpoint is not None and not self.checkpoint.onnx


class Job(ABC):
    waits = False  # whether it runs only once another job needs it

    @property
    @abstractmethod
    def spec(self) -> Spec:
        """All that determines the result. Raise its `version` if stored results are wrong."""

    @property
    @abstractmethod
    def needs(self) -> Needs: ...

    @abstractmethod
    def work(self) -> Work: ...

    @abstractmethod
    def run(self, context: Context) -> Outputs:
        """Write the job's files into `context.draft`, and return its plain outputs."""

    @abstractmethod
    def smaller(self, some: Sampler, rows: int) -> list["Job"]:
        """A copy on about so many rows, for the forecast to time, after the jobs that it needs."""

    @cached_property
    def key(self) -> str:
        return key_of(self.spec)

    @cached_property
    def parents(self) -> tuple[str, ...]:
        needs = self.needs
        made = needs.checkpoint.round if needs.checkpoint else None
        return tuple(key for key in (made, needs.classifier, *needs.results) if key)


@dataclass(frozen=True)
class Pass(Job):
    """One pass of a model over some texts, which trains nothing."""

    kind: ClassVar[str]
    model: Checkpoint
    texts: Texts
    max_length: int

    @property
    def spec(self) -> Spec:
        return {
            "kind": self.kind,
            "version": 1,
            "model": self.model.identity,
            "texts": self.texts.digest,
            "max_length": self.max_length,
        }

    @property
    def needs(self) -> Needs:
        return Needs((self.texts,), self.model, self.max_length)
