"""What a user would write without worthit: five seeds of TweetEval emotion with `Trainer`.

Prints each seed's test macro-F1 as JSON. Needs $WORTHIT_TEST_DATA/tweeteval/datasets/emotion.
"""

import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path

from sklearn.metrics import f1_score
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

MODEL = sys.argv[1] if len(sys.argv) > 1 else "google/bert_uncased_L-2_H-128_A-2"
DATA = Path(os.environ["WORTHIT_TEST_DATA"], "tweeteval", "datasets", "emotion")
tokenizer = AutoTokenizer.from_pretrained(MODEL)


def read(split):
    texts = (DATA / f"{split}_text.txt").read_text("utf-8").split("\n")[:-1]
    labels = (DATA / f"{split}_labels.txt").read_text().split()
    ids = tokenizer(texts, truncation=True, max_length=256)["input_ids"]
    return [{"input_ids": row, "label": int(label)} for row, label in zip(ids, labels, strict=True)]


train, validation, test = read("train"), read("val"), read("test")
scores = {}
for seed in range(1, 6):
    set_seed(seed)
    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stdout(sys.stderr):
        arguments = TrainingArguments(
            out,
            per_device_train_batch_size=32,
            per_device_eval_batch_size=32,
            num_train_epochs=3,
            learning_rate=3e-4,
            warmup_steps=0.1,
            weight_decay=0.01,
            eval_strategy="steps",
            eval_steps=500,
            load_best_model_at_end=True,
            seed=seed,
            report_to="none",
            disable_tqdm=True,
        )
        trainer = Trainer(
            AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=4),
            arguments,
            train_dataset=train,
            eval_dataset=validation,
            processing_class=tokenizer,
        )
        trainer.train()
        found = trainer.predict(test)
    scores[seed] = 100 * f1_score(found.label_ids, found.predictions.argmax(1), average="macro")
print(json.dumps(scores))
