"""Devices, and the precision that each can train in."""

import re

import torch

from worthit.study.errors import InputError
from worthit.study.recipe import Precision

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def choose_device(name: str = "auto") -> str:
    """`cpu` or `cuda:N`."""
    if name == "cpu" or (name == "auto" and not gpu_count()):
        return "cpu"
    match = re.fullmatch(r"auto|cuda(?::([0-9]+))?", name)
    if not match:
        raise InputError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    index = int(match[1] or 0)
    if index >= gpu_count():
        raise InputError(
            f"The device {name!r} is not there: torch {torch.__version__} sees {gpu_count()} "
            "GPU(s). Choose another with --device, or install a CUDA build of torch."
        )
    return f"cuda:{index}"


def gpu_uuid(device: str) -> str | None:
    """NVML's name for the device. Its index there ignores CUDA_VISIBLE_DEVICES."""
    if device == "cpu":
        return None
    return f"GPU-{torch.cuda.get_device_properties(device).uuid}"


def has_bf16(device: str) -> bool:
    """Whether the hardware multiplies in bf16. Emulated, it is slower than fp32."""
    if device != "cpu":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def check_precision(precision: Precision, device: str) -> None:
    if precision == "fp16" and device == "cpu":
        raise InputError('precision = "fp16" needs a GPU. On a CPU use "auto", "bf16" or "fp32".')
    if precision == "bf16" and device != "cpu" and not has_bf16(device):
        name = torch.cuda.get_device_name(device)
        raise InputError(f'precision = "bf16" is beyond the {name}. Use "auto" or "fp16".')


def resolve_precision(precision: Precision, device: str) -> str:
    """A key of `DTYPES`."""
    check_precision(precision, device)
    if precision != "auto":
        return precision
    if has_bf16(device):
        return "bf16"
    return "fp32" if device == "cpu" else "fp16"
