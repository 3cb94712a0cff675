"""Rows with a set of labels, through every kind of model."""

import json
import random

import numpy as np
import pandas as pd
import pytest
import transformers
from months import LINEAR, read, study_of
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from worlds import FILLERS, tasks_of

import worthit
from worthit.stats import bootstrap
from worthit.stats.label_sets import Members
from worthit.stats.metrics import SetMetric
from worthit.study.errors import InputError

pytestmark = pytest.mark.usefixtures("no_figures")
SHARES = {"bug": 0.5, "docs": 0.3, "ui": 0.15}
OPTION, TASK = "fresh-labels:all", {"multi_label": True, "label": "tags"}


def _row(number):
    rng = random.Random(number)
    tags = [tag for tag, share in SHARES.items() if rng.random() < share]
    cues = [FILLERS[at] for at, tag in enumerate(SHARES) if (tag in tags) == (rng.random() < 0.93)]
    said = [tag for tag in SHARES if (tag in tags) == (rng.random() < 0.8)]
    text = " ".join(cues + rng.choices(FILLERS[3:], k=5))
    cells = ("|".join(rng.sample(each, len(each))) or "[]" for each in (tags, said))
    return number, f"2020-{1 + number // 120:02d}-{1 + number % 28:02d}", text, *cells


DATA = pd.DataFrame(map(_row, range(600)), columns=["id", "opened", "message", "tags", "said"])


def hot(cells):
    return np.array([[tag in cell.split("|") for tag in SHARES] for cell in cells], int)


def run(folder, data=DATA, options=(OPTION,), task=None, **more):
    return worthit.run(study_of(folder, data, options, TASK | (task or {}), **more))


def last(results, model):
    return results.predictions.query("model == @model and period == '2020-05'")


def by_scikit_learn(metric, gold, said):
    if metric == "accuracy":
        return 100 * accuracy_score(gold, said)
    present = np.flatnonzero(gold.any(axis=0)) if metric == "macro-f1" else None
    return 100 * f1_score(gold, said, labels=present, average=metric[:5], zero_division=0)


@pytest.mark.parametrize("metric", ["macro-f1", "micro-f1", "accuracy"])
def test_scores_and_their_resamples_are_scikit_learns(tmp_path, metric):
    data = DATA.assign(
        tags=DATA.tags.mask(
            DATA.opened > "2020-05", DATA.tags.replace(r".*ui.*", "bug", regex=True)
        )
    )
    results = run(tmp_path, data, task={"metric": metric})
    rows = last(results, "keep")
    assert set(rows.gold) == {"", "bug", "docs", "bug|docs"} and "bug|ui" in set(rows.predicted)
    gold, said = hot(rows.gold), hot(rows.predicted)
    ours = results.decisions.by_period[0][-1]["score"]
    assert ours == pytest.approx(by_scikit_learn(metric, gold, said))

    sets, codes = np.unique(np.r_[rows.gold, rows.predicted], return_inverse=True)
    true, answered = np.split(codes, 2)
    scorer = SetMetric.on(metric, Members([each or "[]" for each in sets], "|"), true)
    groups = np.arange(len(true), dtype=np.uint64)
    [[resampled]] = bootstrap.resample([bootstrap.Tested(scorer, true, groups, [answered])])
    drawn = np.random.default_rng(0).integers(len(true), size=len(true))
    assert resampled[0] == pytest.approx(by_scikit_learn(metric, gold[drawn], said[drawn]), 1e-5)


def test_each_label_that_is_missed_or_wrongly_given_costs_an_error(tmp_path):
    run(tmp_path)
    results = run(tmp_path, prices={"error": 3, "review": 1.5})
    options = results.decisions.set_index("name")
    rows = results.predictions.query("model == 'keep' and period > '2020-03'")
    errors = 3 * (hot(rows.gold) != hot(rows.predicted)).sum(axis=1)
    assert options.loss["keep"] == pytest.approx(np.where(rows.review, 1.5, errors).mean())
    assert 0 < rows.review.mean() < 1 and results.jobs["ran"] == 0


def test_lists_in_any_form_are_read_as_the_joined_cells(tmp_path):
    def digests(file, **more):
        task = {"name": "t", "file": str(file), "text": "message", **TASK, **more}
        [history] = tasks_of(period="month", models=[LINEAR], tasks=[task])
        return [part.digest for part in history.labelled.values()]

    data = DATA.assign(tags=DATA.tags.mask(DATA.id == 3))
    lists = data.tags.map(lambda cell: [] if cell == "[]" else cell.split("|"), na_action="ignore")
    data.to_csv(tmp_path / "clean.csv", index=False)
    data.assign(tags=lists).to_parquet(tmp_path / "a.parquet")
    data.assign(tags=lists).to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    data.assign(tags=lists).to_csv(tmp_path / "python.csv", index=False)
    typed = data.tags.str.replace("|", " | ").mask(data.id > 400, data.tags.str.upper())
    data.assign(tags=typed).to_csv(tmp_path / "typed.csv", index=False)
    for name in ("a.parquet", "a.jsonl", "python.csv", "typed.csv"):
        assert digests(tmp_path / name) == digests(tmp_path / "clean.csv"), name


