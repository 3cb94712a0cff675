"""Checks on the advice, in words: the latest periods, the backtest, the cause, the outlook."""

import math

from worthit.report import money
from worthit.report.lookup import Lookup, featured, is_priced, named, other_plan, updates
from worthit.report.options import instruction
from worthit.report.units import amount, change, count, direction, points, span, when
from worthit.scores.results import Ageing, Decision, Gain, OptionRow, Outlook


def ahead(decision: Decision, lookup: Lookup) -> str | None:
    """Where the latest gains and a routine's costs favour another option than the whole replay."""
    if (found := other_plan(decision)) is None:
        return None
    holds, unit = f"the gains of {span(found.periods)} hold", lookup.unit
    advised = money.cash(found.recommended_net, decision)
    if found.option == "keep":
        return (
            f"The advice above may have stopped paying: if {holds}, it nets {advised} a {unit} as "
            f"a routine. This is a projection with no interval, so ask again next {unit}."
        )
    rival = "" if decision.recommended == "keep" else f", against {advised} for the advice above"
    option = named(decision, found.option)
    past = money.cash((option and option.net) or 0, decision)
    return (
        f"From now on it may pay{' more' * bool(rival)} to "
        f"{instruction(found.option, decision, lookup)} ({found.option}). If {holds}, that nets "
        f"about {money.cash(found.net, decision)} a {unit} as a routine{rival}. But over the whole "
        f"replay, which began with a newer model, it netted {past} a {unit}, and a projection has "
        "no interval: take it as a reason for a trial."
    )


def once(decision: Decision, lookup: Lookup) -> str | None:
    """The options pay for their labels, but those in the file are paid for already."""
    if (found := decision.once) is None:
        return None
    task, unit = lookup.tasks[decision.task], lookup.unit
    model = lookup.policy(found.option).model
    step = f'Replacing "{lookup.baseline.name}" with "{model}", trained' if model else "Retraining"
    labels = "sampled labels" if task.rows_per_period else "labels"
    wait = count(max(1, math.ceil(found.cost / found.benefit)), unit)
    cost, benefit = (money.cash(each, decision) for each in (found.cost, found.benefit))
    return (
        f"{'A single update may pay too. ' * (decision.recommended != 'keep')}{step} once on all "
        f"the {labels} already in your file (export --option {found.option}){',' * bool(model)} "
        f"costs {cost} and no new label. In {span(found.periods)}, such a model earned {benefit} "
        f"a {unit} more than the one left alone since {when(task.train_until)}. That repays it "
        f"within {wait}, if yours is as old and the lead lasts."
    )


def lately(decision: Decision, lookup: Lookup) -> str | None:
    """Where the latest periods and the mean point different ways."""
    best = featured(decision)
    rivals = [o for o in updates(decision) if o.recent and (o.recent.low or 0) > decision.min_gain]
    for option in filter(None, [best, *(rivals if decision.recommended == "keep" else [])]):
        mean, late = _margins(option, decision)
        if mean is None or late is None or option.recent is None or (mean > 0) == (late > 0):
            continue
        if late > 0 and option.beats_guessing is False:
            continue
        figures = f"scored {change(option.recent)}, against {amount(option)} on average"
        if is_priced(decision):
            figures = (
                f"netted {money.cash(late, decision)} a {lookup.unit}, against "
                f"{money.cash(mean, decision)} on average, and scored {change(option.recent)}"
            )
        hint = "Updating may be starting to pay" if late > 0 else "The gain may be fading"
        return (
            f"The latest {lookup.unit}s point the other way: in {span(decision.recent_periods)}, "
            f"{option.name} {figures}. {hint}, so ask again next {lookup.unit}."
        )
    return None


def _margins(option: OptionRow, decision: Decision) -> tuple[float | None, float | None]:
    """How far it is over its bar: on average, and of late."""
    if is_priced(decision):
        return option.net, option.recent_net
    if option.gain is None or option.recent is None or option.recent.gain is None:
        return None, None
    return option.gain - option.bar, option.recent.gain - option.bar


