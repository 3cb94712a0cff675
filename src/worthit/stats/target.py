"""What a classifier is asked for: how labels become codes, and probabilities become answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worthit.stats.label_sets import (
    Chances,
    SetTarget,
)
from worthit.stats.metrics import Codes

_TINY = 1e-12


@dataclass(frozen=True)
class Target:
    """One label for each row. A label's code is its place in `labels`."""

    labels: Sequence[str]
    prices: Sequence[float] | None = None  # of an error on a row of each label
    steered: bool = True  # False: the answer is the likeliest label, whatever the prices

    def encode(self, names: Sequence[str]) -> Codes:
        codes = {label: code for code, label in enumerate(self.labels)}
        return np.fromiter((codes[name] for name in names), np.int32, len(names))

    def certain(self, names: Sequence[str]) -> NDArray[np.float32]:
        """Return the probabilities of a model that is sure of each of these answers."""
        chances = np.zeros((len(names), len(self.labels)), np.float32)
        chances[np.arange(len(names)), self.encode(names)] = 1
        return chances

    def decide(self, chances: Chances) -> Codes:
        """Return the code of each row's answer, which is the label of least expected loss."""
        # An answer spares the price of its own label, as often as that label is the true one.
        plain = self.prices is None or not self.steered or not any(self.prices)
        codes: Codes = (chances if plain else chances * np.array(self.prices)).argmax(axis=1)
        return codes

    def answers(self, chances: Chances) -> list[str]:
        return [self.labels[code] for code in self.decide(chances).tolist()]

    def confidence(self, chances: Chances) -> Chances:
        """Return the probability that each row's answer is right."""
        return chances[np.arange(len(chances)), self.decide(chances)]

    def at_stake(self, chances: Chances) -> Chances:
        """Return the expected loss of each row's answer, given that it is wrong."""
        others = chances.astype(np.float64) + _TINY
        others[np.arange(len(others)), self.decide(chances)] = _TINY**2
        return np.asarray(others @ np.array(self.prices) / others.sum(axis=1))

    @staticmethod
    def least_sure(chances: Chances) -> NDArray[np.intp]:
        """Return the rows in the order of the margin between their two likeliest labels."""
        top = np.sort(chances, axis=1)[:, -2:]
        return np.argsort(top[:, -1] - top[:, 0], kind="stable")

    @staticmethod
    def errors(gold: NDArray[Any], said: NDArray[Any]) -> NDArray[np.int8]:
        """Count the errors in each row. Both sides are codes, or both are labels."""
        return np.asarray(gold != said, np.int8)


AnyTarget = Target | SetTarget


def target_of(labels: Sequence[str], separator: str | None) -> AnyTarget:
    """Return the target of one label for each row or, with a separator, of a set of them."""
    return Target(labels) if separator is None else SetTarget(labels, separator)
