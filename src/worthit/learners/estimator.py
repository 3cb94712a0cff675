"""The user's own estimator, with `fit` and `predict` on lists of strings. It is never stored."""

import copy
import inspect
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from worthit.jobs.job import Context, Outputs, Spec, Texts, Work
from worthit.learners import trial, user_code
from worthit.learners.exports import Export, Exported, Reader, Saved
from worthit.learners.learner import Classifier, Labelled, Learner, Probabilities, Setup, Traits
from worthit.stats.label_sets import (
    labels_in,
)
from worthit.stats.target import Target
from worthit.store.files import key_of
from worthit.study.errors import InputError, JobError

# Unknown: taken to be that of TF-IDF with logistic regression. See `Work.effort`.
_FIT_EFFORT, _PREDICT_EFFORT = 200_000, 50_000
_EXAMPLE = (
    'For estimator = "router:make", router.py stands beside the study, and its make() returns an '
    "object such as make_pipeline(TfidfVectorizer(), LogisticRegression())."
)
_TABLES = (
    "It is given a list of strings. If it wants a table, start it with "
    'FunctionTransformer(lambda texts: pandas.DataFrame({"text": texts}))'
)
_SETS = (
    "It is given a list of strings and an indicator matrix, which scikit-learn's "
    "OneVsRestClassifier takes for any classifier"
)
_ROWS_FILE = "train.parquet"
_LABELS = {
    "text": "rows.label",
    "number": "rows.label.astype(int)",
    "code": 'rows.label.astype("category").cat.codes',
    "matrix": "rows.label.str.get_dummies({separator!r}).to_numpy()",
}
_USAGE = """```python
rows = pandas.read_parquet("train.parquet")
estimator.fit(list(rows.text), list({labels}))
```

If `rows.weight` is not all 1, pass it as `sample_weight`. The file holds your texts themselves."""


@dataclass(frozen=True)
class Pipeline:
    """A fitted estimator, as a classifier."""

    fitted: trial.Fitted
    facts: Outputs
    folder: Path

    def predict(self, texts: Texts, context: Context) -> tuple[Probabilities, Outputs]:
        read = context.rows(texts)["text"].to_pylist()
        made = self.fitted.estimator
        with user_code.running(self.folder):
            said = self.fitted.answers(read)
            given = made.predict_proba(read) if hasattr(made, "predict_proba") else None
        labels = list(dict.fromkeys([*self.facts["labels"], *said]))
        target = Target(labels)
        hot = target.certain(said)
        if given is None:
            return hot, {"labels": labels}
        classes: Any = getattr(made, "classes_", list(self.fitted.names))
        chances = np.zeros_like(hot)
        chances[:, target.encode(self.fitted.labels(classes))] = given
        if not np.isfinite(chances).all():
            raise JobError("the estimator's predict_proba gives NaN")
        # Its answer is what `predict` says, even where its own threshold overrules the likeliest.
        overruled = target.errors(target.encode(said), target.decide(chances))
        chances += (
            hot * (overruled * (chances.max(axis=1) - (chances * hot).sum(axis=1) + 1e-4))[:, None]
        )
        return chances / chances.sum(axis=1, keepdims=True), {"labels": labels}


@dataclass(frozen=True)
class SetPipeline:
    """A fitted estimator of several labels, as a classifier."""

    fitted: trial.FittedSets
    facts: Outputs
    folder: Path

    def predict(self, texts: Texts, context: Context) -> tuple[Probabilities, Outputs]:
        read = context.rows(texts)["text"].to_pylist()
        with user_code.running(self.folder):
            said, chances = self.fitted.given(read) > 0, self.fitted.chances(read)
        if chances is None:
            return said.astype(np.float32), {}
        if not np.isfinite(chances).all():
            raise JobError("the estimator's predict_proba gives NaN")
        # Its answer is what `predict` says, whatever its own thresholds are.
        return np.where(said, chances.clip(0.5001), chances.clip(0, 0.5)).astype(np.float32), {}


