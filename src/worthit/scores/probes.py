"""Perplexity and mask filling, for any model or a study's checkpoints."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress

from worthit.engine import extra
from worthit.engine.hub import locate
from worthit.engine.session import Session
from worthit.files.rows import Source, read_rows, reading_notes
from worthit.replay.expand import make_plan
from worthit.replay.opening import Place, folder_of, open_study
from worthit.replay.plan import named
from worthit.stats.perplexity import perplexity_of
from worthit.study.errors import InputError
from worthit.study.periods import Period, Unit, indexes
from worthit.study.recipe import AdaptRecipe
from worthit.tasks.spans import check_resolution


@dataclass(frozen=True)
class FilePerplexity:
    value: float | None
    texts: int
    periods: dict[str, float | None]
    cut: int
    warnings: list[str]
    pseudo: bool  # an encoder's, which does not compare with a decoder's


def model_folders(names: list[str], study: Path | None, place: Place) -> list[Path]:
    extra.require("This command")
    if study is None:
        return [locate(name).folder for name in names]
    loaded, store = open_study(study, place)
    plan = make_plan(loaded, store, may_load=False)
    # Only a Hub id or a folder may stand beside the study's own names.
    outside = [n for n in names if n not in plan.models and ("/" in n or Path(n).is_dir())]
    return [
        locate(name).folder
        if name in outside
        else folder_of(named(plan.models, name, "MODEL"), store)
        for name in names
    ]


def perplexity_of_file(
    folder: Path, source: Source, by: Unit | None, count_special_tokens: bool, device: str
) -> FilePerplexity:
    rows = read_rows(replace(source, needs=frozenset({"text", "date"} if by else {"text"})))
    check_resolution("--by", rows.resolution, by or rows.resolution)
    from worthit.engine.devices import choose_device
    from worthit.engine.models import describe
    from worthit.engine.perplexity import likelihood
    from worthit.engine.tokens import tokenize

    tokens = tokenize(folder, rows.table["text"], AdaptRecipe().max_length)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Predicting each token")
        session = Session(
            choose_device(device),
            lambda done, total: progress.update(bar, completed=done, total=total),
        )
        losses, counts = likelihood(folder, tokens, session)

    pseudo = not describe(folder).causal_lm
    special = count_special_tokens and pseudo

    def value(chosen: Any) -> float | None:
        own = counts[chosen]
        return perplexity_of(losses[chosen].sum(), own.sum(), len(own), special)

    periods = {}
    if by is not None:
        own = indexes(rows.table["day"].to_numpy(), by)
        periods = {str(Period(by, int(i))): value(own == i) for i in np.unique(own)}
    warnings = reading_notes(rows)
    if tokens.cut:
        warnings.append(f"{tokens.cut:,} text(s) were too long, and were cut.")
    return FilePerplexity(value(slice(None)), len(tokens), periods, tokens.cut, warnings, pseudo)


def fillers(
    names: list[str], text: str, top: int, study: Path | None, place: Place
) -> dict[str, list[list[tuple[str, float]]]]:
    """Return the likeliest words and their probabilities, for each model and each mask."""
    if "<mask>" not in text:
        raise InputError('TEXT comes last and must hold <mask>, as in "So glad I am <mask>."')
    folders = model_folders(names, study, place)
    from worthit.engine.fill_mask import fill_mask

    return {name: fill_mask(folder, text, top) for name, folder in zip(names, folders, strict=True)}
