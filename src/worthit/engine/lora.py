"""LoRA by PEFT: low-rank adapters that are trained beside a model's frozen weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from worthit.engine import tensors
from worthit.engine.vocabulary import quietly
from worthit.study.errors import JobError


def add(model: Any, rank: int, seed: int = 0) -> Any:
    """Freeze a model, and give each linear layer of its body an adapter. Return PEFT's wrapper.

    The model itself is changed. A classifier's head and pooler stay trainable.
    """
    from peft import LoraConfig, LoraModel

    body = model.base_model
    targets = [
        name
        for name, layer in body.named_modules()
        if isinstance(layer, nn.Linear | Conv1D) and not name.startswith("pooler.")
    ]
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets)
    with quietly(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        wrapper = LoraModel(body, config, "default")
    if model.get_output_embeddings() is not None:
        for name, weight in model.named_parameters():
            weight.requires_grad_(".lora_" in name)
    elif pooler := getattr(body, "pooler", None):
        pooler.requires_grad_()
    return wrapper


def restore(model: Any, rank: int, saved: Mapping[str, Tensor], *, merged: bool) -> None:
    """Give a model the weights that LoRA trained: as adapters, or `merged` into its layers."""
    wrapper = add(model, rank)
    for name, weight in saved.items():
        # A copy is aligned, and outlives a file that is replaced or evicted.
        model.get_parameter(name).data = weight.clone()
    if merged:
        for layer in filter(_is_adapted, model.modules()):
            # PEFT writes into the base's tensors, which other models share.
            layer.base_layer.weight.data = layer.base_layer.weight.detach().clone()
        wrapper.merge_and_unload()
        model.requires_grad_()


def write(body: Any, rank: int, path: Path) -> None:
    """Write the adapter of a model's body, whose names are the same under any head."""
    weights = {name: weight for name, weight in body.named_parameters() if weight.requires_grad}
    path.parent.mkdir(parents=True, exist_ok=True)
    tensors.write(weights, {"schema": 1, "lora": rank}, path)


def read(model: Any, path: Path, *, merged: bool) -> None:
    """Give a model, under any head, the adapter that a round wrote."""
    if (found := tensors.read(path)) is None:
        raise JobError(f"{path} is damaged or missing. `worthit run` trains it again.")
    saved, record = found
    prefix = "" if model.base_model is model else f"{model.base_model_prefix}."
    restore(model, record["lora"], {prefix + n: w for n, w in saved.items()}, merged=merged)


def has_adapter(model: Any) -> bool:
    return any(map(_is_adapted, model.modules()))


def _is_adapted(layer: nn.Module) -> bool:
    return hasattr(layer, "lora_A")
