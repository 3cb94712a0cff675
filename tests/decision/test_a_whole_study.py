"""One study with a chain, its control, a second model and every option, checked from outside."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import ModelCard
from sklearn.metrics import f1_score
from tiny import tiny_model
from transformers import pipeline
from worlds import WORDS, history, rows, scores_of, write_study

import worthit
from worthit.replay.expand import make_plan
from worthit.store.store import Store

OPTIONS = [
    "recalibrate",
    "self-label",
    "fresh-labels:50",
    "fresh-labels:all",
    "adapt-once:dct",
    "continuous:dct",
    "continuous:dct+fresh-labels:50",
    "switch:wide",
]
DATA = history(150, noise=0.2, shares=(3, 1, 1))
DATA.loc[(DATA.date >= "2019") & (DATA.index % 3 == 0), "text"] += " covid"
DATA.loc[DATA.index % 10 == 0, "label"] = None


@pytest.fixture(scope="module")
def settings(tmp_path_factory, world_model):
    wide = tiny_model(tmp_path_factory.mktemp("wide"), words=WORDS, hidden=64, masked_lm=False)
    return {
        "chain": True,
        "models": [
            {"name": "tiny", "source": str(world_model)},
            {"name": "wide", "source": str(wide)},
        ],
        "decision": {"options": OPTIONS, "predictions_per_period": 1000},
    }


@pytest.fixture(scope="module")
def study(tmp_path_factory, world_model, settings):
    study = write_study(tmp_path_factory.mktemp("whole"), world_model, DATA, **settings)
    worthit.run(study)
    return study


@pytest.fixture(scope="module")
def results(study):
    return json.loads((study.parent / "report/results.json").read_text())


@pytest.fixture(scope="module")
def predictions(study):
    return pd.read_parquet(study.parent / "report/predictions.parquet")


@pytest.fixture(scope="module")
def f1(predictions):
    """Scikit-learn's macro-F1, by model, period and seed."""
    return predictions.groupby(["model", "period", "seed"]).apply(
        lambda g: 100 * f1_score(g.gold, g.predicted, labels=g.gold.unique(), average="macro")
    )


def test_it_writes_every_file(study):
    report = study.parent / "report"
    for name in ("scores", "recipe", "deviations", "significance", "footprint"):
        assert {p.suffix for p in report.glob(f"tables/{name}.*")} == {".csv", ".md", ".tex"}
    for name in ("cost", "timeline-topic"):
        assert {p.suffix for p in report.glob(f"figures/{name}.*")} == {".svg", ".pdf", ".png"}
    page = (report / "report.html").read_text()
    assert not any(text in page for text in DATA.text)


def test_predictions_point_at_the_users_rows(predictions):
    assert list(predictions) == [
        *("model", "task", "period", "seed", "row"),
        *("gold", "predicted", "confidence", "review"),
    ]
    assert list(predictions.gold) == list(DATA.label[predictions.row])
    assert list(predictions.period) == list(DATA.date[predictions.row].str[:4])


def test_scores_equal_scikit_learns(results, f1):
    assert len(results["scores"]) == 9 * 6  # models by four periods, overall and average
    for score in results["scores"]:
        periods = [score["period"]] if score["period"] else ["2017", "2018", "2019"]
        by_seed = f1[score["model"]][periods].groupby("seed").mean()
        assert list(score["seeds"].values()) == pytest.approx(list(by_seed))
        assert (score["mean"], score["sd"]) == pytest.approx((by_seed.mean(), by_seed.std()))


def test_gains_are_of_the_periods_from_two_after_train_until(results, f1):
    [decision] = results["decisions"]
    assert [option["name"] for option in decision["options"]] == ["keep", *OPTIONS]
    assert decision["periods"] == ["2018", "2019"]
    for option in decision["options"]:
        gain = (f1[option["name"]] - f1["keep"])[decision["periods"]].mean()
        assert option["gain"] == pytest.approx(gain)
    [share] = decision["chains"]
    parts = sum(share[name]["gain"] for name in ("first_round", "more_training", "newer_text"))
    assert parts == pytest.approx(decision["options"][6]["gain"])


