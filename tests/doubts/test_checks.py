"""Each fault raises its own doubt and no other, and real drift raises none."""

import random
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from worthit.doubts.checks import find_doubts
from worthit.files.rows import Source, read_rows
from worthit.study.entries import TaskEntry
from worthit.study.errors import InputError
from worthit.tasks.load import load_tasks

QUEUES = ["billing", "login", "shipping", "returns", "fraud", "sales"]


def simulated(seed, drift=True):
    """Tickets with new words, a new class, moving shares and phrases that move to another label."""
    rng = random.Random(seed)
    queues = QUEUES[: rng.randint(3, 6) if drift else 4]
    months, size = (rng.randint(6, 18), rng.choice([30, 80, 200])) if drift else (9, 100)
    cues = {queue: [f"c{k}x{n}" for n in range(8)] for k, queue in enumerate(queues)}
    shares, noise = {queue: rng.uniform(1, 3) for queue in queues}, rng.uniform(0, 0.2)
    arrival, moves, rows = rng.randrange(months) * drift, rng.sample(range(months), 2), []
    for month in range(months):
        for queue in queues if drift else ():
            shares[queue] *= rng.lognormvariate(0, 0.25)
            cues[queue][rng.randrange(len(cues[queue]))] = f"new{month}{queue[:2]}"
        if drift and month in moves:
            one, other = rng.sample(queues, 2)
            cues[other] += [cues[one].pop() for _ in range(3)]
        known = queues if month >= arrival else queues[:-1]
        for day in sorted(rng.choices(range(1, 29), k=size)):
            [queue] = rng.choices(known, [shares[each] for each in known])
            words = rng.choices(cues[rng.choice(known) if rng.random() < noise else queue], k=2)
            words += [f"w{int(60 ** rng.random())}" for _ in range(6)]
            date = f"{2023 + month // 12}-{month % 12 + 1:02}-{day:02}"
            rows.append((date, " ".join(rng.sample(words, 8)), queue))
    return pd.DataFrame(rows, columns=["date", "text", "label"])


CLEAN = simulated(0, drift=False)
LATE, CHANCE = CLEAN.date >= "2023-06", np.random.default_rng(0).random(len(CLEAN))
SAID = CLEAN.label.where(CHANCE < 0.85, CLEAN.label[::-1].to_numpy())
SWAP = {"login": "billing", "billing": "login"}
NUMBERS = {queue: str(number) for number, queue in enumerate(QUEUES)}


def doubts(data, **keys):
    files = data if isinstance(data, pd.DataFrame) else (data,)
    extras = ("said",) if isinstance(data, pd.DataFrame) and "said" in data else ()
    source = Source(
        files, "text", "label", "date", extras=extras, logged="said" if extras else None
    )
    source = replace(source, **keys)
    return find_doubts(read_rows(source), source)


def changed(column, new, where=LATE, data=CLEAN):
    new = data[column].replace(new) if isinstance(new, dict) else new
    return data.assign(**{column: data[column].mask(where, new)})


def logged(new, where=CHANCE >= 0):
    return changed("said", new, where, CLEAN.assign(said=SAID))


def turned(data):
    dates = [f"{d[:4]}-{d[8:]}-{d[5:7]}" if d[8:] <= "12" else d for d in data.date]
    return data.assign(date=dates)


