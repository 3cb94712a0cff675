"""A classifier by ridge regression on one-hot labels, solved in the dual by conjugate gradients.

Every fit starts from zero, so its result depends on its own rows alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save
from scipy import special

from worthit.engine.threads import SideBySide
from worthit.learners.ngrams import BITS, Bag, Weighting
from worthit.stats.metrics import Floats
from worthit.study.errors import InputError

Matrix = NDArray[np.float32]

_PENALTY = 2.0
_BALANCE = 0.75  # a class weighs (1 / its share) to this power
_DOMINANT = 2 / 3  # the share of the commonest class from which that is undone in full
_DENSE_SCALE = 0.7  # of the encoder's features, beside n-grams of length 1
_TOLERANCE = 0.05  # of the residual; a tighter one changes few predictions
_MOST_STEPS = 200
_USUAL_SLOPE, _PRIOR = 10.0, 0.05  # of a label's logit on its score, and the pull towards that
_NEWTON_STEPS = 15
_COLUMNS = 64  # solved at a time


@dataclass(frozen=True)
class Features:
    """Some texts, by their n-grams, an encoder's features or both."""

    bag: Bag | None
    dense: Matrix | None


@dataclass(frozen=True)
class Head:
    """A fitted classifier, whose logits are linear in the features."""

    weighting: Weighting | None
    of_grams: Matrix  # n-grams by classes
    of_dense: Matrix
    bias: Matrix

    def probabilities(self, features: Features, several: bool = False) -> Matrix:
        """Return each text's probabilities, which are apart if it may have `several` labels."""
        logits = self.bias
        if self.weighting is not None and features.bag is not None:
            factors = self.weighting.apply(features.bag)
            logits = logits + factors.texts @ (factors.words @ self.of_grams)
        if features.dense is not None:
            logits = logits + features.dense @ self.of_dense
        return special.expit(logits) if several else _softmax(logits)


def balanced(codes: NDArray[Any], weights: Matrix) -> Matrix:
    """Return the rows' weights with rare classes raised. Their sum stays as it is."""
    raised = weights * np.bincount(codes, weights)[codes] ** -_BALANCE
    scaled: Matrix = (raised * weights.sum() / raised.sum()).astype(np.float32)
    return scaled


def unbalancing(counts: Floats) -> tuple[Floats, Floats]:
    """Return the classes' true shares, and the factors that undo `balanced` in probabilities.

    `counts` are the classes' sums of balanced weights. Bayes' rule would raise each share to the
    power `_BALANCE`, which is right where one class dominates. Among even classes the sharpened
    bias holds most of the prior already, and the whole rule would count it twice.
    """
    shares = (counts / counts.max()) ** (1 / (1 - _BALANCE))
    shares /= shares.sum()
    return shares, shares ** (_BALANCE * min(1, shares.max() / _DOMINANT) ** 3)


def fit(features: Features, codes: NDArray[Any], weights: Matrix, tick: Callable[[], None]) -> Head:
    """Fit a head that gives each text one label."""
    hot = np.zeros((len(codes), int(codes.max()) + 1), np.float32)
    hot[np.arange(len(codes)), codes] = 1
    head, left_out = _regression(features, hot, weights, tick, exclusive=True)
    return _scaled(head, _sharpness(left_out, codes, weights), 0)


def fit_sets(
    features: Features, hot: Matrix, weights: Matrix, tick: Callable[[], None]
) -> tuple[Head, Matrix]:
    """Fit a head on an indicator matrix. Return it, and each row's probabilities if left out."""
    head, left_out = _regression(features, hot, weights, tick, exclusive=False)
    slopes, shifts = _sigmoids(left_out, hot, weights)
    return _scaled(head, slopes, shifts), special.expit(slopes * left_out + shifts)


def _scaled(head: Head, slope: Any, shift: Any) -> Head:
    return Head(
        head.weighting, slope * head.of_grams, slope * head.of_dense, slope * head.bias + shift
    )


