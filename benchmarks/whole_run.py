"""A whole `worthit run`, start-up and report included, against the plain `Trainer` script.

Both train on TweetEval emotion, in each precision that the processor has.
Needs WORTHIT_TEST_DATA.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import SMALL, Timed, data, timed

from worthit.engine.devices import has_bf16
from worthit.engine.hub import locate

# The model; the rows of train, validation and test; seeds, epochs and learning rate.
CASES = {
    "small": (SMALL, (None, None, None), 5, 3, 3e-4),
    "base": ("FacebookAI/roberta-base", (640, 64, 256), 1, 2, 2e-5),
}
STUDY = """
seeds = {seeds}
models = [{{ name = "model", source = "{model}" }}]
tasks = [{{ preset = "tweeteval", path = "..", only = ["emotion"] }}]
finetune = {{ epochs = {epochs}, learning_rate = {rate}, precision = "{precision}" }}
"""


def copy_task(rows: tuple[int | None, ...], out: Path) -> None:
    source = data("tweeteval/datasets/emotion")
    out.mkdir()
    (out / "mapping.txt").write_bytes((source / "mapping.txt").read_bytes())
    for split, count in zip(("train", "val", "test"), rows, strict=True):
        for name in (f"{split}_text.txt", f"{split}_labels.txt"):
            lines = (source / name).read_bytes().split(b"\n")[:-1][:count]
            (out / name).write_bytes(b"".join(line + b"\n" for line in lines))


def show(name: str, run: Timed, scores: list[float], default: Timed) -> None:
    sd = f" (sd {statistics.stdev(scores):.1f})" if len(scores) > 1 else ""
    print(
        f"  {name:<16}{run.seconds:6.1f} s {default.seconds / run.seconds:5.2f}x {run.gb:5.2f} GB"
        f"   macro-F1 {statistics.mean(scores):.1f}{sd}",
        flush=True,
    )


def compare(case: str, scratch: Path, only_fp32: bool) -> None:
    model, rows, seeds, epochs, rate = CASES[case]
    copy_task(rows, scratch / "emotion")
    script = Path(__file__).with_name("plain_trainer.py")
    plain = script, model, scratch / "emotion", seeds, epochs, rate
    print(model)
    locate(model)  # so that neither side is timed on the download
    default = timed(*plain)
    peers, precisions = {"Trainer": default}, ["fp32" if only_fp32 else "auto"]
    if has_bf16("cpu") and not only_fp32:  # emulated, it takes hours
        peers["Trainer, bf16"] = timed(*plain, "--bf16")
        precisions += ["fp32", "bf16"]
    for name, run in peers.items():
        show(name, run, list(run.printed.values()), default)
    for precision in precisions:
        (study := scratch / precision / "study.toml").parent.mkdir()
        study.write_text(
            STUDY.format(model=model, seeds=seeds, epochs=epochs, rate=rate, precision=precision)
        )
        run = timed("-m", "worthit", "run", study, "--json")
        show(
            f"worthit, {precision}", run, list(run.printed["scores"][0]["seeds"].values()), default
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--fp32", action="store_true", help="only the rows in fp32")
    options = parser.parse_args()
    for case in options.model:
        with tempfile.TemporaryDirectory() as scratch:
            compare(case, Path(scratch), options.fp32)
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "worthit", "--help"], check=True, capture_output=True)
    print(f"worthit --help: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    main()
