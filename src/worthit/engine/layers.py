"""The operations of a packed pass that are cheaper than torch's own, on a CPU above all."""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional

NOISE = 1 << 22


@lru_cache(maxsize=4)
def _noise(rate: float, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(NOISE, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(dtype)


def dropout(values: Tensor, rate: float) -> Tensor:
    """On a CPU, drawing a mask costs more than the matrix product before it.

    So a mask is a window, at a random place, on noise that was drawn once. Its entries are
    independent and have the right rate, and it takes no time to make and no memory to keep.
    """
    if not rate:
        return values
    if values.is_cuda or rate == 1:
        return functional.dropout(values, rate)
    noise, count = _noise(rate, values.dtype), values.numel()
    sizes = [min(NOISE // 2, count - done) for done in range(0, count, NOISE // 2)]
    windows = [noise.narrow(0, int(torch.randint(NOISE - size, ())), size) for size in sizes]
    return values * (windows[0] if len(windows) == 1 else torch.cat(windows)).view(values.shape)


def rate(layer: nn.Module) -> float:
    """Of a dropout layer, as it stands: 0 outside training."""
    return layer.p if isinstance(layer, nn.Dropout) and layer.training else 0.0


def linear(values: Tensor, layer: nn.Linear) -> Tensor:
    """In the precision of the layer's weights."""
    return functional.linear(values.to(layer.weight.dtype), layer.weight, layer.bias)


def norm(values: Tensor, layer: nn.LayerNorm) -> Tensor:
    return functional.layer_norm(
        values.float(), layer.normalized_shape, layer.weight, layer.bias, layer.eps
    )


def attend(
    query_RALD: Tensor, key_RALD: Tensor, value_RALD: Tensor, bias_R1LL: Tensor, rate: float
) -> Tensor:
    """Attention, with its heads side by side again: [T, H]."""
    if query_RALD.is_cuda or not torch.is_grad_enabled():
        mixed_RALD = functional.scaled_dot_product_attention(
            query_RALD, key_RALD, value_RALD, bias_R1LL, rate
        )
    else:
        # With dropout, torch's CPU attention falls back to fp32 and draws its own masks.
        scores_RALL = query_RALD @ key_RALD.transpose(2, 3)
        scores_RALL = torch.add(bias_R1LL, scores_RALL, alpha=query_RALD.shape[3] ** -0.5)
        mixed_RALD = dropout(scores_RALL.softmax(3), rate) @ value_RALD
    return mixed_RALD.transpose(1, 2).flatten(2).flatten(0, 1)