def _regression(
    features: Features, hot: Matrix, weights: Matrix, tick: Callable[[], None], exclusive: bool
) -> tuple[Head, Matrix]:
    """Return the least-squares head, and an estimate of each row's scores if it were left out."""
    dense = np.zeros((len(hot), 0), np.float32) if features.dense is None else features.dense
    # The n-grams and the encoder's features each take a thread, so no sum changes its order.
    with SideBySide(wanted=bool(features.bag and dense.size)) as pair:
        encoded, grams = pair.both(lambda: _Centred(dense), lambda: _Grams(features.bag))
        ridge = (_PENALTY / weights)[:, None]

        def times(dual: Matrix) -> Matrix:
            tick()
            by_dense, by_grams = pair.both(lambda: encoded.times(dual), lambda: grams.times(dual))
            product: Matrix = ridge * dual
            product += by_grams
            product += by_dense
            return product

        bias = weights @ hot / weights.sum()
        # A column of random signs estimates how far the fit leans on each row's own label.
        signs = np.random.default_rng(0).choice([-1, 1], (len(hot), 1)).astype(np.float32)
        targets = np.hstack([(hot - bias)[:, int(exclusive) :], signs])
        blocks = [targets[:, at : at + _COLUMNS] for at in range(0, targets.shape[1], _COLUMNS)]
        solved = np.hstack([_solve(times, block, np.reciprocal(ridge + 1)) for block in blocks])
        dual = solved[:, :-1]
        if exclusive:  # the classes' targets sum to 0, and so do their solutions
            dual = np.hstack([-dual.sum(axis=1, keepdims=True), dual])
        of_dense, of_grams = pair.both(lambda: encoded.weights(dual), lambda: grams.weights(dual))
    left_out = hot - dual * (ridge + _rest(ridge, signs * solved[:, -1:]))
    return Head(grams.weighting, of_grams, of_dense, bias - encoded.centre @ of_dense), left_out


class _Grams:
    """The n-grams' part of the kernel."""

    def __init__(self, bag: Bag | None) -> None:
        weighting, factors = Weighting.learn(bag) if bag else (None, None)
        self.weighting, self._factors = weighting, factors
        if factors:
            shared, own = factors.likeness()
            self._shared, self._own = shared, own

    def times(self, dual: Matrix) -> Matrix | float:
        if not self._factors:
            return 0.0
        texts, shared = self._factors.texts, self._shared
        by_word = texts.T @ dual
        product: Matrix = texts @ (shared @ (shared.T @ by_word) + self._own * by_word)
        return product

    def weights(self, dual: Matrix) -> Matrix:
        factors = self._factors
        return factors.words.T @ (factors.texts.T @ dual) if factors else dual[:0]


class _Centred:
    """The encoder's part of the kernel.

    Some encoders put every text near one point. What counts is how texts differ from it.
    """

    def __init__(self, dense: Matrix) -> None:
        self.centre = dense.mean(axis=0)
        spread = np.sqrt(1 - min(self.centre @ self.centre, 1))
        self._scale = np.float32(_DENSE_SCALE / max(spread, 1e-2))
        self._rows = dense - self.centre
        self._rows *= self._scale

    def times(self, dual: Matrix) -> Matrix | float:
        return self._rows @ (self._rows.T @ dual) if self._rows.size else 0.0

    def weights(self, dual: Matrix) -> Matrix:
        weights: Matrix = self._scale * (self._rows.T @ dual)
        return weights


def _solve(times: Callable[[Matrix], Matrix], targets: Matrix, scales: Matrix) -> Matrix:
    """Block conjugate gradients (O'Leary, 1980), with `scales` as the preconditioner."""
    solution, residual = np.zeros(targets.shape, np.float32), targets.copy()
    direction = residual * scales
    enough = _TOLERANCE**2 * np.einsum("ij,ij->j", residual, direction)
    for _ in range(_MOST_STEPS):
        product = times(direction)
        gram = (direction.T @ product).astype(np.float64)
        norms = np.outer(*[np.sqrt(gram.diagonal()) + 1e-30] * 2)
        inverse = np.linalg.pinv(gram / norms, rcond=1e-5, hermitian=True) / norms
        step = (inverse @ (direction.T @ residual)).astype(np.float32)
        solution += direction @ step
        residual -= product @ step
        scaled = residual * scales
        if (np.einsum("ij,ij->j", residual, scaled) <= enough).all():
            break
        direction = scaled - direction @ (inverse @ (product.T @ scaled)).astype(np.float32)
    return solution


