"""Does the advice come true? It is asked at past periods, followed, and set against hindsight.

Scores are points of accuracy, and prices are in points for one period. Needs WORTHIT_TEST_DATA.
"""

import argparse
import itertools
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from timing import data

import worthit
from worthit.decision.advice.choice import Brief, Field
from worthit.decision.advice.evidence import Service
from worthit.decision.advice.gathering import Gatherer
from worthit.decision.advice.plans import Plan, Planner
from worthit.decision.advice.record import Hindsight, best_timing
from worthit.drafting.bundled import write_example
from worthit.policies.policy import KEEP
from worthit.policies.term import Labels
from worthit.replay.expand import make_plan
from worthit.runner.resources import RunFlags
from worthit.runner.run import run_jobs
from worthit.scores.costs import Costs
from worthit.scores.scoreboard import Scoreboard
from worthit.store.store import Store
from worthit.study.entries import Prices
from worthit.tasks import splits
from worthit.updating.acting import extended

# Each corpus's period, and the keys of its task. The last three were held out.
HISTORIES = {
    "arxiv": ("quarter", {"start": "2013"}),
    "cve": ("month", {}),
    "events": ("quarter", {"start": "2015", "label": "topic"}),
    "jser": ("quarter", {"start": "2015", "end": "2020"}),
    "reddit": ("quarter", {"start": "2010-Q3"}),
    "jser-tags": ("quarter", {"start": "2019", "multi_label": True}),
    "hadoop": ("quarter", {"label": "label"}),
    "health": ("month", {"label": "outlet"}),
}
LEARNERS = ("n-grams", "TF-IDF")
ROWS = 500  # at most, for each period
UPDATES = (0.3, 1, 3, 10, 30)
LABELLING = (0.3, 1, 3, 10)  # all of a period's rows
AGES = (0, 3, 6)  # of the model in service
ONCE = 6  # periods for which advice that is asked once is followed
BUDGETS = (50, 100, 200, 400)
DROP = 2


def model_keys(learner: str, multi_label: bool) -> dict:
    if learner == "n-grams":
        return {"learner": "linear"}
    last = LinearSVC(C=0.5, random_state=0)
    last = OneVsRestClassifier(last) if multi_label else last
    return {"estimator": make_pipeline(TfidfVectorizer(), last)}


