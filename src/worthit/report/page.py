"""report.html: one file that needs no network and no script."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup

from worthit.report import glance, heat, options, questions
from worthit.report.drift import DriftView, drift_view
from worthit.report.figures import Drawn
from worthit.report.formats import Table
from worthit.report.lookup import Lookup, updates
from worthit.report.templating import environment
from worthit.report.units import possible
from worthit.report.words import answer
from worthit.scores.results import AVERAGE, Decision, Gain

_OPEN_OPTIONS = 10


@dataclass(frozen=True)
class Ruler:
    """Places points along a track that always holds 0."""

    low: float
    high: float

    def at(self, value: float) -> str:
        return f"{4 + 92 * (value - self.low) / (self.high - self.low or 1):.2f}%"


def _ruler(gains: Iterable[Gain], bars: Iterable[float] = ()) -> Ruler:
    ends = [end for gain in gains for end in (gain.gain, *possible(gain)) if end is not None]
    values = [0, *ends, *bars]
    return Ruler(min(values), max(values))


@dataclass(frozen=True)
class Section:
    """One decision, with its evidence."""

    decision: Decision
    title: str
    ruler: Ruler
    rows: list[str]  # the options on show; the rest are folded away
    gains: heat.HeatMap | None
    drift: DriftView | None


def _section(decision: Decision, lookup: Lookup) -> Section:
    names = [option.name for option in updates(decision)]
    stressed = (decision.recommended, decision.current)
    most = len(names) if len(names) <= _OPEN_OPTIONS else _OPEN_OPTIONS // 2
    # A bar raised far by a carbon price would squeeze every interval into a corner.
    ruler = _ruler(decision.options, [decision.min_gain])
    near = [option.bar for option in decision.options if option.bar < 2 * ruler.high - ruler.low]
    return Section(
        decision=decision,
        title=lookup.title(decision),
        ruler=_ruler(decision.options, [decision.min_gain, *near]),
        rows=[name for at, name in enumerate(names) if at < most or name in stressed],
        gains=heat.period_gains(decision),
        drift=drift_view(lookup, decision.task),
    )


def _inline(drawn: Drawn) -> Markup:
    """matplotlib has escaped the text. Its ids and style sheet would leak into the page."""
    svg = drawn.chart.files["svg"].decode()
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)

    def scoped(tag: re.Match[str]) -> str:
        text = re.sub(r'^<g id="[^"]*"', "<g", tag[0])
        text = re.sub(r' xmlns(:\w+)?="[^"]*"', "", text)
        return re.sub(r' id="|href="#|url\(#', lambda start: f"{start[0]}{drawn.stem}-", text)

    return Markup(re.sub(r"<[^>]*>", scoped, svg))


def page(lookup: Lookup, tables: list[Table], figures: list[Drawn]) -> str:
    findings = lookup.findings
    decisions = [row for row in findings.decisions if updates(row) or row.task != AVERAGE]
    timelines = {drawn.task: drawn for drawn in figures if drawn.kind == "timeline"}
    if len(lookup.averaged) == 1:
        timelines.pop(lookup.averaged[0], None)
    main = timelines.pop(AVERAGE, None)
    template = environment().get_template("report.html")
    return template.render(
        findings=findings,
        setup=findings.setup,
        lookup=lookup,
        answer=answer(findings),
        spending=glance.spending(findings),
        cautions=glance.cautions(findings),
        sections=[_section(decision, lookup) for decision in decisions],
        over_time=questions.over_time(lookup),
        against_static=questions.against_static(lookup),
        at_what_cost=questions.at_what_cost(lookup),
        heat_maps=heat.checkpoint_maps(lookup),
        figures={(drawn.kind, drawn.task): drawn for drawn in figures},
        timeline=main,
        timelines=list(timelines.values()),
        tables=tables,
        options=options,
        updates=updates,
        ruler_of=_ruler,
        inline=_inline,
    )
