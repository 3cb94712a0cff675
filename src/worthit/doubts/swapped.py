"""`swapped`: classes change places from some day on, or between labels and logged predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worthit.doubts import corrections, probabilities, renamed
from worthit.doubts.seen import Answers, Positions, Seen, sums, tf_idf
from worthit.study.errors import Doubt
from worthit.study.words import listing, shown

_SURE = 4.0  # standard deviations
_CLASSES = 100  # the commonest, among which an exchange is looked for
_ROWS = 16_000  # to read the texts of


@dataclass(frozen=True, order=True)
class _Exchange:
    evidence: float
    pairs: tuple[tuple[int, int], ...]  # a label, and the answer that its rows get


def check(seen: Seen) -> Iterator[Doubt]:
    if not seen.dated or len(seen.names) < 2:
        return
    if doubt := _in_time(_under_one_name(seen)):
        yield doubt
        return  # a logged model would disagree with such labels too
    for answers in seen.logged:
        explained = probabilities.are_scores(answers, seen) or len(
            corrections.corrected(answers, seen)
        )
        if not explained and (doubt := _in_log(answers, seen)):
            yield doubt


def _under_one_name(seen: Seen) -> Seen:
    """Give a renamed class its last name throughout, since that is another doubt."""
    codes = seen.codes
    for old, new, _ in sorted(renamed.handovers(seen), key=lambda each: each[2]):
        codes = np.where(codes == seen.names.index(old), seen.names.index(new), codes)
    return replace(seen, codes=codes)


def _confusion(labels: Positions, answers: Positions, size: int) -> NDArray[Any]:
    known = answers >= 0
    return np.bincount((labels * size + answers)[known], minlength=size**2).reshape(size, size)


def _exchange(counts: NDArray[Any], leads: NDArray[Any], known: NDArray[Any]) -> _Exchange | None:
    """Find labels whose rows get one another's answers.

    Answer j must lead answer i by `leads[j, i]`, as a share of the rows of label i. A label that
    is not `known` is never answered, and one without rows has gone: a shift by one has both.
    """
    labels, rows = np.arange(len(counts)), counts.sum(axis=1)
    if (counts.max(axis=1) > counts.diagonal()).sum() < 2:
        return None
    from scipy.optimize import linear_sum_assignment

    to = linear_sum_assignment(counts / (rows[:, None] + 5), maximize=True)[1]
    own, other = counts.diagonal(), counts[labels, to]
    lead, noise = other - own, np.sqrt(other + own + 1e-9)
    chosen: list[int] = []
    for first in np.flatnonzero(known & (lead > 2 * noise)).tolist():
        cycle = [first]
        while to[cycle[-1]] != first:
            cycle.append(int(to[cycle[-1]]))
        clear = [i for i in cycle if lead[i] > 2 * noise[i] and i not in chosen]
        needed = (leads[to, labels] * rows)[cycle].sum()
        if len(clear) > 1 and lead[cycle].sum() >= needed and (lead > -noise)[cycle].all():
            chosen += clear
    evidence = lead[chosen].sum() / np.sqrt((other + own)[chosen].sum() + 1e-9)
    pairs = tuple((i, int(to[i])) for i in sorted(chosen))
    return _Exchange(evidence, pairs) if evidence > _SURE else None


def _in_time(seen: Seen) -> Doubt | None:
    """Answer the rows after each cut with the nearest class of the rows before it."""
    counts = np.bincount(seen.codes)
    classes = np.argsort(-counts, kind="stable")[:_CLASSES]
    size, rank = len(classes), np.full(len(counts), -1)
    rank[classes] = np.arange(size)
    kept = (np.flatnonzero(seen.codes == c)[:: 1 + counts[c] * size // _ROWS] for c in classes)
    rows = np.sort(np.concatenate(list(kept)))
    labels, vectors = rank[seen.codes[rows]], tf_idf(seen.texts(rows))
    cuts = np.unique([*np.searchsorted(rows, seen.cuts), len(rows)])
    reach, found = max(600, len(rows) // 6), []
    for at, cut in enumerate(cuts[1:-1], 1):
        first, last = max(0, cut - reach), min(len(rows), cut + reach)
        answers = _nearest(vectors[first:last], labels[first:cut], size)
        before = _confusion(labels[first:cut], answers[: cut - first], size)
        chance = before.sum(axis=0) @ before.sum(axis=1) / max(before.sum(), 1)
        if before.trace() < chance + 2 * np.sqrt(chance):
            continue  # these texts do not tell the classes apart, so they can show no exchange
        shares = before / before.sum(axis=1, keepdims=True).clip(1)
        # The rows must lean to their new class nearly as clearly as its own rows used to.
        leads = 0.55 * (shares.diagonal()[:, None] - shares)
        for stop in np.unique([*cuts[at + 1 : at + 4], last]).clip(max=last):
            after = _confusion(labels[cut:stop], answers[cut - first : stop - first], size)
            if exchange := _exchange(after, leads, before.sum(axis=1) > 0):
                found.append((cut, exchange, rows[first:stop], answers[: stop - first]))
    if not found:
        return None
    _, exchange, rows, answers = max(found, key=lambda each: each[1])
    pairs = [(classes[label], classes[old]) for label, old in exchange.pairs]
    start = _start(seen, rows, np.where(answers < 0, -1, classes[answers]), pairs)
    moved = start + np.flatnonzero(np.isin(seen.codes[start:], [label for label, _ in pairs]))
    names = [(shown(seen.names[label]), shown(seen.names[old])) for label, old in pairs]
    return Doubt(
        "swapped",
        f"Classes look swapped from {seen.day(start)} on: "
        f"{listing(f'{now} has the texts that {old} had' for now, old in names)}. That would pass "
        f"for drift in up to {seen.cite(moved)}.",
        "If an export numbers the classes in another order, write their names into the file.",
    )


def _nearest(vectors: Any, labels: Positions, size: int) -> Positions:
    """Answer each vector with the nearest class of the first ones, which leave themselves out."""
    summed = sums(vectors[: len(labels)], labels, size)
    dots = (vectors @ summed.T).toarray()
    squares = (summed * summed).sum(axis=1)
    scores = dots / np.sqrt(squares.clip(1e-9))
    own = np.arange(len(labels)), labels
    scores[own] = (dots[own] - 1) / np.sqrt((squares[labels] - 2 * dots[own] + 1).clip(1e-3))
    return np.where(scores.max(axis=1) > 1e-3, scores.argmax(axis=1), -1)


def _start(seen: Seen, rows: Positions, answers: Positions, pairs: list[tuple[int, int]]) -> int:
    """Return the first row of the day from which the exchange fits best, or else of its month."""
    labels = seen.codes[rows]
    fits = sum((labels == new) * (1.0 * (answers == old) - (answers == new)) for new, old in pairs)
    ahead = np.cumsum(np.asarray(fits)[::-1])[::-1]
    for column, bonus in (("day", len(rows)), ("month", 3)):
        ahead += bonus * (np.diff(seen.column(column)[rows], prepend=-1) > 0)
    return int(np.searchsorted(seen.days, seen.days[rows[ahead.argmax()]]))


def _in_log(answers: Answers, seen: Seen) -> Doubt | None:
    size = min(len(answers.names), len(seen.names) + _CLASSES)
    codes, found = np.where(answers.codes < size, answers.codes, -1), []
    # A new model may have come into service, or the labels' numbers may have been put right.
    cuts = seen.cuts[:: 1 + size // _CLASSES]
    for span in [*(slice(cut, None) for cut in cuts), *(slice(cut) for cut in cuts[1:])]:
        counts = _confusion(seen.codes[span], codes[span], size)
        if exchange := _exchange(
            counts, np.broadcast_to(0.2, counts.shape), counts.sum(axis=0) > 0
        ):
            found.append((exchange, np.arange(len(seen))[span]))
    if not found:
        return None
    exchange, rows = max(found, key=lambda each: each[0])
    rows = rows[
        np.any([(seen.codes[rows] == i) & (codes[rows] == j) for i, j in exchange.pairs], 0)
    ]
    names = [(shown(answers.names[said]), shown(seen.names[true])) for true, said in exchange.pairs]
    return Doubt(
        "swapped",
        f"Classes look swapped between the labels and {answers.column!r}: it mostly says "
        f"{listing(f'{said} for {true}' for said, true in names)}. That would count as an error "
        f"in {seen.cite(rows)}.",
        "If the model numbers its classes in another order, write their names into the file.",
    )
