"""The gradient of one batch, in micro-batches where memory is short."""

import torch
from torch import Tensor
from torch.nn import functional

from worthit.engine.batches import IGNORED, Examples
from worthit.engine.devices import lacks_memory
from worthit.engine.network import Network, out_of_memory, set_losses
from worthit.engine.optimizer import Optimizer


class Gradients:
    def __init__(self, network: Network, optimizer: Optimizer, micro_batch_size: int) -> None:
        self.network, self.optimizer = network, optimizer
        self.micro_batch_size = micro_batch_size
        self._share = torch.zeros((), device=network.device)

    def __call__(self, examples: Examples) -> Tensor:
        """Leave the gradient of the mean loss in the optimizer, and give that loss."""
        if not len(examples.picks):
            self.optimizer.gradient.zero_()
            return torch.zeros_like(self._share)
        self._share.fill_(1 / len(examples.picks))
        while True:
            try:
                return self._in_parts(examples)
            except RuntimeError as error:
                if not lacks_memory(error):
                    raise
                size = min(self.micro_batch_size, len(examples.lengths))
                if size == 1:
                    raise out_of_memory(self.network.device) from None
            # Only outside the handler does the failed pass let go of its tensors.
            self.micro_batch_size = -(-size // 2)
            torch.cuda.empty_cache()

    def _in_parts(self, examples: Examples) -> Tensor:
        loss = torch.zeros_like(self._share)
        slots = self.network.training_tokens
        for number, part in enumerate(examples.split(self.micro_batch_size, slots)):
            loss += self._pass(part, accumulate=number > 0)
        return loss

    def _pass(self, examples: Examples, *, accumulate: bool) -> Tensor:
        batch = self.network.lay_out(examples).to(self.network.device)
        logits_NC = self.network.logits(batch).float()
        if examples.targets.ndim == 2:
            losses_N = set_losses(logits_NC, logits_NC.new_tensor(examples.targets))
            weights = 1 if examples.weights is None else logits_NC.new_tensor(examples.weights)
            total = (losses_N * weights).sum()
        elif examples.weights is None:
            total = functional.cross_entropy(
                logits_NC, batch.targets_N, ignore_index=IGNORED, reduction="sum"
            )
        else:
            losses_N = functional.cross_entropy(
                logits_NC, batch.targets_N, ignore_index=IGNORED, reduction="none"
            )
            weights_N = torch.tensor(examples.weights, device=self.network.device)
            total = (losses_N[: len(weights_N)] * weights_N).sum()
        loss = self._share * total
        self.optimizer.backward(loss, accumulate=accumulate)
        return loss.detach()
