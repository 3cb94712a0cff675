"""The keys of a drafted study that name or count periods, those of `[advice]` among them."""

import re
from pathlib import Path

from worthit.drafting import guesses
from worthit.drafting.document import StudyFile
from worthit.drafting.models import traits
from worthit.drafting.options import AskOptions, key_of
from worthit.drafting.timeline import Timeline, deployment, guess_unit, sample_size, timeline
from worthit.files.inspection import Inspection
from worthit.policies.parse import parse
from worthit.serving.manifest import FILE, read_manifest
from worthit.study.errors import InputError
from worthit.study.periods import DAYS, Period, Unit
from worthit.tasks.history import thin_periods
from worthit.tasks.spans import in_unit

MOST_LABELS = 50_000
_CARD_PERIODS = re.compile(r"^- Periods of the training labels: (?:.*, )?(\S+)\s*$", re.MULTILINE)


def put_periods(
    file: StudyFile,
    found: Inspection,
    options: AskOptions,
    new: bool,
    tuned: bool,
    new_model: bool,
) -> Timeline:
    """Set the period and the keys that follow from it. `tuned`: the flags chose fine-tuning."""
    until = Period.parse(str(options.train_until)) if options.train_until else None
    learnt, option = (
        _read_last_trained(options.last_trained) if options.last_trained else (None,) * 2
    )
    unadvised = new or file.get("advice") is None or "last_trained" in options.forget
    assumed = file.get("advice.assumed")
    as_is = any(traits(model).ready_made for model in file.get("models"))
    if unadvised and not learnt:
        learnt = until or (_given(file, "task.train_until") if as_is else None)
    if as_is and not until and (new_model or "train_until" in options.forget):
        confirmed = None if assumed else _given(file, "advice.last_trained")
        if not (until := learnt or _given(file, "task.train_until") or confirmed):
            raise InputError(
                "Your model is a fine-tuned classifier, so it is judged as it is. Add "
                "--last-trained with the last period of its own training data, such as 2023-Q2."
            )
    if as_is and until and until < Period.of_day(min(found.labelled_days), until.unit):
        until = None  # it has seen none of the file, and the other models need some to start from
    was: Unit = file.get("period") or "year"
    unit = options.period or was
    if not options.period and (new or "period" in options.forget):
        unit = guess_unit(found, 5 if tuned else 8, until)
    if afresh := new or unit != was:
        _convert(file, was, unit)
    times = _put_span(file, found, unit, afresh or "start" in options.forget)

    if options.last_trained and learnt and learnt.first(unit) > times.last:
        raise InputError(
            f"--last-trained {learnt} is after the data, which end in {times.last}. Give the last "
            "period whose labels the model learnt from, not that of its release, or add newer rows."
        )
    if until or afresh or "train_until" in options.forget:
        if until and options.train_until:
            in_unit(until, unit, "--train-until", last=True)
        until = until.last(unit) if until else _given(file, "task.train_until")
        chosen = deployment(times, until, as_is, file.task().delay_days)
        file.put("task.train_until", str(chosen), guessed=until is None)
    if learnt:
        _put_last_trained(file, learnt, option, times)
        if traits(file.get("models")[0]).logged and not options.last_trained:
            file.put("advice.assumed", True, why="a logged model ages only without this")
    elif unadvised:
        _assume_last_trained(file, times)
    elif (learnt := _given(file, "advice.last_trained")) and (afresh or assumed):
        # An assumption stays as the history grows, but cannot lie beyond one that shrank.
        last = max(_learnable(file, times), default=times.last) if assumed else times.last
        file.put("advice.last_trained", str(min(learnt.last(unit), last)))
    if afresh and file.get("task.rows_per_period") is None:
        sampled = sample_size(list(times.labels.values()), MOST_LABELS)
        file.put("task.rows_per_period", sampled, guessed=True)
    for flag, value in [("volume", options.volume_in(unit)), ("horizon", options.horizon)]:
        if value is not None:
            file.put(key_of(flag), value)
    return times


