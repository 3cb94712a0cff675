"""The compact table that goes with the answer in a terminal or a notebook."""

from dataclasses import dataclass

from worthit.report.lookup import Lookup, updates
from worthit.report.options import extra_mass, standing
from worthit.report.units import amount, carbon, count, interval, points
from worthit.scores.results import Decision, Findings
from worthit.study.units import duration, energy, figure, mass


@dataclass(frozen=True)
class Glance:
    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    chosen: str | None = None  # the first cell of the row to stress


def glances(findings: Findings) -> list[Glance]:
    lookup = Lookup(findings)
    decided = [
        _options(decision, lookup)
        for decision in findings.decisions
        if any(option.gain is not None for option in updates(decision))
    ]
    if decided:
        return decided
    if findings.scores:
        return [_models(lookup)]
    return [_perplexity(lookup)] if findings.perplexity else []


def _options(decision: Decision, lookup: Lookup) -> Glance:
    rows: list[tuple[str, ...]] = [("keep", "–", "", "–", "–", "yardstick")]
    rows += [
        (
            option.name,
            "–" if option.gain is None else amount(option),
            interval(option) or "",
            extra_mass(option),
            f"{option.labels:,}",
            standing(option),
        )
        for option in updates(decision)
    ]
    title = f"Points gained over keep on {lookup.title(decision)}"
    header = ("Option", "Gain", "Interval", "CO₂e", "Labels", "Verdict")
    return Glance(title, header, rows, decision.recommended)


def _models(lookup: Lookup) -> Glance:
    task = lookup.overall
    rows: list[tuple[str, ...]] = []
    for model in lookup.findings.models:
        mean = lookup.mean(model.name, task)
        score = "missing" if mean is None else points(mean)
        rows.append((model.name, score, mass(model.footprint.total_kg)))
    return Glance(f"Models by {lookup.metric(task)}", ("Model", "Score", "CO₂e"), rows)


def _perplexity(lookup: Lookup) -> Glance:
    period = max(period for _, period in lookup.perplexity)
    rows: list[tuple[str, ...]] = [
        (name, figure(lookup.perplexity[name, period]), mass(model.footprint.adapt_kg))
        for name, model in lookup.models.items()
        if (name, period) in lookup.perplexity
    ]
    title = f"Perplexity on the text of {period} (lower is better)"
    return Glance(title, ("Model", "Perplexity", "CO₂e"), rows)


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
