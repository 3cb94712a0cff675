"""The names of the options that a decision weighs."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from worthit.study.errors import InputError, suggestion

Kind = Literal[
    "keep", "recalibrate", "self-label", "fresh-labels", "adapt-once", "continuous", "switch"
]
Fresh = int | Literal["all"]

_COUNT = r"(?P<fresh>all|[1-9][0-9]*)"
_FORMS: dict[Kind, str] = {
    "keep": "keep",
    "recalibrate": "recalibrate",
    "self-label": "self-label",
    "fresh-labels": rf"fresh-labels:{_COUNT}",
    "adapt-once": r"adapt-once:(?P<subject>.+)",
    "continuous": rf"continuous:(?P<subject>.+?)(?:\+fresh-labels:{_COUNT})?",
    "switch": r"switch:(?P<subject>.+)",
}
_EXAMPLES = (
    "keep",
    "recalibrate",
    "self-label",
    "fresh-labels:200",
    "fresh-labels:all",
    "adapt-once:CHAIN",
    "continuous:CHAIN",
    "continuous:CHAIN+fresh-labels:200",
    "switch:MODEL",
)


@dataclass(frozen=True)
class Option:
    kind: Kind
    subject: str | None = None  # a chain or a model
    fresh: Fresh | None = None  # new labels from each period

    @classmethod
    def parse(cls, name: str) -> Self:
        for kind, form in _FORMS.items():
            if match := re.fullmatch(form, name.strip()):
                parts = match.groupdict()
                count = parts.get("fresh")
                fresh: Fresh | None = "all" if count == "all" else int(count) if count else None
                return cls(kind, parts.get("subject"), fresh)
        raise InputError(f"{name!r} is not an option. {suggestion(name, _EXAMPLES)}")

    def __str__(self) -> str:
        if self.kind == "fresh-labels":
            return f"fresh-labels:{self.fresh}"
        name = self.kind if self.subject is None else f"{self.kind}:{self.subject}"
        return name if self.fresh is None else f"{name}+fresh-labels:{self.fresh}"


KEEP = Option("keep")
