"""The study is `ask`'s only memory: a flag changes its own key, and everything else stays."""

import json
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from months import month
from worlds import history, rows, write_pipeline

import worthit
from worthit.api import asking
from worthit.drafting import guesses

DATA = history(40).assign(said=lambda data: data.label.shift(1), team="a")
STUDY = Path("answer/study.toml")
RELEASED = (Path(__file__).parents[1] / "fixtures/asked/study.toml").read_text("utf-8")


class Planned(Exception):
    pass


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)


@pytest.fixture
def ask(cli, monkeypatch):
    """Asks as far as the plan, and returns the study's keys."""

    def stop(plan, *_):
        call.periods = [str(period) for period in plan.tasks[0].labelled]
        raise Planned

    def call(*flags, file="data.csv", out="answer"):
        with monkeypatch.context() as patch, pytest.raises(Planned):
            patch.setattr(asking, "_say_how_long", stop)
            pytest.fail(cli("ask", file, "--out", out, *flags).err)
        return tomllib.loads(Path(out, "study.toml").read_text("utf-8"))

    return call


def edit(old, new):
    assert old in STUDY.read_text("utf-8")
    STUDY.write_text(STUDY.read_text("utf-8").replace(old, new), "utf-8")
    return STUDY.read_text("utf-8")


def test_asking_again_without_flags_keeps_the_prices_and_the_model_and_says_so(cli):
    flags = "--model", "none", "--predictions", "said", "--price", "error=4", "--volume", "9/day"
    cli("ask", "data.csv", "--out", "answer", *flags)
    text = edit("[decision]\n", '[decision]\ncurrent = "keep"  # since March\n')
    for again in [(), flags, ("--period", "year")]:
        asked = cli("ask", "data.csv", "--out", "answer", "--json", *again)
        assert (asked.json["jobs"]["ran"], STUDY.read_text("utf-8")) == (0, text)
        assert "kept from" in asked.err and "error = 4" in asked.err and "Changed" not in asked.err


def test_a_flag_changes_its_own_line_and_forget_drops_it(ask):
    ask("--model", "none", "--price", "error=4", "--price", "label=1")
    edit("min_gain = 1.0", "# ours\nmin_gain = 3.0")
    text = edit("label = 1.0", "label = 1.0  # from the agency")
    ask("--price", "label=2", "--group", "text", "--where", "team=a")
    changed = set(STUDY.read_text("utf-8").splitlines()) ^ set(text.splitlines())
    assert changed == {
        "label = 1.0  # from the agency",
        "label = 2.0  # from the agency",
        'group = "text"',
        'where = {team = ["a"]}',
    }
    ask("--price", "label=1", "--forget", "group", "--forget=--where")
    assert STUDY.read_text("utf-8") == text
    assert ask("--price", "point=9", "--forget", "price:label")["prices"] == {"point": 9}
    assert ask("--forget", "price")["prices"] == {} and "# currency" in STUDY.read_text("utf-8")


def test_a_study_that_windows_saved_is_edited_too(ask):
    ask("--model", "none")
    text = STUDY.read_text("utf-8").strip().replace("\n", "\r\n")
    STUDY.write_bytes(text.encode("utf-8-sig"))
    keys = ask("--predictions", "said", "--price", 'currency=€ "net"', "--horizon", "5")
    assert (keys["prices"], keys["advice"]["horizon"]) == ({"currency": '€ "net"'}, 5)


def test_a_chain_follows_its_task_and_goes_with_its_model(ask, cli, world_model):
    pd.concat([history(200), rows(2099, 2)]).assign(team="a").to_csv("data.csv", index=False)
    flags = "--model", world_model, "--period", "year", "--where", "team=a"
    assert cli("init", "data.csv", *flags, "--out", STUDY).code == 0
    keys = ask("--period", "quarter", "--where", "team=a", "--where", "team=b")
    [chain], [task] = keys["chains"], keys["tasks"]
    assert (chain["start"], chain["end"]) == (task["train_until"], task["end"])
    assert chain["corpus"]["where"] == {"team": ["a", "b"]} and "Q" in chain["start"]
    assert "continuous:dct" in keys["decision"]["options"]
    keys = ask("--model", "none")
    assert not keys.get("chains") and "dct" not in str(keys["decision"]["options"])


def test_what_settles_one_doubt_stays_when_another_is_settled(ask):
    ask("--model", "none", "--rename", "sport=games", "--accept", "leak")
    task = ask("--rename", "money=cash", "--accept", "swapped")["tasks"][0]
    assert task["rename"] == {"sport": "games", "money": "cash"}
    assert task["accept"] == ["leak", "swapped"]


