"""Checks on the advice, in words: the latest periods, the backtest, the cause, the outlook."""

from worthit.report import money
from worthit.report.lookup import Lookup, featured, is_priced, updates
from worthit.report.options import instruction
from worthit.report.units import amount, change, count, direction, points, span, when
from worthit.scores.results import Ageing, Decision, OptionRow, Outlook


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
    first = count(len(decision.periods) - len(test.periods), lookup.unit)
    same = test.advised == decision.recommended
    said = "the same" if same else f"to {instruction(test.advised, decision, lookup)}"
    regret = f"{points(test.regret)} points"
    if priced:
        regret = f"{money.cash(test.regret, decision)} a {lookup.unit}"
    if test.advised == "keep":
        outcome = f"in {later} no update did better"
        if test.regret > 0:
            outcome = f"in {later} that fell {regret} short of the best in hindsight ({test.best})"
        bad = test.regret > (0 if priced else decision.min_gain)
    else:
        earned = f"netted {money.cash(test.net or 0, decision)} a {lookup.unit} and " * priced
        gap = f"{regret} short of the best" if test.regret > 0 else "the best of all options"
        outcome = f"in {later} it {earned}scored {change(test)}, {gap} in hindsight"
        bad = (test.gain if test.net is None else test.net) <= 0
    return (
        f"In a backtest, the advice after the first {first} would have been {said}"
        f"{'; but' if bad else ';'} {outcome}."
    )


def cause(decision: Decision, lookup: Lookup) -> str | None:
    """Whether fresh labels help because they are newer, or only because they are more."""
    drift = lookup.drift(decision.task)
    ageing = drift.ageing if drift else None
    if ageing is None or ageing.low is None:
        return None
    rate = age_effect(ageing, lookup)
    option = featured(decision)
    policy = lookup.policy(option.name) if option else None
    helped = option and policy and policy.buys_labels and direction(option) > 0
    # Part of the gain of another model is the model's, and that part is neither.
    gain = option.gain if option and helped and policy and not policy.model else None
    # By the middle of the judged periods, an update is at most this much younger than `keep`.
    at_most = max(0, -ageing.low) * (len(decision.periods) + 1) / 2
    small = gain is not None and at_most < gain / 2
    if direction(ageing) < 0:
        opening = "Age is a cause of what updates gain" if gain else "Classifiers do age here"
        opening = "Age is one cause, but more labels explain most of the gain" if small else opening
        return f"{opening}: {rate}."
    if small:
        return f"The cause is more labels, not age: {rate}."
    return (
        f"The data cannot tell whether the cause is age or more labels: {rate}." if gain else None
    )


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
