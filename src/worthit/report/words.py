"""The answer: the few sentences that open the report and end a run."""

from collections.abc import Iterator

from worthit.report.lookup import Lookup, updates
from worthit.report.options import (
    cost,
    named_action,
    only_continuous,
    only_switch,
    what_would_settle,
)
from worthit.report.units import (
    carbon,
    change,
    count,
    listing,
    points,
    possible,
    printable,
    span,
    when,
)
from worthit.scores.results import AVERAGE, Decision, Findings, LineageRow, OptionRow
from worthit.study.units import figure

_RUN_IT = "Run the study to fill in what is missing."
_NO_TASK = "To say whether that is worth it takes a labelled task, and this study has none."
_UNLEARNT = (
    "Do not rely on this{}: even on texts like its training data, the model often does no better "
    "than guessing the commonest label, so first try more epochs or another learning_rate."
)
_VERDICTS = {
    "worth it": "is worth it too",
    "not worth it": "is not worth it",
    "inconclusive": "is inconclusive",
}


def answer(findings: Findings) -> list[str]:
    """Two or three plain sentences, or one for each task where several are decided."""
    lookup = Lookup(findings)
    decisions = [decision for decision in findings.decisions if _has_a_choice(decision)]
    if not decisions:
        sentences = _without_a_choice(lookup)
    elif len(decisions) == 1:
        sentences = [_advice(decisions[0], findings), *_grounds(decisions[0], lookup)][:3]
    else:
        sentences = [_tally(decisions), *(_in_brief(decision, lookup) for decision in decisions)]
    if findings.missing and any(decision.reason != "missing" for decision in decisions):
        rough = f"This may change, with {_unfinished(findings)}."
        sentences = [*sentences[: 2 if len(decisions) == 1 else None], rough]
    if unlearnt := [decision.task for decision in decisions if decision.unlearnt]:
        several = len(decisions) > 1
        # What would settle a verdict is beside the point until the model has learnt.
        sentences = sentences if several or findings.missing else sentences[:2]
        sentences.append(_UNLEARNT.format(f" for {listing(unlearnt)}" if several else ""))
    return [printable(text) for text in sentences]


def _has_a_choice(decision: Decision) -> bool:
    return bool(updates(decision)) or decision.reason == "history"


def _advice(decision: Decision, findings: Findings) -> str:
    unit = findings.setup.period
    chosen = named_action(decision.recommended, unit)
    updating = decision.recommended != "keep"
    stay = f"carry on with {chosen}" if updating else "keep the model as it is"
    now = named_action(decision.current or "keep", unit)
    if decision.reason == "gain":
        if decision.current not in (None, "keep"):
            return f"Yes, a change is worth it: {chosen} clearly beats {now}."
        if only_switch(decision.recommended):
            return f"A different model is worth it: the best buy is {chosen}."
        return f"Yes, an update is worth it: the best buy is {chosen}."
    if decision.reason == "saving":
        return f"You can spend less: {chosen} loses under {_minimum(decision)} against {now}."
    if decision.reason == "finding":
        if updating:
            return f"No other option is better or safely cheaper: {stay}."
        return f"No update is worth it: {stay}."
    if decision.reason == "evidence":
        return f"There is too little evidence for a change, so {stay} for now."
    if decision.reason == "history":
        return f"More history is needed to tell, so {stay} for now."
    return f"There is no answer yet, with {_unfinished(findings)}."


def _minimum(decision: Decision) -> str:
    return count(decision.min_gain, "point")


def _unfinished(findings: Findings) -> str:
    jobs = findings.jobs
    counts = ((jobs.missing, "still to run"), (jobs.failed, "failed"))
    parts = [f"{count(number, 'job')} {state}" for number, state in counts if number]
    return " and ".join(parts) or "some results missing"


def _featured(decision: Decision) -> OptionRow | None:
    """The option whose figures best explain the advice."""
    known = [option for option in updates(decision) if option.gain is not None]
    chosen = [option for option in known if option.name == decision.recommended]
    if decision.reason == "saving" and not chosen:
        chosen = [option for option in known if option.name == decision.current]
    undecided = [option for option in known if option.verdict == "inconclusive"]
    return next(iter(chosen or (decision.reason == "evidence" and undecided) or known), None)


def _grounds(decision: Decision, lookup: Lookup) -> list[str]:
    unit = lookup.findings.setup.period
    if decision.reason == "history":
        task = lookup.tasks.get(decision.task)
        until = f" ({task.train_until})" if task and task.train_until else ""
        return [
            f"An update can first make a difference two {unit}s after the training labels "
            f"end{until}, and the data stops before that.",
            f"Add later {unit}s, or set an earlier train_until.",
        ]
    option = _featured(decision)
    if option is None:
        return [_RUN_IT]
    return [_figures(option, decision, lookup), *_afterthoughts(option, decision, lookup)]


