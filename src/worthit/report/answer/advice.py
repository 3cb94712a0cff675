"""The advice in words: one instruction, one sum, and a line for each thing that they rest on."""

import math
from collections.abc import Iterator

from worthit.report.answer import money, replay
from worthit.report.answer.options import how_often, move
from worthit.report.answer.replay import Paragraph
from worthit.report.answer.rivals import rivalry
from worthit.report.lookup import Lookup
from worthit.report.units import (
    count,
    listing,
    metric_name,
    points,
    roughly,
    sentence,
    signed,
    when,
)
from worthit.scores.advice import ALWAYS, LOSS, Advice, Routine
from worthit.scores.results import Decision
from worthit.stats.label_sets import (
    NONE,
)
from worthit.study.units import figure, mass

_MISSING = {
    "volume": "--volume N/month",
    "label": "--price label=X",
    "update": "--price update=X",
}
_CAUSES = {
    "age": "Updates help mainly because their labels are newer.",
    "labels": "Updates help mainly because they have more labels, not newer ones.",
    "both": "Updates help both because they have more labels and because those are newer.",
}


def advised(decision: Decision, lookup: Lookup) -> list[Paragraph]:
    """Word a task's advice. The first paragraph is the headline."""
    if (advice := decision.advice) is None:
        return _none_yet(decision, lookup)
    found = [
        Paragraph(text, stressed=bool(at))
        for at, text in enumerate(_opening(advice, decision, lookup))
    ]

    def add(topic: str, *sentences: str | None, aside: bool = True) -> None:
        if text := " ".join(filter(None, sentences)):
            found.append(Paragraph(text, topic, aside=aside))

    add("Sum", *_sum(advice, decision, lookup), _record(advice, decision, lookup), aside=False)
    if advice.learnt:
        add("Review", money.help_needed(advice.automated, decision), aside=False)
    add("Other models", *rivalry(advice, decision, lookup), aside=False)
    add("Check", _check(advice, decision, lookup), aside=False)
    add("Model", _subject(advice, lookup))
    add("So far", _fared(advice, decision), _CAUSES.get(advice.cause or ""))
    add("Delay", _delay(advice, decision, lookup))
    add("Prices", *_prices(advice, decision, lookup))
    if decision.changed:
        add("Changed", f"The last run advised another routine; {decision.changed.why}.")
    # The outlook is of `current` or `keep`, and so may be of another model than the one in service.
    watched = advice.against == "current" or not lookup.models[advice.in_service].trainable
    return found + replay.closing(decision, lookup, watched)


def _none_yet(decision: Decision, lookup: Lookup) -> list[Paragraph]:
    if not decision.periods_lacking:
        lead = f"There is no advice yet, with {replay.unfinished(lookup.findings)}."
        return [Paragraph(lead), Paragraph(replay.RUN_IT)]
    more = count(decision.periods_lacking, f"more labelled {lookup.unit}")
    return [
        Paragraph(f"There is no advice yet: it takes 4 {lookup.unit}s with labels."),
        Paragraph(f"Ask again when the file has {more}, or choose a shorter --period."),
    ]


def _opening(advice: Advice, decision: Decision, lookup: Lookup) -> list[str]:
    """Return the instruction, after whatever the user must check before following it."""
    first, then = steps(advice, advice.in_service, lookup)
    if not advice.learnt:
        meanwhile = f" Until then: {first}" * advice.model.startswith(ALWAYS)
        lead = "The task was not learnt: no model clearly beats guessing."
        return [lead, replay.remedy(lookup) + meanwhile]
    if advice.against == "current":
        first, then = _against_routine(advice, first, then)
    before, now = (
        advice.stale_before,
        advice.delay.known_by if advice.delay else advice.labelled_until,
    )
    if advice.assumed and before and before <= now:
        condition = f"Retrain now if your model last learnt before {when(before)}."
        if advice.retrain_now and advice.model == advice.in_service:
            first = condition
        elif advice.next_update is None:
            first = f"{condition} Otherwise keep it as it is."
        elif not advice.retrain_now:
            first = f"{condition} If it is newer, {first[0].lower()}{first[1:]}"
    order = " ".join(filter(None, [first, then]))
    if not advice.depends_on:
        return [order]
    taken = [f"{count(round(decision.volume or 0), 'prediction')} a {lookup.unit}, as in your file"]
    free = [f"{name}s" for name in advice.depends_on if name != "volume"]
    taken = taken * ("volume" in advice.depends_on) + [f"free {listing(free)}"] * bool(free)
    return [_break_evens(advice, decision, lookup), f"With {', and '.join(taken)}: {order}"]


