"""The jobs of an option that updates on a trigger.

Which version serves a period is known only from results. So each version that may still be in
service predicts it, and a new threshold trains nothing.
"""

from dataclasses import dataclass
from itertools import pairwise

from worthit.policies.policy import Policy
from worthit.replay.versions import Keys, Replay, Served, Version
from worthit.study.periods import Period
from worthit.tasks.parts import Part


@dataclass(frozen=True)
class Check:
    """The contest at the end of a period, on its fresh labels."""

    labels: Part
    challenger: Keys
    predictions: dict[Keys, Served]  # on rows that hold those labels


@dataclass(frozen=True)
class Turn:
    latest: Keys  # what serves if the last check called for an update
    served: dict[Keys, Served]  # the oldest first
    check: Check | None


def turns(replay: Replay, policy: Policy, periods: list[Period], seed: int) -> dict[Period, Turn]:
    history, found = replay.history, {}
    assert history.train_until is not None
    first = replay.version(policy, history.train_until + 1, seed)
    possible = {first.keys: first}
    for period, following in pairwise([*periods, None]):
        assert period is not None
        latest = replay.version(policy, period, seed)
        possible[latest.keys] = latest
        rows = history.scored[period]
        served = {keys: replay.serve(v, rows, f"test of {period}") for keys, v in possible.items()}
        check = None
        if following and replay.version(policy, following, seed).keys != latest.keys:
            check = _check(replay, policy, period, seed, possible)
        found[period] = Turn(latest.keys, served, check)
    return found


def _check(
    replay: Replay, policy: Policy, period: Period, seed: int, possible: dict[Keys, Version]
) -> Check | None:
    eager, history = policy.without("cadence"), replay.history
    update = eager.update(history.before(period + 1), seed)
    labels = next((each.rows for each in update.labels if each.period == period), None)
    if labels is None:
        return None
    challenger = replay.version(eager, period, seed)
    rows = history.scored[period] if history.scores_all else labels
    rivals = {**possible, challenger.keys: challenger}
    where = f"fresh labels of {period}"
    return Check(
        labels, challenger.keys, {k: replay.serve(v, rows, where) for k, v in rivals.items()}
    )
