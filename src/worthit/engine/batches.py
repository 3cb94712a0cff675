"""Laying texts out in rows for the encoder.

Shapes, here and in the rest of the engine: R rows of L slots, T = R x L slots in all, N picked
slots, H hidden units, A attention heads of D units, C classes or words.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from worthit.engine.tokens import Integers, Tokens, offsets

IGNORED = -100
FILLER = -1
ROW = 64


@dataclass(frozen=True, eq=False)
class Examples:
    """Texts end to end, and the tokens at which something is to be predicted."""

    ids: Integers
    lengths: Integers
    picks: Integers
    """Ascending indices into `ids`."""
    targets: Integers
    """A class for each pick or, where it may have several, a row of an indicator matrix."""
    weights: NDArray[np.float32] | None = None
    """What each pick's loss is multiplied by in training."""

    def split(self, size: int, slots: int | None = None) -> Iterator["Examples"]:
        """Yield at most `size` texts at a time, and no more than fill `slots` once padded.

        Parts with nothing to predict are left out.
        """
        ends, stop = np.concatenate([[0], np.cumsum(self.lengths)]), 0
        while (first := stop) < len(self.lengths):
            stop = min(first + size, len(self.lengths))
            if slots is not None:
                padded = (
                    np.maximum.accumulate(self.lengths[first:stop]) * np.r_[1 : stop - first + 1]
                )
                stop = first + max(1, int((padded <= slots).sum()))
            start, end = ends[first], ends[stop]
            inside = slice(*np.searchsorted(self.picks, [start, end]))
            if inside.stop > inside.start:
                yield Examples(
                    self.ids[start:end],
                    self.lengths[first:stop],
                    self.picks[inside] - start,
                    self.targets[inside],
                    None if self.weights is None else self.weights[inside],
                )


def labelled(texts: Tokens, labels: Integers) -> Examples:
    """Return a classifier's examples. The packed path reads each text's first token."""
    return Examples(texts.flat(), texts.lengths, offsets(texts.lengths), labels)


def next_tokens(texts: Tokens) -> Examples:
    """Return a decoder's examples: each token but a text's last predicts the one after it."""
    ids, picks = texts.flat(), np.flatnonzero(texts.positions()) - 1
    return Examples(ids, texts.lengths, picks, ids[picks + 1])


def by_length(lengths: Integers, tokens: int) -> Iterator[Integers]:
    """Indices of texts of like length, in groups of about `tokens` slots, the longest first."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        count = max(1, tokens // max(1, int(lengths[order[start]])))
        yield order[start : start + count]
        start += count


class Shape(NamedTuple):
    rows: int
    length: int
    picks: int


@dataclass(frozen=True)
class Batch:
    """Views of one tensor, so that a batch reaches a GPU in a single copy."""

    data: Tensor
    shape: Shape

    def _slots(self, index: int) -> Tensor:
        rows, length, _ = self.shape
        return self.data[index * rows * length : (index + 1) * rows * length].view(rows, length)

    @property
    def ids_RL(self) -> Tensor:
        return self._slots(0)

    @property
    def positions_RL(self) -> Tensor:
        return self._slots(1)

    @property
    def texts_RL(self) -> Tensor:
        """The number of the text in each slot, or `FILLER`."""
        return self._slots(2)

    @property
    def picks_N(self) -> Tensor:
        return self.data[-2 * self.shape.picks : -self.shape.picks]

    @property
    def targets_N(self) -> Tensor:
        """`IGNORED` for picks that only round the shape up."""
        return self.data[-self.shape.picks :]

    def queries(self) -> tuple[Tensor, Tensor]:
        """As many slots Q from each row as hold all the picks, and each pick's place in those."""
        rows, length, _ = self.shape
        picks = self.picks_N[self.targets_N != IGNORED].numpy()
        homes = picks // length
        counts = np.bincount(homes, minlength=rows)
        most = int(counts.max())
        width = 1 if most == 1 else max(8, _round_up(most, 1))
        order = np.argsort(homes, kind="stable")
        places = homes * width
        places[order] += np.arange(len(picks)) - offsets(counts)[homes[order]]
        slots = np.repeat(np.arange(rows) * length, width)
        slots[places] = picks
        places = np.pad(places, (0, self.shape.picks - len(places)))
        return torch.from_numpy(slots), torch.from_numpy(places)

    def to(self, device: str) -> "Batch":
        # Only CUDA is sure to have read the source before that is freed.
        return Batch(self.data.to(device, non_blocking=device.startswith("cuda")), self.shape)


