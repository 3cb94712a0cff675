"""Invented tickets, month by month, whose telling words keep changing."""

import json
import random

import pandas as pd
from worlds import FILLERS, write_toml

QUEUES = ["billing", "login", "shipping"]
LINEAR = {"name": "linear", "learner": "linear"}


def _cue(queue, age):
    return "".join(random.Random(f"{queue} {age}").choices("bcdfghjklmnpqrstvwxz", k=7))


def month(number, count=150):
    """Half of the texts have a cue that is two months old at most, and the rest a lasting one."""
    rng, rows = random.Random(number), []
    for row in range(count):
        queue = rng.choice(QUEUES)
        cue = _cue(queue, number // 3 if rng.random() < 0.5 else "always")
        text = " ".join([cue, *rng.choices(FILLERS, k=6)])
        rows.append(
            (f"{number}{row:04d}", f"2020-{number:02d}-{rng.randint(1, 28):02d}", text, queue)
        )
    return pd.DataFrame(rows, columns=["id", "opened", "message", "queue"])


def tickets(labelled=5, waiting=1, count=150):
    """The file, whose last months have no labels, and the truth."""
    truth = pd.concat([month(n + 1, count) for n in range(labelled + waiting)], ignore_index=True)
    return truth.assign(queue=truth.queue.where(truth.index < labelled * count)), truth


def study_of(folder, data, options=("fresh-labels:40",), task=None, decision=None, **changes):
    """Any file named picks* is read too."""
    if data is not None:
        data.to_csv(folder / "tickets.csv", index=False)
    files = ["tickets.csv", *sorted(path.name for path in folder.glob("picks*"))]
    keys = {
        "period": "month",
        "seeds": 1,
        "models": [LINEAR],
        "tasks": [{"name": "queue", "file": files, "train_until": "2020-02", **(task or {})}],
        "decision": {"score_on": "all", "options": list(options), **(decision or {})},
        "perplexity": {"texts_per_period": 0},
    }
    return write_toml(folder / "study.toml", keys | changes)


def read(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    if path.suffix == ".jsonl":
        return pd.DataFrame(map(json.loads, path.read_text("utf-8").splitlines()))
    return pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",", dtype=str, na_filter=False)


def save(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, sep="\t" if path.suffix == ".tsv" else ",", index=False)


def label(path, truth):
    """What a labeller does."""
    rows = read(path)
    rows["queue"] = rows.id.map(truth.set_index("id").queue)
    save(rows, path)
    return rows


def through_a_spreadsheet(path, rows, *harms):
    """Save picks with what spreadsheets and labellers do to them."""
    rows = rows.copy()
    if "dates" in harms:  # with no day over 12, nothing shows which comes first
        days = pd.to_datetime(rows.opened)
        rows["opened"] = [f"{d.month}/{d.day}/20" if d.day <= 12 else "########" for d in days]
    if "garbled" in harms:
        for name in ("message", "queue"):
            rows[name] = rows[name].str.encode("utf-8").str.decode("latin-1")
    if "tidied" in harms:
        rows["message"] = rows.message.str.capitalize() + "."
    if "rewritten" in harms:
        rows["message"] = [f"see the note {n}" for n in range(len(rows))]
    if "no ids" in harms:
        rows["id"] = "1E+17"
    if "unmarked" in harms:
        rows = rows.drop(columns=["picked", "suggested"])
    saved, encoding = rows[::-1].to_csv(index=False), "cp1252" if "excel" in harms else "utf-8"
    path.write_bytes(saved.encode(encoding, "replace").decode(encoding).encode())
