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

from worthit.stats.label_sets import (
    SetTarget,
    labels_in,
)
from worthit.study.errors import JobError

# The labels as they are, as the integers that they spell, or as their places in sorted order.
# Sets of labels are an indicator matrix.
Form = Literal["text", "number", "code", "matrix"]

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


@dataclass(frozen=True)
class FittedSets:
    """An estimator that was fitted on an indicator matrix."""

    estimator: Any
    target: SetTarget

    def given(self, texts: list[str]) -> NDArray[np.float32]:
        """Return the indicator matrix of its answers."""
        return self._matrix(self.estimator.predict(texts), texts, "predict")

    def chances(self, texts: list[str]) -> NDArray[np.float32] | None:
        if not hasattr(self.estimator, "predict_proba"):
            return None
        found = self.estimator.predict_proba(texts)
        if isinstance(found, list) and np.ndim(found[0]) == 2:  # a matrix for each label
            classes = getattr(self.estimator, "classes_", [[0, 1]] * len(found))
            found = np.column_stack([each @ own for each, own in zip(found, classes, strict=True)])
        return self._matrix(found, texts, "predict_proba")

    def _matrix(self, found: Any, texts: list[str], method: str) -> NDArray[np.float32]:
        matrix = np.asarray(found.toarray() if hasattr(found, "toarray") else found, np.float32)
        if matrix.shape != (shape := (len(texts), len(self.target.labels))):
            raise JobError(f"the estimator's {method} gave the shape {matrix.shape}, not {shape}")
        return matrix


def fit_sets(
    made: Any,
    habits: Habits,
    texts: list[str],
    cells: list[str],
    separator: str,
    seed: int,
    weights: NDArray[Any] | None = None,
) -> FittedSets:
    """Fit a new estimator on an indicator matrix, whose columns are the labels in sorted order."""
    target = SetTarget(sorted(set(labels_in(cells, separator))), separator)
    _give_seed(made, habits, seed)
    with _seeded(seed):
        _fit(made, texts, target.encode(cells).astype(int), weights)
    return FittedSets(made, target)


def _give_seed(made: Any, habits: Habits, seed: int) -> None:
    """Give a random estimator the seed for each `random_state` that is None."""
    if habits.random and hasattr(made, "get_params"):
        unset = (key for key, value in made.get_params().items() if value is None)
        made.set_params(**{key: seed for key in unset if key.split("__")[-1] == "random_state"})


def fit(
    made: Any,
    habits: Habits,
    texts: list[str],
    labels: list[str],
    seed: int,
    weights: NDArray[Any] | None = None,
) -> Fitted:
    """Fit a new estimator on one label for each text."""
    _give_seed(made, habits, seed)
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


def _fit(made: Any, texts: list[str], values: Any, weights: NDArray[Any] | None) -> None:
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


def try_sets(new: Callable[[], Any], texts: list[str], cells: list[str], separator: str) -> Habits:
    """Return the habits of an estimator of several labels, from a few rows or else from all."""

    def habits(step: int) -> Habits:
        outputs, rows = [], (texts[::step], cells[::step])
        for seed in (1, 2):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                fitted = fit_sets(new(), Habits(), *rows, separator, seed)
            said, chances = fitted.given(texts[:_ROWS]), fitted.chances(texts[:_ROWS])
            outputs.append(said if chances is None else chances)
        return Habits("matrix", random=not _alike(*outputs), probabilities=chances is not None)

    with suppress(Exception):
        return habits(1 + len(texts) // (3 * _ROWS))
    return habits(1)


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
