"""Which period is quoted for how a model fares."""

import math
from collections.abc import Mapping

from worthit.scores.rows import Fared
from worthit.study.periods import Period, Unit


def fared(
    scores: Mapping[int, float], rows: Mapping[int, int], weights: Mapping[int, float], unit: Unit
) -> Fared | None:
    """Quote the last period that weighs in full, or a later, smaller one that is clearly worse."""
    full = max((period for period in scores if weights[period] == 1), default=None)
    for period in sorted(scores, reverse=True):
        name, score = str(Period(unit, period)), scores[period]
        if period == full:
            return Fared(period=name, score=score)
        # Agresti and Coull's interval for a share of rows.
        count = rows[period] + 4
        share = (max(0, score) * rows[period] / 100 + 2) / count
        half = 1.96 * math.sqrt(share * (1 - share) / count)
        low, high = max(0, 100 * (share - half)), min(100, 100 * (share + half))
        if full is None or high < scores[full]:
            return Fared(period=name, score=score, low=low, high=high)
    return None
