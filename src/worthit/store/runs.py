"""What a run in progress holds in the store: scratch space, and pins on weights."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from worthit.store.files import clear_drafts
from worthit.store.store import Store


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def going(self) -> bool:
        return (self.folder / "go").exists()

    @property
    def is_lost(self) -> bool:
        """Whether its store was deleted. A job that was running may have made the folder anew."""
        return not (self.folder / "pins").exists()

    def stop(self) -> None:
        """Ask the run's jobs to stop, wherever they are. Removing a file works on a full disk."""
        (self.folder / "go").unlink(missing_ok=True)

    def pin(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.folder / "pins" / key).touch()

    def unpin(self, key: str) -> None:
        (self.folder / "pins" / key).unlink(missing_ok=True)


def sweep(store: Store) -> None:
    """Clear away what killed runs left."""
    for folder in (store.root / "runs").glob("run-*"):
        with suppress(Timeout), store.lock(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
    for pattern in ("models", "cache/*", "state/*", "attempts/*"):
        for folder in store.root.glob(pattern):
            clear_drafts(folder)
    clear_drafts(store.root)


@contextmanager
def open_run(store: Store) -> Iterator[Run]:
    store.create()
    run = Run(store.root / "runs" / f"run-{uuid.uuid4().hex[:12]}")
    with store.lock(run.folder.name):
        try:
            (run.folder / "pins").mkdir(parents=True)
            (run.folder / "go").touch()
            yield run
        finally:
            shutil.rmtree(run.folder, ignore_errors=True)


def pinned(store: Store) -> set[str]:
    """Return the classifiers whose weights a pending job of any run needs."""
    return {path.name for path in (store.root / "runs").glob("*/pins/*")}