RENAMED = {"billing": "payments"}
FEES = changed("label", {"billing": "fees"}, CLEAN.date > "2023-04")
FAULTS = {
    "placeholder": [
        *(
            (changed("label", none, CHANCE < 0.1), f"--unlabelled {none}")
            for none in ("NULL", "N/A", "---", "--None--", "nan", "unassigned")
        ),
        (changed("label", "(not set)", CHANCE < 0.1), "--unlabelled '(not set)'"),
        (changed("label", "-1", CHANCE < 0.1, CLEAN.replace(NUMBERS)), "--unlabelled -1"),
    ],
    "renamed": [
        (changed("label", RENAMED), "--rename billing=payments"),
        (changed("label", RENAMED, CLEAN.date >= "2023-09-10"), "--rename billing=payments"),
        (changed("label", RENAMED, LATE & (CHANCE < 0.96)), "--rename billing=payments"),
        (
            changed("label", RENAMED, LATE | ((CLEAN.date > "2023-05") & (CHANCE < 0.5))),
            "--rename billing=payments",
        ),
        (
            changed("label", RENAMED, CLEAN.date.between("2023-04", "2023-06")),
            "--rename payments=billing",
        ),
        (changed("label", NUMBERS), "--rename billing=0 --rename login=1 --rename returns=3"),
        (
            changed("label", {"fees": "payments"}, CLEAN.date > "2023-07", FEES),
            "--rename billing=payments --rename fees=payments",
        ),
        (changed("label", {"login": "log-in"}, CHANCE < 0.2), "--rename log-in=login"),
        (logged(RENAMED), "--rename payments=billing"),
        (logged(RENAMED, LATE), "--rename payments=billing"),
        (logged(NUMBERS), "--rename 1=login"),
    ],
    "swapped": [
        (changed("label", SWAP), "from 2023-06-01 on"),
        (changed("label", SWAP, CLEAN.date >= "2023-02-15"), "from 2023-02-1"),
        (changed("label", SWAP, CLEAN.date >= "2023-09"), "from 2023-09-01 on"),
        (changed("label", SWAP, LATE & (CLEAN.date < "2023-07")), "from 2023-06-01 on"),
        (changed("label", dict(pairwise(QUEUES))), "'login' has the texts"),
        (logged(SWAP), "'login' for 'billing'"),
        (logged(SWAP, CLEAN.date >= "2023-08"), "'login' for 'billing'"),
        (turned(CLEAN), "Day and month"),
        (turned(CLEAN[~LATE]).sort_values("date"), "Day and month"),
    ],
    "probabilities": [(logged(pd.Series(CHANCE.round(2))), "'said' holds probabilities")],
    "copied": [
        (logged(CLEAN.label), "differ in 0"),
        (logged(CLEAN.label.mask(CLEAN.index == 899, "login").mask(CLEAN.index == 9, "x")), "The"),
        (logged(CLEAN.label, CLEAN.date >= "2023-08"), "From 2023-0"),
    ],
    "leak": [
        (CLEAN.assign(text=CLEAN.text + "\nQueue: " + CLEAN.label.str.upper()), "100% of"),
        (changed("text", CLEAN.label + ": " + CLEAN.text), "from 2023-0"),
        (CLEAN.assign(text="Re: [" + CLEAN.label.str[:3] + "] " + CLEAN.text), "100% of"),
    ],
    "columns": [
        (
            pd.concat([CLEAN[:890], CLEAN[890:].set_axis(["date", "label", "text"], axis=1)]),
            "row 890",
        ),
        (changed("label", pd.Series(np.where(CHANCE < 0.5, "high", "low"))), "only others"),
        (changed("text", "user" + CLEAN.index.astype(str).to_series(CLEAN.index)), "one word"),
        (CLEAN.assign(label=CLEAN.index), "Is it an id"),
    ],
    "several-labels": [(changed("label", "login|billing", CHANCE < 0.1), "'login|billing'")],
    "relabelled": [
        (
            pd.concat([CLEAN, CLEAN[CHANCE < 0.1].replace(SWAP)]).rename_axis("id").reset_index(),
            "same id",
        )
    ],
}


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        pytest.param(name, *case, id=f"{name}-{number}")
        for name, cases in FAULTS.items()
        for number, case in enumerate(cases)
    ],
)
def test_a_fault_raises_its_doubt_alone(name, data, words):
    [doubt] = doubts(data)
    assert (doubt.name, words in str(doubt)) == (name, True), doubt
    assert f"--accept {name}" in str(doubt)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.sort_values("label"),
        CLEAN[((CLEAN.label != "login") & LATE) | ((CLEAN.label != "billing") & ~LATE)],
        changed("label", SWAP, LATE & (CHANCE < 0.5)),
        changed("label", {"login": "billing"}),
        CLEAN.replace({"billing": "C", "login": "C#", "shipping": "None", "returns": "unknown"}),
        CLEAN.replace({"billing": "+", "login": "-", "shipping": "B", "returns": "B-"}),
        CLEAN.replace(NUMBERS).assign(text=CLEAN.text + " 0 1 2 3"),
        changed("text", CLEAN.label + " " + CLEAN.text, CHANCE < 0.6),
        CLEAN.assign(date=CLEAN.date.str[:8] + "01"),
        CLEAN[CLEAN.date.str[8:] <= "12"],
        changed("label", "outage", CLEAN.index >= 875),
        pd.concat([CLEAN, CLEAN[-1:].assign(text="Unsubscribe").iloc[[0] * 60]]),
        logged({}),
        logged("unsure", CHANCE < 0.2),
        logged("billing"),
        logged(CLEAN.label, CHANCE < 0.97),
    ],
)
def test_what_only_looks_like_a_fault_raises_none(data):
    assert doubts(data) == []


@pytest.mark.parametrize("seed", range(20))
def test_real_drift_raises_none(seed):
    assert doubts(simulated(seed)) == []


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("events/events.csv", "topic"),
        ("corpora/hadoop.csv.gz", "priority"),
        *((f"corpora/{name}.csv.gz", "label") for name in ("cve", "reddit", "jser", "hadoop")),
    ],
)
def test_a_real_corpus_raises_none(real_data, name, label):
    assert doubts(real_data / name, label=label) == []


