"""The replay's verdict on a dated task: how the model fared, what paid, and what did not."""

from collections.abc import Iterator
from dataclasses import dataclass

from worthit.report.answer import money
from worthit.report.answer.options import (
    cost,
    how_to_know,
    instruction,
    named_action,
    only_continuous,
    only_switch,
)
from worthit.report.lookup import Lookup, left_alone
from worthit.report.units import change, count, listing, points, sentence, span, when
from worthit.scores.results import Decision, Findings, OptionRow, Outlook
from worthit.tasks.history import THIN_ROWS

RUN_IT = "Run the study to fill in what is missing."
_VERDICTS = {
    "worth it": "is worth it too",
    "not worth it": "is not worth it",
    "inconclusive": "is inconclusive",
}


@dataclass(frozen=True)
class Paragraph:
    """The text stands without its topic, which labels it in the margin of the page."""

    text: str
    topic: str = ""
    stressed: bool = False  # it is the thing to do
    aside: bool = False  # it qualifies the advice, and the page sets it smaller


def dated(decision: Decision, lookup: Lookup) -> list[Paragraph]:
    found = [Paragraph(verdict(decision, lookup))]

    def add(
        topic: str, *sentences: str | None, stressed: bool = False, aside: bool = False
    ) -> None:
        if text := " ".join(filter(None, sentences)):
            found.append(Paragraph(text, topic, stressed, aside))

    doubtful = not decision.learnt or (decision.unlearnt and lookup.baseline.tuned)
    add("First", remedy(lookup) if doubtful else None)
    add("Model", subject(lookup), _fared(decision, lookup))
    option = decision.option(decision.featured)
    if decision.reason == "history":
        add("To know", _too_short(decision, lookup))
    elif decision.reason == "missing" or option is None:
        add("To know", RUN_IT)
    elif decision.learnt:
        order = sentence(instruction(decision.recommended, decision, lookup))
        if decision.reason in ("gain", "saving"):
            add("Do this", f"{order}.", stressed=True)
        add("Score", _figures(option, decision, lookup), the_bar(decision))
        add("Money", money.account(option, decision, lookup))
        if decision.reason == "evidence":
            add("To know", option.note, how_to_know(option, decision, lookup))
        add("Prices", money.assumptions(decision, lookup))
        add("Others", *_others(option, decision, lookup), aside=True)
    if decision.changed and decision.reason != "missing":
        was = decision.changed.was
        # An option that is gone may name a model that is gone, and then it cannot be read.
        was = f"to {instruction(was, decision, lookup)}" if decision.option(was) else was
        add("Changed", f"The last run's advice was {was}; {decision.changed.why}.")
    return found + closing(decision, lookup)


def closing(decision: Decision, lookup: Lookup, with_outlook: bool = True) -> list[Paragraph]:
    """Return the lines on periods without labels, and on a sample."""
    drift, task, found = lookup.drift(decision.task), lookup.tasks.get(decision.task), []
    if with_outlook and drift and drift.outlook:
        latest = max(reversed(drift.outlook), key=lambda row: row.rows >= THIN_ROWS)
        found.append(Paragraph(outlook(latest), "Outlook", aside=True))
    if task and task.rows_per_period:
        rows = f"{count(task.rows_per_period, 'row')} a {lookup.unit}"
        found.append(
            Paragraph(f"All of this rests on a sample of at most {rows}.", "Sample", aside=True)
        )
    return found


def verdict(decision: Decision, lookup: Lookup) -> str:
    if not decision.learnt and decision.reason != "missing":
        level = "" if decision.guessing is None else f", which scores {points(decision.guessing)}"
        return f"The task was not learnt: no option clearly beats guessing{level}."
    chosen = named_action(decision.recommended, lookup)
    updating = decision.recommended != "keep"
    stay = f"carry on with {chosen}" if updating else "keep the model as it is"
    now = named_action(decision.current or "keep", lookup)
    if decision.reason == "gain":
        if decision.current not in (None, "keep"):
            return f"Yes, a change is worth it: {chosen} clearly beats {now}."
        other = only_switch(decision.recommended, lookup)
        opening = "A different model is worth it" if other else "Yes, an update is worth it"
        return f"{opening}." if decision.periods else f"{opening}: the best buy is {chosen}."
    if decision.reason == "saving":
        if decision.is_priced:
            return f"You can spend less: {chosen} scores lower than {now}, but nets more."
        return f"You can spend less: {chosen} loses under {_minimum(decision)} against {now}."
    terms = money.terms(decision, lookup)
    if decision.reason == "finding":
        if updating:
            return f"No other option is better or safely cheaper: {stay}."
        return f"No update is worth it{terms}: {stay}."
    if decision.reason == "evidence":
        return f"There is too little evidence for a change{terms}, so {stay} for now."
    if decision.reason == "history":
        return f"More history is needed to tell, so {stay} for now."
    return f"There is no answer yet, with {unfinished(lookup.findings)}."