def pad(examples: Examples, pad_id: int) -> Batch:
    """One text to a row."""
    rows, length = len(examples.lengths), int(examples.lengths.max())
    shape = Shape(rows, length, len(examples.picks))
    return _fill(examples, np.arange(rows) * length, shape, pad_id)


def pack(examples: Examples, pad_id: int, unit: int = 1, skips_pad: bool = False) -> Batch:
    """Several texts to a row of a multiple of `unit` slots, so that few slots are filler.

    Shapes are rounded up, since each new one costs a CPU time and memory for compiled kernels.
    With `skips_pad`, a padding token within a text takes no position, as in RoBERTa.
    """
    lengths = examples.lengths.tolist()
    snug = -(-max(lengths) // unit) * unit
    rounded = -(-snug // ROW) * ROW
    fits = {length: _best_fit(lengths, length) for length in (rounded, rounded + ROW, snug)}

    def cost(length: int) -> float:
        # Attention doubles a slot's cost in a row of about a thousand. An unusual length must
        # earn its shape, as it does when the texts are all about as long.
        return fits[length][1] * length * (1 + length / 1000) * (1 if length == rounded else 1.1)

    length = min(fits, key=cost)
    starts, rows = fits[length]
    shape = Shape(rows, length, _round_up(len(examples.picks), 4))
    return _fill(examples, np.array(starts), shape, pad_id, skips_pad)


def _round_up(number: int, bits: int) -> int:
    """The next number that has only so many significant bits."""
    unit = 1 << max(0, number.bit_length() - bits)
    return -(-number // unit) * unit


def _best_fit(lengths: list[int], capacity: int) -> tuple[list[int], int]:
    """Each text's first slot, and the number of rows: longest first, into the fullest row."""
    starts = [0] * len(lengths)
    spaces: list[tuple[int, int]] = []
    for text in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        at = bisect_left(spaces, (lengths[text], 0))
        space, row = spaces.pop(at) if at < len(spaces) else (capacity, len(spaces))
        starts[text] = (row + 1) * capacity - space
        insort(spaces, (space - lengths[text], row))
    return starts, len(spaces)


def _fill(
    examples: Examples, starts: Integers, shape: Shape, pad_id: int, skips_pad: bool = False
) -> Batch:
    texts = np.repeat(np.arange(len(examples.lengths)), examples.lengths)
    positions = np.arange(len(texts)) - offsets(examples.lengths)[texts]
    slots = starts[texts] + positions
    if skips_pad and (typed := examples.ids == pad_id).any():
        before = np.cumsum(typed) - typed
        positions = np.where(
            typed, -1, positions - before + before[offsets(examples.lengths)][texts]
        )
    size = shape.rows * shape.length
    data = np.repeat(
        np.array([pad_id, 0, FILLER, 0, IGNORED], np.int64), [size] * 3 + [shape.picks] * 2
    )
    data[: 3 * size].reshape(3, size)[:, slots] = examples.ids, positions, texts
    picked = (
        slots[examples.picks],
        examples.targets if examples.targets.ndim == 1 else 0 * examples.picks,
    )
    data[3 * size :].reshape(2, shape.picks)[:, : len(examples.picks)] = picked
    return Batch(torch.from_numpy(data), shape)
