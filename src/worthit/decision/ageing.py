"""How a score changes with a classifier's age, at an equal number of labels (Luu et al., 2022)."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from worthit.replay.plan import Plan
from worthit.scores.gains import gain_row
from worthit.scores.results import Ageing
from worthit.scores.scoreboard import Scoreboard, aged
from worthit.stats.gain import Estimate, Measure, contrast

_FEWEST_CLASSIFIERS = 4

ByAge = dict[tuple[int, int], Measure]  # by the period of training, and of test


def ageing(plan: Plan, task: str, board: Scoreboard) -> Ageing | None:
    labels, ages = plan.ageing.get(task, (0, {}))
    grid: ByAge = {}
    for made, by_period in ages.items():
        for period in by_period:
            if period is None or (measure := board.measure(task, aged(made), period)) is None:
                return None
            grid[made.index, period.index] = measure
    if len(ages) < _FEWEST_CLASSIFIERS or (estimate := slope_of_age(grid)) is None:
        return None
    model = next(iter(next(iter(ages.values())).values())).version.model.name
    return Ageing(
        **gain_row(estimate).model_dump(), model=model, labels=labels, classifiers=len(ages)
    )


def slope_of_age(grid: ByAge) -> Estimate | None:
    """Ages are compared within a test period, so a hard period does not pass for decay.

    One training period may be luckier than another. A jackknife over them takes the place that
    seeds have in a gain's interval.
    """
    trained = sorted({made for made, _ in grid})
    slopes = []
    for left_out in trained:
        if weights := _weights([cell for cell in grid if cell[0] != left_out]):
            slopes.append(sum(weight * grid[cell].mean for cell, weight in weights.items()))
    if len(slopes) < len(trained):
        return None
    estimate = contrast([(weight, grid[cell]) for cell, weight in _weights(list(grid)).items()])
    variance = float((len(slopes) - 1) * np.var(slopes))
    return replace(estimate, seed_variance=variance, df=len(slopes) - 1)


def _weights(cells: list[tuple[int, int]]) -> dict[tuple[int, int], float]:
    """Of least squares, with a level for each test period."""
    trained: dict[int, list[int]] = {}
    for made, tested in cells:
        trained.setdefault(tested, []).append(made)
    older = {(made, tested): fmean(trained[tested]) - made for made, tested in cells}
    total = sum(age**2 for age in older.values())
    return {cell: age / total for cell, age in older.items()} if total else {}
