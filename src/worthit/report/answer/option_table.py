"""Every option of every decision, as a table for a spreadsheet or a paper."""

from worthit.report import units
from worthit.report.answer import money
from worthit.report.answer.options import standing
from worthit.report.formats import Cell, Table
from worthit.report.lookup import Lookup
from worthit.scores.results import OptionRow
from worthit.study.units import figure

_FIELDS = ["score", "gain", "low", "high", "labels", "updates", "extra_kg"]
_FIELDS += ["cost", "benefit", "net", "net_low", "net_high", "beaten_by"]


def option_table(lookup: Lookup) -> Table | None:
    decisions = [decision for decision in lookup.findings.decisions if decision.updates]
    if not decisions:
        return None
    priced = any(decision.is_priced for decision in decisions)

    def cells(option: OptionRow) -> list[str]:
        texts = [option.name, standing(option)]
        texts.append("–" if option.score is None else units.points(option.score))
        texts += [units.amount(option), units.interval(option) or "–"]
        texts += [f"{option.labels:,}", figure(round(option.updates, 1))]
        sums = ["–" if each is None else money.number(each) for each in (option.cost, option.net)]
        return [*texts, *sums, money.net_interval(option) or "–"] if priced else texts

    header = ["Task", "Option", "Verdict", "Score", "Gain", "Interval", "Labels", "Updates"]
    rows = [(d, [d.options[0], *d.updates]) for d in decisions]
    return Table(
        name="options",
        title="Options",
        caption="Verdicts are about the rows that were replayed, not about today. "
        "Gains are points over keep, and labels and updates are totals."
        + f" Money is for one {lookup.unit}."
        * priced,
        header=header + ["Cost", "Net", "Its interval"] * priced,
        groups=[
            [[Cell(d.task), *(Cell(text) for text in cells(option))] for option in options]
            for d, options in rows
        ],
        columns=["task", "option", "verdict", *_FIELDS],
        records=[
            [d.task, option.name, standing(option), *(getattr(option, name) for name in _FIELDS)]
            for d, options in rows
            for option in options
        ],
        text_columns=(0, 1, 2),
    )
