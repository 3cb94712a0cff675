"""The paper's question on five corpora: a table, and a figure. Needs WORTHIT_TEST_DATA.

A linear head on an encoder's frozen features stands in for fine-tuning, which takes many hours.
"""

import argparse
import math
import os
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import worthit

ENCODER = "google/bert_uncased_L-2_H-128_A-2"
LARGER = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = 48
# The file; then two periods of old labels, and five later ones.
CORPORA = {
    "arxiv": ("corpora/arxiv.csv.gz", pd.period_range("2012", "2018", freq="Y")),
    "cve": ("corpora/cve.csv.gz", pd.period_range("2024-04", "2024-10", freq="M")),
    "events": ("events/events.csv", pd.period_range("2014", "2020", freq="Y")),
    "jser": ("corpora/jser.csv.gz", pd.period_range("2015", "2021", freq="Y")),
    "reddit": ("corpora/reddit.csv.gz", pd.period_range("2012Q1", "2013Q3", freq="Q")),
}
OPTIONS = {
    "continuous:dct": "Continuous",
    "continuous:dct-control": "Its control",
    "adapt-once:dct": "Adapt once",
    "switch:larger": "Larger model",
    "fresh-labels:200": "200 fresh labels",
}


def study(file: Path, periods: pd.PeriodIndex, encoder: str, larger: str) -> worthit.Study:
    names = [str(period).replace("Q", "-Q") for period in periods]
    linear = {"learner": "linear", "ngrams": False, "max_length": TOKENS}
    chain = {"name": "dct", "base": "encoder", "corpus": {"file": file}, "control": True}
    task = {"name": "task", "file": file, "rows_per_period": 1200}
    return worthit.Study(
        name=file.name.partition(".")[0],
        period={"Y": "year", "Q": "quarter", "M": "month"}[periods.freqstr[0]],
        seeds=5,
        models=[
            {"name": "encoder", "source": encoder, **linear},
            {"name": "larger", "source": larger, **linear},
        ],
        chains=[chain | {"start": names[1], "end": names[-2], "texts_per_period": 3000}],
        tasks=[task | {"start": names[0], "train_until": names[1], "end": names[-1]}],
        adapt={"learning_rate": 2e-4, "epochs": 2, "max_length": TOKENS},
        perplexity={"texts_per_period": 0},
        decision={"score_on": "all", "options": list(OPTIONS)},
    )


def table(found: dict[str, pd.DataFrame], titles: dict[str, str] = OPTIONS) -> str:
    def cell(option: pd.Series) -> str:
        gain = f"{option.gain:+z.1f} ({option.low:+z.1f} to {option.high:+z.1f})"
        gain = gain.replace("-", "−")
        gain = f"**{gain}**" if option.verdict == "worth it" else gain
        return f"{gain}, {math.ceil(1e6 * option.extra_kg):,} mg"

    rows = [["Corpus", "`keep`", *titles.values()], ["---"] * (2 + len(titles))]
    for name, options in found.items():
        cells = [cell(options.loc[option]) for option in titles]
        rows.append([name, f"{options.score['keep']:.1f}", *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def figure(found: dict[str, pd.DataFrame]) -> Figure:
    drawn = Figure(figsize=(11, 2.6), layout="constrained")
    panels = drawn.subplots(1, len(found), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (name, options) in zip(panels, found.items(), strict=True):
        rows = options.loc[list(OPTIONS)]
        places = list(OPTIONS.values())
        colours = ["#0072b2" if verdict == "worth it" else "#777777" for verdict in rows.verdict]
        axes.axvline(0, color="#cccccc", linewidth=1)
        axes.hlines(places, rows.low, rows.high, colors=colours)
        axes.scatter(rows.gain, places, c=colours, zorder=3)
        axes.set_title(name)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(left=False)
    panels[0].invert_yaxis()
    drawn.supxlabel("Points of macro-F1 over keep, with intervals. Blue: worth it.", fontsize=10)
    return drawn


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(CORPORA))
    parser.add_argument("--out", type=Path, default=Path("worthit-corpora"))
    parser.add_argument("--encoder", default=ENCODER)
    parser.add_argument("--larger", default=LARGER)
    given, found = parser.parse_args(arguments), {}
    for name in given.corpora:
        file, periods = CORPORA[name]
        path = Path(os.environ["WORTHIT_TEST_DATA"], file).absolute()
        asked = study(path, periods, given.encoder, given.larger)
        results = worthit.run(asked, store=given.out / "store", out=given.out / name)
        found[name] = results.decisions.set_index("name")
    print(table(found))
    figure(found).savefig(given.out / "gains.png", dpi=130)


if __name__ == "__main__":
    main()
