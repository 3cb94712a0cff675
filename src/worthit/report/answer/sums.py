"""The advice's sum: what the plan takes and brings over the horizon, and how sure that is."""

import math
from collections.abc import Iterator

from worthit.report.answer import money
from worthit.report.answer.orders import spell
from worthit.report.lookup import Lookup
from worthit.report.units import (
    count,
    listing,
    metric_name,
    points,
    signed,
    when,
)
from worthit.scores.advice import LOSS, Advice
from worthit.scores.results import Decision
from worthit.study.units import mass


def the_sum(advice: Advice, decision: Decision, lookup: Lookup) -> Iterator[str]:
    first, last = (when(advice.forecast[at].period) for at in (0, -1))
    span = f"Over the next {count(advice.horizon, lookup.unit)} ({first} to {last})"
    span = span if advice.horizon > 1 else f"In {first}"
    if advice.unchanged:
        yield f"{span}, {_why_unchanged(advice, decision)}."
        score = scoring(advice, advice.forecast[-1].unchanged or 0, decision)
        verb = {"accuracy": "be", LOSS: "cost"}.get(advice.metric, "score")
        yield f"By {last}, the model should {verb} {score}."
        return
    rival = "leaving the model as it is" if advice.against == "keep" else "what you do now"
    work = _work(advice)
    if advice.benefit is None:
        ends = _range(*(None if end is None else signed(end) for end in (advice.low, advice.high)))
        moves = f"change the score by {signed(advice.gain or 0)} points out of 100{ends}"
        yield f"{span} that takes {work}, and should {moves} against {rival}."
        if advice.cost:
            yield f"It costs {_spent(advice, decision)}."
    else:
        yield f"{span} that takes {work}. It {_in_money(advice, decision)} over {rival}."
        if advice.sure is False:
            yield "So it may not pay."
    if advice.low is None:
        yield "The history is too short to say how sure that is."
    if advice.model != advice.in_service and advice.train_with:
        yield _by_model(advice, decision)
    elif advice.first_net is not None:
        share = money.cash(_total(advice, advice.first_net), decision)
        yield f"Of the net, {share} comes from the first update."
    unread = advice.labels * advice.horizon - advice.bought
    if advice.against == "keep" and unread > 0 and not (advice.labeller or spell(advice, lookup)):
        price = decision.prices.label if decision.prices else None
        cost = f"; they cost about {money.about(unread * price, decision)}" if price else ""
        yield f"The sum leaves out {count(unread, 'label')} that only a later update reads{cost}."


def _work(advice: Advice) -> str:
    """Word the labels, updates and carbon that the plan takes beyond going on unchanged."""
    more = "more " * (advice.against == "current")
    amounts = ((advice.bought, "label"), (round(advice.updates, 1), "update"))
    taken = [count(abs(n), f"{'fewer ' if n < 0 else more}{noun}") for n, noun in amounts if n]
    return listing([*taken, _emitted(advice)]) if taken else "as many labels and updates as now"


def _by_model(advice: Advice, decision: Decision) -> str:
    gain = advice.gain or 0
    parts = advice.model_gain, gain - advice.model_gain
    first, then = f"{points(parts[0])} points", points(parts[1])
    if advice.benefit and gain:
        whole, own = (_total(advice, advice.benefit * part / gain) for part in (gain, parts[0]))
        first, then = money.cash(own, decision), money.cash(whole - own, decision)
    return f"The change of model brings {first}, and updating it {then}."


def tiles(advice: Advice, decision: Decision) -> list[tuple[str, str, str]]:
    """Return the sum's main figures, each with a heading and its small print."""
    if advice.unchanged or advice.benefit is None or not advice.learnt:
        return []
    cost, benefit = (_total(advice, each or 0) for each in (advice.cost, advice.benefit))
    source = f"{signed(advice.gain or 0)} points of score"
    source = f"in {money.losses(decision)}" if decision.by_errors else source
    ends = " to ".join(_net_range(advice))
    return [
        ("Costs" if cost >= 0 else "Costs less", money.cash(abs(cost), decision), _emitted(advice)),
        (_effect(benefit, decision).title() + "s", money.cash(abs(benefit), decision), source),
        ("Net", money.cash(benefit - cost, decision), ends and f"likely {ends}"),
    ]


