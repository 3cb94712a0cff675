"""A version's stored probabilities, as they are after any recalibration."""

import numpy as np

from worthit.jobs.outputs import read_probabilities
from worthit.replay.versions import Served, Version
from worthit.stats.metrics import Floats
from worthit.stats.priors import prior_ratios
from worthit.stats.target import Target
from worthit.store.store import Store


def ratios_of(version: Version, store: Store) -> Floats | None:
    """What its probabilities are multiplied by. None until its jobs have run."""
    if (pool := version.priors) is None:
        return np.ones(1)
    trained, pooled = store.result(pool.fit.key), store.result(pool.key)
    if trained is None or pooled is None:
        return None
    return prior_ratios(read_probabilities(pooled.folder)[1], np.array(trained.outputs["counts"]))


def chances_of(served: Served, store: Store) -> tuple[Target, Floats] | None:
    """Return the classifier's target, and a row of probabilities for each text."""
    record, ratios = store.result(served.job.key), ratios_of(served.version, store)
    if record is None or ratios is None:
        return None
    labels, probabilities = read_probabilities(record.folder)
    shifted = probabilities * ratios
    return Target(labels), shifted / shifted.sum(axis=1, keepdims=True)
