"""Refuses a model that this machine's memory cannot hold, from its size and before loading it."""

from functools import lru_cache
from pathlib import Path

import torch
import transformers

from worthit.engine import model_files
from worthit.engine.vocabulary import read_config, reading
from worthit.study.errors import InputError
from worthit.study.recipe import Recipe

_WEIGHT_BYTES = 4
_TRAINING_BYTES = 16  # a weight, its gradient and AdamW's two moments
_SURELY_FITS = 2**31  # which spares a small model the half second of importing Dask


@lru_cache(maxsize=256)
def _parameters(folder: Path, stamp: object) -> int:
    config = read_config(folder)
    with reading(folder, "configuration"), torch.device("meta"):
        return int(transformers.AutoModel.from_config(config).num_parameters())


def fits(folder: Path, bytes_each: int) -> bool:
    """Tell whether the memory holds a model at so many bytes for each parameter."""
    size = _parameters(folder, model_files.stamp(folder)) * bytes_each
    return size < _SURELY_FITS or size <= _limit()


def _limit() -> int:
    """Return the memory of the machine, or of the container if that has less."""
    from distributed.system import memory_limit

    return memory_limit()


def check_loading(folder: Path) -> None:
    _check(folder, _WEIGHT_BYTES, "to load", "Choose a smaller model, or a larger machine")


def check_training(folder: Path, recipe: Recipe, device: str) -> None:
    check_loading(folder)
    if device == "cpu" and recipe.lora is None:
        remedy = "Train an adapter with lora = 8 (--lora 8), or choose a smaller model"
        _check(folder, _TRAINING_BYTES, "to train whole", remedy)


def _check(folder: Path, bytes_each: int, purpose: str, remedy: str) -> None:
    if not fits(folder, bytes_each):
        count = _parameters(folder, model_files.stamp(folder))
        raise InputError(
            f"The model in {folder} has {count:,} parameters, which take at least "
            f"{count * bytes_each / 1e9:,.1f} GB {purpose}. This machine has "
            f"{_limit() / 1e9:,.1f} GB of memory. {remedy}."
        )
