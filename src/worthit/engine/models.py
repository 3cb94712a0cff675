"""Reading a model's folder: its tokenizer, its weights under a head, and the facts about it."""

import copy
import hashlib
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from logging import CRITICAL
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from torch import Tensor, nn

from worthit.engine import files, packed, tensors
from worthit.study.errors import InputError

os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"

# transformers' models are known by their attributes, which its types do not declare.
Model = Any
Head = int | Literal["masked-lm", "none"]
"""What sits on the encoder. A number is that of a classifier's classes."""


@dataclass(frozen=True)
class Facts:
    parameters: int
    """Of the encoder, without a head."""
    architecture: str
    masked_lm: bool
    max_length: int
    packed: bool
    tokenizer: str
    """A digest that is equal for tokenizers that give the same ids."""


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Any
    size: int
    digest: str
    max_length: int
    leading: int
    """The number of special tokens before a text, and `trailing` after it."""
    trailing: int


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' reports and progress bars, whose settings are the user's."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    with warnings.catch_warnings(action="ignore"):
        logging.set_verbosity(CRITICAL)
        logging.disable_progress_bar()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()


@contextmanager
def _reading(folder: Path, part: str) -> Iterator[None]:
    try:
        with quietly():
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each format's parser has errors of its own.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"The {part} of the model in {folder} cannot be read: {cause}. Download or save the "
            "model again. One that needs code of its own (trust_remote_code) cannot be used."
        ) from error


def _config(folder: Path) -> Any:
    with _reading(folder, "configuration"):
        config = transformers.AutoConfig.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )
    if (
        getattr(config, "is_decoder", False)
        or getattr(config, "is_encoder_decoder", False)
        or type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING
        or type(config) not in transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
    ):
        raise InputError(
            f"The model in {folder} ({config.model_type}) is not a text encoder. "
            "Choose one such as BERT, RoBERTa or ModernBERT."
        )
    return config


def vocabulary(folder: Path) -> Vocabulary:
    return _vocabulary(folder, files.stamp(folder))


@lru_cache(maxsize=4)
def _vocabulary(folder: Path, stamp: object) -> Vocabulary:
    config = _config(folder)
    names = files.matching(files.names_in(folder), files.TOKENIZER)
    with _reading(folder, "tokenizer"):
        # Splitting keeps a "[SEP]" or "<mask>" that someone typed as ordinary text.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, split_special_tokens=True
        )
        # With no files, transformers makes up a tokenizer that knows only its special tokens.
        if not names or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise InputError(
                f"The model in {folder} has no tokenizer files. Save its tokenizer there too."
            )
        special = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    if len(tokenizer) > config.vocab_size:
        raise InputError(
            f"The tokenizer in {folder} has {len(tokenizer):,} tokens but the model only "
            f"{config.vocab_size:,}. Save the model with its own tokenizer."
        )
    if tokenizer.is_fast:
        backend = tokenizer.backend_tokenizer
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True
        parts = [backend.to_str().encode()]
    else:
        parts = [type(tokenizer).__name__.encode(), *((folder / n).read_bytes() for n in names)]
    return Vocabulary(
        tokenizer=tokenizer,
        size=len(tokenizer),
        digest=files.digest(*(hashlib.sha256(part).hexdigest() for part in parts)),
        max_length=_max_length(config, tokenizer),
        leading=special.index(0),
        trailing=special[::-1].index(0),
    )


def _max_length(config: Any, tokenizer: Any) -> int:
    positions: int = getattr(config, "max_position_embeddings", None) or 512
    if packed.supports(config):
        return positions - packed.first_position(config)
    # Whether another model's positions start after its padding id shows only in its embeddings.
    with quietly(), torch.device("meta"):
        embeddings = getattr(transformers.AutoModel.from_config(config), "embeddings", None)
    padding = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    return positions if padding is None else positions - int(padding) - 1


