"""Drafts a study for a user's file, which runs as it stands."""

import json
import tomllib
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import jinja2

from worthit.drafting.ready import example_text
from worthit.drafting.timeline import Timeline, sample_size, timeline
from worthit.drafting.wishes import LINEAR, Cast, Wishes, near, quick_cast, tuned_cast
from worthit.files.inspection import Inspection, inspect
from worthit.files.rows import Source, read_rows
from worthit.replay.expand import histories
from worthit.replay.study import Study
from worthit.study.errors import InputError
from worthit.study.periods import DAYS, Period
from worthit.tasks.checks import check_task

MOST_LABELS = 50_000

Keys = dict[str, Any]  # of a study file


@dataclass(frozen=True)
class Draft:
    text: str
    guessed: list[str]  # lines for the terminal
    warnings: list[str]


def draft_study(
    source: Source, wishes: Wishes, folder: Path, asking: bool, earlier: Keys | None = None
) -> Draft:
    """`folder` is where it will stand, and `earlier` the study that it replaces."""
    wishes = wishes.settled(asking)
    source = replace(
        source,
        needs=frozenset({"text"} if wishes.learner == "finetune" else {"text", "label"}),
        wants=frozenset({"label", "date"}),
        extras=(wishes.predictions,) if wishes.predictions else (),
    )
    found = inspect(source, None)
    try:
        return _draft(source, found, wishes, folder, earlier or {})
    except InputError as error:  # how the file was read may be the cause
        doubts = "".join(f"\nWarning: {warning}" for warning in found.warnings)
        raise InputError(f"{error}{doubts}") from None


def _draft(source: Source, found: Inspection, wishes: Wishes, folder: Path, earlier: Keys) -> Draft:
    [file] = source.files
    if not found.days:
        raise InputError(
            f"{file}: no column of dates was found. Name it with --date. Without dates there is no "
            "history to replay, but a task with `train` and `test` files can still compare models."
        )
    label = found.keys["label"] if found.labels else None
    if label is None and wishes.learner != "finetune":
        raise InputError(f"{file}: no row has a label. Name the column of labels with --label.")
    times, kept = _timeline(found, wishes, earlier)
    sampled = sample_size(list(times.labels.values()), MOST_LABELS)
    if kept:  # a new sample would repeat the jobs, so it waits until it is needed badly
        before = kept["tasks"][0].get("rows_per_period")
        sampled = before if before or sum(times.labels.values()) < 2 * MOST_LABELS else sampled

    def render(cast: Cast) -> str:
        environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
        environment.filters["toml"] = _toml
        return environment.from_string(example_text("starter.toml.jinja")).render(
            name=_name(file.name.partition(".")[0].strip("*") or file.parent.name, "Study"),
            task=_name(found.columns.get("label"), "label"),
            label=label,
            columns={"file": near(file, folder)}
            | {k: v for k, v in found.keys.items() if k != "label"},
            timeline=times,
            prices=wishes.prices,
            volume=wishes.volume_in(times.unit),
            **vars(cast),
        )

    if label is None:
        texts = read_rows(source).table["text"].to_pylist()
    else:
        texts = _labelled_texts(render(Cast([*wishes.logged, LINEAR], [], "", sampled)), file)
    if wishes.learner == "finetune":
        cast = tuned_cast(wishes, texts, times, sampled, folder, label is not None)
    else:
        places = folder, file.parent
        cast = quick_cast(wishes, texts, times, sampled, places, kept)
    return Draft(render(cast), _told(found, times, cast, wishes), found.warnings)


def _timeline(found: Inspection, wishes: Wishes, earlier: Keys) -> tuple[Timeline, Keys]:
    """And `earlier`, if it is of this same history. Its choices then stand, and so do its jobs."""
    until = Period.parse(str(wishes.train_until)) if wishes.train_until else None
    days = found.labelled_days or found.days
    if wishes.learner == "as-is" and until and until < Period.of_day(min(days), until.unit):
        until = None  # it has seen none of the file, and the other models need some to start from
    counts = found.days, days, found.resolution, 5 if wishes.learner == "finetune" else 8
    task, unit = (earlier.get("tasks") or [{}])[0], earlier.get("period")
    same = all(task.get(key) == found.keys.get(key) for key in ("text", "label", "date"))
    if same and unit and wishes.period in (None, unit):
        with suppress(InputError):
            kept = timeline(*counts, unit, until or Period.parse(task["train_until"]))
            if str(kept.start) == task["start"]:
                return kept, earlier
    return timeline(*counts, wishes.period, until), {}


def _labelled_texts(study: str, file: Path) -> list[str]:
    """Those that a study will read. Refuses a bad price, and a task that cannot run."""
    keys = tomllib.loads(study)
    keys["tasks"][0]["file"] = file
    [history] = histories(Study(**keys))
    check_task(history, validates=False)
    sides = (history.train, history.validation, history.test)
    return [text for side in sides for part in side.values() for text in part.column("text")]


def _told(found: Inspection, times: Timeline, cast: Cast, wishes: Wishes) -> list[str]:
    first, old = (
        cast.models[0],
        " to ".join(map(str, dict.fromkeys([times.start, times.train_until]))),
    )
    history = "no labels were found, so the study only measures perplexity; --label names them"
    if found.labels:
        history = f"deployed on the {sum(times.old):,} labels of {old}"
        history += f"; replayed until {max(times.labels)}"
        if day := _unfinished(found, max(times.labels)):
            history += f", whose labels stop on {day}"
    lines = {
        "columns": ", ".join(f"{role} = {column!r}" for role, column in found.columns.items()),
        "period": times.unit,
        "history": history,
    }
    if (volume := wishes.volume_in(times.unit)) is not None:
        hint = (
            ""
            if "/" in str(wishes.volume)
            else f"; write {volume}/day or the like for another span"
        )
        lines["volume"] = f"{volume:,} predictions a {times.unit}{hint}"
    if times.strays:
        lines["strays"] = f"{times.strays:,} row(s), dated far from the rest, are left out"
    if cast.sampled:
        lines["sample"] = f"at most {cast.sampled:,} rows of each {times.unit}"
    if first["name"] != "linear" and not cast.starter:
        yours = first.get("predictions") or first.get("estimator") or first["source"]
        lines["yours"] = f"{yours}, named {first['name']}"
    told = [f"  {key:<8} {value}" for key, value in (lines | {"model": cast.about}).items()]
    return [f"Read {found.rows:,} rows, and guessed:", *told]


def _unfinished(found: Inspection, period: Period) -> date | None:
    """The last labelled day of a period, if that is in its first two thirds."""
    days = [day for day in found.labelled_days if Period.of_day(day, period.unit) == period]
    if not days or found.resolution != "week":  # coarser dates name only a first day
        return None
    later = max(days) + round(DAYS[period.unit] / 3)
    return date.fromordinal(max(days)) if Period.of_day(later, period.unit) == period else None


def _toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (
            f"{k if k.isidentifier() and k.isascii() else _toml(k)} = {_toml(v)}"
            for k, v in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    # JSON's escapes are TOML's too, but for the one character that JSON leaves bare.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _name(text: str | None, default: str) -> str:
    name = " ".join((text or "").split())[:100]
    return name if name and name.isprintable() and name != "average" else default
