"""The model that is in service today, as a study's `[advice]` table describes it."""

from dataclasses import dataclass

from worthit.policies.parse import parse
from worthit.policies.policy import KEEP, Policy
from worthit.replay.choices import check_names
from worthit.replay.lineage import Catalogue, Model
from worthit.replay.study import Study, asked_for
from worthit.study.errors import InputError
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.spans import in_unit


@dataclass(frozen=True)
class InService:
    model: Model
    trained_with: Policy
    last_trained: Period
    assumed: bool


def in_service(study: Study, history: History, catalogue: Catalogue) -> InService:
    """Read the `[advice]` table for one task. Raises InputError where it does not fit the data."""
    entry, policy = study.advice, asked_for(study)[1] or KEEP
    assert entry is not None
    if entry.trained_with is not None:
        try:
            policy = parse(entry.trained_with, [*catalogue.models, *catalogue.lineages])
            check_names([policy], catalogue)
        except InputError as error:
            raise InputError(
                f"advice.trained_with: {error} Remove the key, or give --last-trained a period."
            ) from None
    periods = [period for period in (*history.labelled, *history.unlabelled) if period]
    last = history.now if history.late else max(history.measured or periods)
    if entry.last_trained is not None:
        last = in_unit(entry.last_trained, study.period, "last_trained", last=True)
        if entry.last_trained.first(study.period) > max(periods):
            raise InputError(
                f"last_trained = {entry.last_trained} is after the data, which ends in "
                f"{max(periods)}. Give --last-trained the last period whose labels your model "
                "learnt from, or add the newer rows."
            )
    model = catalogue.models[policy.model] if policy.model else catalogue.baseline
    if not any(each.entry.runs and each.traits.trainable for each in catalogue.models.values()):
        raise InputError(
            '[advice] needs a model that can be retrained. Add one with name = "linear" and '
            'learner = "linear".'
        )
    return InService(
        model, policy, min(last, max(periods)), entry.assumed or not entry.last_trained
    )
