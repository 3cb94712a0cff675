"""A whole study: its tables, checked against each other, from a file or from code."""

import tomllib
import typing
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, PrivateAttr, ValidationError

from worthit.learners.entry import ModelEntry
from worthit.policies.parse import parse, parse_all
from worthit.policies.policy import Policy
from worthit.study import entries
from worthit.study.errors import InputError, suggestion
from worthit.study.periods import Unit
from worthit.study.recipe import AdaptRecipe, Recipe, Table

MAX_SEEDS = 1000
LOOKS = (3, 6, 10)  # the numbers of seeds at which seeds = "auto" judges an option
MAX_STUDY_BYTES = 1_000_000


def _is_auto(seeds: object) -> bool:
    return isinstance(seeds, str) and seeds == "auto"


def _seeds(value: object) -> object:
    value = LOOKS[0] if _is_auto(value) else value
    if isinstance(value, list | tuple) and len(value) <= MAX_SEEDS:
        return value
    if type(value) is int and 1 <= value <= MAX_SEEDS:
        return tuple(range(1, value + 1))
    raise ValueError(f'give a number of seeds from 1 to {MAX_SEEDS}, a list of them, or "auto"')


Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]


class Study(Table):
    """What to train, test and weigh. Takes the keys of `study.toml`, with tables as dicts.

    Wherever the file takes a data file, a pandas DataFrame will do. Raises InputError.

    Example:
        >>> import worthit
        >>> study = worthit.Study(
        ...     models=[{"name": "linear", "learner": "linear"}],
        ...     tasks=[{"name": "queue", "file": "tickets.csv", "train_until": "2016"}],
        ... )
        >>> study.period
        'year'
    """

    name: entries.Name = "Study"
    period: Unit = "year"
    seeds: Annotated[tuple[Seed, ...], BeforeValidator(_seeds), Field(min_length=1)] = (
        1,
        2,
        3,
        4,
        5,
    )
    scope: Literal["paper", "verdict", "advice"] = "paper"
    baseline: str | None = None
    comparisons: tuple[tuple[str, str], ...] = ()
    metric: entries.MetricName = "macro-f1"
    scores: entries.Location | None = None
    models: tuple[ModelEntry, ...] = ()
    chains: tuple[entries.ChainEntry, ...] = ()
    tasks: tuple[entries.TaskEntry, ...] = ()
    finetune: Recipe = Recipe()
    adapt: AdaptRecipe = AdaptRecipe()
    perplexity: entries.PerplexityEntry = entries.PerplexityEntry()
    energy: entries.Energy = entries.Energy()
    decision: entries.DecisionEntry = entries.DecisionEntry()
    advice: entries.AdviceEntry | None = None
    prices: entries.Prices = entries.Prices()
    report: entries.Report = entries.Report()
    cache: entries.Cache = entries.Cache()

    _folder: Path = PrivateAttr()
    _auto_seeds: bool = PrivateAttr()

    def __init__(self, /, **keys: Any) -> None:
        self._fill(keys, Path.cwd(), "Study")

    # Without this, pydantic would call __init__ again from inside _fill.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def load(cls, path: str | Path) -> "Study":
        """Read a study file. Its paths are relative to the file."""
        return study_at(Path(path), _read_toml(Path(path)), str(path))

    @property
    def folder(self) -> Path:
        """Where relative paths start, and where the store and the report go by default."""
        return self._folder

    def _fill(self, keys: dict[str, Any], folder: Path, origin: str) -> None:
        try:
            self.__pydantic_validator__.validate_python(
                keys, self_instance=self, context={"folder": folder}
            )
            _check_names(self)
            _check_lora(self)
        except ValidationError as error:
            raise InputError(f"{origin}: {_explain(error)}") from None
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        self._folder, self._auto_seeds = folder, _is_auto(keys.get("seeds"))


def study_at(path: Path, keys: dict[str, Any], origin: str) -> Study:
    """Check the keys of a study that stands at `path`. `origin` opens an error's message."""
    study = Study.__new__(Study)
    study._fill(keys, path.absolute().parent, origin)
    return study


def looks_of(study: Study) -> tuple[int, ...]:
    """The numbers of seeds that an option may be judged on. `study.seeds` are the first."""
    return LOOKS if study._auto_seeds else (len(study.seeds),)


def asked_for(study: Study) -> tuple[list[Policy] | None, Policy | None]:
    """The policies that the study lists, and its current one."""
    decision = study.decision
    names = [model.name for model in study.models] + [chain.name for chain in study.chains]
    try:
        listed = None if decision.options is None else parse_all(decision.options, names)
        return listed, None if decision.current is None else parse(decision.current, names)
    except InputError as error:
        raise InputError(f"decision: {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_STUDY_BYTES:
            raise InputError(
                f"{path} is over 1 MB, so it is no study file. "
                f"If it is data, `worthit init {path}` writes a study for it."
            )
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the study {path}: {error.strerror}. `worthit init FILE` writes one."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in the UTF-8 encoding. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a study.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text and periods such as 2020-Q1 need straight "
            "quotation marks, and a path with backslashes needs single ones."
        ) from None


