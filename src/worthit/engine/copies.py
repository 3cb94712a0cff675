"""Copies a model in a form that holds no pickle."""

import shutil
from pathlib import Path

from worthit.engine import extra, model_files, usage


def has_safe_weights(folder: Path) -> bool:
    return any(
        name.endswith((".safetensors", ".onnx"))
        for name in model_files.weight_names(model_files.names_in(folder))
    )


def copy_model(folder: Path, out: Path) -> None:
    """Copy the files that determine a model, and convert weights in PyTorch's own format."""
    out.mkdir(exist_ok=True)
    if model_files.parts(folder)[1]:
        from worthit.engine import models

        model = models.load_language_model(folder)
        weights = dict(model.named_parameters()) | models.buffers(model)
        models.save(model, models.pooler(folder) | weights, folder, out)
        return
    names = model_files.names_in(folder)
    pickled = [] if has_safe_weights(folder) else model_files.weight_names(names)
    plain = set(model_files.model_names(names)).difference(pickled)
    for name in (*plain, *usage.module_names(usage.paths_in(folder))):
        (out / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(folder / name, out / name)
    if pickled:
        extra.require("Converting pytorch_model.bin")
        from worthit.engine import models, tensors

        headed = model_files.head_labels(folder)
        model = models.load_classifier(folder) if headed else models.load(folder, "none")
        weights = dict(model.named_parameters()) | models.buffers(model)
        tensors.write_plain(weights, out / "model.safetensors", {"format": "pt"})
