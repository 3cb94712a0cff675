"""A study's model sources, pinned to revisions that the store remembers.

Once a store knows a model, planning and reporting need neither its files nor torch, and a new
commit on the Hub does not make the finished jobs look undone.
"""

from dataclasses import dataclass
from pathlib import Path

from worthit.engine.hub import Located, locate
from worthit.store.store import Store
from worthit.study import entries
from worthit.study.errors import InputError


@dataclass(frozen=True)
class Origin:
    entry: entries.Model
    base: Path
    revision: str | None  # None: never seen, and this command may not download it
    parameters: int | None = None
    masked_lm: bool = True
    tokenizer: str | None = None
    folder: Path | None = None

    def files(self) -> Path:
        """The model's folder, downloaded if need be."""
        return self.folder or _locate(self.entry, self.revision, self.base).folder


def _locate(entry: entries.Model, revision: str | None, base: Path) -> Located:
    try:
        return locate(str(entry.source), revision, base)
    except InputError as error:
        raise InputError(f"model {entry.name!r}: {error}") from None


def resolve(entry: entries.Model, base: Path, store: Store, may_load: bool) -> Origin:
    subject = ("source", entry.source, entry.revision)
    pinned = store.recall(*subject)
    is_folder = (base / Path(str(entry.source)).expanduser()).is_dir()
    origin = Origin(entry, base, pinned["revision"] if pinned else None)
    if is_folder or (pinned is None and may_load):
        located = _locate(entry, entry.revision, base)
        origin = Origin(entry, base, located.revision, folder=located.folder)

    facts = store.recall("model", origin.revision)
    if facts is None:
        if not may_load:
            return origin
        from worthit.engine.models import describe

        try:
            found = describe(origin.files())
        except InputError as error:
            raise InputError(f"model {entry.name!r}: {error}") from None
        facts = {name: getattr(found, name) for name in ("parameters", "masked_lm", "tokenizer")}
        store.remember(facts, "model", origin.revision)
    if may_load and pinned != {"revision": origin.revision}:
        store.remember({"revision": origin.revision}, *subject)
    return Origin(entry, base, origin.revision, **facts, folder=origin.folder)