class Replayed:
    """A history's evidence, and the true score of every fit that a rule could have made."""

    def __init__(self, name: str, learner: str, folder: Path) -> None:
        period, keys = HISTORIES[name]
        file = folder / "health.csv" if name == "health" else data(name)
        if not file.exists():
            write_example("demo", folder / "demo.toml")
        task = {"name": "task", "file": file, "rows_per_period": ROWS, **keys}
        study = worthit.Study(
            period=period,
            seeds=1,
            scope="advice",
            metric="micro-f1" if "multi_label" in keys else "accuracy",
            models=[{"name": "model", **model_keys(learner, "multi_label" in keys)}],
            tasks=[task],
            decision={"score_on": "all"},
            advice={},
        )
        self.rules, self.horizon = study.decision, study.advice.horizon_in(period)
        store = Store(folder / "store")
        plan = make_plan(study, store)
        [history] = plan.tasks
        plan, replay = extended(plan, history)
        periods, served = history.measured, {}
        self.periods = [period.index for period in periods]
        self.asked_once = self.periods[-ONCE - 1 : 4 : -4]

        def add(key: tuple, update: object, later: list) -> None:
            version = replay.train(update)
            for p in later:
                served[*key, p.index] = replay.serve(version, history.scorable[p], "test")

        for at, origin in enumerate(periods[:-1]):
            update = KEEP.routine(None, None).update(history.untested().before(origin + 1), 1)
            add((origin.index,), update, periods[at + 1 :])
            add(
                (origin.index, "alone"),
                replace(update, labels=update.labels[-1:]),
                periods[at + 1 :],
            )
            for budget in BUDGETS if origin.index in self.asked_once else ():
                bought = update
                for step in range(1, ONCE):
                    rows = splits.draw(history.labelled[origin + step], budget, 1)
                    more = Labels(origin + step, rows, fresh=True)
                    bought = replace(bought, labels=(*bought.labels, more))
                    later = [origin + ahead for ahead in range(step + 1, ONCE + 1)]
                    add((origin.index, budget, step), bought, later)
        run_jobs(plan, store, RunFlags())
        gatherer = Gatherer(plan, Scoreboard(plan, store), Costs(plan, store, []), "task")
        self.evidence = gatherer.evidence()
        self.scores = {key: gatherer.points(each) for key, each in served.items()}
        self.past = {origin: Hindsight(self.evidence.until(origin)) for origin in self.periods[3:]}

    def brief(self, update: float, label: float, horizon: int) -> Brief:
        return Brief(Prices(point=1, update=update, label=label), self.rules, horizon)

    def every_period(self):
        """Yield each rule's regret where the advice is asked every period, with free labels."""
        origins, served = self.periods[3:-1], self.periods[4:]
        rules = {
            "never": origins[:1] * len(origins),
            "always": origins,
            "every 4": [origins[at - at % 4] for at in range(len(origins))],
            "on a drop": self.on_a_drop(origins, served),
        }
        past = Hindsight(self.evidence)
        for update in UPDATES:
            followed = past.followed("model", self.brief(update, 0, self.horizon), origins)
            fits = {
                "advice": [(s.last_trained, *["alone"] * bool(s.method.window)) for s in followed]
            }
            fits |= {rule: [(made,) for made in serving] for rule, serving in rules.items()}
            best, row = best_timing(origins, served, self.scores, update), {}
            for rule, serving in fits.items():
                earned = sum(self.scores[*fit, p] for fit, p in zip(serving, served, strict=True))
                earned -= update * len({*serving} - {(origins[0],)})
                row[rule] = (best - earned) / len(served)
            yield row

    def on_a_drop(self, origins: list[int], served: list[int]) -> list[int]:
        """Return the fits that serve if a fall below a model's first score brings an update."""
        serving, first, found = origins[0], None, []
        for period in served:
            found.append(serving)
            score = self.scores[serving, period]
            first = score if first is None else first
            if score < first - DROP:
                serving, first = period, None
        return found

    def gain(self, plan: Plan, origin: int, since: int, horizon: int, rows: int) -> float:
        """Return what a plan really gained, as a mean over the horizon."""
        gains = []
        for step in range(horizon):
            period = origin + 1 + step
            update = max((u for u in plan.updates(horizon) if u <= step), default=None)
            fit = (since,) if update is None else (origin + update,)
            if update is not None and plan.variant:  # it forgets all but the last period
                fit = *fit, "alone"
            elif update and plan.labels < rows:
                fit = origin, plan.labels, update
            gains.append(self.scores[*fit, period] - self.scores[since, period])
        return fmean(gains)

    def asked(self, origins: list[int], horizon: int, labelling: tuple):
        """Yield the forecast, the outcome and the regrets of advice that is asked once."""
        for origin, age in itertools.product(origins, AGES):
            since, past = max(origin - age, self.periods[0]), self.past[origin]
            service, rows = Service("model", since), past.evidence.period_rows
            field = Field(Planner(past.today, service, horizon), None)
            gains = {
                course: self.gain(course.plan, origin, since, horizon, rows)
                for course in field.courses
                if any(labelling) or course.plan.labels in (0, rows)
            }
            fixed = {"never": Plan("model"), "once, now": Plan("model", 0)}
            fixed["always"] = Plan("model", int(since == origin), 1, rows)
            for update, whole in itertools.product(UPDATES, labelling):
                brief = self.brief(update, whole / rows, horizon)
                nets = {c: g - brief.tariff(rows).cost(c.effort) for c, g in gains.items()}
                course, _ = field.choose(brief)
                plain = {c.plan: net for c, net in nets.items() if not c.plan.variant}
                row = {"advice": nets[course]} | {rule: plain[p] for rule, p in fixed.items()}
                row = {rule: max(nets.values()) - net for rule, net in row.items()}
                if course is not field.unchanged:
                    foretold, outcome = course.score - field.unchanged.score, gains[course]
                    row |= {"forecast": foretold, "outcome": outcome, "lost": nets[course] < 0}
                    half = past.half_width(course.plan, service, horizon, foretold)
                    if half is not None:
                        row |= {"in range": abs(outcome - foretold) <= half, "half-width": half}
                yield row | {"age": age}


def show(title: str, rows: dict) -> None:
    cells = pd.concat({key: pd.DataFrame(found) for key, found in rows.items()}).astype(float)
    table = cells.drop(columns="age", errors="ignore").groupby(level=[0, 1]).mean()
    table.loc[("mean", ""), :] = table.mean()
    print(f"\n{title}\n{table.round(2).to_string()}")
    if "age" in cells:
        print(cells.groupby("age")[["forecast", "outcome", "in range"]].mean().round(2).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(HISTORIES))
    parser.add_argument("--out", type=Path, help="Keep the store in this folder.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        replayed = {
            (name, learner): Replayed(name, learner, given.out or Path(scratch))
            for name in given.corpora
            for learner in LEARNERS
        }
    show("Regret, asked every period", {k: r.every_period() for k, r in replayed.items()})
    free = {
        key: each.asked(each.periods[3 : -each.horizon], each.horizon, (0,))
        for key, each in replayed.items()
    }
    show("Asked once at each period, for the default horizon, with free labels", free)
    priced = {key: each.asked(each.asked_once, ONCE, LABELLING) for key, each in replayed.items()}
    show(f"Asked once for {ONCE} periods, with labels priced", priced)


if __name__ == "__main__":
    main()
