"""Devices, and the precision that each can train in."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from worthit.engine.architectures import needs_fp32
from worthit.engine.speed import bf16_speedup
from worthit.study.errors import InputError
from worthit.study.recipe import Precision

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
MPS = "mps"
# Products are only part of a step, and bf16 adds conversions to the rest.
BF16_MARGIN = 1.3

_log = logging.getLogger(__name__)


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def usable_gpus() -> list[str]:
    """Return the GPUs for which this build of torch has code. On others, torch only warns."""
    return [f"cuda:{index}" for index in range(gpu_count()) if _has_code(index)]


def _has_code(index: int) -> bool:
    """A binary runs on later GPUs of its generation, and PTX (`compute_`) on all later ones."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    gpu = torch.cuda.get_device_capability(index)
    return not built or any(  # ROCm names its targets in another way
        (int(major), int(minor)) <= gpu and (form == "compute" or int(major) == gpu[0])
        for form, major, minor in built
    )


def _lacks_code(index: int) -> str:
    return (
        f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name(index)}. "
        "To use that GPU, install a build of torch for a CUDA version that supports it."
    )


@cache
def _warn_once(message: str) -> None:
    _log.warning(message)


def held_gpus() -> list[str]:
    """Return the UUIDs of the GPUs on which this process has worked."""
    held = [index for index in range(gpu_count()) if torch.cuda.max_memory_reserved(index)]
    return [str(gpu_uuid(f"cuda:{index}")) for index in held]


def choose_device(name: str = "auto", slot: int = 0) -> str:
    """Return `cpu`, `cuda:N` or `mps`. Workers take the GPUs in turn, by their `slot`.

    Apple's GPU is taken only by name, since it has never run for real.
    """
    if name == MPS:
        if not torch.backends.mps.is_available():
            raise InputError(
                f"The device 'mps' is not there: it needs Apple silicon, and torch "
                f"{torch.__version__} sees none. Choose another with --device."
            )
        return MPS
    if name == "cpu" or (name == "auto" and not gpu_count()):
        return "cpu"
    match = re.fullmatch(r"auto|cuda(?::([0-9]+))?", name)
    if not match:
        raise InputError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    usable, index = usable_gpus(), int(match[1] or 0)
    if usable and not match[1]:
        return usable[slot % len(usable)]
    if name == "auto":
        _warn_once(f"This runs on the CPU, since {_lacks_code(index)}")
        return "cpu"
    if index >= gpu_count():
        raise InputError(
            f"The device {name!r} is not there: torch {torch.__version__} sees {gpu_count()} "
            "GPU(s). Choose another with --device, or install a CUDA build of torch."
        )
    if f"cuda:{index}" not in usable:
        raise InputError(f"The device {name!r} cannot be used: {_lacks_code(index)}")
    return f"cuda:{index}"


def gpu_uuid(device: str) -> str | None:
    """Return NVML's name for the device. Its index there ignores CUDA_VISIBLE_DEVICES."""
    if device == "cpu":
        return None
    if device == MPS:
        return MPS
    return f"GPU-{torch.cuda.get_device_properties(device).uuid}"


def has_bf16(device: str) -> bool:
    """Tell whether the hardware multiplies in bf16. Emulated, it is slower than fp32."""
    if device == MPS:
        return False
    if device != "cpu":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def check_precision(precision: Precision, device: str) -> None:
    if precision in ("bf16", "fp16") and device == MPS:
        raise InputError(f'precision = "{precision}" is not offered on mps. Use "auto" or "fp32".')
    if precision == "fp16" and device == "cpu":
        raise InputError('precision = "fp16" needs a GPU. On a CPU use "auto", "bf16" or "fp32".')
    if precision == "bf16" and device != "cpu" and not has_bf16(device):
        name = torch.cuda.get_device_name(device)
        raise InputError(f'precision = "bf16" is beyond the {name}. Use "auto" or "fp16".')


def resolve_precision(
    precision: Precision, device: str, config: Any = None, earlier: str | None = None
) -> str:
    """Return a key of `DTYPES`, for the model with this `config`.

    "auto" keeps what it came to in an `earlier` attempt at the job, if the device can do that.
    """
    check_precision(precision, device)
    if config is not None and needs_fp32(config):
        if precision not in ("auto", "fp32"):
            raise InputError(
                f'precision = "{precision}" fails with {config.model_type} models. '
                'Use "auto" or "fp32".'
            )
        return "fp32"
    if precision != "auto":
        return precision
    cuda = device.startswith("cuda")
    native = {"bf16": has_bf16(device), "fp16": cuda, "fp32": True}
    if earlier is not None and native.get(earlier):
        return earlier
    if native["bf16"] and (cuda or bf16_speedup() >= BF16_MARGIN):
        return "bf16"
    return "fp16" if cuda else "fp32"


def lacks_memory(error: RuntimeError) -> bool:
    """Tell whether a device ran out of memory. On mps, torch raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


@contextmanager
def borrowed(device: str) -> Iterator[None]:
    """Make the device the current one, and leave its random numbers as they were."""
    if device == MPS:
        before = torch.mps.get_rng_state()
        try:
            yield
        finally:
            torch.mps.set_rng_state(before)
    else:
        gpus = [] if device == "cpu" else [device]
        with torch.random.fork_rng(devices=gpus), torch.cuda.device(gpus[0] if gpus else -1):
            yield


def seed_device(device: str, seed: int) -> None:
    """Seed a device's random numbers. Call it inside `borrowed`."""
    if device == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        (torch.mps if device == MPS else torch.cuda).manual_seed(seed)
