"""The flags that say how a data file is read, and `inspect`, which shows the result."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worthit.cli.options import (
    Date,
    DateFormat,
    Encoding,
    Json,
    print_json,
    print_table,
    print_warnings,
)
from worthit.study.errors import InputError
from worthit.study.periods import Unit

if TYPE_CHECKING:
    from worthit.files.sources import Source

DataFile = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, xlsx, JSON, Parquet, Feather or SQLite; a folder of parts; a quoted glob.",
    ),
]
Texts = Annotated[
    list[str] | None,
    typer.Option("--text", metavar="C", help="The column of texts. Repeat it to join several."),
]
Label = Annotated[
    str | None,
    typer.Option(metavar="C", help="The column of labels: a name, '#3' or 'labels[0].name'."),
]
NoHeader = Annotated[
    bool, typer.Option("--no-header", help="The first row is data. Columns are '#1', '#2', ...")
]
Where = Annotated[
    list[str] | None, typer.Option(metavar="C=VALUE", help="Keep only these rows. Repeatable.")
]
Unlabelled = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="A value that means no label, such as NULL. Repeatable."),
]
Rename = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Read a label or a prediction as another. Repeatable."),
]
Accept = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Settle a doubt: the data is right as it is. Repeatable."),
]
MultiLabel = Annotated[
    bool, typer.Option("--multi-label", help="A row has a set of labels: a list, or a|b.")
]
LabelSeparator = Annotated[
    str | None, typer.Option(metavar="MARK", help="What stands between a cell's labels. Default: |")
]
TableName = Annotated[
    str | None,
    typer.Option("--table", metavar="NAME", help="A table of SQLite, or a sheet of a workbook."),
]


def source_of(
    file: Path,
    *,
    text: list[str] | None = None,
    label: str | None = None,
    date: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    no_header: bool = False,
    where: list[str] | None = None,
    unlabelled: list[str] | None = None,
    table: str | None = None,
    rename: list[str] | None = None,
    accept: list[str] | None = None,
    **others: Any,
) -> "Source":
    """Return the `Source` that the flags describe. `others` are further fields of it."""
    from worthit.files.sources import Source

    kept: dict[str, tuple[str, ...]] = {}
    for condition in where or ():
        column, equals, value = (
            condition.rpartition("=") if "[?" in condition else (condition.partition("="))
        )
        if not (equals and column.strip()):
            raise InputError(f"--where {condition}: write COLUMN=VALUE, as in answer=accept.")
        kept[column.strip()] = (*kept.get(column.strip(), ()), value)
    return Source(
        (file,),
        text=None if not text else text[0] if len(text) == 1 else tuple(text),
        label=label,
        date=date,
        date_format=date_format,
        encoding=encoding,
        header=not no_header,
        where=kept or None,
        unlabelled=tuple(unlabelled or ()),
        table=table,
        rename=new_names(rename or []) or None,
        accept=tuple(accept or ()),
        **others,
    )


def new_names(pairs: list[str]) -> dict[str, str]:
    """Parse the values of --rename."""
    names = {}
    for pair in pairs:
        old, _, new = map(str.strip, pair.partition("="))
        if not (old and new):
            raise InputError(f"--rename {pair}: write OLD=NEW, as in billing=payments.")
        names[old] = new
    return names


def inspect(
    file: DataFile,
    text: Texts = None,
    label: Label = None,
    date: Date = None,
    date_format: DateFormat = None,
    period: Annotated[Unit, typer.Option(help="What to count the rows by.")] = "year",
    encoding: Encoding = None,
    no_header: NoHeader = False,
    where: Where = None,
    unlabelled: Unlabelled = None,
    table: TableName = None,
    rename: Rename = None,
    accept: Accept = None,
    multi_label: MultiLabel = False,
    label_separator: LabelSeparator = None,
    as_json: Json = False,
) -> None:
    """Show how a file is read. Columns that are not named are guessed."""
    from worthit.doubts.checks import find_doubts
    from worthit.files import inspection
    from worthit.files.guessing import guess_columns

    source = source_of(
        file,
        text=text,
        label=label,
        date=date,
        date_format=date_format,
        encoding=encoding,
        no_header=no_header,
        where=where,
        unlabelled=unlabelled,
        table=table,
        rename=rename,
        accept=accept,
        multi_label=multi_label,
        label_separator=label_separator,
        wants=frozenset({"label", "date"}),
    )
    guess = guess_columns(source)
    found = inspection.inspect(guess.named_in(source), period)
    found.warnings[:0] = guess.warnings
    found.guessed.extend(guess.keys)
    size = len(found.sample.table)
    scope = f"In a sample of {size:,} rows: " if size < found.rows else ""
    found.warnings.extend(f"{scope}{doubt}" for doubt in find_doubts(found.sample, source))
    if as_json:
        shown = ("rows", "labels", "periods", "dropped", "duplicates", "warnings", "digest")
        print_json({name: getattr(found, name) for name in (*shown, "columns", "unlabelled")})
        return
    print_warnings(found.warnings)
    print(
        f"{found.rows:,} rows: {found.unlabelled:,} unlabelled, {found.duplicates:,} duplicates\n"
    )
    columns = [
        (role, column + (" (guessed)" if role in found.guessed else ""))
        for role, column in found.columns.items()
    ]
    print_table(("Read as", "Column"), columns, numbers=False)
    for title, counts in [
        ("Label", found.labels),
        ("Period", found.periods),
        ("Dropped", found.dropped),
    ]:
        if counts:
            print()
            print_table((title, "Rows"), [(name, f"{count:,}") for name, count in counts.items()])
