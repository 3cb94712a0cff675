"""The slots of a batch that a pass computes: all of them, or all but the filler.

Only attention needs rows. It must copy its inputs head by head in any case, and that copy can
put the filler back, so the other layers need never see it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from worthit.engine import layers
from worthit.engine.batches import FILLER, Batch


class _Move(torch.autograd.Function):
    """Select by `there`, and select the gradient by `back`, which is quicker than summing it.

    That is wrong only for filler, which attends to nothing else and is then dropped.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, there: Tensor, back: Tensor) -> Tensor:
        ctx.back = back
        return values.index_select(0, there)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.contiguous().index_select(0, ctx.back), None, None


def _move(values: Tensor, there: Tensor, back: Tensor) -> Tensor:
    moved: Tensor = _Move.apply(values, there, back)  # type: ignore[no-untyped-call]
    return moved


@dataclass(frozen=True)
class AllSlots:
    batch: Batch
    heads: int

    def take(self, values_RL: Tensor) -> Tensor:
        return values_RL.flatten()

    def with_filler(self, values_TH: Tensor) -> Tensor:
        return values_TH

    def split_heads(self, values_TH: Tensor) -> Tensor:
        size = values_TH.shape[1] // self.heads
        return values_TH.view(self.batch.shape.rows, -1, self.heads, size).transpose(1, 2)

    def join_heads(self, values_RALD: Tensor) -> Tensor:
        return values_RALD.transpose(1, 2).flatten(2).flatten(0, 1)

    def dropout(self, values_TH: Tensor, rate: float) -> Tensor:
        return layers.dropout(values_TH, rate)


class TextSlots(AllSlots):
    """Without the filler. Each batch then has a shape of its own, which only fp32 takes well."""

    @cached_property
    def _kept(self) -> Tensor:
        return (self.batch.texts_RL.flatten() != FILLER).nonzero()[:, 0]

    @cached_property
    def _tokens_RL(self) -> Tensor:
        """The token in each slot. Filler repeats the one before it."""
        texts_RL = self.batch.texts_RL
        return ((texts_RL != FILLER).flatten().cumsum(0) - 1).view_as(texts_RL)

    @cached_property
    def _by_head(self) -> tuple[Tensor, Tensor]:
        """Where each head of a slot lies among the tokens' heads, and the reverse."""
        length, heads_A = self.batch.shape.length, torch.arange(self.heads)
        there_RAL = self._tokens_RL[:, None] * self.heads + heads_A[:, None]
        kept_T1 = self._kept[:, None]
        back_TA = (kept_T1 // length * self.heads + heads_A) * length + kept_T1 % length
        return there_RAL.flatten(), back_TA.flatten()

    def take(self, values_RL: Tensor) -> Tensor:
        return values_RL.flatten()[self._kept]

    def with_filler(self, values_TH: Tensor) -> Tensor:
        return _move(values_TH, self._tokens_RL.flatten(), self._kept)

    def split_heads(self, values_TH: Tensor) -> Tensor:
        (rows, length, _), size = self.batch.shape, values_TH.shape[1] // self.heads
        return _move(values_TH.view(-1, size), *self._by_head).view(rows, -1, length, size)

    def join_heads(self, values_RALD: Tensor) -> Tensor:
        return _move(values_RALD.flatten(0, 2), *self._by_head[::-1]).view(len(self._kept), -1)

    def dropout(self, values_TH: Tensor, rate: float) -> Tensor:
        """Give each token the mask that its slot has when the filler is there."""
        return layers.dropout(values_TH, rate, (self._kept, self.batch.texts_RL.numel()))
