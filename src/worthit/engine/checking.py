"""Checks the engine's quick path against transformers' own, and takes that where they differ."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from worthit.engine.session import Session
from worthit.engine.tokens import Tokens, tokenize
from worthit.engine.usage import Usage
from worthit.engine.vocabulary import quietly, vocabulary

Rows = NDArray[np.float32]

_SAMPLE = 4

_log = logging.getLogger(__name__)


@dataclass
class Checked:
    """A model, ready for texts. The first few that it is given are also run by transformers."""

    folder: Path
    max_length: int
    usage: Usage | None
    session: Session
    quick: Callable[[Tokens], Rows]
    plain: Callable[[Any], Tensor]  # from what the tokenizer gives for one text, to its row
    tolerance: float  # for the distance between two rows
    seconds: float = 0.0  # that the last call took for its rows, without the check
    _unchecked: int = _SAMPLE
    _differs: bool = False

    def __call__(self, texts: list[str], tokens: Tokens | None = None) -> Rows:
        """Return a row for each text. `tokens` spares the tokenizing."""
        if not self._differs or not texts:
            if tokens is None:
                tokens = tokenize(self.folder, texts, self.max_length, usage=self.usage)
            began = time.perf_counter()
            rows = self.quick(tokens)
            self.seconds = time.perf_counter() - began
            # From the longest text, which may have been cut, to the shortest.
            steps = np.linspace(len(texts) - 1, 0, min(self._unchecked, len(texts)), dtype=int)
            self._unchecked -= len(steps)
            sample = np.argsort(tokens.lengths, kind="stable")[steps]
            gaps = [np.linalg.norm(rows[at] - self._by_library(texts[at])) for at in sample]
            if not any(gap > self.tolerance for gap in gaps):
                return rows
            self._differs = True
            _log.warning(
                "worthit's own code does not give what transformers gives for the model in %s. "
                "So transformers runs it, more slowly.",
                self.folder,
            )
        found, began = [], time.perf_counter()
        for text in texts:
            found.append(self._by_library(text))
            self.session.tick(len(found), len(texts))
        self.seconds = time.perf_counter() - began
        return np.stack(found)

    def _by_library(self, text: str) -> Rows:
        words = vocabulary(self.folder, self.usage)
        prompt = self.usage.prompt if self.usage else ""
        length = min(self.max_length, words.max_length)
        with quietly(), torch.no_grad():
            inputs = words.tokenizer(
                prompt + text, truncation=True, max_length=length, return_tensors="pt"
            )
            if not inputs["input_ids"].numel():
                return self.quick(tokenize(self.folder, [text], length, usage=self.usage)).ravel()
            return self.plain(inputs.to(self.session.device)).float().cpu().numpy()
