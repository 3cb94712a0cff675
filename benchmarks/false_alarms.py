"""How often whole replays of simulated histories find what is not there.

no drift   The linear learner has ample old labels, so no option truly gains a point.
net of 0   An estimator's true accuracy is known, and the prices make every true net 0.
"""

import argparse
import random
import tempfile
import zlib
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import pandas as pd

from worthit import Study
from worthit.findings.assemble import assemble
from worthit.replay.expand import make_plan
from worthit.runner.resources import RunFlags
from worthit.runner.run import run_jobs
from worthit.scores.results import Findings
from worthit.store.store import Store

YEARS, TRAIN_UNTIL, ROWS = range(2014, 2022), 2016, 400
LABELS = ("sport", "money", "health")
POINTS_A_LABEL = 0.01


def history(seed: int) -> pd.DataFrame:
    """A text has a cue for its label, wrong three times in ten, and six words of noise."""
    rng, rows = random.Random(seed), []
    for year in YEARS:
        for _ in range(ROWS):
            label = rng.choice(LABELS)
            cue = f"{rng.choice(LABELS) if rng.random() < 0.3 else label}{rng.randrange(4)}"
            noise = [f"w{rng.randrange(40)}" for _ in range(6)]
            rows.append((f"{year}-06-01", " ".join([cue, *noise]), label, f"{year} {label}"))
    data = pd.DataFrame(rows, columns=["date", "text", "label", "truth"])
    return data.assign(truth=data.truth + " " + data.text)


class Oracle:
    """Right with a chance that each fresh label raises. Its luck is partly its own."""

    def fit(self, texts: list[str], labels: list[str]) -> None:
        fresh = sum(int(text[:4]) > TRAIN_UNTIL for text in texts)
        self.chance = 0.6 + POINTS_A_LABEL / 100 * fresh
        self.salt = zlib.crc32("".join(texts).encode())

    def predict(self, texts: list[str]) -> list[str]:
        said = []
        for text in texts:
            own = random.Random(f"{self.salt} {text}")
            luck = own.random() if own.random() < 0.3 else random.Random(text).random()
            said.append(LABELS[LABELS.index(text.split()[1]) - (luck >= self.chance)])
        return said


def replay(data: pd.DataFrame, text: str, model: dict, decision: dict, **keys: object) -> Findings:
    task = {"name": "t", "file": data, "text": text, "label": "label", "train_until": TRAIN_UNTIL}
    decision |= {"score_on": "all"}
    study = Study(seeds=3, models=[{"name": "m", **model}], tasks=[task], decision=decision, **keys)
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        store = Store(Path(folder))
        plan = make_plan(study, store)
        return assemble(plan, store, run_jobs(plan, store, RunFlags()))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=100)
    counts: dict[str, int] = {}
    for seed in range(total := parser.parse_args().histories):
        data = history(seed)
        options = [
            "fresh-labels:{100,all}",
            "fresh-labels:100+uncertain",
            "fresh-labels:all+every:2",
        ]
        still = replay(data, "text", {"learner": "linear"}, {"options": options, "ageing": True})
        # Over four judged periods, N labels a period give 2.5 N on average, and cost N in each.
        prices = {"point": 1, "label": 2.5 * POINTS_A_LABEL}
        options = {"options": ["fresh-labels:{50,200,all}"]}
        even = replay(
            data, "truth", {"estimator": Oracle()}, options, prices=prices, metric="accuracy"
        )
        ageing = still.drift[0].ageing
        alarms = {
            "no drift: any option is worth it": still.decisions[0].cheapest is not None,
            "no drift: the interval of ageing excludes 0": not ageing.low <= 0 <= ageing.high,
            "net of 0: any option is worth it": even.decisions[0].cheapest is not None,
        }
        counts = {name: counts.get(name, 0) + raised for name, raised in alarms.items()}
    for name, count in counts.items():
        print(f"{name}: {count} of {total}")


if __name__ == "__main__":
    main()
