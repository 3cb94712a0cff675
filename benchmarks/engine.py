"""The engine's throughput over its peers', as a Markdown table. See docs/performance.md."""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import engine_contenders as contenders
import torch
import transformers
from engine_contenders import Trial

from worthit.engine.devices import DTYPES, choose_device, has_bf16, resolve_precision
from worthit.engine.hub import locate
from worthit.engine.perplexity import WIDE

MODELS = {"small": "google/bert_uncased_L-2_H-128_A-2", "base": "FacebookAI/roberta-base"}
OURS = {
    "finetune": contenders.ours_training,
    "masked-lm": partial(contenders.ours_training, masked_lm=True),
    "perplexity": contenders.ours_perplexity,
}
PEERS = {
    "finetune": {
        "Trainer, defaults": contenders.trainer,
        "Trainer, bf16": partial(contenders.trainer, bf16=True),
        "Trainer, bf16, grouped by length": partial(contenders.trainer, bf16=True, grouped=True),
    },
    "masked-lm": {"Trainer, defaults": partial(contenders.trainer, masked_lm=True)},
    "perplexity": {"masked copies, fp32": contenders.masked_copies},
}
# On a CPU, for each peer in turn.
TARGETS = {
    "small": {"finetune": (3.5, 2.8, 1.8), "masked-lm": (10,), "perplexity": (8,)},
    "base": {"finetune": (4, 2, 1.3), "masked-lm": (4,), "perplexity": (2.5,)},
}
# Steps or texts: to warm up, and to time.
AMOUNTS = {
    "small": {"finetune": (40, 60), "masked-lm": (5, 12), "perplexity": (5, 60)},
    "base": {"finetune": (1, 3), "masked-lm": (1, 2), "perplexity": (1, 6)},
    "gpu": {"finetune": (50, 100), "masked-lm": (50, 100), "perplexity": (50, 500)},
}
COLUMNS = (
    "Model", "Work", "Peer", "Peer's ms", "Our ms", "Speed-up (range)", "Target",
    "Peer's peak GB", "Our peak GB", "Share of matmul rate",
)  # fmt: skip


def alone(function, *arguments):
    """In a new process, which has a peak of memory of its own and no warm cache."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["engine_contenders"])
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(function, *arguments).result()


def operations(config, work, lengths):
    """Of the products with weights that the result depends on: no filler, and no attention."""
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    layer, keys_and_values = 4 * width**2 + 2 * width * config["intermediate_size"], 2 * width**2
    each_token = (layers - 1) * layer + keys_and_values
    each_pick = layer - keys_and_values + width**2
    if work == "finetune":
        return 6 * sum(length * each_token + each_pick for length in lengths)
    each_pick += width * config["vocab_size"]
    if work == "masked-lm":
        return 6 * sum(n * each_token + 0.15 * (n - 2) * each_pick for n in lengths)
    return 2 * sum((length - 2) * (length * each_token + each_pick) for length in lengths)


def rows(name, work, options, rates):
    folder = locate(getattr(options, name)).folder
    on_cpu = options.device == "cpu"
    warm, timed = AMOUNTS[name if on_cpu else "gpu"][work]
    trial = Trial(folder, options.device, warm, timed * options.longer)
    native = has_bf16(options.device)
    peers = {who: peer for who, peer in PEERS[work].items() if native or "bf16" not in who}
    everyone = {"ours": OURS[work], **peers}
    timings = {who: [] for who in everyone}
    for repeat in range(options.repeats):
        # Back and forth, so that a drift in the machine's speed favours nobody.
        for who in list(everyone)[:: -1 if repeat % 2 else 1]:
            timings[who].append(timing := alone(everyone[who], trial))
            value = f", perplexity {timing.perplexity:.4f}" if timing.perplexity else ""
            print(f"{name}, {work}, {who}: {timing.speed:,.0f} tokens/s{value}", file=sys.stderr)

    config = json.loads((folder / "config.json").read_bytes())
    narrow = work == "perplexity" and config["hidden_size"] < WIDE
    precision = "fp32" if narrow else resolve_precision("auto", options.device)
    ours = timings["ours"]
    rate = statistics.median(operations(config, work, t.lengths) / t.seconds for t in ours)
    targets = dict(zip(PEERS[work], TARGETS[name][work], strict=True))
    for who in peers:
        ratios = [a.speed / b.speed for a, b in zip(ours, timings[who], strict=True)]
        sides = timings[who], ours
        yield (
            name,
            work,
            who,
            *(f"{1e3 * statistics.median(t.seconds for t in s) / trial.timed:,.1f}" for s in sides),
            f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
            f"{targets[who]}x" if on_cpu else "5x" if who == "Trainer, defaults" else "",
            *(f"{max(timing.peak_bytes for timing in side) / 1e9:.2f}" for side in sides),
            f"{rate / rates[precision]:.0%} ({precision})",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--work", nargs="+", choices=OURS, default=list(OURS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--longer", type=int, default=1, help="time this many times the steps")
    parser.add_argument("--device", default="auto")
    for name, source in MODELS.items():
        parser.add_argument(f"--{name}", default=source, help=f"a folder in place of {source}")
    options = parser.parse_args()
    if "WORTHIT_TEST_DATA" not in os.environ:
        parser.error("set WORTHIT_TEST_DATA to a folder that holds tweeteval/datasets/emotion")
    options.device = choose_device(options.device)

    rates = {
        precision: alone(contenders.matmul_rate, options.device, DTYPES[precision])
        for precision in ("fp32", resolve_precision("auto", options.device))
    }
    hardware = f"{torch.get_num_threads()} CPU threads"
    if options.device != "cpu":
        hardware = torch.cuda.get_device_name(options.device)
    print(f"{hardware}, torch {torch.__version__}, transformers {transformers.__version__}.")
    measured = ", ".join(f"{rate / 1e9:,.0f} in {name}" for name, rate in rates.items())
    print(f"Matrix products, in GFLOP/s: {measured}. Times are per step, or per text.\n")
    for cells in (COLUMNS, ["---"] * len(COLUMNS)):
        print("|", " | ".join(cells), "|")
    for name in options.model:
        for work in options.work:
            for cells in rows(name, work, options, rates):
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
