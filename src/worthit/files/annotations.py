"""Signs that a label is not the annotator's last word: it was rejected, or is one of several."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from worthit.files import columns, paths
from worthit.files.blocks import Block, as_string
from worthit.files.rivals import Doubt

_REJECTED = {"reject", "rejected", "ignore", "ignored", "skip", "skipped", "discard", "discarded"}
_VERDICTS = {"answer", "status", "state", "decision", "verdict", "review", "action", "outcome"}
_TRUE = {"true", "t", "yes", "1"}


def _is_flag(name: str) -> bool:
    """Such as `skipped` or Label Studio's `was_cancelled`."""
    return name.endswith("was_cancelled") or bool(
        (words := columns.words(name) - {"is", "was"}) and words <= _REJECTED
    )


class Annotations:
    """Counts over the labelled rows of a source."""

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
            lists[0] = list(map(paths.parsed, lists[0]))
            self._longer[label] += sum(
                any(isinstance(cells[at], list) and len(cells[at]) > 1 for cells in lists)
                for at in labelled
            )
            names.append(f"{steps[0]}[0].was_cancelled")
        for name in names:
            # A column with many values is no verdict, and must not fill the memory.
            if name not in found.values() and len(self._verdicts[name]) < 50:
                cells = block.glimpse(name)
                values = (as_string(paths.unwrapped(cells[at])) or "" for at in labelled)
                self._verdicts[name].update(value[:50].lower() for value in values)

    def doubts(self, origin: str) -> Iterator[Doubt]:
        for name, counts in self._verdicts.items():
            bad = sorted(counts.keys() & (_TRUE if _is_flag(name) else _REJECTED))
            if bad and len(counts) < 50:
                others = [value for value, _ in counts.most_common() if value not in bad]
                condition = shlex.quote(f"{name}={others[0] if others else 'VALUE'}")
                yield Doubt(
                    f"{origin}: in {sum(counts[value] for value in bad):,} labelled row(s), "
                    f"{name!r} is {' or '.join(map(repr, bad))}, so their labels may be rejected "
                    f"or skipped ones. Choose the rows to keep with `where` (--where {condition}).",
                    grave=name == "answer" and "accept" in counts,  # as Prodigy writes it
                )
        for path, rows in (+self._longer).items():
            yield Doubt(
                f"{origin}: {rows:,} row(s) have several labels or annotations, of which {path!r} "
                "reads only the first."
            )
