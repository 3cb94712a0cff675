"""Reading a model's folder: its weights under a head, and the facts about it."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from torch import Tensor, nn

from worthit.engine import lora, memory, model_files, tensors
from worthit.engine.architectures import is_decoder, reads_ahead
from worthit.engine.vocabulary import read_config, reading, vocabulary
from worthit.study.errors import InputError

# transformers' models are known by their attributes, which its types do not declare.
Model = Any
Head = int | Literal["language", "none"]
"""What sits on the encoder. A number is that of a classifier's classes."""


@dataclass(frozen=True)
class Facts:
    parameters: int
    """Of the encoder, without a head."""
    masked_lm: bool
    tokenizer: str
    """A digest that is equal for tokenizers that give the same ids."""
    causal_lm: bool = False


@lru_cache(maxsize=4)
def _pretrained(folder: Path, stamp: object, head: Head) -> tuple[Model, frozenset[str]]:
    """The model, which must not be changed, and the names of the weights that its files lack."""
    config = read_config(folder)
    memory.check_loading(folder)
    if not memory.fits(folder, 16):  # the cache holds up to four, of four bytes a parameter
        _pretrained.cache_clear()
    decoder = is_decoder(config)
    kind: Any = transformers.AutoModelForCausalLM if decoder else transformers.AutoModelForMaskedLM
    if head == "none":
        kind = transformers.AutoModel
    if isinstance(head, int):
        kind = transformers.AutoModelForSequenceClassification
        config.id2label = {number: str(number) for number in range(head)}
        config.label2id = {str(number): number for number in range(head)}
        config.problem_type = None
        # A decoder's classifier finds a text's last token by the padding that follows it.
        own = getattr(config, "pad_token_id", None)
        if decoder and (own is None or not 0 <= own < config.vocab_size):
            config.pad_token_id = vocabulary(folder).filler
    with reading(folder, "weights"), torch.random.fork_rng(devices=[]):
        model, absent = read_weights(kind, folder, config)
    prefix = "" if model.base_model is model else f"{model.base_model_prefix}."
    if lost := sorted(n for n in absent if n.startswith(prefix) and "pooler" not in n):
        raise InputError(
            f"The weights in {folder} do not fit its config.json: {len(lost)} are missing or of "
            f"another shape, such as {lost[0]}. Download or save the model again."
        )
    return model, absent


def read_weights(kind: Any, folder: Path, config: Any) -> tuple[Any, frozenset[str]]:
    """Return a folder's model in fp32, and the names of the weights that its files do not give."""
    model, report = kind.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        local_files_only=True,
        trust_remote_code=False,
        # By default transformers may download kernels from the Hub, and run them.
        use_kernels=False,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    mismatched = (entry[0] for entry in report["mismatched_keys"])
    return model, frozenset({*report["missing_keys"], *mismatched})


def load(folder: Path, head: Head, seed: int = 0, *, merged: bool = True) -> Model:
    """A model of the caller's own, in which the seed draws the weights that the files lack.

    Its tensors are shared with other callers: replace them, never write into them.
    A round's adapter is `merged` into the weights, unless it is to be trained further.
    """
    folder, adapter = model_files.parts(folder)
    original, absent = _pretrained(folder, model_files.stamp(folder), head)
    model = _copy(original)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        for path, layer in model.named_modules():
            weights = dict(layer.named_parameters(path, recurse=False))
            # A classifier that came with the model has other labels, even if as many.
            if any(
                name in absent or name.startswith(("classifier.", "score.")) for name in weights
            ):
                for weight in weights.values():
                    weight.data = torch.zeros_like(weight)
                model._init_weights(layer)
        # ModernBERT initializes its classifier from the top.
        if isinstance(head, int) and model.config.model_type == "modernbert":
            model._init_weights(model)
    if adapter:
        lora.read(model, adapter, merged=merged)
    return model


def load_classifier(folder: Path) -> Model:
    """A model of the caller's own, with the head that it was saved with."""
    original, absent = _pretrained(
        folder, model_files.stamp(folder), read_config(folder).num_labels
    )
    if absent:
        raise InputError(
            f"The model in {folder} lacks the weights of its head, such as {min(absent)}."
        )
    return _copy(original)


def _copy(original: Model) -> Model:
    shared = {id(weight): nn.Parameter(weight.detach()) for weight in original.parameters()}
    return copy.deepcopy(original, shared)


def load_language_model(folder: Path, *, merged: bool = True) -> Model:
    """Return a model with its head: for the next token if it is a decoder, or for a masked one."""
    if not is_decoder(read_config(folder)):
        return load_masked_lm(folder, merged=merged)
    if not describe(folder).causal_lm:
        raise InputError(
            f"The model in {folder} cannot predict a next token. Choose a checkpoint that can, "
            "such as the model that this one was trained from."
        )
    return load(folder, "language", merged=merged)


def load_masked_lm(folder: Path, *, merged: bool = True) -> Model:
    if vocabulary(folder).tokenizer.mask_token_id is None:
        raise InputError(f"The tokenizer in {folder} has no mask token. Choose a masked-LM model.")
    if not describe(folder).masked_lm:
        raise InputError(
            f"The model in {folder} has no masked-LM head. Choose a checkpoint that was saved "
            "with one, such as the model that this one was trained from."
        )
    return load(folder, "language", merged=merged)


def pooler(folder: Path) -> dict[str, Tensor]:
    """The pretrained pooler, if any, which masked-LM classes drop and classifiers start from."""
    if is_decoder(read_config(folder := model_files.parts(folder)[0])):
        return {}
    model, absent = _pretrained(folder, model_files.stamp(folder), "none")
    return {
        f"{model.base_model_prefix}.{name}": weight
        for name, weight in model.state_dict().items()
        if name.startswith("pooler.") and name not in absent
    }


def describe(folder: Path) -> Facts:
    if not folder.is_dir():
        raise InputError(f"The model folder {folder} does not exist.")
    folder = model_files.parts(folder)[0]
    return _describe(folder, model_files.stamp(folder))


@lru_cache(maxsize=256)
def _describe(folder: Path, stamp: object) -> Facts:
    words = vocabulary(folder)
    model, absent = _pretrained(folder, stamp, "language")
    decoder = is_decoder(model.config)
    return Facts(
        parameters=sum(weight.numel() for weight in model.base_model.parameters()),
        masked_lm=not (absent or decoder) and words.tokenizer.mask_token_id is not None,
        tokenizer=words.digest,
        causal_lm=decoder and not absent and not reads_ahead(model.config),
    )


def save(model: Model, weights: Mapping[str, Tensor], source: Path, out: Path) -> None:
    """Write a plain transformers folder, with the tokenizer of the model in `source`."""
    out.mkdir(parents=True, exist_ok=True)
    model.config.architectures = [type(model).__name__]
    model.config.dtype = torch.float32
    model.config.save_pretrained(out)
    model_files.copy_tokenizer(source, out)
    # A classifier must get text as it did in training. A checkpoint stays like its base.
    if model.get_output_embeddings() is None and vocabulary(source).normalizes_tweets:
        settings = model_files.tokenizer_settings(source) | {"normalization": True}
        (out / model_files.TOKENIZER_SETTINGS).write_text(json.dumps(settings, indent=2), "utf-8")
    tensors.write_plain(weights, out / "model.safetensors", {"format": "pt"})


def buffers(model: Model) -> dict[str, Tensor]:
    """The tensors that a model's file holds besides its weights."""
    saved = model.state_dict()
    return {name: buffer for name, buffer in model.named_buffers() if name in saved}
