"""The answer: the few paragraphs that open the report and end a run."""

from collections.abc import Iterator
from dataclasses import replace

from worthit.report.answer import advice, money, replay
from worthit.report.answer.options import cost, how_to_know, instruction, named_action
from worthit.report.answer.replay import RUN_IT, Paragraph, unfinished
from worthit.report.lookup import Lookup
from worthit.report.units import (
    carbon,
    change,
    doubt,
    listing,
    points,
    printable,
    score_interval,
    when,
)
from worthit.scores.results import AVERAGE, Decision, Findings, LineageRow, OptionRow
from worthit.study.units import figure

_NO_TASK = "To say whether that is worth it takes a labelled task, and this study has none."
_NEARLY = "is cheaper than {} and nearly as good"


def answer(findings: Findings) -> list[str]:
    return [paragraph.text for paragraph in paragraphs(findings)]


def paragraphs(findings: Findings) -> list[Paragraph]:
    """The first is the verdict. Where several tasks are decided, each gets one paragraph."""
    lookup = Lookup(findings)
    decisions = choices(findings)
    if not decisions:
        found = [*map(Paragraph, _without_a_choice(lookup))]
    elif len(decisions) > 1 and findings.setup.advises:
        found = [Paragraph(f"Each of the {len(decisions)} tasks has its own answer.")]
        found += [Paragraph(_advice_in_brief(each, lookup), each.task) for each in decisions]
    elif len(decisions) > 1:
        found = [*map(Paragraph, _several(decisions, lookup))]
    elif decisions[0].task == AVERAGE:
        found = _undated(decisions[0], lookup)
    else:
        found = dated(decisions[0], lookup)
    answered = (row.advice if lookup.advises(row) else row.reason != "missing" for row in decisions)
    if findings.missing and any(answered):
        found.insert(1, Paragraph(f"This may change, with {unfinished(findings)}."))
    return [replace(each, text=printable(each.text)) for each in found]


def dated(decision: Decision, lookup: Lookup) -> list[Paragraph]:
    """Word a dated task's answer: the advice, or in an experiment the replay's verdict."""
    return (advice.advised if lookup.advises(decision) else replay.dated)(decision, lookup)


def choices(findings: Findings) -> list[Decision]:
    """The decisions that have something to decide."""
    advises = findings.advises
    return [
        row for row in findings.decisions if row.updates or row.reason == "history" or advises(row)
    ]


def _undated(decision: Decision, lookup: Lookup) -> list[Paragraph]:
    option = decision.option(decision.featured)
    sentences = [replay.verdict(decision, lookup)]
    if not decision.learnt:
        sentences.append(replay.remedy(lookup))
    if option is None:
        sentences.append(RUN_IT)
    else:
        sentences.append(_figures(option, decision, lookup))
        sentences += [*_afterthoughts(option, decision, lookup)][:1]
    if option and decision.prices and decision.learnt and decision.reason != "missing":
        sentences += [money.account(option, decision, lookup), money.assumptions(decision, lookup)]
    if lookup.baseline.stand_in:
        sentences.append(replay.subject(lookup))
    return [Paragraph(text) for text in sentences if text]


def _figures(option: OptionRow, decision: Decision, lookup: Lookup) -> str:
    rival, who = f"the model {lookup.baseline.name}", replay.introduce(option, decision, lookup)
    scored = f"scored {change(option, replay.points_of(decision, lookup))} against {rival}"
    outcome = replay.by_errors(option, decision, rival) or scored
    return f"On {lookup.title(decision)}, {who} {outcome}, for {cost(option, lookup)}."


