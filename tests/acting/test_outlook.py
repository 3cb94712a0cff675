"""What is said of a period before its labels come."""

import json

import pytest
from months import LINEAR, month, study_of, tickets

import worthit
from worthit.stats.unlabelled import Guess, Known, guess_accuracy, labels_needed


@pytest.fixture
def outlook(tmp_path, no_figures):
    def call(data, **settings):
        worthit.run(study_of(tmp_path, data, **settings))
        return json.loads((tmp_path / "report/results.json").read_text())["drift"][0]["outlook"]

    return call


def test_a_fall_shows_before_the_labels_come(outlook, tmp_path):
    """September brings new cues, as March and June did."""
    data, truth = tickets(labelled=8, count=300)
    settings = {"options": ["fresh-labels:all"], "decision": {"current": "fresh-labels:all"}}
    [found] = outlook(data, **settings)
    later = worthit.run(study_of(tmp_path, truth, **settings)).predictions
    said = later.query("model == 'fresh-labels:all' and period == '2020-09'")
    accuracy = 100 * (said.gold == said.predicted).mean()
    assert (found["period"], found["rows"], found["option"]) == ("2020-09", 300, "fresh-labels:all")
    assert found["shares"] == pytest.approx(said.predicted.value_counts(normalize=True).to_dict())
    assert abs(found["estimate"] - accuracy) < found["error"] < found["last_accuracy"] - accuracy
    cues = [set(month(n, 300).message.str.split().str[0]) for n in (8, 9)]
    assert set(found["new_words"]) == cues[1] - cues[0]


def test_a_few_labels_are_not_read(outlook):
    data, truth = tickets(labelled=7, waiting=2)
    without = outlook(data)
    data.loc[data.index[-10:], "queue"] = truth.queue
    assert [each["period"] for each in without] == ["2020-08", "2020-09"]
    assert outlook(data) == without


def test_logged_answers_give_a_mix_and_no_estimate(outlook):
    data, truth = tickets(labelled=7, waiting=2)
    data["said"] = truth.queue.where((truth.index % 2 == 0) & (truth.opened < "2020-09"))
    models = [{"name": "deployed", "predictions": "said"}, LINEAR]
    task = {"label": "queue", "accept": ["copied"]}
    august, september = outlook(data, options=["keep"], models=models, task=task)
    logged = data.said[data.opened.str.startswith("2020-08")].value_counts(normalize=True)
    assert august["shares"] == pytest.approx(logged.to_dict())
    assert (august["estimate"], august["error"], september["shares"]) == (None, None, {})


def test_a_study_of_the_test_parts_gains_no_job(outlook, tmp_path):
    data, _ = tickets()
    settings = {"decision": {"score_on": "test"}}
    assert outlook(data.dropna(), **settings) == []
    assert worthit.run(study_of(tmp_path, data, **settings)).jobs["ran"] == 0


def test_the_estimate_by_hand():
    past = [Known(1, 100, 90, 80), Known(2, 100, 70, 64), Known(3, 100, 90, 82)]
    # The biases are -10, -6 and -8, and weigh 1, 2 and 4. The second period is missed by 4.
    assert guess_accuracy(4, 60, past) == Guess(pytest.approx(60 - 54 / 7), 4)
    # Two periods ahead, it could be tried only once.
    assert guess_accuracy(5, 60, past) == Guess(None, 2)
    steady = [Known(1, 100, 90, 80), Known(2, 100, 70, 81), Known(3, 100, 90, 80)]
    assert guess_accuracy(4, 60, steady) == Guess(None, 21)
    assert guess_accuracy(4, 60, []) == Guess(None, None)


def test_labels_needed_are_those_of_the_survey_tables():
    assert [labels_needed(n) for n in (1, 100, 1000, 10**7)] == [1, 80, 278, 385]
