"""A model on a device, in a precision: examples in, logits out, by the packed or padded path."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from worthit.engine import batches, layers, lora, packed
from worthit.engine.architectures import first_position, is_decoder, packs, reads_padding
from worthit.engine.batches import FILLER, Batch, Examples
from worthit.engine.devices import DTYPES, lacks_memory
from worthit.engine.models import Model
from worthit.study.errors import JobError

MAX_LOGITS = 1 << 26


@dataclass(frozen=True, eq=False)
class Network:
    model: Model
    device: str
    precision: str

    @cached_property
    def packed(self) -> bool:
        """The packed path reads each layer's weight, and so would pass by an adapter."""
        return packs(self.model.config) and not lora.has_adapter(self.model)

    @cached_property
    def decoder(self) -> bool:
        return is_decoder(self.model.config)

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    @property
    def inference_tokens(self) -> int:
        """Slots in a batch without gradients: what fills a GPU, or stays in a CPU's cache."""
        return 2048 if self.device == "cpu" else 16384

    @property
    def training_tokens(self) -> int | None:
        """Slots in a decoder's pass. Each has a logit for every word, which fills the memory."""
        if not self.decoder:
            return None
        if (words := self.model.get_output_embeddings()) is None:
            return self.inference_tokens
        logits = MAX_LOGITS // 2 if self.device == "cpu" else MAX_LOGITS * 4
        return min(self.inference_tokens, logits // len(words.weight))

    def lowered(self) -> list[nn.Parameter]:
        """The weights that the packed path wants in `dtype`: those of the matrix products.

        Embeddings, norms and the sums between layers stay in fp32, as they do under autocast.
        """
        if not self.packed or self.precision == "fp32":
            return []
        words = self.model.get_output_embeddings()
        return [
            weight
            for layer in self.model.modules()
            if isinstance(layer, nn.Linear) and layer is not words
            for weight in layer.parameters()
        ]

    def lay_out(self, examples: Examples) -> Batch:
        if self.packed:
            pad_id = self.model.get_input_embeddings().padding_idx or 0
            # In rows of another length, softmax's gradient depends on the number of threads.
            unit = 16 if self.model.training else 1
            # Masking may draw the padding token, but only a classifier or encoder is given one.
            typed = self.model.get_output_embeddings() is None
            skips_pad = typed and first_position(self.model.config) > 0
            return batches.pack(examples, pad_id, unit, skips_pad)
        return batches.pad(examples, max(0, getattr(self.model.config, "pad_token_id", 0) or 0))

    def logits(self, batch: Batch) -> Tensor:
        """[N, C]."""
        if not self.packed:
            return self._padded_logits(batch)
        words = self.model.get_output_embeddings()
        if words is None:
            return packed.class_logits(self.model, batch)
        # bf16 rounds a large logit by up to 0.06, which training shrugs off and perplexity shows.
        dtype = self.dtype if self.model.training else torch.float32
        return layers.product(
            packed.word_features(self.model, batch).to(dtype),
            words.weight.to(dtype),
            None if words.bias is None else words.bias.to(dtype),
        )

    def _padded_logits(self, batch: Batch) -> Tensor:
        attended_RL = (batch.texts_RL != FILLER).long()
        if not reads_padding(self.model.config):
            return self._forward(batch.ids_RL, attended_RL, batch.picks_N)
        # One pass for each length, so that a text's logits do not depend on the others.
        lengths_R = attended_RL.sum(1)
        rows_N, places_N = batch.picks_N // batch.shape.length, batch.picks_N % batch.shape.length
        parts = []
        for length in lengths_R[rows_N].unique().tolist():
            alike_R = lengths_R == length
            picks_N = ((alike_R.cumsum(0) - 1)[rows_N] * length + places_N)[alike_R[rows_N]]
            ids_RL = batch.ids_RL[alike_R, :length]
            parts.append(self._forward(ids_RL, torch.ones_like(ids_RL), picks_N))
        return torch.cat(parts)[lengths_R[rows_N].argsort(stable=True).argsort()]

    def _forward(self, ids_RL: Tensor, attended_RL: Tensor, picks_N: Tensor) -> Tensor:
        def pick(module: nn.Module, inputs: Any, output: Any) -> None:
            # The head then runs at the masked positions only, whatever its design.
            output["last_hidden_state"] = output[0].flatten(0, 1)[None, picks_N]

        def pick_inputs(module: nn.Module, inputs: Any) -> Tensor:
            picked_1NH: Tensor = inputs[0].flatten(0, 1)[None, picks_N]
            return picked_1NH

        hook, inputs = None, dict[str, Any](input_ids=ids_RL, attention_mask=attended_RL)
        if self.decoder:
            inputs["use_cache"] = False
            if (words := self.model.get_output_embeddings()) is not None:
                hook = words.register_forward_pre_hook(pick_inputs)
        elif type(self.model).__name__.endswith(("MaskedLM", "LMHeadModel")):
            hook = self.model.base_model.register_forward_hook(pick)
        mixed = self.precision != "fp32"
        try:
            with torch.autocast(ids_RL.device.type, self.dtype) if mixed else nullcontext():
                logits: Tensor = self.model(**inputs).logits
        finally:
            if hook:
                hook.remove()
        return logits.flatten(0, -2)

    def infer(self, examples: Examples) -> Iterator[Tensor]:
        """The logits at the picks, in fp32 and in order: in parts if memory is short."""
        try:
            with torch.no_grad():
                logits_NC = self.logits(self.lay_out(examples).to(self.device))
                logits_NC = logits_NC[: len(examples.picks)].float()
        except RuntimeError as error:
            if not lacks_memory(error):
                raise
            if len(examples.lengths) == 1:
                raise out_of_memory(self.device) from None
        else:
            yield logits_NC
            return
        for half in examples.split(-(-len(examples.lengths) // 2)):
            yield from self.infer(half)

    def losses(self, examples: Examples) -> Tensor:
        """The negative log-likelihood of each target."""
        targets_N = torch.tensor(examples.targets, dtype=torch.int64, device=self.device)
        parts = list(self.infer(examples))
        logits_NC = parts[0] if len(parts) == 1 else torch.cat(parts)
        if targets_N.ndim == 2:
            return set_losses(logits_NC, targets_N)
        return functional.cross_entropy(logits_NC, targets_N, reduction="none")


def set_losses(logits_NC: Tensor, hot_NC: Tensor) -> Tensor:
    """Return each text's mean loss over the labels, as transformers has it for several labels."""
    losses_NC = functional.binary_cross_entropy_with_logits(
        logits_NC[: len(hot_NC)], hot_NC.float(), reduction="none"
    )
    return losses_NC.mean(1)


def out_of_memory(device: str) -> JobError:
    return JobError(
        f"The device {device} has too little memory for this model, even one text at a time. "
        "Lower max_length, free the device, or choose a smaller model."
    )


def for_inference(model: Model, device: str, precision: str) -> Network:
    network = Network(model.to(device).eval(), device, precision)
    for weight in network.lowered():
        weight.data = weight.data.to(network.dtype)
    return network
