"""CUDA graphs. A pass over short texts is a thousand tiny kernels, and a GPU finishes each
sooner than Python can launch the next. A graph launches them all at once.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from worthit.engine.batches import Batch, Shape

# A larger batch keeps a GPU busy without help.
MAX_SLOTS = 16384
MAX_GRAPHS = 64

Pass = Callable[[Batch, bool], Tensor]


@cache
def _stream(device: str) -> torch.cuda.Stream:
    """One for good, because cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)


@contextmanager
def own_stream(device: str) -> Iterator[None]:
    """Where `Graphs` must run, since the default stream cannot be captured."""
    if device == "cpu":
        yield
        return
    torch.cuda.synchronize(device)
    try:
        with torch.cuda.device(device), torch.cuda.stream(_stream(device)):
            yield
    finally:
        torch.cuda.synchronize(device)


@dataclass(frozen=True)
class _Captured:
    graph: torch.cuda.CUDAGraph
    batch: Batch
    loss: Tensor


class Graphs:
    """One graph for each shape of batch. They run one at a time, so they share their memory."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.captured: dict[tuple[Shape, bool], _Captured] = {}
        self._seen: set[tuple[Shape, bool]] = set()
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, work: Pass, batch: Batch, accumulate: bool) -> Tensor:
        """What `work` gives for a batch that is still on the CPU. Valid until the next call."""
        key = batch.shape, accumulate
        if key not in self.captured:
            large = batch.shape.rows * batch.shape.length > MAX_SLOTS
            # The first pass of a shape loads its kernels, which a capture must not do.
            if key not in self._seen or large or len(self.captured) == MAX_GRAPHS:
                self._seen.add(key)
                return work(batch.to(self.device), accumulate)
            self.captured[key] = self._capture(work, batch.to(self.device), accumulate)
        captured = self.captured[key]
        captured.batch.data.copy_(batch.data, non_blocking=True)
        captured.graph.replay()
        return captured.loss

    def _capture(self, work: Pass, batch: Batch, accumulate: bool) -> _Captured:
        # A capture can neither use nor free the memory that earlier passes left cached.
        torch.cuda.empty_cache()
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        try:
            loss = work(batch, accumulate)
        finally:
            graph.capture_end()
        return _Captured(graph, batch, loss)
