"""Merges a PEFT adapter into its base model, which gives a plain transformers classifier."""

import shutil
import uuid
from pathlib import Path

import torch
import transformers
from safetensors import safe_open

from worthit.engine import model_files, tensors
from worthit.engine.models import read_weights
from worthit.engine.vocabulary import read_config, reading
from worthit.study.errors import InputError

_LAST_LAYERS = ("classifier.weight", "classifier.out_proj.weight", "score.weight")


def merge(adapter: Path, base: Path, out: Path) -> None:
    """Write the merged classifier to the folder `out`, which appears whole or not at all."""
    from peft import PeftModel

    own = model_files.names_in(adapter)
    config = read_config(adapter if model_files.CONFIG in own else base)
    with reading(adapter, "adapter"), torch.random.fork_rng(devices=[]):
        with safe_open(adapter / model_files.ADAPTER_WEIGHTS, "pt") as file:
            shapes = {name: file.get_slice(name).get_shape() for name in file.offset_keys()}
        # PEFT saves the head's weights, but neither its size nor the names of its classes.
        for classes in {shape[0] for name, shape in shapes.items() if name.endswith(_LAST_LAYERS)}:
            config.num_labels = classes
        model, absent = read_weights(transformers.AutoModelForSequenceClassification, base, config)
        if drawn := sorted(name for name in absent if f"base_model.model.{name}" not in shapes):
            raise InputError(
                f"Neither the adapter in {adapter} nor its base has {drawn[0]}, so each loading "
                "draws it anew. Train with that layer among PEFT's `modules_to_save`."
            )
        adapted = PeftModel.from_pretrained(model, adapter, torch_device="cpu")
        if adapted.active_peft_config.is_prompt_learning:
            raise InputError(
                f"The adapter in {adapter} learnt a prompt, which cannot be merged into its base. "
                "Give a column of its answers with --predictions."
            )
        merged = adapted.merge_and_unload()
    draft = out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}")
    try:
        merged.config.architectures = [type(merged).__name__]
        merged.config.save_pretrained(draft)
        has_tokenizer = model_files.matching(own, model_files.TOKENIZER)
        model_files.copy_tokenizer(adapter if has_tokenizer else base, draft)
        tensors.write_plain(merged.state_dict(), draft / "model.safetensors", {"format": "pt"})
        if not out.exists():  # another process may have merged it meanwhile
            draft.rename(out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
