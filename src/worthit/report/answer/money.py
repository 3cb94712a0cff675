"""What a replayed option earned and cost, in words."""

from worthit.files.picks import RANDOM_BESIDE
from worthit.report.lookup import Lookup
from worthit.report.units import FEW_SEEDS, amount, count, doubt, listing
from worthit.scores.results import Decision, OptionRow
from worthit.study.units import figure

_COSTS = {"label": "labels", "update": "updates", "hour": "compute", "kg": "carbon"}
_FLAGS = {"error": "one wrong prediction", "label": "one label", "update": "one release"}
_UNITS = {
    "error": "an error",
    "review": "a review",
    "point": "a point",
    "label": "a label",
    "update": "an update",
    "hour": "an hour of compute",
    "kg": "a kg of CO₂e",
}


def cash(value: float, decision: Decision) -> str:
    currency = decision.prices.currency if decision.prices else None
    return f"{number(value)} {currency}" if currency else number(value)


def about(value: float, decision: Decision) -> str:
    """Return an amount to two digits."""
    return cash(float(f"{value:.2g}"), decision)


def number(value: float) -> str:
    """Whole units, unless that would leave only one digit."""
    return figure(round(value) if abs(value) >= 10 else value)


def per(decision: Decision, lookup: Lookup) -> str:
    """Return " a month" or the like, or nothing for undated tasks."""
    return f" a {lookup.unit}" if decision.periods else ""


def net_interval(option: OptionRow) -> str | None:
    if option.net_low is None or option.net_high is None:
        return None
    if option.few_seeds:
        return FEW_SEEDS
    return f"{number(option.net_low)} to {number(option.net_high)}"


def net(option: OptionRow, decision: Decision, lookup: Lookup) -> str:
    ends = doubt(net_interval(option))
    return f"{cash(option.net or 0, decision)}{per(decision, lookup)} ({ends})"


def errors(decision: Decision) -> float | None:
    """Return what `keep`'s wrong predictions and its reviews cost in a period."""
    price = decision.prices.error if decision.prices else None
    if (loss := decision.options[0].loss) is not None:
        return loss * (decision.volume or 0)
    if price is None or decision.keep_accuracy is None or decision.volume is None:
        return None
    return price * decision.volume * (100 - decision.keep_accuracy) / 100


def losses(decision: Decision) -> str:
    reviewed = decision.prices and decision.prices.review is not None
    return "errors and reviews" if reviewed else "errors"


def loss_of(score: float, decision: Decision) -> float:
    """Return the loss of 100 predictions that so many points of loss stand for."""
    return (100 - score) * (decision.mean_error or 0)


def help_needed(automated: float, decision: Decision) -> str | None:
    """Say what share of the texts a person sees, where reviews have a price."""
    if not decision.prices or decision.prices.review is None:
        return None
    if automated == 1:
        return "No text goes to a person."
    if automated < 0.005:
        return "Nearly every text goes to a person, since the model is seldom sure enough."
    share = f"about {1 - automated:.0%}" if automated < 0.995 else "under 1%"
    return f"A person sees {share} of the texts: those where a review costs less than the risk."


def account(option: OptionRow, decision: Decision, lookup: Lookup) -> str:
    """The money of the option that the answer has just spoken of."""
    sentences = [_earnings(option, decision, lookup), _doing_nothing(option, decision, lookup)]
    sentences.append(help_needed(option.automated, decision))
    if decision.periods and option.name == decision.recommended:
        sentences.append(_beside(option, decision, lookup))
    return " ".join(filter(None, sentences))


def _beside(option: OptionRow, decision: Decision, lookup: Lookup) -> str | None:
    if not lookup.policy(option.name).picks_hard_rows:
        return None
    price = decision.prices.label if decision.prices else None
    worth = f" ({cash(price * RANDOM_BESIDE, decision)})" if price else ""
    return (
        f"To go on measuring the model, label {RANDOM_BESIDE} random texts{per(decision, lookup)} "
        f"besides{worth}; these figures leave them out."
    )