@lru_cache(maxsize=4)
def _pretrained(folder: Path, stamp: object, head: Head) -> tuple[Model, frozenset[str]]:
    """The model, which must not be changed, and the names of the weights that its files lack."""
    config = _config(folder)
    kind: Any = transformers.AutoModel if head == "none" else transformers.AutoModelForMaskedLM
    if isinstance(head, int):
        kind = transformers.AutoModelForSequenceClassification
        config.id2label = {number: str(number) for number in range(head)}
        config.label2id = {str(number): number for number in range(head)}
        config.problem_type = None
    with _reading(folder, "weights"), torch.random.fork_rng(devices=[]):
        model, report = kind.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            local_files_only=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    absent = {*report["missing_keys"], *(entry[0] for entry in report["mismatched_keys"])}
    prefix = "" if model.base_model is model else f"{model.base_model_prefix}."
    if lost := sorted(n for n in absent if n.startswith(prefix) and "pooler" not in n):
        raise InputError(
            f"The weights in {folder} do not fit its config.json: {len(lost)} are missing or of "
            f"another shape, such as {lost[0]}. Download or save the model again."
        )
    return model, frozenset(absent)


def load(folder: Path, head: Head, seed: int = 0) -> Model:
    """A model of the caller's own, in which the seed draws the weights that the files lack.

    Its tensors are shared with other callers: replace them, never write into them.
    """
    original, absent = _pretrained(folder, files.stamp(folder), head)
    shared = {id(weight): nn.Parameter(weight.detach()) for weight in original.parameters()}
    model = copy.deepcopy(original, shared)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        for path, layer in model.named_modules():
            weights = dict(layer.named_parameters(path, recurse=False))
            # A classifier that came with the model has other labels, even if as many.
            if any(name in absent or name.startswith("classifier.") for name in weights):
                for weight in weights.values():
                    weight.data = torch.zeros_like(weight)
                model._init_weights(layer)
        # ModernBERT initializes its classifier from the top.
        if isinstance(head, int) and model.config.model_type == "modernbert":
            model._init_weights(model)
    return model


def load_masked_lm(folder: Path) -> Model:
    if vocabulary(folder).tokenizer.mask_token_id is None:
        raise InputError(f"The tokenizer in {folder} has no mask token. Choose a masked-LM model.")
    if not describe(folder).masked_lm:
        raise InputError(
            f"The model in {folder} has no masked-LM head. Choose a checkpoint that was saved "
            "with one, such as the model that this one was trained from."
        )
    return load(folder, "masked-lm")


def pooler(folder: Path) -> dict[str, Tensor]:
    """The pretrained pooler, if any, which masked-LM classes drop and classifiers start from."""
    model, absent = _pretrained(folder, files.stamp(folder), "none")
    return {
        f"{model.base_model_prefix}.{name}": weight
        for name, weight in model.state_dict().items()
        if name.startswith("pooler.") and name not in absent
    }


def describe(folder: Path) -> Facts:
    if not folder.is_dir():
        raise InputError(f"The model folder {folder} does not exist.")
    return _describe(folder, files.stamp(folder))


@lru_cache(maxsize=256)
def _describe(folder: Path, stamp: object) -> Facts:
    words = vocabulary(folder)
    model, absent = _pretrained(folder, stamp, "masked-lm")
    return Facts(
        parameters=sum(weight.numel() for weight in model.base_model.parameters()),
        architecture=model.config.model_type,
        masked_lm=not absent and words.tokenizer.mask_token_id is not None,
        max_length=words.max_length,
        packed=packed.supports(model.config),
        tokenizer=words.digest,
    )


def save(model: Model, weights: Mapping[str, Tensor], source: Path, out: Path) -> None:
    """Write a plain transformers folder, with the tokenizer of the model in `source`."""
    out.mkdir(parents=True, exist_ok=True)
    model.config.architectures = [type(model).__name__]
    model.config.dtype = torch.float32
    model.config.save_pretrained(out)
    files.copy_tokenizer(source, out)
    tensors.write_plain(weights, out / "model.safetensors", {"format": "pt"})


def buffers(model: Model) -> dict[str, Tensor]:
    """The tensors that a model's file holds besides its weights."""
    saved = model.state_dict()
    return {name: buffer for name, buffer in model.named_buffers() if name in saved}
