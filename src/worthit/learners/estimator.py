"""The user's own estimator, with `fit` and `predict` on lists of strings. It is never stored."""

import copy
import inspect
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from worthit.jobs.job import Context, Outputs, Spec, Texts, Work
from worthit.learners import user_code
from worthit.learners.exports import Export, Exported, Reader, Saved
from worthit.learners.learner import Classifier, Labelled, Learner, Probabilities, Setup, Traits
from worthit.stats.target import Target
from worthit.store.files import key_of
from worthit.study.errors import InputError, JobError
from worthit.study.recipe import Ability

# Unknown: taken to be that of TF-IDF with logistic regression. See `Work.effort`.
_FIT_EFFORT, _PREDICT_EFFORT = 200_000, 50_000
_EXAMPLE = (
    'For estimator = "router:make", router.py stands beside the study, and its make() returns an '
    "object such as make_pipeline(TfidfVectorizer(), LogisticRegression())."
)
_ROWS_FILE = "train.parquet"
_USAGE = """```python
rows = pandas.read_parquet("train.parquet")
estimator.fit(list(rows.text), list(rows.label))
```

If `rows.weight` is not all 1, pass it as `sample_weight`. The file holds your texts themselves."""


@dataclass(frozen=True)
class Pipeline:
    fitted: Any
    facts: Outputs
    folder: Path

    def predict(self, texts: Texts, context: Context) -> tuple[Probabilities, Outputs]:
        read = context.rows(texts)["text"].to_pylist()
        with user_code.running(self.folder):
            said = [str(label) for label in self.fitted.predict(read)]
            given = (
                self.fitted.predict_proba(read) if hasattr(self.fitted, "predict_proba") else None
            )
        if len(said) != len(read):
            raise JobError(f"the estimator gave {len(said):,} predictions for {len(read):,} texts")
        labels = list(dict.fromkeys([*self.facts["labels"], *said]))
        target = Target(labels)
        hot = target.certain(said)
        if given is None:
            return hot, {"labels": labels}
        classes: Any = getattr(self.fitted, "classes_", self.facts["labels"])
        chances = np.zeros_like(hot)
        chances[:, [labels.index(str(label)) for label in classes]] = given
        if not np.isfinite(chances).all():
            raise JobError("the estimator's predict_proba gives NaN")
        # Its answer is what `predict` says, even where its own threshold overrules the likeliest.
        overruled = target.errors(target.encode(said), target.decide(chances))
        chances += (
            hot * (overruled * (chances.max(axis=1) - (chances * hot).sum(axis=1) + 1e-4))[:, None]
        )
        return chances / chances.sum(axis=1, keepdims=True), {"labels": labels}


@dataclass(frozen=True)
class Estimator(Learner):
    digest: str
    seeded: bool
    able: frozenset[Ability]
    given: Any = field(compare=False)  # `module:function`, or an estimator to copy
    folder: Path = field(compare=False)
    traits = Traits(
        "estimator", 'your estimator "{name}"', keys=("estimator", "folder"), chosen_by="estimator"
    )

    @classmethod
    def set_up(cls, setup: Setup) -> Learner:
        folder = (setup.entry.folder or setup.folder).resolve()
        return cls.of(setup.name, setup.entry.estimator, folder)

    @classmethod
    def of(cls, name: str, given: Any, folder: Path) -> "Estimator":
        """Runs the user's code, but fits nothing."""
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
            if not callable(getattr(made, method, None)):
                raise InputError(
                    f"model {name!r}: the estimator, a {type(made).__name__}, has no method "
                    f"`{method}`. {_EXAMPLE}"
                )
        able: dict[Ability, bool] = {
            "training": True,
            "probabilities": hasattr(made, "predict_proba"),
        }
        able["weights"] = _weights_argument(made) is not None
        # Without parameters, what a function's object holds follows from the module's source.
        parameters = (
            user_code.described(made) if maker is None or hasattr(made, "get_params") else None
        )
        digest = key_of([user_code.described(maker), user_code.described(type(made)), parameters])
        return cls(digest, seeded, frozenset(key for key in able if able[key]), given, folder)

    @property
    def deterministic(self) -> bool:
        return not self.seeded

    @property
    def abilities(self) -> set[str]:
        return set(self.able)

    def spec(self) -> Spec:
        return {"kind": "estimator", "version": 1, "estimator": self.digest}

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
            made = _new(self.given, self.folder, seed if self.seeded else None)
            weighted = {str(_weights_argument(made)): weights} if (weights != 1).any() else {}
            made.fit(texts, labels, **weighted)
        names, codes = np.unique(labels, return_inverse=True)
        counts = np.bincount(codes, weights).tolist()
        facts = {"labels": names.tolist(), "counts": counts, "texts": len(texts)}
        return Pipeline(made, facts, self.folder)

    def export(self, export: Export) -> Exported:
        pq.write_table(rows := export.rows(), export.out / _ROWS_FILE)
        saved = Saved(labels=sorted(set(rows["label"].to_pylist())))
        return Exported(saved, "For the study's estimator", "the training rows", usage=_USAGE)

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


def _weights_argument(made: Any) -> str | None:
    """The name under which `fit` takes row weights. A pipeline hands them to its last step."""
    if steps := getattr(made, "steps", None):
        inner = _weights_argument(steps[-1][1])
        return inner and f"{steps[-1][0]}__{inner}"
    return "sample_weight" if "sample_weight" in inspect.signature(made.fit).parameters else None
