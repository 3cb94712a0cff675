"""The compact table that goes with the answer in a terminal or a notebook."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from worthit.report.answer import money
from worthit.report.answer.options import STANDINGS, YARDSTICK, extra_mass, standing
from worthit.report.lookup import Lookup, advised, folded
from worthit.report.units import amount, carbon, count, interval, points, when
from worthit.scores.results import Decision, Findings, Gain, OptionRow
from worthit.study.periods import Period
from worthit.study.units import UNKNOWN, duration, energy, figure, mass


@dataclass(frozen=True)
class Glance:
    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    chosen: str | None = None  # the first cell of the row to stress
    note: str = ""


def glances(findings: Findings) -> list[Glance]:
    lookup = Lookup(findings)
    if findings.setup.advises:
        return []
    decided = [
        _options(decision, lookup)
        for decision in findings.decisions
        if any(option.gain is not None for option in decision.updates)
    ]
    if decided:
        return decided
    if findings.scores:
        return [_models(lookup)]
    # An encoder sees both sides of a token, so its figure must not stand beside a decoder's.
    return [_perplexity(lookup, kind) for kind in sorted({p.pseudo for p in findings.perplexity})]


def _options(decision: Decision, lookup: Lookup) -> Glance:
    priced = decision.is_priced
    columns: dict[str, Callable[[OptionRow], str]] = {"Gain": amount}
    if decision.by_accuracy and decision.keep_accuracy is not None:
        columns = {"Accuracy": lambda option: amount(option.accuracy or Gain())}
    if decision.mean_error is not None:
        columns = {"Saves": lambda option: _money(option.benefit)}
    if not priced:
        columns["Interval"] = lambda option: interval(option) or ""
    if lookup.carbon_matters and not priced:
        columns["CO₂e"] = extra_mass
    columns["Labels"] = lambda option: f"{option.labels:,}"
    if decision.periods and any(option.updates for option in decision.options):
        columns["Updates"] = lambda option: figure(round(option.updates, 1))
    if decision.prices:
        columns["Cost"] = lambda option: _money(option.cost)
    if priced:
        columns["Net"] = lambda option: _money(option.net)
        columns["Interval"] = lambda option: money.net_interval(option) or ""

    hidden = folded(decision)
    shown = [option for option in decision.updates if option not in hidden]
    shown.sort(key=lambda option: STANDINGS.index(standing(option)))
    rows: list[tuple[str, ...]] = [("keep", *("–" for _ in columns), YARDSTICK)]
    for option in shown:
        cells = ["–" if option.gain is None else cell(option) for cell in columns.values()]
        rows.append((option.name, *cells, standing(option)))
    chosen = advised(decision)
    alone = len(lookup.findings.decisions) == 1 and decision.periods
    return Glance(
        ("Points and money" if priced else "Points")
        + " gained over keep"
        + ("" if alone else f" on {lookup.title(decision)}"),
        ("Option", *columns, "Verdict"),
        rows,
        chosen.name if chosen else None,
        " ".join(_notes(decision, lookup, len(hidden))),
    )


def _money(value: float | None) -> str:
    return UNKNOWN if value is None else money.number(value)


def _waited(decision: Decision, lookup: Lookup) -> str | None:
    """The period after the training labels, where it goes by before anything can retrain."""
    if not decision.periods or not any(lookup.policy(o.name).retrains for o in decision.options):
        return None
    until = lookup.tasks[decision.task].train_until
    before = Period.parse(decision.periods[0]) - 1
    return str(before) if str(before - 1) == until else None


def _notes(decision: Decision, lookup: Lookup, hidden: int) -> Iterator[str]:
    if decision.periods:
        yield f"Labels and updates are totals over {count(len(decision.periods), lookup.unit)}."
    if waited := _waited(decision, lookup):
        yield f"The verdicts leave out {when(waited)}: a first retraining comes only at its end."
    if decision.prices:
        currency = decision.prices.currency
        unit = f" in {currency or 'your currency'}" + f", per {lookup.unit}" * bool(
            decision.periods
        )
        yield f"{'Cost and net are' if decision.is_priced else 'Cost is'}{unit}."
    if decision.current not in (None, "keep"):
        yield "Verdicts are against keep; the advice weighs each option against what you do now."
    if hidden:
        yield (
            f"Not shown: {count(hidden, 'option')} that another matches or beats at no more cost."
        )
    if len(lookup.findings.setup.seeds) == 1 and any(
        option.verdict == "inconclusive" and option.note for option in decision.updates
    ):
        yield "With one seed the luck of training is unknown, so what it affects is inconclusive."


def _models(lookup: Lookup) -> Glance:
    task = lookup.overall
    rows: list[tuple[str, ...]] = []
    for model in lookup.findings.models:
        mean = lookup.mean(model.name, task)
        score = "missing" if mean is None else points(mean)
        rows.append((model.name, score, mass(model.footprint.total_kg)))
    return Glance(f"Models by {lookup.metric(task)}", ("Model", "Score", "CO₂e"), rows)


def _perplexity(lookup: Lookup, pseudo: bool) -> Glance:
    own = {(p.model, p.period) for p in lookup.findings.perplexity if p.pseudo == pseudo}
    period, kind = max(when for _, when in own), "Pseudo-perplexity" if pseudo else "Perplexity"
    rows: list[tuple[str, ...]] = [
        (name, figure(lookup.perplexity[name, period]), mass(model.footprint.adapt_kg))
        for name, model in lookup.models.items()
        if (name, period) in own
    ]
    title = f"{kind} on the text of {period} (lower is better)"
    return Glance(title, ("Model", kind, "CO₂e"), rows)


def spending(findings: Findings) -> str:
    """What the study itself cost."""
    spent, grid = findings.spent, findings.setup.grid
    if not spent.seconds and not spent.kwh:
        imported = any(task.imported for task in findings.tasks)
        return f"{'The scores are imported. ' if imported else ''}Nothing has been trained here."
    return (
        f"Finding out took {duration(spent.seconds)} over all jobs, {energy(spent.kwh)} and "
        f"{carbon(spent.kg, spent.methods)}, at {figure(grid.g_per_kwh)} g per kWh "
        f"({grid.source})."
    )


def cautions(findings: Findings) -> str | None:
    """A pointer to what the report marks as missing or doubtful."""
    unfinished = findings.jobs.failed + findings.jobs.missing
    counts = ((unfinished, "unfinished job"), (len(findings.warnings), "warning"))
    parts = [count(number, noun) for number, noun in counts if number]
    return " and ".join(parts) or None
