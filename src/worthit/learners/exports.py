"""What a learner is lent to export a classifier, and what it needs to read one back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from worthit.engine import extra
from worthit.engine.copies import has_safe_weights
from worthit.engine.model_files import CONFIG, head_labels
from worthit.engine.session import Session
from worthit.engine.usage import Usage
from worthit.stats.metrics import Floats
from worthit.study.errors import InputError

Reader = Callable[[list[str]], NDArray[np.float32]]  # gives a row of outputs for each text


class Saved(BaseModel, frozen=True, strict=True):
    """A learner's part of `worthit.json`."""

    labels: list[str]  # one for each output. An as-is model may have one name for several.
    separator: str | None = None  # between an answer's labels, if it may have several
    max_length: int | None = None
    encoder: str | None = None  # a subfolder, or a Hub id if there is a revision
    revision: str | None = None
    usage: Usage | None = None  # None: its head was trained on the mean over training's tokens


@dataclass(frozen=True)
class Exported:
    """What a learner wrote, with its words for the model card."""

    saved: Saved
    how: str
    what: str = "the classifier"
    library: str = "worthit"  # that opens the folder
    predicts: bool = True  # False: the folder holds only rows to train on
    usage: str = "```sh\nworthit predict FOLDER new.csv --out answers.csv\n```"


@dataclass(frozen=True)
class Trained:
    labels: list[str]
    file: Path  # of its weights
    shift: Floats  # what the export must add to each label's logit


class Export(Protocol):
    """The classifier that is to be exported. Its jobs run only when a method needs them."""

    out: Path  # an empty folder for the learner's files
    source: str | None  # as the model's entry gives it

    def model_folder(self) -> Path:
        """Return the folder of the model that the classifier starts from."""

    def train(self) -> Trained:
        """Fit the classifier. If the learner stores none, its `save` writes the file."""

    def rows(self) -> pa.Table:
        """Return the `text`, `label` and `weight` of the rows that a fit would read."""


def open_transformer(folder: Path, saved: Saved, device: str) -> Reader:
    """Open a transformers classifier."""
    classes = len(head_labels(without_pickles(folder)))
    if (2 if classes == 1 else classes) != len(saved.labels):  # one logit decides between two
        raise InputError(f"{folder}: its {CONFIG} does not fit its labels. Export it again.")
    extra.require(f"The classifier in {folder}")
    from worthit.engine.as_is import open_classifier
    from worthit.engine.vocabulary import habits_of

    own = habits_of(folder).max_length
    length = saved.max_length or own
    # Only a manifest with a `usage` can ask for more tokens than the tokenizer does.
    length = length if saved.usage else min(length, own)
    return opened(lambda session: open_classifier(folder, length, session), device)


def opened(open_model: Callable[[Session], Reader], device: str) -> Reader:
    """Open a model on a device, and try it, so that a damaged folder is refused now."""
    from worthit.engine.devices import choose_device

    read = open_model(Session(choose_device(device)))
    read(["a"])
    return read


def without_pickles(folder: Path) -> Path:
    if not ((folder / CONFIG).is_file() and has_safe_weights(folder)):
        raise InputError(
            f"{folder} lacks {CONFIG} or model.safetensors, and weights in any other format "
            "are not opened. Copy the folder again, or export it again."
        )
    return folder
