"""Drafts a study for a user's file, which runs as it stands."""

import json
import os
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jinja2

from worthit.api import guesses
from worthit.api.ready import example_text
from worthit.api.timeline import Timeline, sample_size, timeline
from worthit.engine.files import has_masked_lm_head, head_labels
from worthit.engine.hub import locate
from worthit.files.inspection import Inspection, inspect
from worthit.files.rows import Source, read_rows
from worthit.learners.estimator import Estimator
from worthit.learners.linear import Linear
from worthit.replay.plan import histories
from worthit.replay.study import Study
from worthit.study.errors import InputError
from worthit.study.periods import Period, Unit
from worthit.tasks.checks import check_task

MOST_LABELS = 50_000
_FEWEST_SAMPLED = 1000  # for fine-tuning, since a verdict needs rows to score

Entry = dict[str, Any]  # a [[models]] table


@dataclass(frozen=True)
class Wishes:
    """The flags that `ask` and `init` share, besides those of reading the file."""

    learner: str | None = None
    model: str | None = None
    estimator: Any = None
    predictions: str | None = None
    period: Unit | None = None
    train_until: str | None = None
    prices: dict[str, Any] = field(default_factory=dict)
    volume: int | None = None


@dataclass(frozen=True)
class Draft:
    text: str
    guessed: list[str]  # lines for the terminal
    warnings: list[str]


def draft_study(
    source: Source,
    wishes: Wishes,
    folder: Path,
    asking: bool,
    earlier: dict[str, Any] | None = None,
) -> Draft:
    """`folder` is where it will stand. `earlier` holds the keys of a study that it replaces."""
    extras = (wishes.predictions,) if wishes.predictions else ()
    quick = asking or wishes.learner in ("linear", "as-is") or wishes.estimator or extras
    quick = bool(quick) and wishes.learner != "finetune"
    needs = frozenset({"text", "label"} if quick else {"text"})
    source = replace(
        source, needs=needs, wants=frozenset({"label", "date"}), extras=extras, strict=True
    )
    found = inspect(source, None)
    try:
        return _draft(source, found, wishes, folder, asking, quick, earlier or {})
    except InputError as error:  # how the file was read may be the cause
        raise InputError(
            "\n".join([str(error), *(f"Warning: {w}" for w in found.warnings)])
        ) from None


def _draft(
    source: Source,
    found: Inspection,
    wishes: Wishes,
    folder: Path,
    asking: bool,
    quick: bool,
    earlier: dict[str, Any],
) -> Draft:
    [file] = source.files
    if not found.days:
        raise InputError(
            f"{file}: no column of dates was found. Name it with --date. Without dates there is no "
            "history to replay, but a task with `train` and `test` files can still compare models."
        )
    label = found.keys["label"] if found.labels else None
    if quick and label is None:
        raise InputError(f"{file}: no row has a label. Name the column of labels with --label.")
    times, kept = _timeline(found, wishes, quick, earlier)
    columns = {"file": _path(file, folder)} | {k: v for k, v in found.keys.items() if k != "label"}
    values: dict[str, Any] = {
        "name": _name(file.name.partition(".")[0].strip("*") or file.parent.name, "Study"),
        "task": _name(found.columns.get("label"), "label"),
        "label": label,
        "columns": columns,
        "timeline": times,
        "prices": wishes.prices,
        "volume": wishes.volume,
        "sampled": sample_size(list(times.labels.values()), MOST_LABELS),
        "starter": None,
    }
    if kept and (
        kept["tasks"][0].get("rows_per_period") or sum(times.labels.values()) < 2 * MOST_LABELS
    ):
        values["sampled"] = kept["tasks"][0].get("rows_per_period")
    plain = {"name": "linear", "learner": "linear"}
    logged = [{"name": "deployed", "predictions": name} for name in source.extras]
    texts = _texts(_render(values | {"models": [*logged, plain], "options": []}), source, label)

    own = [*logged, *_own_models(wishes, file, folder, asking)]
    if quick:
        chosen, about = _quick(values, wishes, own, texts, folder, kept)
    else:
        chosen, about = _fine_tuned(values, wishes, own, texts, folder)
    values |= chosen
    text = _render(values)
    _study(text, file)  # refuses a bad price now
    return Draft(text, _told(found, values, about), found.warnings)


