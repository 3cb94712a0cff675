"""report.html: one file that needs no network and no script."""

import re

from markupsafe import Markup

from worthit.report import advice, glance, heat, money, options, questions
from worthit.report.figures import Drawn
from worthit.report.formats import Table
from worthit.report.lookup import Lookup, advised, is_priced, updates
from worthit.report.sections import ruler, section
from worthit.report.templating import environment
from worthit.report.words import paragraphs
from worthit.scores.results import AVERAGE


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
        answer=paragraphs(findings),
        answer_for=advice.dated,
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
        updates=updates,
        ruler_of=ruler,
        money=money,
        advised=advised,
        is_priced=is_priced,
        inline=_inline,
    )
