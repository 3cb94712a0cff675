"""Add a column of an instruction-tuned model's answers to a sample of a table's rows.

    python examples/llm_answers.py events.csv answered.csv --label topic

The table has the columns `date` and `text`. The model sees the names of the classes, and never a
row's own label. `worthit ask answered.csv --rival llm --labeller llm` then weighs its answers.
"""

import argparse

import pandas as pd
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

BATCH = 16


@torch.inference_mode()
def answers(texts, classes, source):
    """Return for each text the class with whose name the model would most likely begin."""
    tokenizer = AutoTokenizer.from_pretrained(source)
    model = AutoModelForSeq2SeqLM.from_pretrained(source).eval()
    starts = [tokenizer.encode(name)[0] for name in classes]
    if len(set(starts)) < len(classes):
        raise SystemExit("Two classes begin with the same token. Give them other names.")
    question, said = f"Which topic is this about? Options: {', '.join(classes)}.", []
    for at in range(0, len(texts), BATCH):
        prompts = [f"{text[:300]}\n{question}" for text in texts[at : at + BATCH]]
        batch = tokenizer(prompts, padding=True, return_tensors="pt")
        begin = torch.full((len(prompts), 1), model.config.decoder_start_token_id)
        logits = model(**batch, decoder_input_ids=begin).logits[:, 0, starts]
        said += [classes[best] for best in logits.argmax(dim=1)]
    return said


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("out")
    parser.add_argument("--label", default="label")
    parser.add_argument("--since", default="2015", help="the first year to read")
    parser.add_argument("--rows", type=int, default=200, help="to answer in each year")
    parser.add_argument("--model", default="google/flan-t5-base")
    flags = parser.parse_args()

    table = pd.read_csv(flags.file, dtype=str, na_filter=False)
    table = table[table.date >= flags.since]
    sample = table.sample(frac=1, random_state=0).groupby(table.date.str[:4]).head(flags.rows)
    sample = sample.sort_values("text", key=lambda texts: texts.str.len())  # for less padding
    classes = sorted(set(table[flags.label]) - {""})
    table["llm"] = pd.Series(answers(list(sample.text), classes, flags.model), sample.index)
    table.to_csv(flags.out, index=False)
