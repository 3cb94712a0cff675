"""Near-duplicates by MinHash, at 64 bytes a text."""

import functools
import string
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

PERMUTATIONS = 64
SIMILARITY = 0.8  # the share of their distinct words that two texts have in common
_COMPARED = 200_000  # pairs at a time


@functools.cache
def _punctuation() -> dict[int, None]:
    marks = (code for code in range(0x10000) if unicodedata.category(chr(code))[0] == "P")
    return dict.fromkeys([*marks, *map(ord, string.punctuation)])


def signatures(texts: Sequence[str]) -> NDArray[np.uint8]:
    """One byte of each MinHash of a text's lower-cased words without punctuation.

    A byte matches by chance once in 256, which is far below the error of the estimate itself.
    """
    marks = _punctuation()
    words = [text.lower().translate(marks).split() or [text] for text in texts]
    digests = RMinHash.digests_from_token_sets(words, PERMUTATIONS, 1)
    return np.array(digests, np.uint32).astype(np.uint8)


def repeats(signed: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which texts are nearly the same as an earlier one.

    The library's own index needs kilobytes a text. Here eight bytes of a signature make one
    integer, and sorting by it brings the candidates together.
    """
    repeated = np.zeros(len(signed), bool)
    for band in signed.view(np.uint64).T:
        order = np.argsort(band, kind="stable")
        ordered = band[order]
        later = np.flatnonzero(ordered[1:] == ordered[:-1]) + 1
        for start in range(0, len(later), _COMPARED):
            at = later[start : start + _COMPARED]
            # Against the first of its bucket and the one before it, which keeps the work linear.
            for earlier in (np.searchsorted(ordered, ordered[at]), at - 1):
                alike = (signed[order[at]] == signed[order[earlier]]).mean(axis=1)
                repeated[order[at[alike >= SIMILARITY]]] = True
    return repeated
