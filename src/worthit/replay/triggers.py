"""The jobs of an option that updates on a trigger.

Which version serves a period is known only from results. So each version that may still be in
service predicts it, and a new threshold trains nothing.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from worthit.policies.policy import Policy
from worthit.replay.versions import Keys, Replay, Served, Version
from worthit.study.periods import Period
from worthit.tasks.parts import Part


@dataclass(frozen=True)
class Check:
    """The contest at the end of a period, on the fresh labels that came in it."""

    labels: Part
    challenger: Keys
    predictions: dict[Keys, Served]  # on rows that hold those labels
    bought: dict[Period | None, int]  # so far, from each period that gave some of them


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
    came = {e.period: e.rows for e in update.labels if e.fresh and e.rows and e.came == period}
    if not came:
        return None
    labels = rows = next(iter(came.values()))
    if history.late:
        known = [part.index[part.column("known") == period.index] for part in came.values()]
        labels = rows = Part.of(labels.table, np.concatenate(known))
    elif history.scores_all:
        rows = history.scored[period]
    challenger = replay.version(eager, period, seed)
    rivals = {**possible, challenger.keys: challenger}
    where = f"fresh labels of {period}"
    served = {keys: replay.serve(version, rows, where) for keys, version in rivals.items()}
    return Check(labels, challenger.keys, served, {p: len(part) for p, part in came.items()})