def _afterthoughts(option: OptionRow, decision: Decision, lookup: Lookup) -> Iterator[str]:
    """Candidates for the last sentence, the most useful first."""
    if decision.reason == "missing":
        yield RUN_IT
    if decision.reason == "evidence" and option.note and not option.settle:
        yield option.note
    # Undated options are only other models, so nothing else would speak of continuous training.
    for line in lookup.lines:
        if trend := lookup.trend(line.name, AVERAGE):
            last = lookup.models[line.models[-1]]
            yield (
                f"Continuous training from {line.models[0]} to {last.name} changed the score by "
                f"{change(trend, f'points a {lookup.unit}')}, for "
                f"{carbon(last.footprint.total_kg, last.footprint.methods)}."
            )
    if decision.reason == "evidence" and (needed := how_to_know(option, decision, lookup)):
        yield needed
    if bar := replay.the_bar(decision):
        yield bar


def _several(decisions: list[Decision], lookup: Lookup) -> list[str]:
    unlearnt = [lookup.title(row) for row in decisions if not row.learnt]
    doubtful = [lookup.title(row) for row in decisions if not row.learnt or row.unlearnt]
    sentences = [
        unlearnt and f"The task was not learnt for {listing(unlearnt)}: no option beats guessing.",
        _tally(decisions),
        not lookup.baseline.tuned and replay.subject(lookup),
        *(_in_brief(decision, lookup) for decision in decisions),
        *dict.fromkeys(money.assumptions(row, lookup) for row in decisions if row.is_priced),
        doubtful and replay.remedy(lookup, f" for {listing(doubtful)}"),
    ]
    return [text for text in sentences if text and isinstance(text, str)]


def _tally(decisions: list[Decision]) -> str:
    worth = sum(decision.reason == "gain" and decision.learnt for decision in decisions)
    if worth:
        return f"An update is worth it in {worth} of {len(decisions)} cases."
    if all(decision.reason == "missing" for decision in decisions):
        return "There is no answer yet."
    return f"No further update is shown to be worth it in any of {len(decisions)} cases."


def _advice_in_brief(decision: Decision, lookup: Lookup) -> str:
    if not lookup.advises(decision):
        return _in_brief(decision, lookup)
    said = [each.text for each in advice.advised(decision, lookup) if not each.aside]
    return f"For {decision.task}: {' '.join(said)}"


def _in_brief(decision: Decision, lookup: Lookup) -> str:
    if not decision.learnt:
        return f"For {lookup.title(decision)}, the task was not learnt."
    name, now = decision.recommended, decision.current or "keep"
    cheaper = "nets more than {} at a lower score" if decision.is_priced else _NEARLY
    verdict = {
        "gain": instruction(name, decision, lookup),
        "saving": f"{named_action(name, lookup)} {cheaper.format(now)}",
        "finding": "no update is worth it" if name == "keep" else f"stay with {name}",
        "evidence": "there is too little evidence",
        "history": "more history is needed",
        "missing": "results are missing",
    }[decision.reason]
    if decision.reason == "gain" and decision.periods:
        verdict += f" ({name})"
    sentences = [f"For {lookup.title(decision)}, {verdict}"]
    if option := decision.option(decision.featured):
        subject = ":" if option.name == name else f"; {option.name} scored"
        sentences[0] += f"{subject} {change(option)}, for {cost(option, lookup)}"
        if option.net is not None:
            sentences.append(f"That nets {money.net(option, decision, lookup)}")
    if decision.changed and decision.reason != "missing":
        sentences.append(f"The last run advised {decision.changed.was}; {decision.changed.why}")
    return ". ".join(sentences) + "."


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
            ends = f" ({doubt(interval)})" if (interval := score_interval(score)) else ""
            footprint = lookup.models[score.model].footprint
            where = f"{len(lookup.averaged)} tasks" if task == AVERAGE else task
            emitted = f", for {carbon(footprint.total_kg, footprint.methods)}"
            sentences = [
                f"On {where}, {score.model} has {_an(lookup.metric(task))} of {points(score.mean)}"
                f"{ends}{emitted if lookup.carbon_matters else ''}."
            ]
        closing = "There is no update to weigh against it: add a model, a chain or dated labels."
    if sentences:
        return [*sentences, closing]
    if findings.jobs.missing or findings.jobs.failed or findings.tasks:
        return [
            f"There is no answer yet, with {unfinished(findings)}.",
            RUN_IT,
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
