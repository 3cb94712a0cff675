"""The folder of an answer: its lock, its study, and the files that this reads."""

import hashlib
import itertools
import json
import multiprocessing
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from worthit.drafting.document import StudyFile
from worthit.drafting.options import listed
from worthit.files.blocks import folded
from worthit.files.columns import id_column
from worthit.files.rows import Source
from worthit.files.sources import find_columns
from worthit.replay.study import Study
from worthit.store.files import replacing
from worthit.study.errors import InputError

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
        if getattr(multiprocessing.current_process(), "_inheriting", False):
            # A worker that runs its parent's script again would wait for that parent for ever.
            raise InputError(
                'With `workers`, a script needs `if __name__ == "__main__":`.'
            ) from None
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


def study_about(data: Any, path: Path) -> StudyFile | None:
    """Open the study at `path` if it reads this file, or a saved DataFrame in place of this one."""
    if not path.exists():
        return None
    study = Study.load(path)
    for at, task in enumerate(study.tasks if study.models else ()):
        files = task.file or ()
        if not isinstance(data, Path):
            reads = any(map(_is_saved, files))
        elif (asked := _files(data)) and not any(map(_files, files)):  # the folder has moved
            reads = data.name in [file.name for file in files]
        else:
            reads = not asked or any(asked & _files(file) for file in files)
        if reads:
            return StudyFile(path.read_bytes().decode("utf-8-sig"), path, at)
    return None


def point_at(file: StudyFile, data: Any) -> None:
    """Have the task read `data`, unless it names that already. Mend paths that a move broke."""
    folder, names = file.path.parent, _listed(file)
    if not isinstance(data, Path):
        file.put("task.file", file.get("task.file") or f"{FRAMES}/data.jsonl")
        return
    places = [(folder / name).expanduser().resolve() for name in names]
    if data.resolve() in places:
        return
    old = next((place for place in places if place.name == data.name and not _files(place)), None)

    def moved(name: str) -> str:
        there = data.parent / os.path.relpath((folder / name).resolve(), old.parent if old else ".")
        return near(there, folder) if old and (there.exists() or _files(there)) else name

    names = list(map(moved, names)) if old else [near(data, folder)]
    file.put("task.file", names if len(names) > 1 else names[0])
    for at, model in enumerate(file.get("models")):
        for key in model.keys() & {"source", "folder"}:
            file.put(f"models.{at}.{key}", moved(model[key]))


def save_frame(file: StudyFile, source: Source) -> None:
    """Save the columns that a study reads of a DataFrame, under the hash of their cells."""
    [blocks], lines = source.openers(print), []
    for block in blocks():
        found = find_columns(source, block, blocks)
        optional = set(map(folded, source.optional))
        found |= {f"extra:{name}": name for name in block.names if folded(name) in optional}
        if name := id_column(block.names):  # by which repeated rows count once
            found["id"] = name
        cells = {source.named().get(use, name): block.cells(name) for use, name in found.items()}
        rows = (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))
        lines += [json.dumps(row, default=_plain) for row in rows]
    content = "\n".join([*lines, ""]).encode()
    saved = f"{FRAMES}/{hashlib.sha256(content).hexdigest()[:16]}.jsonl"
    with replacing(file.path.parent / saved) as draft:
        draft.write_bytes(content)
    names = [saved if _is_saved(Path(name)) else name for name in _listed(file)]
    file.put("task.file", names if len(names) > 1 else saved)


def _plain(cell: Any) -> Any:
    """Return what JSON can hold of a cell: a list for a set or an array, and otherwise text."""
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    return cell.tolist() if isinstance(cell, np.ndarray) else str(cell)


def write_study(text: str, path: Path, afresh: bool) -> Path | None:
    """Write a study. If it starts `afresh`, keep the old one under a new name, and return that."""
    old, kept = path.read_bytes() if path.exists() else None, None
    if old == text.encode():
        return None
    if old is not None and afresh:
        names = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(1))
        kept = next(name for name in names if not name.exists() or name.read_bytes() == old)
        shutil.copy(path, kept)
    with replacing(path.resolve()) as draft:
        draft.write_bytes(text.encode())
    return kept


def near(path: Path, folder: Path) -> str:
    """Name a path from the study's folder where the two are near, so they can move together."""
    path, folder = path.resolve(), folder.resolve()
    for steps, parent in enumerate([folder, *folder.parents[:1]]):
        if path.is_relative_to(parent):
            return Path(*[".."] * steps, path.relative_to(parent)).as_posix()
    return str(path)


def _listed(file: StudyFile) -> list[str]:
    return listed(file.get("task.file") or ())


def _files(pattern: Path) -> set[Path]:
    try:
        return {path.resolve() for path in Source((pattern,)).paths()}
    except InputError:
        return set()


def _is_saved(path: Path) -> bool:
    return path.parent.name == FRAMES and bool(_SAVED.fullmatch(path.name))


def _delete_unread_frames(folder: Path) -> None:
    with suppress(OSError):
        studies = b"".join(path.read_bytes() for path in folder.glob("*.toml"))
        for path in (folder / FRAMES).iterdir():
            if _is_saved(path) and path.name.encode() not in studies:
                path.unlink()
        (folder / FRAMES).rmdir()
