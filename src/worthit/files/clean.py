"""Raw posts to training text, by the rules of TimeLMs (Loureiro et al., 2022)."""

import functools
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

from worthit.files import columns, hashes
from worthit.files.blocks import Block, Record, Warn, well_formed
from worthit.files.formats import streams
from worthit.files.formats.writers import Writer
from worthit.files.sources import Source, column_doubts, find_columns
from worthit.study.errors import InputError
from worthit.study.words import shown

_LINK = re.compile(hashes.LINK.pattern, re.IGNORECASE)
_NOBODY = {"", "[deleted]"}  # Reddit gives every closed account that one name
PERMUTATIONS = 64
SIMILARITY = 0.8  # the share of their distinct words that two texts have in common
_COMPARED = 200_000  # pairs at a time


@functools.cache
def _punctuation() -> dict[int, None]:
    marks = (code for code in range(0x10000) if unicodedata.category(chr(code))[0] == "P")
    return dict.fromkeys([*marks, *map(ord, string.punctuation)])


def signatures(texts: Sequence[str]) -> NDArray[np.uint8]:
    """Return one byte of each MinHash of a text's lower-cased words without punctuation.

    A byte matches by chance once in 256, which is far below the error of the estimate itself.
    """
    marks = _punctuation()
    words = [text.lower().translate(marks).split() or [text] for text in texts]
    digests = RMinHash.digests_from_token_sets(words, PERMUTATIONS, 1)
    return np.array(digests, np.uint32).astype(np.uint8)


def repeats(signed: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Mark the texts that are nearly the same as an earlier one.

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


@dataclass(frozen=True)
class Cleaned:
    rows_in: int
    rows_out: int
    removed: dict[str, int]  # rows, each under the first rule that it met
    masked: dict[str, int]  # handles and links, in the rows that were kept
    warnings: list[str]


def _read_handles(path: Path) -> frozenset[str]:
    handles = set()
    for number, line in enumerate(streams.lines(path, None), 1):
        form = re.fullmatch(r'"?@?(\w*)"?', line.strip())
        if form is None:
            raise InputError(
                f"{path}, line {number}: {shown(line.strip())} is not a handle. "
                "Give one to a line, with or without its @."
            )
        handles.add(f"@{form[1].casefold()}")
    return frozenset(handles)


def _mask(text: str, kept: frozenset[str], counts: Counter[str]) -> str:
    def handle(match: re.Match[str]) -> str:
        if match[0] == "@user" or match[0].casefold() in kept:
            return match[0]
        counts["handles"] += 1
        return "@user"

    if "://" in text or "www." in text.lower():
        text, links = _LINK.subn("http", text)
        counts["links"] += links
    if "@" in text:
        text = hashes.HANDLE.sub(handle, text)
    return well_formed(" ".join(text.split()))


def _blocks(
    source: Source, author: str | None, warn: Warn
) -> Iterator[tuple[Block, dict[str, str]]]:
    """Yield every block, with the columns of its text and its author."""
    for opener in source.openers(warn):
        found: dict[str, str] = {}
        for block in opener():
            if not found:
                found = find_columns(source, block, opener)
                if found["text"] not in block.names and (block.fixed or "[" in found["text"]):
                    raise InputError(
                        f"{block.origin}: `clean` writes the text back, so it needs a column with "
                        f"a name of its own, which {found['text']!r} is not."
                    )
                for doubt in column_doubts(source, block, found):
                    warn(doubt.message)
            if "author" not in found:
                names, origin = block.names, block.origin
                if author:
                    found["author"] = columns.find_named(author, "author", names, origin)
                elif guess := columns.guess_by_name("author", names, origin):
                    found["author"] = guess
            yield block, found


def _authors(block: Block, name: str | None) -> NDArray[np.uint64]:
    """Return a hash of each row's author, or 0 for none."""
    names = block.strings(name) if name else [""] * len(block.places)
    return np.array(
        [0 if n in _NOBODY else hashes.text_hash(well_formed(n.casefold())) for n in names], "u8"
    )


def _by_top_authors(authors: NDArray[np.uint64], share: float) -> NDArray[np.bool_]:
    names, posts = np.unique(authors[authors != 0], return_counts=True)
    if not len(names):
        return np.zeros(len(authors), bool)
    # Authors who tie with one who stays also stay, or the choice among them would be arbitrary.
    most = np.sort(posts)[::-1][min(int(len(names) * share + 1e-9), len(names) - 1)]
    return np.isin(authors, names[posts > most])


def _put(record: Record, name: str, text: str) -> None:
    while name not in record:
        outer, _, name = name.partition(".")
        record = record[outer]
    record[name] = text


def clean(
    source: Source,
    out: Path,
    *,
    keep_handles: Path | None = None,
    author: str | None = None,
    top_authors: float = 0.01,
    near_duplicates: bool = True,
    force: bool = False,
) -> Cleaned:
    """Write the rows that stay, with their texts masked and their other columns as they were.

    The first pass decides which rows stay, from about 73 bytes of each; the second writes them.
    """
    if not 0 <= top_authors < 1:
        raise InputError(
            f"The share of top authors is {top_authors}. Give one from 0 to under 1, as in 0.01."
        )
    writer = Writer(out, source.paths() + ([keep_handles] if keep_handles else []), force)
    kept_handles = _read_handles(keep_handles) if keep_handles else frozenset()
    source = replace(source, needs=frozenset({"text"}), wants=frozenset())
    warnings: dict[str, None] = {}

    filled, authors, signed = [], [], []
    for block, found in _blocks(source, author, warnings.setdefault):
        texts = block.strings(found["text"])
        filled.append(np.array(list(map(bool, texts))))
        authors.append(_authors(block, found.get("author")))
        if near_duplicates:
            unused: Counter[str] = Counter()
            signed.append(signatures([_mask(t, kept_handles, unused) for t in texts]))
        writer.survey(block.records)
    if not any(each.any() for each in filled):
        raise InputError(f"{source} has no rows with a text: it is empty, or holds only a header.")

    stays, by = np.concatenate(filled), np.concatenate(authors)
    if top_authors and not by.any():
        warnings.setdefault(
            "No column looks like the author's, so the most active authors were not removed. "
            "Name it with `author` (--author)."
        )
    active = _by_top_authors(by, top_authors) & stays
    removed = {"empty text": int((~stays).sum()), "most active authors": int(active.sum())}
    stays &= ~active
    repeated = repeats(np.concatenate(signed)[stays]) if signed else np.zeros(0, bool)
    stays[np.flatnonzero(stays)[np.flatnonzero(repeated)]] = False
    removed["near-duplicates"] = int(repeated.sum())

    masked = Counter({"handles": 0, "links": 0})

    def runs() -> Iterator[list[Record]]:
        first = 0
        for block, found in _blocks(source, author, warnings.setdefault):
            texts, records = block.strings(found["text"]), block.records()
            chosen = np.flatnonzero(stays[first : first + len(texts)]).tolist()
            for index in chosen:
                _put(records[index], found["text"], _mask(texts[index], kept_handles, masked))
            first += len(texts)
            yield [records[index] for index in chosen]
        if first != len(stays):
            raise InputError(f"{source} changed while it was read. Wait until it is complete.")

    writer.write(runs())
    return Cleaned(len(stays), int(stays.sum()), removed, dict(masked), list(warnings))
