"""One option in words: what it is, what it costs, and what would settle it."""

from worthit.policies.parse import parse
from worthit.report.units import carbon, count
from worthit.scores.results import Decision, OptionRow
from worthit.study.units import mass

YARDSTICK = "yardstick"
MISSING = "missing"


def action(name: str, unit: str) -> str:
    """An option as a phrase that can be the subject of a sentence."""
    return parse(name).describe(unit)


def only_switch(name: str) -> bool:
    """Whether an option is another model and no more, so that its phrase gives its name."""
    policy = parse(name)
    return policy.model is not None and not policy.retrains


def named_action(name: str, unit: str) -> str:
    """The phrase, with the name to look for in the tables where the phrase does not give it."""
    phrase = action(name, unit)
    return phrase if name == "keep" or only_switch(name) else f"{phrase} ({name})"


def only_continuous(option: OptionRow) -> bool:
    """Continuous training with no fresh labels: the paper's subject."""
    yardstick = parse(option.name).yardstick
    return yardstick is not None and not yardstick.retrains


def cost(option: OptionRow) -> str:
    """What an option costs beyond `keep`."""
    if option.extra_kg is not None and option.extra_kg < 0:
        emitted = f"a saving of {carbon(-option.extra_kg, option.methods)}"
    else:
        none = option.extra_kg == 0
        emitted = "no extra carbon" if none else carbon(option.extra_kg, option.methods)
    return f"{count(option.labels, 'new label')} and {emitted}" if option.labels else emitted


def standing(option: OptionRow) -> str:
    """The verdict, except for `keep` and for an option that has no result to judge."""
    if option.name == "keep":
        return YARDSTICK
    return MISSING if option.gain is None else option.verdict


def extra_mass(option: OptionRow) -> str:
    return "–" if option.name == "keep" else mass(option.extra_kg)


def what_would_settle(option: OptionRow, decision: Decision) -> str | None:
    settle = option.settle
    if settle is None or option.verdict != "inconclusive":
        return None
    seeds = f"about {count(settle.seeds, 'seed')} (repeats of the training)"
    if settle.test_labels is None:
        return seeds
    if settle.seeds_alone:
        return f"{seeds}, with no more test labels"
    at_hand = f", against {decision.test_labels:,} now" if decision.test_labels else ""
    labels = count(settle.test_labels, "test label")
    return f"{seeds} and {labels}{at_hand}; more seeds alone cannot do it"
