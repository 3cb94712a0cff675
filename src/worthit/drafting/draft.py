"""Drafts the study for a file: each flag sets its key, and what is still open is guessed."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from worthit.drafting import models, rivals, summary
from worthit.drafting.bundled import example_text
from worthit.drafting.document import StudyFile
from worthit.drafting.folder import point_at, save_frame
from worthit.drafting.options import MODEL_FLAGS, RIVAL_FLAGS, AskOptions, key_of, listed
from worthit.drafting.periods import put_periods
from worthit.engine import extra
from worthit.files.guessing import Guess, settled_columns
from worthit.files.inspection import Inspection, inspect
from worthit.files.rows import Source, read_rows
from worthit.files.sources import task_source
from worthit.learners.entry import STAND_IN
from worthit.learners.learner import Traits
from worthit.replay.choices import check_rivals
from worthit.replay.expand import histories
from worthit.replay.stakes import check_prices
from worthit.replay.study import Study
from worthit.study.errors import InputError
from worthit.tasks.checks import check_task
from worthit.tasks.history import History


@dataclass(frozen=True)
class Draft:
    """A study that is checked, and not yet written."""

    text: str
    study: Study
    told: list[str]  # lines for the terminal
    warnings: list[str]


def draft_study(
    data: Any, options: AskOptions, path: Path, default: Traits, earlier: StudyFile | None = None
) -> Draft:
    """Draft the study at `path` for a file or a DataFrame, by editing `earlier` if there is one.

    `default` is the learner of a new study whose flags imply none.
    """
    file = earlier or StudyFile(example_text("starter.toml"), path)
    before, task = summary.choices(file) if earlier else {}, file.get("task")
    learner = models.learner_of(options, default)
    if not (learner or earlier):
        learner = STAND_IN if options.model == "none" else default
    if tuned := learner is not None and learner.tuned:
        extra.require("Fine-tuning, unlike --learner linear,")
    _put_flags(file, options)
    point_at(file, data)
    beside = data.parent if isinstance(data, Path) else Path.cwd()
    named = models.named_models(options, learner, path.parent, beside) if learner else None
    were = file.get("models")
    changed = not tuned and models.put_own_models(file, options, named)
    models.put_confidence(file, options)
    roles = rivals.put_rivals(file, options)
    source = _source(file, data, needs_labels=not tuned)
    guessing = not earlier or bool({"text", "label", "date", "table"} & set(options.forget))
    guess = settled_columns(source, group=not earlier) if guessing else Guess()
    source = guess.named_in(source)
    found = inspect(source, None)
    found.warnings[:0] = guess.warnings
    try:
        _put_columns(file, found, data, task.get("label"), guessing)
        if not isinstance(data, Path):
            save_frame(file, _source(file, data, bool(found.labels)))
        if not found.labels and not tuned:
            raise InputError("No row has a label. Name the column of labels with --label.")
        times = put_periods(file, found, options, not earlier, tuned, changed)
        read = cache(lambda: _histories(file, source))
        texts = cache(lambda: _texts(read() if found.labels else [], source))
        why = ""
        if tuned:
            starter = models.starter_for(options, path.parent, texts)
            entry = {"name": starter.name, "source": starter.source}
            if models.put_own_models(file, options, [entry]):
                why = models.put_fine_tuning(file, starter, times, default.tuned)
        else:
            afresh = not earlier or "model" in options.forget
            afresh |= changed and models.has_named_encoder(were)
            why = models.put_encoder(file, options, afresh, texts)
            if changed or not earlier:
                models.put_options(file, options, were)
        rivals.put_rivals_options(file, roles)
        if not earlier:
            texts()  # which refuses a task that cannot run
            if found.labels:
                check_rivals(file.study(), read())
    except InputError as error:  # how the file was read may be the cause
        doubts = "".join(f"\nWarning: {warning}" for warning in found.warnings)
        raise InputError(f"{error}{doubts}") from None
    _follow_in_chains(file, task)
    protocol = [models.put_paper(file, texts)] if options.paper else []
    if options.lora:
        models.put_lora(file, options.lora)
    if not found.labels:
        file.put("advice", None)
    told = summary.told(file, before, found, times, options, why) + protocol
    if not found.labels:
        _drop_task(file)
    return Draft(str(file), file.study(), told, found.warnings)


def _put_flags(file: StudyFile, options: AskOptions) -> None:
    for flag in options.forget:
        if flag == "price":  # key by key, so that the table's comments stay
            for name in file.get("prices") or ():
                file.put(f"prices.{name}", None)
        elif flag not in (*MODEL_FLAGS, *RIVAL_FLAGS, "period"):
            file.put(key_of(flag), None)
    if "lora" in options.forget:
        file.put("adapt.lora", None)
    if "multi_label" in options.forget:
        file.put("task.label_separator", None)
    # There are two ways to price a gain, and each replaces the other.
    if any(flag.startswith("price:error") for flag in options.plain):
        file.put("prices.point", None)
    for key in ("error", "errors", "review") if "price:point" in options.plain else ():
        file.put(f"prices.{key}", None)
    for flag, value in options.plain.items():
        # Doubts are settled one after another, so what settled an earlier one stays.
        if flag == "rename":
            value = {**(file.get("task.rename") or {}), **{str(k): v for k, v in value.items()}}
        elif flag == "accept":
            value = sorted({*listed(file.get("task.accept") or ()), *listed(value)})
        file.put(key_of(flag), value)


def _source(file: StudyFile, data: Any, needs_labels: bool) -> Source:
    """Return how the task reads its files, or the DataFrame that is yet to be saved."""
    entry = file.task()
    logged = [model["predictions"] for model in file.get("models") if "predictions" in model]
    if isinstance(data, Path):  # messages name a single file as the user did
        data = entry.file if len(entry.file) > 1 else (data,)
    first = [m for m in file.get("models") if file.get("baseline") in (None, m["name"])][:1]
    served = next((model.get("predictions") for model in first), None)
    source = task_source(entry, data, extras=logged, logged=served)
    needs = frozenset({"text", "label"} if needs_labels else {"text"})
    sure = tuple(model["confidence"] for model in file.get("models") if "confidence" in model)
    return replace(source, optional=sure, needs=needs, wants=frozenset({"label", "date"}))


def _put_columns(file: StudyFile, found: Inspection, data: Any, label: Any, guess: bool) -> None:
    """Write down the columns that were found. A task that is named after its label stays so."""
    origin = data if isinstance(data, Path) else "The DataFrame"
    if not found.days:
        raise InputError(
            f"{origin}: no column of dates was found. Name it with --date. Without dates there is "
            "no history to replay, but a task with `train` and `test` files can compare models."
        )
    for key, value in found.keys.items():
        if (guess or not isinstance(data, Path)) and file.get(f"task.{key}") is None:
            file.put(f"task.{key}", value)
    if file.get("task.name") == (label or "label") and label != file.get("task.label"):
        file.put("task.name", _name(found.columns.get("label"), "label"))
    if guess and file.get("name") == "Study" and isinstance(data, Path):
        stem = data.name.partition(".")[0].strip("*") or data.parent.name
        file.put("name", _name(stem, "Study"))


def _name(text: str | None, default: str) -> str:
    name = " ".join((text or "").split())[:100]
    return name if name and name.isprintable() and name != "average" else default


def _histories(file: StudyFile, source: Source) -> list[History]:
    """Read the task that is asked about, and refuse it if it cannot run."""
    task = file.task().model_copy(update={"file": source.files})
    [history] = histories(file.study().model_copy(update={"tasks": (task,)}))
    check_task(history, validates=False)
    if len(file.get("tasks")) == 1:
        check_prices(file.study().prices, [history])
    return [history]


def _texts(tasks: list[History], source: Source) -> list[str]:
    """Return the texts that the study will read. A file without labels has no task."""
    if not tasks:
        return list(read_rows(source).table["text"].to_pylist())
    sides = (side for task in tasks for side in (task.train, task.validation, task.test))
    return [text for side in sides for part in side.values() for text in part.column("text")]


def _follow_in_chains(file: StudyFile, was: dict[str, Any]) -> None:
    """Let a chain that read the task's file follow each key that it shared with the task."""
    for at, chain in enumerate(file.get("chains") or ()):
        if chain["corpus"].get("file") == was["file"]:
            shared = {f"corpus.{key}": key for key in ("file", *file.task().reading())}
            for own, key in (shared | {"start": "train_until", "end": "end"}).items():
                if file.get(f"chains.{at}.{own}") == was.get(key):
                    file.put(f"chains.{at}.{own}", file.get(f"task.{key}"))


def _drop_task(file: StudyFile) -> None:
    """Leave a study that only measures perplexity, as a file without labels allows."""
    if not file.get("chains"):
        raise InputError(
            f"No labels were found, and {file.get('models.0.source')} is no language model, so "
            "there is nothing to measure. Name the labels with --label, or another --model."
        )
    file.put_entries("models", file.get("models")[:1])
    for key in ("tasks", "decision", "prices", "finetune", "scope", "seeds"):
        file.put(key, None)
