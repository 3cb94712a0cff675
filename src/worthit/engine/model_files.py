"""The files that make up a model, and what they tell without loading it."""

import atexit
import hashlib
import json
import shutil
import tempfile
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from worthit.engine.architectures import READ_PADDING
from worthit.store.files import checksum

CONFIG = "config.json"
ADAPTER, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
ROUND_ADAPTER = "lora.safetensors"  # all that a round with LoRA stores
_PARTS = "worthit-parts.json"  # see `mount`
ONNX = "onnx/model_quantized.onnx"  # read only where a model has no other weights
TOKENIZER_SETTINGS = "tokenizer_config.json"
TOKENIZER = (
    "tokenizer.json",
    TOKENIZER_SETTINGS,
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "bpe.codes",
    "dict.txt",
    "*.model",
    "*.spm",
)
# In transformers' order of preference. Each is a whole file, or an index and its shards.
WEIGHTS = (
    ("model.safetensors",),
    ("model.safetensors.index.json", "model-*-of-*.safetensors"),
    ("pytorch_model.bin",),
    ("pytorch_model.bin.index.json", "pytorch_model-*-of-*.bin"),
)


def matching(names: list[str], patterns: tuple[str, ...]) -> list[str]:
    """Return the top-level names that fit one of the patterns, sorted."""
    return sorted(
        name
        for name in names
        if "/" not in name and any(fnmatchcase(name, pattern) for pattern in patterns)
    )


def weight_names(names: list[str]) -> list[str]:
    """Return the files of the one format of weights that would be read."""
    onnx = [ONNX] if ONNX in names else []
    return next((matching(names, form) for form in WEIGHTS if form[0] in names), onnx)


def is_onnx(folder: Path) -> bool:
    """Tell whether a model runs in ONNX Runtime, and so without torch."""
    return (folder / ONNX).is_file() and weight_names(names_in(folder)) == [ONNX]


def model_names(names: list[str]) -> list[str]:
    """Return those files of a folder or repository that determine the model."""
    adapter = matching(names, (ADAPTER, ADAPTER_WEIGHTS)) if is_adapter(names) else []
    return matching(names, (CONFIG, *TOKENIZER)) + weight_names(names) + adapter


def is_adapter(names: list[str]) -> bool:
    """Tell whether these are the files of a PEFT adapter, which lack the weights of its base."""
    return ADAPTER in names and not weight_names(names)


def names_in(folder: Path) -> list[str]:
    names = [*(path.name for path in folder.iterdir()), ONNX]
    return [name for name in names if (folder / name).is_file()]


def stamp(path: Path) -> tuple[object, ...]:
    """Return a cache key that changes with the file, or with a model's files in the folder."""
    if path.is_dir():
        return tuple(stamp(path / name) for name in model_names(names_in(path)))
    status = path.stat()
    return path.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def content_digest(folder: Path, names: list[str]) -> str:
    return digest({name: checksum(folder / name, digits=64) for name in names})


def tokenizer_settings(folder: Path) -> dict[str, object]:
    path = folder / TOKENIZER_SETTINGS
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def copy_tokenizer(source: Path, target: Path) -> None:
    """Copy a tokenizer's files, since `save_pretrained` garbles BERTweet's merges."""
    for name in matching(names_in(source), TOKENIZER):
        shutil.copyfile(source / name, target / name)


def mount(checkpoint: Path, base: Path, scratch: Path | None = None) -> Path:
    """Return a folder that the engine can load for a round which stored only an adapter.

    It lies under `scratch` until the process ends. It has the base's configuration and tokenizer,
    and says where the weights are, so that none is copied.
    """
    return _mount(checkpoint / ROUND_ADAPTER, base, scratch, stamp(checkpoint / ROUND_ADAPTER))


@cache
def _mount(adapter: Path, base: Path, scratch: Path | None, stamp: object) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="worthit-checkpoint-", dir=scratch))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.copyfile(base / CONFIG, folder / CONFIG)
    copy_tokenizer(base, folder)
    (folder / _PARTS).write_text(json.dumps([str(base.absolute()), str(adapter.absolute())]))
    return folder


def parts(folder: Path) -> tuple[Path, Path | None]:
    """Return the folder that holds a model's weights, and the adapter that `mount` laid on them."""
    if not (folder / _PARTS).exists():
        return folder, None
    base, adapter = map(Path, json.loads((folder / _PARTS).read_bytes()))
    return base, adapter


def head_labels(folder: Path) -> list[str]:
    """Return a fine-tuned classifier's classes in order, and none for any other model."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        if not any(n.endswith("ForSequenceClassification") for n in config["architectures"]):
            return []
        named = config.get("id2label") or {
            n: f"LABEL_{n}" for n in range(config.get("num_labels", 2))
        }
        return [str(named[number]) for number in sorted(named, key=int)]
    except (ValueError, KeyError, TypeError, AttributeError):  # loading it says what is wrong
        return []


def has_lm_head(folder: Path) -> bool:
    """Tell whether a model's configuration allows for a masked or causal language model's head."""
    classes = json.loads((folder / CONFIG).read_bytes()).get("architectures") or ["MaskedLM"]
    return any(
        name.endswith(("MaskedLM", "PreTraining", "CausalLM", "LMHeadModel")) for name in classes
    )


def correction(folder: Path) -> str | None:
    """Return why results stored under this model's plain revision are wrong, if they are."""
    with suppress(ValueError, AttributeError):  # loading it says what is wrong
        config, settings = json.loads((folder / CONFIG).read_bytes()), tokenizer_settings(folder)
        if config.get("model_type") in READ_PADDING:
            return "its outputs depended on the other texts of a batch"
        tokenizer = settings.get("tokenizer_class") or config.get("tokenizer_class")
        if tokenizer == "BertweetTokenizer" and settings.get("normalization", True):
            return "its texts were not normalized as in its pretraining"
    return None
