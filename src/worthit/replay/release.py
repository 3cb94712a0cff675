"""The version to put into real service, which is tested on nothing and so may read more."""

from dataclasses import replace

from worthit.policies.policy import Policy
from worthit.policies.term import Update
from worthit.replay.versions import Replay, Version
from worthit.tasks.logged import with_rivals


def release(
    replay: Replay, policy: Policy, seed: int, true_first: bool = False
) -> tuple[Version, Update]:
    """Return a version that is due now, whatever the cadence, and its update.

    Rows are still picked by the replay's classifiers. With `true_first`, a labeller's answer
    gives way to a true label.
    """
    history = with_rivals(replay.history, replay.history.rivals, true_first)
    dated = [p for p in (*history.labelled, *history.pool, history.train_until) if p]
    past = history.untested().in_hand(max(dated)) if dated else history
    update = policy.without("cadence", "trigger").update(past, seed)
    version = replay.train(replace(update, priors=None), f" under {policy}, for export", policy)
    if update.priors is not None:
        pool = replay.serve(version, history.pool[update.priors], f"pool of {update.priors}")
        version = replace(version, priors=pool.job)
    return version, update
