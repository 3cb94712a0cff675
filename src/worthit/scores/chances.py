"""A version's stored probabilities, as they are after any correction of its labels' shares."""

import numpy as np

from worthit.jobs.outputs import read_probabilities
from worthit.replay.versions import Served, Version
from worthit.stats.label_sets import (
    SetTarget,
)
from worthit.stats.metrics import Floats
from worthit.stats.priors import prior_ratios
from worthit.stats.target import AnyTarget, Target
from worthit.store.store import Store


def ratios_of(version: Version, store: Store, fit: str | None = None) -> Floats | None:
    """Return what a version's probabilities are multiplied by, or None until its jobs have run.

    `fit` is the key of a job that made the same classifier in the place of its own fit.
    """
    pool, learner = version.priors, version.fit.learner
    undo = version.stakes is not None and learner.traits.trainable and not learner.separator
    if pool is None and not undo:
        return np.ones(1)
    if (trained := store.result(fit or version.fit.key)) is None:
        return None
    shares = np.array(trained.outputs["counts"], float)
    shares, ratios = learner.unbalancing(shares) if undo else (shares, np.ones(1))
    if pool is None:
        return ratios
    if (pooled := store.result(pool.key)) is None:
        return None
    return ratios * prior_ratios(read_probabilities(pooled.folder)[1] * ratios, shares)


def thresholds_of(version: Version, store: Store, fit: str | None = None) -> list[float] | None:
    """Return a fit's thresholds for several labels, or None where priced errors call for 0.5."""
    record = None if version.stakes else store.result(fit or version.fit.key)
    return record.outputs.get("thresholds") if record else None


def chances_of(served: Served, store: Store) -> tuple[AnyTarget, Floats] | None:
    """Return the classifier's target, and a row of probabilities for each text."""
    record, ratios = store.result(served.job.key), ratios_of(served.version, store)
    if record is None or ratios is None:
        return None
    labels, probabilities = read_probabilities(record.folder)
    version, learner = served.version, served.version.fit.learner
    prices = version.stakes.of(labels) if version.stakes else None
    shifted = probabilities * ratios
    if learner.separator:
        return SetTarget(labels, learner.separator, prices, thresholds_of(version, store)), shifted
    return Target(labels, prices, learner.traits.steered), shifted / shifted.sum(
        axis=1, keepdims=True
    )
