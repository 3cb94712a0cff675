"""The arguments and flags that several commands share, and their plain output."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study.toml.")]
DataFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, JSON or Parquet; or a quoted glob.")
]
StoreFolder = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Where results are kept. Default: .worthit/ beside the study."
    ),
]
ReportFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the report goes. Default: report/ beside the study."),
]
Device = Annotated[str, typer.Option(metavar="D", help="auto, cpu, cuda, cuda:N or mps.")]
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", help="Worker processes. Default: one a core for long CPU training."),
]
FailOn = Annotated[
    Literal["retrain", "update"] | None,
    typer.Option(help="Exit 4 if the advice is to retrain now, or to change anything."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace files that are your own, or that you changed.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Metric = Annotated[
    str, typer.Option(metavar="M", help="macro-f1, micro-f1, accuracy, macro-recall or f1:LABEL.")
]
Text = Annotated[str | None, typer.Option(metavar="C", help="The column of texts.")]
Date = Annotated[str | None, typer.Option(metavar="C", help="The column of dates.")]
DateFormat = Annotated[
    str | None, typer.Option(metavar="F", help="Such as %d/%m/%Y, tweet-id or epoch-seconds.")
]
Encoding = Annotated[str | None, typer.Option(metavar="E", help="Such as cp1252. Default: UTF-8.")]


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_warnings(warnings: Iterable[str]) -> None:
    from worthit.report.units import printable

    for warning in warnings:
        print(f"Warning: {printable(warning)}", file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: bool = True) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from worthit.report.units import printable

    table = Table(box=None, pad_edge=False)
    for index, name in enumerate(header):
        right = numbers and index
        table.add_column(
            Text(printable(name)), justify="right" if right else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)