def test_each_option_is_served_by_the_right_checkpoint(study, predictions):
    def said(model, period):
        return list(predictions.query("model == @model and period == @period").predicted)

    assert said("continuous:dct", "2019") == said("dct@2018", "2019")
    # Neighbouring checkpoints may well agree on every row, so ask the design too.
    plan = make_plan(worthit.Study.load(study), Store(study.parent / ".worthit"))
    served = plan.served["topic", "continuous:dct"][1].values()
    assert [s.version.model.name for s in served] == ["dct@2016", "dct@2017", "dct@2018"]
    assert said("adapt-once:dct", "2019") == said("dct@2016", "2019")
    assert said("switch:wide", "2019") == said("wide", "2019")
    for option in ("keep", "recalibrate", "self-label", "fresh-labels:50"):
        assert said(option, "2017") == said("tiny", "2017") != []
        made = [each.version.keys for each in plan.served["topic", option][1].values()]
        assert made[0] == next(iter(plan.served["topic", "tiny"][1].values())).version.keys
        assert len(set(made)) == (1 if option == "keep" else 3)


def test_trend_and_alignment_follow_their_definitions(results, f1):
    years = ["2016", "2017", "2018", "2019"]
    table = np.array([[f1[f"dct@{made}"][tested].mean() for tested in years] for made in years])
    [trend] = [t for t in results["trends"] if (t["line"], t["task"]) == ("dct", "topic")]
    assert trend["slope"] == pytest.approx(np.polyfit(range(4), table[:, 1:].mean(axis=1), 1)[0])
    assert [row["model"] for row in results["alignment"]] == [f"dct@{year}" for year in years]
    for i, row in enumerate(results["alignment"]):
        lead = table[i] - np.delete(table, i, axis=0).mean(axis=0)
        assert row["gain"] == pytest.approx(lead[i] - np.delete(lead, i).mean())
    assert results["static_against_adapted"]["chosen_by"] == "validation"


def test_footprints_add_up_along_the_chain(results):
    footprints = {model["name"]: model["footprint"] for model in results["models"]}
    adapted = [
        footprints[name]["adapt_kg"] for name in ("tiny", "dct@2016", "dct@2017", "dct@2018")
    ]
    assert adapted[0] == 0 and adapted == sorted(set(adapted))
    for footprint in footprints.values():
        assert footprint["total_kg"] == pytest.approx(
            footprint["adapt_kg"] + footprint["finetune_kg"]
        )
        assert footprint["total_kg"] < results["spent"]["kg"]
        assert "declared" not in footprint["methods"]
    options = {option["name"]: option for option in results["decisions"][0]["options"]}
    once = footprints["dct@2016"]["total_kg"]
    assert options["adapt-once:dct"]["extra_kg"] == pytest.approx(once)
    assert options["continuous:dct"]["extra_kg"] > adapted[3] + once - adapted[1]
    assert options["fresh-labels:50"]["labels"] == 100


def test_a_model_without_a_head_just_gets_no_perplexity(results):
    assert {row["model"] for row in results["perplexity"]} == {
        model["name"] for model in results["models"] if model["name"] != "wide"
    }
    assert {row["texts"] for row in results["perplexity"]} == {5}


def test_what_drifted(results):
    [drift] = results["drift"]
    assert [(word["word"], word["period"]) for word in drift["new_words"]] == [("covid", "2019")]
    shares = DATA[DATA.date >= "2019"].label.value_counts(normalize=True)
    assert drift["shares"]["2019"] == pytest.approx(shares.to_dict())


def test_a_second_run_and_a_new_country_train_nothing(study, results, cli, tmp_path, no_figures):
    moved = shutil.copytree(study.parent, tmp_path / "moved") / "study.toml"
    extra = "energy = { g_per_kwh = 95, pue = 2 }\nreport = { new_words = false }\n"
    moved.write_text(moved.read_text() + extra)
    again = cli("run", moved, "--json").json
    assert again["jobs"] == {"ran": 0, "reused": results["jobs"]["ran"], "failed": 0, "missing": 0}
    assert scores_of(again) == scores_of(results)
    assert again["spent"]["kg"] == pytest.approx(results["spent"]["kg"] * 2 * 95 / 475)
    assert again["drift"][0]["new_words"] is None
    assert cli("plan", moved, "--json").json["jobs"]["todo"] == 0