def _given(file: StudyFile, key: str) -> Period | None:
    """Return the period under a key, unless it is unset or only guessed."""
    return None if file.is_open(key) else Period.parse(str(file.get(key)))


def _put_span(file: StudyFile, found: Inspection, unit: Unit, guess_start: bool) -> Timeline:
    """Keep stray dates out. A guessed `start` stays, and a guessed `end` follows the strays."""
    start, end = file.get("task.start"), _given(file, "task.end")
    times = timeline(found, unit, start and Period.parse(str(start)), end)
    if guess_start and start is None:
        file.put("task.start", str(times.start), guessed=True)
    if end is None:
        file.put("task.end", times.end and str(times.end), guessed=True, why="stray dates follow")
    return times


def _convert(file: StudyFile, was: Unit, unit: Unit) -> None:
    """Change the study's period: drop the guesses, and convert the rest."""
    file.put("period", unit)
    for key in ("task.start", "task.train_until", "task.end"):
        given = _given(file, key)
        file.put(key, given and str(given.first(unit) if key == "task.start" else given.last(unit)))
    if file.is_open("task.rows_per_period"):
        file.put("task.rows_per_period", None)
    for flag, ratio in [("volume", DAYS[unit] / DAYS[was]), ("horizon", DAYS[was] / DAYS[unit])]:
        if count := file.get(key_of(flag)):
            file.put(key_of(flag), max(1, round(count * ratio)))
    if isinstance(options := file.get("decision.options"), list):
        for old, new in zip(guesses.routines(was), guesses.routines(unit), strict=True):
            options = [re.sub(f"{re.escape(old)}$", new, option) for option in options]
        file.put("decision.options", options)


def _read_last_trained(given: object) -> tuple[Period, str | None]:
    """Read `--last-trained`: a period, or an export, which also gives the option that made it."""
    path = Path(str(given)).expanduser()
    folder = path.parent if path.name == FILE else path
    if (manifest := read_manifest(folder)) is None:
        try:
            return Period.parse(str(given)), None
        except InputError:
            raise InputError(
                f"--last-trained {given} is neither a period, such as 2026-03 or 2026-Q1, nor a "
                f"folder that `worthit export` wrote, which has a {FILE}. Give one of the two."
            ) from None
    if manifest.trained_until:
        return Period.parse(manifest.trained_until), manifest.option
    card = folder / "README.md"  # an export of 0.1.0 has its periods only there
    if card.is_file() and (found := _CARD_PERIODS.search(card.read_text("utf-8", "replace"))):
        return Period.parse(found[1]), None
    raise InputError(
        f"--last-trained {given}: this export does not say when its model last learnt. Give that "
        "period instead, as in --last-trained 2026-03."
    )


def _put_last_trained(file: StudyFile, period: Period, option: str | None, times: Timeline) -> None:
    """Write down the last period that the model in service learnt from, in the study's unit."""
    value = str(min(period.last(times.last.unit), times.last))
    names = [model["name"] for model in file.get("models")]
    if option is not None and parse(option, names).model not in (None, *names):
        option = None  # the export is of another study
    if option is not None or value != file.get("advice.last_trained"):
        file.put("advice.trained_with", option)
    file.put("advice.last_trained", value)
    file.put("advice.assumed", None)


def _learnable(file: StudyFile, times: Timeline) -> dict[Period, int]:
    """Count what each period had to learn from. Late labels also come in those that have none."""
    return times.rows if file.task().is_late else times.labels


def _assume_last_trained(file: StudyFile, times: Timeline) -> None:
    """Take the model in service to be up to date: it learnt up to the last period of labels."""
    sizes = _learnable(file, times)
    whole = sizes.keys() - thin_periods({**sizes})  # type: ignore[dict-item]
    _put_last_trained(file, max(whole, default=times.last), None, times)
    file.put("advice.assumed", True, why="remove this once `last_trained` is right")
