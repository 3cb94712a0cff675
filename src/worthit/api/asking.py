"""`ask`: from a file to an answer, in one step that can be repeated as the file grows."""

import sys
import tomllib
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from worthit.api.results import Results
from worthit.api.studies import Reported, run_plan
from worthit.drafting.folder import one_question, save_frame
from worthit.drafting.starters import draft_study
from worthit.drafting.wishes import Wishes, prices_of
from worthit.files.rows import Source
from worthit.files.sources import find_columns
from worthit.findings.seeds import least_and_most
from worthit.replay.expand import make_plan
from worthit.replay.opening import Place, open_study
from worthit.replay.sources import pin
from worthit.replay.study import Study
from worthit.runner.resources import RunFlags
from worthit.store.files import check_writable, key_of, replacing
from worthit.study.columns import Columns
from worthit.study.errors import InputError, suggestion
from worthit.study.units import duration

DEFAULT_FOLDER = Path("worthit-answer")
_STAMP = "# Written by `worthit ask`, which leaves it alone once you edit it. Checksums: {} {}\n"


def ask(
    file: Any,
    *,
    out: Place = None,
    device: str = "auto",
    workers: int | None = None,
    force: bool = False,
    **flags: Any,
) -> Results:
    """Write a study for a file or a DataFrame, run it, and return the results.

    `flags` are those of `worthit ask`, with `price` and `where` as dicts. `estimator` may also be
    a scikit-learn estimator. Bad input raises InputError before any training.
    """
    folder = check_writable(DEFAULT_FOLDER if out is None else Path(out), "--out")
    flags = {key: value for key, value in flags.items() if value is not None}
    flags["prices"] = prices_of(flags.pop("price", None) or flags.get("prices") or {})
    if "no_header" in flags:
        flags["header"] = not flags.pop("no_header")
    wished = {f.name: flags.pop(f.name) for f in fields(Wishes) if f.name in flags}
    label = flags.pop("label", None)
    for name in flags.keys() - Columns.model_fields.keys():
        known = [*Columns.model_fields, *(f.name for f in fields(Wishes)), "label", "price"]
        raise InputError(f"ask has no flag {name!r}. {suggestion(name, known)}")
    try:
        reading = Columns(**flags).reading()
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}.") from None
    if not isinstance(file, str | Path) and not hasattr(file, "iloc"):
        raise InputError(f"ask takes a file or a pandas DataFrame, not a {type(file).__name__}.")
    files = (Path(file),) if isinstance(file, str | Path) else file
    source, flagged = Source(files, label=label, **reading), RunFlags(device, workers)
    done = answer(
        source, Wishes(**wished), folder, flagged, lambda line: print(line, file=sys.stderr), force
    )
    return Results(done.findings, done.predictions, done.report.parent)


def answer(
    source: Source,
    wishes: Wishes,
    folder: Path,
    flags: RunFlags,
    say: Callable[[str], None],
    force: bool,
) -> Reported:

    from worthit.report.write import check_report

    check_report(folder / "report", force, source.paths())
    with one_question(check_writable(folder, "--out"), say):
        if not isinstance(source.files, tuple):
            extras = (wishes.predictions,) if wishes.predictions else ()
            named = replace(source, wants=frozenset({"label", "date"}), extras=extras)
            [blocks] = named.openers(say)
            if (block := next(blocks(), None)) is None:
                raise InputError("The DataFrame has no rows.")
            columns = find_columns(named, block, blocks).values()
            source = replace(source, files=(save_frame(source, columns, folder),))
        return _answer(source, wishes, folder, flags, say, force)


def _answer(
    source: Source,
    wishes: Wishes,
    folder: Path,
    flags: RunFlags,
    say: Callable[[str], None],
    force: bool,
) -> Reported:
    path = check_writable(folder, "--out") / "study.toml"
    warnings = _write(source, wishes, path, say)
    study = Study.load(path)
    if not isinstance(wishes.estimator, str | None):
        given = {"estimator": wishes.estimator}
        models = [m.model_copy(update=given) if m.estimator else m for m in study.models]
        study = study.model_copy(update={"models": tuple(models)})
    study, store = open_study(study, None)
    for entry in study.models:
        if entry.source is not None and entry.traits.stand_in:
            try:
                pin(entry, study.folder, store, may_load=True)
            except InputError as error:
                raise InputError(
                    f"{error} Or add --model none: n-grams alone need no download."
                ) from None
    plan = make_plan(study, store)
    # The study names its columns, so it does not repeat the doubts about them.
    plan.warnings[:0] = [new for new in warnings if not any(new in w for w in plan.warnings)]
    # The forecast times small fits, which are not for a user's own code.
    if not any(entry.estimator for entry in study.models):
        least, most = (
            outlay.forecast.seconds / (flags.workers or 1)
            for outlay in least_and_most(plan, store, flags.device, started=True)
        )
        if least:
            more = f", or up to {duration(most)} with more seeds; less with several cores" * (
                most > least
            )
            say(f"This should take about {duration(least)}{more}.")
    return run_plan(plan, store, folder / "report", flags, force)


def _write(source: Source, wishes: Wishes, path: Path, say: Callable[[str], None]) -> list[str]:
    """Write the study, unless the user has made it their own. Returns warnings about the file."""
    files = [str(Path(file).resolve()) for file in source.files]
    simple = replace(
        wishes, estimator=wishes.estimator if isinstance(wishes.estimator, str) else None
    )
    asked, earlier = (
        key_of([repr(replace(source, files=files)), repr(simple)])[:8],
        None,
    )
    if path.exists():
        stamp, _, text = path.read_text("utf-8-sig", "replace").partition("\n")
        written, flags = ["", "", *stamp.split()][-2:]
        if key_of(text)[:8] == written:
            earlier = tomllib.loads(text)
        elif flags == asked or (wishes == Wishes() and _reads(path, source)):
            say(f"{path} has been edited, so it runs as it stands.")
            return []
        else:
            raise InputError(
                f"{path} has been edited, or is not from `ask`, and nothing is overwritten. Put "
                f"your change in it and use `worthit run {path}`, or name another --out."
            )
    draft = draft_study(source, wishes, path.parent, asking=True, earlier=earlier)
    with replacing(path) as new:
        new.write_text(_STAMP.format(key_of(draft.text)[:8], asked) + draft.text, "utf-8")
    for line in draft.guessed:
        say(line)
    return draft.warnings


def _reads(path: Path, source: Source) -> bool:
    """Whether a study reads the file, and no flag says how."""
    if source != Source(source.files):
        return False
    files = {file.resolve() for task in Study.load(path).tasks for file in task.file or ()}
    return Path(source.files[0]).resolve() in files
