"""Fine-tuned weights: a cache under a disk budget, since they can be trained again."""

from contextlib import suppress
from pathlib import Path

from worthit.store.files import checksum
from worthit.store.runs import pinned
from worthit.store.store import Store


def put(store: Store, key: str, file: Path) -> str:
    """Move weights into the cache, named by their checksum, which is returned."""
    digest = checksum(file)
    (store.root / "weights").mkdir(exist_ok=True)
    if older := path(store, key):  # of an attempt that died before its result was stored
        older.unlink()
    file.replace(store.root / "weights" / f"{key}-{digest}.safetensors")
    return digest


def path(store: Store, key: str) -> Path | None:
    return next((store.root / "weights").glob(f"{key}-*.safetensors"), None)


def whole(store: Store, key: str) -> bool:
    """Tell whether a classifier's weights are cached and undamaged. Damaged ones are dropped."""
    with suppress(FileNotFoundError):
        while file := path(store, key):
            if file.stem == f"{key}-{checksum(file)}":
                return True
            store.damaged.add(key)
            file.unlink()
    return False


def trim(store: Store, budget_bytes: float) -> None:
    """Drop the oldest weights that no pending job needs, until the rest fit the budget."""
    files = []
    for file in (store.root / "weights").glob("*.safetensors"):
        with suppress(FileNotFoundError):  # another run may be trimming too
            status = file.stat()
            files.append((status.st_mtime, status.st_size, file))
    excess = sum(size for _, size, _ in files) - budget_bytes
    needed = pinned(store) if excess > 0 else set()
    for _, size, file in sorted(files):
        if excess > 0 and file.stem.partition("-")[0] not in needed:
            file.unlink(missing_ok=True)
            excess -= size
