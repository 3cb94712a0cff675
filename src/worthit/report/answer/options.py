"""One option in words: what it is, what it costs, and what would settle it."""

from worthit.report.lookup import Lookup
from worthit.report.units import carbon, count, listing, roughly
from worthit.scores.results import Decision, OptionRow
from worthit.study.units import mass

YARDSTICK = "yardstick"
MISSING = "missing"
STANDINGS = ("worth it", "inconclusive", "not worth it", MISSING)
_IN_A_YEAR = {"week": 52, "month": 12, "quarter": 4}


def action(name: str, lookup: Lookup) -> str:
    """An option as a phrase that can be the subject of a sentence."""
    return lookup.policy(name).describe(lookup.unit)


def only_switch(name: str, lookup: Lookup) -> bool:
    """Whether an option is another model and no more, so that its phrase gives its name."""
    policy = lookup.policy(name)
    return policy.model is not None and not policy.retrains


def named_action(name: str, lookup: Lookup) -> str:
    """The phrase, with the name to look for in the tables where the phrase does not give it."""
    phrase = action(name, lookup)
    return phrase if name == "keep" or only_switch(name, lookup) else f"{phrase} ({name})"


def only_continuous(option: OptionRow, lookup: Lookup) -> bool:
    """Continuous training with no fresh labels: the paper's subject."""
    yardstick = lookup.policy(option.name).yardstick
    return yardstick is not None and not yardstick.retrains


def instruction(name: str, decision: Decision, lookup: Lookup) -> str:
    """For example `label 200 texts a quarter, and retrain twice a year`."""
    policy, unit = lookup.policy(name), lookup.unit
    phrases, often = policy.phrases(unit), how_often(policy.cadence, unit)
    if not phrases and name == decision.recommended and _has_moved(decision, lookup):
        return f'go back to "{lookup.baseline.name}", and leave it as it is'
    if not phrases:
        return "keep the model as it is"
    if "alone" in phrases:
        return f"recalibrate {often} to the latest shares of the labels"
    steps = []
    if policy.model:
        steps.append(move(policy.model, lookup.baseline.name, lookup))
    elif policy.lineage:
        once = policy.yardstick is None
        text = "once to your text" if once else f"to each {unit}'s text"
        steps.append(f"adapt the model {text}")
    if policy.buys_labels:
        choice = f", {phrases['choice']}" if "choice" in phrases else ""
        who = f'let "{policy.labeller}" ' * bool(policy.labeller)
        many = _how_many(policy.budget, decision, lookup)
        many = "the new texts" if policy.labeller and not policy.budget else many
        steps.append(f"{who}label {many}{choice}")
    if policy.retrains:
        own = "labels" in phrases and not policy.buys_labels
        said = ("model", "labels", "labeller", "choice", "cadence")
        details = [text for slot, text in phrases.items() if slot not in said]
        retrain = f"retrain {often}{' on its own confident predictions' if own else ''}"
        steps.append(", ".join([retrain, *details]))
    return ", and ".join(filter(None, [", ".join(steps[:-1]), steps[-1]]))


def _has_moved(decision: Decision, lookup: Lookup) -> bool:
    now = lookup.policy(decision.current or "keep")
    return bool(now.model or now.lineage)


def move(name: str, replaced: str, lookup: Lookup) -> str:
    old, new = lookup.models[replaced], lookup.models.get(name)
    if new and new.stand_in and not old.stand_in:
        return f'replace "{old.name}" with a plain linear model' + f" ({name})" * (name != "linear")
    return f'replace "{old.name}" with "{name}"'


def how_often(cadence: int, unit: str) -> str:
    if _IN_A_YEAR.get(unit) in (cadence, 2 * cadence):
        return f"{'once' if _IN_A_YEAR[unit] == cadence else 'twice'} a year"
    return f"every {unit if cadence == 1 else count(cadence, unit)}"


def _how_many(budget: int | None, decision: Decision, lookup: Lookup) -> str:
    """A file is often a sample of the traffic, so `all` is given as the number that it was."""
    if budget is not None:
        return f"{count(budget, 'text')} a {lookup.unit}"
    if not decision.fresh_rows:
        return "all new texts"
    task = lookup.tasks[decision.task]
    whole = "all that your file has" if task.score_on == "all" else "your file's training part"
    whole = "all of the sample" if task.rows_per_period else whole
    return f"about {roughly(decision.fresh_rows)} texts a {lookup.unit} ({whole})"


def cost(option: OptionRow, lookup: Lookup) -> str:
    """What an option costs beyond `keep`, over all the judged periods."""
    parts = [count(option.labels, "new label")] if option.labels else []
    if option.updates and (option.by_period or not lookup.carbon_matters):
        parts.append(count(round(option.updates, 1), "update"))
    if lookup.carbon_matters:
        if option.extra_kg is not None and option.extra_kg < 0:
            parts.append(f"a saving of {carbon(-option.extra_kg, option.methods)}")
        else:
            none = option.extra_kg == 0
            parts.append("no extra carbon" if none else carbon(option.extra_kg, option.methods))
    return listing(parts) or "no new labels"


def standing(option: OptionRow) -> str:
    """The verdict, except for `keep` and for an option that has no result to judge."""
    if option.name == "keep":
        return YARDSTICK
    return MISSING if option.gain is None else option.verdict


def extra_mass(option: OptionRow) -> str:
    return "–" if option.name == "keep" else mass(option.extra_kg)


def how_to_know(option: OptionRow, decision: Decision, lookup: Lookup) -> str | None:
    """The cheapest way to narrow an open interval. Seeds are promised only where they surely do."""
    settle = option.settle
    if option.verdict != "inconclusive" or not (settle or option.doubt):
        return None
    if settle:
        return f"{count(settle.seeds, 'seed')} (repeats of the training) would settle it."
    if option.doubt == "seeds":
        if len(lookup.findings.setup.seeds) == 1:
            return "Set seeds = 3 or more in the study, and run it again."
        return (
            "Most of the doubt is the luck of training. More seeds in the study would narrow it "
            "with no new labels, but may not settle it."
        )
    task = lookup.tasks.get(decision.task)
    if task is None:
        remedy = "label more test texts"
    elif task.score_on == "test":
        remedy = 'set score_on = "all" under [decision], which scores on every label that you have'
    elif task.rows_per_period:
        remedy = "raise rows_per_period, which uses labels that you already have"
    else:
        remedy = f"label more texts of those {lookup.unit}s, or ask again after the next"
    rows = count(decision.test_labels, "scored text") if decision.test_labels else "few texts"
    return f"The doubt comes from having only {rows}, more than from seeds: {remedy}."