def steps(routine: Routine, in_service: str, lookup: Lookup) -> tuple[str, str | None]:
    """Return the sentence on the first update, and the one on the routine that follows it."""
    unit, model = lookup.unit, routine.model
    if routine.next_update is None:
        return "Keep the model as it is.", None
    if model == ALWAYS + NONE:
        return "Replace your model with one fixed answer: no label at all.", None
    if model.startswith(ALWAYS):
        return f'Replace your model with one fixed answer: always "{model[len(ALWAYS) :]}".', None
    if lookup.models[model].logged and model != lookup.baseline.name:
        return f'Serve with "{model}" from now on.', None
    if routine.train_with is None:
        return f"{sentence(move(model, in_service, lookup))} now.", None
    phrases = lookup.policy(routine.option or routine.train_with).phrases(unit)
    how = "".join(f", {phrases[slot]}" for slot in ("forgetting", "start") if slot in phrases)
    if chain := lookup.policy(routine.train_with).lineage:
        how += f", after further training on your unlabelled text ({chain})"
    labels = f"label {count(routine.labels, 'text')} a {unit}"
    labels = f'let "{routine.labeller}" {labels}' if routine.labeller else labels
    labels += f", {phrases['choice']}" if "choice" in phrases else ""
    often = how_often(routine.every or 1, unit)
    if not routine.retrain_now and routine.every is None:
        due = when(routine.next_update)
        wait = f"Wait for the labels that are on their way, and retrain at the end of {due}{how}."
        return wait, "Buy no new labels for it."
    if not routine.retrain_now:
        start = f"retrain at the end of {when(routine.next_update)} and {often} after that{how}."
        return sentence(f"{labels}, and {start}" if routine.labels else start), None
    first = f"Retrain now, on the labels that you have{how}."
    if model != in_service:
        replaced = sentence(move(model, in_service, lookup))
        first = f"{replaced} now, trained on the labels that you have{how}."
    if routine.every is None:
        return first, "Buy no new labels for it."
    same = " in the same way" * bool(how)
    return first, f"Then {f'{labels}, and ' * bool(routine.labels)}retrain{same} {often}."


def _against_routine(advice: Advice, first: str, then: str | None) -> tuple[str, str | None]:
    if advice.unchanged:
        return f"Go on as you do. {first}", then
    if advice.next_update is None:
        return "Stop labelling and retraining, and keep the model as it is.", None
    return first, then if advice.every else "Then stop labelling and retraining."


def _break_evens(advice: Advice, decision: Decision, lookup: Lookup) -> str:
    limits, said = advice.break_even, []
    if "volume" in limits:
        said.append(f"above {roughly(limits['volume'])} predictions a {lookup.unit}")
    if "update" in limits:
        said.append(f"if an update costs under {_about(limits['update'], decision)}")
    what = "A change" if advice.rivals else "Retraining"
    sentences = [f"{what} pays {condition}." for condition in said]
    if len(said) > 1:
        volume = f"{count(round(decision.volume or 0), 'prediction')} a {lookup.unit}"
        sentences = [f"{what} pays {said[0]}. At {volume}, it pays {said[1]}."]
    if "label" in limits:
        sentences.append(
            f"New labels pay if they cost under {_about(limits['label'], decision)} each."
        )
    names = [
        f"price of {'a label' if n == 'label' else 'an update'}" if n != "volume" else n
        for n in advice.depends_on
    ]
    return " ".join(sentences) or f"The answer turns on your {listing(names)}."


def _about(amount: float, decision: Decision) -> str:
    return money.cash(float(f"{amount:.2g}"), decision)


