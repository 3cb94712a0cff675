"""The paper's question for a decoder that is adapted with LoRA. Needs WORTHIT_TEST_DATA.

It is sized for about ten minutes a corpus on one core: four periods, and a linear head on the
decoder's frozen features.
"""

import argparse
import os
from pathlib import Path

import pandas as pd
from run import CORPORA, OPTIONS, table

import worthit

DECODER = "distilbert/distilgpt2"
TOKENS = 32
TITLES = {option: title for option, title in OPTIONS.items() if option != "switch:larger"}


def study(file: Path, periods: pd.PeriodIndex, decoder: str, rows: int) -> worthit.Study:
    """Return a study of one period of old labels and three later ones."""
    first, *_, before_last, last = (str(period).replace("Q", "-Q") for period in periods[-4:])
    linear = {"learner": "linear", "ngrams": False, "max_length": TOKENS}
    chain = {"name": "dct", "base": "decoder", "corpus": {"file": file}, "control": True}
    task = {"name": "task", "file": file, "rows_per_period": rows}
    return worthit.Study(
        name=file.name.partition(".")[0],
        period={"Y": "year", "Q": "quarter", "M": "month"}[periods.freqstr[0]],
        seeds=5,
        models=[{"name": "decoder", "source": decoder, **linear}],
        chains=[chain | {"start": first, "end": before_last, "texts_per_period": rows}],
        tasks=[task | {"start": first, "train_until": first, "end": last}],
        adapt={"lora": 8, "batch_size": 8, "max_length": TOKENS},
        perplexity={"texts_per_period": rows // 10},
        decision={"score_on": "all", "options": list(TITLES)},
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["arxiv", "reddit"])
    parser.add_argument("--out", type=Path, default=Path("worthit-decoder"))
    parser.add_argument("--decoder", default=DECODER)
    parser.add_argument("--rows", type=int, default=500, help="labelled, and texts of a round")
    given, found = parser.parse_args(arguments), {}
    for name in given.corpora:
        file, periods = CORPORA[name]
        path = Path(os.environ["WORTHIT_TEST_DATA"], file).absolute()
        asked = study(path, periods, given.decoder, given.rows)
        results = worthit.run(asked, store=given.out / "store", out=given.out / name)
        found[name] = results.decisions.set_index("name")
        perplexity = results.perplexity.pivot_table("value", "model", "period")
        print(f"Perplexity on {name}:\n{perplexity.round().to_string()}")
    print(table(found, TITLES))


if __name__ == "__main__":
    main()
