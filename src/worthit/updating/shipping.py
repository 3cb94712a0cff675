"""The files of an exported classifier, for each learner."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from worthit.engine.copies import copy_model
from worthit.engine.session import PLAIN
from worthit.jobs.job import Context
from worthit.learners import heads
from worthit.learners.as_is import AsIs
from worthit.learners.estimator import Estimator
from worthit.learners.finetune import FineTuning
from worthit.learners.keeping import KeepHead
from worthit.learners.linear import Linear
from worthit.replay.opening import folder_of
from worthit.replay.plan import Plan
from worthit.replay.versions import Version
from worthit.scores.chances import ratios_of
from worthit.serving.manifest import ENCODER_FOLDER, ROWS_FILE, Manifest
from worthit.stats.metrics import Floats
from worthit.store import weights
from worthit.store.store import Record, Store
from worthit.study.errors import InputError, JobError
from worthit.updating.acting import run_only


@dataclass(frozen=True)
class Shipped:
    manifest: Manifest
    rows: int = 0  # that it was trained on
    jobs: tuple[str, ...] = ()  # that trained it


@dataclass(frozen=True)
class Shipping:
    """Runs what a version still needs, and writes it into `out`."""

    plan: Plan
    store: Store
    version: Version
    device: str
    out: Path

    def write(self) -> Shipped | None:
        """None for a learner that has nothing to give."""
        match learner := self.version.fit.learner:
            case Linear():
                return self._linear(learner)
            case FineTuning():
                return self._fine_tuned(learner)
            case Estimator():
                return self._rows()
            case AsIs():
                copy_model(folder_of(self.version.model, self.store), self.out)
                return Shipped(
                    Manifest(
                        learner="as-is", labels=list(learner.labels), max_length=learner.max_length
                    )
                )
        return None

    def _train(self, key: str) -> tuple[Record, Path, Floats]:
        """A job's result and weights, and what recalibration adds to the logits."""
        run_only(self.plan, self.store, self.device, [key, *self.version.keys[1:]], key)
        record, file = self.store.result(key), weights.path(self.store, key)
        ratios = ratios_of(self.version, self.store)
        if record is None or file is None or ratios is None:
            raise JobError("The classifier has vanished from the store. Export it again.")
        if len(labels := record.outputs["labels"]) < 2:
            raise InputError(
                f"The rows that this option trains on all have the label {labels[0]!r}. Add "
                "labels to the latest period, or name another --option."
            )
        return record, file, np.log(np.maximum(ratios, np.finfo(np.float32).tiny))

    def _linear(self, learner: Linear) -> Shipped:
        fit, model = self.version.fit, self.version.model
        job = self.plan.graph.add(KeepHead(fit), self.plan.graph.titles[fit.key])
        record, file, shift = self._train(job.key)
        manifest = Manifest(learner="linear", labels=record.outputs["labels"])
        head = heads.read_head(file, len(manifest.labels))
        bias = (head.bias + shift).astype(np.float32)
        heads.write_head(replace(head, bias=bias), self.out / heads.FILE)
        if (encoder := learner.encoder) is not None:
            manifest = manifest.model_copy(
                update={"max_length": learner.max_length, "encoder": ENCODER_FOLDER}
            )
            if encoder.round or encoder.revision.startswith("sha256:"):
                copy_model(folder_of(model, self.store), self.out / ENCODER_FOLDER)
            else:
                manifest = manifest.model_copy(
                    update={"encoder": model.entry.source, "revision": encoder.revision}
                )
        encoded = [each.key for portion in fit.train for each in learner.prepare(portion.texts)]
        return Shipped(manifest, record.outputs["texts"], (job.key, *dict.fromkeys(encoded)))

    def _fine_tuned(self, learner: FineTuning) -> Shipped:
        key, length = self.version.fit.key, learner.recipe.max_length
        record, file, shift = self._train(key)
        from worthit.engine.classifier import export_classifier

        base, labels = folder_of(self.version.model, self.store), record.outputs["labels"]
        export_classifier(base, file, labels, length, self.out, shift if shift.any() else None)
        return Shipped(
            Manifest(learner="finetune", labels=labels, max_length=length),
            record.outputs["texts"],
            (key,),
        )

    def _rows(self) -> Shipped:
        fit, tables = self.version.fit, []
        if self.version.priors is not None:
            raise InputError(
                "An estimator is exported as the rows to fit it on, which cannot hold a "
                "recalibration. Name another --option, such as keep."
            )
        run_only(self.plan, self.store, self.device, list(fit.parents))
        with tempfile.TemporaryDirectory(dir=self.out.parent) as scratch:
            inputs = Path(scratch)
            context = Context(fit.key, self.store, inputs, inputs, inputs, PLAIN)
            for portion in fit.train:
                if not (path := inputs / portion.texts.digest).exists():
                    self.plan.graph.parts[portion.texts.digest].write(path)
                some = portion.read(context)
                columns = {
                    "text": context.rows(some.texts)["text"].take(some.rows),
                    "label": pa.array(some.labels, pa.string()),
                    "weight": np.full(len(some.labels), some.weight, float),
                }
                tables.append(pa.table(columns))
        pq.write_table(table := pa.concat_tables(tables), self.out / ROWS_FILE)
        return Shipped(
            Manifest(learner="estimator", labels=sorted(set(table["label"].to_pylist()))),
            len(table),
        )
