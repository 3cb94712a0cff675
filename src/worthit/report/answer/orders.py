"""The advice's instruction: what to do and when, and what to check before doing it."""

from worthit.report.answer import money, replay
from worthit.report.answer.options import how_often, move
from worthit.report.answer.rivals import provisos
from worthit.report.lookup import Lookup
from worthit.report.units import (
    count,
    listing,
    roughly,
    sentence,
    when,
)
from worthit.scores.advice import ALWAYS, Advice, Routine
from worthit.scores.results import Decision
from worthit.stats.label_sets import NONE

_ONCE = "No further update is planned."


def opening(advice: Advice, decision: Decision, lookup: Lookup) -> list[str]:
    """Return the instruction, after whatever the user must check before following it."""
    first, then = steps(advice, advice.in_service, lookup)
    if advice.against == "current":
        first, then = _against_routine(advice, first, then)
        then = " ".join(filter(None, [then, *_dropped(advice, lookup)]))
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
            first = f"{condition} Otherwise {first[0].lower()}{first[1:]}"
    order = " ".join(filter(None, [first, then]))
    if not advice.learnt:
        lead = "The task was not learnt: no model clearly beats guessing."
        return [lead, f"{sentence(replay.first_step(lookup))}. If that does not help: {order}"]
    caveats = [*provisos(advice, decision, lookup)]
    if not advice.depends_on:
        return [" ".join(caveats), f"As it stands: {order}"] if caveats else [order]
    taken = [f"{count(round(decision.volume or 0), 'prediction')} a {lookup.unit}, as in your file"]
    free = [f"{name}s" for name in advice.depends_on if name != "volume"]
    taken = taken * ("volume" in advice.depends_on) + [f"free {listing(free)}"] * bool(free)
    caveats.append(_break_evens(advice, decision, lookup))
    return [" ".join(caveats), f"With {', and '.join(taken)}: {order}"]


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
    policy = lookup.policy(routine.option or routine.train_with)
    phrases = policy.phrases(unit)
    how = "".join(f", {phrases[slot]}" for slot in ("forgetting", "start") if slot in phrases)
    if chain := lookup.policy(routine.train_with).lineage:
        how += f", after further training on your unlabelled text ({chain})"
    labels = f"label {_texts(policy.budget or routine.labels)} a {unit}"
    if read := spell(routine, lookup):
        labels += f", but only in the {count(read, unit) if read > 1 else unit} before each update"
    labels = f'let "{routine.labeller}" {labels}' if routine.labeller else labels
    labels += f", {phrases['choice']}" if "choice" in phrases else ""
    often = how_often(routine.every or 1, unit)
    how += f", {phrases['trigger']}" if policy.trigger else ""
    if not routine.retrain_now and routine.every is None:
        due = when(routine.next_update)
        wait = f"Wait for the labels that are on their way, and retrain at the end of {due}{how}."
        return wait, _ONCE
    if not routine.retrain_now:
        start = f"retrain at the end of {when(routine.next_update)} and {often} after that{how}."
        return sentence(f"{labels}, and {start}" if routine.labels else start), None
    first = f"Retrain now, on the labels that you have{how}."
    if model != in_service:
        replaced = sentence(move(model, in_service, lookup))
        first = f"{replaced} now, trained on the labels that you have{how}."
    if routine.every is None:
        return first, _ONCE
    same = " in the same way" * bool(how)
    return first, f"Then {f'{labels}, and ' * bool(routine.labels)}retrain{same} {often}."


def spell(routine: Routine, lookup: Lookup) -> int | None:
    """Return the periods whose labels an update reads, if those are fewer than its cadence."""
    window = lookup.policy(routine.option).window if routine.option else None
    return window if window and window < (routine.every or 1) else None


def _texts(labels: int) -> str:
    """Word a number of labels. One that is not round is all that a recent period held."""
    exact = count(labels, "text")
    return exact if exact.startswith(f"{roughly(labels)} ") else f"about {roughly(labels)} texts"


def _against_routine(advice: Advice, first: str, then: str | None) -> tuple[str, str | None]:
    if advice.unchanged:
        return f"Go on as you do. {first}", then
    if advice.next_update is None:
        return "Stop labelling and retraining, and keep the model as it is.", None
    return first, then if advice.every else "Then stop labelling and retraining."


def _dropped(advice: Advice, lookup: Lookup) -> list[str]:
    """Name what the routine of today does and the plan does not, which may be the whole change."""
    if advice.unchanged or not (advice.current and advice.next_update and advice.train_with):
        return []
    old, new = (
        lookup.policy(name).phrases(lookup.unit)
        for name in (advice.current, advice.option or advice.train_with)
    )
    instead = {
        "forgetting": "Train on all your labels, however old.",
        "start": "Train from scratch.",
        "choice": "Choose the texts at random." * bool(advice.labels),
    }
    return [text for slot, text in instead.items() if slot in old and slot not in new]


def _break_evens(advice: Advice, decision: Decision, lookup: Lookup) -> str:
    limits, said = advice.break_even, []
    if "volume" in limits:
        said.append(f"above {roughly(limits['volume'])} predictions a {lookup.unit}")
    if "update" in limits:
        said.append(f"if an update costs under {money.about(limits['update'], decision)}")
    what = "A change" if advice.rivals else "Retraining"
    sentences = [f"{what} pays {condition}." for condition in said]
    volume = f"{count(round(decision.volume or 0), 'prediction')} a {lookup.unit}"
    if len(said) > 1:
        sentences = [f"{what} pays {said[0]}. At {volume}, it pays {said[1]}."]
    if "label" in limits:
        sentences.append(
            f"New labels pay if they cost under {money.about(limits['label'], decision)} each."
        )
    if sentences and "volume" in advice.depends_on and "volume" not in limits:
        sentences[0] = f"At {volume}, {sentences[0][0].lower()}{sentences[0][1:]}"
    names = [
        f"price of {'a label' if n == 'label' else 'an update'}" if n != "volume" else n
        for n in advice.depends_on
    ]
    return " ".join(sentences) or f"The answer turns on your {listing(names)}."