def test_ask_pick_export_and_predict(cli, tmp_path):
    data = DATA.assign(tags=DATA.tags.where(DATA.id < 480).str.replace("|", ";"))
    data.drop(columns="said").to_csv(file := tmp_path / "a.csv", index=False)
    ask = "ask", file, "--out", tmp_path, "--model=none", "--period=month", "--label=tags"
    for flags, remedy in [((), "--multi-label"), (("--multi-label",), "--label-separator")]:
        assert (done := cli(*ask, *flags)).code == 2 and remedy in done.err
    assert cli(*ask, "--multi-label", "--label-separator=;").code == 0
    again = cli("ask", file, "--out", tmp_path, "--price=error=2", "--json")
    assert again.json["jobs"]["ran"] == 0 and again.json["decisions"][0]["advice"]["learnt"]
    assert again.json["drift"][0]["outlook"][0]["shares"].keys() == SHARES.keys()
    assert cli("ask", file, "--out", tmp_path, "--forget=multi-label").code == 2

    study, model = tmp_path / "study.toml", tmp_path / "model"
    picking = "--option=fresh-labels:20+uncertain", "--out", tmp_path / "picks.csv"
    assert cli("pick", study, *picking).code == 0
    assert any(";" in cell for cell in read(tmp_path / "picks.csv").suggested)
    assert cli("export", study, "--out", model, "--option", OPTION).code == 0
    lists = worthit.load(model).predict([*DATA.message[480:], ""])
    assert lists.pop() == [] and (hot(map("|".join, lists)) == hot(DATA.tags[480:])).mean() > 0.85
    for name, expected in (("out.csv", list(map(";".join, lists))), ("out.jsonl", lists)):
        assert cli("predict", model, file, "--out", tmp_path / name).code == 0
        assert list(read(tmp_path / name).predicted[480:]) == expected


def test_logged_sets_are_scored_as_they_stand_and_corrections_equal_the_full_file(tmp_path):
    models = [{"name": "ours", "predictions": "said"}]
    data = DATA.assign(said=DATA.said.str.title())
    rows = last(full := run(tmp_path, data, ["keep"], models=models), "keep")
    assert (hot(rows.predicted) == hot(DATA.said[rows.row])).all()
    data["tags"] = DATA.tags.where((hot(DATA.tags) != hot(DATA.said)).any(axis=1))
    corrected = run(tmp_path, data, ["keep"], {"corrections": True}, models=models)
    assert corrected.predictions.equals(full.predictions)


@pytest.mark.parametrize(
    "last_step", [OneVsRestClassifier(LogisticRegression()), DecisionTreeClassifier(random_state=0)]
)
def test_an_estimator_gets_an_indicator_matrix(tmp_path, last_step):
    pipeline = make_pipeline(TfidfVectorizer(), last_step)
    models = [{"name": "ours", "estimator": pipeline}]
    study = worthit.Study(
        period="month",
        seeds=1,
        models=models,
        tasks=[{"name": "t", "file": DATA.drop(columns="said"), "train_until": "2020-03", **TASK}],
        decision={"score_on": "all", "options": ["keep"]},
    )
    results = worthit.run(study, store=tmp_path / "store", out=tmp_path / "report")
    tested = results.predictions.query("model == 'ours'").row
    train = DATA[:360].drop(tested, errors="ignore")
    theirs = pipeline.fit(train.message, hot(train.tags)).predict(DATA.message[480:])
    assert (hot(last(results, "keep").predicted) == theirs).mean() > 0.99


def test_a_fine_tuned_export_answers_as_in_transformers_and_serves_as_it_is(
    cli, tmp_path, world_model
):
    recipe = {"epochs": 20, "learning_rate": 0.005, "batch_size": 32, "eval_steps": 100}
    models = [{"name": "ours", "source": str(world_model)}]
    results = run(tmp_path, options=["keep"], models=models, finetune=recipe, scope="verdict")
    rows = last(results, "keep")
    assert (hot(rows.gold) == hot(rows.predicted)).mean() > 0.85
    model, texts = tmp_path / "model", list(DATA.message[480:])
    assert cli("export", tmp_path / "study.toml", "--option=keep", "--out", model).code == 0
    found = transformers.pipeline("text-classification", str(model), top_k=None, device="cpu")(
        texts
    )
    chances = pd.DataFrame([{e["label"]: e["score"] for e in row} for row in found])[[*SHARES]]
    thresholds = json.loads((model / "worthit.json").read_text())["thresholds"]
    assert (hot(map("|".join, worthit.load(model).predict(texts))) == (chances > thresholds)).all(
        axis=None
    )

    models = [{"name": "ours", "source": str(model), "learner": "as-is"}]
    rows = last(run(tmp_path, options=["keep"], models=models), "keep")
    assert (hot(rows.predicted) == (chances > 0.5)).all(axis=None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"options": ["recalibrate"]}, "recalibrate cannot be followed: it needs one label"),
        ({"prices": {"error": 1, "errors": {"ui": 5}}}, "error:ui.*has `multi_label`"),
        ({"data": DATA.assign(tags=DATA.tags.str.replace("ui", "NULL"))}, "--unlabelled NULL"),
        ({"task": {"multi_label": False, "label_separator": ";"}}, "needs `multi_label`"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, **changes)