def assumptions(decision: Decision, lookup: Lookup) -> str:
    """What the money rests on, and how to set what is missing."""
    stated = [_volume(decision, lookup), price_list(decision), _unpriced(decision)]
    return " ".join(filter(None, [*stated, _flags(decision)]))


def terms(decision: Decision, lookup: Lookup) -> str:
    """Return the terms that a verdict holds on. A file is often a sample, with too low a volume."""
    if not decision.is_priced:
        return ""
    if decision.by_errors and decision.volume_assumed and decision.volume:
        volume = count(round(decision.volume), "prediction")
        return f" at these prices and {volume}{per(decision, lookup)}"
    return " at these prices"


def _earnings(option: OptionRow, decision: Decision, lookup: Lookup) -> str | None:
    if option.net is None or option.benefit is None or option.cost is None:
        return None
    source = f"saved in {losses(decision)}" if decision.by_errors else "from its score"
    if decision.by_accuracy and option.accuracy:
        more = "fewer" if option.benefit >= 0 else "more"
        source = f"from {more} errors ({amount(option.accuracy)} points of accuracy)"
    spent = f"less {cash(option.cost, decision)} in costs"
    if option.cost < 0:
        spent = f"plus {cash(-option.cost, decision)} in costs saved"
    text = (
        f"That nets {net(option, decision, lookup)}: "
        f"{cash(option.benefit, decision)} {source}, {spent}."
    )
    now = decision.option(decision.current)
    if now and now.name not in ("keep", option.name) and now.net is not None:
        text += f" What you do now nets {cash(now.net, decision)}."
    return text


def _doing_nothing(option: OptionRow, decision: Decision, lookup: Lookup) -> str | None:
    advised = option.name == decision.recommended and option.verdict == "worth it"
    lost = option.net if advised else None
    each = per(decision, lookup)
    if (total := errors(decision)) is None:
        return f"Doing nothing forgoes that {cash(lost, decision)}{each}." if lost else None
    more = f", {cash(lost, decision)} more than the advice with all its costs" if lost else ""
    whose = "the stand-in's " * lookup.baseline.stand_in
    return f"Doing nothing costs {cash(total, decision)}{each} in {whose}{losses(decision)}{more}."


def _volume(decision: Decision, lookup: Lookup) -> str | None:
    if not decision.by_errors or decision.volume is None:
        return None
    volume = f"{count(round(decision.volume), 'prediction')}{per(decision, lookup)}"
    if not decision.volume_assumed:
        return f"This is at {volume}."
    return f"This assumes only {volume}, as many as were scored; --volume N/month sets your own."


def price_list(decision: Decision) -> str | None:
    """Repeat the prices, since an answer is passed on without the command that made it."""
    given = decision.prices.model_dump() if decision.prices else {}
    listed = [
        " ".join(filter(None, [f"{price:,.12g}", given["currency"], what]))
        for key, what in _UNITS.items()
        if (price := given.get(key)) is not None
    ]
    own = [
        " ".join(filter(None, [f"{price:,.12g}", given["currency"], f'an error on "{label}"']))
        for label, price in given.get("errors", {}).items()
    ]
    if own and given["error"] is not None:
        listed[0] = listed[0].replace("an error", "any other error")
    listed[:0] = own
    listed += [
        " ".join(filter(None, [f"{price:,.12g}", given["currency"], f'a prediction of "{model}"']))
        for model, price in given.get("predictions", {}).items()
    ]
    return f"The prices are {listing(listed)}." if listed else None


def _unpriced(decision: Decision) -> str | None:
    if decision.prices is None:
        return None
    absent = [name for key, name in _COSTS.items() if getattr(decision.prices, key) is None]
    return f"The cost of {listing(absent)} has no price, and counts as 0." if absent else None


def _flags(decision: Decision) -> str | None:
    if decision.is_priced:
        return None
    flags = [
        f"--price {key}=X ({meaning})"
        for key, meaning in _FLAGS.items()
        if decision.prices is None or getattr(decision.prices, key) is None
    ]
    return (
        "This verdict goes by points, not money. For one in money, give worthit ask "
        f"{listing(flags)}, or set [prices] in the study."
    )
