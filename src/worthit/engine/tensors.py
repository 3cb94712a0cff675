"""Files of tensors that are whole or absent, and that tell when they have been damaged."""

import errno
import json
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from worthit.store.files import replacing


def write_plain(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str]) -> None:
    """Write a safetensors file. Several entries of `metadata` would come in a random order."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        # safetensors makes a file that only its owner can read, whatever the umask.
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(plain, partial, metadata)
        except SafetensorError as error:
            # A full disk must reach the caller as the OSError that it is.
            code = re.search(r"os error (\d+)", str(error))
            number = int(code[1]) if code else errno.EIO
            raise OSError(number, os.strerror(number), str(path)) from error
        with suppress(OSError):  # some file systems have no modes
            partial.chmod(mode)


def write(tensors: Mapping[str, Tensor], record: dict[str, Any], path: Path) -> None:
    """Write tensors with a record and a checksum. The same input gives the same bytes."""
    tensors = {name: tensor.detach().cpu() for name, tensor in tensors.items()}
    header = {"record": record, "checksum": _checksum(tensors, record)}
    write_plain(tensors, path, {"worthit": json.dumps(header, sort_keys=True)})


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
    """Return what `write` was given, memory-mapped, or None if the file is missing or damaged."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["worthit"])
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        whole = header["checksum"] == _checksum(tensors, header["record"])
    except (OSError, SafetensorError, ValueError, KeyError, TypeError):
        return None
    return (tensors, header["record"]) if whole else None


def peek(path: Path) -> dict[str, Any]:
    """Return a file's record without checking it, or an empty one."""
    try:
        with safe_open(path, "pt") as file:
            return dict(json.loads(file.metadata()["worthit"])["record"])
    except (OSError, SafetensorError, ValueError, KeyError, TypeError):
        return {}


def _checksum(tensors: Mapping[str, Tensor], record: dict[str, Any]) -> int:
    layout = {name: (str(tensor.dtype), tensor.shape) for name, tensor in tensors.items()}
    checksum = zlib.crc32(json.dumps([record, layout], sort_keys=True).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).numpy().data, checksum)
    return checksum