def test_a_forgotten_key_is_guessed_again(ask):
    first = ask("--model", "none", "--train-until", "2017", "--label", "said")["tasks"][0]
    assert (first["train_until"], first["name"]) == ("2017", "said")
    again = ask("--forget", "train-until", "--forget", "label")["tasks"][0]
    assert (again["train_until"], again["label"], again["name"]) == ("2016", "label", "label")


def test_the_flags_of_the_model_replace_each_other_but_none_only_drops_the_encoder(
    ask, world_model, tmp_path, monkeypatch
):
    def models(*flags):
        keys = ask(*flags)
        models.options = keys["decision"]["options"]
        return [(model["name"], "source" in model) for model in keys["models"]]

    monkeypatch.setattr(guesses, "encoder_for", lambda _: guesses.Encoder(None, None, ""))
    both = [("deployed", False), ("linear", True)]
    assert models("--model", world_model, "--predictions", "said") == both
    edit("options = [", 'options = [  # ours\n    "switch:linear+fresh-labels:7",')
    edit("[[tasks]]", "# The tickets.\n[[tasks]]")
    assert models("--model", "none") == [("deployed", False), ("linear", False)]
    assert models("--estimator", write_pipeline(tmp_path))[0] == ("pipeline", False)
    assert {"fresh-labels:7", "switch:linear"} < set(models.options)
    assert models("--model", world_model, "--learner", "finetune")[0] == ("ours", True)
    assert models.options == []
    assert models("--predictions", "said") == [("deployed", False), ("linear", False)]
    assert models("--forget", "predictions") == [("linear", False)]
    assert not any("switch" in option for option in models.options)
    assert "# The tickets.\n[[tasks]]" in STUDY.read_text("utf-8")


def test_a_new_period_converts_what_was_given_and_guesses_the_rest(ask):
    pd.concat([month(n + 1, 150) for n in range(12)]).to_csv("data.csv", index=False)
    assert ask("--model", "none", "--volume", "100")["tasks"][0]["train_until"] == "2020-04"
    keys = ask("--period", "quarter")
    assert (keys["tasks"][0]["start"], keys["tasks"][0]["train_until"]) == ("2020-Q1", "2020-Q1")
    assert keys["decision"]["predictions_per_period"] == 300
    edit('train_until = "2020-Q1"', 'train_until = "2020-Q2"')
    keys = ask("--forget", "period")
    assert (keys["period"], keys["tasks"][0]["train_until"]) == ("month", "2020-06")
    assert keys["decision"]["predictions_per_period"] == 100


@pytest.mark.parametrize("released", [False, True])
def test_the_history_grows_and_stray_dates_stay_out(released, ask):
    pd.concat([DATA, rows(2099, 2)]).to_csv("data.csv", index=False)
    ask("--model", "none")
    if released:
        STUDY.write_text(RELEASED, "utf-8")
    pd.concat([DATA, rows(2020, 40), rows(2050, 1), rows(2099, 2)]).to_csv("data.csv", index=False)
    ask()
    assert ask.periods == ["2016", "2017", "2018", "2019", "2020"]
    edit('end = "2049"', 'end = "2019"')
    assert ask()["advice"]["last_trained"] == ask.periods[-1] == "2019"


def test_a_study_of_the_release_goes_on_with_no_job_run_again(cli):
    STUDY.parent.mkdir()
    STUDY.write_text(RELEASED.replace("min_gain = 1.0", "min_gain = 7.0"), "utf-8")
    ran = cli("run", STUDY, "--json").json["jobs"]["ran"]
    asked = cli("ask", "data.csv", "--out", "answer", "--price", "label=1", "--json").json
    assert asked["jobs"]["reused"] == ran and asked["decisions"][0]["min_gain"] == 7


def test_a_folder_that_was_moved_keeps_its_study(ask, tmp_path):
    ask("--estimator", write_pipeline(tmp_path), "--price", "error=4")
    Path("far/away").mkdir(parents=True)
    shutil.move("answer", "far/away")
    keys = ask(out="far/away/answer")
    assert (keys["prices"], keys["models"][0]["folder"]) == ({"error": 4}, str(tmp_path))


def test_other_files_start_afresh_and_the_old_study_is_kept(ask):
    ask("--model", "none", "--price", "error=4")
    DATA[:0].to_csv("data-picks.csv", index=False)
    assert ask(file="data*.csv")["tasks"][0]["file"] == "../data*.csv"
    old = STUDY.read_text("utf-8")
    DATA.to_csv("other.csv", index=False)
    assert ask("--model", "none", file="other.csv")["prices"] == {}
    assert STUDY.with_stem("study-1").read_text("utf-8") == old


