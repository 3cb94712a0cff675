"""The commands that probe a model."""

from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

import typer

from worthit.cli.options import (
    DataFile,
    Date,
    DateFormat,
    Device,
    Encoding,
    Json,
    StoreFolder,
    Text,
    print_json,
    print_table,
    print_warnings,
)
from worthit.study.periods import Unit

_Study = Annotated[
    Path | None,
    typer.Option("--study", metavar="STUDY", help="Lets a MODEL be its name there: dct@2018."),
]


def perplexity(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A Hub id or a folder.")],
    file: DataFile,
    by: Annotated[Unit | None, typer.Option(help="Also give a value for each period.")] = None,
    count_special_tokens: Annotated[
        bool, typer.Option("--count-special-tokens", help="Count them as TimeLMs does.")
    ] = False,
    text: Text = None,
    date: Date = None,
    date_format: DateFormat = None,
    encoding: Encoding = None,
    study: _Study = None,
    store: StoreFolder = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Perplexity of the texts of a file, or an encoder's pseudo-perplexity. Lower fits better."""
    from worthit.files.rows import Source
    from worthit.scores.probes import model_folders, perplexity_of_file

    source = Source((file,), text, date=date, date_format=date_format, encoding=encoding)
    [folder] = model_folders([model], study, store)
    found = perplexity_of_file(folder, source, by, count_special_tokens, device)
    print_warnings(found.warnings)
    if as_json:
        print_json(asdict(found))
        return
    rows = [*found.periods.items(), (f"all {found.texts:,} texts", found.value)]
    shown = [(name, "unknown" if value is None else f"{value:,.2f}") for name, value in rows]
    print_table(("Texts", "Pseudo-perplexity" if found.pseudo else "Perplexity"), shown)


def fill_mask(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Hub ids or folders.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A text that holds <mask>.")],
    top: Annotated[int, typer.Option(metavar="K", min=1, help="How many fillers.")] = 5,
    study: _Study = None,
    store: StoreFolder = None,
    as_json: Json = False,
) -> None:
    """The best fillers for <mask>, model beside model."""
    from worthit.scores.probes import fillers

    found = fillers(models, text, top, study, store)
    if as_json:
        listed = {
            name: [[{"word": word, "probability": p} for word, p in mask] for mask in masks]
            for name, masks in found.items()
        }
        print_json({"text": text, "models": listed})
        return
    for number, masks in enumerate(zip(*found.values(), strict=True)):
        columns = [[f"{word} ({p:.1%})" for word, p in mask] for mask in masks]
        print(end="\n" if number else "")
        print_table(list(found), zip_longest(*columns, fillvalue=""), numbers=False)
