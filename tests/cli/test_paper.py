"""The paper, out of the general machinery. Expected figures are those that it prints."""

import re
import runpy
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score
from tiny import tiny_model
from worlds import WORDS, history, rows

from worthit.report.paper import canvas

TABLE_5_KG = [0.17, 0.69, 0.10, 0.43, 0.17, 6.34, 12.51, 18.68]
TABLE_5_KG += [24.85, 31.02, 37.19, 43.36, 49.53, 55.70, 61.87, 80.38]
TABLE_5_F1 = [61.00, 64.22, 63.86, 66.35, 64.30, 64.07, 63.92, 63.73]  # 66.35: see the errata
TABLE_5_F1 += [63.61, 63.80, 63.68, 63.71, 63.88, 63.29, 63.32, 63.31]
OFFICIAL = {
    "emoji": 31.552435,
    "emotion": 79.827241,
    "hate": 55.471143,
    "irony": 62.477558,
    "offensive": 81.550921,
    "sentiment": 72.856724,
    "stance": 72.436281,
}
EXAMPLES = Path(__file__).parents[2] / "examples"
TARGETS = ["abortion", "atheism", "climate", "feminist", "hillary"]


def test_published_gives_table_5(tmp_path, cli):
    study = tmp_path / "study.toml"
    assert cli("init", "--example", "published", "--out", study).code == 0
    results = cli("run", study, "--json").json
    footprints = [model["footprint"] for model in results["models"]]
    assert [f["total_kg"] for f in footprints] == pytest.approx(TABLE_5_KG, abs=0.02)
    assert {tuple(f["methods"]) for f in footprints} == {("declared",)}
    averages = [score["mean"] for score in results["scores"] if score["task"] == "average"]
    assert averages == pytest.approx(TABLE_5_F1, abs=0.011)
    [trend] = [trend for trend in results["trends"] if trend["task"] == "average"]
    assert (trend["line"], round(trend["slope"], 2)) == ("19", -0.07)
    assert results["static_against_adapted"]["static"] == "bertweet-large"
    [decision] = results["decisions"]
    assert (decision["reason"], len(decision["options"])) == ("finding", 12)
    assert results["jobs"]["ran"] == 0
    assert {comparison["p_boostsa"] for comparison in results["comparisons"]} == {None}
    page = (tmp_path / "report/report.html").read_text()
    assert "187 times" in page and "745 km" in page

    study.write_text(study.read_text().replace("watts = 300", "watts = 150"))
    halved = cli("report", study, "--json").json["models"][-1]["footprint"]
    assert halved["adapt_kg"] == pytest.approx(footprints[-1]["adapt_kg"] / 2)


def test_the_official_scores_of_tweetevals_example_predictions(real_data, cli):
    folders = real_data / "tweeteval/datasets", real_data / "tweeteval/predictions"
    scored = cli("score", *folders, "--metric", "official", "--json").json
    assert scored["tasks"] == pytest.approx(OFFICIAL, abs=1e-6)
    assert scored["score"] == pytest.approx(65.167472, abs=1e-6)


@pytest.fixture(autouse=True)
def quick_fonts(monkeypatch):
    """Embedding TrueType takes half of a figure's time, and tests/report does it."""
    monkeypatch.setitem(canvas._STYLE, "pdf.fonttype", 3)


def invent_tweeteval(folder):
    names = {"irony": ["non_irony", "irony", "x"], "stance": ["none", "against", "favor"]}
    tasks = [task for task in OFFICIAL if task != "stance"] + [f"stance/{t}" for t in TARGETS]
    for number, task in enumerate(tasks):
        (folder / task).mkdir(parents=True)
        labels = names.get(top := task.split("/")[0], ["a", "b", "c"])
        (folder / top / "mapping.txt").write_text(
            "".join(f"{i}\t{n}\n" for i, n in enumerate(labels))
        )
        for i, split in enumerate(["train", "val", "test"]):
            texts = rows(3 * number + i, 12).text
            (folder / task / f"{split}_text.txt").write_text("\n".join(texts) + "\n")
            (folder / task / f"{split}_labels.txt").write_text("0\n1\n2\n" * 4)