def _sum(advice: Advice, decision: Decision, lookup: Lookup) -> Iterator[str]:
    first, last = (when(advice.forecast[at].period) for at in (0, -1))
    span = f"Over the next {count(advice.horizon, lookup.unit)} ({first} to {last})"
    span = span if advice.horizon > 1 else f"In {first}"
    if not advice.learnt:
        return
    if advice.unchanged:
        yield f"{span}, {_why_unchanged(advice, decision)}."
        score = _score(advice, advice.forecast[-1].unchanged or 0, decision)
        verb = {"accuracy": "be", LOSS: "cost"}.get(advice.metric, "score")
        yield f"By {last}, the model should {verb} {score}."
        return
    rival = "leaving the model as it is" if advice.against == "keep" else "what you do now"
    if advice.benefit is None:
        yield f"{span} that {_in_points(advice)} against {rival}."
    else:
        yield f"{span} that {_in_money(advice, decision)} over {rival}."
        if advice.first_net is not None:
            share = money.cash(_total(advice, advice.first_net), decision)
            yield f"Of that, {share} comes from the first update."
        if advice.sure is False:
            yield "So it may not pay."
    if advice.low is None:
        yield "The history is too short to give a range."
    if advice.model != advice.in_service and advice.train_with:
        parts = advice.model_gain, (advice.gain or 0) - advice.model_gain
        first, then = f"{points(parts[0])} points", points(parts[1])
        if advice.metric == LOSS:
            worth = (decision.mean_error or 0) * (decision.volume or 0) / 100
            first, then = (money.cash(_total(advice, worth * part), decision) for part in parts)
        yield f"The change of model brings {first}, and updating it {then}."


def tiles(advice: Advice, decision: Decision) -> list[tuple[str, str, str]]:
    """Return the sum's main figures, each with a heading and its small print."""
    if advice.unchanged or advice.benefit is None or not advice.learnt:
        return []
    cost, benefit = (_total(advice, each or 0) for each in (advice.cost, advice.benefit))
    ends = [_total(advice, end) for end in (advice.net_low, advice.net_high) if end is not None]
    source = f"{signed(advice.gain or 0)} points"
    source = f"in {money.losses(decision)}" if advice.metric == LOSS else source
    return [
        ("Costs", money.cash(cost, decision), _emitted(advice)),
        ("Brings", money.cash(benefit, decision), source),
        ("Net", money.cash(benefit - cost, decision), " to ".join(map(money.number, ends))),
    ]


def _in_points(advice: Advice) -> str:
    amounts = ((advice.bought, "new label"), (advice.updates, "update"))
    taken = [count(abs(round(n, 1)), noun) + " fewer" * (n < 0) for n, noun in amounts if n]
    ends = _range(*(None if end is None else signed(end) for end in (advice.low, advice.high)))
    moves = f"change the score by {signed(advice.gain or 0)} points out of 100"
    return f"takes {listing([*taken, _emitted(advice)])}, and should {moves}{ends}"


def _in_money(advice: Advice, decision: Decision) -> str:
    cost, benefit = (_total(advice, each or 0) for each in (advice.cost, advice.benefit))
    spent = money.cash(abs(cost), decision) + " less" * (cost < 0)
    gains, loses, source = ("earn", "lose", "by its score")
    if decision.by_errors:
        gains, loses, source = ("save", "add", f"in {money.losses(decision)}")
    brings = f"{gains if benefit >= 0 else loses} {money.cash(abs(benefit), decision)} {source}"
    nets = (advice.net_low, advice.net_high)
    ends = _range(*(None if end is None else money.number(_total(advice, end)) for end in nets))
    net = money.cash(benefit - cost, decision)
    return f"costs {spent} and {_emitted(advice)}, and should {brings}: a net of {net}{ends}"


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


