"""A fine-tuned classifier's file, and what can be done with it: predict and export."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from worthit.engine import lora, model_files, models, tensors
from worthit.engine.architectures import is_decoder
from worthit.engine.batches import by_length, labelled
from worthit.engine.network import Network, for_inference
from worthit.engine.session import PLAIN, Session
from worthit.engine.tokens import Integers, Tokens
from worthit.engine.usage import MULTI_LABEL, Usage
from worthit.engine.vocabulary import vocabulary
from worthit.study.errors import InputError, JobError

ROWS = "worthit.rows"


def write(
    weights: dict[str, Tensor], classes: int, rows: Integers, decay: float, out: Path
) -> None:
    """`weights` has only these `rows` of the word embeddings; the rest are the base's x `decay`."""
    record = {"schema": 1, "classes": classes, "decay": decay}
    tensors.write(weights | {ROWS: torch.from_numpy(rows)}, record, out)


def write_adapter(weights: dict[str, Tensor], classes: int, rank: int, out: Path) -> None:
    """Write what LoRA trained: the adapters and the head."""
    record = {"schema": 1, "classes": classes, "decay": 1.0, "lora": rank}
    tensors.write(weights | {ROWS: torch.zeros(0, dtype=torch.int64)}, record, out)


def _open(weights: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if (found := tensors.read(weights)) is None:
        raise JobError(f"{weights} is damaged or missing. Delete it, and it will be trained again.")
    return found


def changes(weights: Path) -> tuple[Integers, float]:
    """The `rows` and the `decay` that it was written with."""
    saved, record = _open(weights)
    return saved[ROWS].numpy().copy(), record["decay"]


def last_layer(model: models.Model) -> torch.nn.Linear:
    layers = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)]
    return [layer for layer in layers if layer.out_features == model.config.num_labels][-1]


def read(folder: Path, weights: Path, *, merged: bool = True) -> models.Model:
    """The whole transformers model, from its base in `folder` and the file that `write` made."""
    saved, record = _open(weights)
    model = models.load(folder, record["classes"])
    if "lora" in record:
        del saved[ROWS]
        lora.restore(model, record["lora"], saved, merged=merged)
        return model
    table = model.get_input_embeddings().weight
    for name, tensor in [*model.named_parameters(), *models.buffers(model).items()]:
        if tensor is table:
            tensor.data = (table.detach() * record["decay"]).index_copy_(
                0, saved[ROWS], saved[name]
            )
        else:
            # A copy is aligned, and outlives a file that is replaced or evicted.
            tensor.data = saved[name].clone()
    return model


@lru_cache(maxsize=1)
def _network(folder: Path, weights: Path, stamps: object, device: str) -> Network:
    return for_inference(read(folder, weights), device, "fp32")


def predict(
    folder: Path, weights: Path, tokens: Tokens, session: Session = PLAIN, several: bool = False
) -> NDArray[np.float32]:
    """Return each text's probability of each class, which is a sigmoid if it may have `several`."""
    network = _network(
        folder, weights, (model_files.stamp(folder), model_files.stamp(weights)), session.device
    )
    if several:
        return probabilities_of(network, tokens, session, torch.sigmoid)
    return probabilities_of(network, tokens, session)


def probabilities_of(
    network: Network,
    tokens: Tokens,
    session: Session,
    activate: Callable[[Tensor], Tensor] = lambda logits_NC: logits_NC.softmax(1),
) -> NDArray[np.float32]:
    columns = activate(torch.zeros(1, network.model.config.num_labels)).shape[1]
    probabilities = np.zeros((len(tokens), columns), np.float32)
    done = 0
    for chosen in by_length(tokens.lengths, network.inference_tokens):
        logits_NC = torch.cat(
            [*network.infer(labelled(tokens.take(chosen), np.zeros_like(chosen)))]
        )
        probabilities[chosen] = activate(logits_NC).cpu().numpy()
        done += len(chosen)
        session.tick(done, len(tokens))
    return probabilities


def export_classifier(
    folder: Path,
    weights: Path,
    labels: Sequence[str],
    max_length: int,
    out: Path,
    shift: NDArray[np.float64] | None = None,
    usage: Usage | None = None,
    several: bool = False,
) -> None:
    """Write a plain transformers folder. `shift` is added to the logits, to change the priors.

    `usage` is what the training texts were tokenized with.
    """
    model = read(folder, weights)
    if len(labels) != model.config.num_labels:
        raise JobError(f"{weights} has {model.config.num_labels} classes, not {len(labels)}.")
    if shift is not None:
        if last_layer(model).bias is None:
            raise InputError(
                "A decoder's head has no bias in transformers, so its export cannot hold a "
                "recalibration. Name another --option, such as keep."
            )
        last_layer(model).bias.data += torch.from_numpy(shift).float()
    model.config.problem_type = MULTI_LABEL if several else None
    model.config.id2label = dict(enumerate(labels))
    model.config.label2id = {label: number for number, label in enumerate(labels)}
    models.save(model, dict(model.named_parameters()) | models.buffers(model), folder, out)
    # So that transformers reads a text as training did.
    path = out / "tokenizer_config.json"
    settings = json.loads(path.read_bytes()) if path.exists() else {}
    settings["model_max_length"] = min(max_length, vocabulary(folder).max_length)
    if is_decoder(model.config):  # whose classifier skips the padding that its config names
        padding = vocabulary(folder).tokenizer.convert_ids_to_tokens(model.config.pad_token_id)
        settings |= {"pad_token": padding, "padding_side": "right"}
    if usage is None:
        settings |= {"split_special_tokens": True, "truncation_side": "right"}
    elif "normalization" in settings:
        settings["normalization"] = vocabulary(folder, usage).normalizes_tweets
    path.write_text(json.dumps(settings, indent=2), "utf-8")
