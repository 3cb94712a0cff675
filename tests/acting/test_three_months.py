"""The monthly round, through the command line."""

import json
from datetime import date

import pandas as pd
import pytest
from months import label, month, read, through_a_spreadsheet

from worthit import Study
from worthit.learners.jobs import Predict
from worthit.replay.expand import make_plan
from worthit.store.store import Store

# Months of 150 labels are too small for this budget, which `ask` must go on weighing.
FLAGS = "--option", "fresh-labels:200+uncertain", "--count", 50
HANDLING = {6: ["dates"], 7: ["garbled", "unmarked", "no ids"], 8: ["dates", "excel", "unmarked"]}


def accented(rows):
    return rows.assign(message=rows.message + " déjà, don’t")


def first_needed(out):
    """For each job, the last day of the earliest rows whose prediction needs it."""
    graph, days = make_plan(Study.load(out / "study.toml"), Store(out / ".worthit")).graph, {}
    for job in graph.jobs.values():
        if isinstance(job, Predict):
            day = graph.parts[job.texts.digest].column("day").max()
            days |= {key: min(day, days.get(key, day)) for key in graph.ancestry(job.key)}
    return days, graph.titles


@pytest.mark.parametrize("back_by", ["glob", "edit"])
def test_three_months(back_by, cli, tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "data").mkdir()
    out, data = tmp_path / "answer", accented(pd.concat(month(n, 260) for n in range(1, 6)))
    study, file = out / "study.toml", "data/*.csv" if back_by == "glob" else "data/tickets.csv"

    def ask(since=None):
        before = {path.name for path in out.glob(".worthit/results/*")}
        ended = cli("ask", file, "--model", "none", "--period", "month", "--out", out, "--json")
        ran = {path.name for path in out.glob(".worthit/results/*")} - before
        assert ended.json["jobs"]["ran"] == len(ran) > 0
        if since:
            (days, titles), start = first_needed(out), date(2020, since, 1).toordinal()
            assert [titles[key] for key in ran if days[key] < start] == []
        return ended.json

    data.to_csv(folder / "tickets.csv", index=False)
    ask()
    for number in (6, 7, 8):
        truth, name = accented(month(number, 260)), f"2020-{number:02d}"
        data = pd.concat([data, truth.assign(queue=None)])
        data.to_csv(folder / "tickets.csv", index=False)
        [outlook] = ask(number)["drift"][0]["outlook"]
        assert (outlook["period"], outlook["rows"]) == (name, 260)

        picks = folder / f"picks-{number}.csv"
        assert cli("pick", study, *FLAGS, "--out", picks, "--json").json["rows"] == 150
        rows = label(picks, truth)
        assert rows.id.is_unique
        through_a_spreadsheet(picks, rows, *HANDLING[number])
        if back_by == "edit":
            files = [f"../data/{path.name}" for path in sorted(folder.glob("*.csv"))]
            lines = study.read_text().splitlines()
            at = next(at for at, line in enumerate(lines) if line.startswith("file ="))
            lines[at] = f"file = {json.dumps(files)}"
            study.write_text("\n".join(lines))
        results = ask(number)
        assert results["drift"][0]["outlook"] == []
        assert results["decisions"][0]["periods"][-1] == name
        seen = cli("inspect", "data/*.csv", "--json").json
        assert (seen["rows"], seen["unlabelled"]) == (260 * number, 110 * (number - 5))
        scored = pd.read_parquet(out / "report/predictions.parquet")
        assert len(scored.query("model == 'keep' and seed == 1 and period == @name")) == 100

        ended = cli("export", study, "--out", f"model-{number}")
        assert ended.code == 0 and name in ended.out, ended
        following = month(number + 1, 260)
        following.drop(columns="queue").to_csv("new.csv", index=False)
        assert cli("predict", f"model-{number}", "new.csv", "--out", "answers.csv").code == 0
        answers = read(tmp_path / "answers.csv")
        assert list(answers.id) == list(following.id)
        # New cues come in September, and are known from the picked rows in July and August.
        assert (answers.predicted == following.queue).mean() > (0.55 if number == 8 else 0.9)