def _timeline(
    found: Inspection, wishes: Wishes, quick: bool, earlier: dict[str, Any]
) -> tuple[Timeline, dict[str, Any]]:
    """And `earlier`, if it is of this same history. Its choices then stand, and so do its jobs."""
    until = Period.parse(str(wishes.train_until)) if wishes.train_until else None
    counts = found.days, found.labelled_days or found.days, found.resolution, 8 if quick else 5
    fresh = timeline(*counts, wishes.period, until)
    task, unit = (earlier.get("tasks") or [{}])[0], earlier.get("period")
    same = all(task.get(key) == found.keys.get(key) for key in ("text", "label", "date"))
    if same and unit and wishes.period in (None, unit):
        try:
            kept = timeline(*counts, unit, until or Period.parse(task["train_until"]))
        except InputError:
            return fresh, {}
        if str(kept.start) == task["start"]:
            return kept, earlier
    return fresh, {}


def _texts(study: str, source: Source, label: str | None) -> list[str]:
    """Those that the study will read. Refuses a task that cannot run."""
    if label is None:
        return list(read_rows(source).table["text"].to_pylist())
    [history] = histories(_study(study, source.files[0]))
    check_task(history, validates=False)
    sides = (history.train, history.validation, history.test)
    return [text for side in sides for part in side.values() for text in part.column("text")]


def _own_models(wishes: Wishes, file: Path, folder: Path, asking: bool) -> list[Entry]:
    """What the user brought, besides logged predictions."""
    models: list[Entry] = []
    if wishes.learner == "as-is" and wishes.model in (None, "none"):
        raise InputError("--learner as-is needs --model: the folder or Hub id of your classifier.")
    headed = asking and wishes.learner is None and wishes.model not in (None, "none")
    if wishes.learner == "as-is" or (headed and head_labels(locate(str(wishes.model)).folder)):
        if wishes.train_until is None:
            raise InputError(
                f"{wishes.model} is a fine-tuned classifier, so it is judged as it is. Add "
                "--train-until with the last period of its own training data, such as 2023-Q2."
            )
        models.append({"name": "ours", "learner": "as-is", "source": _source(wishes, folder)})
    if isinstance(wishes.estimator, str):
        module = Path(*wishes.estimator.partition(":")[0].split("."))
        places = [p for p in (folder, Path.cwd(), file.parent) if (p / f"{module}.py").is_file()]
        home = {"folder": _path(places[0], folder)} if places and places[0] != folder else {}
        models.append({"name": "pipeline", "estimator": wishes.estimator, **home})
    elif wishes.estimator is not None:
        models.append({"name": "pipeline", "estimator": "given_in_python:estimator"})
    return models


def _quick(
    values: dict[str, Any],
    wishes: Wishes,
    own: list[Entry],
    texts: list[str],
    folder: Path,
    kept: dict[str, Any],
) -> tuple[dict[str, Any], str]:
    estimator = next((model for model in own if "estimator" in model), None)
    known = [
        m
        for m in kept.get("models", ())
        if m.get("source") in (guesses.ENGLISH, guesses.MULTILINGUAL)
    ]
    if wishes.model == "none" or (estimator and wishes.model is None):
        encoder = guesses.Encoder(None, None, "")
    elif wishes.model is not None and not any(m.get("learner") == "as-is" for m in own):
        encoder = guesses.Encoder(_source(wishes, folder), None, "you named it")
    elif known:
        encoder = guesses.Encoder(known[0]["source"], known[0].get("max_length"), "it did before")
    else:
        encoder = guesses.encoder_for(texts)
    settings = {"source": encoder.source, "max_length": encoder.max_length}
    models = [
        *own,
        {"name": "linear", "learner": "linear"} | {k: v for k, v in settings.items() if v},
    ]
    trained, abilities = "linear", Linear(None).abilities
    if estimator:
        home = (folder / estimator.get("folder", ".")).resolve()
        trained, abilities = "pipeline", Estimator.of("pipeline", wishes.estimator, home).abilities
    prefix = "" if models[0]["name"] == trained else f"switch:{trained}+"
    options = [f"switch:{model['name']}" for model in models[1:]]
    cheap = guesses.cheap_options(values["timeline"], values["sampled"], abilities)
    about = "linear, on character n-grams" + (f" and {encoder.source}" if encoder.source else "")
    about += f", since {encoder.why}" if encoder.why else ""
    options += [prefix + option for option in cheap]
    # Months of picked labels are small. Budgets that followed them would replay the whole past.
    if kept.get("models") == models:
        options = kept["decision"]["options"]
    return {"models": models, "options": options}, about


