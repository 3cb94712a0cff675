"""The flags of `ask` and `init`, and the models and options that they come to."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from worthit.drafting import guesses
from worthit.drafting.timeline import Timeline, sample_size
from worthit.engine.hub import locate
from worthit.engine.model_files import has_masked_lm_head, head_labels
from worthit.learners.estimator import Estimator
from worthit.learners.linear import Linear
from worthit.study.errors import InputError, suggestion
from worthit.study.periods import DAYS, UNITS, Unit

LINEAR = {"name": "linear", "learner": "linear"}
_LEARNERS = ("linear", "finetune", "as-is")
_FEWEST_SAMPLED = 1000  # for fine-tuning, since a verdict needs rows to score

Entry = dict[str, Any]  # a [[models]] table


@dataclass(frozen=True)
class Wishes:
    """Those besides the flags that say how the file is read."""

    learner: str | None = None
    model: str | None = None
    estimator: Any = None
    predictions: str | None = None
    period: Unit | None = None
    train_until: str | None = None
    prices: dict[str, Any] = field(default_factory=dict)
    volume: int | str | None = None

    def __post_init__(self) -> None:
        for name, known in [("learner", _LEARNERS), ("period", UNITS)]:
            if (value := getattr(self, name)) not in (None, *known):
                raise InputError(f"{value!r} is not a {name}. {suggestion(str(value), known)}")
        self.volume_in("year")  # a bad one is refused before the file is read

    def volume_in(self, unit: Unit) -> int | None:
        """`volume` is for each period, unless it names its own span, as in `1500/month`."""
        if self.volume is None:
            return None
        number, slash, span = (part.strip() for part in str(self.volume).lower().partition("/"))
        if not re.fullmatch(r"[0-9]{1,15}(\.0)?", number) or (slash and span not in DAYS):
            raise InputError(
                f"--volume {self.volume}: write a whole number of predictions for a day, week, "
                "month, quarter or year, as in --volume 1500/month."
            )
        return round(float(number) * DAYS[unit] / DAYS[span or unit])

    def settled(self, asking: bool) -> "Wishes":
        """With the learner that the other flags imply."""
        named, own = (
            self.model not in (None, "none"),
            self.estimator is not None or self.predictions,
        )
        learner = self.learner or (
            "linear" if asking or own or self.model == "none" else "finetune"
        )
        if (
            asking
            and self.learner is None
            and named
            and head_labels(locate(str(self.model)).folder)
        ):
            learner = "as-is"
        if learner == "finetune" and (own or self.model == "none"):
            raise InputError(
                "--learner finetune needs an encoder, and goes with neither --estimator nor "
                "--predictions. Use --learner linear."
            )
        if learner == "as-is" and not named:
            raise InputError("--learner as-is needs --model: your classifier's folder or Hub id.")
        if learner == "as-is" and self.train_until is None:
            raise InputError(
                f"{self.model} is a fine-tuned classifier, so it is judged as it is. Add "
                "--train-until with the last period of its own training data, such as 2023-Q2."
            )
        return replace(self, learner=learner)

    @property
    def logged(self) -> list[Entry]:
        return [{"name": "deployed", "predictions": self.predictions}] * bool(self.predictions)


@dataclass(frozen=True)
class Cast:
    """A study's models, the first of which the answer is about, and its options."""

    models: list[Entry]
    options: list[str]
    about: str  # the model that we chose, and why
    sampled: int | None
    starter: guesses.Starter | None = None
    epochs: int = 0
    eval_steps: int = 0


def quick_cast(
    wishes: Wishes,
    texts: list[str],
    timeline: Timeline,
    sampled: int | None,
    places: tuple[Path, Path],
    earlier: dict[str, Any],
) -> Cast:
    """`places` are the study's folder and the file's. `earlier`: the last `ask`'s study."""
    models, folder = wishes.logged, places[0]
    trained, abilities = "linear", Linear(None).abilities
    if wishes.learner == "as-is":
        models.append({"name": "ours", "learner": "as-is", "source": _source(wishes, folder)})
    if wishes.estimator is not None:
        models.append(_estimator(wishes.estimator, *places))
        home = (folder / models[-1].get("folder", ".")).resolve()
        trained, abilities = "pipeline", Estimator.of("pipeline", wishes.estimator, home).abilities
    encoder = _encoder(wishes, texts, folder, earlier.get("models", []))
    settings = {"source": encoder.source, "max_length": encoder.max_length}
    models.append(LINEAR | {key: value for key, value in settings.items() if value})
    prefix = "" if models[0]["name"] == trained else f"switch:{trained}+"
    options = [f"switch:{model['name']}" for model in models[1:]]
    options += [prefix + option for option in guesses.cheap_options(timeline, sampled, abilities)]
    if earlier.get("models") == models:
        options = earlier["decision"]["options"]  # a new one would replay the whole past
    about = "linear, on character n-grams" + (f" and {encoder.source}" if encoder.source else "")
    return Cast(models, options, about + (f", since {encoder.why}" if encoder.why else ""), sampled)


