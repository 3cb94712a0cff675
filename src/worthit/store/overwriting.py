"""The rule for outputs: worthit replaces only what it wrote, and what has not changed since.

A hidden record beside each output holds its checksum. So the record moves with the folder, no glob
reads it as data, and commands that write to one folder at once do not share it.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from worthit.store import files
from worthit.study.errors import InputError


def fingerprint(path: Path) -> str:
    """Return the checksum of a file, or of everything in a folder."""
    if not path.is_dir():
        return files.checksum(path)
    return files.key_of({each.name: fingerprint(each) for each in path.iterdir()})


def check_replaceable(path: Path, ours: Collection[str], force: bool) -> None:
    """Refuse to replace a file unless it is empty, its fingerprint is `ours`, or it is forced."""
    if not path.exists():
        return
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise InputError(f"{path} is {kind}, where a file is to be written. Name another --out.")
    if not (force or path.stat().st_size == 0 or (ours and fingerprint(path) in ours)):
        cause = "has changed since worthit wrote it" if ours else "exists, and may be your own"
        raise InputError(f"{path} {cause}. Name another --out, or add --force to replace it.")


def spare_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that the command also reads, under whatever name, forced or not."""
    if existing := [out for out in outputs if out.exists()]:
        for path in filter(Path.exists, inputs):
            for out in filter(path.samefile, existing):
                raise InputError(f"{out} is an input, which is never replaced. Name another --out.")


def record_of(out: Path) -> Path:
    """Return the place of an output's record. A link's is beside the file that it leads to."""
    target = _target(out)
    name = target.name if len(os.fsencode(target.name)) < 200 else files.key_of(target.name)
    return target.with_name(f".{name}.worthit")


def is_unchanged(out: Path) -> bool:
    """Return whether worthit wrote this file or folder, and it is still as it was."""
    ours = _recorded(out)
    return bool(ours) and (out.is_file() or out.is_dir()) and fingerprint(out) in ours


def check_file(out: Path, force: bool) -> None:
    """Refuse a file that may not be written. Call it before any work."""
    check_replaceable(out, _recorded(out), force)
    files.check_writable(_target(out).parent, "--out")


def check_folder(out: Path) -> None:
    """Refuse a folder that may not be written. No flag makes worthit delete another's folder."""
    files.clear_drafts(out)
    free = not out.exists() or (out.is_dir() and not any(out.iterdir()))
    if not (free or (out.is_dir() and not _is_fixed(_target(out)) and is_unchanged(out))):
        raise InputError(f"{out} exists and is not empty. Name a new folder with --out.")
    files.check_writable(out, "--out")


@contextmanager
def writing_file(out: Path, force: bool) -> Iterator[Path]:
    """Yield a draft that becomes the file `out` if nothing goes wrong. A link is followed."""
    target = _target(out)
    # A missing folder is made last, so that a failure leaves none behind.
    with files.naming(out), files.scratch_folder(files.nearest(target.parent)) as scratch:
        yield (draft := scratch / out.name)
        files.flush(draft)
        check_file(out, force)  # it may have been edited meanwhile
        _record(out, draft)
        files.put_in_place(draft, target)


@contextmanager
def writing_folder(out: Path) -> Iterator[Path]:
    """Yield an empty draft that becomes the folder `out` if nothing goes wrong."""
    target = _target(out)
    fixed = _is_fixed(target)
    beside = target if fixed else files.nearest(target.parent)
    with files.naming(out), files.scratch_folder(beside) as scratch:
        (draft := scratch / "new").mkdir()
        yield draft
        if fixed:
            shutil.copytree(draft, target, dirs_exist_ok=True)
            return
        check_folder(out)
        _record(out, draft)
        if target.exists():
            shutil.copymode(target, draft)
            target.rename(scratch / "old")
        draft.rename(target)


def _is_fixed(folder: Path) -> bool:
    """Return whether a folder cannot be renamed, or a shell would be left in a deleted one."""
    movable = folder != Path.cwd() and os.access(folder.parent, os.W_OK)
    return folder.exists() and (os.path.ismount(folder) or not movable)


def _target(out: Path) -> Path:
    return Path(os.path.realpath(out))


def _recorded(out: Path) -> list[str]:
    return list((files.read_sealed(record_of(out)) or {}).get("checksums", ()))


def _record(out: Path, draft: Path) -> None:
    """Record the draft. The last checksum stays too, for a command killed before its rename."""
    files.write_sealed(record_of(out), {"checksums": [*_recorded(out)[-1:], fingerprint(draft)]})
