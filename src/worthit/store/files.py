"""Hashes, drafts and atomic writes: what makes a written file trustworthy."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from worthit.study.errors import InputError

_WINDOWS_WAITS = (0.01, 0.05, 0.25, 1.0)


def key_of(value: object) -> str:
    """Return the hash of a value's canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def checksum(path: Path, digits: int = 32) -> str:
    """Return the start of a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:digits]


def flush(path: Path) -> None:
    """Get a file onto the disk, so that a power cut after its rename cannot empty it."""
    # Windows syncs only a file that is open for writing.
    with naming(path), path.open("r+b") as file:
        os.fsync(file.fileno())


def check_writable(folder: Path, flag: str) -> Path:
    """Return the folder, or refuse it if it can neither be written to nor made."""
    existing = nearest(folder)
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(
            f"Cannot write to {folder}, since {existing} is not a writable folder. "
            f"Name another with {flag}."
        )
    return folder


def nearest(path: Path) -> Path:
    """Return the path if it exists, or else the nearest of its parents that does."""
    return next(each for each in (path, *path.absolute().parents) if each.exists())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a place to write, which becomes `path` by one rename if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with naming(path), _draft(path.parent) as draft:
        if path.exists():
            draft.touch(0o600)  # the file that it replaces may be private
        yield draft
        put_in_place(draft, path)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private folder, by default among the temporary files, and remove it afterwards."""
    with _draft(parent or Path(tempfile.gettempdir())) as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """Yield a hidden name in the folder. Its lock tells other commands that it is in use."""
    clear_drafts(folder)
    draft = folder / f".worthit-{uuid.uuid4().hex[:12]}.partial"
    with _lock(draft):
        try:
            yield draft
        finally:
            _remove(draft)


def clear_drafts(folder: Path) -> None:
    """Remove the drafts that killed commands left. The system frees a dead holder's lock."""
    for draft in folder.glob(".worthit-*.partial"):
        with suppress(OSError), _lock(draft):  # it is in use, or another user's
            _remove(draft)


def _lock(draft: Path) -> FileLock:
    return FileLock(draft.with_suffix(".lock"), blocking=False)


def _remove(draft: Path) -> None:
    """Remove a draft and its lock. No error is raised, since it would hide why a write failed."""
    shutil.rmtree(draft, ignore_errors=True)
    for path in (draft, draft.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Give this path's name to a write that fails without a name, or with that of a draft."""
    try:
        yield
    except OSError as error:
        # Without a number it is not the system's error, but that of a decoder or the like.
        if error.errno and (error.filename is None or ".worthit-" in str(error.filename)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


def put_in_place(draft: Path, path: Path) -> None:
    """Rename a draft to `path`, with the mode and the group of the file that it replaces."""
    with suppress(OSError):  # there is none, or the file system keeps neither
        shutil.copymode(path, draft)
        if sys.platform != "win32":
            os.chown(draft, -1, path.stat().st_gid)
    # Windows refuses for as long as a reader, or a virus scanner, has either file open.
    for seconds in _WINDOWS_WAITS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(seconds)
    draft.replace(path)


def write_sealed(path: Path, value: dict[str, Any]) -> None:
    """Write JSON that carries its own checksum."""
    with replacing(path) as draft:
        draft.write_text(json.dumps({**value, "seal": key_of(value)}, indent=1), encoding="utf-8")


def read_sealed(path: Path) -> dict[str, Any] | None:
    """Return what `write_sealed` wrote, or None if the file is absent or damaged."""
    try:
        value = json.loads(path.read_bytes())
        whole = isinstance(value, dict) and value.pop("seal", None) == key_of(value)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return value if whole else None