def test_no_option_looks_ahead(study, predictions, world_model, settings, tmp_path, no_figures):
    """Everything from 2018 on is changed, but for 2018's test rows."""
    tested = predictions.query("period == '2018'").row.unique()
    kept = DATA[(DATA.date < "2018") | DATA.index.isin(tested)]
    others = [rows(2030, 200, rename={"sport": "money"}), rows(2031, 90, rename={"money": "new"})]
    for year, other in zip(("2018", "2019"), others, strict=True):
        other["date"] = f"{year}-06-01"
    study = write_study(tmp_path, world_model, pd.concat([kept, *others]), **settings)
    after = worthit.run(study).predictions.query("row < @kept.shape[0]")
    after["row"] = kept.index[after.row]

    def of_options(table):
        chosen = table[table.model.isin(["keep", *OPTIONS]) & (table.period <= "2018")]
        return chosen.set_index(["model", "seed", "row"]).predicted.sort_index()

    assert of_options(after).equals(of_options(predictions))


@pytest.mark.parametrize("option", ["keep", "recalibrate", "continuous:dct+fresh-labels:50"])
def test_an_exported_classifier_predicts_as_transformers_does(option, study, cli, tmp_path):
    store, out = shutil.copytree(study.parent / ".worthit", tmp_path / "store"), tmp_path / "out"
    ended = cli(
        "export", study, "--store", store, "--task", "topic", "--option", option, "--out", out
    )
    assert ended.code == 0, ended.err
    texts = list(rows(2020, 40).text)
    theirs = pipeline("text-classification", str(out), device="cpu")(texts)
    assert worthit.load(out).predict(texts) == [answer["label"] for answer in theirs]
    (out / "worthit.json").unlink()  # as the first release wrote the folder
    chances = worthit.load(out).predict_proba(texts).max(axis=1)
    assert chances == pytest.approx([answer["score"] for answer in theirs], abs=1e-4)
    card = ModelCard.load(out / "README.md")
    assert card.data.co2_eq_emissions["emissions"] > 0
    assert "2016" in card.text


def test_a_checkpoint_is_exported_and_probed_by_its_name(study, cli, tmp_path):
    assert cli("export", study, "--model", "dct@2018", "--out", tmp_path / "m").code == 0
    theirs = pipeline("fill-mask", str(tmp_path / "m"), device="cpu")("goal [MASK] bala", top_k=3)
    ours = cli("fill-mask", "tiny", "dct@2018", "goal <mask> bala", "--study", study, "--json").json
    [fillers] = ours["models"]["dct@2018"]
    assert fillers[0]["probability"] == pytest.approx(theirs[0]["score"], rel=1e-3)
    assert "2016, 2017, 2018" in (tmp_path / "m/README.md").read_text()
    assert str(tmp_path.parent) not in (tmp_path / "m/README.md").read_text()
    (tmp_path / "m/notes.txt").write_text("mine")
    assert cli("export", study, "--model", "dct@2018", "--out", tmp_path / "m").code == 2

    data = study.parent / "data.csv"
    named = cli("perplexity", "dct@2018", data, "--study", study, "--by", "year", "--json").json
    plain = cli("perplexity", tmp_path / "m", data, "--json").json
    assert (named["texts"], list(named["periods"])) == (600, ["2016", "2017", "2018", "2019"])
    assert min(named["periods"].values()) < plain["value"] == named["value"]
    assert "dct@2018" in cli("perplexity", "dct@218", data, "--study", study).err


def test_results_are_dataframes(study, results):
    loaded = worthit.Results.load(study.parent / "report")
    for name in ("scores", "comparisons", "trends", "alignment", "perplexity", "models"):
        assert len(getattr(loaded, name)) == len(results[name])
    assert loaded.models.total_kg.gt(0).all()
    assert "<table" in loaded._repr_html_()
