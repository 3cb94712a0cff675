"""`worthit ask` with no flags on five corpora, with `keep` beside word TF-IDF on the same rows.

Needs WORTHIT_TEST_DATA, and the encoders in the Hub's cache if downloads are not to be timed.
`--against` times another checkout side by side, and `--growth` a history ten times as long.
"""

import argparse
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from timing import CORPORA, data, timed

from worthit import Study
from worthit.replay.expand import histories

MONTHS, ROWS_A_MONTH = (9, 90), 200


def tf_idf(study: Path, periods: list[str]) -> float:
    [task] = histories(Study.load(study))
    old = task.old(task.train) + task.old(task.validation)
    classifier = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    model = make_pipeline(TfidfVectorizer(), classifier)
    model.fit(*(np.concatenate([part.column(name) for part in old]) for name in ("text", "label")))
    parts = [part for period, part in task.scored.items() if str(period) in periods]
    said = [(part.labels, model.predict(part.column("text"))) for part in parts]
    return 100 * np.mean([f1_score(g, p, labels=sorted(set(g)), average="macro") for g, p in said])


def ask(file: Path, out: Path) -> dict[str, object]:
    command = "-m", "worthit", "ask", file, "--out", out, "--json"
    results, seconds, cpu, gb = timed(*command)
    again, seconds_again, _, _ = timed(*command)
    [decision], study = results["decisions"], tomllib.loads((out / "study.toml").read_text())
    keep, *options = decision["options"]
    return {
        "period": study["period"],
        "encoder's tokens": study["models"][0].get("max_length"),
        "jobs": results["jobs"]["ran"],
        "seconds": seconds,
        "CPU seconds": cpu,
        "GB": gb,
        "again: seconds": seconds_again,
        "again: jobs": again["jobs"]["ran"],
        "keep": keep["score"],
        "TF-IDF": tf_idf(out / "study.toml", decision["periods"]),
        "definite": f"{sum(o['verdict'] != 'inconclusive' for o in options)} of {len(options)}",
        "open": " ".join(o["name"] for o in options if o["verdict"] == "inconclusive"),
        "advice": decision["advice"]["option"],
    }


def against(checkout: Path, file: Path, out: Path, ours: dict[str, object]) -> dict[str, object]:
    """Time the same question with the code of another checkout, in this environment."""
    command = "-m", "worthit", "ask", file, "--out", out, "--json"
    results, seconds, cpu, gb = timed(*command, PYTHONPATH=str(checkout.absolute() / "src"))
    return {
        "jobs": results["jobs"]["ran"],
        "seconds": seconds,
        "CPU seconds": cpu,
        "GB": gb,
        "keep": results["decisions"][0]["options"][0]["score"],
        "speed-up": f"{seconds / ours['seconds']:.2f}",
        "in CPU time": f"{cpu / ours['CPU seconds']:.2f}",
    }


def growth(scratch: Path, *flags: str) -> None:
    """Ask about arxiv's last 9 and 90 months, with as many rows a month as it has up to 200."""
    rows = pd.read_csv(data("arxiv"), dtype=str, keep_default_na=False)
    rows = rows.sample(frac=1, random_state=0)
    month, costs = rows.date.str[:7], []
    for count in MONTHS:
        file, out = scratch / f"{count}.csv", Path(tempfile.mkdtemp(dir=scratch))
        latest = rows[month.isin(sorted(set(month))[-count:])]
        latest.groupby(month).head(ROWS_A_MONTH).to_csv(file, index=False)
        command = "-m", "worthit", "ask", file, "--period", "month", "--out", out, "--json"
        results, _, cpu, _ = timed(*command, *flags)
        stored = sum(p.stat().st_size for p in (out / ".worthit").rglob("*") if p.is_file()) / 1e6
        costs.append({"jobs": results["jobs"]["ran"], "CPU seconds": cpu, "store MB": stored})
        show(" ".join([f"{count} months", *flags]), costs[-1])
    show("ratio", {name: costs[1][name] / costs[0][name] for name in costs[0]})


def show(name: str, row: dict[str, object]) -> None:
    shown = (f"{k} {v:.1f}" if isinstance(v, float) else f"{k} {v}" for k, v in row.items())
    print(f"{name}: {'; '.join(shown)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(CORPORA))
    parser.add_argument("--out", type=Path, help="Keep the answers in this folder.")
    parser.add_argument("--against", type=Path, help="Also time the checkout in this folder.")
    parser.add_argument("--growth", action="store_true", help="Time 9 and 90 months instead.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.growth:
            growth(Path(scratch), "--model", "none")
            growth(Path(scratch))
            return
        for name in arguments.corpora:
            show(name, row := ask(data(name), (arguments.out or Path(scratch)) / name))
            if other := arguments.against:
                out = Path(scratch, f"other-{name}")
                show(f"{name} at {other}", against(other, data(name), out, row))


if __name__ == "__main__":
    main()
