"""The store's folder: finished results, attempts, and notes about models.

store.json              the format's version
results/KEY/            record.json and the job's files; appears by one rename
attempts/KEY/ID.json    each attempt at a job, with its energy
models/                 the revision that each source resolved to, and what that model is
weights/                fine-tuned weights, under a disk budget
state/KEY/              where a long job stood when it last saved
cache/                  tokens and corpora; safe to delete
damaged/                results that failed their checksum, moved aside
runs/, locks/           what runs in progress hold
"""

import errno
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from worthit.store.files import checksum, flush, key_of, read_sealed, replacing, write_sealed
from worthit.study.errors import InputError

SCHEMA = 1


@dataclass(frozen=True)
class Record:
    """A finished job: its plain outputs, and the folder that holds its files."""

    folder: Path
    outputs: dict[str, Any]
    checksums: dict[str, str]
    attempt: str


class Store:
    """Opening a store writes nothing. One of a newer format is refused."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.damaged: set[str] = set()
        self._verified: dict[str, Record] = {}
        self._marker = self.root / "store.json"
        if self._marker.exists():
            self._check_version()

    def _check_version(self) -> None:
        try:
            version = int(json.loads(self._marker.read_bytes())["schema"])
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{self._marker} is damaged. Delete that one file: each result names its own "
                "format, so nothing is lost."
            ) from None
        self._refuse_newer(version)

    def _refuse_newer(self, version: int) -> None:
        if version > SCHEMA:
            raise InputError(
                f"The store {self.root} was written by a newer worthit (format {version}; this one "
                f"reads up to {SCHEMA}). Upgrade worthit, or name another folder with --store."
            )

    def create(self) -> None:
        if not self._marker.exists():
            with replacing(self._marker) as draft:
                draft.write_text(json.dumps({"schema": SCHEMA}), encoding="utf-8")

    def _read(self, path: Path) -> dict[str, Any] | None:
        value = read_sealed(path)
        if value is not None:
            self._refuse_newer(value.pop("schema"))
        return value

    def _write(self, path: Path, value: dict[str, Any]) -> None:
        self.create()
        write_sealed(path, {"schema": SCHEMA, **value})

    def folder(self, key: str) -> Path:
        return self.root / "results" / key

    def claimed(self, key: str) -> Record | None:
        """Return what a result says of itself, without checking its files."""
        stored = self._read(self.folder(key) / "record.json")
        if stored is None or stored["key"] != key:
            return None
        return Record(self.folder(key), stored["outputs"], stored["checksums"], stored["attempt"])

    def result(self, key: str) -> Record | None:
        """Return a whole result. A damaged one counts as absent, and is noted in `damaged`."""
        if key not in self._verified and self.folder(key).exists():
            record = self.claimed(key)
            if record is not None and record.checksums == _checksums(record.folder):
                self._verified[key] = record
            else:
                self.damaged.add(key)
        return self._verified.get(key)

    def commit(
        self, key: str, draft: Path, job: dict[str, Any], outputs: dict[str, Any], attempt: str
    ) -> None:
        """Make the folder `draft` the result of `key`. The caller holds the key's lock."""
        record = {"key": key, "job": job, "outputs": outputs, "attempt": attempt}
        self._write(draft / "record.json", {**record, "checksums": _checksums(draft)})
        for path in draft.rglob("*"):
            if path.is_file():
                flush(path)
        if self.folder(key).exists():
            aside = self.root / "damaged" / f"{key}-{uuid.uuid4().hex[:8]}"
            aside.parent.mkdir(exist_ok=True)
            self.folder(key).rename(aside)
        self.folder(key).parent.mkdir(exist_ok=True)
        draft.rename(self.folder(key))

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """Hold a lock that the system frees when its holder dies, or raise filelock's `Timeout`."""
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        # filelock's fallback is a marker file, which would outlive a holder on another machine.
        lock = FileLock(self.root / "locks" / key, blocking=False, fallback_to_soft=False)
        try:
            held = lock.acquire()
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            raise InputError(
                f"The store {self.root} is on a file system that cannot lock files. Name a folder "
                "elsewhere with --store, or have the file system mounted with `flock`."
            ) from None
        with held:
            yield

    def state(self, key: str) -> Path:
        return self.root / "state" / key

    def drop_state(self, key: str) -> None:
        shutil.rmtree(self.state(key), ignore_errors=True)

    def cache(self, name: str) -> Path:
        self.create()
        folder = self.root / "cache" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def write_attempt(self, key: str, name: str, attempt: dict[str, Any]) -> None:
        self._write(self.root / "attempts" / key / f"{name}.json", attempt)

    def attempts(self, key: str) -> list[dict[str, Any] | None]:
        """List every attempt at a job, oldest first. A damaged one is None."""
        return [self._read(p) for p in sorted((self.root / "attempts" / key).glob("[!.]*.json"))]

    def recall(self, *subject: object) -> dict[str, Any] | None:
        return self._read(self.root / "models" / f"{key_of(subject)}.json")

    def remember(self, value: dict[str, Any], *subject: object) -> None:
        self._write(self.root / "models" / f"{key_of(subject)}.json", value)


def _checksums(folder: Path) -> dict[str, str]:
    # Hidden files are what file managers leave behind, not damage.
    files = [p for p in folder.rglob("[!.]*") if p.is_file() and p.name != "record.json"]
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}
