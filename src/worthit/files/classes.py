"""Counts the labels of one source as it is read, and finds what is odd in them."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from worthit.files import columns, limits
from worthit.files.blocks import Block, as_string, parsed, several_labels, unwrapped
from worthit.files.labels import by_seniority, family, joined, renamed, unify
from worthit.stats.label_sets import (
    NONE,
    join,
    labels_in,
    respelt,
    split,
)
from worthit.study.errors import Doubt, InputError
from worthit.study.words import quoted

DATABASE_NULL = "\\N"  # as PostgreSQL, MySQL and Hive write it
_REJECTED = {"reject", "rejected", "ignore", "ignored", "skip", "skipped", "discard", "discarded"}
_VERDICTS = {"answer", "status", "state", "decision", "verdict", "review", "action", "outcome"}
_OF_LABELS = {"review", "annotation", "label", "labeling", "labelling", "qa"}
_TRUE = {"true", "t", "yes", "1"}


class Classes:
    """Counts a source's labels by spelling and month, and gives each class one name."""

    def __init__(
        self, unlabelled: Sequence[str], rename: Mapping[str, str] | None, separator: str | None
    ) -> None:
        self._rename, self._separator = rename, separator
        self._sets: set[str] = set()  # the cells that were counted, where a row has several labels
        self.spellings: Counter[tuple[str, int | None]] = Counter()  # rows by label and month
        self._names: dict[str, set[str]] = {}  # that files gave to each number
        self._unlabelled = set(map(family, unlabelled))
        self._families: dict[str, str] = {}

    @property
    def renamed(self) -> dict[str, str]:
        """The name of each class number on which the files agree."""
        return {number: min(names) for number, names in self._names.items() if len(names) == 1}

    def read(self, cells: list[str], names: Sequence[str] | None) -> list[str | None]:
        """Turn cells into labels or None. `names` are the file's own for its class numbers."""
        numbered = {"-1": "", **{str(n): name for n, name in enumerate(names)}} if names else {}

        def one(cell: str) -> str | None:
            label = numbered.get(cell, cell).strip()
            none = self._unlabelled and self._unlabelled & {family(cell), family(label)}
            return None if none or not label else renamed(label, self._rename)

        def several(cell: str, separator: str) -> str | None:
            if cell == NONE:  # which `unlabelled` may name too
                return cell if one(cell) else None
            own = [label for label in map(one, split(cell, separator)) if label]
            return join(own, separator) if own else None

        mark = self._separator
        labels = {cell: several(cell, mark) if mark else one(cell) for cell in set(cells)}
        return [labels[cell] for cell in cells]

    def count(
        self, block: Block, name: str, labels: list[str | None], months: list[int | None] | None
    ) -> None:
        present = {label for label in set(labels) if label is not None}
        if self._separator:
            self._sets |= present
            present = set(labels_in(present, self._separator))
        if names := block.classes.get(name):
            for number, each in enumerate(names):
                self._names.setdefault(str(number), set()).add(each.strip())
            given = {renamed(each.strip(), self._rename) for each in names}
            if stray := [each for each in present - given if each.isdigit()]:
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
        self.spellings.update(
            (y, month) for cell, month in pairs if cell for y in split(cell, self._separator)
        )

    def by_cell(self, labels: Mapping[str, str]) -> dict[str, str]:
        """Map each cell to its label or its set, given each spelling's label."""
        return respelt(self._sets, labels, self._separator) if self._separator else dict(labels)

    def _bare_numbers(self) -> set[str]:
        """Return the class numbers from files that lack the names which other files give."""
        return (self._families.keys() & self._names.keys()).difference(*self._names.values())

    def unified(self) -> dict[str, str]:
        """Map each spelling to its label."""
        labels, bare = unify(by_seniority(self.spellings)), self._bare_numbers()
        names = {n: renamed(name, self._rename) for n, name in self.renamed.items() if n in bare}
        if unclear := bare - names.keys():
            raise InputError(
                f"The class number {min(unclear)} has no name in some files, and different names "
                "in the others. Write the names into the column."
            )
        return labels | {number: labels.get(name, name) for number, name in names.items()}


def _is_flag(name: str) -> bool:
    """Tell whether a column is a flag such as `skipped` or Label Studio's `was_cancelled`."""
    return name.endswith("was_cancelled") or bool(
        (words := columns.words(name) - {"is", "was"}) and words <= _REJECTED
    )


class Annotations:
    """Counts signs that a label is not the last word: it was rejected, or is one of several."""

    def __init__(self) -> None:
        self._verdicts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._longer: Counter[str] = Counter()  # rows by the path that takes the first of a list

    def count(self, block: Block, found: Mapping[str, str], labelled: Sequence[int]) -> None:
        label, names = found["label"], []
        for name, address in zip(block.names, block.addresses(), strict=True):
            if name.count(".") < 2 and (_VERDICTS & columns.words(name) or _is_flag(name)):
                names.append(address)
        if "[0]" in label and label not in block.names:
            steps = label.split("[0]")
            lists = [block.glimpse("[0]".join(steps[:end])) for end in range(1, len(steps))]
            lists[0] = list(map(parsed, lists[0]))
            self._longer[label] += sum(
                any(isinstance(cells[at], list) and len(cells[at]) > 1 for cells in lists)
                for at in labelled
            )
            names.append(f"{steps[0]}[0].was_cancelled")
        for name in names:
            # A column with many values is no verdict, and must not fill the memory.
            if name not in found.values() and len(self._verdicts[name]) < 50:
                cells = block.glimpse(name)
                values = (as_string(unwrapped(cells[at])) or "" for at in labelled)
                self._verdicts[name].update(value[:50].lower() for value in values)

    def remarks(self, origin: str) -> Iterator[Doubt | str]:
        """Yield a doubt for each sign that speaks of the labels, and a warning for any other."""
        for name, counts in self._verdicts.items():
            bad = sorted(counts.keys() & (_TRUE if _is_flag(name) else _REJECTED))
            if bad and len(counts) < 50:
                others = [value for value, _ in counts.most_common() if value not in bad]
                condition = shlex.quote(f"{name}={others[0] if others else 'VALUE'}")
                cause = (
                    f"{origin}: in {sum(counts[value] for value in bad):,} labelled row(s), "
                    f"{name!r} is {quoted(bad, 8, 'or')}, so their labels may be rejected ones."
                )
                remedy = f"Choose the rows to keep with --where {condition} (the key `where`)."
                # A ticket may be rejected, and have the right label all the same.
                prodigy = name == "answer" and "accept" in counts
                sure = prodigy or _is_flag(name) or _OF_LABELS & columns.words(name)
                yield Doubt("rejected", cause, remedy) if sure else f"{cause} {remedy}"
        for path, rows in (+self._longer).items():
            yield (
                f"{origin}: {rows:,} row(s) have several labels or annotations, of which {path!r} "
                "reads only the first."
            )
