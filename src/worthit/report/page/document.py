"""report.html: one file that needs no network and no script."""

import re

from markupsafe import Markup

from worthit.report.answer import glance, money, options
from worthit.report.answer.paragraphs import dated, paragraphs
from worthit.report.formats import Table
from worthit.report.lookup import Lookup, advised
from worthit.report.page import heat
from worthit.report.page.sections import ruler, section
from worthit.report.page.templating import environment
from worthit.report.paper import questions
from worthit.report.paper.figures import Drawn
from worthit.scores.results import AVERAGE


def _inline(drawn: Drawn) -> Markup:
    """Return a figure's SVG for the page, without the ids and styles that would leak into it."""
    svg = drawn.chart.files["svg"].decode()
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)

    def scoped(tag: re.Match[str]) -> str:
        text = re.sub(r'^<g id="[^"]*"', "<g", tag[0])
        text = re.sub(r' xmlns(:\w+)?="[^"]*"', "", text)
        return re.sub(r' id="|href="#|url\(#', lambda start: f"{start[0]}{drawn.stem}-", text)

    return Markup(re.sub(r"<[^>]*>", scoped, svg))


def page(lookup: Lookup, tables: list[Table], figures: list[Drawn]) -> str:
    findings = lookup.findings
    decisions = [row for row in findings.decisions if row.updates or row.task != AVERAGE]
    timelines = {drawn.task: drawn for drawn in figures if drawn.kind == "timeline"}
    if len(lookup.averaged) == 1:
        timelines.pop(lookup.averaged[0], None)
    main = timelines.pop(AVERAGE, None)
    template = environment().get_template("report.html")
    return template.render(
        findings=findings,
        setup=findings.setup,
        lookup=lookup,
        answer=paragraphs(findings),
        answer_for=dated,
        spending=glance.spending(findings),
        cautions=glance.cautions(findings),
        sections=[section(decision, lookup) for decision in decisions],
        over_time=questions.over_time(lookup),
        against_static=questions.against_static(lookup),
        at_what_cost=questions.at_what_cost(lookup),
        heat_maps=heat.checkpoint_maps(lookup),
        figures={(drawn.kind, drawn.task): drawn for drawn in figures},
        timeline=main,
        timelines=list(timelines.values()),
        tables=tables,
        options=options,
        ruler_of=ruler,
        money=money,
        advised=advised,
        inline=_inline,
    )