def _fine_tuned(
    values: dict[str, Any], wishes: Wishes, own: list[Entry], texts: list[str], folder: Path
) -> tuple[dict[str, Any], str]:
    if wishes.model == "none" or own:
        raise InputError(
            "--learner finetune needs an encoder, and goes with neither --estimator nor "
            "--predictions. Use --learner linear."
        )
    starter, times = guesses.starter_model(guesses.is_english(texts)), values["timeline"]
    if wishes.model is not None:
        rate = "5e-5" if has_masked_lm_head(locate(wishes.model).folder) else None
        starter = replace(starter, name="ours", source=_source(wishes, folder), why="you named it")
        starter = replace(starter, learning_rate="2e-5", adapt_rate=rate)
    if not (values["label"] or starter.adapt_rate):
        raise InputError(
            f"No labels were found, and {starter.source} has no masked-LM head, so there is "
            "nothing to measure. Name the labels with --label, or another model with --model."
        )
    sampled = values["sampled"]
    if (fewer := sample_size(times.old, starter.old_labels)) is not None:
        sampled = min(max(fewer, _FEWEST_SAMPLED), sampled or MOST_LABELS)
    epochs, eval_steps = guesses.epochs_and_eval_steps(sum(min(n, sampled or n) for n in times.old))
    chained = ["adapt-once:dct", "continuous:dct"] * bool(starter.adapt_rate)
    yardstick = [{"name": "linear", "learner": "linear"}] * bool(values["label"])
    return {
        "starter": starter,
        "models": [{"name": starter.name, "source": starter.source}, *yardstick],
        "options": [
            "fresh-labels:200",
            *chained,
            "switch:linear",
            "switch:linear+fresh-labels:200",
        ],
        "sampled": sampled,
        "epochs": epochs,
        "eval_steps": eval_steps,
    }, f"{starter.source}, fine-tuned for {epochs} epochs, since {starter.why}"


def _told(found: Inspection, values: dict[str, Any], about: str) -> list[str]:
    times, first = values["timeline"], values["models"][0]
    old = " to ".join(map(str, dict.fromkeys([times.start, times.train_until])))
    yours = first.get("predictions") or first.get("estimator") or first.get("source")
    lines = {
        "columns": ", ".join(f"{role} = {column!r}" for role, column in found.columns.items()),
        "period": times.unit,
        "history": f"a model is deployed on the {sum(times.old):,} labels of {old}, and replayed "
        f"until {max(times.labels)}"
        if values["label"]
        else "no labels were found, so the study only measures perplexity; --label names them",
        "strays": times.strays
        and f"{times.strays:,} row(s), dated far from the rest, are left out",
        "sample": values["sampled"] and f"at most {values['sampled']:,} rows of each {times.unit}",
        "yours": first["name"] != "linear"
        and not values["starter"]
        and f"{yours}, named {first['name']}",
        "model": about,
    }
    told = [f"  {key:<8} {value}" for key, value in lines.items() if value]
    return [f"Read {found.rows:,} rows, and guessed:", *told]


def _render(values: dict[str, Any]) -> str:
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["toml"] = _toml
    return environment.from_string(example_text("starter.toml.jinja")).render(values)


def _study(text: str, file: Path) -> Study:
    keys = tomllib.loads(text)
    for task in keys.get("tasks", []):
        task["file"] = file
    return Study(**keys)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (
            f"{k if k.isidentifier() and k.isascii() else _toml(k)} = {_toml(v)}"
            for k, v in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    # JSON's escapes are TOML's too, but for the one character that JSON leaves bare.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _source(wishes: Wishes, folder: Path) -> str:
    path = Path(os.path.expanduser(str(wishes.model)))
    return _path(path, folder) if path.is_dir() else str(wishes.model)


def _path(path: Path, folder: Path) -> str:
    """Relative to the study where the two are near, so that they can move together."""
    path, folder = path.resolve(), folder.resolve()
    for steps, parent in enumerate([folder, *folder.parents[:1]]):
        if path.is_relative_to(parent):
            return Path(*[".."] * steps, path.relative_to(parent)).as_posix()
    return str(path)


def _name(text: str | None, default: str) -> str:
    name = " ".join((text or "").split())[:100]
    return name if name and name.isprintable() and name != "average" else default