@dataclass(frozen=True)
class Estimator(Learner):
    digest: str
    seeded: bool  # its function takes `seed`
    weights: tuple[str, ...]  # the arguments of its `fit` that take them
    habits: trial.Habits
    given: Any = field(compare=False)  # `module:function`, or an estimator to copy
    folder: Path = field(compare=False)
    separator: str | None = None
    traits = Traits(
        "estimator", 'your estimator "{name}"', keys=("estimator", "folder"), chosen_by="estimator"
    )

    @classmethod
    def set_up(cls, setup: Setup) -> Learner:
        folder = (setup.entry.folder or setup.folder).resolve()
        made = cls.of(setup.name, setup.entry.estimator, folder)
        return replace(made, separator=setup.history.separator)._tried(setup)

    @classmethod
    def of(cls, name: str, given: Any, folder: Path) -> "Estimator":
        """Make the learner from the user's code, without fitting anything."""
        try:
            with user_code.running(folder):
                maker = user_code.function(given, folder) if isinstance(given, str) else None
                seeded = maker is not None and "seed" in inspect.signature(maker).parameters
                made = _new(given, folder, 1 if seeded else None)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"model {name!r}: the estimator {str(given)[:80]!r} cannot be made "
                f"({type(error).__name__}: {error}). {_EXAMPLE}"
            ) from None
        for method in ("fit", "predict"):
            # A stacking classifier, and a pipeline that ends in one, hide `predict` until fitted.
            if not any(callable(getattr(each, method, None)) for each in (made, type(made))):
                raise InputError(
                    f"model {name!r}: the estimator, a {type(made).__name__}, has no method "
                    f"`{method}`. {_EXAMPLE}"
                )
        # Without parameters, what a function's object holds follows from the module's source.
        parameters = (
            user_code.described(made) if maker is None or hasattr(made, "get_params") else None
        )
        digest = key_of([user_code.described(maker), user_code.described(type(made)), parameters])
        habits = trial.Habits(probabilities=hasattr(made, "predict_proba"))
        return cls(digest, seeded, tuple(trial.weight_arguments(made)), habits, given, folder)

    def _tried(self, setup: Setup) -> Learner:
        """Return the learner with its habits, from one trial on the old labels for each store."""
        history = setup.history
        parts = [*history.old(history.train), *history.old(history.validation)]
        subject = "trial", self.digest, [part.digest for part in parts], history.labels
        if known := setup.store.recall(*subject):
            return replace(self, habits=trial.Habits(**known["habits"]))
        texts = [text for part in parts for text in part.column("text")]
        labels = [label for part in parts for label in part.labels]
        try:
            with user_code.running(self.folder):
                if self.separator:
                    habits = trial.try_sets(lambda: self._made(1), texts, labels, self.separator)
                else:
                    habits = trial.try_out(lambda: self._made(1), texts, labels, history.labels)
        except (Exception, SystemExit) as error:
            first_line = str(error).partition("\n")[0].rstrip(".:")
            cause = f"{type(error).__name__}: {first_line}. {_SETS if self.separator else _TABLES}"
            raise InputError(
                f"model {setup.name!r}: the estimator fails on {len(texts):,} rows of "
                f"{history.name!r}: {error if isinstance(error, JobError) else cause}."
            ) from None
        with suppress(OSError):  # a read-only store can still be reported on
            setup.store.remember({"habits": asdict(habits)}, *subject)
        return replace(self, habits=habits)

    def _made(self, seed: int) -> Any:
        return _new(self.given, self.folder, seed if self.seeded else None)

    @property
    def deterministic(self) -> bool:
        return not (self.seeded or self.habits.random)

    @property
    def abilities(self) -> set[str]:
        able = {"probabilities": self.habits.probabilities, "weights": self.weights}
        return {"training", *filter(able.get, able)}

    def spec(self) -> Spec:
        habits = self.habits
        # A habit enters the key only where results that were made without regard to it are wrong.
        special = {
            "labels": habits.needs_form and habits.form,
            "random": habits.random and not self.seeded,
            "column": habits.column,
        }
        spec = {"kind": "estimator", "version": 1, "estimator": self.digest}
        return spec | {key: value for key, value in special.items() if value}

    def code(self) -> str:
        return self.digest

    def weighted_spec(self) -> Spec:
        return {"weighs": self.weights} if len(self.weights) > 1 else {}

    def work(self, train: list[tuple[Texts, float]], validation: tuple[Texts, ...]) -> Work:
        return Work(sum(share * t.characters() for t, share in train), _FIT_EFFORT, self.digest)

    def prediction_work(self, texts: Texts) -> Work:
        return Work(texts.characters(), _PREDICT_EFFORT, self.digest)

    def fit(
        self, train: list[Labelled], validation: list[Labelled], seed: int, context: Context
    ) -> Classifier:
        texts = [t for s in train for t in context.rows(s.texts)["text"].take(s.rows).to_pylist()]
        labels = [label for some in train for label in some.labels]
        weights = np.repeat([s.weight for s in train], [len(s.labels) for s in train])
        with user_code.running(self.folder):
            uneven = weights if (weights != 1).any() else None
            if self.separator:
                rows = texts, labels, self.separator
                sets = trial.fit_sets(self._made(seed), self.habits, *rows, seed, uneven)
                return SetPipeline(
                    sets, {"labels": sets.target.labels, "texts": len(texts)}, self.folder
                )
            fitted = trial.fit(self._made(seed), self.habits, texts, labels, seed, uneven)
        names, codes = np.unique(labels, return_inverse=True)
        counts = np.bincount(codes, weights).tolist()
        facts = {"labels": names.tolist(), "counts": counts, "texts": len(texts)}
        return Pipeline(fitted, facts, self.folder)

    def export(self, export: Export) -> Exported:
        pq.write_table(rows := export.rows(), export.out / _ROWS_FILE)
        saved = Saved(
            labels=sorted(set(labels_in(rows["label"].to_pylist(), self.separator)) - {""})
        )
        usage = _USAGE.format(labels=_LABELS[self.habits.form].format(separator=self.separator))
        return Exported(
            saved, "For the study's estimator", "the training rows", predicts=False, usage=usage
        )

    @classmethod
    def open(cls, folder: Path, saved: Saved, device: str) -> Reader:
        raise InputError(
            f"{folder} holds no model, but the rows to fit your estimator on: {_ROWS_FILE}. "
            "Its README.md shows how."
        )


def _new(given: Any, folder: Path, seed: int | None) -> Any:
    if isinstance(given, str):
        return user_code.function(given, folder)(**({} if seed is None else {"seed": seed}))
    # scikit-learn's copy forgets an earlier fit, which may have seen the periods to be scored.
    return (
        given.__sklearn_clone__() if hasattr(given, "__sklearn_clone__") else copy.deepcopy(given)
    )
