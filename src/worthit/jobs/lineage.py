"""Every model of a study, and the lines that they form through time."""

from collections.abc import Iterator
from dataclasses import dataclass

from worthit.jobs.kinds import Checkpoint
from worthit.jobs.sources import Origin
from worthit.study import entries
from worthit.study.periods import Period, Unit


@dataclass(frozen=True, eq=False)
class Member:
    """A model of the study file, or a checkpoint of one of its chains."""

    name: str
    entry: entries.Model  # for a chain's checkpoint, that of the chain's base
    parent: "Member | None"
    until: Period | None
    origin: Origin | None  # None for a model that only has imported scores
    checkpoint: Checkpoint | None

    def ancestry(self) -> Iterator["Member"]:
        member: Member | None = self
        while member is not None:
            yield member
            member = member.parent

    @property
    def root(self) -> "Member":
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
class Line:
    name: str
    members: tuple[Member, ...]  # oldest first, each with an `until`
    control_of: str | None = None

    def at(self, period: Period) -> Member | None:
        """The newest checkpoint that has seen nothing after `period`."""
        known = [m for m in self.members if m.can_serve(period + 1)]
        return known[-1] if known else None


def members_of(models: list[entries.Model], origins: dict[str, Origin]) -> dict[str, Member]:
    by_name = {model.name: model for model in models}
    built: dict[str, Member] = {}

    def build(model: entries.Model) -> Member:
        if model.name not in built:
            origin = origins.get(model.name)
            built[model.name] = Member(
                model.name,
                model,
                build(by_name[model.parent]) if model.parent else None,
                model.until,
                origin,
                Checkpoint(origin.revision or f"unknown {model.source}") if origin else None,
            )
        return built[model.name]

    return {model.name: build(model) for model in models}


def ready_lines(members: list[Member]) -> tuple[list[Line], list[str]]:
    """Lineages that someone else trained, each named after its root, and warnings.

    Where one branches, the longest branch has the root's name and the others `root/tip`.
    """
    parents = {member.parent for member in members}
    tips = [member for member in members if member.parent and member not in parents]
    lines: dict[str, Line] = {}
    for tip in sorted(tips, key=lambda member: -len(list(member.ancestry()))):
        name = f"{tip.root.name}/{tip.name}" if tip.root.name in lines else tip.root.name
        dated = tuple(member for member in reversed(list(tip.ancestry())) if member.until)
        if dated:
            lines[name] = Line(name, dated)
    warnings = [
        f"Model {member.name} has a parent but no `until`, so it has no place in time: it enters "
        "no trend and no `continuous` option."
        for member in members
        if member.parent and member.until is None
    ]
    return list(lines.values()), warnings
