"""The operations of a packed pass that are cheaper than torch's own, on a CPU above all."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

NOISE = 1 << 21
PREFERS_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
LARGE_PRODUCT = 10**8
# Not cuDNN's attention, which compiles a plan for each new shape.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def on_gpu(values: Tensor) -> bool:
    return not values.is_cpu


@lru_cache(maxsize=4)
def _noise(rate: float, dtype: torch.dtype) -> Tensor:
    noise = torch.empty(NOISE, dtype=dtype)
    return noise.bernoulli_(1 - rate, generator=torch.Generator().manual_seed(0)).div_(1 - rate)


def dropout(values: Tensor, rate: float, among: tuple[Tensor, int] | None = None) -> Tensor:
    """On a CPU, drawing a mask costs more than the matrix product before it.

    So a mask is a window, at a random place, on noise that was drawn once. Its entries are
    independent and have the right rate, and it takes no time to make and no memory to keep.
    `among` says that the values are only these rows, of so many that the mask is drawn for.
    """
    if not rate:
        return values
    if on_gpu(values) or rate == 1:
        return functional.dropout(values, rate)
    shape = torch.Size([among[1], *values.shape[1:]]) if among else values.shape
    noise, count = _noise(rate, values.dtype), shape.numel()
    sizes = [min(NOISE // 2, count - done) for done in range(0, count, NOISE // 2)]
    windows = [noise.narrow(0, int(torch.randint(NOISE - size, ())), size) for size in sizes]
    mask = (windows[0] if len(windows) == 1 else torch.cat(windows)).view(shape)
    return values * (mask.index_select(0, among[0]) if among else mask)


def rate(layer: nn.Module) -> float:
    """Of a dropout layer, as it stands: 0 outside training."""
    return layer.p if isinstance(layer, nn.Dropout) and layer.training else 0.0


def linear(values: Tensor, layer: nn.Linear) -> Tensor:
    """In the precision of the layer's weights."""
    return product(values.to(layer.weight.dtype), layer.weight, layer.bias)


def product(values_TH: Tensor, weight_CH: Tensor, bias_C: Tensor | None) -> Tensor:
    # torch gives fp32 products to MKL, which is the quicker with AVX2, and slow on AMD's
    # processors with AVX-512. oneDNN compiles each shape, which only a large product pays for.
    if (
        PREFERS_ONEDNN
        and not torch.is_grad_enabled()
        and (values_TH.device.type, values_TH.dtype) == ("cpu", torch.float32)
        and len(values_TH) * weight_CH.numel() >= LARGE_PRODUCT
    ):
        operands = values_TH, weight_CH, bias_C
        result_TC: Tensor = torch.ops.mkldnn._linear_pointwise(*operands, "none", [], "")
        return result_TC
    return functional.linear(values_TH, weight_CH, bias_C)


class _Norm(torch.autograd.Function):
    """Layer norm with gradients that do not depend on the number of threads.

    torch's own sums its weights' gradients in one buffer for each thread.
    """

    @staticmethod
    def forward(
        ctx: Any, values_TH: Tensor, weight: Tensor, bias: Tensor | None, eps: float
    ) -> Tensor:
        normed_TH, mean_T1, scale_T1 = torch.native_layer_norm(
            values_TH, weight.shape, weight, bias, eps
        )
        ctx.save_for_backward(values_TH, weight, mean_T1, scale_T1)
        return normed_TH

    @staticmethod
    def backward(ctx: Any, gradient_TH: Tensor) -> tuple[Tensor | None, ...]:
        values_TH, weight, mean_T1, scale_T1 = ctx.saved_tensors
        of_values, _, _ = torch.ops.aten.native_layer_norm_backward.default(
            gradient_TH,
            values_TH,
            weight.shape,
            mean_T1,
            scale_T1,
            weight,
            None,
            [True, False, False],
        )
        of_weight = (values_TH - mean_T1).mul_(scale_T1).mul_(gradient_TH).sum(0)
        return of_values, of_weight, gradient_TH.sum(0) if ctx.needs_input_grad[2] else None, None


def norm(values_TH: Tensor, layer: nn.LayerNorm) -> Tensor:
    values_TH, weight = values_TH.float(), layer.weight
    if on_gpu(values_TH) or not torch.is_grad_enabled():
        return functional.layer_norm(values_TH, weight.shape, weight, layer.bias, layer.eps)
    normed_TH: Tensor = _Norm.apply(values_TH, weight, layer.bias, layer.eps)  # type: ignore[no-untyped-call]
    return normed_TH


def attend(
    query_RALD: Tensor, key_RALD: Tensor, value_RALD: Tensor, bias_R1LL: Tensor, rate: float
) -> Tensor:
    """Return what each head of each query reads: [R, A, L, D]."""
    if on_gpu(query_RALD) or not torch.is_grad_enabled():
        with sdpa_kernel(KERNELS):
            return functional.scaled_dot_product_attention(
                query_RALD, key_RALD, value_RALD, bias_R1LL, rate
            )
    # With dropout, torch's CPU attention falls back to fp32 and draws its own masks.
    scores_RALL = query_RALD @ key_RALD.transpose(2, 3)
    return _shares(scores_RALL, bias_R1LL, query_RALD.shape[3], rate) @ value_RALD


def attend_from_few(
    query_RAQD: Tensor,
    inputs_RLH: Tensor,
    key: nn.Linear,
    value: nn.Linear,
    bias_R1QL: Tensor,
    rate: float,
) -> Tensor:
    """Return what `attend` would, without making a key and a value for each slot.

    The keys' weights are applied to the Q queries, and the values' to what those read. The keys'
    bias adds the same to all of a query's scores, which softmax ignores.
    """
    rows, heads, queries, size = query_RAQD.shape
    key_ADH, value_ADH = (layer.weight.view(heads, size, -1) for layer in (key, value))
    sought_RAQH = torch.einsum("raqd,adh->raqh", query_RAQD, key_ADH)
    scores_RAQL = (sought_RAQH.flatten(1, 2) @ inputs_RLH.mT).view(rows, heads, queries, -1)
    shares_RAQL = _shares(scores_RAQL, bias_R1QL, size, rate)
    read_RAQH = (shares_RAQL.flatten(1, 2) @ inputs_RLH).view(rows, heads, queries, -1)
    mixed_RAQD = torch.einsum("raqh,adh->raqd", read_RAQH, value_ADH)
    # After dropout, the shares no longer sum to 1.
    return mixed_RAQD + shares_RAQL.sum(3, keepdim=True) * value.bias.view(heads, 1, size)


def _shares(scores_RALL: Tensor, bias_R1LL: Tensor, size: int, rate: float) -> Tensor:
    return dropout(torch.add(bias_R1LL, scores_RALL, alpha=size**-0.5).softmax(3), rate)
