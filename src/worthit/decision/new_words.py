"""Words that are common in a period, and were all but absent before it.

Reports are shared, so a word is shown only if several unrelated texts hold it.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from worthit.scores.results import NewWord
from worthit.tasks.history import History
from worthit.tasks.parts import Part

_WORDS_PER_PERIOD = 8
_FEWEST_TEXTS = 5  # a word of fewer texts could give one of them away
_SHARED_WORDS = 0.7  # two texts that share this much of the shorter one are near-copies
_QUOTED_WORDS = 6  # so many words in a row are a quotation, a signature or a template
_TIMES_COMMONER = 50
_MOST_TEXTS = 20_000
# Arrow matches with RE2, which takes linear time on any text.
_ADDRESS = r"\S*@\S+|https?://\S+|www\.\S+"
_WORD = re.compile(r"\w+")  # RE2 would compile its classes of letters anew for each period


@dataclass(frozen=True)
class _Text:
    words: tuple[str, ...]
    unit: int  # its group, or else what its copies share


def new_words(task: History) -> list[NewWord]:
    """Return the commonest new words of each period after `train_until`."""
    seen: Counter[str] = Counter()
    texts_seen, found = 0, []
    old = {period: part for period, part in task.train.items() if not task.is_later(period)}
    for period, part in (old | task.pool).items():
        holders, texts = _texts_by_word(part), min(len(part), _MOST_TEXTS)
        new = sorted(
            (-len({text.unit for text in own}), word)
            for word, own in (holders.items() if task.is_later(period) else ())
            if len(own) >= _FEWEST_TEXTS
            and len(own) / texts > _TIMES_COMMONER * seen[word] / texts_seen
        )
        safe = ((word, -n) for n, word in new if _is_widespread(word, holders[word]))
        for word, count in islice(safe, _WORDS_PER_PERIOD):
            found.append(NewWord(word=word, period=str(period), texts=count))
        seen.update({word: len(own) for word, own in holders.items()})
        texts_seen += texts
    return found


def _texts_by_word(part: Part) -> dict[str, list[_Text]]:
    """Return the distinct texts that hold each word of 3 to 24 letters, outside any address."""
    _, first = np.unique(part.column("key")[:_MOST_TEXTS], return_index=True)
    rows = part.table.select(["text", "unit"]).take(part.index[first]).combine_chunks()
    plain = pc.replace_substring_regex(pc.utf8_lower(rows["text"]), _ADDRESS, " ").to_pylist()
    holders = defaultdict(list)
    for string, unit in zip(plain, rows["unit"].to_pylist(), strict=True):
        text = _Text(tuple(filter(str.isalpha, _WORD.findall(string))), unit)
        for word in set(text.words):
            if 3 <= len(word) <= 24:
                holders[word].append(text)
    return holders


def _is_widespread(word: str, texts: list[_Text]) -> bool:
    """Return whether enough of the texts differ in their group, words and phrases around `word`."""
    unrelated: list[tuple[int, set[str], set[tuple[str, ...]]]] = []
    for text in texts:
        words = set(text.words)
        phrases = {
            text.words[start : start + _QUOTED_WORDS]
            for at in (at for at, each in enumerate(text.words) if each == word)
            for start in range(max(0, at - _QUOTED_WORDS + 1), at + 1)
            if start + _QUOTED_WORDS <= len(text.words)
        }
        if not any(
            unit == text.unit
            or phrases & other_phrases
            or len(words & others) >= _SHARED_WORDS * min(len(words), len(others))
            for unit, others, other_phrases in unrelated
        ):
            unrelated.append((text.unit, words, phrases))
            if len(unrelated) == _FEWEST_TEXTS:
                return True
    return False
