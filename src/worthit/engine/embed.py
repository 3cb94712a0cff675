"""An encoder's frozen features: the mean of its last layer over a text's tokens."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from worthit.engine import model_files, models, packed
from worthit.engine.architectures import reads_padding
from worthit.engine.batches import FILLER, Batch, Examples, by_length
from worthit.engine.devices import resolve_precision
from worthit.engine.network import Network, for_inference
from worthit.engine.session import PLAIN, Session
from worthit.engine.tokens import Tokens


@lru_cache(maxsize=1)
def _network(folder: Path, stamp: object, device: str) -> Network:
    model = models.load(folder, "none")
    return for_inference(model, device, resolve_precision("auto", device, model.config))


def embed(folder: Path, tokens: Tokens, session: Session = PLAIN) -> NDArray[np.float32]:
    """A row of length 1 for each text."""
    network = _network(folder, model_files.stamp(folder), session.device)
    features = np.zeros((len(tokens), network.model.config.hidden_size), np.float32)
    done = 0
    slots = 1 if reads_padding(network.model.config) else network.inference_tokens
    for chosen in by_length(tokens.lengths, slots):
        texts = tokens.take(chosen)
        ids = texts.flat()
        every = Examples(ids, texts.lengths, np.arange(len(ids)), np.zeros_like(ids))
        batch = network.lay_out(every).to(network.device)
        with torch.no_grad():
            hidden_NH = _hidden(network, batch)[: len(ids)].float()
            owners_N = torch.from_numpy(np.repeat(np.arange(len(chosen)), texts.lengths))
            sums = hidden_NH.new_zeros(len(chosen), hidden_NH.shape[1])
            sums.index_add_(0, owners_N.to(network.device), hidden_NH)
        features[chosen] = torch.nn.functional.normalize(sums).cpu().numpy()
        done += len(chosen)
        session.tick(done, len(tokens))
    return features


def _hidden(network: Network, batch: Batch) -> Tensor:
    if network.packed:
        return packed.hidden_states(network.model, batch)
    attended_RL = (batch.texts_RL != FILLER).long()
    hidden_RLH: Tensor = network.model(input_ids=batch.ids_RL, attention_mask=attended_RL)[0]
    return hidden_RLH.flatten(0, 1)[batch.picks_N]
