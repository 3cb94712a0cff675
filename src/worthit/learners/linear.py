"""A linear head on character n-grams, an encoder's frozen features, or both."""

import re
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from worthit.engine import extra, quantized
from worthit.engine.copies import copy_model
from worthit.engine.hub import locate, with_layers
from worthit.engine.model_files import is_onnx
from worthit.engine.usage import Usage, setfit_advice
from worthit.jobs.job import Checkpoint, Context, Job, Needs, Outputs, Spec, Texts, Work
from worthit.jobs.recent import Recent
from worthit.learners import ngrams, ridge
from worthit.learners.conventions import own_spec
from worthit.learners.encode import Encode
from worthit.learners.exports import Export, Exported, Reader, Saved, opened, without_pickles
from worthit.learners.learner import Classifier, Labelled, Learner, Probabilities, Setup, Traits
from worthit.stats.label_sets import (
    NONE,
    SetTarget,
    f1_thresholds,
    labels_in,
)
from worthit.stats.metrics import Floats
from worthit.stats.target import Target
from worthit.study.errors import InputError

MAX_LENGTH = 128
# Their model cards ask for this prompt before a text that is classified. Their files do not.
_E5, _E5_PROMPT = re.compile(r"intfloat/(multilingual-)?e5-(small|base|large)(-v2)?"), "query: "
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
            features = self.learner.features(texts, None, context)
            return self.head.probabilities(features, bool(self.learner.separator)), {}


@dataclass(frozen=True)
class Linear(Learner):
    encoder: Checkpoint | None
    ngrams: bool = True
    max_length: int = MAX_LENGTH
    usage: Usage = field(default_factory=Usage)
    own: bool = False  # see `Encode.own`
    served_length: int = MAX_LENGTH  # of an export, which may meet longer texts than the task has
    separator: str | None = None
    traits = Traits(
        "linear",
        "worthit's linear stand-in, not your own model "
        "(--predictions, --estimator or --model with a trained classifier bring yours)",
        keys=("learner", "source", "revision", "ngrams", "max_length", "prompt"),
        stand_in=True,
    )

    @classmethod
    def set_up(cls, setup: Setup) -> Learner:
        entry, conventions = setup.entry, setup.conventions
        asked, separator = entry.max_length or MAX_LENGTH, setup.history.separator
        if setup.checkpoint is None:
            return cls(None, entry.ngrams, asked, separator=separator)
        usage, length = _usage(setup), min(asked, conventions.max_length or asked)
        own = usage != Usage() or conventions.change_tokens(setup.history, asked, length)
        return cls(
            setup.checkpoint, entry.ngrams, length if own else asked, usage, own, length, separator
        )

    def spec(self) -> Spec:
        encoder = [self.encoder.identity, self.max_length] if self.encoder else None
        spec = {"kind": "linear", "version": 1, "encoder": encoder, "ngrams": self.ngrams}
        return spec | own_spec(self.usage, self.own)

    def _encode(self, texts: Texts) -> Encode | None:
        if self.encoder is None:
            return None
        return Encode(self.encoder, texts.whole or texts, self.max_length, self.usage, self.own)

    def prepare(self, texts: Texts) -> list[Job]:
        return [job] if (job := self._encode(texts)) else []

    def needs(self, texts: tuple[Texts, ...]) -> Needs:
        wholes = list(dict.fromkeys(each.whole or each for each in texts))
        encoded = tuple(job.key for whole in wholes for job in self.prepare(whole))
        return Needs((*texts, *wholes), results=encoded, threads=1 + bool(encoded and self.ngrams))

    def work(self, train: list[tuple[Texts, float]], validation: tuple[Texts, ...]) -> Work:
        read = sum(share * texts.characters() for texts, share in train)
        return Work(read, _FIT_EFFORT, self.encoder is None)

    def prediction_work(self, texts: Texts) -> Work:
        return Work(texts.characters(), _PREDICT_EFFORT)

    def briefly(self, rows: int) -> tuple[Learner, int]:
        # To encode the rows of a timed copy would take many times as long as the copy itself.
        return Linear(None), 100 * rows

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
        cells = [label for some in train for label in some.labels]
        labels = sorted(set(labels_in(cells, self.separator)))
        weights = np.repeat(
            [max(s.weight, _LEAST_WEIGHT) for s in train], [len(s.labels) for s in train]
        )
        weights, facts = weights.astype(np.float32), dict[str, Any](labels=labels, texts=len(cells))
        tick = partial(context.session.tick, 0, 0)
        # One thread for each product, so that its sums come in one order on any machine.
        with _blas().limit(limits=1):
            if self.separator:
                facts["labels"] = labels = labels or [NONE]  # no row has one, and none will get one
                hot = SetTarget(labels, self.separator).certain(cells)
                head, left_out = ridge.fit_sets(features, hot, weights, tick)
                return Fitted(self, head, facts | {"thresholds": f1_thresholds(left_out)})
            codes = Target(labels).encode(cells)
            weights = ridge.balanced(codes, weights)
            head = ridge.fit(features, codes, weights, tick)
        return Fitted(self, head, facts | {"counts": np.bincount(codes, weights).tolist()})

    def unbalancing(self, counts: Floats) -> tuple[Floats, Floats]:
        return ridge.unbalancing(counts)

    def save(self, classifier: Fitted, file: Path) -> None:
        ridge.write_head(classifier.head, file)

    def export(self, export: Export) -> Exported:
        made = export.train()
        head = ridge.read_head(made.file, len(made.labels))
        bias = (head.bias + made.shift).astype(np.float32)
        ridge.write_head(replace(head, bias=bias), export.out / _HEAD_FILE)
        saved = Saved(labels=made.labels)
        if self.encoder is not None:
            where = {"encoder": export.source, "revision": self.encoder.revision}
            if self.encoder.round or self.encoder.revision.startswith("sha256:"):  # not on the Hub
                where = {"encoder": _ENCODER_FOLDER}
                copy_model(export.model_folder(), export.out / _ENCODER_FOLDER)
            how = {"max_length": self.served_length, "usage": self.usage}
            saved = saved.model_copy(update=where | how)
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
            return head.probabilities(ridge.Features(bag, dense), bool(saved.separator))

        return read


