"""What drifted, so that a verdict makes sense: scores, label shares, classes and words."""

import re
from collections import Counter

import numpy as np

from worthit.scores.gains import gain_row
from worthit.scores.results import Drift, LabelDrift, NewWord
from worthit.scores.scoreboard import Scoreboard
from worthit.stats.gain import slope
from worthit.stats.metrics import Metric
from worthit.study.periods import Period
from worthit.tasks.history import History

_WORDS_PER_PERIOD = 8
_FEWEST_TEXTS = 5  # a word of fewer texts could give one of them away
_TIMES_COMMONER = 50
_MOST_TEXTS = 20_000
_ADDRESS = re.compile(r"\S*@\S+|https?://\S+|www\.\S+")
_WORD = re.compile(r"(?<!\w)[^\W\d_]{3,24}(?!\w)")


def drift(task: History, board: Scoreboard, baseline: str, with_words: bool) -> Drift:
    old = [when for when in task.periods if not task.is_later(when)]
    before = board.over(task.name, baseline, old)
    since = old[-1:] + [when for when in task.periods if task.is_later(when)]
    points = [(w.index, m) for w in since if w and (m := board.measure(task.name, baseline, w))]
    return Drift(
        task=task.name,
        keep_before=before.mean if before else None,
        slope=gain_row(slope(*zip(*points, strict=True)) if len(points) > 1 else None),
        shares=_shares(task, board.sheets[task.name].labels),
        labels=_labels(task, board, baseline, old) if len(old) < len(task.periods) else [],
        new_words=_new_words(task) if with_words else None,
    )


def _shares(task: History, labels: list[str]) -> dict[str, dict[str, float]]:
    counts: dict[str, Counter[str]] = {}
    for side in (task.train, task.validation, task.test):
        for when, part in side.items():
            counts.setdefault(str(when), Counter()).update(part.labels)
    return {
        period: {label: counts[period][label] / counts[period].total() for label in labels}
        for period in sorted(counts)
    }


def _labels(
    task: History, board: Scoreboard, baseline: str, old: list[Period | None]
) -> list[LabelDrift]:
    sheet = board.sheets[task.name]

    def f1(code: int, periods: list[Period | None]) -> float | None:
        seeds = board.joined([(task.name, when) for when in periods], baseline)
        if not seeds or code not in (gold := np.concatenate([sheet.gold[w] for w in periods])):
            return None
        metric = Metric("macro-f1", len(sheet.labels), (code,))
        return float(np.mean([metric.score(gold, predicted) for predicted in seeds.values()]))

    def change(row: LabelDrift) -> float:
        if row.after is None:
            return np.inf
        return -np.inf if row.before is None else row.after - row.before

    rows = [
        LabelDrift(label=label, before=f1(code, old), after=f1(code, task.periods[-1:]))
        for code, label in enumerate(sheet.labels)
    ]
    return sorted((row for row in rows if (row.before, row.after) != (None, None)), key=change)


def _new_words(task: History) -> list[NewWord]:
    """For each later period, its commonest words that were all but absent before it."""
    seen: Counter[str] = Counter()
    texts_seen, found = 0, []
    old = {when: part for when, part in task.train.items() if not task.is_later(when)}
    for when, part in (old | task.pool).items():
        texts = part.column("text")[:_MOST_TEXTS]
        now = Counter(
            word for text in texts for word in set(_WORD.findall(_ADDRESS.sub(" ", text.lower())))
        )
        new = [
            NewWord(word=word, period=str(when), texts=count)
            for word, count in sorted(now.items(), key=lambda item: (-item[1], item[0]))
            if task.is_later(when)
            and count >= _FEWEST_TEXTS
            and count / len(texts) > _TIMES_COMMONER * seen[word] / texts_seen
        ]
        found += new[:_WORDS_PER_PERIOD]
        seen += now
        texts_seen += len(texts)
    return found
