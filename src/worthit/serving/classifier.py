"""An exported classifier, ready to answer. It needs no study and no store."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worthit.engine import model_files
from worthit.engine.usage import MULTI_LABEL
from worthit.files.blocks import WINDOWS_END, batched, well_formed
from worthit.learners.entry import LEARNERS, READY_MADE
from worthit.learners.exports import Reader
from worthit.serving.manifest import Manifest, read_manifest
from worthit.stats.label_sets import (
    NONE,
    SEPARATOR,
    SetTarget,
    split,
)
from worthit.stats.stakes import Calibration
from worthit.stats.target import AnyTarget, Target
from worthit.study.errors import InputError
from worthit.study.words import shown

Matrix = NDArray[np.float32]

_ROOM = 8  # a character counts so often against a batch's size, since its n-grams take more


class Classifier:
    """`labels` are its classes, and `text_columns` those that its training texts came from.

    It has a `separator` if it gives each text a list of labels.
    """

    def __init__(self, manifest: Manifest, outputs: Reader) -> None:
        self.labels = list(dict.fromkeys(manifest.labels))
        self.text_columns = list(manifest.text)
        self._outputs, self._stakes = outputs, manifest.stakes
        self._calibration = manifest.calibration or Calibration()
        prices = self._stakes.of(self.labels) if self._stakes else None
        self._target: AnyTarget = Target(
            self.labels, prices, LEARNERS[manifest.learner].traits.steered
        )
        self.separator = manifest.separator
        if self.separator:
            self._target = SetTarget(self.labels, self.separator, prices, manifest.thresholds)
        self._places = [self.labels.index(label) for label in manifest.labels]

    def predict(self, texts: Iterable[str]) -> list[Any]:
        """Return each text's label, or its list of labels. An empty text gets an empty answer."""
        return [answer["predicted"] for answer in self._answers(texts)]

    def review(self, texts: Iterable[str]) -> list[bool]:
        """Tell for each text whether a person should handle it. None does unless that is priced."""
        return [answer.get("review", False) for answer in self._answers(texts)]

    def predict_proba(self, texts: Iterable[str]) -> Matrix:
        """Return a row of probabilities for each text, with a column for each of `labels`."""
        runs = (chances for _, chances in self._runs(texts))
        return np.vstack([np.zeros((0, len(self.labels)), np.float32), *runs])

    def _answers(self, texts: Iterable[str]) -> Iterator[dict[str, Any]]:
        """Yield each text's label, the probability that it is right, and any call for a review."""
        target, stakes, mark = self._target, self._stakes, self.separator
        for run, chances in self._runs(texts):
            sure = self._calibration.apply(target.confidence(chances).astype(np.float64))
            handed = None
            if stakes and stakes.review is not None:
                handed = stakes.hands_over((1 - sure) * target.at_stake(chances)).tolist()
            for at, (text, label) in enumerate(zip(run, target.answers(chances), strict=True)):
                yield {
                    "predicted": split(label if text else NONE, mark)
                    if mark
                    else label * bool(text),
                    "confidence": round(float(sure[at]), 4) if text else None,
                    **({} if handed is None else {"review": handed[at] or not text}),
                }

    def _runs(self, texts: Iterable[str]) -> Iterator[tuple[list[str], Matrix]]:
        if isinstance(texts, str | bytes) or hasattr(texts, "columns"):
            raise InputError('Give a list or a column of texts, as in predict(["a text"]).')
        tidy = (_as_in_training(at, text) for at, text in enumerate(texts))
        for _, run in batched((0, _ROOM * len(text), text) for text in tidy):
            chances = np.zeros((len(run), len(self.labels)), np.float32)
            for place, column in zip(self._places, self._outputs(run).T, strict=True):
                chances[:, place] += column
            yield run, chances.clip(0, 1) if self.separator else chances

    def __repr__(self) -> str:
        return f"<Classifier of {len(self.labels)} labels>"


def _as_in_training(place: int, text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"texts: item {place} is {shown(text)}, which is not a text.")
    return well_formed(WINDOWS_END.sub("\n", text) if "\r" in text else text).strip()


def load(folder: str | Path, *, device: str = "auto") -> Classifier:
    """Open a folder that `worthit export` wrote. No code in it is run. Raises InputError.

    Example:
        >>> import worthit
        >>> model = worthit.load("model")
        >>> model.predict(["The bank refused the loan"])
        ['money']
    """
    folder = Path(folder).absolute()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. `worthit export STUDY --out DIR` writes one.")
    manifest = read_manifest(folder) or _of_a_plain_folder(folder)
    manifest.verify(folder)
    return Classifier(manifest, LEARNERS[manifest.learner].open(folder, manifest, device))


def _of_a_plain_folder(folder: Path) -> Manifest:
    labels = model_files.head_labels(folder) if (folder / model_files.CONFIG).is_file() else []
    if len(labels) < 2:
        raise InputError(
            f"{folder} holds no classifier. `worthit export STUDY --out DIR` writes one."
        )
    several = json.loads((folder / model_files.CONFIG).read_bytes()).get("problem_type")
    separator = SEPARATOR if several == MULTI_LABEL else None
    return Manifest(learner=READY_MADE.name, labels=labels, separator=separator)