def _usage(setup: Setup) -> Usage:
    """Return the steps around the encoder, or refuse one whose features worthit cannot give."""
    modules, entry = setup.conventions.modules, setup.entry
    if modules.unsupported:
        raise InputError(
            f"model {setup.name!r}: worthit cannot run this sentence-transformers model, since "
            f"{modules.unsupported}. Name another `source`, or use it in an `estimator`."
        )
    if modules.usage.digest and setup.checkpoint and setup.checkpoint.round:
        raise InputError(
            f"{setup.name}: a chain cannot adapt an encoder with Dense layers. Change its base."
        )
    if modules.setfit:
        setup.warnings.append(
            f"{setfit_advice(f'Model {setup.name}')}. Here its encoder has a new head."
        )
    usual = modules.usage.prompt or (_E5_PROMPT if _E5.fullmatch(str(entry.source)) else "")
    return modules.usage.model_copy(
        update={"prompt": usual if entry.prompt is None else entry.prompt}
    )


def _open_encoder(folder: Path, saved: Saved, device: str) -> Reader:
    if saved.encoder is None or saved.revision is None:
        encoder = without_pickles(folder / _ENCODER_FOLDER)
    else:
        # From the exported folder, so that none in the working directory passes for the Hub's.
        located = locate(saved.encoder, saved.revision, folder)
        encoder = with_layers(saved.encoder, located, saved.usage)
    length = saved.max_length or MAX_LENGTH
    if is_onnx(encoder):
        return quantized.open_encoder(encoder, length, saved.usage)
    extra.require(f"The encoder of {folder}")
    from worthit.engine.embed import open_encoder

    return opened(lambda session: open_encoder(encoder, length, saved.usage, session), device)
