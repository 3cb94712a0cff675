"""The energy of one fine-tuning job, alone and beside a busy process on every core."""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from worthit.energy.meter import meter_for
from worthit.study.recipe import Recipe

WORDS = ["good", "bad", "film", "very", "the", "plot", "was", "not", "quite", "long"]


@contextmanager
def load(processes: int) -> Iterator[None]:
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(processes)]
    try:
        yield
    finally:
        for process in busy:
            process.kill()
            process.wait()


def job(model: str, rows: int) -> tuple[float, float]:
    """Joules and seconds, after a first pass that loads the model."""
    from worthit.engine.finetune import finetune
    from worthit.engine.hub import locate
    from worthit.engine.tokens import tokenize

    folder, random = locate(model).folder, np.random.default_rng(0)
    texts = [" ".join(random.choice(WORDS, random.integers(5, 40))) for _ in range(rows)]
    tokens, labels = tokenize(folder, texts, 64), random.integers(3, size=rows)
    few, meter = (tokens.take(range(32)), labels[:32]), meter_for(None)
    with tempfile.TemporaryDirectory() as scratch:
        for train in few, (tokens, labels):
            meter.start()
            finetune(
                folder, *train, *few, 3, Recipe(epochs=1, batch_size=32), 1, Path(scratch, "w")
            )
            reading = meter.read()
    return sum(reading.joules.values()), reading.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--rows", type=int, default=320)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    found: dict[str, list[tuple[float, float]]] = {"alone": [], "busy": []}
    for _ in range(options.repeats):
        for name, processes in ("alone", 0), ("busy", os.cpu_count() or 1):
            # A new process each time, since the engine looks at the load as it starts.
            with load(processes), multiprocessing.get_context("spawn").Pool(1) as pool:
                found[name].append(pool.apply(job, (options.model, options.rows)))
    for name, readings in found.items():
        joules, seconds = map(statistics.median, zip(*readings, strict=True))
        each = ", ".join(f"{reading[0]:.1f}" for reading in readings)
        print(f"{name}: {joules:.1f} J in {seconds:.1f} s (each: {each})")


if __name__ == "__main__":
    main()
