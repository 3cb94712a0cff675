"""summary.md: the answer and a short table, for a pull request or a chat message."""

import re

from worthit.report.answer.glance import Glance, cautions, glances
from worthit.report.answer.paragraphs import paragraphs
from worthit.report.formats import Cell, Table, markdown_rows, markdown_text
from worthit.scores.results import Findings

_MOST_ROWS = 8


def markdown(findings: Findings) -> str:
    lead, *rest = paragraphs(findings)
    blocks = [f"### {markdown_text(findings.name)}: {markdown_text(lead.text)}"]
    for paragraph in rest:
        text = markdown_text(paragraph.text)
        blocks.append(f"**{text}**" if paragraph.stressed else text)
    for glance in glances(findings):
        blocks += _table(glance)
    if listed := cautions(findings):
        blocks.append(f"The report lists {listed}{':' if findings.warnings else '.'}")
    if findings.warnings:
        blocks.append("\n".join(f"- {markdown_text(warning)}" for warning in findings.warnings))
    # In a pull request or a chat, a name such as @all or #12 would call on people or on an issue.
    return re.sub(r"(?<![\w&])[@#](?=\w)", r"\g<0>&#8203;", "\n\n".join(blocks)) + "\n"


def _table(glance: Glance) -> list[str]:
    rows = [row for at, row in enumerate(glance.rows) if at < _MOST_ROWS or row[0] == glance.chosen]
    cells = [[Cell(text, row[0] == glance.chosen and bool(text)) for text in row] for row in rows]
    words = tuple(at for at, name in enumerate(glance.header) if not at or name == "Verdict")
    table = Table("", "", "", [*glance.header], [cells], [], [], words)
    more = len(glance.rows) - len(rows)
    notes = [f"{glance.title}.", glance.note, f"The report has {more} more." if more else ""]
    return [markdown_rows(table), markdown_text(" ".join(filter(None, notes)))]
