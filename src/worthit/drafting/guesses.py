"""What `ask` and `init` choose for a file's texts: an encoder, a recipe and the options."""

import math
import re
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from worthit.engine import extra
from worthit.study.periods import Unit
from worthit.study.recipe import Recipe

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
ENGLISH_ONNX = "Xenova/all-MiniLM-L6-v2"  # the same in 8 bits, which needs no torch
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LAYERS = {ENGLISH_ONNX: 6, MULTILINGUAL: 12}
_MOST_TOKEN_LAYERS = 5_000_000  # about a minute and a half on two cores
_LENGTHS = (128, 64, 48, 32)
_BYTES_PER_TOKEN = 5

# Common in English, and no common word in another language.
_ENGLISH_WORDS = frozenset(
    "the of and for with that this from you my it are not have has at by on be but".split()  # noqa: SIM905
)
_LEAST_ENGLISH = 0.05

_LARGER = {
    "bert_uncased_L-2_H-128_A-2": ENGLISH,
    "distilbert-base-uncased": "google-bert/bert-base-uncased",
    "bert-base-uncased": "google-bert/bert-large-uncased",
    "bert-base-multilingual-cased": "FacebookAI/xlm-roberta-base",
    "bertweet-base": "vinai/bertweet-large",
    "distilgpt2": "openai-community/gpt2",
    "gpt2": "openai-community/gpt2-medium",
}

_STEPS = 300  # about the fewest in which a classifier learns
_VALIDATIONS = 6
_MEMORY: dict[Unit, int] = {"week": 4, "month": 3}  # the periods of a window or a half-life


def is_english(texts: list[str]) -> bool:
    sample = " ".join(text[:500] for text in texts[:: 1 + len(texts) // 1000]).lower()
    words = re.findall(r"[^\W\d_]+", sample)
    letters = sum(map(len, words))
    foreign = sum(len(word) for word in words if not word.isascii())
    english = sum(word in _ENGLISH_WORDS for word in words)
    return foreign <= 0.1 * letters and english >= _LEAST_ENGLISH * len(words)


@dataclass(frozen=True)
class Encoder:
    """The encoder whose features the linear model reads, if any, and the reason for it."""

    source: str | None
    max_length: int | None
    why: str


def encoder_for(texts: list[str]) -> Encoder:
    """Choose an encoder by counted tokens, not by a clock, so that every machine agrees."""
    source = ENGLISH_ONNX if is_english(texts) else MULTILINGUAL
    why = "the text is English" if source == ENGLISH_ONNX else "the text does not look English"
    tokens = 2 + np.array([len(text.encode()) for text in texts]) / _BYTES_PER_TOKEN
    for length in _LENGTHS:
        if np.minimum(tokens, length).sum() * _LAYERS[source] <= _MOST_TOKEN_LAYERS:
            if source == MULTILINGUAL and not extra.is_installed():
                adds = f"after `{extra.INSTALL}` in a clone of worthit, --model {source} adds one"
                return Encoder(None, None, f"{why}, and an encoder for it needs torch; {adds}")
            short = f"; it reads {length} tokens of each, to save minutes" * (length < _LENGTHS[0])
            return Encoder(source, length, why + short)
    return Encoder(None, None, f"an encoder would take minutes here; --model {source} adds one")


@dataclass(frozen=True)
class Starter:
    """A model to fine-tune."""

    name: str
    source: str
    learning_rate: float
    adapt_rate: float | None  # None: it is no language model, and so gets no chain
    texts_per_period: int
    why: str
    max_length: int = Recipe().max_length
    old_labels: int = 30_000  # beyond which periods are sampled


def starter_model(english: bool) -> Starter:
    if has_gpu():
        name = "roberta-base" if english else "xlm-roberta-base"
        why = "there is a GPU" + ("" if english else ", and the text does not look English")
        return Starter(name, f"FacebookAI/{name}", 2e-5, 5e-5, 50_000, why)
    why = "there is no GPU that torch can use"
    if english:
        return Starter(
            "small", "google/bert_uncased_L-2_H-128_A-2", 3e-4, 2e-4, 4000, why, 128, 5000
        )
    why += ", and the text does not look English"
    return Starter("multilingual", MULTILINGUAL, 1e-4, None, 4000, why, 64, 3000)


def paper_starter(starter: Starter) -> Starter:
    """Return a model that a chain can start from, in place of a guessed one that it cannot."""
    if starter.source != MULTILINGUAL:
        return starter
    source = "google-bert/bert-base-multilingual-cased"
    return replace(starter, source=source, learning_rate=3e-5, adapt_rate=5e-5)


def larger_than(source: str, english: bool) -> tuple[str, float]:
    """Return a static model to set against a chain, and the rate at which it is fine-tuned."""
    usual = "FacebookAI/roberta-large" if english else "FacebookAI/xlm-roberta-large"
    larger = _LARGER.get(source.rpartition("/")[2], usual)
    return larger, 1e-4 if larger == ENGLISH else Recipe().learning_rate


def has_gpu() -> bool:
    """Ask the driver whether there is a GPU, since torch takes seconds to import."""
    import pynvml

    try:
        pynvml.nvmlInit()
        return bool(pynvml.nvmlDeviceGetCount()) and not version("torch").endswith("+cpu")
    except pynvml.NVMLError:
        return False


def epochs_and_eval_steps(old_labels: int) -> tuple[int, int]:
    steps = math.ceil(0.7 * max(old_labels, 1) / Recipe().batch_size)
    epochs = min(20, max(2, round(_STEPS / steps)))
    return epochs, max(10, epochs * steps // _VALIDATIONS)


def labelled_by(model: str, unit: Unit) -> list[str]:
    """List the ways to update on a labeller's answers, the plainest first."""
    term, memory = f"labelled-by:{model}", _MEMORY.get(unit, 2)
    every, few = (f"fresh-labels:{budget}+{term}" for budget in ("all", 200))
    return [every, few, f"{every}+window:{memory}"]


def routines(unit: Unit) -> list[str]:
    """List the ways to update a quick learner. Each takes one fit a period."""
    few, every, memory = "fresh-labels:200", "fresh-labels:all", _MEMORY.get(unit, 2)
    forgetting = [f"{every}+window:{memory}", f"{every}+half-life:{memory}"]
    return [few, every, f"{few}+uncertain", *forgetting]
