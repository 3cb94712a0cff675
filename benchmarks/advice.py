"""Does the advice hold? It is given on two thirds of a history, and followed in the last third.

The studies are those of `worthit ask`, over a grid of prices. Needs WORTHIT_TEST_DATA.
"""

import argparse
import itertools
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from timing import CORPORA, data

import worthit
from worthit.decision.ahead import ahead, once
from worthit.decision.dated import dated_judge
from worthit.replay.expand import make_plan
from worthit.runner.resources import RunFlags
from worthit.runner.run import run_jobs
from worthit.scores.costs import Costs
from worthit.scores.scoreboard import Scoreboard
from worthit.store.store import Store
from worthit.study.entries import Prices

# In points for one period: an update, and labelling all of a mean period's rows.
UPDATES, LABELLING = (0, 1, 3, 6, 12), (0, 1, 3, 10, 30)
DROPS = (1, 2, 5)
ALWAYS = "fresh-labels:all"
EVERY_VERSION = f"{ALWAYS}+when:0"  # a trigger has each version predict each later period
IN_A_YEAR = {"week": 52, "month": 12, "quarter": 4, "year": 1}


class Replayed:
    """An answer of `ask`, and its history under the fixed rules too."""

    def __init__(self, folder: Path) -> None:
        study = worthit.Study.load(folder / "study.toml")
        keys, store = tomllib.loads((folder / "study.toml").read_text()), Store(folder / ".worthit")
        periods = IN_A_YEAR[study.period]
        self.yearly = ALWAYS + f"+every:{periods}" * (periods > 1)
        options = list(dict.fromkeys([*keys["decision"]["options"], self.yearly, EVERY_VERSION]))
        decision = study.decision.model_copy(update={"options": options})
        self.asked = make_plan(study, store)
        self.plan = make_plan(study.model_copy(update={"decision": decision}), store)
        run_jobs(self.plan, store, RunFlags())
        self.board, self.costs = Scoreboard(self.plan, store), Costs(self.plan, store, [])
        [self.history] = self.plan.tasks
        self.turns = self.plan.turns[self.history.name, EVERY_VERSION][study.seeds[0]]
        judged = self.plan.choices[self.history.name].judged
        labelled = [p for p in self.history.periods if p not in self.history.thin]
        cut = labelled[round(2 * len(labelled) / 3)]
        self.early, self.late = [p for p in judged if p < cut], [p for p in judged if p >= cut]
        self.rows = fmean(len(self.history.scored[period]) for period in judged)

    def score(self, served) -> float:
        task, predictions = self.history.name, self.board.predictions
        gold = predictions.gold(task, served.rows)
        return self.board.metric(task, gold).score(gold, predictions.said(task, served))

    def on_a_drop(self, drop: float) -> dict:
        """What serves if a fall of `drop` under a classifier's first score brings an update.

        It watches the score for nothing, and pays only for the labels that it trains on.
        """
        serving, first, served = None, None, {}
        for period, turn in self.turns.items():
            served[period] = turn.served[serving or turn.latest]
            serving, score = served[period].version.keys, self.score(served[period])
            first = score if first is None else first
            if score < first - drop:
                serving = first = None
        return served

    def late_in(self, served: dict) -> tuple[float, float, float]:
        """Gain, labels and updates, for each late period.

        Whoever asks holds `keep` and the labels so far, so every rule starts from those.
        """
        keep = self.plan.served[self.history.name, "keep"][self.plan.study.seeds[0]]
        late = [served[period] for period in self.late]
        read = {p: n for each in late for p, n in (each.version.labels | each.checked).items()}
        labels = sum(count for period, count in read.items() if period > self.early[-1])
        updates = len({each.version.keys for each in late} - {keep[self.late[0]].version.keys})
        gain = fmean(self.score(served[p]) - self.score(keep[p]) for p in self.late)
        return gain, labels / len(late), updates / len(late)

    def outcomes(self):
        """For each pair of prices, the regret of the advice and of each rule."""
        task, followed = self.history.name, {}
        for name in set(map(str, self.plan.choices[task].policies)) - {EVERY_VERSION}:
            by_seed = self.board.predictions.served[task, name].values()
            followed[name] = np.mean([self.late_in(served) for served in by_seed], axis=0)
        now = self.turns[self.late[0]].latest
        followed["once"] = self.late_in({p: self.turns[p].served[now] for p in self.late})
        dropping = {f"drop of {drop}": self.late_in(self.on_a_drop(drop)) for drop in DROPS}
        for update, labelling in itertools.product(UPDATES, LABELLING):
            prices = Prices(point=1, update=update, label=labelling / self.rows)
            worth_of = (1, -prices.label, -update)
            nets = {name: np.dot(v, worth_of) for name, v in sorted((followed | dropping).items())}
            priced = replace(
                self.asked, study=self.asked.study.model_copy(update={"prices": prices})
            )
            judge = dated_judge(priced, self.board, self.costs, task, self.early)
            advised, best = judge.recommend()[0], max(nets, key=nets.get)
            known = priced, self.board, task, judge, self.early
            projected = "once" if once(*known) else ahead(*known).option
            rules = {"verdict": advised, "ahead": projected, "never": "keep", "always": ALWAYS}
            rules |= {"yearly": self.yearly} | {name: name for name in ("once", *dropping)}
            worth = [o.name for o in judge.options if judge.verdict(o, judge.keep) == "worth it"]
            yield {
                "update": update,
                "labelling": labelling,
                "advised": advised,
                "projected": projected,
                "best": best,
                "projection lost": nets[projected] < 0,
                "worth it": len(worth),
                "lost": sum(nets[name] < 0 for name in worth),
                **{rule: nets[best] - nets[name] for rule, name in rules.items()},
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(CORPORA))
    parser.add_argument("--out", type=Path, help="A folder of answers, as benchmarks/ask.py keeps.")
    parser.add_argument("--model", help="As for `ask`.")
    given, found = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.corpora:
            folder = (given.out or Path(scratch)) / name
            if not (folder / "study.toml").exists():
                worthit.ask(data(name), out=folder, model=given.model)
            replayed = Replayed(folder)
            found[name] = pd.DataFrame(replayed.outcomes())
            print(f"{name}: advised on {len(replayed.early)}, judged on {len(replayed.late)}")
    cells = pd.concat(found, names=["corpus", None])
    if given.out:
        cells.to_csv(given.out / "advice.csv")
    regrets = cells.loc[:, "verdict":]
    table = regrets.groupby("corpus").mean()
    table.loc["mean"], table.loc["worst prices"] = regrets.mean(), regrets.max()
    print(f"Regret in points a period:\n{table.round(2).to_string()}")
    lost = cells[cells.projected != "keep"]["projection lost"]
    print(f"A projected update lost in {lost.sum()} of {len(lost)}.")
    print(f'A "worth it" lost in {cells["lost"].sum()} of {cells["worth it"].sum()}.')


if __name__ == "__main__":
    main()
