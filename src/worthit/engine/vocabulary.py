"""Reading a model's configuration and tokenizer, quietly and with errors that a user can act on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from logging import CRITICAL
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import normalizers

from worthit.engine import model_files
from worthit.engine.architectures import first_position, is_decoder, packs
from worthit.engine.usage import Habits, Usage
from worthit.study.errors import InputError


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Any
    size: int
    digest: str
    max_length: int
    leading: int
    """The number of special tokens before a text, and `trailing` after it."""
    trailing: int
    normalizes_tweets: bool = False
    cuts_left: bool = False

    @property
    def filler(self) -> int:
        """The id that pads a batch if the model names none, and that stands for an empty text."""
        own = self.tokenizer
        named = own.pad_token_id, own.eos_token_id, own.bos_token_id, own.unk_token_id, 0, 1
        ending = own.encode("")[-1:] if self.trailing else []
        return next(n for n in named if n is not None and n < self.size and n not in ending)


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
def reading(folder: Path, part: str) -> Iterator[None]:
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


def read_config(folder: Path) -> Any:
    with reading(folder, "configuration"):
        config = transformers.AutoConfig.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )
    if is_decoder(config):
        # XLNet is listed as causal, and is not. A model that also reads images nests its config.
        known = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        known &= config.model_type != "xlnet" and config.get_text_config() is config
    else:
        known = not getattr(config, "is_decoder", False)
    if (
        not known
        or getattr(config, "is_encoder_decoder", False)
        or type(config) not in transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
    ):
        raise InputError(
            f"The model in {folder} ({config.model_type}) is not a text encoder or decoder that "
            "can classify. Choose one such as BERT, RoBERTa, ModernBERT, GPT-2 or Llama."
        )
    return config


@dataclass(frozen=True)
class _Source:
    """Equal for folders with the same files, as the checkpoints of a chain have."""

    content: str
    folder: Path = field(compare=False)


def vocabulary(folder: Path, usage: Usage | None = None) -> Vocabulary:
    """Return a model's tokenizer, which follows the folder's settings if there is a `usage`.

    Without one it is set up for training: it cuts from the right, and reads a "[SEP]" or "<mask>"
    that someone typed as ordinary text.
    """
    source = _Source(_content(folder, model_files.stamp(folder)), folder)
    return _vocabulary(source, usage is not None, usage is not None and usage.lower_case)


def habits_of(folder: Path) -> Habits:
    words = vocabulary(folder, Usage())
    tokenizer = words.tokenizer
    added = tokenizer.added_tokens_decoder.values()
    # Only a fast tokenizer splits the special tokens alone.
    special = [token.content for token in added if token.special or not tokenizer.is_fast]
    return Habits(
        max_length=min(words.max_length, int(tokenizer.model_max_length)),
        positions=words.max_length,
        cuts_left=words.cuts_left,
        special=() if tokenizer.split_special_tokens else tuple(special),
        raw_tweets=_normalizes(folder, tokenizer, own=False) != words.normalizes_tweets,
        problem_type=read_config(folder).problem_type,
    )


def _normalizes(folder: Path, tokenizer: Any, own: bool) -> bool:
    """BERTweet learned from normalized tweets, but its tokenizer does not normalize unasked.

    So a classifier that someone else made of it has learnt from tweets as they come.
    """
    unasked = not (own and model_files.head_labels(folder))
    return type(tokenizer).__name__ == "BertweetTokenizer" and bool(
        model_files.tokenizer_settings(folder).get("normalization", unasked)
    )


@lru_cache(maxsize=256)
def _content(folder: Path, stamp: object) -> str:
    names = model_files.matching(
        model_files.names_in(folder), (model_files.CONFIG, *model_files.TOKENIZER)
    )
    return model_files.content_digest(folder, names)


@lru_cache(maxsize=4)
def _vocabulary(source: _Source, own: bool, lower_case: bool) -> Vocabulary:
    folder = source.folder
    config = read_config(folder)
    names = model_files.matching(model_files.names_in(folder), model_files.TOKENIZER)
    with reading(folder, "tokenizer"):
        changes = {} if own else {"split_special_tokens": True, "truncation_side": "right"}
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, **changes
        )
        # With no files, transformers makes up a tokenizer that knows only its special tokens.
        if not names or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise InputError(
                f"The model in {folder} has no tokenizer files. Save its tokenizer there too."
            )
        if tweets := _normalizes(folder, tokenizer, own):
            tokenizer.normalization = True
        special = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    # Some tokenizers list spare special tokens beyond the model's table. No text yields those.
    spare = {number for number in tokenizer.all_special_ids if number >= config.vocab_size}
    if len(tokenizer) - len(spare - {tokenizer.mask_token_id}) > config.vocab_size:
        raise InputError(
            f"The tokenizer in {folder} has {len(tokenizer):,} tokens but the model only "
            f"{config.vocab_size:,}. Save the model with its own tokenizer."
        )
    if tokenizer.is_fast:
        backend = tokenizer.backend_tokenizer
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = tokenizer.split_special_tokens
        if lower_case:
            steps = [normalizers.Lowercase(), *filter(None, [backend.normalizer])]
            backend.normalizer = normalizers.Sequence(steps)
        digest = model_files.digest(backend.to_str())
    else:
        digest = model_files.digest(
            type(tokenizer).__name__, model_files.content_digest(folder, names), tweets
        )
    return Vocabulary(
        tokenizer=tokenizer,
        size=min(len(tokenizer), config.vocab_size),
        digest=digest,
        max_length=_max_length(config, tokenizer),
        leading=special.index(0),
        trailing=special[::-1].index(0),
        normalizes_tweets=tweets,
        cuts_left=tokenizer.truncation_side == "left",
    )


def _max_length(config: Any, tokenizer: Any) -> int:
    positions: int = getattr(config, "max_position_embeddings", None) or 512
    if packs(config):
        return positions - first_position(config)
    # Whether another model's positions start after its padding id shows only in its embeddings.
    with quietly(), torch.device("meta"):
        embeddings = getattr(transformers.AutoModel.from_config(config), "embeddings", None)
    padding = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    return positions if padding is None else positions - int(padding) - 1
