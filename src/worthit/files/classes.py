"""The labels of one source as they go by: their names, their counts and what is odd in them."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from worthit.files import limits
from worthit.files.blocks import Block, several_labels, shown
from worthit.files.labels import by_seniority, family, joined, spelling_warnings, unify
from worthit.files.rivals import Doubt
from worthit.study.errors import InputError

DATABASE_NULL = "\\N"  # as PostgreSQL, MySQL and Hive write it
# Any of these may be a real label, so none is dropped unasked.
PLACEHOLDERS = {"\\n", "null", "(null)", "<null>", "[null]", "nan", "na", "n/a", "#n/a", "<na>"}
PLACEHOLDERS |= {"nil", "undefined", "unlabelled", "unlabeled", "(blank)", "?", "[]", "{}"}


class Classes:
    def __init__(self, unlabelled: Sequence[str]) -> None:
        self.spellings: Counter[tuple[str, int | None]] = Counter()  # rows by label and month
        self._names: dict[str, set[str]] = {}  # that files gave to each number
        self._unlabelled = set(map(family, unlabelled))
        self._families: dict[str, str] = {}

    @property
    def renamed(self) -> dict[str, str]:
        """The name of each class number on which the files agree."""
        return {number: min(names) for number, names in self._names.items() if len(names) == 1}

    def read(self, cells: list[str], names: Sequence[str] | None) -> list[str | None]:
        """Cells as labels, or None. `names` are those that the file gives to its class numbers."""
        numbered = {"-1": "", **{str(n): name for n, name in enumerate(names)}} if names else {}
        labels: dict[str, str | None] = {}
        for cell in set(cells):
            label = numbered.get(cell, cell).strip()
            none = self._unlabelled and self._unlabelled & {family(cell), family(label)}
            labels[cell] = None if none else label or None
        return [labels[cell] for cell in cells]

    def count(
        self, block: Block, name: str, labels: list[str | None], months: list[int | None] | None
    ) -> None:
        present = {label for label in set(labels) if label is not None}
        if names := block.classes.get(name):
            for number, each in enumerate(names):
                self._names.setdefault(str(number), set()).add(each.strip())
            if stray := [each for each in present - set(map(str.strip, names)) if each.isdigit()]:
                raise InputError(
                    f"{block.origin}: {name!r} holds the class {min(stray)}, but the file names "
                    f"only {len(names)}. If it means no label, set `unlabelled` (--unlabelled)."
                )
        for label in present - self._families.keys():
            if len(label) > limits.LABEL_CHARACTERS:
                raise InputError(
                    f"{block.origin}: a label in {name!r} is longer than the limit of "
                    f"{limits.LABEL_CHARACTERS:,} characters. Name the right column with `label`."
                )
            self._families[label] = family(label)
        if len(set(self._families.values())) > limits.LABELS:
            if cell := joined(self._families):
                raise InputError(several_labels(block.origin, name, cell))
            raise InputError(
                f"{block.origin}: {name!r} has more than the limit of {limits.LABELS:,} different "
                "labels. Is it an id? Name the column of classes with `label` (--label)."
            )
        pairs = zip(labels, months or [None] * len(labels), strict=True)
        self.spellings.update((label, month) for label, month in pairs if label is not None)

    def _bare_numbers(self) -> set[str]:
        """Class numbers from files that lack the names which other files give."""
        return (self._families.keys() & self._names.keys()).difference(*self._names.values())

    def unified(self) -> dict[str, str]:
        """Each spelling's label."""
        labels, renamed = unify(by_seniority(self.spellings)), self.renamed
        bare = self._bare_numbers() & renamed.keys()
        return labels | {number: labels.get(renamed[number], renamed[number]) for number in bare}

    def correction(self, origin: str) -> str | None:
        """Why a study that ran on the class numbers repeats its jobs, if these have names."""
        if not self._names:
            return None
        differ = ", which differ between files" if len(self.renamed) < len(self._names) else ""
        return (
            f"{origin}: the labels are the class names in the file's metadata, and -1 is no label. "
            f"worthit used to read the class numbers{differ}, so jobs that ran on those are "
            "repeated."
        )

    def doubts(self, origin: str, name: str) -> Iterator[Doubt]:
        labels = self.unified()
        if cell := joined(labels):
            yield Doubt(several_labels(origin, name, cell), grave=True)
        if bare := sorted(self._bare_numbers() - self.renamed.keys()):
            yield Doubt(
                f"{origin}: the class number {bare[0]} has no name in some files, and different "
                "names in the others. Write the names into the column.",
                grave=True,
            )
        yield from map(Doubt, spelling_warnings(labels))
        kinds = set(labels.values())
        # Beside 0 and 1 alone, -1 is usually a sentiment.
        odd = {"-1"} if {"0", "1", "2"} <= kinds and "-2" not in kinds else set()
        for label in sorted(kinds.difference(*self._names.values())):
            if family(label) in PLACEHOLDERS | odd:
                yield Doubt(
                    f"{origin}: {name!r} holds {label}, which counts as a class. If it means no "
                    f"label, set `unlabelled` (--unlabelled {shlex.quote(label)}).",
                    grave=label == DATABASE_NULL,
                )
        if len(kinds) > max(20, (rows := self.spellings.total()) / 2):
            yield Doubt(
                f"{shown(name)} has {len(kinds):,} different labels in {rows:,} rows. "
                "Is it an id? Name the column of classes with `label`."
            )
