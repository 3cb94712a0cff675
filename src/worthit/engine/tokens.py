"""Texts as token ids, made once and memory-mapped."""

import io
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from worthit.engine import model_files
from worthit.engine.session import PLAIN, Session
from worthit.engine.usage import Usage
from worthit.engine.vocabulary import Vocabulary, quietly, vocabulary
from worthit.store.files import replacing

Integers = NDArray[np.integer[Any]]

# A file is the ids, each text's length, whether each was cut, and then this:
# the number of texts and a checksum of all that.
FOOTER = struct.Struct("<QI")
CHUNK_TEXTS = 4096
CHUNK_CHARACTERS = 1_000_000
# Far more than BERTweet's 128 tokens. Its normalizer's time is quadratic in a text without spaces.
TWEET_CHARACTERS = 4000


@dataclass(frozen=True, eq=False)
class Tokens:
    """Text i is `ids[starts[i] : starts[i] + lengths[i]]`, special tokens included."""

    ids: Integers
    starts: Integers
    lengths: Integers
    truncated: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def cut(self) -> int:
        """The number of texts that were truncated."""
        return int(self.truncated.sum())

    def take(self, indices: ArrayLike) -> "Tokens":
        """These texts, without a copy of their ids."""
        at = np.asarray(indices)
        at = at if at.size else at.astype(np.int64)
        return Tokens(self.ids, self.starts[at], self.lengths[at], self.truncated[at])

    def positions(self) -> Integers:
        """For each id of `flat()`, its place in its text."""
        starts = np.repeat(offsets(self.lengths), self.lengths)
        return np.arange(len(starts)) - starts

    def flat(self) -> Integers:
        """A copy of the texts' ids, end to end."""
        return self.ids.take(np.repeat(self.starts, self.lengths) + self.positions())

    def chunks(self) -> Iterator[Integers]:
        """`flat()` in pieces, since its index takes several times the memory of the ids."""
        for start in range(0, len(self), CHUNK_TEXTS):
            yield self.take(np.arange(start, min(start + CHUNK_TEXTS, len(self)))).flat()

    @staticmethod
    def join(parts: Sequence["Tokens"]) -> "Tokens":
        ids = np.concatenate([np.zeros(0, np.int32), *chain(*(part.chunks() for part in parts))])
        lengths = np.concatenate([np.zeros(0, np.int32), *(part.lengths for part in parts)])
        truncated = np.concatenate([np.zeros(0, np.bool_), *(part.truncated for part in parts)])
        return Tokens(ids, offsets(lengths), lengths, truncated)


def offsets(lengths: Integers) -> Integers:
    """Where each of several runs starts, when they lie end to end."""
    return np.cumsum(lengths, dtype=np.int64) - lengths


def tokenize(
    folder: Path,
    texts: pa.Array | pa.ChunkedArray | Sequence[str],
    max_length: int,
    *,
    usage: Usage | None = None,
    cache: Path | None = None,
    name: str | None = None,
    session: Session = PLAIN,
) -> Tokens:
    """Tokenize, or read from the folder `cache` the texts whose content digest is `name`.

    With a `usage`, texts are read as the model's own library reads them. Without, as in training.
    """
    words, prompt = vocabulary(folder, usage), usage.prompt if usage else ""
    max_length = min(max_length, words.max_length)
    if cache is None or name is None:
        buffer = io.BytesIO()
        _write(buffer, words, prompt, texts, max_length, session)
        return _read(np.frombuffer(buffer.getbuffer(), np.uint8))
    own = [prompt, words.cuts_left, words.tokenizer.split_special_tokens] if usage else []
    path = cache / f"{model_files.digest(name, words.digest, max_length, *own)}.tokens"
    if not _is_whole(path):
        with replacing(path) as partial, partial.open("wb") as file:
            _write(file, words, prompt, texts, max_length, session)
    return _read(np.asarray(np.memmap(path, np.uint8, "r")))


