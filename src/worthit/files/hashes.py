"""Hashes that tell texts and rows apart. Those of a text decide job keys, and must never change."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

# Each pattern starts with a literal, which the search skips to, and only then looks behind it.
HANDLE = re.compile(r"@(?<![\w@]@)\w+")
LINK = re.compile(r"https?://\S+|www\.(?<!\wwww\.)\w\S*")


def normalized(text: str) -> str:
    """Return a text without Unicode form, case, spacing, handles and links, which copies vary."""
    text = unicodedata.normalize("NFKC", text).casefold()
    if "://" in text or "www." in text:
        text = LINK.sub("http", text)
    if "@" in text:
        text = HANDLE.sub("@user", text)
    return " ".join(text.split())


def text_hash(text: str) -> int:
    """Return the XXH3 (64 bits, seed 0) of the text in UTF-8."""
    return xxh3_64_intdigest(text.encode())


def text_key(text: str) -> int:
    return xxh3_64_intdigest(normalized(text).encode())


def combined(*hashes: NDArray[Any]) -> NDArray[np.uint64]:
    """Return one hash for each row, which is equal where all of these numbers are."""
    result = np.zeros(len(hashes[0]), np.uint64)
    for each in hashes:
        result *= np.uint64(0x9E3779B97F4A7C15)
        result += each.astype(np.uint64, copy=False)
    return result


def repeats(identities: NDArray[np.uint64], labels: NDArray[Any]) -> NDArray[np.intp]:
    """Find the rows that add nothing to another of their identity: the same label, or none.

    An identity of 0 is unknown, and a label of 0 is none.
    """
    ordered = np.sort(identities)
    twice = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]
    del ordered
    rows = np.flatnonzero(pc.is_in(identities, pa.array(twice)))
    rows = rows[np.lexsort((-labels[rows], identities[rows]))]
    later, earlier = rows[1:], rows[:-1]
    nothing_new = (labels[later] == labels[earlier]) | (labels[later] == 0)
    found: NDArray[np.intp] = later[(identities[later] == identities[earlier]) & nothing_new]
    return found
