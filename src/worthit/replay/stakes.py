"""A study's prices of errors, matched to its tasks' labels."""

from collections.abc import Sequence
from statistics import fmean

from worthit.files.labels import family
from worthit.stats.label_sets import (
    split,
)
from worthit.stats.stakes import Stakes
from worthit.study.entries import Prices
from worthit.study.errors import InputError, suggestion
from worthit.study.words import quoted
from worthit.tasks.history import History


def stakes_of(prices: Prices, task: History) -> Stakes | None:
    """Return None where errors have no price. A label may be priced in any of its spellings."""
    if prices.error is None and not prices.errors:
        return None
    given = {family(label): price for label, price in prices.errors.items()}
    error = max(given.values()) if prices.error is None else prices.error
    own = {label: given[family(label)] for label in task.labels if family(label) in given}
    return Stakes(error, {k: v for k, v in own.items() if v != error}, prices.review)


def check_prices(prices: Prices, tasks: Sequence[History]) -> None:
    """Refuse a price for a label that no row has, and a label whose errors have no price."""
    if not prices.errors:
        return
    if several := [task.name for task in tasks if task.separator]:
        raise InputError(
            f"prices.errors (--price error:{min(prices.errors)}) prices a row by its one true "
            f"label, and task {several[0]!r} has `multi_label`. Use `error`, which prices each "
            "label that is missed or wrongly given."
        )
    labels = {family(label): label for task in tasks for label in task.labels}
    priced: dict[str, str] = {}
    for label in prices.errors:
        if family(label) not in labels:
            raise InputError(
                f"prices.errors (--price error:{label}): no row has the label {label!r}. "
                + suggestion(label, sorted(labels.values()))
            )
        if (other := priced.setdefault(family(label), label)) != label:
            raise InputError(
                f"prices.errors: {other!r} and {label!r} are one label. Drop one of them, as "
                f"--forget price:error:{other} does."
            )
    if prices.error is None and (rest := [labels[each] for each in labels if each not in priced]):
        raise InputError(
            f"An error on a row of {quoted(rest)} has no price. Set `error` (--price error=X) "
            "for the labels that have none of their own."
        )


def mean_error(prices: Prices, tasks: Sequence[History]) -> float | None:
    """Return what a wrong answer on a mean training row costs, which is 100 points of loss.

    A wrong set misses all of a row's labels, and gives as many others.
    """
    if not (prices.errors or any(task.separator for task in tasks)):
        return prices.error
    each = [
        price * (max(1, 2 * len(split(cell, task.separator))) if task.separator else 1)
        for task in tasks
        if (stakes := stakes_of(prices, task))
        for part in task.old(task.train)
        for cell, price in zip(part.labels, stakes.of(part.labels), strict=True)
    ]
    return (fmean(each) or max(prices.errors.values(), default=0)) if each else prices.error
