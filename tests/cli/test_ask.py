import tomllib

import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tiny import tiny_classifier
from worlds import history, rows, write_pipeline

import worthit
from worthit.drafting import guesses
from worthit.drafting.timeline import sample_size

SWAP = {"sport": "money", "money": "sport"}
DATA = pd.concat(
    [rows(y, 160, noise=0.1, rename=SWAP if y > 2016 else None) for y in range(2016, 2020)]
)
FILE = ("data.csv", "--accept", "swapped")  # the swap is the planted drift
NONE = (*FILE, "--model", "none")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)


def study(path="worthit-answer/study.toml"):
    with open(path, "rb") as file:  # noqa: PTH123
        return tomllib.load(file)


def test_it_answers_again_for_free_and_a_grown_file_runs_only_new_jobs(cli):
    first = cli("ask", *NONE, "--json")
    assert "guessed" in first.err and "should take about" in first.err
    assert first.json["decisions"][0]["recommended"] != "keep"
    again = cli(
        "ask", *NONE, "--price", "point=1", "--price", "update=1e6", "--fail-on", "update", "--json"
    )
    assert (again.json["jobs"]["ran"], again.json["decisions"][0]["recommended"]) == (0, "keep")
    assert cli("ask", *NONE, "--forget", "price", "--fail-on", "update").code == 4

    # Asked afresh, this file would deploy a year later.
    pd.concat([DATA, rows(2020, 160, rename=SWAP)]).to_csv("data.csv", index=False)
    grown = cli("ask", *NONE, "--json").json
    assert study()["tasks"][0]["train_until"] == "2016"
    assert grown["jobs"]["reused"] == first.json["jobs"]["ran"] > grown["jobs"]["ran"] > 0


@pytest.mark.parametrize(
    ("given", "period", "volume"),
    [("1500/month", "quarter", 4500), ("100 / Day", "year", 36_525), ("1500", "quarter", 1500)],
)
def test_a_volume_may_name_its_span_and_is_told_for_the_period(given, period, volume, cli):
    done = cli("init", *NONE, "--volume", given, "--period", period)
    assert study("study.toml")["decision"]["predictions_per_period"] == volume
    assert f"{volume:,} predictions a {period}" in done.out


def test_a_last_period_that_has_only_begun_is_told(cli):
    assert "labels stop" not in cli("init", *NONE, "--period", "year").out
    pd.concat([DATA, rows(2020, 160).assign(date="2020-01-24")]).to_csv("data.csv", index=False)
    told = cli("init", *NONE, "--period", "year", "--out", "grown.toml").out
    assert "until 2020, whose labels stop on 2020-01-24" in told


@pytest.mark.parametrize(
    ("years", "count", "period", "train_until"),
    [
        (range(2010, 2021), 200, "year", "2013"),
        (range(2018, 2021), 900, "quarter", "2018-Q4"),
        (range(2015, 2020), 300, "year", "2016"),  # quarters would be more, but too small
        (range(2020, 2021), 2600, "month", "2020-04"),
        (range(2017, 2021), 60, "year", "2017"),
    ],
)
def test_the_period_and_the_deployment(years, count, period, train_until, cli):
    history(count, years).to_csv("data.csv", index=False)
    assert cli("init", *NONE, "--learner", "linear").code == 0
    keys = study("study.toml")
    assert (keys["period"], keys["tasks"][0]["train_until"]) == (period, train_until)
    assert (
        keys["tasks"][0]["start"].startswith(str(years[0]))
        and "rows_per_period" not in keys["tasks"][0]
    )
    memory = 3 if period == "month" else 2
    assert "ageing" not in keys["decision"] and keys["decision"]["options"] == [
        f"fresh-labels:{rest}"
        for rest in (
            "200",
            "all",
            "200+uncertain",
            f"all+window:{memory}",
            f"all+half-life:{memory}",
        )
    ]


def test_it_samples_only_past_the_limit():
    assert sample_size([10_000] * 5, 50_000) is None
    assert sample_size([1000, 40_000, 90_000], 50_000) == 24_500


