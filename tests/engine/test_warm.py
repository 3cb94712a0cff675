"""Going on from an earlier classifier."""

import numpy as np
import pytest
import transformers
from tiny import PADDED

from worthit.engine import classifier
from worthit.engine.finetune import finetune
from worthit.engine.tokens import tokenize
from worthit.engine.warm import Start
from worthit.study.recipe import Recipe

SETTINGS = {"batch_size": 8, "epochs": 2, "precision": "fp32", "weight_decay": 0.5}


def tune(folder, texts, labels, out, start=None, classes=3, rate=1e-2):
    tokens, recipe = tokenize(folder, texts, 64), Recipe(**SETTINGS, learning_rate=rate)
    finetune(folder, tokens, labels, tokens, labels, classes, recipe, 1, out, start=start)
    return out


@pytest.mark.parametrize("architecture", ["bert", "roberta", "modernbert", PADDED])
def test_a_stored_classifier_goes_on_as_its_plain_transformers_folder_does(
    architecture, model, texts, labels, tmp_path
):
    """The later texts lack words that the first training changed, and neither has `long`."""
    base, plain = model(architecture, dropout=False), tmp_path / "plain"
    early = [text.replace("long", "the") for text in texts]
    later = [text.replace("film", "the").replace("plot", "was") for text in early]
    first = tune(base, early, labels, tmp_path / "first")
    classifier.export_classifier(base, first, ["a", "b", "c"], 64, plain)
    chances = [
        classifier.predict(
            folder,
            tune(folder, later, labels, tmp_path / f"on-{folder.name}", Start(weights, [0, 1, 2])),
            tokenize(base, texts, 64),
        )
        for folder, weights in [(base, first), (plain, None)]
    ]
    np.testing.assert_allclose(*chances, atol=1e-4)
    assert (
        np.abs(chances[0] - classifier.predict(base, first, tokenize(base, texts, 64))).max() > 0.01
    )


def test_a_head_keeps_its_classes_and_gains_one(model, texts, labels, tmp_path):
    base, plain = model(dropout=False), tmp_path / "plain"
    first = tune(base, texts, labels, tmp_path / "first")
    classifier.export_classifier(base, first, ["a", "b", "c"], 64, plain)
    grown = tune(plain, texts, labels, tmp_path / "grown", Start(None, [2, 0, 1]), 4, rate=1e-12)
    ours = classifier.predict(plain, grown, tokenize(plain, texts, 64))[:, :3]
    answers = transformers.pipeline("text-classification", plain, device="cpu", top_k=None)(texts)
    theirs = [[next(e["score"] for e in row if e["label"] == c) for c in "cab"] for row in answers]
    np.testing.assert_allclose(ours / ours.sum(axis=1, keepdims=True), theirs, atol=1e-4)
