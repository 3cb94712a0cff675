"""A study's model sources, pinned to revisions that the store remembers.

Once a store knows a model, planning and reporting need neither its files nor torch, and a new
commit on the Hub does not make the finished jobs look undone.
"""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from worthit.engine.hub import Located, cached_folder, locate
from worthit.engine.model_files import correction, head_labels
from worthit.learners.entry import ModelEntry
from worthit.store.store import Store
from worthit.study.errors import InputError


@dataclass(frozen=True)
class Origin:
    entry: ModelEntry
    base: Path
    revision: str | None  # None: never seen, and this command may not download it
    parameters: int | None = None
    masked_lm: bool = True
    tokenizer: str | None = None
    folder: Path | None = None
    head: list[str] | None = None  # the classes of a fine-tuned classifier; None if unknown
    correction: str | None = None  # see `engine.model_files.correction`

    def files(self) -> Path:
        """The model's folder, downloaded if need be."""
        return self.folder or _locate(self.entry, self.revision, self.base).folder


def _locate(entry: ModelEntry, revision: str | None, base: Path) -> Located:
    try:
        return locate(str(entry.source), revision, base)
    except InputError as error:
        raise InputError(f"model {entry.name!r}: {error}") from None


def pin(entry: ModelEntry, base: Path, store: Store, may_load: bool) -> Origin:
    """The model's revision: a folder's content as it is now, or the Hub commit first seen."""
    subject = ("source", entry.source, entry.revision)
    pinned = store.recall(*subject)
    is_folder = (base / os.path.expanduser(str(entry.source))).is_dir()
    if not is_folder and (pinned or not may_load):
        return Origin(entry, base, pinned["revision"] if pinned else None)
    located = _locate(entry, entry.revision, base)
    if may_load and pinned != {"revision": located.revision}:
        store.remember({"revision": located.revision}, *subject)
    return Origin(entry, base, located.revision, folder=located.folder)


def resolve(entry: ModelEntry, base: Path, store: Store, may_load: bool) -> Origin:
    """The pinned model, with what only opening it can tell."""
    origin = pin(entry, base, store, may_load)
    facts = store.recall("model", origin.revision)
    head = store.recall("head", origin.revision)
    if head is None and may_load:
        # A finished study needs neither the network nor its models, so it makes do without this.
        needed = facts is None or entry.traits.ready_made
        at_hand = origin.folder or cached_folder(str(entry.source), origin.revision)
        if folder := origin.files() if needed else at_hand:
            head = {"head": head_labels(folder), "correction": correction(folder)}
            store.remember(head, "head", origin.revision)
    if facts is None and may_load:
        from worthit.engine.models import describe

        folder = origin.files()
        try:
            found = describe(folder)
        except InputError as error:
            raise InputError(f"model {entry.name!r}: {error}") from None
        facts = asdict(found)
        store.remember(facts, "model", origin.revision)
    if head is not None:
        origin = replace(origin, head=head["head"], correction=head["correction"])
    return replace(origin, **facts or {})
