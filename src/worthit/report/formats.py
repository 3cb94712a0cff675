"""A table as CSV, Markdown and LaTeX. In each, users' text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from worthit.files.formats.formulas import guarded
from worthit.report.units import printable

Value = str | int | float | None
_MANY_COLUMNS = 7


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False


@dataclass(frozen=True)
class Table:
    """`header` and `groups` are for readers; `columns` and `records` are for scripts."""

    name: str
    title: str
    caption: str
    header: list[str]
    groups: list[list[list[Cell]]]  # runs of rows, with a rule between them
    columns: list[str]
    records: list[list[Value]]
    text_columns: tuple[int, ...] = (0,)  # aligned left; the others hold numbers


def as_csv(table: Table) -> str:
    out = io.StringIO()
    rows: list[list[Value]] = [[*table.columns], *table.records]
    csv.writer(out, lineterminator="\n").writerows(map(_csv_field, row) for row in rows)
    return out.getvalue()


def _csv_field(value: Value) -> str:
    if isinstance(value, str):
        return guarded(printable(value))
    return "" if value is None else f"{value:.12g}"


def as_markdown(table: Table) -> str:
    return f"{markdown_rows(table)}\n\n{markdown_text(f'{table.title}. {table.caption}')}\n"


def markdown_rows(table: Table) -> str:
    rules = [":--" if at in table.text_columns else "--:" for at in range(len(table.header))]
    rows = [[markdown_text(heading) for heading in table.header], rules]
    rows += [
        [
            f"**{markdown_text(cell.text)}**" if cell.bold else markdown_text(cell.text)
            for cell in row
        ]
        for group in table.groups
        for row in group
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$]|:(?=//)", r"\\\g<0>", printable(text)).translate(_ENTITIES)


def as_latex(table: Table) -> str:
    """A float that needs only booktabs, and is ASCII so that any engine reads it."""
    layout = "".join("l" if at in table.text_columns else "r" for at in range(len(table.header)))
    size, gap = ("small", 4) if len(table.header) < _MANY_COLUMNS else ("footnotesize", 3)
    lines = [
        r"% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit.",
        r"\begin{table}",
        rf"\centering\{size}\setlength{{\tabcolsep}}{{{gap}pt}}",
        r"\sbox0{%",
        rf"\begin{{tabular}}{{{layout}}}",
        r"\toprule",
        _latex_row([Cell(heading) for heading in table.header]),
    ]
    for group in filter(None, table.groups):
        lines += [r"\midrule", *map(_latex_row, group)]
    lines += [
        r"\bottomrule",
        r"\end{tabular}}",
        r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\box0}}\fi\fi",
        r"\usebox0",
        rf"\caption{{{_latex(f'{table.title}. {table.caption}')}}}",
        rf"\label{{tab:{table.name}}}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def _latex_row(row: list[Cell]) -> str:
    cells = (rf"\textbf{{{_latex(cell.text)}}}" if cell.bold else _latex(cell.text) for cell in row)
    return " & ".join(cells) + r" \\"


_SYMBOLS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # At the start of a row these would be read as arguments of the line break or rule before.
    **{character: f"{{{character}}}" for character in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "–": "--",
    "’": "'",
    "•": r"$\bullet$",
    "†": r"$\dagger$",
    "µ": r"$\mu$",
    "₂": "$_2$",
    "ß": r"{\ss}",
    "ø": r"{\o}",
    "Ø": r"{\O}",
    "æ": r"{\ae}",
    "Æ": r"{\AE}",
    "ł": r"{\l}",
    "Ł": r"{\L}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~u.\"rHvc",
        strict=True,
    )
)


def _latex(text: str) -> str:
    composed = unicodedata.normalize("NFC", printable(text))
    return "{}".join(
        "".join(map(_latex_character, run)) for run in re.split("(?<=-)(?=-)", composed)
    )


def _latex_character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, mark = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and mark in _ACCENTS:
        return f"\\{_ACCENTS[mark]}{{{letter}}}"
    # pdflatex stops at a character that its fonts lack.
    return f"{{[}}U+{ord(character):04X}{{]}}"


FORMATS: dict[str, Callable[[Table], str]] = {"csv": as_csv, "md": as_markdown, "tex": as_latex}
