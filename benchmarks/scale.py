"""A quarter of the paper's corpus to a chain's first step, and the report of a paper-sized store.

python benchmarks/scale.py [--rows 4200000] [--only chain | report]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from files import QUARTER, measure, write_tweets

from worthit.jobs.outputs import write_probabilities
from worthit.learners.jobs import Predict
from worthit.replay.expand import make_plan
from worthit.replay.opening import open_study

CHAIN = """
period = "quarter"
models = [{ name = "small", source = "google/bert_uncased_L-2_H-128_A-2" }]
chains = [{ name = "dct", base = "small", corpus = { file = "tweets.jsonl" } }]
perplexity = { texts_per_period = 0 }
"""
# Test rows and classes of TweetEval's tasks and stance targets, and of GRIMM.
TASKS = [(50_000, 20), (1421, 4), (2970, 2), (784, 2), (860, 2), (12_284, 3)]
TASKS += [(280, 3), (220, 3), (169, 3), (285, 3), (295, 3), (600, 2)]


def first_step(folder: Path, rows: int) -> tuple[float, float]:
    write_tweets(folder / "tweets.jsonl", rows)
    (folder / "study.toml").write_text(CHAIN)
    began = time.perf_counter()
    command = [sys.executable, "-m", "worthit", "run", folder / "study.toml"]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    attempts = (folder / ".worthit").glob
    while not any(json.loads(p.read_bytes())["step"] for p in attempts("attempts/*/[!.]*.json")):
        if process.poll() is not None:
            raise SystemExit(f"worthit run ended with {process.returncode}")
        time.sleep(0.2)
    seconds = time.perf_counter() - began
    os.kill(process.pid, 9)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def paper_sized_store(folder: Path) -> Path:
    """16 models, 12 of them a lineage, and 5 seeds, with random predictions and no training."""
    rng, lines = np.random.default_rng(0), ['period = "quarter"']
    for number in range(16):
        lines += ["[[models]]", f'name = "m{number}"', f'source = "absent/m{number}"']
        lines += [f'until = "{2019 + number // 4}-Q{number % 4 + 1}"'] * (number >= 4)
        lines += [f'parent = "m{number - 1}"', "cost = { kg = 6 }"] * (number >= 5)
    for number, (rows, classes) in enumerate(TASKS):
        for side, count in [("train", 1000), ("test", rows)]:
            table = "".join(f"{side} text {i},c{i % classes}\n" for i in range(count))
            (folder / f"{side}{number}.csv").write_text(f"text,label\n{table}")
        lines += ["[[tasks]]", f'name = "t{number}"', f'train = "train{number}.csv"']
        lines += [f'test = "test{number}.csv"']
    (folder / "study.toml").write_text("\n".join(lines))
    study, store = open_study(folder / "study.toml", None)
    graph = make_plan(study, store, may_load=False).graph
    for key, job in graph.jobs.items():
        (draft := folder / "draft").mkdir()
        if isinstance(job, Predict):
            labels = sorted(set(graph.parts[job.fit.train[0].texts.digest].labels))
            gold = [labels.index(label) for label in graph.parts[job.texts.digest].labels]
            scores = rng.random((len(gold), len(labels)), np.float32)
            scores[np.arange(len(gold)), gold] += 0.4
            write_probabilities(draft, labels, scores)
        store.commit(key, draft, job.spec, {"texts": 1, "cut": 0}, "none")
    return folder / "study.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=QUARTER)
    parser.add_argument("--only", choices=["chain", "report"])
    options = parser.parse_args()
    print("| Work | Rows | Seconds | Peak GB | Target |\n| --- | ---: | ---: | ---: | --- |")
    for rows in [options.rows // 10, options.rows] * (options.only != "report"):
        with tempfile.TemporaryDirectory() as scratch:
            seconds, peak = first_step(Path(scratch), rows)
        print(
            f"| file to first step | {rows:,} | {seconds:.0f} | {peak:.2f} | 360 s, 3 GB at 4.2M |"
        )
    if options.only != "chain":
        with tempfile.TemporaryDirectory() as scratch:
            seconds, peak = measure("report", paper_sized_store(Path(scratch)))
        rows = sum(rows for rows, _ in TASKS)
        print(f"| findings and report | {rows:,} | {seconds:.0f} | {peak:.2f} | 120 s |")


if __name__ == "__main__":
    main()
