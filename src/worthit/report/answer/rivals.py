"""What the advice found of other models' answers, in words."""

from collections.abc import Iterable, Iterator

from worthit.report.answer import money
from worthit.report.lookup import Lookup
from worthit.report.units import count, listing, points, roughly, when
from worthit.scores.advice import LOSS, Advice, RivalRow, Stretch
from worthit.scores.results import Decision


def rivalry(advice: Advice, decision: Decision, lookup: Lookup) -> Iterator[str]:
    """Say at which volumes each use pays, how each rival scored, and what is not known of them."""
    uses = [_use(each, advice) for each in advice.by_volume]
    if len(uses) > 1:
        turns = [roughly(each.above) for each in advice.by_volume[1:]]
        limit, turns[0] = f"{turns[0]} predictions a {lookup.unit}", "that"
        later = "; ".join(f"above {turn}, {use}" for turn, use in zip(turns, uses[1:], strict=True))
        yield f"Up to {limit}, the best plan is {uses[0]}; {later}."
    elif uses:
        yield f"At any volume, the best plan is {uses[0]}."
    for rival in (each for each in advice.rivals if each.lead is not None):
        ended = f", but none after {when(rival.until)}" if rival.until else ""
        yield (
            f'"{rival.model}" answered {count(rival.answered, "labelled text")}{ended}. On the '
            f"latest, it {_lead(rival, advice, decision)}."
        )
    if free := [rival for rival in advice.rivals if rival.price is None]:
        flags = " ".join(f"--price prediction:{rival.model}=X" for rival in free)
        yield f"The answers of {_names(free)} count as free: add {flags}."
    if unknown := [rival for rival in advice.rivals if rival.kg is None]:
        yield f"The carbon of {_names(unknown)} is unknown; set `prediction_cost` in the study."


def provisos(advice: Advice, decision: Decision, lookup: Lookup) -> Iterator[str]:
    """Say what is not known of a model, and could overturn the instruction."""
    ours = lookup.models[advice.in_service]
    if not ours.confident and advice.automated < 1:
        remedy = "add --confidence COLUMN" if ours.logged else "give it a `predict_proba`"
        yield (
            f'"{ours.name}" gives no confidences, so it hands no text to a person, which alone may '
            f"be why it loses. Before you replace it, {remedy} and ask again."
        )
    for rival in advice.rivals:
        if rival.model not in (advice.model, advice.labeller):
            continue
        if rival.break_even:
            limit = money.about(rival.break_even, decision)
            yield f'"{rival.model}" pays only if its answers cost under {limit} each.'
        if rival.until:
            yield (
                f'"{rival.model}" answered no text after {when(rival.until)}. Before you rely on '
                "it, let it answer recent ones, and ask again."
            )


def _names(rivals: Iterable[RivalRow]) -> str:
    return listing([f'"{rival.model}"' for rival in rivals])


def _use(stretch: Stretch, advice: Advice) -> str:
    return {
        "serve": f'to serve with "{stretch.model}"',
        "label": f'to let "{stretch.model}" label, and retrain',
        "neither": f"to do without {_names(advice.rivals)}",
    }[stretch.use]


def _lead(rival: RivalRow, advice: Advice, decision: Decision) -> str:
    lead, margin = rival.lead or 0, 2 * (rival.error or 0)
    other = f'than a freshly trained "{rival.against}"'
    if advice.metric != LOSS:
        side = "more" if lead >= 0 else "less"
        return f"scored {points(abs(lead))} points {side} {other}, give or take {points(margin)}"
    saved, doubt = (
        money.cash(float(f"{abs(each) * (decision.mean_error or 0):.2g}"), decision)
        for each in (lead, margin)
    )
    side = f"{'less' if lead >= 0 else 'more'} in {money.losses(decision)} for 100 texts"
    return f"cost {saved} {side} {other}, give or take {doubt}"
