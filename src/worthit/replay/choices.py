"""Which options, rivals and labellers a decision weighs, and on which periods."""

from collections.abc import Sequence
from dataclasses import dataclass

from worthit.policies.policy import KEEP, Policy, usual_policies
from worthit.replay.learners import Learners
from worthit.replay.lineage import Catalogue
from worthit.replay.study import Study, asked_for
from worthit.study.errors import InputError, suggestion
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.logged import answered_by

FEWEST_ANSWERS = 50  # on labelled rows, to judge a rival by


@dataclass(frozen=True)
class Choices:
    """What one dated task's decision covers."""

    policies: list[Policy]  # `keep` first
    yardsticks: list[Policy]  # not judged, but needed to judge the others
    served: list[Period]
    judged: list[Period]
    warnings: list[str]

    @property
    def weighed(self) -> list[Policy]:
        return [*self.policies, *self.yardsticks]


def check_names(policies: list[Policy], catalogue: Catalogue) -> None:
    for policy in policies:
        for name, known, what in [
            (policy.model, list(catalogue.models), "model"),
            (policy.labeller, list(catalogue.models), "model"),
            (policy.lineage, list(catalogue.lineages), "chain"),
        ]:
            if name is not None and name not in known:
                hint = suggestion(name, known) if known else "The study has no [[chains]]."
                raise InputError(f"decision: in {str(policy)!r}, there is no such {what}. {hint}")


def choices_of(
    history: History,
    listed: list[Policy] | None,
    current: Policy | None,
    catalogue: Catalogue,
    learners: Learners,
) -> Choices:
    until, baseline = history.train_until, catalogue.baseline
    assert until is not None
    notes = []
    later = history.replayed
    served = [period for period in later if baseline.can_serve(period)]
    if served != later:
        notes.append(
            f"the baseline {baseline.name} has seen text until {baseline.seen(until.unit)}, so "
            "only later periods are replayed."
        )
    if not later:
        notes.append("no period follows `train_until`, so its overall score is of the old ones.")
    if listed is None:
        chains = [name for name, lineage in catalogue.lineages.items() if not lineage.control_of]
        others = [m for m in catalogue.outside_lineages if m is not baseline and m.entry.runs]
        listed = []
        for policy in usual_policies(chains, [model.name for model in others]):
            if learners.obstacle(policy) is None:
                listed.append(policy)
            elif policy.buys_labels and (other := learners.stand_in(policy)):
                listed.append(policy.on(other))

    # What retrains first does so at the end of the period after `train_until`.
    judged = [period for period in served if period >= until + 2]
    policies = []
    for policy in dict.fromkeys([KEEP, *listed, *filter(None, [current])]):
        if cause := learners.obstacle(policy):
            raise InputError(f"decision: {policy} cannot be followed: {cause}.")
        if (obstacle := _obstacle(policy, until, judged or served, catalogue)) is None:
            policies.append(policy)
        elif policy == current:
            raise InputError(f"decision.current: {policy} cannot serve {history.name}: {obstacle}.")
        else:
            notes.append(f"{policy} is no option: {obstacle}.")
    once = [policy for policy in policies[1:] if not policy.retrains]
    if once and once == policies[1:]:
        switched = [catalogue.models[policy.model] for policy in once if policy.model]
        judged = [period for period in served if all(m.can_serve(period) for m in switched)]
    if not judged:
        notes.append(
            f"more history is needed for a verdict. What retrains cannot differ from `keep` before "
            f"{until + 2}, and there is no period to test from then on. Add newer data, choose an "
            "earlier `train_until`, or a shorter `period`."
            + (
                f" {once[0]} can be judged now, if no such option is listed."
                if once and served
                else ""
            )
        )
    yardsticks = dict.fromkeys(policy.yardstick for policy in policies)
    notes += _shortfalls(history, policies, judged[-1], catalogue) if judged else []
    return Choices(
        policies,
        [policy for policy in yardsticks if policy and policy not in policies],
        served,
        judged,
        [f"Task {history.name!r}: {note}" for note in notes],
    )


def _obstacle(
    policy: Policy, until: Period, periods: list[Period], catalogue: Catalogue
) -> str | None:
    if policy.model is not None:
        model = catalogue.models[policy.model]
        if model is catalogue.baseline and not policy.retrains:
            return "that is the baseline"
        if periods and not model.can_serve(periods[0]):
            return f"it has seen text until {model.seen(until.unit)}, so cannot serve {periods[0]}"
        return None if model.entry.runs else "the model has no `source`"
    if policy.lineage is not None:
        lineage = catalogue.lineages[policy.lineage]
        if lineage.at(until) is None:
            return f"its first checkpoint has seen text from after train_until ({until})"
        return None if all(m.entry.runs for m in lineage.models) else "a checkpoint has no `source`"
    return None


def _shortfalls(
    history: History, policies: list[Policy], last: Period, catalogue: Catalogue
) -> list[str]:
    notes = []
    sizes = {period: len(part) for period, part in history.before(last).fresh.items()}
    for count in dict.fromkeys(policy.budget for policy in policies if policy.budget):
        if few := {period: size for period, size in sizes.items() if size < count}:
            fewest = min(few, key=few.__getitem__)
            notes.append(
                f"{len(few)} period(s) have fewer than {count} training labels ({fewest} has "
                f"{few[fewest]}). fresh-labels:{count} takes all of them there, and counts those."
            )
    assert history.train_until is not None
    for policy in policies:
        if policy.cadence > 1 and (due := history.train_until + policy.cadence) >= last:
            notes.append(
                f"{policy} first updates at the end of {due}, too late to be scored. Its verdict "
                "says nothing of that cadence."
            )
    for name in dict.fromkeys(str(policy.lineage) for policy in policies if policy.yardstick):
        newest = catalogue.lineages[name].models[-1]
        if (seen := newest.seen(last.unit)) and seen + 1 < last:
            notes.append(f"{name} ends at {seen}, so {newest.name} serves every period after it.")
    return notes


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
