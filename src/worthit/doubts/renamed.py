"""`renamed`: one class has two names, in the labels or between labels and logged predictions."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worthit.doubts import probabilities
from worthit.doubts.seen import Answers, Positions, Seen, sums, tf_idf
from worthit.files.labels import family
from worthit.study.errors import Doubt
from worthit.study.words import listing, shown

_NEAR = 200  # rows of a label that show its texts and its share, next to where it ends or begins
_MISSED = 8  # rows that must fail to come before a label has ended
_COMMONEST = 20  # labels that are looked at for a name that held only for a while
_CHANCE = 0.12  # three standard deviations of the similarity of two unrelated texts
_SLIGHT = 0.0005  # a difference in similarity that says nothing


def check(seen: Seen) -> Iterator[Doubt]:
    if alike := _spelt_alike(seen):
        rows = np.flatnonzero(np.isin(np.array(seen.names)[seen.codes], list(alike)))
        pairs = listing(f"{shown(old)} beside {shown(new)}" for old, new in alike.items())
        yield _doubt(f"Labels differ only in punctuation: {pairs}, in {seen.cite(rows)}.", alike)
    if found := [each for each in handovers(seen) if not {*each[:2]} & alike.keys()]:
        pairs = listing(
            f"{shown(old)} ends as {shown(new)} begins, around {seen.day(row)}"
            for old, new, row in found
        )
        rows = np.flatnonzero(np.isin(seen.codes, [seen.names.index(new) for _, new, _ in found]))
        final: dict[str, str] = {}
        for old, new, _ in sorted(found, key=lambda each: -each[2]):
            final[old] = final.get(new, new)
        yield _doubt(
            f"The label {pairs}, on the same kind of texts. A new name would pass for drift in "
            f"{seen.cite(rows)}.",
            dict(sorted(final.items())),
        )
    named = {name for each in found for name in each[:2]} | alike.keys()
    for stray, usual, first, last in _interludes(seen):
        if not named & {stray, usual}:
            rows = np.flatnonzero(seen.codes == seen.names.index(stray))
            yield _doubt(
                f"The label {shown(stray)} takes the place of {shown(usual)} from "
                f"{seen.day(first)} to {seen.day(last)}, on the same kind of texts. That would "
                f"pass for drift in {seen.cite(rows)}.",
                {stray: usual},
            )
    for answers in seen.logged:
        if not probabilities.are_scores(answers, seen) and (meant := _meant(answers, seen)):
            rows = np.flatnonzero(np.isin(answers.codes, list(map(answers.names.index, meant))))
            strays = (answers.codes >= len(seen.names)).sum() - len(rows)
            if answers.column != seen.source.logged and 2 * strays > (answers.codes >= 0).sum():
                continue  # free text, which no renaming mends, and which is refused as such
            pairs = listing(f"{shown(old)} for {shown(new)}" for old, new in meant.items())
            yield _doubt(
                f"The predictions in {answers.column!r} seem to say {pairs}. They would count as "
                f"errors in {seen.cite(rows)}.",
                meant,
            )


def remedy(names: Mapping[str, str]) -> str:
    flags = " ".join(f"--rename {shlex.quote(f'{old}={new}')}" for old, new in names.items())
    return f"If these are names of one class, add {flags} (the key `rename`)."


def _doubt(cause: str, names: Mapping[str, str]) -> Doubt:
    return Doubt("renamed", cause, remedy(names))


def _letters(label: str) -> str:
    """Return a label without the marks between its words. `C#`, `B-` and `1.10` keep theirs."""
    return re.sub(r"(?<=[^\W\d])(?:[-_ .,;:/]+(?=\w)|[?!]+$)", "", family(label))


def _spelt_alike(seen: Seen) -> dict[str, str]:
    """Map each label to a commoner one with the same letters."""
    commonest: dict[str, str] = {}
    names = [seen.names[code] for code in np.argsort(-np.bincount(seen.codes), kind="stable")]
    pairs = ((name, commonest.setdefault(_letters(name), name)) for name in names)
    return {name: other for name, other in pairs if name != other}


def _end(rows: Positions, total: int) -> tuple[int, float] | None:
    """Return how many of a label's rows precede its end, and their mean spacing there."""
    if len(rows) < _MISSED:
        return None
    # It ends where it falls for good below a fifth of its usual rate, so stragglers do not count.
    usual = len(rows) / 2 / (rows[3 * len(rows) // 4] - rows[len(rows) // 4])
    count = 1 + int(np.argmax(np.arange(len(rows)) - 0.2 * usual * rows))
    last = rows[:count][-_NEAR:]
    if len(last) < _MISSED:
        return None
    spacing = (last[-1] - last[0]) / (len(last) - 1)
    missed = (total - last[-1]) / spacing
    return (count, spacing) if missed >= _MISSED + 8 * (len(rows) - count) else None


def handovers(seen: Seen, only: int | None = None) -> list[tuple[str, str, int]]:
    """List each label that ends, the one that takes over its texts, and the row where it does.

    `only` is the number of the one label that may take over.
    """
    total, ended, begun = len(seen), {}, {}
    by_label = np.split(np.argsort(seen.codes, kind="stable"), np.bincount(seen.codes).cumsum())
    for code, rows in enumerate(by_label[:-1] if seen.dated else ()):
        if end := _end(rows, total):
            ended[code] = rows[: end[0]][-_NEAR:], end[1]
        if only in (None, code) and (end := _end(total - 1 - rows[::-1], total)):
            begun[code] = rows[-end[0] :][:_NEAR], end[1]
    pairs = [
        (i, len(ended) + j, old, new)
        for i, (old, (last, spacing)) in enumerate(ended.items())
        for j, (new, (first, other)) in enumerate(begun.items())
        if by_label[old][0] < first[0] and last[-1] < by_label[new][-1] and old != new
        if -total / 4 < first[0] - last[-1] < _MISSED * (spacing + other)
    ]
    if not pairs:
        return []
    groups = [rows for rows, _ in (*ended.values(), *begun.values())]
    alike = _similarities(seen, groups)
    best: dict[int, tuple[float, str, str, int]] = {}
    for i, j, old, new in pairs:
        # Under one name, the two labels' texts are as like each other as they are like their own.
        # Unrelated ones are less alike than any two texts. The line is drawn halfway.
        lead = alike[i, j] - (alike[i, i] + alike[j, j]) / 4
        (last, spacing), (first, other) = ended[old], begun[new]
        # Where the texts say little, it is enough that one takes the other's share at a stroke.
        sudden = 0.5 < spacing / other < 2 and abs(first[0] - last[-1]) < 3 * (spacing + other)
        clear = lead > 0 and alike[i, j] > _CHANCE / np.sqrt(len(last) * len(first))
        if (lead > -_SLIGHT if sudden else clear) and lead > best.get(old, (-1,))[0]:
            best[old] = lead, seen.names[old], seen.names[new], int(first[0])
    return [each[1:] for each in best.values()]


def _similarities(seen: Seen, groups: list[Positions]) -> NDArray[Any]:
    """Return the mean similarity of two texts for each pair of groups, beyond the file's usual."""
    groups = [*groups, seen.spread(2000)]
    rows, places = np.unique(np.concatenate(groups), return_inverse=True)
    vectors, sizes = tf_idf(seen.texts(rows))[places], np.array(list(map(len, groups)))
    member = np.repeat(np.arange(len(groups)), sizes)
    summed = sums(vectors, member, len(groups))
    dots = (summed @ summed.T).toarray()
    selves = np.bincount(member, np.diff(vectors.indptr) > 0)  # no text is compared with itself
    means = dots / np.outer(sizes, sizes)
    usual = means[-1] - means[-1, -1] / 2
    np.fill_diagonal(means, (dots.diagonal() - selves) / (sizes * (sizes - 1)))
    return np.asarray(means - usual - usual[:, None])


def _interludes(seen: Seen) -> list[tuple[str, str, int, int]]:
    """List each label that stands in for another only for a while, with its first and last row."""
    found = []
    for code in np.argsort(-np.bincount(seen.codes))[:_COMMONEST]:
        rows = np.flatnonzero(seen.codes == code)
        stop = rows[-1] + 1
        if rows[0] and _end(rows, len(seen)):
            until = replace(seen, order=seen.order[:stop], codes=seen.codes[:stop])
            found += [
                (new, old, row, stop - 1)
                for old, new, row in handovers(until, only=code)
                if (seen.codes[stop:] == seen.names.index(old)).sum() >= _MISSED
            ]
    return found


def _meant(answers: Answers, seen: Seen) -> dict[str, str]:
    """Map each answer that is no label to the label that it stands in for."""
    known, meant = len(seen.names), {}
    by_letters = {_letters(name): name for name in seen.names}
    counts = np.bincount(answers.codes + 1, minlength=len(answers.names) + 1)[1:]
    for stray in known + np.argsort(-counts[known:], kind="stable")[:known]:
        name, rows = answers.names[stray], np.flatnonzero(answers.codes == stray)
        if len(rows) and _letters(name) in by_letters:
            meant[name] = by_letters[_letters(name)]
        elif len(rows) >= 3:
            # While the model gave this answer, it hardly gave the label that it means.
            span = slice(rows[0], rows[-1] + 1)
            true = np.bincount(seen.codes[rows], minlength=known)
            given = np.bincount(answers.codes[span] + 1, minlength=known + 1)[1 : known + 1]
            chance = np.bincount(seen.codes[span], minlength=known) / len(seen.codes[span])
            lead = (true - len(rows) * chance) / np.sqrt(len(rows) * chance * (1 - chance) + 0.1)
            lead[(given > len(rows) / 10) & (true < 0.8 * len(rows))] = 0
            if lead.max() > 3 or (true.max() == len(rows) and not given[true.argmax()]):
                meant[name] = seen.names[lead.argmax()]
    return meant
