"""Every model of a study, and the lineages that they form through time."""

from collections.abc import Iterator
from dataclasses import dataclass

from worthit.jobs.job import Checkpoint
from worthit.learners.entry import ModelEntry
from worthit.learners.learner import Traits
from worthit.replay.sources import Origin
from worthit.study.periods import Period, Unit


@dataclass(frozen=True, eq=False)
class Model:
    """A model of the study file, or a checkpoint of one of its chains."""

    name: str
    entry: ModelEntry  # for a chain's checkpoint, that of the chain's base
    parent: "Model | None"
    until: Period | None
    origin: Origin | None  # None for a model that only has imported scores
    checkpoint: Checkpoint | None

    def ancestry(self) -> Iterator["Model"]:
        model: Model | None = self
        while model is not None:
            yield model
            model = model.parent

    @property
    def traits(self) -> Traits:
        return self.entry.traits

    @property
    def root(self) -> "Model":
        return list(self.ancestry())[-1]

    @property
    def round(self) -> str | None:
        """The key of the job that made it, if a chain did."""
        return self.checkpoint.round if self.checkpoint else None

    def seen(self, unit: Unit) -> Period | None:
        """The last period of text that it or an ancestor is known to have seen."""
        return max((m.until.last(unit) for m in self.ancestry() if m.until), default=None)

    def can_serve(self, period: Period | None) -> bool:
        """Whether it could have existed before `period`."""
        seen = self.seen(period.unit) if period else None
        return period is None or seen is None or seen < period


@dataclass(frozen=True)
class Lineage:
    name: str
    models: tuple[Model, ...]  # oldest first, each with an `until`
    control_of: str | None = None

    def at(self, period: Period) -> Model | None:
        """The newest checkpoint that has seen nothing after `period`."""
        known = [m for m in self.models if m.can_serve(period + 1)]
        return known[-1] if known else None


@dataclass(frozen=True)
class Catalogue:
    """Every model and lineage of a study, by name."""

    baseline: Model
    models: dict[str, Model]
    lineages: dict[str, Lineage]

    @property
    def outside_lineages(self) -> list[Model]:
        inside = {model for lineage in self.lineages.values() for model in lineage.models}
        return [model for model in self.models.values() if model not in inside]


def models_of(listed: list[ModelEntry], origins: dict[str, Origin]) -> dict[str, Model]:
    by_name = {entry.name: entry for entry in listed}
    built: dict[str, Model] = {}

    def build(entry: ModelEntry) -> Model:
        if entry.name not in built:
            parent = build(by_name[entry.parent]) if entry.parent else None
            origin, checkpoint = origins.get(entry.name), None
            if origin is not None:
                revision = origin.revision or f"unknown {entry.source}"
                checkpoint = Checkpoint(
                    revision,
                    None,
                    origin.parameters or 1,
                    bool(origin.correction),
                    origin.causal_lm,
                    origin.onnx,
                )
            built[entry.name] = Model(entry.name, entry, parent, entry.until, origin, checkpoint)
        return built[entry.name]

    return {entry.name: build(entry) for entry in listed}


def ready_lineages(models: list[Model]) -> tuple[list[Lineage], list[str]]:
    """Lineages that someone else trained, each named after its root, and warnings.

    Where one branches, the longest branch has the root's name and the others `root/tip`.
    """
    parents = {model.parent for model in models}
    tips = [model for model in models if model.parent and model not in parents]
    lineages: dict[str, Lineage] = {}
    for tip in sorted(tips, key=lambda model: -len(list(model.ancestry()))):
        name = f"{tip.root.name}/{tip.name}" if tip.root.name in lineages else tip.root.name
        dated = tuple(model for model in reversed(list(tip.ancestry())) if model.until)
        if dated:
            lineages[name] = Lineage(name, dated)
    warnings = [
        f"Model {model.name} has a parent but no `until`, so it has no place in time: it enters "
        "no trend and no `continuous` option."
        for model in models
        if model.parent and model.until is None
    ]
    return list(lineages.values()), warnings