def test_a_frame_is_remembered_only_in_a_folder_that_is_named():
    worthit.ask(DATA, model="none", price={"error": 4}, out="worthit-answer")
    grown = pd.concat([DATA, rows(2020, 40)])
    assert worthit.ask(grown, out="worthit-answer").jobs["reused"] > 0
    assert len([*Path("worthit-answer/worthit-frame").iterdir()]) == 1
    worthit.ask(DATA, model="none")
    studies = [worthit.Study.load(f"worthit-answer/{name}.toml") for name in ("study-1", "study")]
    assert [study.prices.error for study in studies] == [4, None]
    assert all(study.tasks[0].file[0].exists() for study in studies)


def test_a_study_in_inline_tables_is_edited_too(ask):
    STUDY.parent.mkdir()
    STUDY.write_text(
        'models = [{ name = "mine", learner = "linear" }]\ndecision.score_on = "all"\n'
        'tasks = [{ name = "t", file = "../data.csv", train_until = 2016 }]\n'
    )
    keys = ask("--predictions", "said", "--volume", "5", "--group", "text", "--price", "error=1")
    assert [model["name"] for model in keys["models"]] == ["deployed", "mine"]
    assert (keys["decision"]["predictions_per_period"], keys["tasks"][0]["group"]) == (5, "text")


def test_last_trained_is_assumed_until_it_is_given_and_a_grown_file_does_not_move_it(ask):
    pd.concat([DATA, rows(2020, 3)]).to_csv("data.csv", index=False)
    assumed = {"last_trained": "2019", "assumed": True}
    assert ask("--model", "none")["advice"] == assumed
    pd.concat([DATA, rows(2020, 40)]).to_csv("data.csv", index=False)
    assert ask("--train-until", "2017")["advice"] == assumed
    assert ask("--last-trained", "2018-03")["advice"] == {"last_trained": "2018"}
    assert ask("--last-trained", "1999")["advice"] == {"last_trained": "1999"}
    assert ask("--forget", "last-trained")["advice"] == assumed | {"last_trained": "2020"}
    first = ask("--model", "none", "--train-until", "2017", out="other")
    assert first["advice"] == {"last_trained": "2017"}


def test_a_folder_without_advice_gains_it_and_keeps_its_options(ask):
    STUDY.parent.mkdir()
    STUDY.write_text(RELEASED, "utf-8")
    keys = ask("--current", "fresh-labels:all+every:2", "--horizon", "6")
    assert keys["advice"] == {"last_trained": "2019", "assumed": True, "horizon": 6}
    assert keys["decision"].pop("current") == "fresh-labels:all+every:2"
    assert keys["decision"] == tomllib.loads(RELEASED)["decision"]


def test_a_new_period_converts_last_trained_and_the_horizon(ask):
    flags = "--model", "none", "--period", "year", "--last-trained", "2018", "--horizon", "3"
    history(200).to_csv("data.csv", index=False)
    ask(*flags)
    keys = ask("--period", "month")
    assert keys["advice"] == {"last_trained": "2018-12", "horizon": 36}
    assert "fresh-labels:all+window:3" in keys["decision"]["options"]
    keys = ask("--period", "quarter", "--horizon", "30")
    assert keys["advice"] == {"last_trained": "2018-Q4", "horizon": 30}


def test_an_export_says_when_its_model_last_learnt(ask, cli):
    cli("ask", "data.csv", "--out", "answer", "--model", "none")
    assert cli("export", STUDY, "--option", "fresh-labels:all", "--out", "model").code == 0
    pd.concat([DATA, rows(2020, 40)]).to_csv("data.csv", index=False)
    advice = ask("--last-trained", "model")["advice"]
    assert advice == {"last_trained": "2019", "trained_with": "fresh-labels:all"}
    assert ask("--last-trained", "2020")["advice"] == {"last_trained": "2020"}
    manifest = json.loads(Path("model/worthit.json").read_text())
    del manifest["trained_until"], manifest["option"]  # as 0.1.0 wrote it
    Path("model/worthit.json").write_text(json.dumps(manifest))
    assert ask("--last-trained", "model")["advice"] == {"last_trained": "2019"}


@pytest.mark.parametrize(
    "flags",
    [
        ["--price", "label=-1"],
        ["--label", "nowhere"],
        ["--train-until", "2019"],
        ["--forget", "prise"],
        ["--estimator", "nowhere:make"],
        ["--model", "./nowhere"],
        ["--last-trained", "2020"],
        ["--last-trained", "2019-13"],
        ["--last-trained", "answer"],
        ["--horizon", "0"],
        ["--horizon", "1000"],
        ["--current", "monthly"],
    ],
    ids=str,
)
def test_a_refusal_leaves_the_study_as_it_was(flags, ask, cli):
    ask("--model", "none")
    text = STUDY.read_text("utf-8")
    ended = cli("ask", "data.csv", "--out", "answer", "--price", "error=4", *flags)
    assert ended.code == 2 and flags[1].partition("=")[0][:3] in ended.err.replace(",", "")
    assert STUDY.read_text("utf-8") == text
