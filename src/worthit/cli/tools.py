"""The commands that work on files of data or labels, without a model."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from worthit.cli.options import (
    DataFile,
    Encoding,
    Force,
    Json,
    Metric,
    Text,
    print_json,
    print_table,
    print_warnings,
)

_Gold = Annotated[Path, typer.Argument(metavar="GOLD", help="The true labels, one to a line.")]
_SIDE = "A file of labels, or a folder with one for each seed."


def score(
    gold: Annotated[
        Path,
        typer.Argument(metavar="GOLD", help="A file of labels, or TweetEval's datasets folder."),
    ],
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="A file of labels, or a folder of them.")
    ],
    metric: Annotated[
        str,
        typer.Option(
            metavar="M", help="macro-f1, micro-f1, accuracy, macro-recall, f1:LABEL or official."
        ),
    ] = "macro-f1",
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Score predictions against the true labels."""
    from worthit.scores.given import score_files

    found = score_files(gold, predictions, metric, encoding)
    print_warnings(found.warnings)
    if as_json:
        print_json({name: value for name, value in asdict(found).items() if value is not None})
    elif found.tasks is None:
        print(f"{metric}: {found.score:.5f}")
    else:
        rows = [*found.tasks.items(), ("average", found.score)]
        print_table(("Task", metric), [(name, f"{value:.5f}") for name, value in rows])


def compare(
    gold: _Gold,
    baseline: Annotated[Path, typer.Argument(metavar="BASELINE", help=_SIDE)],
    candidate: Annotated[Path, typer.Argument(metavar="CANDIDATE", help=_SIDE)],
    metric: Metric = "macro-f1",
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Test whether one set of predictions beats another."""
    from worthit.scores.given import compare_files

    found = compare_files(gold, baseline, candidate, metric, encoding)
    print_warnings(found.warnings)
    if as_json:
        print_json(asdict(found))
        return
    verdict = "better" if found.low > 0 else "worse" if found.high < 0 else "not shown to differ"
    print(
        f"The candidate is {verdict}: {found.gain:+.2f} points of {metric} "
        f"(95% interval {found.low:+.2f} to {found.high:+.2f}, p = {found.p:.3g}).\n"
        f"The paper's test, which ignores seed noise, gives p_boostsa = {found.p_boostsa:.3g}."
    )


def clean(
    file: DataFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help=".jsonl, .csv, .tsv or .parquet.")],
    keep_handles: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Handles to leave unmasked, one to a line.")
    ] = None,
    author: Annotated[str | None, typer.Option(metavar="C", help="The column of authors.")] = None,
    top_authors: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of most active authors to remove.")
    ] = 0.01,
    keep_duplicates: Annotated[
        bool, typer.Option("--keep-duplicates", help="Do not remove near-duplicates.")
    ] = False,
    text: Text = None,
    encoding: Encoding = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Prepare raw posts for training, by the rules of TimeLMs."""
    from worthit.files.clean import clean as clean_posts
    from worthit.files.rows import Source

    done = clean_posts(
        Source((file,), text, encoding=encoding),
        out,
        keep_handles=keep_handles,
        author=author,
        top_authors=top_authors,
        near_duplicates=not keep_duplicates,
        force=force,
    )
    print_warnings(done.warnings)
    if as_json:
        print_json(asdict(done))
        return
    print(f"Kept {done.rows_out:,} of {done.rows_in:,} rows in {out}")
    for title, counts in [("Removed", done.removed), ("Masked", done.masked)]:
        print()
        print_table((title, "Count"), [(name, f"{count:,}") for name, count in counts.items()])
