"""The other columns that a guessed role could be in, so that no choice is silent."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from worthit.files import columns
from worthit.files.blocks import Block, as_string, folded, leaves, parsed, position, unwrapped
from worthit.study.words import quoted

# Where a tool keeps the user's own fields, as opposed to those of a user or a quoted post.
_OWN = {"", "data", "tweet", "fields", "meta", "metadata", "_source", "source"}
_LABEL_KEYS = {"name", "label", "labels", "choices", "category", "tag", "class", "value"}
_LABEL_WORDS = {"label", "labels", "class", "category", "gold", "true", "truth", "actual"}
_DATE_WORDS = {"date", "time", "timestamp", "datetime", "at", "on", "utc", "ts", "created"}
_OTHERS_DATES = {"user", "author", "owner", "account", "birth", "dob", "joined"}
# Label Studio's and Prodigy's own columns, and the dates that they stamp on a task.
_TOOLS = {"annotations", "annotation_id", "annotator", "lead_time", "_input_hash", "_task_hash"}
_STAMPS = {"created_at", "updated_at", "_timestamp"}
_MOST_CLASSES = 2000
_MOST = 300  # columns to look at


@dataclass(frozen=True)
class Objection:
    """A reason to distrust how a file was read. A grave one stops the reading."""

    message: str
    grave: bool = False  # the guess is more likely wrong than right


def _flag(role: str, name: str) -> str:
    return f"`{role}` (as in --{role} {shlex.quote(name)})"


def guessed(origin: str, role: str, taken: str, others: Sequence[str], why: str = "") -> str:
    """Say which column was taken for a role, why that may be wrong, and how to choose."""
    message = f"{origin}: the {role} was guessed to be {taken!r}{f', which {why}' * bool(why)}."
    if not others:
        return f"{message} If it is right, name it with {_flag(role, taken)}."
    joins = " Repeat --text to join several." if role == "text" else ""
    choice = f"To choose, set {_flag(role, others[0])}.{joins}"
    return f"{message} It could also be {quoted(others, 6, 'or')}. {choice}"


def _is_nested(cell: object) -> bool:
    cell = unwrapped(parsed(cell) if str(cell)[:2] == "[{" else cell)
    return isinstance(cell[0] if isinstance(cell, list) else cell, dict)


def _bare(name: str) -> str:
    """Return a name without MongoDB's wrappers."""
    return name.partition(".$")[0]