def unfinished(findings: Findings) -> str:
    jobs = findings.jobs
    counts = ((jobs.missing, "still to run"), (jobs.failed, "failed"))
    parts = [f"{count(number, 'job')} {state}" for number, state in counts if number]
    return " and ".join(parts) or "some results missing"


def first_step(lookup: Lookup) -> str:
    """Say what to try where the task was not learnt."""
    if lookup.baseline.tuned:
        return "try more epochs or another learning_rate"
    return "check that the labels follow from the text, and that the right columns were read"


def remedy(lookup: Lookup, where: str = "") -> str:
    cause = "the model often does no better than guessing"
    return f"Do not rely on this{where}: {cause}, so first {first_step(lookup)}."


def subject(lookup: Lookup) -> str:
    return f"This is about {lookup.baseline.about}."


def _fared(decision: Decision, lookup: Lookup) -> str | None:
    task, drift = lookup.tasks[decision.task], lookup.drift(decision.task)
    later = [
        f"{points(score)} in {when(period)}"
        for period, score in lookup.kept(decision).items()
        if period > (task.train_until or "")
    ]
    if not later:
        return None
    if fared := decision.fared:
        later[-1] = f"{points(fared.score)} in {when(fared.period)}"
        if fared.low is not None:
            later[-1] += (
                f" (few texts: 95% interval {points(fared.low)} to {points(fared.high or 0)})"
            )
    if drift and drift.keep_before is not None:
        later[:-1] = [f"{points(drift.keep_before)} on texts up to {when(task.train_until)}"]
    scores = " and ".join(dict.fromkeys([later[0], later[-1]]))
    who = "It" if lookup.baseline.logged else "Left alone, it"
    text = f"{who} scored {scores} ({lookup.metric(task.name)}, out of 100)."
    if lookup.baseline.logged and drift and drift.keep_before is not None:
        text += " The first figure flatters it if it was trained on those texts."
    if decision.learnt and decision.options[0].beats_guessing is False:
        text += " On the later texts it is not clearly better than guessing."
    return text


def _too_short(decision: Decision, lookup: Lookup) -> str:
    task = lookup.tasks.get(decision.task)
    until = f" ({task.train_until})" if task and task.train_until else ""
    return (
        f"An update can first make a difference two {lookup.unit}s after the training labels "
        f"end{until}, and the data stops before that. Add later {lookup.unit}s, or set an "
        "earlier train_until."
    )


def _minimum(decision: Decision) -> str:
    return count(decision.min_gain, "point")


def the_bar(decision: Decision) -> str | None:
    if decision.recommended != "keep" or decision.is_priced:
        return None
    if decision.reason == "evidence":
        return f"To be worth it, an update's whole interval must be above {_minimum(decision)}."
    if decision.reason != "finding":
        return None
    return f"To be worth it, an update had to gain at least {_minimum(decision)}."


def points_of(decision: Decision, lookup: Lookup) -> str:
    metric = lookup.metric(decision.task).removeprefix("average ")
    return "points" if metric == "score" else f"points of {metric}"


def introduce(option: OptionRow, decision: Decision, lookup: Lookup) -> str:
    """The featured option, as the subject of a sentence."""
    if option.name == decision.recommended and decision.reason != "missing":
        return "it"
    if option.name == decision.current:
        return "what you do now"
    best = {"finding": "the best update", "missing": "the best so far"}
    role = best.get(decision.reason, "the best update that is still open")
    return f"{role}, {named_action(option.name, lookup)},"


