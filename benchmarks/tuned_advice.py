"""Advice for a fine-tuned 2-layer BERT, beside the replay that it spares.

The advice is asked where the replay begins, on the rows up to there, and for the periods that
follow. The replay then judges the option that the advice would choose. Needs WORTHIT_TEST_DATA.
"""

import argparse
import itertools
import json
import tempfile
from pathlib import Path
from statistics import fmean

import pandas as pd
from timing import SMALL, data, timed

import worthit
from worthit.decision.advice.forecast import Forecast
from worthit.decision.advice.gathering import Gatherer
from worthit.decision.advice.plans import Plan, Planner
from worthit.findings.seeds import as_stored
from worthit.replay.expand import make_plan
from worthit.scores.costs import Costs
from worthit.scores.scoreboard import Scoreboard
from worthit.store.store import Store

ROWS, HORIZON = 500, 6
# The first period, the one at which the advice is asked, and the last.
SPANS = {"reddit": ("2010-Q4", "2012-Q1", "2013-Q3"), "events": ("2017-Q3", "2018-Q4", "2020-Q2")}
OPTIONS = {
    f"fresh-labels:{labels}" + "+every:2" * (every > 1): (min(ROWS, count), every)
    for labels, count in (("200", 200), ("all", ROWS))
    for every in (1, 2)
}
UPDATES, LABELLING = (0.3, 1, 3, 10), (0.3, 1, 3, 10)  # in points: an update, and a period's rows
STUDY = """
period = "quarter"
seeds = "auto"
metric = "accuracy"
scope = "{scope}"
models = [{{ name = "small", source = "{model}" }}{linear}]
tasks = [{{ name = "task", file = "data.csv", start = "{0}", train_until = "{1}", end = "{2}" }}]
finetune = {{ learning_rate = 3e-4, epochs = 4, max_length = 32 }}
decision = {{ score_on = "all", options = {options} }}
"""


def run(folder: Path, name: str, span: tuple, options: list) -> tuple[Path, dict, float]:
    study = folder / f"{name}.toml"
    keys = {"scope": "verdict" if options else "advice", "model": SMALL}
    keys["linear"] = "" if options else ', { name = "linear", learner = "linear" }'  # as in `ask`
    text = STUDY.format(*span, **keys, options=json.dumps(options))
    study.write_text(text + "advice = {}\n" * (not options))
    places = "--store", folder / name, "--out", folder / f"{name}-report"
    done = timed("-m", "worthit", "run", study, *places, "--json")
    print(
        f"  {name}: {done.printed['jobs']['ran']} jobs, {done.cpu_seconds:.0f} s of CPU", flush=True
    )
    return study, done.printed, done.cpu_seconds


def foretold(study: Path, store: Store) -> dict[str, tuple[float, int, float]]:
    """Return each option's forecast gain, with its labels and updates over the horizon."""
    plan = as_stored(make_plan(worthit.Study.load(study), store), store)
    gatherer = Gatherer(plan, Scoreboard(plan, store), Costs(plan, store, []), "task")
    planner = Planner(Forecast(gatherer.evidence()), gatherer.service(), HORIZON)
    alone, found = planner.follow(Plan("small")).score, {"keep": (0.0, 0, 0.0)}
    for name, (labels, every) in OPTIONS.items():
        course = planner.follow(Plan("small", every, every, labels))
        found[name] = course.score - alone, course.effort.labels, course.effort.updates
    return found


def compare(corpus: str, folder: Path) -> None:
    rows = pd.read_csv(data(corpus), keep_default_na=False).sample(frac=1, random_state=0)
    rows.columns = ["date", "text", "label"]
    folder.mkdir()
    periods = pd.to_datetime(rows.date).dt.to_period("Q")
    rows.groupby(periods).head(ROWS).to_csv(folder / "data.csv", index=False)
    first, asked, last = SPANS[corpus]
    print(corpus)
    _, replay, slow = run(folder, "replay", (first, asked, last), list(OPTIONS))
    _, _, quick = run(folder, "advice on the same file", (first, asked, last), [])
    early = str(pd.Period(first) + 1).replace("Q", "-Q")
    study, _, _ = run(folder, "earlier advice", (first, early, asked), [])
    options = replay["decisions"][0]["options"]
    gains = {each["name"]: fmean(p["gain"] for p in each["by_period"]) for each in options}
    plans, regrets = foretold(study, Store(folder / "earlier advice")), []
    for update, labelling in itertools.product(UPDATES, LABELLING):
        costs = {
            name: (labels * labelling / ROWS + updates * update) / HORIZON
            for name, (_, labels, updates) in plans.items()
        }
        nets = {name: gains[name] - cost for name, cost in costs.items()}
        chosen = max(costs, key=lambda name: plans[name][0] - costs[name])
        regrets.append(max(nets.values()) - nets[chosen])
    for name, gain in gains.items():
        print(f"  {name}: foretold {plans[name][0]:+.1f}, replayed {gain:+.1f}")
    print(
        f"  The advice takes {quick / slow:.2f} of the replay's processor time. Its choice nets "
        f"{fmean(regrets):.2f} points less than the best on average, "
        f"and {max(regrets):.2f} at most."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(SPANS))
    with tempfile.TemporaryDirectory() as scratch:
        for corpus in parser.parse_args().corpora:
            compare(corpus, Path(scratch) / corpus)


if __name__ == "__main__":
    main()
