from pathlib import Path

import pytest
from report import made_up, replayed
from report.replayed import PRICES, outlook, study
from report.test_words import printed

from worthit.report.answer.options import instruction
from worthit.report.answer.paragraphs import answer
from worthit.report.answer.summary import markdown
from worthit.report.lookup import Lookup
from worthit.scores.results import Change, Findings

BEST = "fresh-labels:200+every:2"
SWITCHES = {"switch:linear": (5, 0, 1), "switch:linear+fresh-labels:200+every:4": (9, 1600, 2)}


def said(findings):
    return " ".join(answer(findings))


def test_a_priced_answer_says_everything_in_order():
    text = said(replayed.priced())
    expected = [
        "Yes, an update is worth it.",
        "linear stand-in, not your own model (--predictions, --estimator or --model",
        "71.0 on texts up to 2020-Q2 and 52.0 in 2022-Q3",
        "Label 200 texts a quarter, and retrain twice a year.",
        "was right on 74.5% of texts, against 70.0%",
        "for 1,600 new labels and 4 updates.",
        "nets 600 EUR a quarter (95% interval 500 to 700): 900 EUR from fewer errors (+4.5 points",
        "less 300 EUR in costs",
        "Doing nothing costs 6,000 EUR a quarter in the stand-in's errors, 600 EUR more",
        "at 10,000 predictions a quarter",
        "The prices are 2 EUR an error, 0.5 EUR a label and 400 EUR an update.",
        "The cost of compute and carbon has no price, and counts as 0",
        "Not worth it: fresh-labels:all+window:2.",
        "estimated at 61% (last measured: 66%), by a method that has missed by up to 4.5 points",
    ]
    places = [text.index(phrase) for phrase in expected]
    assert places == sorted(places)
    assert not any(word in text for word in ("CO₂e", "cheapest", "--volume", "other way"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("fresh-labels:1+every:4", "label 1 text a quarter, and retrain once a year"),
        ("fresh-labels:all+every:3", "about 1,000 texts a quarter (all that your file has), and"),
        ("fresh-labels:9+every:3", "retrain every 3 quarters"),
        ("fresh-labels:9+uncertain", "a quarter, choosing those that the model is least sure of,"),
        ("fresh-labels:9+window:2", "retrain every quarter, training on the last 2 quarters only"),
        ("fresh-labels:9+when:2", "only when it leads by over 2 points"),
        ("switch:linear+fresh-labels:9", 'replace "ours" with a plain linear model, label 9 texts'),
        ("self-label", "retrain every quarter on its own confident predictions"),
    ],
)
def test_an_option_reads_as_an_instruction(name, words):
    findings = study(learner="logged")
    assert words in instruction(name, findings.decisions[0], Lookup(findings))


def test_a_models_name_may_hold_a_plus():
    findings = study(options={"switch:a+window:2": (5, 0, 1)})
    models = [*findings.models, made_up.model("a+window:2", learner="linear")]
    assert 'Replace "linear" with "a+window:2".' in said(
        findings.model_copy(update={"models": models})
    )


def test_without_prices_it_gives_the_flags():
    text = said(study())
    assert "--price error=X" in text and "--price label=X" in text
    assert "cheapest option that is worth it is to label 50 texts a quarter" in text

    text = said(study({"currency": "EUR", "label": 0.6}))
    assert "label=X" not in text and "updates, compute and carbon has no price" in text


def test_keeping_for_the_sake_of_costs_says_what_volume_it_assumes():
    text = said(study(PRICES | {"error": 0.2}, volume_assumed=True))
    assert (
        text.startswith("No update is worth it at these prices and 10,000 predictions a")
        and "nets −210 EUR" in text
    )
    assert "assumes only 10,000 predictions" in text and "--volume N" in text
    assert "more than the advice" not in text


def test_a_priced_saving_is_a_higher_net_at_a_lower_score():
    text = said(study(PRICES, reason="saving", current="fresh-labels:all"))
    assert "scores lower than labelling all" in text and "What you do now nets 300 EUR." in text
    assert "loses under" not in text


