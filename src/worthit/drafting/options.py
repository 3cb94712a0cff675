"""The flags of `ask` and `init`, and the key of the study that each one sets."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from worthit.learners.entry import TUNED, nameable
from worthit.study.entries import TaskEntry
from worthit.study.errors import InputError, suggestion
from worthit.study.periods import DAYS, UNITS, Unit

MODEL_FLAGS = ("learner", "model", "estimator", "predictions")
RIVAL_FLAGS = ("rival", "labeller")
# Any other flag sets the task's key of the same name.
_KEYS = {
    "confidence": "models.0.confidence",
    "current": "decision.current",
    "horizon": "advice.horizon",
    "last_trained": "advice.last_trained",
    "lora": "finetune.lora",
    "no_header": "task.header",
    "period": "period",
    "price": "prices",
    "volume": "decision.predictions_per_period",
}
# `--price error:LABEL=20` sets a key of the table `[prices.errors]`.
_PRICE_TABLES = {"error": "errors", "prediction": "predictions"}


def key_of(flag: str) -> str:
    """Return the key of the study that a flag sets. That of `price:label` is `prices.label`."""
    name, colon, part = flag.partition(":")
    if ":" in part:
        kind, _, subject = part.partition(":")
        part = f"{_PRICE_TABLES[kind]}.{subject}"
    return _KEYS.get(name, f"task.{name}") + f".{part}" * bool(colon)


@dataclass(frozen=True)
class AskOptions:
    """The flags that were given. Those that go into the study as they are stand in `plain`."""

    learner: str | None = None
    model: str | None = None
    estimator: Any = None
    predictions: str | None = None
    confidence: str | None = None
    rival: str | Iterable[str] | None = None
    labeller: str | None = None
    period: Unit | None = None
    train_until: str | None = None
    last_trained: object = None
    horizon: int | None = None
    volume: int | str | None = None
    lora: int | None = None
    paper: bool = False
    forget: tuple[str, ...] = ()
    plain: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, **flags: Any) -> "AskOptions":
        """Check flags by their Python names. One that is None or False was not given."""
        given = {name: v for name, v in flags.items() if v is not None and v is not False}
        given |= {f"price:{key}": v for key, v in _prices(given.pop("price", ())).items()}
        given |= {"no_header": False} if "no_header" in given else {}
        given["forget"] = tuple(map(_forgettable, listed(given.get("forget", ()))))
        for name, known in [("learner", nameable()), ("period", UNITS)]:
            if (value := given.get(name)) not in (None, *known):
                raise InputError(f"{value!r} is not a {name}. {suggestion(str(value), known)}")
        if type(horizon := given.get("horizon", 1)) is not int or horizon < 1:
            raise InputError(f"--horizon {horizon}: give the periods to plan for, 1 or more.")
        if type(rank := given.get("lora", 1)) is not int or rank < 1:
            raise InputError(f"--lora {rank}: give the adapters' rank, such as 8.")
        if "paper" in given and given.get("learner", TUNED.name) != TUNED.name:
            raise InputError("--paper fine-tunes its models. Leave --learner out.")
        others = ("estimator", "predictions", "last_trained", "horizon")
        if "paper" in given and (stray := [flag for flag in others if flag in given]):
            flag = stray[0].replace("_", "-")
            raise InputError(f"--paper only replays the past, so --{flag} does not apply.")
        own = {each.name: given.pop(each.name) for each in fields(cls) if each.name in given}
        options = cls(**own, plain=given)
        options.volume_in("year")  # a bad one is refused before the file is read
        return options

    def volume_in(self, unit: Unit) -> int | None:
        """Return the predictions in a period. `volume` may name its span, as in `1500/month`."""
        if self.volume is None:
            return None
        number, slash, span = (part.strip() for part in str(self.volume).lower().partition("/"))
        if not re.fullmatch(r"[0-9]{1,15}(\.0)?", number) or (slash and span not in DAYS):
            raise InputError(
                f"--volume {self.volume}: write a whole number of predictions for a day, week, "
                "month, quarter or year, as in --volume 1500/month."
            )
        return round(float(number) * DAYS[unit] / DAYS[span or unit])


def listed(value: str | Iterable[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def _forgettable(flag: str) -> str:
    name, colon, part = flag.lstrip("-").partition(":")
    name = name.replace("-", "_")
    known = sorted({*MODEL_FLAGS, *RIVAL_FLAGS, *_KEYS, *TaskEntry.model_fields} - {"name", "file"})
    if name not in known or (colon and not (name == "price" and _is_price(part))):
        hint = suggestion(flag, [each.replace("_", "-") for each in known])
        raise InputError(f"--forget {flag}: name a flag, or one price as in price:label. {hint}")
    return name + colon + part


def _is_price(key: str) -> bool:
    kind, colon, subject = key.partition(":")
    return (
        kind in _PRICE_TABLES and bool(subject) if colon else key.isidentifier() and key.isascii()
    )


def _prices(given: Mapping[str, Any] | Iterable[str]) -> dict[str, Any]:
    """Read prices from a dict, or from `KEY=VALUE` as on the command line."""
    if isinstance(given, Mapping):
        flat = {key: value for key, value in given.items() if not isinstance(value, Mapping)}
        for kind, table in _PRICE_TABLES.items():
            if isinstance(each := given.get(table), Mapping):
                flat |= {f"{kind}:{subject}": value for subject, value in each.items()}
        stray = {k: v for k, v in given.items() if k not in (*flat, *_PRICE_TABLES.values())}
        given = [f"{key}={value}" for key, value in (flat | stray).items() if value is not None]
    prices: dict[str, Any] = {}
    for pair in listed(given):
        key, _, value = (part.strip() for part in pair.rpartition("="))
        key = ":".join(part.strip() for part in key.split(":", 1))
        number = re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,2})?", value, re.I)
        if not (_is_price(key) and (number or (key == "currency" and value))):
            raise InputError(
                f"--price {pair}: write KEY=NUMBER with a decimal point, as in --price error=4 "
                "--price error:LABEL=20 --price prediction:MODEL=0.002 --price label=0.5 "
                "--price currency=EUR."
            )
        if key in prices:
            raise InputError(f"--price {key} is given twice. Give it once, as in --price {pair}.")
        prices[key] = value if key == "currency" else float(value)
    return prices
