"""Hashes and atomic writes: what makes a stored file trustworthy."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def key_of(value: object) -> str:
    """The hash of a value's canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def checksum(path: Path, digits: int = 32) -> str:
    """The start of a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:digits]


def flush(path: Path) -> None:
    """Get a file onto the disk, so that a power cut after its rename cannot empty it."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a place to write, which becomes `path` by one rename if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_sealed(path: Path, value: dict[str, Any]) -> None:
    """Write JSON that carries its own checksum."""
    with replacing(path) as draft:
        draft.write_text(json.dumps({**value, "seal": key_of(value)}, indent=1), encoding="utf-8")


def read_sealed(path: Path) -> dict[str, Any] | None:
    """What `write_sealed` wrote, or None if the file is absent or damaged."""
    try:
        value = json.loads(path.read_bytes())
        whole = isinstance(value, dict) and value.pop("seal", None) == key_of(value)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return value if whole else None