class OnDemand:
    """Texts that are tokenized as they are taken.

    A round of millions reads each text once, and would otherwise wait minutes for its first step.
    """

    def __init__(self, folder: Path, texts: pa.ChunkedArray, max_length: int) -> None:
        self._folder, self._texts, self._max_length = folder, texts, max_length
        self._truncated = np.zeros(len(texts), np.bool_)

    def __len__(self) -> int:
        return len(self._texts)

    @property
    def cut(self) -> int:
        """Among those taken so far."""
        return int(self._truncated.sum())

    def take(self, indices: Integers) -> Tokens:
        chosen = [self._texts[index].as_py() for index in indices.tolist()]
        tokens = tokenize(self._folder, chosen, self._max_length)
        self._truncated[indices] = tokens.truncated
        return tokens


def _chunks(texts: pa.Array | pa.ChunkedArray | Sequence[str]) -> Iterator[list[str]]:
    """Few enough texts for the tokenizer to take little memory and well under a second."""
    for start in range(0, len(texts), CHUNK_TEXTS):
        part: Any = texts[start : start + CHUNK_TEXTS]
        chunk, characters = [], 0
        for text in part.to_pylist() if hasattr(part, "to_pylist") else part:
            chunk.append(text or "")
            characters += len(chunk[-1])
            if characters >= CHUNK_CHARACTERS:
                yield chunk
                chunk, characters = [], 0
        if chunk:
            yield chunk


def _encode(words: Vocabulary, texts: list[str]) -> list[list[int]]:
    if words.tokenizer.is_fast:
        backend = words.tokenizer.backend_tokenizer
        backend.no_truncation()  # a call through transformers leaves its own behind
        return [text.ids for text in backend.encode_batch_fast(texts)]
    if words.normalizes_tweets:
        kept = slice(-TWEET_CHARACTERS, None) if words.cuts_left else slice(TWEET_CHARACTERS)
        texts = [text[kept] for text in texts]
    with quietly():
        return [words.tokenizer.encode(text) for text in texts]


def _write(
    file: BinaryIO,
    words: Vocabulary,
    prompt: str,
    texts: pa.Array | pa.ChunkedArray | Sequence[str],
    max_length: int,
    session: Session,
) -> None:
    lengths = np.zeros(len(texts), np.int32)
    done = checksum = 0
    for chunk in _chunks(texts):
        rows = _encode(words, [prompt + text for text in chunk])
        rows = [row or [words.filler] for row in rows]  # a decoder may add no token of its own
        lengths[done : done + len(rows)] = [len(row) for row in rows]
        for row in rows:
            if (excess := len(row) - max_length) > 0:
                start = words.leading if words.cuts_left else max_length - words.trailing
                del row[start : start + excess]
        ids = np.fromiter(chain.from_iterable(rows), np.int32).tobytes()
        file.write(ids)
        checksum = zlib.crc32(ids, checksum)
        done += len(rows)
        session.tick(done, len(texts))
    tail = np.minimum(lengths, max_length).tobytes() + (lengths > max_length).tobytes()
    file.write(tail + FOOTER.pack(done, zlib.crc32(tail + struct.pack("<Q", done), checksum)))


def _is_whole(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size < FOOTER.size:
        return False
    left, checksum = path.stat().st_size - 4, 0
    with path.open("rb") as file:
        while block := file.read(min(left, 1 << 22)):
            left, checksum = left - len(block), zlib.crc32(block, checksum)
        return file.read() == struct.pack("<I", checksum)


def _read(data: NDArray[np.uint8]) -> Tokens:
    count, _ = FOOTER.unpack(data[-FOOTER.size :].tobytes())
    end = len(data) - FOOTER.size
    ids, lengths, truncated = np.split(data[:end], [end - 5 * count, end - count])
    sizes = lengths.view(np.int32)
    return Tokens(ids.view(np.int32), offsets(sizes), sizes, truncated.view(np.bool_))
