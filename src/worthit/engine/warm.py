"""Starts a classifier from an earlier one's weights."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worthit.engine import classifier, models
from worthit.engine.tokens import Integers


@dataclass(frozen=True)
class Start:
    weights: Path | None  # as `classifier.write` made them; None: the model with its own head
    classes: list[int]  # for each of the new head's first classes, its number in the earlier head

    def give_to(self, model: models.Model, folder: Path) -> tuple[Integers, float]:
        """Returns the embeddings' rows that differ from the base's, and the others' decay."""
        rows: Integers = np.zeros(0, np.int64)
        if self.weights is None:
            earlier, decay = models.load_classifier(folder), 1.0
        else:
            earlier = classifier.read(folder, self.weights, merged=False)
            rows, decay = classifier.changes(self.weights)
        theirs = dict(earlier.named_parameters()) | models.buffers(earlier)
        last = [*classifier.last_layer(model).parameters()]
        for name, tensor in [*model.named_parameters(), *models.buffers(model).items()]:
            if any(tensor is own for own in last):
                tensor.data = tensor.detach().clone()
                tensor.data[: len(self.classes)] = theirs[name].detach()[self.classes]
            elif name in theirs:  # a model that gets its first adapter has the rest already
                tensor.data = theirs[name].detach()
        return rows, decay
