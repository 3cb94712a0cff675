"""How fast this processor multiplies in bf16. Having the instruction does not tell."""

import functools
import math
import sys
import time

import torch
from torch.nn import functional

ROWS, WIDTH, ROUNDS = 256, 512, 8

# CPU time, which other processes do not lengthen. Windows counts that only in steps of 16 ms,
# and there the shortest of several rounds is seldom one that was interrupted.
_clock = time.perf_counter if sys.platform == "win32" else time.thread_time


@functools.cache
def bf16_speedup() -> float:
    """How many times as fast as in fp32 one thread does a layer's product."""
    best = dict.fromkeys((torch.float32, torch.bfloat16), math.inf)
    weights = {dtype: torch.ones(WIDTH, WIDTH, dtype=dtype, device="cpu") for dtype in best}
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for _ in range(ROUNDS):
            for dtype, weight in weights.items():
                began = _clock()
                functional.linear(weight[:ROWS], weight)
                best[dtype] = min(best[dtype], _clock() - began)
    finally:
        torch.set_num_threads(threads)
    return best[torch.float32] / max(best[torch.bfloat16], 1e-9)
