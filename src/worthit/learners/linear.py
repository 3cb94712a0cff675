"""A linear head on character n-grams, an encoder's frozen features, or both."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from worthit.engine.copies import copy_model
from worthit.engine.hub import locate
from worthit.jobs.job import Checkpoint, Context, Job, Needs, Outputs, Spec, Texts, Work
from worthit.learners import ngrams, ridge
from worthit.learners.encode import Encode
from worthit.learners.exports import Export, Exported, Reader, Saved, on_tokens, without_pickles
from worthit.learners.learner import Classifier, Labelled, Learner, Probabilities, Setup, Traits
from worthit.learners.recent import Recent
from worthit.stats.metrics import Floats
from worthit.stats.target import Target
from worthit.study.errors import InputError

MAX_LENGTH = 128
# For a character, in the parameters of a model that is fine-tuned as fast.
_FIT_EFFORT, _PREDICT_EFFORT = 30_000, 5_000
_LEAST_WEIGHT = 1e-12
_HEAD_FILE, _ENCODER_FOLDER = "head.safetensors", "encoder"

_BAGS = Recent[ngrams.Bag](1000)
_ENCODED = Recent[ridge.Matrix](500)
_ROWS = Recent[NDArray[np.intp]](5000)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@dataclass(frozen=True)
class Fitted:
    learner: "Linear"
    head: ridge.Head
    facts: Outputs

    def predict(self, texts: Texts, context: Context) -> tuple[Probabilities, Outputs]:
        with _blas().limit(limits=1):
            return self.head.probabilities(self.learner.features(texts, None, context)), {}


@dataclass(frozen=True)
class Linear(Learner):
    encoder: Checkpoint | None
    ngrams: bool = True
    max_length: int = MAX_LENGTH
    traits = Traits(
        "linear",
        "worthit's linear stand-in, not your own model "
        "(--predictions, --estimator or --model bring yours)",
        keys=("learner", "source", "revision", "ngrams", "max_length"),
        stand_in=True,
    )

    @classmethod
    def set_up(cls, setup: Setup) -> Learner:
        return cls(setup.checkpoint, setup.entry.ngrams, setup.entry.max_length or MAX_LENGTH)

    def spec(self) -> Spec:
        encoder = [self.encoder.identity, self.max_length] if self.encoder else None
        return {"kind": "linear", "version": 1, "encoder": encoder, "ngrams": self.ngrams}

    def _encode(self, texts: Texts) -> Encode | None:
        return Encode(self.encoder, texts.whole or texts, self.max_length) if self.encoder else None

    def prepare(self, texts: Texts) -> list[Job]:
        return [job] if (job := self._encode(texts)) else []

    def needs(self, texts: tuple[Texts, ...]) -> Needs:
        wholes = list(dict.fromkeys(each.whole or each for each in texts))
        encoded = tuple(job.key for whole in wholes for job in self.prepare(whole))
        return Needs((*texts, *wholes), results=encoded)

    def work(self, train: list[tuple[Texts, float]], validation: tuple[Texts, ...]) -> Work:
        read = sum(share * texts.characters() for texts, share in train)
        return Work(read, _FIT_EFFORT, self.encoder is None)

    def prediction_work(self, texts: Texts) -> Work:
        return Work(texts.characters(), _PREDICT_EFFORT)

    def features(self, texts: Texts, rows: NDArray[Any] | None, context: Context) -> ridge.Features:
        """Return the features of some texts, taken from those of their whole period."""
        whole, bag, dense = texts.whole or texts, None, None

        def places() -> NDArray[np.intp]:
            among, own = (context.rows(each)["text_hash"].to_numpy() for each in (whole, texts))
            return np.asarray(np.searchsorted(among, own))

        at = (
            _ROWS.get(whole.digest + texts.digest, places)
            if texts.whole
            else np.arange(texts.count)
        )
        if self.ngrams:
            every = _BAGS.get(whole.digest, lambda: ngrams.bag_of(context.rows(whole)["text"]))
            bag = _BAGS.get(texts.digest, lambda: every.take(at))
            bag = bag if rows is None or len(rows) == texts.count else bag.take(rows)
        if job := self._encode(texts):
            encoded = _ENCODED.get(job.key, lambda: job.read(context.store))
            dense = encoded[at if rows is None else at[rows]]
        return ridge.Features(bag, dense)

    def fit(
        self, train: list[Labelled], validation: list[Labelled], seed: int, context: Context
    ) -> Classifier:
        train = [some for some in train if some.labels]
        each = [self.features(some.texts, some.rows, context) for some in train]
        bags, dense = [f.bag for f in each if f.bag], [f.dense for f in each if f.dense is not None]
        features = ridge.Features(
            ngrams.join(bags) if bags else None, np.vstack(dense) if dense else None
        )
        labels = sorted({label for some in train for label in some.labels})
        codes = Target(labels).encode([label for some in train for label in some.labels])
        weights = np.repeat(
            [max(s.weight, _LEAST_WEIGHT) for s in train], [len(s.labels) for s in train]
        )
        weights = ridge.balanced(codes, weights.astype(np.float32))
        # One thread, so that the sums come in one order however many workers there are.
        with _blas().limit(limits=1):
            head = ridge.fit(features, codes, weights, lambda: context.session.tick(0, 0))
        counts = np.bincount(codes, weights).tolist()
        return Fitted(self, head, {"labels": labels, "counts": counts, "texts": len(codes)})

    def unbalancing(self, counts: Floats) -> tuple[Floats, Floats]:
        return ridge.unbalancing(counts)

    def save(self, classifier: Fitted, file: Path) -> None:
        ridge.write_head(classifier.head, file)

    def export(self, export: Export) -> Exported:
        made = export.train()
        head = ridge.read_head(made.file, len(made.labels))
        bias = (head.bias + made.shift).astype(np.float32)
        ridge.write_head(replace(head, bias=bias), export.out / _HEAD_FILE)
        length = encoder = revision = None
        if self.encoder is not None:
            length, encoder, revision = self.max_length, export.source, self.encoder.revision
            if self.encoder.round or revision.startswith("sha256:"):  # it is not on the Hub
                encoder, revision = _ENCODER_FOLDER, None
                copy_model(export.model_folder(), export.out / encoder)
        saved = Saved(labels=made.labels, max_length=length, encoder=encoder, revision=revision)
        return Exported(saved, "A linear head")

    @classmethod
    def open(cls, folder: Path, saved: Saved, device: str) -> Reader:
        head = ridge.read_head(folder / _HEAD_FILE, len(saved.labels))
        encode = _open_encoder(folder, saved, device) if len(head.of_dense) else None

        def read(texts: list[str]) -> Probabilities:
            bag = ngrams.bag_of(pa.array(texts, pa.large_string())) if head.weighting else None
            # Training read the features from a store that holds them in 16 bits.
            dense = encode(texts).astype(np.float16).astype(np.float32) if encode else None
            if dense is not None and dense.shape[1] != len(head.of_dense):
                raise InputError(f"{folder}: this is not the encoder that its head was trained on.")
            return head.probabilities(ridge.Features(bag, dense))

        return read


def _open_encoder(folder: Path, saved: Saved, device: str) -> Reader:
    from worthit.engine.embed import embed

    if saved.encoder is None or saved.revision is None:
        return on_tokens(embed, without_pickles(folder / _ENCODER_FOLDER), saved, device)
    # From the exported folder, so that none in the working directory passes for the Hub's.
    return on_tokens(embed, locate(saved.encoder, saved.revision, folder).folder, saved, device)
