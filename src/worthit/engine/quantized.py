"""An encoder's frozen features from its 8-bit ONNX file, on the CPU and without torch.

Such a file rounds its activations to the range of a whole batch, so a text's features would depend
on its neighbours. Each text therefore runs alone, and several run side by side on threads.
"""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from worthit.engine import model_files
from worthit.engine.threads import threads
from worthit.engine.usage import Usage
from worthit.study.errors import InputError

_HIDDEN = "last_hidden_state"
_TEXTS_AT_A_TIME = 8  # for a thread, between two reports of progress
_MOST_CHARACTERS_PER_TOKEN = 200  # so that a huge text is not tokenized to its end

_Read = tuple[NDArray[np.float32], NDArray[np.int64], bool]  # features, tokens, and whether cut


@dataclass(frozen=True)
class Encoder:
    """Gives the mean of a text's last layer, as a row of length 1."""

    network: Any
    tokenizer: Tokenizer
    max_length: int
    prompt: str

    def __call__(self, texts: list[str]) -> NDArray[np.float32]:
        return self.read(texts, lambda done, total: None)[0]

    def read(
        self, texts: list[str], tick: Callable[[int, int], None]
    ) -> tuple[NDArray[np.float32], dict[str, float]]:
        """Return the features, how many texts were cut, and the share of unknown tokens."""
        distinct, found = list(dict.fromkeys(texts)), dict[str, _Read]()
        starts = range(0, len(distinct), _TEXTS_AT_A_TIME)
        with ThreadPoolExecutor(threads()) as pool:
            for some in pool.map(self._each, (distinct[at : at + starts.step] for at in starts)):
                found.update(some)
                tick(len(found), len(distinct))
        rows, ids, cut = zip(*(found[text] for text in texts), strict=True)
        unknown = self.tokenizer.token_to_id(getattr(self.tokenizer.model, "unk_token", "") or "")
        share = float((np.concatenate(ids) == unknown).mean())
        return np.stack(rows), {"cut": sum(cut), "unknown": share}

    def _each(self, texts: list[str]) -> dict[str, _Read]:
        return {text: self._one(text) for text in texts}

    def _one(self, text: str) -> _Read:
        most = _MOST_CHARACTERS_PER_TOKEN * self.max_length
        tokens = self.tokenizer.encode(self.prompt + text[:most])
        ids = np.array([tokens.ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        inputs = {each.name: given[each.name] for each in self.network.get_inputs()}
        mean = self.network.run([_HIDDEN], inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean), ids[0], bool(tokens.overflowing)


def open_encoder(folder: Path, max_length: int, usage: Usage | None = None) -> Encoder:
    """Open a folder's ONNX file, or refuse one that is damaged or is no plain encoder."""
    return _open(folder, model_files.stamp(folder), max_length, usage or Usage())


@lru_cache(maxsize=1)
def _open(folder: Path, stamp: object, max_length: int, usage: Usage) -> Encoder:
    try:
        if usage != Usage(prompt=usage.prompt):
            raise ValueError("its features are not the mean of its last layer")
        config = json.loads((folder / model_files.CONFIG).read_bytes())
        own: Any = model_files.tokenizer_settings(folder).get("model_max_length")
        limits = filter(None, [max_length, own, config.get("max_position_embeddings")])
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(length := min(limits))
        encoder = Encoder(_network(folder / model_files.ONNX), tokenizer, length, usage.prompt)
        encoder(["a"])
    except Exception as error:  # both libraries raise plain exceptions
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"The ONNX model in {folder} cannot be used as an encoder ({cause}). "
            "Download it again, or name another model."
        ) from None
    return encoder


def _network(file: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import; the API's switch comes too late
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors are raised, and need not be printed as well
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
