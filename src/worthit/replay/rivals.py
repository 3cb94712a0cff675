"""The models that come as a column of answers beside the baseline: rivals and labellers."""

from collections.abc import Sequence

from worthit.replay.study import Study, asked_for
from worthit.study.errors import InputError, suggestion
from worthit.tasks.history import History
from worthit.tasks.logged import answered_by

FEWEST_ANSWERS = 50  # on labelled rows, to judge a rival by


def only_label(study: Study) -> set[str]:
    """Return the models that some option takes as a labeller, and none serves with."""
    listed, current = asked_for(study)
    policies = [*(listed or ()), *filter(None, [current])]
    return {p.labeller for p in policies if p.labeller} - {p.model for p in policies}


def check_rivals(study: Study, tasks: Sequence[History]) -> None:
    """Refuse a price for no model, a labeller without answers, and a rival with too few."""
    names = [model.name for model in study.models]
    for name in study.prices.predictions.keys() - names:
        raise InputError(
            f"prices.predictions (--price prediction:{name}): the study has no model {name!r}. "
            + suggestion(name, names)
        )
    listed, current = asked_for(study)
    labellers = {p.labeller for p in (*(listed or ()), current) if p and p.labeller}
    for task in (task for task in tasks if task.replayed):
        for name in labellers:
            check_labeller(name, task)
        for name in task.rivals.keys() - only_label(study):
            parts = {period: task.scored[period] for period in task.replayed}
            count = sum(map(len, answered_by(task, name, parts).values()))
            if count < min(FEWEST_ANSWERS, rows := sum(map(len, parts.values()))):
                raise InputError(
                    f"task {task.name!r}: the rival {name!r} answers {count:,} of the {rows:,} "
                    f"rows that are scored after {task.train_until}, which is too few to judge it "
                    f"on. It takes {FEWEST_ANSWERS}, and a few hundred recent ones are better. "
                    "Let it answer more labelled rows, or drop it with --forget rival."
                )


def check_labeller(name: str, task: History) -> None:
    if name not in task.rivals:
        raise InputError(
            f"labelled-by:{name} needs a model of that name with `predictions`, other than the "
            "baseline. --labeller COLUMN adds one."
        )
    if not task.given[name]:
        raise InputError(
            f"task {task.name!r}: the labeller {name!r} gives a label to 0 of the "
            f"{sum(map(len, task.pool.values())):,} rows after {task.train_until}. Let it answer "
            "some rows of each later period, or drop it with --forget labeller."
        )
