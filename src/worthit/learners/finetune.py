"""Fine-tunes a model under a new head, or on from an earlier classifier."""

import math
import time
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from worthit.engine.usage import Usage
from worthit.jobs.job import Checkpoint, Context, Needs, Outputs, Spec, Texts, Work
from worthit.learners.conventions import own_spec
from worthit.learners.exports import Export, Exported, Reader, Saved, open_transformer
from worthit.learners.learner import Classifier, Labelled, Learner, Probabilities, Setup, Traits
from worthit.stats.label_sets import (
    SetTarget,
    f1_thresholds,
    labels_in,
)
from worthit.store import weights
from worthit.study.errors import JobError
from worthit.study.recipe import Recipe

_FORWARD_SHARE = 0.25  # of a training step's time
_VANISHED = "its classifier has vanished from the store. Run again to rebuild it"


@dataclass(frozen=True)
class FineTuned:
    facts: Outputs
    file: Path | None
    max_length: int
    usage: Usage | None
    several: bool  # a text may have several labels

    def predict(self, texts: Texts, context: Context) -> tuple[Probabilities, Outputs]:
        from worthit.engine.classifier import predict

        if self.file is None:
            raise JobError(_VANISHED)
        tokens, began = context.tokens(texts, self.max_length, self.usage), time.perf_counter()
        probabilities = predict(context.folder, self.file, tokens, context.session, self.several)
        if not np.isfinite(probabilities).all():
            raise JobError("the classifier gives NaN. Lower `learning_rate`")
        return probabilities, {"seconds": time.perf_counter() - began, **context.reading(tokens)}


