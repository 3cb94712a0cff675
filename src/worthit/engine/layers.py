"""The operations of a packed pass that are cheaper than torch's own, on a CPU above all."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

NOISE = 1 << 21
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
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


def dropout(values: Tensor, rate: float) -> Tensor:
    """On a CPU, drawing a mask costs more than the matrix product before it.

    So a mask is a window, at a random place, on noise that was drawn once. Its entries are
    independent and have the right rate, and it takes no time to make and no memory to keep.
    """
    if not rate:
        return values
    if on_gpu(values) or rate == 1:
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
    return product(values.to(layer.weight.dtype), layer.weight, layer.bias)


def product(values_TH: Tensor, weight_CH: Tensor, bias_C: Tensor | None) -> Tensor:
    # torch gives fp32 products to MKL, which is slow on AMD's processors. oneDNN is not, but
    # it compiles a kernel for each shape, which only a large product pays for.
    if (
        HAS_ONEDNN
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
    """Attention, with its heads side by side again: [T, H]."""
    if on_gpu(query_RALD) or not torch.is_grad_enabled():
        with sdpa_kernel(KERNELS):
            mixed_RALD = functional.scaled_dot_product_attention(
                query_RALD, key_RALD, value_RALD, bias_R1LL, rate
            )
    else:
        # With dropout, torch's CPU attention falls back to fp32 and draws its own masks.
        scores_RALL = query_RALD @ key_RALD.transpose(2, 3)
        scores_RALL = torch.add(bias_R1LL, scores_RALL, alpha=query_RALD.shape[3] ** -0.5)
        mixed_RALD = dropout(scores_RALL.softmax(3), rate) @ value_RALD
    return mixed_RALD.transpose(1, 2).flatten(2).flatten(0, 1)
