"""A classifier that someone else fine-tuned, with its own tokenizer's settings and its own head."""

from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from worthit.engine import model_files, models
from worthit.engine.checking import Checked
from worthit.engine.classifier import probabilities_of
from worthit.engine.network import Network, for_inference
from worthit.engine.session import PLAIN, Session
from worthit.engine.usage import MULTI_LABEL, Usage
from worthit.engine.vocabulary import read_config


@lru_cache(maxsize=1)
def _network(folder: Path, stamp: object, device: str) -> Network:
    return for_inference(models.load_classifier(folder), device, "fp32")


def open_classifier(folder: Path, max_length: int, session: Session = PLAIN) -> Checked:
    """Return what gives each text's probabilities, as transformers' pipeline does.

    A multi-label head has a sigmoid for each class. One logit gives two columns: no, and yes.
    """
    network = _network(folder, model_files.stamp(folder), session.device)
    several = read_config(folder).problem_type == MULTI_LABEL

    def activate(logits_NC: Tensor) -> Tensor:
        if logits_NC.shape[1] == 1:
            return torch.cat([-logits_NC, logits_NC], 1).sigmoid()
        return logits_NC.sigmoid() if several else logits_NC.softmax(1)

    return Checked(
        folder,
        max_length,
        Usage(),
        session,
        quick=lambda tokens: probabilities_of(network, tokens, session, activate),
        plain=lambda inputs: activate(network.model(**inputs).logits)[0],
        tolerance=1e-3,
    )
