"""Time and peak memory of `worthit inspect` and `worthit clean` on synthetic tweets.

python benchmarks/files.py [--rows 4200000] [--forms csv jsonl] [--commands inspect clean]
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

QUARTER = 4_200_000  # tweets, as in one round of TimeLMs
TARGETS = {"inspect": (90, 2.0), "clean": (900, 4.0)}  # seconds and GB, for a quarter on 2 cores
COLUMNS = ("id", "text", "username", "created_at")
_CHUNK = 20_000


def _tweets(rows: int) -> Iterator[tuple[int, str, str, str]]:
    """About 130 characters each, with handles, links, emoji, quotes, line breaks and copies."""
    random = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlucmfwypgb"))
    words = np.array(
        ["".join(random.choice(letters, size)) for size in random.integers(2, 9, 50_000)], object
    )
    words[[40, 60, 90, 150, 300]] = ["😂", "so,", "café", '"yes"', "ok\n"]
    for first in range(0, rows, _CHUNK):
        size = min(_CHUNK, rows - first)
        # Log-uniform ranks give Zipf's law, for words and for authors.
        drawn = words[(len(words) ** random.random((size, 30))).astype(int) - 1].tolist()
        authors = ((1 + rows // 4) ** random.random(size) ** 0.25).astype(int).tolist()
        lengths, kinds = random.integers(8, 31, size).tolist(), random.random(size).tolist()
        seconds = 1_577_836_800 + random.integers(0, 91 * 86_400, size)
        times = np.datetime_as_string(seconds.astype("datetime64[s]")).tolist()
        ids = ((seconds * 1000 - 1_288_834_974_657 << 22) + first + np.arange(size)).tolist()
        text = "first"
        for n, kind in enumerate(kinds):
            if kind > 0.03:
                text = " ".join(drawn[n][: lengths[n]]).capitalize()
                text = f"@name{authors[n - 1]} {text}" if kind > 0.6 else text
                text = f"{text} https://t.co/{first + n:010x}" if 0.5 < kind < 0.75 else text
            yield ids[n], text, f"name{authors[n]}", f"{times[n]}.000Z"


def write_tweets(path: Path, rows: int) -> None:
    """Tweets of 2020-Q1, as CSV if the name ends in .csv and otherwise as JSON Lines."""
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.writer(file)
            writer.writerow(COLUMNS)
            writer.writerows(_tweets(rows))
        else:
            records = (dict(zip(COLUMNS, tweet, strict=True)) for tweet in _tweets(rows))
            file.writelines(f"{json.dumps(record)}\n" for record in records)


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds and peak GB of one `worthit` command, start-up included."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "worthit", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} ended with {process.returncode}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=QUARTER)
    parser.add_argument("--forms", nargs="+", choices=["csv", "jsonl"], default=["csv", "jsonl"])
    parser.add_argument("--commands", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    options = parser.parse_args()
    print("| Command | Form | Rows | Seconds | Peak GB | Target at 4.2M rows |")
    print("| --- | --- | ---: | ---: | ---: | --- |")
    for form in options.forms:
        for rows in (options.rows // 10, options.rows):
            with tempfile.TemporaryDirectory() as scratch:
                file, out = Path(scratch) / f"tweets.{form}", Path(scratch) / f"clean.{form}"
                write_tweets(file, rows)
                for command in options.commands:
                    rest = ["--json"] if command == "inspect" else ["--out", out]
                    seconds, peak = measure(command, file, *rest)
                    most_seconds, most_gb = TARGETS[command]
                    target = f"{most_seconds} s, {most_gb:g} GB"
                    if rows == QUARTER:
                        met = seconds < most_seconds and peak < most_gb
                        target += ": met" if met else ": MISSED"
                    cells = [command, form, f"{rows:,}", f"{seconds:.1f}", f"{peak:.2f}", target]
                    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