class Rivals:
    """The columns that could play each role, judged on a sample of a file's first block."""

    def __init__(self, block: Block, found: Mapping[str, str], free: Sequence[str]) -> None:
        self._block, self._found, self._free = block, found, set(free)

    def _sample(self, name: str) -> list[object]:
        return columns.sampled(self._block.glimpse(name))

    def values(self, name: str) -> list[str]:
        return list(filter(None, (as_string(unwrapped(c)) for c in self._sample(name))))

    def _names(self) -> Iterator[str]:
        own = _OWN | {self._found.get("text", "").rpartition(".")[0]}
        taken = set(map(_bare, self._found.values()))
        for name, address in zip(self._block.names[:_MOST], self._block.addresses(), strict=False):
            if name not in self._free or _bare(address) in taken:
                continue
            parent, _, key = _bare(name).rpartition(".")
            if parent in own or key in _LABEL_KEYS or " " in name:
                yield address
                lists = (cell for cell in self._sample(address) if isinstance(cell, list) and cell)
                for path in leaves(address, next(lists, None)):
                    if path != address and path.rpartition(".")[2] in _LABEL_KEYS:
                        yield path

    @cached_property
    def _samples(self) -> dict[str, list[str]]:
        samples: dict[str, tuple[str, list[str]]] = {}
        for name in self._names():
            if values := self.values(name):
                samples.setdefault(_bare(name), (name, values))
        return dict(samples.values())

    def _could_be(self, role: str, address: str, values: list[str]) -> bool:
        name = self._block.name_of(address)
        words, usual = columns.words(name), columns.is_usual(role, name)
        if role == "date":
            named = bool(_DATE_WORDS & words) and columns.are_dates(values)
            return (named or columns.fits(role, name, values)) and not _OTHERS_DATES & words
        if columns.fits("date", name, values):
            return False
        if role == "text":
            return columns.fits(role, name, values) or (usual and any(" " in v for v in values))
        if usual or _LABEL_WORDS & words:
            return 1 < len(set(values)) < len(values)
        # Beside a column called `label`, being few in kind is no claim.
        plain = folded(taken := self._found.get("label", "")) == "label"
        key = name.rpartition(".")[2]
        if plain or columns.is_bookkeeping(name):
            return False
        if (few := columns.fits(role, key, values)) or columns.is_usual(role, taken):
            return few
        # Many classes show only in more rows. Numbers are more often amounts or ids.
        cells = list(filter(None, map(as_string, self._block.glimpse(address))))
        named = bool(columns.CATEGORIES & words) or any(map(str.isalpha, "".join(values[:20])))
        return named and columns.fits(role, key, cells, _MOST_CLASSES)

    def named(self, role: str) -> list[str]:
        """List the columns that have a usual name for the role, and hold no objects."""
        pairs = zip(self._block.names, self._block.addresses(), strict=True)
        usual = [a for n, a in pairs if n in self._free and columns.tier(role, n) is not None]
        return [a for a in usual if not any(map(_is_nested, self._sample(a)))]

    def phrases(self) -> list[str]:
        """List the columns of varied phrases, which may be too short to pass for texts."""
        return [
            name
            for name, values in self._samples.items()
            if 2 * sum(" " in value or not value.isascii() for value in values) > len(values)
            and len(set(values)) > min(50, len(values) / 3)
        ]

    def of(self, role: str) -> list[str]:
        """List the columns whose values suit a role, the likeliest first."""
        names = [n for n, values in self._samples.items() if self._could_be(role, n, values)]
        return sorted(names, key=lambda name: self.is_unlikely(role, name))

    def is_unlikely(self, role: str, address: str) -> bool:
        if role == "date" and address in _STAMPS and _TOOLS.intersection(self._block.names):
            return True
        return columns.is_unlikely(role, self._block.name_of(address), self.values(address))

    def hint(self, role: str) -> str:
        """Offer the candidates for a role that has no column in a sentence, if there are any."""
        others = self.of(role)
        return (
            f"It could be {quoted(others, 6, 'or')}: set {_flag(role, others[0])}."
            if others
            else ""
        )

    def doubt(self, role: str) -> Objection | None:
        """Return any objection to the guess for a role that the user did not name."""
        origin, taken = self._block.origin, self._found.get(role)
        if taken is None:
            hint = self.hint(role)
            return (
                Objection(f"{origin}: no column was taken as the {role}. {hint}") if hint else None
            )
        others, why, grave = self.of(role), "", False
        if role == "text":
            filled = len(self.values(taken))
            if any(filled < 0.6 * len(self._samples[other]) for other in others):
                others.sort(key=lambda other: -len(self._samples[other]))
                why, grave = "is empty in many rows", True
        elif self.is_unlikely(role, taken):
            why = "looks like the date of an update, annotation or export, and not of the text"
            why = why if role == "date" else "does not look like one"
            grave = bool(others) and not self.is_unlikely(role, others[0])
        return (
            Objection(guessed(origin, role, taken, others, why), grave) if why or others else None
        )

    def lost_row(self, named: Sequence[str]) -> Objection | None:
        """Object if columns are named by position, and the header is really the first row."""
        block = self._block
        if block.fixed and any(map(position, named)):
            for name, address in zip(block.names[:_MOST], block.addresses(), strict=False):
                if columns.is_value(name, self.values(address)):
                    return Objection(columns.no_header(block), grave=True)
        return None
