"""The scores of `plain_trainer.py`'s recipe with our engine, to set beside that script's."""

import json
import sys
import tempfile
from pathlib import Path

from engine_contenders import emotion
from sklearn.metrics import f1_score

from worthit.engine.classifier import predict
from worthit.engine.devices import choose_device
from worthit.engine.finetune import finetune
from worthit.engine.hub import locate
from worthit.engine.session import Session
from worthit.engine.tokens import tokenize
from worthit.study.recipe import Recipe

folder = locate(sys.argv[1] if len(sys.argv) > 1 else "google/bert_uncased_L-2_H-128_A-2").folder
session, recipe = Session(choose_device()), Recipe(epochs=3, learning_rate=3e-4)
train, validation, (test, gold) = (
    (tokenize(folder, texts, recipe.max_length), labels)
    for texts, labels in map(emotion, ("train", "val", "test"))
)
scores = {}
with tempfile.TemporaryDirectory() as out:
    for seed in range(1, 6):
        weights = Path(out, f"{seed}.safetensors")
        finetune(folder, *train, *validation, 4, recipe, seed, weights, session)
        predicted = predict(folder, weights, test, session).argmax(1)
        scores[seed] = 100 * f1_score(gold, predicted, average="macro")
print(json.dumps(scores))
