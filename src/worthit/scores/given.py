"""Scores and comparisons of predictions that were made elsewhere."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from worthit.files.labels import read_labels, read_seeds, unify
from worthit.stats.compare import Comparison, compare_labels
from worthit.stats.metrics import Metric
from worthit.stats.target import Target
from worthit.study.errors import InputError
from worthit.tasks.presets import tweeteval_predictions

Named = dict[str, list[str]]  # labels, by the name that an error would give them


@dataclass(frozen=True)
class Scored:
    score: float
    tasks: dict[str, float] | None
    warnings: list[str]


def compare_values(
    gold: Iterable[Any], baseline: Iterable[Any], candidate: Iterable[Any], metric: str
) -> Comparison:
    sides = _seeds(baseline, "baseline"), _seeds(candidate, "candidate")
    return _compare({"gold": _labels(gold, "gold")}, *sides, metric)


def compare_files(
    gold: Path, baseline: Path, candidate: Path, metric: str, encoding: str | None
) -> Comparison:
    def side(path: Path) -> Named:
        folder = path if path.is_dir() else path.parent
        return {str(folder / name): labels for name, labels in read_seeds(path, encoding).items()}

    return _compare(
        {str(gold): read_labels(gold, encoding)}, side(baseline), side(candidate), metric
    )


def score_files(gold: Path, predictions: Path, metric: str, encoding: str | None) -> Scored:
    if gold.is_dir():
        return _score_tweeteval(gold, predictions, metric)
    truth, made = ({str(path): read_labels(path, encoding)} for path in (gold, predictions))
    true, [[said]] = _aligned(truth, made)
    return Scored(_score(true, said, _own_metric(metric, true)), None, [])


def _labels(values: Iterable[Any], name: str) -> list[str]:
    listed = values.tolist() if hasattr(values, "tolist") else list(values)
    for position, value in enumerate(listed):
        missing = value is None or str(value) in ("nan", "<NA>")
        if not isinstance(value, str) and (missing or np.ndim(value)):
            raise InputError(f"{name}: item {position} is {value!r}, which is not a label.")
    return [str(value) for value in listed]


def _seeds(side: Iterable[Any], name: str) -> Named:
    rows = list(side.to_numpy() if hasattr(side, "to_numpy") else side)
    if not rows or np.ndim(rows[0]) == 0:
        return {name: _labels(rows, name)}
    return {f"{name}[{i}]": _labels(row, f"{name}[{i}]") for i, row in enumerate(rows)}


def _aligned(gold: Named, *sides: Named) -> tuple[list[str], list[list[list[str]]]]:
    """Return the labels under one spelling each, or refuse sides that do not belong together."""
    [(gold_name, true)] = gold.items()
    if not true:
        raise InputError(f"{gold_name} holds no labels.")
    names = unify(chain(true, *(labels for side in sides for labels in side.values())))
    known = {names[label] for label in true}
    for name, labels in chain.from_iterable(side.items() for side in sides):
        if len(labels) != len(true):
            raise InputError(
                f"{name} has {len(labels)} predictions, but {gold_name} has {len(true)} labels. "
                "Give one prediction for each label, in the same order."
            )
        if not known & {names[label] for label in labels}:
            raise InputError(
                f"{name} has no label in common with {gold_name}: it says {labels[0][:60]!r} where "
                f"the gold says {true[0][:60]!r}. Use the same names in both."
            )
    renamed = [[[names[label] for label in seed] for seed in side.values()] for side in sides]
    return [names[label] for label in true], renamed


def _own_metric(metric: str, gold: list[str]) -> str:
    if metric == "official":
        raise InputError("Only TweetEval's folders have an official metric. Name another --metric.")
    kind, _, label = metric.partition(":")
    return f"f1:{unify([*gold, label])[label]}" if kind == "f1" and label else metric


def _compare(gold: Named, baseline: Named, candidate: Named, metric: str) -> Comparison:
    true, (before, after) = _aligned(gold, baseline, candidate)
    return compare_labels(true, before, after, _own_metric(metric, true))


def _score(gold: Sequence[str], predicted: Sequence[str], metric: str) -> float:
    labels = sorted({*gold, *predicted})
    true = Target(labels).encode(gold)
    return Metric.of(metric, labels, true).score(true, Target(labels).encode(predicted))


def _score_tweeteval(gold: Path, predictions: Path, metric: str) -> Scored:
    found = tweeteval_predictions(gold, predictions)
    families = defaultdict(list)
    for task in found.tasks:
        families[task.name.partition("/")[0]].append(task)
    scores = {}
    for name, tasks in families.items():
        own = tasks[0].official if metric == "official" else metric
        pairs = [(task.gold, task.predicted) for task in tasks]
        if own.startswith("pooled-"):
            pairs = [([g for t in tasks for g in t.gold], [p for t in tasks for p in t.predicted])]
        scores[name] = fmean(_score(true, said, own) for true, said in pairs)
    skipped = [f"There are no predictions for {task}, so it is left out." for task in found.skipped]
    return Scored(fmean(scores.values()), scores, skipped)
