"""A study's model sources, pinned to revisions that the store remembers.

Once a store knows a model, planning and reporting need neither its files nor torch, and a new
commit on the Hub does not make the finished jobs look undone.
"""

import logging
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from worthit.engine import extra, quantized
from worthit.engine.hub import Located, cached_folder, locate, modules_of, with_layers
from worthit.engine.model_files import correction, head_labels, is_onnx
from worthit.engine.usage import Habits, Modules
from worthit.learners.conventions import Conventions
from worthit.learners.entry import ModelEntry
from worthit.learners.linear import MAX_LENGTH
from worthit.store.store import Store
from worthit.study.errors import InputError

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    entry: ModelEntry
    base: Path
    revision: str | None  # None: never seen, and this command may not download it
    parameters: int | None = None
    masked_lm: bool = True
    tokenizer: str | None = None
    onnx: bool = False
    folder: Path | None = None
    head: list[str] | None = None  # the classes of a fine-tuned classifier; None if unknown
    correction: str | None = None  # see `engine.model_files.correction`
    conventions: Conventions = field(default_factory=Conventions)
    causal_lm: bool = False

    @property
    def language_model(self) -> bool:
        """Whether it has a head that predicts tokens, as a chain and a perplexity need."""
        return self.masked_lm or self.causal_lm

    def files(self) -> Path:
        """The model's folder, downloaded if need be."""
        return with_layers(str(self.entry.source), self.located(), self.conventions.modules.usage)

    def located(self) -> Located:
        if self.folder and self.revision:
            return Located(self.folder, self.revision)
        return _locate(self.entry, self.revision, self.base)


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
    is_new = may_load and not store.recall("source", entry.source, entry.revision)
    if is_new and not entry.traits.stand_in:  # before its download
        extra.require(f"The model {entry.name!r} (learner {entry.traits.name})")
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
        store.remember(facts := _facts(entry, origin.files()), "model", origin.revision)
    origin = replace(origin, **facts or {})
    if origin.onnx and not entry.traits.stand_in:
        raise InputError(
            f"model {entry.name!r}: {entry.source} has only ONNX weights, which serve only as the "
            "encoder of the learner linear. Name the model that it was converted from."
        )
    if head is not None:
        origin = replace(origin, head=head["head"], correction=head["correction"])
    if not entry.traits.tuned:
        origin = replace(origin, conventions=_conventions(origin, store, may_load))
    return origin


def _facts(entry: ModelEntry, folder: Path) -> dict[str, Any]:
    """Open a model, and return the fields of `Origin` that this tells."""
    try:
        if is_onnx(folder):
            quantized.open_encoder(folder, entry.max_length or MAX_LENGTH)
            return {"masked_lm": False, "onnx": True}
        extra.require(str(entry.source))
        from worthit.engine.models import describe

        return asdict(describe(folder))
    except InputError as error:
        raise InputError(f"model {entry.name!r}: {error}") from None


def _conventions(origin: Origin, store: Store, may_load: bool) -> Conventions:
    """Return how the model's own library runs it, from the store's notes or else from its files."""
    habits, modules = (store.recall(note, origin.revision) for note in ("habits", "modules"))
    source, located = str(origin.entry.source), None
    if origin.folder or (may_load and not ((habits or origin.onnx) and modules)):
        # A finished study needs no model, and one that has jobs to run will say what it lacks.
        with suppress(InputError):
            located = origin.located()
    if located and may_load and habits is None and not origin.onnx and extra.is_installed():
        from worthit.engine.vocabulary import habits_of

        store.remember(habits := habits_of(located.folder).model_dump(), "habits", origin.revision)
    # A folder's revision does not cover its modules, so they are read each time.
    if located and modules is None:
        found, sure = modules_of(source, located)
        modules = found.model_dump()
        if sure and not located.is_local:
            store.remember(modules, "modules", origin.revision)
        elif not (sure or origin.entry.traits.ready_made):
            _log.warning(
                "The Hub did not say how %s pools its tokens, so their mean is taken. "
                "`worthit fetch` settles that on a machine that reaches the Hub.",
                source,
            )
    return Conventions(Habits(**habits) if habits else None, Modules(**modules or {}))