def test_the_papers_study_runs_with_stand_ins(tmp_path, cli, request):
    """Only the sources, the paths, and the number of seeds and epochs are changed."""
    study = tmp_path / "study.toml"
    assert cli("init", "--example", "paper", "--out", study).code == 0
    invent_tweeteval(tmp_path / "tweeteval/datasets")
    (tmp_path / "grimm").mkdir()
    for split, count in [("train", 40), ("test", 12)]:
        table = rows(count, count).assign(HOF=["Hateful", "Non-Hateful"] * (count // 2))
        table["text"] = '"' + table.text + " [NEWLINE]" + " goal" * 200
        lines = [f"{r.text}\tFavor\tAgainst\tNeither\t{r.HOF}\n" for r in table.itertuples()]
        (tmp_path / f"grimm/{split}.tsv").write_text(
            "text\tTrump\tBiden\tWest\tHOF\n" + "".join(lines)
        )
    text = study.read_text().replace("# path =", "path =")
    text = text.replace("GrimmingerKlingerWASSA2021.zip", "grimm")
    for seed, source in enumerate(re.findall(r'source = "(.*)"', text)):
        kind = "bertweet" if source == "vinai/bertweet-base" else "roberta"
        tiny_model(tmp_path / source, kind, words=WORDS, seed=seed, hidden=8)
    study.write_text(text)
    assert "from Barbieri et al. (2020)" in cli("fetch", study).out
    assert cli("report", study, "--json").json["jobs"]["missing"] > 2 * 16 * 12 * 5
    study.write_text(text.replace("seeds = 5", "seeds = 2") + "\n[finetune]\nepochs = 1\n")
    results = cli("run", study, "--json").json

    scores = {(s["model"], s["task"]): s["mean"] for s in results["scores"]}
    assert len(scores) == 16 * (7 + 5 + 1 + 1)
    assert scores["19", "stance"] == pytest.approx(
        sum(scores["19", f"stance/{t}"] for t in TARGETS) / 5
    )
    assert scores["19", "average"] == pytest.approx(
        sum(scores["19", task] for task in OFFICIAL) / 7
    )
    assert results["models"][-1]["footprint"]["adapt_kg"] == pytest.approx(13 * 6.169, abs=0.01)
    [aligned] = results["alignment"]
    assert (aligned["task"], aligned["model"], aligned["confounded"]) == ("grimm", "20-4", True)
    table_4 = [
        c
        for c in results["comparisons"]
        if (c["model"], c["baseline"]) == ("bertweet-large", "22-3")
    ]
    assert all(0 <= c["p_boostsa"] <= 1 for c in table_4 if c["task"] != "average") and table_4
    recipes = {r["applies_to"]: r["settings"]["eval_steps"] for r in results["setup"]["recipes"]}
    assert recipes == {"all": 500, "stance": 20}
    assert any("bertweet-base read were cut" in warning for warning in results["warnings"])
    assert (tmp_path / "report/figures/timeline-grimm.pdf").exists()

    request.getfixturevalue("no_figures")
    study.write_text('metric = "official"\n' + study.read_text())
    official = {
        (s["model"], s["task"]): s["seeds"] for s in cli("report", study, "--json").json["scores"]
    }
    first = pd.read_parquet(tmp_path / "report/predictions.parquet").query("seed == 1")
    said, kept = first[first.model == "19"], first[first.model == "keep"]
    assert list(kept.predicted) == list(said.predicted[said.task != "grimm"])
    pooled = said[said.task.str.startswith("stance/")]
    expected = f1_score(pooled.gold, pooled.predicted, labels=["against", "favor"], average="macro")
    assert official["19", "stance"]["1"] == pytest.approx(100 * expected)


def test_the_cells_of_table_1_run_with_a_stand_in(tmp_path, cli, world_model, no_figures):
    invent_tweeteval(tmp_path / "tweeteval/datasets")
    text = (EXAMPLES / "table1/study.toml").read_text().replace("# path =", "path =")
    text = text.replace("FacebookAI/roberta-base", str(world_model)).replace("= 3", "= 1")
    (tmp_path / "study.toml").write_text(text)
    scores = cli("run", tmp_path / "study.toml", "--json").json["scores"]
    assert {"emotion", "irony", "stance"} < {score["task"] for score in scores}


def test_the_question_on_other_corpora_runs_with_stand_ins(
    tmp_path, world_model, no_figures, monkeypatch, capsys
):
    (tmp_path / "events").mkdir()
    history(30, range(2014, 2021)).to_csv(tmp_path / "events/events.csv", index=False)
    monkeypatch.setenv("WORTHIT_TEST_DATA", str(tmp_path))
    models = [f"--{role}={world_model}" for role in ("encoder", "larger")]
    runpy.run_path(EXAMPLES / "corpora/run.py")["main"](["events", f"--out={tmp_path}", *models])
    row = capsys.readouterr().out.splitlines()[-1]
    assert row.startswith("| events |") and row.count(" to ") == 5
    assert (tmp_path / "gains.png").stat().st_size > 5000
