"""Texts as bags of words: enough to tell whether two classes hold the same kind of text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worthit.doubts.seen import Positions

_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])"
_CHARACTERS = 300


def spaced(texts: pa.Array) -> pa.Array:
    """Return lower-cased words with one space around each. A CJK character counts as a word."""
    apart = pc.replace_substring_regex(pc.utf8_lower(texts), _UNSPACED, r" \1 ")
    edged = pc.replace_substring_regex(apart, r"(?s)^(.*)$", r" \1 ")
    return pc.replace_substring_regex(edged, r"[^\pL\pN\pM]+", " ")


def tf_idf(texts: pa.Array) -> Any:
    """Return a sparse matrix with a row of length 1 for each text, or 0 if it shares no word."""
    from scipy import sparse

    starts = pc.utf8_slice_codeunits(texts, 0, _CHARACTERS)
    lists = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(spaced(starts)))
    words = lists.flatten().dictionary_encode()
    matrix = sparse.csr_array(
        (np.ones(len(words), np.float32), np.array(words.indices), np.array(lists.offsets)),
        (len(texts), len(words.dictionary)),
    )
    matrix.sum_duplicates()
    holders = np.bincount(matrix.indices)
    matrix.data = np.log1p(len(texts) / holders[matrix.indices]).astype(np.float32)
    matrix = matrix[:, holders > 1]
    lengths = np.sqrt((matrix * matrix).sum(axis=1)).clip(1e-9)
    return sparse.csr_array(matrix * (1 / lengths)[:, None])


def sums(vectors: Any, groups: Positions, count: int) -> Any:
    """Return the sum of the vectors in each of `count` groups, as a sparse matrix."""
    from scipy import sparse

    members = (np.ones(len(groups), np.float32), (groups, np.arange(len(groups))))
    return sparse.csr_array(members, (count, len(groups))) @ vectors