def test_a_model_that_was_never_trained_here_is_followed_from_its_first_period():
    text = said(study(learner="as-is", options=SWITCHES, drift={"keep_before": None}))
    assert 'your model "ours", run as it is' in text and "stand-in" not in text
    assert "66.0 in 2020-Q4 and 52.0 in 2022-Q3" in text
    assert 'A plain linear model, with no new labels, beats "ours".' in text
    assert "labels up to 2020-Q2: if yours learnt from older" in text
    assert 'beats "ours" by +5.0 points' in said(study(PRICES, "logged", SWITCHES))
    assert "beats" not in said(study(PRICES, "logged", {"switch:linear": (0.5, 0, 1)}))


@pytest.mark.parametrize("learner", ["linear", "finetune"])
def test_a_task_that_was_not_learnt_gets_no_advice(learner):
    text = said(study(PRICES, learner, learnt=False))
    assert text.startswith("The task was not learnt") and "20.0" in text
    assert ("epochs" in text) == (learner == "finetune")
    assert "Label 200" not in text and "nets" not in text


def test_nothing_is_advised_while_jobs_are_missing():
    text = said(study(PRICES, reason="missing", changed=Change(was="keep", why="it is new")))
    assert not any(word in text for word in ("Label", "worth it", "nets", "last run"))


def test_earlier_advice_may_name_a_model_that_is_gone():
    changed = Change(was="switch:a+b", why="it is no longer weighed")
    assert "advice was switch:a+b; it is no" in said(study(changed=changed))


@pytest.mark.parametrize("unknown", ["estimate", "error"])
def test_no_estimate_is_given_without_its_error(unknown):
    text = said(study(drift=outlook(**{unknown: None})))
    assert "350 random labels would tell" in text and "61%" not in text


def test_a_sample_and_a_change_of_advice_are_told():
    changed = Change(was="keep", why="2022-Q3 is new")
    text = said(study(task={"rows_per_period": 5000}, changed=changed))
    assert "The last run's advice was to keep the model as it is; 2022-Q3 is new." in text
    assert "a sample of at most 5,000 rows a quarter" in text


def test_the_table_gives_money_and_folds_what_is_beaten():
    lines = [line.split() for line in printed(replayed.priced()).splitlines()]
    assert [BEST, "+4.5", "1,600", "4", "300", "600", "500", "to", "700"] in lines
    assert not any(line[:2] == ["fresh-labels:all+window:2", "−2.0"] for line in lines)


def test_the_table_says_why_the_first_later_period_is_not_judged():
    def note(**changes):
        return " ".join(printed(study(**changes)).split())

    assert "The verdicts leave out 2020-Q3: a first retraining comes only at its end." in note()
    assert "leave out" not in note(task={"train_until": "2020-Q3"})
    assert "leave out" not in note(learner="as-is", options={"switch:linear": (5, 0, 1)})


def test_prices_are_repeated_as_given():
    text = said(study(PRICES | {"label": 0.0125, "update": 412.5}))
    assert "0.0125 EUR a label and 412.5 EUR an update" in text


def test_a_long_name_breaks_only_before_a_plus():
    text = printed(study(PRICES | {"error": 2000.0}, "logged", SWITCHES))
    rows = text[text.index("Worth it:") :].splitlines()
    assert [row.split()[0] for row in rows[1:4]] == [
        "switch:linear",
        "+fresh-labels:200",
        "+every:4",
    ]
    assert max(map(len, rows)) <= 80 and "…" not in text


def test_the_summary_is_the_answer_and_a_table_in_which_names_stay_text():
    text = markdown(replayed.priced())
    assert "**Label 200 texts a quarter, and retrain twice a year.**" in text
    assert "| fresh-labels:200 | +5.0 | 1,600 | 8 | 500 | 500 | 400 to 600 | worth it |" in text
    text = markdown(made_up.hostile().model_copy(update={"name": "@all\n# fixes #12"}))
    assert not any(raw in text for raw in ("<script", "[bold]", "\x1b", "@all", "#12", "\n# "))


@pytest.mark.parametrize("folder", ["schema1", "every-option"])
def test_old_results_still_get_an_answer(folder):
    path = Path(__file__).parents[1] / "fixtures" / folder / "results.json"
    findings = Findings.model_validate_json(path.read_bytes())
    assert "Left alone, it scored" in said(findings)
    assert "None" not in printed(findings) + markdown(findings)


def test_an_open_gain_above_zero_is_given_with_its_bar():
    found = study(options={"fresh-labels:200": (2, 1600, 8)}, recommended="keep", reason="evidence")
    assert "whole interval must be above 1 point" in said(found)