def _figures(option: OptionRow, decision: Decision, lookup: Lookup) -> str:
    where = f"{'From' if len(decision.periods) > 2 else 'In'} {span(decision.periods)}"
    who, kept = introduce(option, decision, lookup), left_alone(option)
    if who == "it":
        who = f"that ({option.name})"
    rival = "your logged model" if lookup.baseline.logged else "the model left alone"
    outcome = by_errors(option, decision, rival)
    if outcome is None:
        scores = f"against {rival}"
        if option.score is not None and kept is not None:
            scores = f"{points(option.score)} against {points(kept)} for {rival}"
        outcome = f"scored {scores}: {change(option, points_of(decision, lookup))}"
    return f"{where}, {who} {outcome}, for {cost(option, lookup)}."


def by_errors(option: OptionRow, decision: Decision, rival: str) -> str | None:
    """Say how an option did by what the money follows, where errors are priced."""
    keep = decision.options[0]
    if decision.mean_error is not None and option.loss is not None and keep.loss is not None:
        ours, theirs = (money.cash(100 * loss, decision) for loss in (option.loss, keep.loss))
        return f"lost {ours} in {money.losses(decision)} on 100 texts, against {theirs} for {rival}"
    if decision.by_accuracy and option.accuracy and (before := decision.keep_accuracy) is not None:
        after = points(before + (option.accuracy.gain or 0))
        return (
            f"was right on {after}% of texts, against {points(before)}% for {rival}: "
            f"{change(option.accuracy, 'points of accuracy')}"
        )
    return None


def _others(best: OptionRow, decision: Decision, lookup: Lookup) -> Iterator[str]:
    cheapest = decision.option(decision.cheapest)
    if cheapest and cheapest.name not in (decision.recommended, best.name):
        brings = change(cheapest)
        if cheapest.net is not None:
            brings = f"it nets {money.net(cheapest, decision, lookup)}"
        order = instruction(cheapest.name, decision, lookup)
        yield f"The cheapest option that is worth it is to {order}: {brings}."
    others = [o for o in decision.updates if o.gain is not None and o != best]
    chains = [option for option in others if only_continuous(option, lookup)][:1]
    for chain in chains:
        yield (
            f"Continuous training ({chain.name}) {_VERDICTS[chain.verdict]}: "
            f"{change(chain)}, for {cost(chain, lookup)}."
        )
        if (once := chain.against_adapt_once) and chain.verdict == "not worth it" and chain.note:
            yield f"Against adapting once, it scored {change(once)}."
    for state, opening in (("not worth it", "Not worth it"), ("inconclusive", "Inconclusive")):
        listed = [o for o in others if o not in chains and o.name != decision.current]
        names = [o.name for o in listed if (o.against_current or o.verdict) == state]
        against = ", against what you do now" * (decision.current not in (None, "keep"))
        if len(names) == len(others) > 3:
            yield f"Over the whole replay, all {len(names)} other options are {state}{against}."
        elif names:
            yield f"{opening}{against}: {listing(names, 3)}."
    if lead := _linear_lead(decision, lookup):
        margin = (
            ""
            if lead is best or (lead is cheapest and not decision.is_priced)
            else f" by {change(lead)}"
        )
        yield f'A plain linear model, with no new labels, beats "{lookup.baseline.name}"{margin}.'
        if not lookup.baseline.trainable:
            until = when(lookup.tasks[decision.task].train_until)
            yield (
                f"It learnt from your file's labels up to {until}: if yours learnt from older or "
                "other ones, retraining it on these may gain as much."
            )


def _linear_lead(decision: Decision, lookup: Lookup) -> OptionRow | None:
    """Return the switch to worthit's own model, if that clearly beats the user's."""
    switches = [option for option in decision.updates if only_switch(option.name, lookup)]
    own = [o for o in switches if lookup.models[str(lookup.policy(o.name).model)].stand_in]
    return None if lookup.baseline.stand_in else next((o for o in own if o.direction > 0), None)


def outlook(row: Outlook) -> str:
    """Word a period's outlook. An estimate always comes with its worst past error."""
    opening = f"In {when(row.period)}, {count(row.rows, 'text')} have too few labels to score."
    needed = f"{count(row.labels_needed, 'random label')} would tell within 5 points"
    if row.estimate is None or row.error is None:
        return f"{opening} Their accuracy cannot be estimated without labels; {needed}."
    last = "" if row.last_accuracy is None else f" (last measured: {row.last_accuracy:.0f}%)"
    return (
        f"{opening} The model's accuracy there is estimated at {row.estimate:.0f}%{last}, "
        f"by a method that has missed by up to {points(row.error)} points; {needed}."
    )
