"""The advice in words: one instruction, one sum, and a line for each thing that they rest on."""

import math
from collections.abc import Callable, Iterator

from worthit.report.answer import money, replay
from worthit.report.answer.options import how_often, move
from worthit.report.answer.replay import Paragraph
from worthit.report.lookup import Lookup
from worthit.report.units import count, listing, metric_name, points, roughly, sentence, when
from worthit.scores.advice import ALWAYS, Advice, Routine
from worthit.scores.results import Decision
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
    add("Check", _check(advice, decision, lookup), aside=False)
    add("Model", _subject(advice, lookup))
    add("So far", _fared(advice, lookup), _CAUSES.get(advice.cause or ""))
    add("Prices", *_prices(advice, decision, lookup))
    if decision.changed:
        add("Changed", f"The last run advised otherwise; {decision.changed.why}.")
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
    if not advice.learnt:
        return ["The task was not learnt: no model clearly beats guessing.", replay.remedy(lookup)]
    first, then = steps(advice, advice.in_service, lookup)
    if advice.against == "current":
        first, then = _against_routine(advice, first, then)
    before = advice.stale_before
    if advice.assumed and before and before <= advice.labelled_until:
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
    if model.startswith(ALWAYS):
        return f'Replace your model with one fixed answer: always "{model[len(ALWAYS) :]}".', None
    if routine.train_with is None:
        return f"{sentence(move(model, in_service, lookup))} now.", None
    phrases = lookup.policy(routine.option or routine.train_with).phrases(unit)
    how = "".join(f", {phrases[slot]}" for slot in ("forgetting", "start") if slot in phrases)
    if chain := lookup.policy(routine.train_with).lineage:
        how += f", after further training on your unlabelled text ({chain})"
    labels = f"label {count(routine.labels, 'text')} a {unit}"
    labels += f", {phrases['choice']}" if "choice" in phrases else ""
    often = how_often(routine.every or 1, unit)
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
    sentences = [f"Retraining pays {condition}." for condition in said]
    if len(said) > 1:
        volume = f"{count(round(decision.volume or 0), 'prediction')} a {lookup.unit}"
        sentences = [f"Retraining pays {said[0]}. At {volume}, it pays {said[1]}."]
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
    ends = f"{when(advice.forecast[0].period)} to {when(advice.forecast[-1].period)}"
    span = f"Over the next {count(advice.horizon, lookup.unit)} ({ends})"
    if advice.horizon == 1:
        span = f"In {when(advice.forecast[0].period)}"
    if not advice.learnt:
        return
    if advice.unchanged:
        yield f"{span}, {_why_unchanged(advice, decision)}."
        yield f"{_scored(advice, advice.forecast[-1].unchanged or 0, 'The model should then')} at the end."
        return
    rival = "leaving the model as it is" if advice.against == "keep" else "what you do now"
    emitted = (
        "an unknown amount of CO₂e" if advice.kg is None else f"{mass(abs(advice.kg))} of CO₂e"
    )
    emitted += " less" * ((advice.kg or 0) < 0)
    if advice.benefit is None:
        taken = [
            _more_or_fewer(advice.bought, "new label"),
            _more_or_fewer(advice.updates, "update"),
        ]
        moves = f"{'raise' if (advice.gain or 0) >= 0 else 'lower'} the score by {points(abs(advice.gain or 0))}"
        ends = "" if advice.low is None else _range(points(advice.low), points(advice.high or 0))
        yield (
            f"{span} that takes {listing([*taken, emitted])}, and should {moves} points out of "
            f"100{ends} against {rival}."
        )
    else:
        total = _rounding(advice)
        cost, benefit = total(advice.cost or 0), total(advice.benefit)
        spent = money.cash(abs(cost), decision) + " less" * (cost < 0)
        brings = (
            f"{'save' if benefit >= 0 else 'add'} {money.cash(abs(benefit), decision)} in errors"
        )
        if not decision.by_accuracy:
            brings = f"{'earn' if benefit >= 0 else 'lose'} {money.cash(abs(benefit), decision)} by its score"
        ends = ""
        if advice.net_low is not None:
            ends = _range(
                *(money.number(total(end or 0)) for end in (advice.net_low, advice.net_high))
            )
        yield (
            f"{span} that costs {spent} and {emitted}, and should {brings}: a net of "
            f"{money.cash(benefit - cost, decision)}{ends} over {rival}."
        )
        if advice.first_net is not None and advice.first_net > 0:
            yield f"Of that, {money.cash(total(advice.first_net), decision)} comes from the first update."
        if advice.sure is False:
            yield "So it may not pay."
    if advice.low is None:
        yield "The history is too short to say how far off that may be."
    if advice.model_gain and advice.train_with:
        rest = points((advice.gain or 0) - advice.model_gain)
        yield f"The change of model brings {points(advice.model_gain)} points, and updating it {rest}."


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


def _rounding(advice: Advice) -> Callable[[float], float]:
    """Return a function from money a period to a total, in which all totals end at one digit."""
    largest = advice.horizon * max(abs(advice.cost or 0), abs(advice.benefit or 0))
    digits = 2 - math.floor(math.log10(largest)) if largest else 0
    return lambda amount: round(amount * advice.horizon, digits)


def _range(low: str, high: str) -> str:
    return f" (four times in five, between {low} and {high})"


def _more_or_fewer(number: float, noun: str) -> str:
    text = count(abs(number) if isinstance(number, int) else abs(round(number, 1)), noun)
    return f"{text} fewer" if number < 0 else text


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
        learnt += f" That is before your file, so its labels are assumed to be like those of the first {lookup.unit}."
    return f"This is about {about}. {learnt}"


def _scored(advice: Advice, score: float, who: str) -> str:
    future = who.endswith("then")
    if advice.metric == "accuracy":
        return f"{who} {'be' if future else 'was'} right on {score:.0f}% of texts"
    return f"{who} {'score' if future else 'scored'} {score:.0f} out of 100 ({metric_name(advice.metric)})"


def _fared(advice: Advice, lookup: Lookup) -> str | None:
    if (fared := advice.fared) is None:
        return None
    met = any(step.unchanged is not None for step in advice.past)
    who = "It" if met else "Freshly trained, such a model"
    text = f"{_scored(advice, fared.score, who)} in {when(fared.period)}"
    if fared.low is not None:
        text += f" (few texts, so anywhere from {fared.low:.0f} to {fared.high:.0f})"
    if advice.lead is None:
        return f"{text}."
    other = "a freshly trained model" if advice.train_with else "the advised answer"
    other = other if advice.train_with or advice.next_update else "a freshly trained linear model"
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
    elif decision.by_accuracy and not decision.volume_assumed:
        yield f"The volume is {figure(decision.volume or 0)} predictions a {lookup.unit}."
    if advice.depends_on:
        yield f"For a firm answer, add {' '.join(_MISSING[name] for name in advice.depends_on)}."