def _explain(error: ValidationError) -> str:
    # A misspelt key also shows up as a missing one, and the spelling is the better message.
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    steps = first["loc"]
    place = "".join(f" #{s + 1}" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
    if first["type"] == "extra_forbidden":
        key = str(steps[-1])
        if key in Study.model_fields:
            return f"{place}: {key!r} is a key of the whole study. Move it above the first table."
        return f"{place}: unknown key. {suggestion(key, _keys_at(steps[:-1]))}"
    if first["type"] == "missing":
        return f"{place}: this key is required. Add it."
    if first["type"] == "value_error":
        cause = str(first["ctx"]["error"])
        return f"{place}: {cause}{'' if cause.endswith(('.', '?')) else '.'}"
    if first["type"] == "tuple_type" and isinstance(first["input"], dict):
        return f"{place}: write [[{place}]] with double brackets, since it is a list."
    return f"{place}: {first['msg']}, not {str(first['input'])[:80]!r}."


def _keys_at(steps: tuple[int | str, ...]) -> list[str]:
    table: type[BaseModel] = Study
    for step in steps:
        if isinstance(step, str):
            kind = table.model_fields[step].annotation
            table = next(
                inner
                for inner in (kind, *typing.get_args(kind))
                if isinstance(inner, type) and issubclass(inner, BaseModel)
            )
    return list(table.model_fields)


def _check_names(study: Study) -> None:
    if not study.models and study.scores is None:
        raise InputError("the study has no model. Add a [[models]] entry with a name and a source.")
    if not (study.tasks or study.chains or study.scores):
        raise InputError("there is nothing to do. Add [[tasks]], [[chains]] or `scores`.")
    if study.scope != "paper" and not (study.tasks or study.scores):
        raise InputError(
            f'scope = "{study.scope}" needs a task to judge. Add [[tasks]], or remove `scope`.'
        )
    if study.scope == "advice" and study.advice is None:
        raise InputError('scope = "advice" needs an [advice] table. Add one, or remove `scope`.')
    if study.advice is not None:
        study.advice.horizon_in(study.period)
        if not any(task.form == "dated" for task in study.tasks):
            raise InputError("[advice] needs a dated task, with a `file`. Add one, or remove it.")
    for what, names in [
        ("seeds", [str(seed) for seed in study.seeds]),
        ("models and chains", [m.name for m in study.models] + [c.name for c in study.chains]),
    ]:
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{what}: {twice[0]!r} stands twice. Each needs its own.")

    models = {model.name: model for model in study.models}
    for model in study.models:
        if not model.runs and study.scores is None:
            raise InputError(f"model {model.name!r} needs a `source`: a Hub id or a folder.")
        _check_ancestors(model, models)
    for chain in study.chains:
        if chain.base not in models:
            hint = suggestion(chain.base, models)
            raise InputError(f"chain {chain.name!r}: base {chain.base!r} is no model. {hint}")
        if not models[chain.base].traits.trainable:
            raise InputError(
                f"chain {chain.name!r}: its base {chain.base!r} is never trained, so no option can "
                'use the chain. Add a model with learner = "linear" and weigh '
                "switch:linear+fresh-labels:200, or give the chain a language model as its base."
            )
        if models[chain.base].source is None:
            raise InputError(f"chain {chain.name!r}: its base {chain.base!r} needs a `source`.")


def _check_lora(study: Study) -> None:
    """Refuse a `lora` that no job would read, since the answer would pass for one about LoRA."""
    listed, current = asked_for(study)
    warm = any("resuming" in policy.asks for policy in filter(None, [*(listed or ()), current]))
    tuned = [
        model
        for model in study.models
        if model.traits.tuned or (warm and "resuming" in model.traits.abilities)
    ]
    idle = [model.finetune for model in study.models if model not in tuned]
    idle += [] if tuned else [study.finetune, *(task.finetune for task in study.tasks)]
    if any(recipe and recipe.lora for recipe in idle):
        raise InputError(
            "`lora` (--lora) says how a model is fine-tuned, and here it would train nothing. "
            'Choose learner = "finetune" (--learner finetune), or remove it (--forget lora).'
        )
    if study.adapt.lora and not study.chains:
        raise InputError("`lora` under [adapt] would train nothing. Add [[chains]], or remove it.")


def _check_ancestors(model: ModelEntry, models: dict[str, ModelEntry]) -> None:
    path = [model.name]
    while model.parent is not None:
        if model.parent not in models:
            hint = suggestion(model.parent, models)
            raise InputError(f"model {model.name!r}: parent {model.parent!r} is no model. {hint}")
        if model.parent in path:
            cycle = " -> ".join([*path, model.parent])
            raise InputError(f"the parents form a cycle: {cycle}. Remove one `parent`.")
        path.append(model.parent)
        model = models[model.parent]
