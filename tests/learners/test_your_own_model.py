"""The user's estimator, classifier and logged predictions, against the same done by hand."""

import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from tiny import tiny_classifier
from transformers import pipeline
from worlds import PIPELINE, findings, history, keys, linear, logged, planned, rows, write_pipeline

from worthit import InputError

pytestmark = pytest.mark.usefixtures("no_figures")
DATA = history(150, noise=0.4)
LINEAR = {"name": "linear", "learner": "linear"}


def by_hand(c=10):
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=c))


def with_estimator(estimator, *options, **changes):
    return linear(DATA, *options, models=[{"name": "own", "estimator": estimator}], **changes)


@pytest.mark.parametrize("from_python", [False, True])
def test_an_estimator_answers_as_the_same_pipeline_fitted_by_hand(
    from_python, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    # One that was fitted on everything must not bring that with it.
    estimator = by_hand().fit(DATA.text, DATA.label) if from_python else write_pipeline(tmp_path)
    _, said = findings(tmp_path, with_estimator(estimator, "fresh-labels:all+half-life:1", seeds=1))
    train = DATA[DATA.date < "2019"].drop(said.query("period == '2016'").row)
    weights = 0.5 ** (2018 - train.date.str[:4].astype(int))
    fitted = by_hand().fit(train.text, train.label, logisticregression__sample_weight=weights)
    last = said.query("period == '2019' and model.str.startswith('fresh')")
    assert len(last) == 150 and list(last.predicted) == list(fitted.predict(DATA.text[last.row]))


def test_an_estimators_key_covers_its_source_and_parameters(tmp_path, monkeypatch):
    def jobs(estimator):
        return set(planned(tmp_path, with_estimator(estimator, "keep")).graph.jobs)

    monkeypatch.chdir(tmp_path)
    first = jobs(write_pipeline(tmp_path))
    assert not first & jobs(write_pipeline(tmp_path, PIPELINE.replace("10", "20")))
    assert not first & jobs(write_pipeline(tmp_path, PIPELINE + "LIMIT = 1"))
    assert first == jobs(write_pipeline(tmp_path))
    assert jobs(by_hand()) == jobs(by_hand()) and not jobs(by_hand()) & jobs(by_hand(c=1))
    seeded = jobs(write_pipeline(tmp_path, PIPELINE.replace("make()", "make(seed)")))
    assert len(seeded) == 3 * len(first)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (None, "No module named 'router'"),
        ("def make(:", "SyntaxError"),
        ("import sys; sys.exit(1)", "SystemExit"),
        ("def other(): pass", "no attribute 'make'"),
        ("class make:\n    def fit(self): pass", "no method `predict`"),
    ],
)
def test_an_estimator_that_cannot_work_is_refused_before_training(
    source, said, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    if source:
        write_pipeline(tmp_path, source)
    with pytest.raises(InputError, match=f"{said}.*router.py stands beside the study"):
        planned(tmp_path, with_estimator("router:make", "keep"))


class Overwhelmed(LogisticRegression):
    def fit(self, X, y):
        if len(y) > 300:
            raise MemoryError("too many rows")
        return super().fit(X, y)


def test_an_estimator_that_raises_on_later_rows_fails_its_own_jobs(tmp_path):
    models = [LINEAR, {"name": "own", "estimator": make_pipeline(TfidfVectorizer(), Overwhelmed())}]
    options = "switch:own+fresh-labels:all", "fresh-labels:all"
    found, _ = findings(tmp_path, linear(DATA, *options, models=models))
    assert found.jobs.failed == 1 and "MemoryError: too many rows" in found.missing[0]
    assert [o.gain is None for o in found.decisions[0].options] == [False, True, False]


@pytest.mark.parametrize(
    ("model", "option", "remedy"),
    [
        (
            {"estimator": make_pipeline(TfidfVectorizer(), LinearSVC())},
            "fresh-labels:9+uncertain",
            "switch:linear+fresh-labels:9+uncertain",
        ),
        ({"predictions": "label2"}, "fresh-labels:200", "switch:linear+fresh-labels:200"),
        (
            {"predictions": "label2"},
            "switch:own+fresh-labels:9+every:2",
            "switch:linear+fresh-labels:9+every:2",
        ),
        ({"predictions": "label2"}, "recalibrate", "switch:linear+fresh-labels:200"),
    ],
)
def test_a_term_that_a_learner_cannot_follow_names_the_option_that_works(
    model, option, remedy, tmp_path
):
    data, models = DATA.assign(label2=logged(DATA)), [{"name": "own", **model}, LINEAR]
    with pytest.raises(InputError) as refusal:
        planned(tmp_path, linear(data, option, models=models))
    assert f"Use {remedy}." in str(refusal.value)
    assert planned(tmp_path, linear(data, remedy, models=models)).graph.jobs


def test_logged_predictions_are_matched_as_labels_and_gaps_are_scored_for_no_option(tmp_path):
    data = DATA.assign(said=DATA.label.where(DATA.index % 3 > 0, "sport").str.upper())
    data.loc[data.index % 10 == 0, "said"], data.loc[451, "said"] = None, "weather"
    models = [{"name": "deployed", "predictions": "said"}, LINEAR]
    found, said = findings(tmp_path, linear(data, "switch:linear+fresh-labels:all", models=models))
    last = data[data.date >= "2019"].dropna()
    expected = f1_score(
        last.label, last.said.str.lower(), labels=last.label.unique(), average="macro"
    )
    keep, other = found.decisions[0].options
    assert keep.by_period[-1].score == pytest.approx(100 * expected)
    assert not (said.row % 10 == 0).any() and "weather" in set(said.predicted)
    assert other.labels == 300  # a row without a prediction can still be trained on
    assert any("60 labelled row(s) have no logged prediction" in w for w in found.warnings)
    with pytest.raises(InputError, match=r"'0'.*share no value.*'health'"):
        planned(tmp_path, linear(data.assign(said=0), "keep", models=models))


@pytest.fixture(scope="module")
def classifier(tmp_path_factory, world_model):
    names = ["LABEL_0", "LABEL_1", "Sport"]
    return str(tiny_classifier(tmp_path_factory.mktemp("own"), world_model, rows(1, 99), names))


def as_is(source, data=DATA, task=None, **more):
    model = {"name": "ours", "learner": "as-is", "source": source, **more}
    return linear(data, "switch:linear", models=[model, LINEAR], task=task, seeds=1)


def test_as_is_answers_as_transformers_pipeline_and_only_after_train_until(classifier, tmp_path):
    names = {"LABEL_0": "health", "LABEL_1": "money"}
    found, said = findings(tmp_path, as_is(classifier, labels=names))
    kept = said.query("model == 'keep'")
    theirs = pipeline("text-classification", classifier, device="cpu")(list(DATA.text[kept.row]))
    assert list(kept.predicted) == [names.get(each["label"], "sport") for each in theirs]
    assert len(kept) == 450 and found.drift[0].keep_before is None
    assert said.query("model == 'ours'").period.min() == "2017"


def test_as_is_is_refused_without_train_until_a_head_or_a_shared_label(
    classifier, world_model, tmp_path
):
    for study, said in [
        (as_is(classifier, task={"train_until": None}), "needs a `train_until`"),
        (as_is(str(world_model)), "no classification head"),
        (
            as_is(classifier, DATA.replace("sport", "games")),
            "'LABEL_0', 'LABEL_1' and 'Sport'.*'games', 'health'",
        ),
        (as_is(classifier, labels={"LABEL_7": "x"}), "no class 'LABEL_7'"),
    ]:
        with pytest.raises(InputError, match=said):
            planned(tmp_path, study)


def test_a_class_of_another_name_is_a_doubt_until_it_is_renamed(classifier, tmp_path):
    study = as_is(classifier, task={"accept": []})
    study["models"][0].pop("labels", None)
    with pytest.raises(InputError, match=r"renamed: .*'LABEL_0'.* never 'health' and 'money'"):
        planned(tmp_path, study)
    study["tasks"][0]["rename"] = {"LABEL_0": "health", "LABEL_1": "money"}
    assert not any("can answer" in warning for warning in planned(tmp_path, study).warnings)


def test_fine_tuning_a_classifier_warns_that_its_head_is_dropped(classifier, world_model, tmp_path):
    for source, warned in [(classifier, True), (world_model, False)]:
        assert any("as-is" in w for w in planned(tmp_path, keys(source, DATA)).warnings) == warned


def test_a_tokenizer_that_does_not_know_the_language_is_warned_of(world_model, tmp_path):
    model = LINEAR | {"source": str(world_model)}
    for ending, warned in [(" 日本語", True), ("", False)]:
        found, _ = findings(
            tmp_path, linear(DATA.assign(text=DATA.text + ending), "keep", models=[model])
        )
        assert any("as unknown" in warning for warning in found.warnings) == warned


def test_as_is_agrees_with_the_pipeline_on_a_real_classifier(real_data, tmp_path):
    """Downloads a model of 270 MB."""
    source = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    texts = (
        (real_data / "tweeteval/datasets/emotion/val_text.txt").read_text("utf-8").split("\n")[:120]
    )
    dates = [f"{2016 + n // 40}-01-01" for n in range(120)]
    data = pd.DataFrame({"date": dates, "text": texts, "label": ["positive", "negative"] * 60})
    _, said = findings(tmp_path, as_is(source, data))
    kept = said.query("model == 'keep'")
    theirs = pipeline("text-classification", source, device="cpu")(list(data.text[kept.row]))
    assert list(kept.predicted) == [each["label"].lower() for each in theirs]
    assert len(kept) == 80 and kept.predicted.nunique() == 2
