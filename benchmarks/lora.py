"""A LoRA round of a decoder, by worthit and by `Trainer` with PEFT. Needs WORTHIT_TEST_DATA.

Each runs as a whole process in fp32, with the same texts, rank, layers and recipe.
"""

import argparse
import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

from timing import data, timed

RANK, RATE, BATCH, TOKENS = 8, 3e-4, 32, 64


def ours(folder, texts, out):
    from worthit.engine.adapt import adapt
    from worthit.engine.tokens import tokenize
    from worthit.study.recipe import AdaptRecipe

    recipe = AdaptRecipe(lora=RANK, learning_rate=RATE, batch_size=BATCH, precision="fp32")
    yield
    adapt(folder, tokenize(folder, texts, TOKENS), recipe, 1, out)


def trainer(folder, texts, out):
    from peft import LoraConfig, get_peft_model
    from transformers import (
        AutoModelForCausalLM,
        AutoTokenizer,
        DataCollatorForLanguageModeling,
        Trainer,
        TrainingArguments,
    )

    yield
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    ids = tokenizer(texts, truncation=True, max_length=TOKENS)["input_ids"]
    config = LoraConfig(
        task_type="CAUSAL_LM", r=RANK, lora_alpha=2 * RANK, target_modules="all-linear"
    )
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(folder, dtype="float32"), config)
    arguments = TrainingArguments(
        out,
        per_device_train_batch_size=BATCH,
        num_train_epochs=1,
        learning_rate=RATE,
        warmup_steps=0.1,
        weight_decay=0.01,
        save_strategy="no",
        report_to="none",
        use_cpu=True,
    )
    collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
    Trainer(model, arguments, collator, [{"input_ids": row} for row in ids]).train()
    model.save_pretrained(out)


CONTENDERS = {"worthit": ours, "Trainer with PEFT": trainer}


def run_one(name, folder, texts):
    """Print a round's figures. A contender pauses once, when it has imported its libraries."""
    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stdout(sys.stderr):
        next(steps := CONTENDERS[name](folder, texts, Path(out)))
        began = time.process_time()
        next(steps, None)
        found = {"round": time.process_time() - began}
        found["bytes"] = sum(file.stat().st_size for file in Path(out).rglob("*"))
    print(json.dumps(found))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--texts", type=int, default=192)
    parser.add_argument("--only", choices=CONTENDERS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    import pandas as pd

    texts = list(pd.read_csv(data("arxiv")).text.sample(given.texts, random_state=0))
    if given.only:
        run_one(given.only, Path(given.model), texts)
        return
    from worthit.engine.hub import locate

    folder = locate(given.model).folder
    size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    print("| | The round, CPU s | The process, CPU s | Its wall s | Peak GB | Stored |")
    print("| --- |" + " ---: |" * 5)
    for name in CONTENDERS:
        took = timed(__file__, "--only", name, "--model", folder, "--texts", given.texts)
        found = took.printed
        print(
            f"| {name} | {found['round']:.1f} | {took.cpu_seconds:.1f} | {took.seconds:.1f} "
            f"| {took.gb:.2f} | {found['bytes'] / 1e6:.1f} MB, 1/{size / found['bytes']:.0f} "
            "of the model |"
        )


if __name__ == "__main__":
    main()
