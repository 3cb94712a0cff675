"""TF-IDF of character 2- to 5-grams within words, held as two sparse factors.

A text's n-grams are the sum of its words' n-grams. So the matrix of texts by n-grams is the
product of texts by words and words by n-grams, which together have a tenth of its entries.

Stored results and exported models depend on these hashes, so they must never change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse
from xxhash import xxh3_64_intdigest

BITS = 22
LONGEST_TEXT = 10_000  # characters
_LONGEST_GRAM = 5
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Bag:
    """Some texts. Words are in the order of their hashes, so that no sum depends on other texts."""

    counts: sparse.csr_array  # texts by words: 1 + log(count)
    words: NDArray[np.uint64]
    grams: sparse.csr_array  # words by hashed n-grams

    def take(self, rows: NDArray[Any]) -> "Bag":
        counts = self.counts[rows]
        used, columns = _renumbered(counts.indices, len(self.words))
        return Bag(_with_columns(counts, columns, len(used)), self.words[used], self.grams[used])


def bag_of(texts: pa.Array | pa.ChunkedArray) -> Bag:
    texts = (
        pa.chunked_array([texts]).combine_chunks()
        if isinstance(texts, pa.Array)
        else texts.combine_chunks()
    )
    plain = pc.utf8_lower(
        pc.utf8_normalize(pc.utf8_slice_codeunits(texts, 0, LONGEST_TEXT), "NFKC")
    )
    split = pc.utf8_split_whitespace(plain)
    found = pc.dictionary_encode(pc.list_flatten(split))
    words = found.dictionary.to_pylist()
    hashes = np.array([xxh3_64_intdigest(word.encode()) for word in words], np.uint64)
    order = np.argsort(hashes)
    rows = pc.list_parent_indices(split).to_numpy().astype(np.int32)
    columns = np.argsort(order).astype(np.int32)[found.indices.to_numpy()]
    ones = np.ones(len(rows), np.float32)
    counts = sparse.csr_array((ones, (rows, columns)), shape=(len(texts), len(words)))
    counts.data = 1 + np.log(counts.data)
    return Bag(counts, hashes[order], _grams([words[at] for at in order.tolist()]))


def _grams(words: list[str]) -> sparse.csr_array:
    """Each word stands between two spaces, so that its n-grams know where it starts and ends."""
    sizes = np.array([len(word) + 2 for word in words], np.int64)
    joined = "".join([f" {word} " for word in words]) + " " * _LONGEST_GRAM
    letters = np.frombuffer(joined.encode("utf-32-le"), np.uint32).astype(np.uint64)
    ends, total = np.cumsum(sizes), int(sizes.sum())
    room = np.repeat(ends, sizes) - np.arange(total)
    rolled, hashes = letters[:total] + np.uint64(1), np.empty((total, _LONGEST_GRAM - 1), np.int32)
    for size in range(2, _LONGEST_GRAM + 1):
        rolled = (rolled * _MIXER) ^ letters[size - 1 : size - 1 + total]
        hashes[:, size - 2] = (rolled * _MIXER) >> np.uint64(64 - BITS)
    fits = room[:, None] >= np.arange(2, _LONGEST_GRAM + 1)
    starts = np.append(0, np.cumsum(np.clip(room - 1, 0, _LONGEST_GRAM - 1))[ends - 1])
    entries = np.ones(starts[-1], np.float32), hashes[fits], starts.astype(np.int32)
    return sparse.csr_array(entries, shape=(len(words), 1 << BITS))


def join(bags: Sequence[Bag]) -> Bag:
    every = np.concatenate([bag.words for bag in bags])
    words, first, place = np.unique(every, return_index=True, return_inverse=True)
    places = np.split(place.astype(np.int32), np.cumsum([len(bag.words) for bag in bags]))
    counts = [
        _with_columns(bag.counts, own[bag.counts.indices], len(words))
        for bag, own in zip(bags, places, strict=False)
    ]
    grams = sparse.vstack([bag.grams for bag in bags], format="csr")[first]
    return Bag(sparse.vstack(counts, format="csr"), words, grams)


def _renumbered(columns: NDArray[Any], width: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The columns that are in use, and each entry's place among them."""
    seen = np.zeros(width, np.bool_)
    seen[columns] = True
    used = np.flatnonzero(seen).astype(np.int32)
    places = np.empty(width, np.int32)
    places[used] = np.arange(len(used), dtype=np.int32)
    return used, places[columns]