def backtest(decision: Decision, lookup: Lookup) -> str | None:
    test = decision.backtest
    if test is None or test.gain is None:
        return None
    priced, later = test.net is not None, span(test.periods)
    last_seen = when(decision.periods[-len(test.periods) - 1])
    same = test.advised == decision.recommended
    said = "the same" if same else f"to {instruction(test.advised, decision, lookup)}"
    regret = f"{points(test.regret)} points"
    if priced:
        regret = f"{money.cash(test.regret, decision)} a {lookup.unit}"
    if test.advised == "keep":
        outcome = f"no update {'netted more' if priced else 'did better'}"
        if test.regret > 0:
            outcome = f"that fell {regret} short of the best option in hindsight ({test.best})"
        bad = test.regret > (0 if priced else decision.min_gain)
    else:
        earned = f"netted {money.cash(test.net or 0, decision)} a {lookup.unit} and " * priced
        gap = f"{regret} short of the best" if test.regret > 0 else "the best"
        outcome = f"following it {earned}scored {change(test)}: {gap} option in hindsight"
        bad = (test.gain if test.net is None else test.net) <= 0
    return (
        f"In a backtest on the data up to {last_seen}, the advice would have been {said}. "
        f"{'But afterwards' if bad else 'Afterwards'}, in {later}, {outcome}."
    )


def cause(decision: Decision, lookup: Lookup) -> str | None:
    """Whether fresh labels help because they are newer, or only because they are more."""
    drift = lookup.drift(decision.task)
    if drift is None or drift.ageing is None or drift.ageing.low is None:
        return None
    rate, ages = age_effect(drift.ageing, lookup), direction(drift.ageing) < 0
    gain = _gain_of_labels(decision, lookup)
    if gain is None:
        return f"Classifiers do age here: {rate}." if ages else None

    def explains_little(slope: Gain) -> bool:
        # By the middle of the judged periods, an update is at most this much younger than `keep`.
        younger = (len(decision.periods) + 1) / 2
        return slope.low is not None and -slope.low * younger < gain / 2

    if explains_little(drift.ageing):
        if ages:
            return f"Age is one cause, but more labels explain most of the gain: {rate}."
        return f"The cause is more labels, not age: {rate}."
    if ages:
        return f"Age is a cause of what updates gain: {rate}."
    # Few old labels make the test of ageing noisy, just where more labels matter most.
    fall = (drift.keep_before or 0) - (decision.options[0].score or 0)
    if explains_little(drift.slope) and fall < gain / 2:
        trend = change(drift.slope, f"points a {lookup.unit}")
        return (
            f"The cause looks like more labels, not age: left alone, the score moves by only "
            f"{trend}. The direct test of ageing is too noisy to confirm it."
        )
    return f"The data cannot tell whether new labels help by being newer or by being more: {rate}."


def _gain_of_labels(decision: Decision, lookup: Lookup) -> float | None:
    """Part of the gain of another model is the model's, and that part is neither age nor labels."""
    option = featured(decision)
    if option is None or direction(option) < 1:
        return None
    policy = lookup.policy(option.name)
    return option.gain if policy.buys_labels and not policy.model else None


def age_effect(ageing: Ageing, lookup: Lookup) -> str:
    who = "a classifier" if ageing.model == lookup.baseline.name else ageing.model
    return (
        f"with the number of labels held equal, each {lookup.unit} of age changes {who}'s score "
        f"by {change(ageing)}"
    )


def outlook(row: Outlook) -> str:
    """An estimate is never given without the error that it made in the past."""
    opening = f"In {when(row.period)}, {count(row.rows, 'text')} have too few labels to score."
    needed = f"{count(row.labels_needed, 'random label')} would tell within 5 points"
    if row.estimate is None or row.error is None:
        return f"{opening} Their accuracy cannot be estimated without labels; {needed}."
    last = "" if row.last_accuracy is None else f" (last measured: {row.last_accuracy:.0f}%)"
    return (
        f"{opening} The accuracy of {row.option} there is estimated at {row.estimate:.0f}%{last}, "
        f"by a method that has missed by up to {points(row.error)} points; {needed}."
    )
