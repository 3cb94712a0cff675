"""The jobs of the outlook: predictions on the last periods, which have too few labels to score."""

import numpy as np

from worthit.policies.policy import KEEP, Policy
from worthit.replay.versions import Replay, Served, Version
from worthit.study.periods import Period
from worthit.tasks.parts import Part

Watched = tuple[Policy, dict[Period, Served | None]]  # the option in use, and its predictions


def closing_jobs(replay: Replay, current: Policy | None, seed: int) -> Watched:
    # What a trigger has in service follows from labels, which these periods lack.
    policy = current if current is not None and current.trigger is None else KEEP
    history = replay.history
    return policy, {
        p: serve_unlabelled(
            replay, replay.version(policy, p, seed), history.pool[p], f"pool of {p}"
        )
        for p in history.closing
    }


def serve_unlabelled(replay: Replay, version: Version, rows: Part, where: str) -> Served | None:
    """A logged model answers only the rows that it was logged for, which may be none."""
    shown = version.fit.learner.shown(rows)
    if shown.labelled:
        rows = rows.where(np.array([answer is not None for answer in shown.labels]))
    return replay.serve(version, rows, where) if rows else None