def _in_money(advice: Advice, decision: Decision) -> str:
    cost, benefit = (_total(advice, each or 0) for each in (advice.cost, advice.benefit))
    source = f"in {money.losses(decision)}" if decision.by_errors else "by its score"
    brings = f"{_effect(benefit, decision)} {money.cash(abs(benefit), decision)} {source}"
    ends = _range(*_net_range(advice) or (None, None))
    net = money.cash(benefit - cost, decision)
    return f"costs {_spent(advice, decision)}, and should {brings}: a net of {net}{ends}"


def _spent(advice: Advice, decision: Decision) -> str:
    cost = _total(advice, advice.cost or 0)
    if advice.against == "keep" and cost >= 0:
        return money.cash(cost, decision)
    side = "less" if cost < 0 else "more"
    return f"{money.cash(abs(cost), decision)} {side}" if cost else "the same"


def _effect(benefit: float, decision: Decision) -> str:
    gains, loses = ("save", "add") if decision.by_errors else ("earn", "lose")
    return gains if benefit >= 0 else loses


def _net_range(advice: Advice) -> list[str]:
    """Return the ends of the net's range over the horizon, to two digits of its reach."""
    if advice.net_low is None or advice.net_high is None:
        return []
    ends = [_total(advice, end) for end in (advice.net_low, advice.net_high)]
    digits = 1 - math.floor(math.log10((ends[1] - ends[0]) / 2 or 1))
    # An end near 0 keeps its own digits, since its sign says whether the plan surely pays.
    return [money.number(round(end, digits) or end) for end in ends]


def _emitted(advice: Advice) -> str:
    if advice.kg is None:
        return "an unknown amount of CO₂e"
    return f"{mass(abs(advice.kg))} {'less' if advice.kg < 0 else 'of'} CO₂e"


def _why_unchanged(advice: Advice, decision: Decision) -> str:
    if advice.ground == "steady":
        return "no other plan is better by enough to change a routine for"
    if decision.is_priced:
        return (
            "no update would earn its cost"
            if advice.against == "keep"
            else "no other plan would net more"
        )
    more = count(decision.min_gain, "point")
    return f"no {'update' if advice.against == 'keep' else 'other plan'} would gain over {more}"


def _total(advice: Advice, amount: float) -> float:
    """Return money for a period as a total over the horizon. All totals end at the same digit."""
    sums = [advice.horizon * abs(each or 0) for each in (advice.cost, advice.benefit)]
    digits = min((2 - math.floor(math.log10(each)) for each in sums if each), default=0)
    # A small cost beside a large benefit keeps two digits of its own.
    digits = max([digits, *(min(1 - math.floor(math.log10(e)), digits + 2) for e in sums if e)])
    return round(amount * advice.horizon, digits)


def _range(low: str | None, high: str | None) -> str:
    return "" if low is None else f" (four times in five, between {low} and {high})"


def scoring(advice: Advice, score: float, decision: Decision) -> str:
    shown = bare_score(advice, score, decision)
    if advice.metric == LOSS:
        return f"{shown} in {money.losses(decision)} for 100 texts"
    if advice.metric == "accuracy":
        return f"right on {shown} of texts"
    return f"{shown} out of 100 ({metric_name(advice.metric)})"


def bare_score(advice: Advice, score: float, decision: Decision) -> str:
    if advice.metric == LOSS:
        return money.about(money.loss_of(score, decision), decision)
    return f"{score:.0f}" + "%" * (advice.metric == "accuracy")