def test_labels_that_the_texts_do_not_explain_are_not_swapped():
    labels = CLEAN.label.sample(frac=1, random_state=12).to_numpy()  # which line up by chance
    assert doubts(CLEAN.assign(label=labels)) == []


def test_a_class_that_ends_as_an_unrelated_one_begins_is_not_renamed(real_data):
    papers = pd.read_csv(real_data / "corpora/arxiv.csv.gz")[-7000:]
    found = 0
    for seed, (old, new) in enumerate(pairwise(papers.label.value_counts().index[:7])):
        data = papers.sample(500, random_state=seed).sort_values("date")
        late = np.arange(500) > 250
        assert doubts(data[data.label != np.where(late, old, new)]) == []
        renamed = doubts(changed("label", {old: "other"}, late, data))
        found += any(f"--rename {old}=other" in str(doubt) for doubt in renamed)
    assert found >= 5  # of six real renames, on the same rows


def test_two_digit_years_that_come_first_are_doubted():
    data = CLEAN.assign(date=CLEAN.date.str[2:].str.replace("-", "/"))
    assert "Day and year" in str(*doubts(data))
    assert doubts(data, date_format="%y/%m/%d") == []


def test_an_encoding_that_garbles_one_of_the_files_is_doubted(tmp_path):
    data = CLEAN.assign(text=CLEAN.text + " café")
    data[~LATE].to_csv(tmp_path / "a.csv", encoding="cp1252", index=False)
    assert doubts(tmp_path / "*.csv", encoding="cp1252") == []
    data[LATE].to_csv(tmp_path / "b.csv", index=False)
    assert "(first: " + str(tmp_path / "b.csv, line 2)") in str(
        *doubts(tmp_path / "*.csv", encoding="cp1252")
    )


@pytest.mark.parametrize(
    ("column", "usual", "rare", "doubted"),
    [
        ("review_status", "approved", "Rejected", True),
        ("skipped", "false", "true", True),
        ("answer", "accept", "ignore", True),
        ("status", "open", "rejected", False),
    ],
)
def test_rejected_labels_are_doubted_and_rejected_tickets_are_not(column, usual, rare, doubted):
    data = CLEAN.assign(**{column: np.where(CLEAN.index % 9, usual, rare)})
    source = Source(data, "text", "label", "date")
    [said] = doubts(data) if doubted else read_rows(source).warnings
    assert "in 100 labelled row(s)" in str(said)
    assert f"--where {column}={usual}" in str(said)
    assert doubts(data, where={column: usual} if doubted else None) == []


def task(data, logs=(), **keys):
    entry = TaskEntry(name="t", **({} if "train" in keys else {"file": data}), **keys)
    return load_tasks([entry], "macro-f1", "month", logged=logs)[0]


def test_all_doubts_are_named_at_once_and_each_is_accepted_apart():
    data = changed("label", "NULL", CHANCE < 0.1, changed("label", RENAMED))
    with pytest.raises(InputError, match=r"(?s)2 doubts.*- placeholder: .*- renamed: "):
        task(data)
    with pytest.raises(InputError, match=r"(?s)a doubt\.\n- renamed: "):
        task(data, accept="placeholder")
    assert "NULL" in task(data, accept=["placeholder", "renamed"]).labels
    with pytest.raises(InputError, match="placeholder"):
        task(None, train=CLEAN, test=data)


def test_the_doubts_of_all_tasks_are_named_at_once():
    files = {"a": changed("label", "NULL", CHANCE < 0.1), "b": CLEAN, "c": changed("label", SWAP)}
    entries = [TaskEntry(name=name, file=data) for name, data in files.items()]
    with pytest.raises(InputError, match=r"(?s)2 doubts.*'a', placeholder: .*'c', swapped: "):
        load_tasks(entries, "macro-f1", "month")


def test_rows_before_the_start_raise_none():
    assert "billing" not in task(changed("label", RENAMED), start="2023-06").labels


def test_a_rename_gives_the_rows_of_a_clean_file():
    clean = task(logged({}), ["said"])
    data = changed("label", {"billing": "Payments"}, data=logged({"billing": "fees"}))
    names = {"payments": "billing", "fees": "billing"}
    mended = task(data, ["said"], rename=names, metric="f1:payments")
    assert mended.metric == "f1:billing"
    for period, part in clean.labelled.items():
        assert mended.labelled[period].digest == part.digest
        assert list(mended.labelled[period].column("extra:said")) == list(part.column("extra:said"))