@pytest.mark.parametrize(
    ("text", "copies", "source", "length"),
    [
        ("The printer on the third floor is out of order", 5000, guesses.ENGLISH_ONNX, 128),
        ("Der Drucker im dritten Stock ist kaputt", 5000, guesses.MULTILINGUAL, 128),
        ("Node.js の新しいバージョンがリリースされた for the web", 5000, guesses.MULTILINGUAL, 128),
        ("It is broken, and that is not all. " * 30, 12_000, guesses.ENGLISH_ONNX, 64),
        ("It is broken, and that is not all. " * 30, 40_000, None, None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_the_encoder_suits_the_language_and_the_size(text, copies, source, length):
    encoder = guesses.encoder_for([text] * copies)
    assert (encoder.source, encoder.max_length) == (source, length)


def test_without_a_network_it_names_model_none(cli, monkeypatch):
    def unreachable(source, revision):
        raise OSError("no route")

    monkeypatch.setattr("worthit.engine.hub._cached", lambda *_: None)
    monkeypatch.setattr("worthit.engine.hub._download", unreachable)
    ended = cli("ask", *FILE)
    assert ended.code == 2 and "--model none" in ended.err


def test_the_users_own_model_is_the_baseline(cli, tmp_path, world_model):
    DATA.assign(said=DATA.label[::-1].to_numpy()).to_csv("data.csv", index=False)
    own = tiny_classifier(tmp_path / "own", world_model, rows(1, 99))
    cases = [
        (
            ["--predictions", "said", "--model", "none"],
            "deployed",
            "switch:linear+fresh-labels:all",
        ),
        (["--estimator", write_pipeline(tmp_path)], "pipeline", "fresh-labels:all"),
    ]
    for flags, baseline, option in cases:
        results = cli(
            "ask", *FILE, *flags, "--out", tmp_path / "far/away" / baseline, "--json"
        ).json
        assert results["setup"]["baseline"] == baseline
        assert {"switch:linear", option} <= {o["name"] for o in results["decisions"][0]["options"]}
    assert "--last-trained" in cli("ask", *FILE, "--model", own).err
    flags = "--model", "own", "--learner", "as-is", "--last-trained", "2017", "--out", "sub/s.toml"
    assert cli("init", *FILE, *flags).code == 0
    assert study("sub/s.toml")["tasks"][0]["train_until"] == "2017"
    assert study("sub/s.toml")["models"][0] == {
        "name": "ours",
        "learner": "as-is",
        "source": "../own",
    }


def test_from_python_with_a_frame_and_an_estimator():
    estimator = make_pipeline(TfidfVectorizer(), LogisticRegression())
    frame = DATA.assign(date=pd.to_datetime(DATA.date)).rename(columns={"label": "queue"})
    results = worthit.ask(
        frame, label="queue", estimator=estimator, price={"error": 2}, volume=1000, accept="swapped"
    )
    assert results.models.learner[0] == "estimator" and results.decisions.net.max() > 0
    with pytest.raises(worthit.InputError, match="was an object"):
        worthit.ask(frame, out="worthit-answer")


@pytest.mark.parametrize(
    ("data", "flags", "said"),
    [
        (DATA[:300].assign(date=["2016-01-01", "2016-02-01"] * 150), [], "too short"),
        (DATA, ["--train-until", "2018"], "too short"),
        (DATA, ["--volume", "1,500"], "--volume 1500/month"),
        (DATA, ["--volume", "1500/mo"], "--volume 1500/month"),
        (DATA, ["--price", "label=-1"], "label = 0.5"),
        (DATA, ["--price", "label=0,5"], "--price label=0.5"),
        (DATA, ["--price", "labels=1"], "Did you mean 'label'"),
        (DATA, ["--price", "error=1", "--price", "point=1"], "error = 4"),
        (DATA, ["--predictions", "date"], "date"),
        (DATA, ["--estimator", "nowhere:make"], "router:make"),
        (DATA.assign(label=DATA.label + "|" + DATA.label[::-1].to_numpy()), [], "several labels"),
        (DATA.drop(columns="label"), [], "--label"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_anything_is_written(data, flags, said, cli, tmp_path):
    data.to_csv("data.csv", index=False)
    ended = cli("ask", *NONE, *flags)
    assert (ended.code, said in ended.err, "Traceback" in ended.err) == (2, True, False), ended.err
    assert not (tmp_path / "worthit-answer").exists()


def test_a_classifier_that_is_older_than_the_whole_file_needs_no_network(
    cli, tmp_path, world_model, monkeypatch
):
    monkeypatch.setattr("worthit.engine.hub._cached", lambda *_: None)
    monkeypatch.setattr("worthit.engine.hub._download", lambda *_: 1 / 0)
    own = tiny_classifier(tmp_path / "own", world_model, rows(1, 99))
    asked = cli("ask", *FILE, "--model", own, "--train-until", "2009", "--json")
    assert "could not be downloaded" in asked.err
    assert [model["learner"] for model in asked.json["models"]] == ["as-is", "linear"]
    assert asked.json["tasks"][0]["train_until"] == "2016"
