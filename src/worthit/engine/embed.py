"""An encoder's frozen features: its last layer, pooled as sentence-transformers would pool it."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from worthit.engine import model_files, models, packed
from worthit.engine.architectures import reads_padding
from worthit.engine.batches import FILLER, Batch, Examples, by_length
from worthit.engine.checking import Checked
from worthit.engine.devices import resolve_precision
from worthit.engine.network import Network, for_inference
from worthit.engine.session import PLAIN, Session
from worthit.engine.tokens import Integers, Tokens, offsets
from worthit.engine.usage import DENSE_WEIGHTS, NORMALIZE, Pooling, Usage
from worthit.engine.vocabulary import reading, vocabulary

Layer = Callable[[Tensor], Tensor]
Head = Callable[[Tensor, Integers], Tensor]  # from texts' hidden states and lengths to features


@lru_cache(maxsize=1)
def _networks(folder: Path, stamp: object, device: str) -> tuple[Network, models.Model]:
    """Return the encoder in the device's precision, and in fp32 to check that against."""
    model = models.load(folder, "none")
    network = for_inference(model, device, resolve_precision("auto", device, model.config))
    return network, models.load(folder, "none").to(device).eval() if network.lowered() else model


def open_encoder(
    folder: Path, max_length: int, usage: Usage | None, session: Session = PLAIN
) -> Checked:
    """Return what gives each text's features, as a row of length 1.

    Without a `usage`, they are the mean over the tokens that training would read.
    """
    network, exact = _networks(folder, model_files.stamp(folder), session.device)
    head = _head(folder, usage or Usage(), session.device)

    def plain(inputs: Any) -> Tensor:
        hidden_LH = exact(**inputs)[0][0]
        return head(hidden_LH, np.array([len(hidden_LH)]))[0]

    quick = partial(_features, network, head, session=session)
    tolerance = 1e-3 if network.precision == "fp32" else 0.1
    return Checked(folder, max_length, usage, session, quick, plain, tolerance)


def _features(
    network: Network, head: Head, tokens: Tokens, session: Session
) -> NDArray[np.float32]:
    blank = torch.zeros(1, network.model.config.hidden_size, device=network.device)
    features = np.zeros((len(tokens), head(blank, np.ones(1, int)).shape[1]), np.float32)
    done = 0
    slots = 1 if reads_padding(network.model.config) else network.inference_tokens
    for chosen in by_length(tokens.lengths, slots):
        texts = tokens.take(chosen)
        ids = texts.flat()
        every = Examples(ids, texts.lengths, np.arange(len(ids)), np.zeros_like(ids))
        batch = network.lay_out(every).to(network.device)
        with torch.no_grad():
            hidden_NH = _hidden(network, batch)[: len(ids)].float()
            features[chosen] = head(hidden_NH, texts.lengths).cpu().numpy()
        done += len(chosen)
        session.tick(done, len(tokens))
    return features


def _hidden(network: Network, batch: Batch) -> Tensor:
    if network.packed:
        return packed.hidden_states(network.model, batch)
    attended_RL = (batch.texts_RL != FILLER).long()
    hidden_RLH: Tensor = network.model(input_ids=batch.ids_RL, attention_mask=attended_RL)[0]
    return hidden_RLH.flatten(0, 1)[batch.picks_N]


def _head(folder: Path, usage: Usage, device: str) -> Head:
    layers = [
        functional.normalize if name == NORMALIZE else _dense(folder / name, device)
        for name in usage.layers
    ]
    skipped = 0
    if usage.prompt and not usage.pools_prompt:
        words = vocabulary(folder, usage)
        skipped = len(words.tokenizer.encode(usage.prompt)) - min(words.trailing, 1)

    def head(hidden_NH: Tensor, lengths: Integers) -> Tensor:
        features = torch.cat(
            [_pool(mode, hidden_NH, lengths, skipped) for mode in usage.pooling], 1
        )
        for layer in layers:
            features = layer(features)
        return functional.normalize(features[:, : usage.dimensions])

    return head


def _pool(mode: Pooling, hidden_NH: Tensor, lengths: Integers, skipped: int) -> Tensor:
    """Pool each text's tokens but the first `skipped`. The texts lie end to end."""
    on_device = partial(torch.as_tensor, device=hidden_NH.device)
    starts, firsts = offsets(lengths), np.minimum(skipped, lengths - 1)
    if mode in ("cls", "lasttoken"):
        return hidden_NH[on_device(starts + (firsts if mode == "cls" else lengths - 1))]
    if mode == "max":
        texts = zip(hidden_NH.split(lengths.tolist()), firsts, strict=True)
        return torch.stack([text[first:].amax(0) for text, first in texts])
    owners = np.repeat(np.arange(len(lengths)), lengths)
    places = np.arange(len(owners)) - starts[owners]
    weights = (places >= firsts[owners]) * (places + 1 if mode == "weightedmean" else 1)
    weights = weights / np.bincount(owners, weights)[owners] ** (0.5 if "sqrt" in mode else 1)
    weighted_NH = hidden_NH * on_device(weights.astype(np.float32))[:, None]
    sums = hidden_NH.new_zeros(len(lengths), hidden_NH.shape[1])
    return sums.index_add_(0, on_device(owners), weighted_NH)


def _dense(folder: Path, device: str) -> Layer:
    with reading(folder, "Dense layer"):
        config = json.loads((folder / model_files.CONFIG).read_bytes())
        saved = {k: v.float() for k, v in load_file(folder / DENSE_WEIGHTS, device).items()}
        path = config.get("activation_function", "torch.nn.Tanh")
        ends = {config.get(f"module_{end}_name") for end in ("input", "output")}
        if not path.startswith("torch.nn.") or ends - {None, "sentence_embedding"}:
            raise ValueError("it does more than apply a layer of torch to the pooled features")
        activation = getattr(torch.nn, path.rpartition(".")[2])()
        weight, bias, shortcut = saved["linear.weight"], saved.get("linear.bias"), "residual.weight"

    def dense(features: Tensor) -> Tensor:
        made: Tensor = activation(functional.linear(features, weight, bias))
        if config.get("use_residual"):
            return made + (features @ saved[shortcut].T if shortcut in saved else features)
        return made

    return dense
