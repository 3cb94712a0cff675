"""Hides each corpus's last period, and holds the outlook and the exported model against it.

WORTHIT_TEST_DATA=/path/to/data python benchmarks/outlook.py [CORPUS ...]
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

import worthit
from worthit.updating.export import export_from

# The file, the period and `train_until`, which ends the first third of the history.
CORPORA = {
    "events": ("events/events.csv", "year", "2013"),
    "arxiv": ("corpora/arxiv.csv.gz", "year", "2011"),
    "cve": ("corpora/cve.csv.gz", "month", "2023-07"),
    "reddit": ("corpora/reddit.csv.gz", "quarter", "2011-Q1"),
    "jser": ("corpora/jser.csv.gz", "year", "2016"),
}
OPTION = "fresh-labels:all"
STUDY = """
period = "{period}"
seeds = 1
models = [{{ name = "linear", learner = "linear" }}]
tasks = [{{ name = "task", file = "rows.csv", train_until = "{until}" }}]
decision = {{ score_on = "all", options = ["{option}"], current = "{current}" }}
perplexity = {{ texts_per_period = 0 }}
"""


def measure(name: str, folder: Path) -> None:
    file, period, until = CORPORA[name]
    path = Path(os.environ["WORTHIT_TEST_DATA"]) / file
    rows = pd.read_csv(path, dtype=str, na_filter=False).rename(columns={"topic": "label"})
    periods = pd.to_datetime(rows.date).dt.to_period(period[0].upper())
    hidden, study = rows.assign(label=rows.label.where(periods < periods.max())), folder / "s.toml"

    def run(data: pd.DataFrame, current: str) -> worthit.Results:
        data.to_csv(folder / "rows.csv", index=False)
        study.write_text(STUDY.format(period=period, until=until, option=OPTION, current=current))
        return worthit.run(study)

    outlooks = []
    for current in ("keep", OPTION):
        run(hidden, current)
        [drift] = json.loads((folder / "report/results.json").read_text("utf-8"))["drift"]
        outlooks.append(drift["outlook"][-1])
    rows[periods < periods.max()].to_csv(folder / "rows.csv", index=False)
    export_from(study, None, folder / "model", None, None, OPTION, "cpu")

    predictions = run(rows, OPTION).predictions
    for found in outlooks:
        said = predictions[(predictions.model == found["option"])]
        said = said[said.period == found["period"]]
        truth = 100 * (said.gold == said.predicted).mean()
        figures = [found["last_accuracy"], found["estimate"], found["error"], truth]
        cells = ["none" if figure is None else f"{figure:.1f}" for figure in figures]
        print("|", " | ".join([name, found["period"], f"`{found['option']}`", *cells]), "|")
    exported = worthit.load(folder / "model").predict(rows.text[said.row])
    scores = [
        100 * f1_score(said.gold, answers, labels=said.gold.unique(), average="macro")
        for answers in (exported, said.predicted)
    ]
    print(f"{name}: macro-F1 {scores[0]:.2f} exported, {scores[1]:.2f} replayed", flush=True)


if __name__ == "__main__":
    print("| Corpus | Period | Option | Period before | Estimate | Stated error | Truth |")
    for corpus in sys.argv[1:] or CORPORA:
        with tempfile.TemporaryDirectory() as scratch:
            measure(corpus, Path(scratch))
