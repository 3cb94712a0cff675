"""How a model's own library runs it, as far as the files of its folder tell.

sentence-transformers keeps a model's pooling, prompts and further layers beside its weights.
"""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from worthit.engine import model_files

MULTI_LABEL, REGRESSION = "multi_label_classification", "regression"  # of `Habits.problem_type`
MODULES = "modules.json"
NORMALIZE = ""  # among `Usage.layers`, whose other members name a folder
DENSE_WEIGHTS = "model.safetensors"
_ENCODER_SETTINGS, _MODEL_SETTINGS = (
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)
_SETFIT_HEAD = "model_head.pkl"

Pooling = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
# As older releases of sentence-transformers name them, in the order in which they are joined.
_POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}


class Usage(BaseModel, frozen=True):
    """The steps around a model that turn a text into its features. The defaults are the mean."""

    prompt: str = ""
    lower_case: bool = False
    pooling: tuple[Pooling, ...] = ("mean",)
    pools_prompt: bool = True
    layers: tuple[str, ...] = ()
    dimensions: int | None = None  # that are kept, from the first on
    digest: str | None = None  # of the Dense layers' files


class Modules(BaseModel, frozen=True):
    """What sentence-transformers and SetFit have added to a model's folder."""

    usage: Usage = Usage()
    max_length: int | None = None
    unsupported: str | None = None  # what keeps worthit from giving the model's own features
    setfit: bool = False


class Habits(BaseModel, frozen=True):
    """What a folder's tokenizer and head do in transformers, where worthit's training differs."""

    max_length: int  # of its tokenizer, as far as the model has positions
    positions: int
    cuts_left: bool
    special: tuple[str, ...]  # the tokens that it keeps whole when a text holds them
    raw_tweets: bool  # it is a BERTweet classifier that does not normalize its texts
    problem_type: str | None


def setfit_advice(model: str) -> str:
    return (
        f"{model} is a SetFit model. Its head is a pickle, which worthit does not open. To judge "
        "it, give a column of its answers with --predictions, or a function that makes it with "
        "--estimator"
    )


def module_names(names: list[str]) -> list[str]:
    """Return the files of sentence-transformers among these paths, with `modules.json` last."""
    inside = (model_files.CONFIG, DENSE_WEIGHTS)
    own = [
        name
        for name in names
        if name in (_ENCODER_SETTINGS, _MODEL_SETTINGS)
        or (name[0].isdigit() and name.partition("/")[2] in inside)
    ]
    return [*sorted(own), MODULES] if MODULES in names else []


def paths_in(folder: Path) -> list[str]:
    """Return the files of a folder and of its subfolders, as the Hub would list them."""
    found = (*folder.glob("*"), *folder.glob("*/*"))
    return [path.relative_to(folder).as_posix() for path in found if path.is_file()]


def read_modules(folder: Path, names: list[str]) -> Modules:
    """Read the modules of a model whose files are `names`. Those of `module_names` are at hand."""
    setfit = _SETFIT_HEAD in names
    try:
        usage, length = _read(folder, module_names(names)) if MODULES in names else (Usage(), None)
        return Modules(usage=usage, max_length=length, setfit=setfit)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        return Modules(unsupported=str(error).partition("\n")[0], setfit=setfit)


def _read(folder: Path, names: list[str]) -> tuple[Usage, int | None]:
    def settings(name: str) -> Any:
        return json.loads((folder / name).read_bytes()) if name in names else {}

    encoder, model = settings(_ENCODER_SETTINGS), settings(_MODEL_SETTINGS)
    if unusual := [key for key, value in encoder.items() if key.endswith("args") and value]:
        raise ValueError(f"its {_ENCODER_SETTINGS} sets {unusual[0]}")
    kinds = [_kind(module["type"]) for module in settings(MODULES)]
    if kinds[:2] != ["Transformer", "Pooling"] or {*kinds[2:]} - {"Dense", "Normalize"}:
        raise ValueError(f"its modules are {', '.join(kinds)}")
    _, pooler, *paths = (module["path"] for module in settings(MODULES))
    layers = [NORMALIZE if k == "Normalize" else p for k, p in zip(kinds[2:], paths, strict=True)]
    while layers[-1:] == [NORMALIZE]:  # features are given length 1 in any case
        layers.pop()
    dense = [f"{p}/{name}" for p in layers if p for name in (model_files.CONFIG, DENSE_WEIGHTS)]
    if lacking := [n for n in [f"{pooler}/{model_files.CONFIG}", *dense] if n not in names]:
        raise ValueError(f"it has no {lacking[0]}")
    pooling = settings(f"{pooler}/{model_files.CONFIG}")
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(f"pooling_mode_{flag}")]
    given = pooling.get("pooling_mode") or flagged or "mean"
    modes: Any = [given] if isinstance(given, str) else given
    usage = Usage(
        prompt=(model.get("prompts") or {}).get(model.get("default_prompt_name")) or "",
        lower_case=encoder.get("do_lower_case", False),
        pooling=modes,
        pools_prompt=pooling.get("include_prompt", True),
        layers=tuple(layers),
        dimensions=model.get("truncate_dim"),
        digest=model_files.content_digest(folder, dense) if dense else None,
    )
    return usage, encoder.get("max_seq_length")


def _kind(path: str) -> str:
    """Return a module's class. One of the model's own code keeps its whole path."""
    return path.rpartition(".")[2] if path.startswith("sentence_transformers.") else path
