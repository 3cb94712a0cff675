"""The job that turns a period's texts into an encoder's frozen features, once for every fit."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from worthit.engine import quantized
from worthit.engine.usage import Usage
from worthit.jobs.job import (
    Context,
    Job,
    Outputs,
    Pass,
    Sampler,
    Spec,
    Work,
)
from worthit.learners.conventions import own_spec
from worthit.store.files import naming
from worthit.store.store import Store
from worthit.study.errors import JobError

_FILE = "features.safetensors"
_ONNX_EFFORT = 2_500_000  # of the default encoder; see `Work.effort`


@dataclass(frozen=True)
class Encode(Pass):
    kind = "encode"
    usage: Usage = field(default_factory=Usage)
    own: bool = False  # whether `usage` gives other features than the mean over training's tokens

    @property
    def spec(self) -> Spec:
        return super().spec | own_spec(self.usage, self.own)

    def work(self) -> Work:
        read = self.texts.characters(self.max_length)
        effort = _ONNX_EFFORT if self.model.onnx else 0.2 * self.model.parameters
        return Work(read, effort, kept_bytes=1536 * self.texts.count)

    def smaller(self, some: Sampler, rows: int) -> list[Job]:
        return [replace(self, texts=some(self.texts, 8 * rows))]

    def run(self, context: Context) -> Outputs:
        features, facts = self._features(context)
        if not np.isfinite(features).all():
            raise JobError("the encoder gives NaN. Choose another `source`")
        with naming(context.draft / _FILE):
            (context.draft / _FILE).write_bytes(save({"features": features.astype(np.float16)}))
        return {"texts": len(features), **facts}

    def _features(self, context: Context) -> tuple[NDArray[np.float32], Outputs]:
        if self.model.onnx:
            texts = context.rows(self.texts)["text"].to_pylist()
            light = quantized.open_encoder(context.folder, self.max_length, self.usage)
            return light.read(texts, context.session.tick)
        from worthit.engine.embed import open_encoder

        encoder = open_encoder(context.folder, self.max_length, self.usage, context.session)
        return context.run(encoder, self.texts)

    def read(self, store: Store) -> NDArray[np.float32]:
        return load_file(store.folder(self.key) / _FILE)["features"].astype(np.float32)