def _with_columns(matrix: sparse.csr_array, columns: NDArray[Any], width: int) -> sparse.csr_array:
    return sparse.csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], width))


@dataclass(frozen=True)
class Factors:
    """TF-IDF is `texts @ words`."""

    texts: sparse.csr_array
    words: sparse.csr_array

    def likeness(self) -> tuple[sparse.csr_array, NDArray[np.float32]]:
        """`words @ words.T`, as `shared @ shared.T` plus a diagonal, with far fewer entries.

        An n-gram of one word only adds to that word's diagonal. N-grams that stand in the same
        words have the same frequency too, so one column does for them all.
        """
        words = self.words
        marks = np.random.default_rng(0).random(words.shape[0]) + 1
        owners = np.repeat(np.arange(words.shape[0], dtype=np.int32), np.diff(words.indptr))
        entries = np.bincount(words.indices, minlength=words.shape[1])
        signatures = np.bincount(words.indices, marks[owners], words.shape[1])
        common = np.flatnonzero(entries > 1)
        _, first, copies = np.unique(signatures[common], return_index=True, return_counts=True)
        scale = np.zeros(words.shape[1], np.float32)
        scale[common[first]] = np.sqrt(copies)
        kept, alone = (scale > 0)[words.indices], (entries == 1)[words.indices]
        columns = words.indices[kept]
        starts = np.searchsorted(owners[kept], np.arange(words.shape[0] + 1)).astype(np.int32)
        places = (np.cumsum(scale > 0, dtype=np.int32) - 1)[columns]
        shape = words.shape[0], len(first)
        shared = sparse.csr_array((words.data[kept] * scale[columns], places, starts), shape)
        diagonal = np.bincount(owners[alone], words.data[alone] ** 2, words.shape[0])
        return shared, diagonal.astype(np.float32)[:, None]


@dataclass(frozen=True)
class Weighting:
    """The n-grams of some training texts, and their inverse document frequencies there."""

    grams: NDArray[np.int32]
    idf: NDArray[np.float32]

    @classmethod
    def learn(cls, bag: Bag) -> tuple["Weighting", Factors]:
        texts = bag.counts.shape[0]
        used, columns = _renumbered(bag.grams.indices, 1 << BITS)
        grams = _with_columns(bag.grams, columns, len(used))
        with_word = np.bincount(bag.counts.indices, minlength=len(bag.words)).astype(np.float32)
        # A text counts once for each of its words that holds the n-gram.
        with_gram = np.minimum(grams.T @ with_word, texts)
        idf = (1 + np.log((1 + texts) / (1 + with_gram))).astype(np.float32)
        return cls(used, idf), _factors(bag.counts, grams, idf[columns])

    def apply(self, bag: Bag) -> Factors:
        """An n-gram that no training text had counts for nothing."""
        places = np.zeros(1 << BITS, np.int32)
        places[self.grams] = np.arange(len(self.grams), dtype=np.int32)
        columns = places[bag.grams.indices]
        idf = self.idf[columns] * (self.grams[columns] == bag.grams.indices)
        return _factors(bag.counts, _with_columns(bag.grams, columns, len(self.grams)), idf)


def _factors(counts: sparse.csr_array, grams: sparse.csr_array, idf: NDArray[Any]) -> Factors:
    """A text has length 1 if no two of its words share an n-gram."""
    words = sparse.csr_array((idf, grams.indices, grams.indptr), grams.shape)
    squares = _squared(counts) @ (_squared(words) @ np.ones(words.shape[1], np.float32))
    scale = np.repeat(1 / np.sqrt(np.maximum(squares, 1e-6)), np.diff(counts.indptr))
    texts = sparse.csr_array((counts.data * scale, counts.indices, counts.indptr), counts.shape)
    return Factors(texts, words)


def _squared(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
