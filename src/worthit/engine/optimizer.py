"""AdamW with clipping and loss scaling, over weights that lie in one flat tensor."""

import math
from contextlib import ExitStack
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from worthit.engine.devices import MPS
from worthit.engine.network import Network
from worthit.study.recipe import Recipe

ALIGNMENT = 64
BLOCK = 4096
MAX_NORM = 1.0


def learning_rate(recipe: Recipe, done: int, total: int) -> float:
    """Linear warm-up and decay, as transformers rounds them, after `done` steps."""
    warmup = math.ceil(total * recipe.warmup)
    share = done / warmup if done < warmup else (total - done) / max(1, total - warmup)
    return recipe.learning_rate * share


class Optimizer:
    """Takes over a network's trainable weights, and keeps their master copy in fp32.

    With weights, gradients and moments each in one tensor, a step is a few passes over memory
    instead of several operations for each of some hundred weights.
    """

    def __init__(self, network: Network, weight_decay: float) -> None:
        self.weight_decay = weight_decay
        self.scales_loss = network.precision == "fp16"
        self._on_mps = network.device == MPS
        named = {n: w for n, w in network.model.named_parameters() if w.requires_grad}
        lowered = {id(weight) for weight in network.lowered()}
        decayed = {name for name, weight in named.items() if _decays(name, weight)}
        # In this order the weights that decay are one run, and so are those in low precision.
        order = [(True, False), (True, True), (False, True), (False, False)]
        groups = {n: order.index((n in decayed, id(w) in lowered)) for n, w in named.items()}
        names = sorted(named, key=groups.__getitem__)
        sizes = [-(-named[name].numel() // ALIGNMENT) * ALIGNMENT for name in names]
        self.places = {
            name: (start, named[name].shape)
            for name, start in zip(names, accumulate(sizes, initial=0), strict=False)
        }
        ends = [
            sum(size for name, size in zip(names, sizes, strict=True) if groups[name] <= group)
            for group in range(3)
        ]
        self._decay_end, self._low = ends[1], slice(ends[0], ends[2])

        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(shape, dtype=dtype, device=network.device)

        size = -(-sum(sizes) // BLOCK) * BLOCK
        self.master, self.gradient = zeros(size), zeros(size)
        self.first, self.second, self.steps = zeros(size), zeros(size), zeros(2)
        self.scale = zeros() + (2.0**16 if self.scales_loss else 1.0)
        self.clean_steps = zeros(dtype=torch.int32)
        self._working = zeros(ends[2] - ends[0], dtype=network.dtype)
        self.weights = [named[name] for name in names]
        self._gradients = list(self.named(self.gradient).values())
        for name, view in self.named(self.master).items():
            weight, start = named[name], self.places[name][0] - ends[0]
            view.copy_(weight.detach())
            if id(weight) in lowered:
                view = self._working[start : start + view.numel()].view_as(view)
            weight.data = view
        if network.device == "cpu" and network.packed:
            # A batch uses few of the words. A masked-LM head, which shares them, uses all.
            words = network.model.get_input_embeddings()
            words.sparse = network.model.get_output_embeddings() is None
        network.model.to(network.device)
        self.refresh()

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views of `master`, or of a tensor like it, under the weights' names."""
        return {
            name: flat[start : start + shape.numel()].view(shape)
            for name, (start, shape) in self.places.items()
        }

    def state(self) -> dict[str, Tensor]:
        """What a resumed run must write into, before it calls `refresh`."""
        names = ("master", "first", "second", "steps", "scale", "clean_steps")
        return {name: getattr(self, name) for name in names}

    def refresh(self) -> None:
        """Bring the low-precision weights up to date with the master copy."""
        self._working.copy_(self.master[self._low])

    def backward(self, loss: Tensor, *, accumulate: bool) -> None:
        """Set the gradient to that of `loss`, or add that to it."""
        if loss.is_cpu:
            self._backward_weight_by_weight(loss * self.scale, accumulate)
            return
        found = torch.autograd.grad(loss * self.scale, self.weights, materialize_grads=True)
        write = torch._foreach_add_ if accumulate else torch._foreach_copy_
        # A list of one dtype goes to a GPU in a few launches, and a mixed one weight by weight.
        for dtype in {gradient.dtype for gradient in found}:
            chosen = [at for at, gradient in enumerate(found) if gradient.dtype == dtype]
            write([self._gradients[at] for at in chosen], [found[at] for at in chosen])

    def _backward_weight_by_weight(self, loss: Tensor, accumulate: bool) -> None:
        """Each gradient is moved while it is in the cache, and never are all in memory twice."""
        unreached = dict(zip(self.weights, self._gradients, strict=True))

        def move(weight: Tensor) -> None:
            place, found, weight.grad = unreached.pop(weight), weight.grad, None
            assert found is not None
            if found.is_sparse:
                place = place if accumulate else place.zero_()
                place.index_add_(0, found._indices()[0], found._values())
            else:
                (place.add_ if accumulate else place.copy_)(found)

        with ExitStack() as hooks:
            for weight in self.weights:
                hooks.enter_context(weight.register_post_accumulate_grad_hook(move))
            torch.autograd.backward(loss)
        for place in () if accumulate else unreached.values():
            place.zero_()

    def step(self, rate: float) -> Tensor:
        """Update the weights. Gives the gradient's norm, or 0 where fp16 skipped an overflow."""
        # Block by block and then in fp64, the norm is the same for any number of threads.
        blocks = torch.linalg.vector_norm(self.gradient.view(-1, BLOCK), dim=1)
        wide = torch.float32 if self._on_mps else torch.float64  # Metal has no fp64
        norm: Tensor = torch.linalg.vector_norm(blocks, dtype=wide).float() / self.scale
        overflow = (~norm.isfinite()).float() if self.scales_loss else None
        # Clipping and unscaling are one division, which the update does on its own pass.
        divisor = ((norm + 1e-6) / MAX_NORM).clamp(min=1.0) * self.scale
        if self._on_mps:  # not every release of its kernel applies a divisor
            self.gradient /= divisor
        runs = [(slice(self._decay_end), self.weight_decay), (slice(self._decay_end, None), 0.0)]
        for steps, (run, decay) in zip(self.steps, runs, strict=True):
            adamw(
                [self.master[run]],
                [self.gradient[run]],
                [self.first[run]],
                [self.second[run]],
                [],
                [steps],
                fused=True,
                grad_scale=None if self._on_mps else divisor,
                found_inf=overflow,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
        self.refresh()
        if overflow is None:
            return norm
        torch._amp_update_scale_(self.scale, self.clean_steps, overflow, 2.0, 0.5, 2000)
        return norm.nan_to_num(0.0, 0.0)


def _decays(name: str, weight: nn.Parameter) -> bool:
    """Biases and norms do not."""
    return weight.ndim > 1 and "bias" not in name