def _rest(ridge: Matrix, inverses: Matrix) -> float:
    """Estimate what the kernel adds to a row's ridge, taken as equal for all rows.

    A row's error when it is left out is its dual over its diagonal entry of the inverse matrix,
    and `inverses` has the mean of those entries (Hutchinson, 1990).
    """
    rests = np.geomspace(0.01, 4, 24, dtype=np.float32)
    means = (1 / (ridge[:: 1 + len(ridge) // 2000] + rests)).mean(axis=0)
    return float(rests[np.abs(means - inverses.mean()).argmin()])


def _sharpness(scores: Matrix, codes: NDArray[Any], weights: Matrix) -> np.float32:
    """Find the factor that makes the softmax of left-out scores likeliest, by Newton's method."""
    every = slice(None, None, 1 + len(codes) // 2000)
    scores, codes, weights = scores[every], codes[every], weights[every]
    true, factor = scores[np.arange(len(codes)), codes], 1.0
    for _ in range(8):
        chances = _softmax(np.float32(factor) * scores)
        mean = (chances * scores).sum(axis=1)
        spread = (chances * scores**2).sum(axis=1) - mean**2
        factor += float(weights @ (true - mean)) / max(float(weights @ spread), 1e-6)
        factor = min(max(factor, 0.5), 30.0)
    return np.float32(factor)


def _sigmoids(scores: Matrix, hot: Matrix, weights: Matrix) -> tuple[Matrix, Matrix]:
    """Fit each label's logistic regression on its left-out scores, by Newton's method.

    A prior holds the slope of a label with few rows near the usual one.
    """
    shares = (weights @ hot + 0.5) / (weights.sum() + 1)
    centred, weight = (scores - shares).astype(np.float64), weights[:, None].astype(np.float64)
    slopes, shifts = np.zeros(len(shares)), special.logit(shares.astype(np.float64))
    usual = shifts.copy()
    for _ in range(_NEWTON_STEPS):
        chances = special.expit(slopes * centred + shifts)
        misses, bends = weight * (hot - chances), weight * chances * (1 - chances)
        by_slope = (misses * centred).sum(axis=0) - _PRIOR * (slopes - _USUAL_SLOPE)
        by_shift = misses.sum(axis=0) - _PRIOR * (shifts - usual)
        a, b, c = ((bends * centred**power).sum(axis=0) for power in (2, 1, 0))
        a, c = a + _PRIOR, c + _PRIOR
        steps = np.array([c * by_slope - b * by_shift, a * by_shift - b * by_slope]) / (
            a * c - b * b
        )
        steps /= np.maximum(1, np.abs(steps).max(axis=0) / 2)
        slopes, shifts = slopes + steps[0], shifts + steps[1]
    return slopes.astype(np.float32), (shifts - slopes * shares).astype(np.float32)


def _softmax(logits: Matrix) -> Matrix:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances: Matrix = powers / powers.sum(axis=1, keepdims=True)
    return chances


def write_head(head: Head, path: Path) -> None:
    tensors = {"of_grams": head.of_grams, "of_dense": head.of_dense, "bias": head.bias}
    plain = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}
    grams = {"grams": head.weighting.grams, "idf": head.weighting.idf} if head.weighting else {}
    path.write_bytes(save(plain | grams))


def read_head(path: Path, classes: int) -> Head:
    try:
        found = load(path.read_bytes())
        weighting = Weighting(found["grams"], found["idf"]) if "grams" in found else None
        head = Head(weighting, found["of_grams"], found["of_dense"], found["bias"])
        if _is_sound(head, classes):
            return head
    except (FileNotFoundError, SafetensorError, KeyError):
        pass
    raise InputError(f"{path} is missing or damaged. Copy the folder again, or export it again.")


def _is_sound(head: Head, classes: int) -> bool:
    grams = head.weighting.grams if head.weighting else np.zeros(0, np.int32)
    shapes = head.of_grams.shape, head.of_dense.shape[1:], head.bias.shape
    return (
        shapes == ((grams.size, classes), (classes,), (classes,))
        and (head.weighting is None or head.weighting.idf.shape == grams.shape)
        and grams.dtype == np.int32
        and bool(((grams >= 0) & (grams < 1 << BITS)).all())
        and all(np.isfinite(part).all() for part in (head.of_grams, head.of_dense, head.bias))
    )
