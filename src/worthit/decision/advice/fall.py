"""Whether the score of the model in service has just fallen, further than it usually moves."""

import math
from itertools import pairwise, takewhile
from statistics import fmean

from worthit.decision.advice.evidence import Service, noise_of
from worthit.decision.advice.forecast import Forecast
from worthit.scores.advice import Fall
from worthit.scores.rows import Fared

_LATELY = 3  # periods
_FEWEST_BEFORE, _MOST_BEFORE = 3, 12  # periods that show how far the score usually moves
_SUDDEN = 3  # times that far


def sudden_fall(forecast: Forecast, service: Service) -> Fall | None:
    """Return the fall of the model in service, or of the fresh fits before its time."""
    evidence = forecast.evidence
    earlier = forecast.fresh(service.model) if service.model in evidence.tracks else {}
    earlier = {period: x for period, x in earlier.items() if period <= service.last_trained}
    scores = earlier | forecast.scores_of(service)
    # Across periods that it was not scored on, slow ageing would pass for a sudden fall.
    periods = sorted(takewhile(lambda period: period in scores, sorted(evidence.scored)[::-1]))
    at = first_fall([scores[p] for p in periods], [evidence.scored[p] for p in periods])
    if at is None:
        return None
    before, after = (
        Fared(period=evidence.name(period), score=scores[period])
        for period in periods[at - 1 : at + 1]
    )
    return Fall(before=before, after=after)


def first_fall(scores: list[float], rows: list[int]) -> int | None:
    """Return the place from which the latest scores all lie well under the two before it."""
    for at in range(max(_FEWEST_BEFORE, len(scores) - _LATELY), len(scores)):
        steps = pairwise(scores[:at][-_MOST_BEFORE:])
        usual = math.sqrt(fmean((after - before) ** 2 for before, after in steps))
        sampling = math.hypot(noise_of(rows[at - 1]), noise_of(rows[at]))
        if min(scores[at - 2 : at]) - max(scores[at:]) > _SUDDEN * max(usual, sampling):
            return at
    return None
