"""A linear head as a safetensors file."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from worthit.learners.ngrams import BITS, Weighting
from worthit.learners.ridge import Head
from worthit.study.errors import InputError


def write_head(head: Head, path: Path) -> None:
    tensors = {"of_grams": head.of_grams, "of_dense": head.of_dense, "bias": head.bias}
    plain = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}
    grams = {"grams": head.weighting.grams, "idf": head.weighting.idf} if head.weighting else {}
    path.write_bytes(save(plain | grams))


def read_head(path: Path, classes: int) -> Head:
    try:
        found = load(path.read_bytes())
        weighting = Weighting(found["grams"], found["idf"]) if "grams" in found else None
        head = Head(weighting, found["of_grams"], found["of_dense"], found["bias"])
        if _is_sound(head, classes):
            return head
    except (FileNotFoundError, SafetensorError, KeyError):
        pass
    raise InputError(f"{path} is missing or damaged. Copy the folder again, or export it again.")


def _is_sound(head: Head, classes: int) -> bool:
    grams = head.weighting.grams if head.weighting else np.zeros(0, np.int32)
    shapes = head.of_grams.shape, head.of_dense.shape[1:], head.bias.shape
    return (
        shapes == ((grams.size, classes), (classes,), (classes,))
        and (head.weighting is None or head.weighting.idf.shape == grams.shape)
        and grams.dtype == np.int32
        and bool(((grams >= 0) & (grams < 1 << BITS)).all())
        and all(np.isfinite(part).all() for part in (head.of_grams, head.of_dense, head.bias))
    )
