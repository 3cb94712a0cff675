"""What `ask` and `init` print of a study: what they guessed, kept and changed."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from worthit.drafting.document import StudyFile
from worthit.drafting.models import traits
from worthit.drafting.options import AskOptions, key_of, listed
from worthit.drafting.timeline import Timeline
from worthit.files.inspection import Inspection
from worthit.study.periods import DAYS, Period

_TOLD_APART = ("name", "file", "start", "train_until", "end", "rows_per_period")


def choices(file: StudyFile) -> dict[str, str]:
    """Describe a study's choices, each under a short heading."""
    task, unit = file.get("task"), file.get("period") or "year"
    old = " to ".join(dict.fromkeys(str(task[k]) for k in ("start", "train_until") if k in task))
    volume, sampled = file.get(key_of("volume")), task.get("rows_per_period")
    models, learnt = file.get("models"), file.get("advice.last_trained")
    assumed = " (assumed; --last-trained corrects it)" * bool(file.get("advice.assumed"))
    first = file.get("baseline") or models[0]["name"]
    others = [m for m in models if traits(m).logged and m["name"] != first]
    yours = [
        f"{m['name']}, from {m.get('predictions') or m.get('estimator') or m.get('source')}"
        + (f", with the confidences in {m['confidence']}" if "confidence" in m else "")
        for m in models
        if not (traits(m).stand_in or m in others)
    ]
    linear = [
        "linear, on character n-grams" + (f" and {m['source']}" if "source" in m else "")
        for m in models
        if traits(m).stand_in
    ]
    lines = {
        "file": ", ".join(listed(task["file"])),
        "columns": ", ".join(f"{k} = {v!r}" for k, v in task.items() if k not in _TOLD_APART),
        "period": unit,
        "history": old and f"the replay starts with the labels of {old}",
        "end": not file.is_open("task.end") and str(task["end"]),
        "sample": sampled and f"at most {sampled:,} rows of each {unit}",
        "model": "; ".join(yours + linear),
        "lora": (rank := file.get(key_of("lora"))) and f"adapters of rank {rank}",
        "others": ", ".join(f"the answers in {m['predictions']}" for m in others),
        "volume": volume is not None and f"{volume:,} predictions a {unit}",
        "prices": ", ".join(_prices(file.get("prices") or {})),
        "trained": learnt and f"your model last learnt from {learnt}{assumed}",
        "horizon": (horizon := file.get("advice.horizon")) and f"{horizon} {unit}s",
        "current": file.get("decision.current"),
    }
    return {heading: line for heading, line in lines.items() if line}


def _prices(prices: dict[str, Any]) -> Iterator[str]:
    """Yield each price under the name that --price gives it."""
    for key, value in prices.items():
        if isinstance(value, dict):
            yield from (f"{key.removesuffix('s')}:{name} = {each}" for name, each in value.items())
        else:
            yield f"{key} = {value}"


def told(
    file: StudyFile,
    before: dict[str, str],
    found: Inspection,
    times: Timeline,
    options: AskOptions,
    why: str,
) -> list[str]:
    """Return the lines to print. `before` are the earlier choices, and `why` explains the model."""
    now, last = choices(file), max(times.labels, default=times.last)
    day = _unfinished(found, last)
    bare = options.volume is not None and "/" not in str(options.volume)
    remarks = {
        "history": f", and runs until {last}" + f", whose labels stop on {day}" * bool(day),
        "volume": f"; write {options.volume}/day or the like for another span" * bare,
    }
    if file.get("advice") is not None and file.get("decision.options"):
        remarks["history"] += "; the advice draws on all of these periods"
    if not found.labels:
        remarks["history"] = "; none were found (see --label), so it only measures perplexity"

    def lines(title: str, headings: list[str]) -> list[str]:
        rows = [
            f"  {h:<8} {now[h] + remarks.get(h, '') if h in now else 'unset'}" for h in headings
        ]
        return [title, *rows] if rows else []

    kept = [heading for heading in now if before.get(heading) == now[heading]]
    changed = [heading for heading in now | before if heading not in kept]
    read = f"Read {found.rows:,} rows"
    if before:
        said = lines(f"{read}, and kept from {file.path} (--forget FLAG drops one):", kept)
        said += lines("Changed:", changed)
    else:
        said = lines(f"{read}, and took or guessed:", [h for h in changed if h != "file"])
    if why:
        said.append(f"That model was chosen because {why}.")
    if times.strays:
        said.append(f"{times.strays:,} row(s), dated far from the rest, are left out.")
    if "period" in changed and before:
        keys = [key for key in ("prices.point", "decision.current") if file.get(key)]
        said += [f"`{key}` stays as it was, and now counts by the {now['period']}." for key in keys]
    return said


def _unfinished(found: Inspection, period: Period) -> date | None:
    """Return the last labelled day of a period, if that is in its first two thirds."""
    days = [day for day in found.labelled_days if Period.of_day(day, period.unit) == period]
    if not days or found.resolution != "week":  # coarser dates name only a first day
        return None
    later = max(days) + round(DAYS[period.unit] / 3)
    return date.fromordinal(max(days)) if Period.of_day(later, period.unit) == period else None
