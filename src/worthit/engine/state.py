"""A training run's state on disk: one file, which is whole or else ignored."""

from pathlib import Path
from typing import Any

from torch import Tensor

from worthit.engine import tensors

FILE = "state.safetensors"


def save(
    folder: Path, run: str, precision: str, live: dict[str, Tensor], progress: dict[str, Any]
) -> None:
    """`run` names the settings under which this state can be resumed."""
    # What a killed run left half written may be gigabytes.
    for pattern in (f".{FILE}.*", ".tmp*"):
        for partial in folder.glob(pattern):
            partial.unlink(missing_ok=True)
    tensors.write(live, {"run": run, "precision": precision, "progress": progress}, folder / FILE)


def precision(folder: Path) -> str | None:
    """That of the state in the folder, which can be resumed in no other."""
    return tensors.peek(folder / FILE).get("precision")


def restore(folder: Path, run: str, live: dict[str, Tensor]) -> dict[str, Any] | None:
    """Fill `live` and give the progress, if the folder has a whole state of this run."""
    found = tensors.read(folder / FILE)
    if found is None or found[1]["run"] != run:
        return None
    saved, record = found
    for name, tensor in live.items():
        tensor.copy_(saved[name])
    return dict(record["progress"])