def _record(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    if (record := advice.record) is None or not advice.learnt:
        return None

    def beside(regret: float) -> str:
        ahead = regret - record.advice
        size = (
            _about(abs(ahead), decision) if decision.is_priced else f"{points(abs(ahead))} points"
        )
        return (
            f"{size} a {lookup.unit} {'better' if ahead > 0 else 'worse'} than"
            if round(ahead, 1)
            else "as well as"
        )

    return (
        f"Followed since {when(record.periods[0])}, such advice on when to retrain would have done "
        f"{beside(record.never)} never retraining, and {beside(record.always)} retraining every "
        f"{lookup.unit}."
    )


def _check(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    if (check := advice.check) is None or not advice.learnt:
        return None
    price = "" if check.cost is None else f", for {money.cash(check.cost, decision)}"
    price += ", which the net leaves out" * bool(price and not advice.unchanged)
    texts = count(check.labels, "random text")
    if check.recurring:
        return f"To see the next change, also label {texts} each {lookup.unit}{price}."
    return f"To see the next change, label {texts} of {when(check.period)}{price}, and ask again."


def _subject(advice: Advice, lookup: Lookup) -> str:
    about, last = lookup.models[advice.in_service].about, when(advice.last_trained)
    learnt = f"It last learnt in {last}."
    if not advice.ages:
        learnt = "It is taken to stay as good as it is; if nobody retrains it, give --last-trained."
    elif advice.assumed:
        learnt = f"It is assumed to have last learnt in {last}; --last-trained corrects that."
    if advice.older_than_file:
        learnt += " That is before your file, so it is assumed to have had as many labels as the "
        learnt += f"file's first {lookup.unit}."
    if advice.corrections:
        learnt += " Errors that nobody corrected count as right, which flatters it."
    return f"This is about {about}. {learnt}"


def _delay(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    if (delay := advice.delay) is None or not advice.learnt:
        return None
    late = f"Labels come {count(round(delay.periods, 1), lookup.unit)} late on average"
    if delay.net:
        cost = _about(delay.net * advice.horizon, decision)
        return f"{late}, which costs about {cost} over the {count(advice.horizon, lookup.unit)}."
    if delay.net is None and round(delay.gain, 1):
        return f"{late}, which costs about {points(delay.gain)} points."
    return f"{late}. Having them at once would bring no more."


def _score(advice: Advice, score: float, decision: Decision) -> str:
    if advice.metric == LOSS:
        loss = _about(money.loss_of(score, decision), decision)
        return f"{loss} in {money.losses(decision)} for 100 texts"
    if advice.metric == "accuracy":
        return f"right on {score:.0f}% of texts"
    return f"{score:.0f} out of 100 ({metric_name(advice.metric)})"


def _fared(advice: Advice, decision: Decision) -> str | None:
    if (fared := advice.fared) is None:
        return None
    met = any(step.unchanged is not None for step in advice.past)
    who = "It" if met else "Freshly trained, such a model"
    verb = {"accuracy": "was", LOSS: "cost"}.get(advice.metric, "scored")
    text = f"{who} {verb} {_score(advice, fared.score, decision)} in {when(fared.period)}"
    if fared.low is not None:
        ends = f", so anywhere from {fared.low:.0f} to {fared.high:.0f}"
        text += f" (few texts{ends * (advice.metric != LOSS)})"
    if advice.lead is None:
        return f"{text}."
    untrained = advice.train_with is None and advice.next_update is not None
    other = "the advised replacement" if untrained else "a freshly trained model"
    if advice.metric == LOSS:
        saved = _about(abs(advice.lead) * (decision.mean_error or 0), decision)
        return f"{text}. Of late, {other} cost {saved} {'less' if advice.lead >= 0 else 'more'}."
    side = "more" if advice.lead >= 0 else "less"
    return f"{text}. Of late, {other} scored {points(abs(advice.lead))} points {side}."


def _prices(advice: Advice, decision: Decision, lookup: Lookup) -> Iterator[str | None]:
    yield money.price_list(decision)
    if not decision.is_priced:
        yield (
            f"Gains have no price, so this is the least work that comes within "
            f"{count(decision.min_gain, 'point')} of the best score. For an answer in money, add "
            "--price error=X --price label=X --price update=X --volume N/month."
        )
    elif decision.by_errors and not decision.volume_assumed:
        yield f"The volume is {figure(decision.volume or 0)} predictions a {lookup.unit}."
    if advice.depends_on:
        yield f"For a firm answer, add {' '.join(_MISSING[name] for name in advice.depends_on)}."
