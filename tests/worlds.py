"""Invented dated data with a planted truth, and small studies of it."""

import json
import random

import pandas as pd

import worthit
from worthit import Study
from worthit.replay.expand import make_plan
from worthit.store.store import Store
from worthit.tasks.load import load_tasks

CUES = {
    "sport": ["goal", "match", "coach", "league"],
    "money": ["bank", "loan", "stock", "tax"],
    "health": ["nurse", "virus", "clinic", "dose"],
}
FILLERS = [a + b for a in ("ba", "ke", "mi", "no", "pu", "ra") for b in ("la", "ne", "si", "to")]
WORDS = [*FILLERS, *(word for cues in CUES.values() for word in cues), "covid"]
EVEN = (1, 1, 1)
# The tests plant drift by `rename`, and perfect logged models, which look like faults.
PLANTED = {"accept": ["renamed", "swapped", "copied"]}
QUICK = {"decision": {"options": ["keep"]}, "perplexity": {"texts_per_period": 0}}


def rows(year, count, shares=EVEN, noise=0.0, rename=None):
    """Each text has one cue word; with probability `noise` it is of a label chosen at random."""
    rng = random.Random(year)
    made = []
    for _ in range(count):
        [label] = rng.choices(list(CUES), shares)
        cue = rng.choice(CUES[rng.choice(list(CUES)) if rng.random() < noise else label])
        words = [cue, *rng.choices(FILLERS, k=6)]
        rng.shuffle(words)
        date = f"{year}-{rng.randint(1, 12):02d}-{rng.randint(1, 28):02d}"
        made.append((date, " ".join(words), (rename or {}).get(label, label)))
    return pd.DataFrame(made, columns=["date", "text", "label"])


def history(count=200, years=range(2016, 2020), noise=0.0, **later):
    """The first year is the old world; `later` changes every year after it."""
    changes = [{}] + [later] * len(years)
    return pd.concat(
        [rows(year, count, noise=noise, **change) for year, change in zip(years, changes)],  # noqa: B905
        ignore_index=True,
    )


def logged(data):
    """A good model's answers: every fiftieth is wrong, so they are no copy of the labels."""
    others = dict(zip(CUES, [*CUES][1:] + [*CUES][:1], strict=True))
    return [others[label] if n % 50 == 7 else label for n, label in enumerate(data.label)]


def keys(model, data, chain=False, task=None, **changes):
    """The keys of a quick study. `data` is a path or a DataFrame."""
    study = {
        "seeds": 2,
        "models": [{"name": "tiny", "source": str(model)}],
        "tasks": [{"name": "topic", "file": data, "train_until": 2016, **PLANTED, **(task or {})}],
        "finetune": {"epochs": 6, "learning_rate": 1e-2, "precision": "fp32"},
        "adapt": {"learning_rate": 1e-3, "precision": "fp32"},
        "perplexity": {"texts_per_period": 5},
    }
    if chain:
        corpus = {"file": data}
        study["chains"] = [{"name": "dct", "base": "tiny", "corpus": corpus, "control": True}]
    return study | changes


def linear(data, *options, task=None, decision=None, **changes):
    """The keys of a study with the cheap learner, scored on every row."""
    return {
        "seeds": 3,
        "models": [{"name": "linear", "learner": "linear"}],
        "tasks": [{"name": "topic", "file": data, "train_until": 2016, **PLANTED, **(task or {})}],
        "decision": {"options": list(options), "score_on": "all", **(decision or {})},
    } | changes


def findings(folder, study):
    """Run a study, and return its findings and its predictions."""
    results = worthit.run(Study(**study), store=folder / "store", out=folder / "report")
    return results._findings, results.predictions


PIPELINE = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline


def make():
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
"""


def write_pipeline(folder, source=PIPELINE):
    (folder / "router.py").write_text(source)
    return "router:make"


def write_study(folder, model, data, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    data.to_csv(folder / "data.csv", index=False)
    return write_toml(folder / "study.toml", keys(model, "data.csv", **changes))


def write_toml(path, study):
    def toml(value):
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{key} = {toml(v)}" for key, v in value.items()) + " }"
        if isinstance(value, list):
            return "[" + ", ".join(map(toml, value)) + "]"
        return json.dumps(value, ensure_ascii=False)

    path.write_text("".join(f"{key} = {toml(v)}\n" for key, v in study.items()), encoding="utf-8")
    return path


def planned(folder, study):
    return make_plan(Study(**study), Store(folder / "store"))


def tasks_of(**study):
    study = Study(**study)
    return load_tasks(study.tasks, study.metric, study.period)


def scores_of(results):
    return {(s["model"], s["task"], s["period"]): s["seeds"] for s in results["scores"]}
