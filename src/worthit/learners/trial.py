"""Fits the user's estimator as they would, and finds out on a few rows what that takes."""

import inspect
import random
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from worthit.study.errors import JobError

# The labels as they are, as the integers that they spell, or as their places in sorted order.
Form = Literal["text", "number", "code"]

_ROWS, _ROWS_OF_A_LABEL = 100, 10  # of a trial, at the least
_NO_SCORE = re.compile(r"test scores are non-finite: \[[nan\s]+\]")  # scikit-learn's warning


@dataclass(frozen=True)
class Habits:
    """What a trial showed of an estimator."""

    form: Form = "text"
    needs_form: bool = False  # given strings, it fails or answers otherwise
    random: bool = False  # two fits on the same rows differ
    column: bool = False  # `predict` gives a column, and not a vector
    probabilities: bool = False


@dataclass(frozen=True)
class Fitted:
    estimator: Any
    names: dict[str, str]  # the label for each value that it was given, as a string

    def labels(self, values: Any) -> list[str]:
        """Return the labels that the estimator's answers or classes stand for."""
        flat = np.ravel(values).tolist() if hasattr(values, "shape") else values
        whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in flat)
        return [self.names.get(str(value), str(value)) for value in whole]

    def answers(self, texts: list[str]) -> list[str]:
        if len(said := self.labels(self.estimator.predict(texts))) != len(texts):
            raise JobError(f"the estimator gave {len(said):,} predictions for {len(texts):,} texts")
        return said


def fit(
    made: Any,
    habits: Habits,
    texts: list[str],
    labels: list[str],
    seed: int,
    weights: NDArray[Any] | None = None,
) -> Fitted:
    """Fit a new estimator. If it is random, each `random_state` that is None takes the seed."""
    if habits.random and hasattr(made, "get_params"):
        unset = (key for key, value in made.get_params().items() if value is None)
        made.set_params(**{key: seed for key in unset if key.split("__")[-1] == "random_state"})
    names = sorted(set(labels), key=int if habits.form == "number" else str)
    values: dict[str, str | int] = {
        name: name if habits.form == "text" else int(name) if habits.form == "number" else code
        for code, name in enumerate(names)
    }
    try:
        with _seeded(seed):
            _fit(made, texts, [values[label] for label in labels], weights)
    except ValueError:
        # XGBoost wants every number from 0 on, and a window may lack one.
        if habits.form != "number" or list(values.values()) == list(range(len(names))):
            raise
        return fit(made, replace(habits, form="code"), texts, labels, seed, weights)
    return Fitted(made, {str(value): name for name, value in values.items()})


def _fit(made: Any, texts: list[str], values: list[Any], weights: NDArray[Any] | None) -> None:
    if weights is None:
        made.fit(texts, values)
        return
    sklearn = sys.modules.get("sklearn")
    if sklearn and sklearn.get_config().get("enable_metadata_routing"):
        # The user's own requests say where the weights go, if there are any.
        with suppress(sklearn.exceptions.UnsetMetadataPassedError, TypeError):
            made.fit(texts, values, sample_weight=weights)
            return
    unrouted = sklearn.config_context(enable_metadata_routing=False) if sklearn else nullcontext()
    with unrouted, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*only be used for the calibration")  # untrue here
        made.fit(texts, values, **dict.fromkeys(weight_arguments(made), weights))


def weight_arguments(made: Any) -> list[str]:
    """Return the arguments of `fit` that take row weights to everything that learns, if any do."""
    if steps := getattr(made, "steps", None):
        return [f"{steps[-1][0]}__{name}" for name in weight_arguments(steps[-1][1])]
    kinds, plain = {kind.__name__ for kind in type(made).__mro__}, ["sample_weight"]
    if "BaseSearchCV" in kinds:
        return weight_arguments(made.estimator)
    if "CalibratedClassifierCV" in kinds and made.estimator is not None:
        inner = weight_arguments(made.estimator)
        return inner and list(dict.fromkeys(plain + inner))
    if kinds & {"VotingClassifier", "StackingClassifier"}:
        members = [*dict(made.estimators).values(), getattr(made, "final_estimator", None)]
        able = all(weight_arguments(each) == plain for each in members if hasattr(each, "fit"))
        return plain * able
    return plain * ("sample_weight" in inspect.signature(made.fit).parameters)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, which an estimator without a seed draws on, for a while."""
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def try_out(
    new: Callable[[], Any], texts: list[str], labels: list[str], every: list[str]
) -> Habits:
    """Return an estimator's habits, or raise its error. `every` holds all the task's labels.

    It is fitted on a few of the rows, or on all of them if a few are not enough for it.
    """
    forms: list[Form] = ["text", "code"]
    if set(every) == set(map(str, range(len(every)))):
        forms = ["number", "text"]
    elif all(re.fullmatch("0|-?[1-9][0-9]*", label) for label in every):
        forms = ["text", "number", "code"]
    most, by_label = max(_ROWS_OF_A_LABEL, _ROWS // len(every)), dict[str, list[int]]()
    for row in range(0, len(labels), 2):
        by_label.setdefault(labels[row], []).append(row)
    few = sorted(row for rows in by_label.values() for row in rows[:most])
    unseen, errors = texts[1::2][:_ROWS] or texts, dict[Form, BaseException]()
    for rows in (few, range(len(labels))):
        trial = _Trial(new, [texts[row] for row in rows], [labels[row] for row in rows], unseen)
        for form in forms:
            try:
                return trial.habits(form)
            except (Exception, SystemExit) as error:
                errors[form] = error
    raise errors[forms[0]]


@dataclass(frozen=True)
class _Trial:
    new: Callable[[], Any]
    texts: list[str]
    labels: list[str]
    unseen: list[str]

    def habits(self, form: Form) -> Habits:
        made, first = self._outputs(form, 1)
        needs_form = form != "text"
        if needs_form:
            with suppress(Exception):
                needs_form = not _alike(first, self._outputs("text", 1)[1])
        return Habits(
            form,
            needs_form,
            random=not _alike(first, self._outputs(form, 2)[1]),
            column=np.ndim(made.predict(self.unseen)) == 2,
            probabilities=hasattr(made, "predict_proba"),
        )

    def _outputs(self, form: Form, seed: int) -> tuple[Any, NDArray[Any]]:
        """Return a fitted estimator, and for each unseen text its answer and sorted scores."""
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            fitted = fit(self.new(), Habits(form), self.texts, self.labels, seed)
            made, said = fitted.estimator, fitted.answers(self.unseen)
            methods = (getattr(made, name, None) for name in ("predict_proba", "decision_function"))
            scores = method(self.unseen) if (method := next(filter(None, methods), None)) else []
        if any(_NO_SCORE.search(str(each.message)) for each in warned):
            raise JobError("its search can score no setting. Check its `scoring`")
        if not set(said) & set(self.labels):
            raise JobError("none of its answers is a label")
        codes = [self.labels.index(label) if label in self.labels else -1 for label in said]
        return made, np.append(np.sort(np.reshape(scores, (len(said), -1))), codes)


def _alike(ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    """Whether two fits differ by no more than a solver's tolerance."""
    return np.allclose(ours, theirs, atol=1e-3, equal_nan=True)
