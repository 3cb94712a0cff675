"""A classifier that someone else fine-tuned, with its own head."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from worthit.engine import model_files, models
from worthit.engine.classifier import probabilities_of
from worthit.engine.network import Network, for_inference
from worthit.engine.session import PLAIN, Session
from worthit.engine.tokens import Tokens


@lru_cache(maxsize=1)
def _network(folder: Path, stamp: object, device: str) -> Network:
    return for_inference(models.load_classifier(folder), device, "fp32")


def predict(folder: Path, tokens: Tokens, session: Session = PLAIN) -> NDArray[np.float32]:
    return probabilities_of(
        _network(folder, model_files.stamp(folder), session.device), tokens, session
    )