@dataclass(frozen=True)
class FineTuning(Learner):
    model: Checkpoint
    recipe: Recipe
    # A warm start has one of these.
    start: str | None = None  # the job whose classifier it goes on from
    head: tuple[str, ...] = ()  # the classes of the model's own head, which it keeps
    # One that goes on from an as-is model reads texts as that does.
    usage: Usage | None = None
    own: bool = False  # whether that gives the task's texts other tokens
    separator: str | None = None
    traits = Traits(
        "finetune",
        "{name}, fine-tuned on your labels",
        keys=("learner", "source", "revision", "finetune"),
        abilities=("training", "probabilities", "weights", "resuming"),
        verb="fine-tune",
        needs_source=True,
        tuned=True,
    )

    @classmethod
    def set_up(cls, setup: Setup) -> Learner:
        assert setup.checkpoint is not None
        if setup.head and not setup.checkpoint.round:
            setup.warnings.append(
                f"Model {setup.name} is a fine-tuned classifier. Fine-tuning drops its head "
                'and trains a new one. To judge it as it stands, set learner = "as-is".'
            )
        return cls(setup.checkpoint, setup.recipe, separator=setup.history.separator)

    @property
    def deterministic(self) -> bool:
        return False

    def spec(self) -> Spec:
        recipe, warm = self.recipe.model_dump(), self.start or self.head
        spec = {"kind": "finetune", "version": 1, "model": self.model.identity, "recipe": recipe}
        return spec | ({"warm": warm} if warm else {}) | own_spec(Usage(), self.own)

    def resumed(self, key: str) -> Learner:
        return replace(self, start=key, head=())

    def needs(self, texts: tuple[Texts, ...]) -> Needs:
        length, precision = self.recipe.max_length, self.recipe.precision
        return Needs(texts, self.model, length, precision, classifier=self.start, weights=True)

    def work(self, train: list[tuple[Texts, float]], validation: tuple[Texts, ...]) -> Work:
        recipe, size = self.recipe, self.model.parameters
        steps = math.ceil(sum(share * texts.count for texts, share in train) / recipe.batch_size)
        checks = math.ceil(recipe.epochs * steps / recipe.eval_steps)
        epoch = sum(share * texts.characters(recipe.max_length) for texts, share in train)
        check = _FORWARD_SHARE * sum(texts.characters(recipe.max_length) for texts in validation)
        characters = recipe.epochs * epoch + checks * check
        return Work(characters, size, train[0][0].digest, cached_bytes=recipe.stored_bytes(size))

    def prediction_work(self, texts: Texts) -> Work:
        return Work(texts.characters(self.recipe.max_length), 0.4 * self.model.parameters)

    def briefly(self, rows: int) -> tuple[Learner, int]:
        once = self.recipe.model_copy(update={"epochs": 1, "eval_steps": rows})
        return replace(self, recipe=once, start=None), rows * once.batch_size

    def fit(
        self, train: list[Labelled], validation: list[Labelled], seed: int, context: Context
    ) -> Classifier:
        from worthit.engine.classifier import predict
        from worthit.engine.finetune import finetune
        from worthit.engine.tokens import Tokens
        from worthit.engine.warm import Start

        length, file = self.recipe.max_length, context.draft / "weights.safetensors"
        counts = Counter(y for some in train for y in labels_in(some.labels, self.separator))
        known, start = list(self.head), None
        if self.start:
            earlier = self.load(self.start, context)
            if earlier.file is None:
                raise JobError(_VANISHED)
            known, start = earlier.facts["labels"], earlier.file
        # The classes of a warm start come first, even those that its rows lack.
        codes = {label: code for code, label in enumerate(dict.fromkeys(known + sorted(counts)))}
        warm = Start(start, [*map(known.index, dict.fromkeys(known))]) if known else None

        def read(side: list[Labelled]) -> tuple[Tokens, np.ndarray]:
            parts = [context.tokens(s.texts, length, self.usage).take(s.rows) for s in side]
            tokens = Tokens.join(parts)
            if self.separator:
                cells = [cell for some in side for cell in some.labels]
                return tokens, SetTarget([*codes], self.separator).encode(cells)
            labels = np.array([codes.get(label, -1) for some in side for label in some.labels])
            # A label that the classifier does not have gives no loss to validate on.
            return tokens.take(np.flatnonzero(labels >= 0)), labels[labels >= 0]

        (tokens, labels), (held, answers) = read(train), read(validation)
        settings = len(codes), self.recipe, seed, file, context.session
        each = np.repeat([s.weight for s in train], [len(s.rows) for s in train]).astype(np.float32)
        shares = None if (each == 1).all() else each
        done = finetune(context.folder, tokens, labels, held, answers, *settings, shares, warm)
        tuned = {}
        if self.separator:
            chances = predict(context.folder, file, held, context.session, several=True)
            tuned["thresholds"] = f1_thresholds(chances)
        facts = {
            **tuned,
            **asdict(done),
            "labels": list(codes),
            "counts": [counts[label] for label in codes],
            "texts": len(tokens),
            "cut": tokens.cut,
            "weights": weights.put(context.store, context.key, file),
        }
        return self._tuned(facts, weights.path(context.store, context.key))

    def _tuned(self, facts: Outputs, file: Path | None) -> FineTuned:
        return FineTuned(facts, file, self.recipe.max_length, self.usage, bool(self.separator))

    def load(self, key: str, context: Context) -> FineTuned:
        record = context.store.result(key)
        file = weights.path(context.store, key) if record else None
        return self._tuned(record.outputs if record else {}, file)

    def export(self, export: Export) -> Exported:
        made, length = export.train(), self.recipe.max_length
        from worthit.engine.classifier import export_classifier

        shift = made.shift if made.shift.any() else None
        base = export.model_folder()
        export_classifier(
            base,
            made.file,
            made.labels,
            length,
            export.out,
            shift,
            self.usage,
            bool(self.separator),
        )
        saved = Saved(labels=made.labels, max_length=length)
        return Exported(saved, "Fine-tuned", library="transformers")

    @classmethod
    def open(cls, folder: Path, saved: Saved, device: str) -> Reader:
        return open_transformer(folder, saved, device)
