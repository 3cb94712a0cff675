"""`compare`, for predictions that were made elsewhere."""

from collections.abc import Iterable
from typing import Any

from worthit.scores.given import compare_values
from worthit.stats.compare import Comparison


def compare(
    gold: Iterable[Any], baseline: Iterable[Any], candidate: Iterable[Any], metric: str = "macro-f1"
) -> Comparison:
    """Test whether `candidate` beats `baseline`.

    `gold` holds n labels. Each side holds n predictions for each of its seeds, or just n for one
    seed. Sides with as many seeds are paired in order. The result has `gain`, `low` and `high` in
    points, `p`, `p_boostsa` and `warnings`.

    Example:
        >>> import worthit
        >>> gold = ["spam", "ham"] * 50
        >>> worthit.compare(gold, ["ham"] * 100, gold, metric="accuracy").gain
        50.0
    """
    return compare_values(gold, baseline, candidate, metric)
