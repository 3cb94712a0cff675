"""Predictions from classifiers whose true accuracy is known."""

import numpy as np

from worthit.stats.bootstrap import Tested as OneTest
from worthit.stats.bootstrap import resample
from worthit.stats.gain import Scores
from worthit.stats.metrics import Metric

CLASSES = 3


def predictions(rng, gold, hard, seeds, accuracy=0.7, seed_sd=0.0):
    """A model fails on examples that are hard for all, on quirks of its own, and by seed."""
    quirks = np.where(rng.random(len(gold)) < 0.3, rng.random(len(gold)), hard)
    made = []
    for _ in range(seeds):
        luck = np.where(rng.random(len(gold)) < 0.15, rng.random(len(gold)), quirks)
        right = luck < accuracy + rng.normal(0, seed_sd)
        made.append(np.where(right, gold, (gold + rng.integers(1, CLASSES, len(gold))) % CLASSES))
    return made


def scored(gold, models, groups=None):
    metric = Metric.of("macro-f1", range(CLASSES), gold)
    groups = np.arange(len(gold)) if groups is None else groups
    flat = [seed for model in models for seed in model]
    [rows] = resample([OneTest(metric, gold, groups.astype(np.uint64), flat)])
    values, seeds = np.array([metric.score(gold, p) for p in flat]), len(models[0])
    return [
        Scores(tuple(range(seeds)), values[i : i + seeds], rows[i : i + seeds].astype(float))
        for i in range(0, len(flat), seeds)
    ]


def world(seed, accuracies, examples=300, seeds=5, seed_sd=0.0):
    rng = np.random.default_rng(seed)
    gold, hard = rng.integers(0, CLASSES, examples), rng.random(examples)
    return scored(gold, [predictions(rng, gold, hard, seeds, a, seed_sd) for a in accuracies])
