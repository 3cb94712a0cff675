"""The folder of an answer: its lock, and the DataFrames that are saved for its studies."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from worthit.files.rows import Source
from worthit.store.files import replacing

FRAMES = "worthit-frame"
_LOCK = ".worthit-lock"
_SAVED = re.compile(r"([0-9a-f]{16}|data)\.jsonl")


@contextmanager
def one_question(folder: Path, say: Callable[[str], None]) -> Iterator[None]:
    """Wait until no other question is asked in the folder. A refused one leaves nothing behind."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another question in {folder} to be answered.")
        lock.acquire()
    try:
        yield
    finally:
        _delete_unread_frames(folder)
        lock.release()
        with suppress(OSError):
            if made and not any(path.name != _LOCK for path in folder.iterdir()):
                (folder / _LOCK).unlink(missing_ok=True)
                for path in made:
                    path.rmdir()


def save_frame(source: Source, columns: Iterable[str], folder: Path) -> Path:
    """Save these columns of a DataFrame for a study to read, named by the hash of their cells."""
    [blocks], names = source.openers(print), list(dict.fromkeys(columns))
    content = "".join(
        json.dumps(dict(zip(names, row, strict=True)), default=str) + "\n"
        for block in blocks()
        for row in zip(*map(block.cells, names), strict=True)
    ).encode()
    path = folder / FRAMES / f"{hashlib.sha256(content).hexdigest()[:16]}.jsonl"
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path


def _delete_unread_frames(folder: Path) -> None:
    with suppress(OSError):
        studies = b"".join(path.read_bytes() for path in folder.glob("*.toml"))
        for path in (folder / FRAMES).iterdir():
            if _SAVED.fullmatch(path.name) and path.name.encode() not in studies:
                path.unlink()
        (folder / FRAMES).rmdir()
