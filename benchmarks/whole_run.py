"""A whole `worthit run`, start-up and report included, against the plain `Trainer` script.

Both train 5 seeds x 3 epochs of TweetEval emotion on the small model. Needs $WORTHIT_TEST_DATA.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STUDY = """
seeds = 5
models = [{{ name = "small", source = "google/bert_uncased_L-2_H-128_A-2" }}]
tasks = [{{ preset = "tweeteval", path = {path}, only = ["emotion"] }}]
finetune = {{ epochs = 3, learning_rate = 3e-4 }}
"""


def timed(*arguments: object) -> tuple[float, str]:
    began = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    out = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - began, out


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    repeats = parser.parse_args().repeats
    data = Path(os.environ["WORTHIT_TEST_DATA"], "tweeteval", "datasets").absolute()
    theirs, ours = [], []
    for _ in range(repeats):
        seconds, out = timed(Path(__file__).with_name("plain_trainer.py"))
        theirs.append(seconds)
        scores = {"Trainer": list(json.loads(out).values())}
        with tempfile.TemporaryDirectory() as scratch:
            study = Path(scratch) / "study.toml"
            study.write_text(STUDY.format(path=json.dumps(str(data))), encoding="utf-8")
            seconds, out = timed("-m", "worthit", "run", study, "--json")
        ours.append(seconds)
        scores["worthit"] = list(json.loads(out)["scores"][0]["seeds"].values())
    print(f"Trainer script, seconds: {spread(theirs)}\nworthit run, seconds: {spread(ours)}")
    print(f"Ratio (target 2.5): {spread([a / b for a, b in zip(theirs, ours, strict=True)])}")
    for name, values in scores.items():
        print(f"{name} macro-F1: {statistics.mean(values):.2f}, sd {statistics.stdev(values):.2f}")
    helps = [timed("-m", "worthit", "--help")[0] for _ in range(5)]
    print(f"worthit --help, seconds (target 0.5): {spread(helps)}")


if __name__ == "__main__":
    main()