def _figures(option: OptionRow, decision: Decision, lookup: Lookup) -> str:
    setup = lookup.findings.setup
    phrase = named_action(option.name, setup.period)
    if option.name == decision.recommended and decision.reason != "missing":
        subject = "it"
    elif option.name == decision.current:
        subject = "what you do now"
    else:
        best = {"finding": "the best update", "missing": "the best so far"}
        hope = "the most promising update" if (option.gain or 0) > 0 else "one that is still open"
        subject = f"{best.get(decision.reason, hope)}, {phrase},"
    where = f"In {span(decision.periods)}" if decision.periods else f"On {lookup.title(decision)}"
    if len(decision.periods) > 2:
        where = f"From {span(decision.periods)}"
    against = "keeping the model as it is" if decision.periods else f"the model {setup.baseline}"
    metric = lookup.metric(decision.task).removeprefix("average ")
    unit = "points" if metric == "score" else f"points of {metric}"
    return (
        f"{where}, {subject} scored {change(option, unit)} against {against}, for {cost(option)}."
    )


def _afterthoughts(featured: OptionRow, decision: Decision, lookup: Lookup) -> Iterator[str]:
    """Candidates for the last sentence, the most useful first."""
    unit = lookup.findings.setup.period
    if decision.reason == "missing":
        yield _RUN_IT
    needed = what_would_settle(featured, decision) if decision.reason == "evidence" else None
    if decision.reason == "evidence" and not needed and featured.note:
        yield featured.note
    # Undated options are only other models, so nothing else would speak of continuous training.
    for line in lookup.lines if not decision.periods else []:
        if trend := lookup.trend(line.name, AVERAGE):
            last = lookup.models[line.models[-1]]
            yield (
                f"Continuous training from {line.models[0]} to {last.name} changed the score by "
                f"{change(trend, f'points a {unit}')}, for "
                f"{carbon(last.footprint.total_kg, last.footprint.methods)}."
            )
    if needed:
        yield f"Settling it would take {needed}."
    for chain in updates(decision):
        if only_continuous(chain) and chain.gain is not None and chain != featured:
            yield (
                f"Continuous training ({chain.name}) {_VERDICTS[chain.verdict]}: "
                f"{change(chain)}, for {cost(chain)}."
            )
    if decision.reason == "finding" and decision.recommended == "keep":
        yield f"To be worth it, an update had to gain at least {_minimum(decision)}."


def _tally(decisions: list[Decision]) -> str:
    worth = sum(decision.reason == "gain" for decision in decisions)
    if worth:
        return f"An update is worth it in {worth} of {len(decisions)} cases."
    if all(decision.reason == "missing" for decision in decisions):
        return "There is no answer yet."
    return f"No further update is shown to be worth it in any of {len(decisions)} cases."


def _in_brief(decision: Decision, lookup: Lookup) -> str:
    name = decision.recommended
    advice = {
        "gain": f"{name} is worth it",
        "saving": f"{name} is cheaper than {decision.current} and nearly as good",
        "finding": "no update is worth it" if name == "keep" else f"stay with {name}",
        "evidence": "there is too little evidence",
        "history": "more history is needed",
        "missing": "results are missing",
    }[decision.reason]
    opening = f"For {lookup.title(decision)}, {advice}"
    option = _featured(decision)
    if option is None:
        return f"{opening}."
    subject = ":" if option.name == name else f"; {option.name} scored"
    return f"{opening}{subject} {change(option)}, for {cost(option)}."


def _without_a_choice(lookup: Lookup) -> list[str]:
    findings = lookup.findings
    sentences = []
    if not findings.tasks:
        changes = (perplexity_change(line, lookup) for line in lookup.lines)
        sentences = [text for text in changes if text][:2]
        closing = _NO_TASK
    else:
        task = lookup.averaged[0] if len(lookup.averaged) == 1 else lookup.overall
        if score := lookup.score(findings.setup.baseline, task):
            interval = " to ".join(map(points, possible(score)))
            ends = f" (95% interval {interval})" if interval else ""
            footprint = lookup.models[score.model].footprint
            where = f"{len(lookup.averaged)} tasks" if task == AVERAGE else task
            sentences = [
                f"On {where}, {score.model} has {_an(lookup.metric(task))} of {points(score.mean)}"
                f"{ends}, for {carbon(footprint.total_kg, footprint.methods)}."
            ]
        closing = "There is no update to weigh against it: add a model, a chain or dated labels."
    if sentences:
        return [*sentences, closing]
    if findings.jobs.missing or findings.jobs.failed or findings.tasks:
        return [
            f"There is no answer yet, with {_unfinished(findings)}.",
            _RUN_IT,
        ]
    return [
        f"This study trained its models for {carbon(findings.spent.kg, findings.spent.methods)}.",
        _NO_TASK,
    ]


def _an(metric: str) -> str:
    name = metric.replace("the official metric", "official score")
    return f"{'an' if name[0] in 'aeioF' else 'a'} {name}"


def perplexity_change(line: LineageRow, lookup: Lookup) -> str | None:
    """How the newest checkpoint reads the newest text, against the model it began as."""
    last = lookup.models[line.models[-1]]
    periods = [period for model, period in lookup.perplexity if model == last.name]
    for first in (last.root, line.models[0]) if periods else ():
        before = lookup.perplexity.get((first, max(periods)))
        if before and first != last.name:
            after = lookup.perplexity[last.name, max(periods)]
            share = after / before - 1
            return (
                f"Training from {first} to {last.name} {'raised' if share > 0 else 'cut'} "
                f"perplexity (how much text surprises the model) in {when(max(periods))} by "
                f"{abs(share):.0%}, from {figure(before)} to {figure(after)}, "
                f"for {carbon(last.footprint.adapt_kg, last.footprint.methods)}."
            )
    return None
