"""The commands that act on an answer: `pick`, `export` and `predict`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from worthit.cli import reading
from worthit.cli.options import (
    Device,
    Encoding,
    Force,
    Json,
    StoreFolder,
    StudyFile,
    print_json,
    print_warnings,
)

_Task = Annotated[str | None, typer.Option(metavar="T", help="Needed if the study has several.")]
_Option = Annotated[str | None, typer.Option(metavar="O", help="Default: what is advised.")]
_Out = Annotated[Path, typer.Option(metavar="FILE", help=".jsonl, .csv, .tsv or .parquet.")]


def pick(
    study: StudyFile,
    out: _Out,
    task: _Task = None,
    option: _Option = None,
    count: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Default: what is advised.")
    ] = None,
    period: Annotated[
        str | None, typer.Option(metavar="P", help="Default: the latest with enough rows.")
    ] = None,
    store: StoreFolder = None,
    device: Device = "auto",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write the newest unlabelled rows that are to be labelled."""
    from worthit.report.units import printable
    from worthit.updating.picking import pick_rows

    done = pick_rows(study, store, out, task, option, count, device, period, force)
    print_warnings(done.warnings)
    if as_json:
        print_json(asdict(done))
        return
    how = f"{done.uncertain:,} uncertain and {done.random:,} random" if done.uncertain else "random"
    for line in [
        f"Wrote {done.rows:,} rows of {done.period} ({how}) to {out}.",
        *done.notes,
        f"Fill in {done.label_column!r}, and add the file to the task's `file`, or to the glob "
        "that you give to `ask`.",
    ]:
        print(printable(line))


def export(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or an unchanged export.")],
    task: _Task = None,
    option: _Option = None,
    model: Annotated[
        str | None, typer.Option(metavar="M", help="A chain's checkpoint instead: dct@2018.")
    ] = None,
    store: StoreFolder = None,
    device: Device = "auto",
) -> None:
    """Write the classifier to put into service, or a checkpoint."""
    from worthit.report.units import printable
    from worthit.updating.export import export_from

    for line in export_from(study, store, out, model, task, option, device):
        print(printable(line))


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder from `export`.")],
    file: reading.DataFile,
    out: _Out,
    text: reading.Texts = None,
    encoding: Encoding = None,
    no_header: reading.NoHeader = False,
    where: reading.Where = None,
    table: reading.TableName = None,
    device: Device = "auto",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a file's rows with an exported classifier's answers."""
    from worthit.serving.predicting import predict_file

    source = reading.source_of(
        file, text=text, encoding=encoding, no_header=no_header, where=where, table=table
    )
    done = predict_file(model, source, out, device, force)
    if done.warnings:  # printing them imports the report, which a quick answer should not wait for
        print_warnings(done.warnings)
    if as_json:
        print_json(asdict(done))
    else:
        print(f"Wrote {done.rows:,} rows to {out}, read from {' + '.join(map(repr, done.text))}.")
