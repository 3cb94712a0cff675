"""The advice in words: one instruction, one sum, and a line for each thing that they rest on."""

from collections.abc import Iterator

from worthit.report.answer import money, replay
from worthit.report.answer.options import instruction
from worthit.report.answer.orders import opening
from worthit.report.answer.replay import Paragraph
from worthit.report.answer.rivals import rivalry
from worthit.report.answer.sums import bare_score, scoring, the_sum
from worthit.report.lookup import Lookup
from worthit.report.units import (
    count,
    points,
    when,
)
from worthit.scores.advice import LOSS, Advice
from worthit.scores.results import Decision
from worthit.study.units import figure

_MISSING = {
    "volume": "--volume N/month",
    "label": "--price label=X",
    "update": "--price update=X",
}
_CAUSES = {
    "age": "mainly because their labels were newer",
    "labels": "mainly because they had more labels, not newer ones",
    "both": "both because they had more labels and because those were newer",
}


def advised(decision: Decision, lookup: Lookup) -> list[Paragraph]:
    """Word a task's advice. The first paragraph is the headline."""
    if (advice := decision.advice) is None:
        return _none_yet(decision, lookup)
    found = [
        Paragraph(text, stressed=bool(at))
        for at, text in enumerate(opening(advice, decision, lookup))
    ]

    def add(topic: str, *sentences: str | None, aside: bool = True) -> None:
        if text := " ".join(filter(None, sentences)):
            found.append(Paragraph(text, topic, aside=aside))

    add("Sum", *the_sum(advice, decision, lookup), aside=False)
    add("Fall", _fall(advice, decision, lookup), aside=False)
    if advice.learnt:
        add("Review", _review(advice, decision, lookup), aside=False)
    add("Other models", *rivalry(advice, decision, lookup), aside=False)
    add("Check", _check(advice, decision, lookup), aside=False)
    add("Model", _subject(advice, lookup))
    add("Routine", _routine(advice, decision, lookup))
    add("So far", _fared(advice, decision, lookup), _why(advice))
    add("Record", _record(advice, decision, lookup))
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


def _fall(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    if (fall := advice.fall) is None:
        return None
    who = "The stand-in" if lookup.models[advice.in_service].stand_in else "The model"
    after = f"in {when(fall.after.period)}: it {_scored(advice, fall.after.score, decision)}"
    before = f"{bare_score(advice, fall.before.score, decision)} in {when(fall.before.period)}"
    return (
        f"{who} got suddenly worse {after}, against {before}. This advice takes the newest labels "
        "as right, so first find out whether the texts changed or the labelling did. See "
        '"What drifted" in the report.'
    )


def _scored(advice: Advice, score: float, decision: Decision) -> str:
    verb = {"accuracy": "was", LOSS: "cost"}.get(advice.metric, "scored")
    return f"{verb} {scoring(advice, score, decision)}"


def _record(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    if (record := advice.record) is None or not advice.learnt:
        return None

    def beside(regret: float) -> str:
        ahead = regret - record.advice
        size = (
            money.about(abs(ahead), decision)
            if decision.is_priced
            else f"{points(abs(ahead))} points"
        )
        return (
            f"{size} a {lookup.unit} {'better' if ahead > 0 else 'worse'} than"
            if round(ahead, 1)
            else "as well as"
        )

    return (
        f"Followed since {when(record.periods[0])}, such advice on when to retrain would have done "
        f"{beside(record.never)} no retraining in all that time, and {beside(record.always)} "
        f"retraining every {lookup.unit}."
    ) + " That takes your past labels as free." * bool(decision.prices and decision.prices.label)


def _review(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    said, model = money.help_needed(advice.automated, decision), lookup.models.get(advice.model)
    if said and model and not model.confident:
        return f'No text goes to a person, since "{model.name}" gives no confidences.'
    return said


def _check(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    if (check := advice.check) is None or not advice.learnt:
        return None
    aim = "To see whether the fall lasts" if advice.fall else "To notice a decline"
    if advice.corrections and not check.recurring:  # they label every row, so `pick` has none
        return f"{aim}, ask again with the corrections of {when(check.period)}."
    price = "" if check.cost is None else f", for {money.cash(check.cost, decision)}"
    price += f" a {lookup.unit}" * bool(price and check.recurring)
    price += ", which the sum leaves out" * bool(price and not advice.unchanged)
    texts = count(check.labels, "random text")
    if check.recurring:
        return f"{aim}, also label {texts} each {lookup.unit}{price}."
    return f"{aim}, label {texts} of {when(check.period)}{price}, and ask again."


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


def _routine(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    """Say what is done now, where the advice is to change it, and when the next update is."""
    said = []
    if advice.current and not advice.unchanged:
        # Without the replay's count of all rows, which is not that of the latest periods.
        plain = decision.model_copy(update={"fresh_rows": None})
        said.append(f"What you do now is to {instruction(advice.current, plain, lookup)}.")
    if advice.retrain_now and advice.every and advice.every <= advice.horizon:
        due = when(advice.forecast[advice.every - 1].period)
        said.append(f"The update after this one is due at the end of {due}.")
    return " ".join(said)


def _why(advice: Advice) -> str | None:
    """Name the cause of past gains, or own that the latest periods have shown none."""
    unseen = advice.lead is not None and round(advice.lead, 1) <= 0
    if unseen and advice.retrain_now and advice.against == "keep":
        return "So the gain rests on earlier periods, and has not shown in the latest."
    return advice.cause and f"Over your whole file, updates helped {_CAUSES[advice.cause]}."


def _delay(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    if (delay := advice.delay) is None or not advice.learnt:
        return None
    late = f"Labels come {count(round(delay.periods, 1), lookup.unit)} late on average"
    if delay.net:
        cost = money.about(delay.net * advice.horizon, decision)
        return f"{late}, which costs about {cost} over the {count(advice.horizon, lookup.unit)}."
    if delay.net is None and round(delay.gain, 1):
        return f"{late}, which costs about {points(delay.gain)} points."
    return f"{late}. Having them at once would bring no more."


def _fared(advice: Advice, decision: Decision, lookup: Lookup) -> str | None:
    if (fared := advice.fared) is None:
        return None
    met = any(step.unchanged is not None for step in advice.past)
    stand_in = lookup.models[advice.in_service].stand_in
    who = "The stand-in" if stand_in else "It"
    if not met:
        who = f"Trained only on earlier labels, {who.lower() if stand_in else 'such a model'}"
    text = f"{who} {_scored(advice, fared.score, decision)} in {when(fared.period)}"
    if fared.low is not None:
        ends = f", so anywhere from {fared.low:.0f} to {fared.high:.0f}"
        text += f" (few texts{ends * (advice.metric != LOSS)})"
    if advice.lead is None:
        return f"{text}."
    untrained = advice.train_with is None and advice.next_update is not None
    other = "the advised replacement" if untrained else "a freshly trained model"
    if advice.metric == LOSS:
        saved = money.about(abs(advice.lead) * (decision.mean_error or 0), decision)
        return f"{text}. Of late, {other} cost {saved} {'less' if advice.lead >= 0 else 'more'}."
    if not round(advice.lead, 1):
        return f"{text}. Of late, {other} scored the same."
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
    gain = round(advice.gain or 0, 1)
    if decision.by_errors and advice.metric == "accuracy" and gain > 0:
        yield (
            f"The saving rests on a forecast of {points(gain)} points (more right answers in "
            f"100), as a mean over the {count(advice.horizon, lookup.unit)} ahead."
        )
    if advice.depends_on:
        yield f"For a firm answer, add {' '.join(_MISSING[name] for name in advice.depends_on)}."