def _estimator(given: Any, folder: Path, beside: Path) -> Entry:
    if not isinstance(given, str):
        return {"name": "pipeline", "estimator": "given_in_python:estimator"}
    module = Path(*given.partition(":")[0].split("."))
    home = next((p for p in (folder, Path.cwd(), beside) if (p / f"{module}.py").is_file()), folder)
    elsewhere = {} if home == folder else {"folder": near(home, folder)}
    return {"name": "pipeline", "estimator": given, **elsewhere}


def _encoder(
    wishes: Wishes, texts: list[str], folder: Path, earlier: list[Entry]
) -> guesses.Encoder:
    if wishes.learner == "linear" and wishes.model not in (None, "none"):
        return guesses.Encoder(_source(wishes, folder), None, "you named it")
    if wishes.model == "none" or wishes.estimator is not None:
        return guesses.Encoder(None, None, "")
    for model in earlier:
        if model.get("source") in (guesses.ENGLISH, guesses.MULTILINGUAL):
            return guesses.Encoder(model["source"], model.get("max_length"), "it did last time")
    encoder = guesses.encoder_for(texts)
    if wishes.learner == "as-is" and encoder.source:  # so `--model none` cannot be asked for
        try:
            locate(encoder.source)
        except InputError:
            return guesses.Encoder(None, None, f"{encoder.source} could not be downloaded")
    return encoder


def tuned_cast(
    wishes: Wishes,
    texts: list[str],
    timeline: Timeline,
    sampled: int | None,
    folder: Path,
    labelled: bool,
) -> Cast:
    starter = guesses.starter_model(guesses.is_english(texts))
    if wishes.model is not None:
        rate = "5e-5" if has_masked_lm_head(locate(wishes.model).folder) else None
        starter = replace(starter, name="ours", source=_source(wishes, folder), why="you named it")
        starter = replace(starter, learning_rate="2e-5", adapt_rate=rate)
    if not (labelled or starter.adapt_rate):
        raise InputError(
            f"No labels were found, and {starter.source} has no masked-LM head, so there is "
            "nothing to measure. Name the labels with --label, or another model with --model."
        )
    if (fewer := sample_size(timeline.old, starter.old_labels)) is not None:
        sampled = min(filter(None, [max(fewer, _FEWEST_SAMPLED), sampled]))
    old_labels = sum(min(count, sampled or count) for count in timeline.old)
    epochs, eval_steps = guesses.epochs_and_eval_steps(old_labels)
    chained = ["adapt-once:dct", "continuous:dct"] * bool(starter.adapt_rate)
    return Cast(
        [{"name": starter.name, "source": starter.source}, *[LINEAR] * labelled],
        ["fresh-labels:200", *chained, "switch:linear", "switch:linear+fresh-labels:200"],
        f"{starter.source}, fine-tuned for {epochs} epochs, since {starter.why}",
        sampled,
        starter,
        epochs,
        eval_steps,
    )


def _source(wishes: Wishes, folder: Path) -> str:
    path = Path(os.path.expanduser(str(wishes.model)))
    return near(path, folder) if path.is_dir() else str(wishes.model)


def near(path: Path, folder: Path) -> str:
    """Relative to the study's folder where the two are near, so that they can move together."""
    path, folder = path.resolve(), folder.resolve()
    for steps, parent in enumerate([folder, *folder.parents[:1]]):
        if path.is_relative_to(parent):
            return Path(*[".."] * steps, path.relative_to(parent)).as_posix()
    return str(path)


def prices_of(given: Mapping[str, Any] | list[str]) -> dict[str, Any]:
    """From a dict, or from `KEY=VALUE` as on the command line."""
    if isinstance(given, Mapping):
        given = [f"{key}={value}" for key, value in given.items() if value is not None]
    prices: dict[str, Any] = {}
    for pair in given:
        key, _, value = (part.strip() for part in pair.partition("="))
        number = re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,2})?", value, re.I)
        if not (key.isidentifier() and key.isascii() and (number or (key == "currency" and value))):
            raise InputError(
                f"--price {pair}: write KEY=NUMBER with a decimal point, as in --price error=4 "
                "--price label=0.5 --price currency=EUR."
            )
        if key in prices:
            raise InputError(f"--price {key} is given twice. Give it once, as in --price {pair}.")
        prices[key] = value if key == "currency" else float(value)
    return prices
