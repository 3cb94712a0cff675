"""A training run's state on disk: one file, which is whole or else ignored."""

import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from worthit.engine.models import write_tensors

FILE = "state.safetensors"


def _checksum(tensors: Iterable[Tensor], record: object) -> int:
    checksum = zlib.crc32(json.dumps(record, sort_keys=True).encode())
    for tensor in tensors:
        checksum = zlib.crc32(tensor.cpu().reshape(-1).numpy().data, checksum)
    return checksum


def save(folder: Path, run: str, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
    """`run` names the settings under which this state can be resumed."""
    # What a killed run left half written may be gigabytes.
    for partial in folder.glob(".*"):
        partial.unlink(missing_ok=True)
    checksum = _checksum(tensors.values(), [run, progress])
    record = json.dumps({"progress": progress, "checksum": checksum})
    write_tensors(tensors, folder / FILE, {"record": record})


def restore(folder: Path, run: str, tensors: dict[str, Tensor]) -> dict[str, Any] | None:
    """Fill `tensors` and give the progress, if the folder has a whole state of this run."""
    try:
        with safe_open(folder / FILE, "pt") as file:
            record = json.loads(file.metadata()["record"])
            saved = {name: file.get_tensor(name) for name in tensors}
        progress: dict[str, Any] = record["progress"]
        if record["checksum"] != _checksum(saved.values(), [run, progress]):
            return None
    except (OSError, SafetensorError, ValueError, KeyError, TypeError):
        return None
    if any(saved[name].shape != tensor.shape for name, tensor in tensors.items()):
        return None
    for name, tensor in tensors.items():
        tensor.copy_(saved[name])
    return progress
