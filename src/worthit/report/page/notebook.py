"""The answer and a compact table, as a notebook shows them."""

from worthit.report.answer.glance import cautions, glances, spending
from worthit.report.answer.paragraphs import paragraphs
from worthit.report.page.templating import environment
from worthit.scores.results import Findings


def snippet(findings: Findings) -> str:
    template = environment().get_template("snippet.html")
    return template.render(
        answer=paragraphs(findings),
        glances=glances(findings),
        spending=spending(findings),
        cautions=cautions(findings),
    )
