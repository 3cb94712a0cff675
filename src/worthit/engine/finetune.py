"""Training a classifier."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from worthit.engine import classifier, lora, memory, models, training
from worthit.engine.batches import Examples, by_length, labelled
from worthit.engine.network import Network
from worthit.engine.optimizer import learning_rate
from worthit.engine.session import PLAIN, Session
from worthit.engine.tokens import Integers, Tokens
from worthit.engine.warm import Start
from worthit.study.errors import InputError
from worthit.study.recipe import Recipe


@dataclass(frozen=True)
class Trained:
    steps: int
    best_step: int
    validation_loss: float
    precision: str
    packed: bool
    resumed_from: int


def finetune(
    folder: Path,
    train: Tokens,
    train_labels: Integers,
    validation: Tokens,
    validation_labels: Integers,
    classes: int,
    recipe: Recipe,
    seed: int,
    out: Path,
    session: Session = PLAIN,
    weights: NDArray[np.float32] | None = None,
    start: Start | None = None,
) -> Trained:
    """Write the model with the best validation loss to `out`.

    Labels count from 0, or are an indicator matrix where a text may have several.
    `weights` multiply the training rows' losses, once scaled to a mean of 1. Validation has none.
    """
    _check("training", train, train_labels, classes)
    _check("validation", validation, validation_labels, classes)
    scaled = None if weights is None else _scaled(weights, len(train))
    memory.check_training(folder, recipe, session.device)
    model = models.load(folder, classes, training.torch_seed(seed, training.HEAD))
    if recipe.lora:
        lora.add(model, recipe.lora, training.torch_seed(seed, training.ADAPTER))
    changed, decayed = start.give_to(model, folder) if start else (np.zeros(0, np.int64), 1.0)
    network = training.for_training(model, recipe, session)
    rows, renumbered = _keep_used_rows(network, [train, validation], changed)

    def examples(texts: Tokens, labels: Integers, chosen: Integers) -> Examples:
        found = labelled(texts.take(chosen), labels[chosen])
        return replace(found, ids=renumbered[found.ids])

    def batch(done: int) -> Examples:
        chosen = training.batch_indices(len(train), recipe.batch_size, seed, done)
        found = examples(train, train_labels, chosen)
        return found if scaled is None else replace(found, weights=scaled[chosen])

    def validate(tick: Callable[[], None]) -> float:
        losses = []
        for chosen in by_length(validation.lengths, network.inference_tokens):
            losses += network.losses(examples(validation, validation_labels, chosen)).tolist()
            tick()
        return sum(losses) / len(losses)

    steps = recipe.epochs * training.steps_per_epoch(len(train), recipe.batch_size)
    outcome = training.train(
        network, training.Course(recipe, seed, steps, batch, validate), session
    )
    progress = outcome.progress
    decay = decayed * math.prod(
        1 - learning_rate(recipe, done, steps) * recipe.weight_decay
        for done in range(progress.best_step)
    )
    if recipe.lora:
        classifier.write_adapter(outcome.weights, classes, recipe.lora, out)
    else:
        classifier.write(outcome.weights | models.buffers(model), classes, rows, decay, out)
    return Trained(
        steps=progress.step,
        best_step=progress.best_step,
        validation_loss=progress.best_loss,
        precision=network.precision,
        packed=network.packed,
        resumed_from=outcome.resumed_from,
    )


def _check(part: str, texts: Tokens, labels: Integers, classes: int) -> None:
    if not len(texts) or len(texts) != len(labels):
        raise InputError(f"The {part} part has {len(texts)} texts and {len(labels)} labels.")
    if labels.min() < 0 or labels.max() >= classes:
        raise InputError(f"The {part} labels must be numbers from 0 to {classes - 1}.")


def _scaled(weights: NDArray[np.float32], rows: int) -> NDArray[np.float32]:
    wide = np.asarray(weights, np.float64)
    if wide.shape != (rows,):
        raise InputError(f"The training part has {rows} texts and {wide.size} weights.")
    if not np.isfinite(wide).all() or wide.min() < 0 or not wide.any():
        raise InputError("The training rows' weights must be finite, 0 or more, and not all 0.")
    return np.asarray(wide / wide.mean(), np.float32)


def _keep_used_rows(
    network: Network, parts: list[Tokens], also: Integers
) -> tuple[Integers, Integers]:
    """Shrink the word embeddings to the rows that the texts use. Gives those, and their new ids.

    The other rows never get a gradient, so all that AdamW would do to them is decay them, by a
    factor that is known in advance. In a small model they are most of the weights.
    """
    table = network.model.get_input_embeddings()
    if not table.weight.requires_grad:
        return np.zeros(0, np.int64), np.arange(len(table.weight))
    # An unknown architecture may give meaning to particular ids, so it keeps every row.
    used = np.full(len(table.weight), not network.packed)
    used[table.padding_idx or 0] = True
    used[also] = True
    for part in parts:
        for ids in part.chunks():
            used[ids] = True
    rows, renumbered = np.flatnonzero(used), np.cumsum(used) - 1
    table.weight = nn.Parameter(table.weight.detach()[torch.from_numpy(rows)])
    if table.padding_idx is not None:
        table.padding_idx = int(renumbered[table.padding_idx])
    return rows, renumbered
