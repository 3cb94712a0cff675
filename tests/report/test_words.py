import io
import subprocess
import sys

import pytest
from report import made_up
from report.made_up import HOSTILE, decision, option
from rich.console import Console

from worthit.report import units
from worthit.report.answer.money import net_interval
from worthit.report.answer.option_table import option_table
from worthit.report.answer.paragraphs import answer
from worthit.report.answer.terminal import summary
from worthit.report.lookup import Lookup
from worthit.report.page.document import page
from worthit.report.page.notebook import snippet
from worthit.report.paper import questions
from worthit.scores import results
from worthit.scores.gains import gain_row
from worthit.stats.gain import Estimate
from worthit.study.units import distance, duration, energy, mass

KEEP = option("keep", 0, 0)
FRESH = option("fresh-labels:200", 9.4, 2.6, 1.4e-3, 600)
USELESS = option("continuous:dct", 0.2, 0.5, 3.6e-3)
UNSURE = option("recalibrate", 1.6, 1.5, 2e-6)


def said(*decisions, **changes):
    return answer(made_up.dated().model_copy(update={"decisions": list(decisions), **changes}))


def printed(findings):
    console = Console(width=80, file=io.StringIO())
    console.print(summary(findings))
    return console.file.getvalue()


@pytest.mark.parametrize(
    ("form", "value", "text"),
    [
        (mass, None, "unknown"),
        (mass, 0, "0 g"),
        (mass, 80.367, "80.4 kg"),
        (mass, 0.43, "430 g"),
        (mass, 0.99996, "1 kg"),
        (mass, 2.5e-6, "2.5 mg"),
        (mass, 3e-11, "0.03 µg"),
        (mass, -0.07, "−70 g"),
        (mass, 1200, "1.2 t"),
        (energy, 0.0255, "25.5 Wh"),
        (energy, 40.32, "40.3 kWh"),
        (duration, 0.42, "0.4 s"),
        (duration, 59.7, "1 min"),
        (duration, 263, "4 min 23 s"),
        (duration, 3599.9, "1 h"),
        (duration, 134.4 * 3600, "5 days 14 h"),
        (distance, 744.8, "745 km"),
        (units.span, ["2000s", "2010s", "2020s"], "the 2000s to the 2020s"),
        (units.signed, -0.01, "0.0"),
    ],
)
def test_quantities_get_a_sensible_unit(form, value, text):
    assert form(value) == text


def test_a_mixture_of_methods_is_not_passed_off_as_measured():
    assert units.carbon(1, ["measured"]) == "1 kg CO₂e (measured)"
    assert units.carbon(1, ["modelled", "measured"]) == "1 kg CO₂e (part measured, part modelled)"


def test_a_study_with_a_chain_gives_carbon_and_says_how_the_chain_did():
    text = " ".join(said(decision([KEEP, FRESH, USELESS], FRESH.name, "gain")))
    assert text.startswith("Yes") and "Label 200 texts a year, and retrain every year." in text
    assert "+9.4 points of macro-F1 (95% interval +6.8 to +12.0)" in text
    assert "600 new labels and 1.4 g CO₂e (modelled)" in text
    assert "(continuous:dct) is not worth it" in text


def test_an_interval_is_shown_only_as_far_as_it_is_possible():
    assert units.interval(results.Gain(**made_up.gain(-4.3, 220))) == "−100.0 to +100.0"
    assert units.interval(results.Gain(**made_up.gain(60, 50))) == "+10.0 to +100.0"
    assert units.possible(made_up.score("a", "b", 40, sd=500)) == (0, 100)


def test_an_interval_that_too_few_seeds_make_useless_is_not_given_in_figures():
    def row(gain, seed_variance, example_variance):
        return gain_row(Estimate(gain, seed_variance, 1, example_variance, seeds=2))

    # With two seeds, t is 12.7: a standard error of 4 points gives 51 to either side.
    useless = row(3, 16, 1)
    assert not any(r.few_seeds for r in (row(3, 1, 1), row(60, 16, 1), row(3, 0.01, 400)))
    assert units.change(useless) == "+3.0 points (too few seeds for a useful interval)"
    assert units.score_interval(made_up.score("a", "b", 40, sd=500)) == "too few seeds"

    priced = {"cost": 1.0, "net": 2.0, "net_low": -48.0, "net_high": 53.0}
    wide = UNSURE.model_copy(update=useless.model_dump())
    assert net_interval(wide.model_copy(update=priced)) == "too few seeds"
    found = made_up.dated().model_copy(update={"decisions": [decision([KEEP, wide])]})
    table = " ".join(cell.text for cell in option_table(Lookup(found)).groups[0][1])
    for shown in printed(found), table, page(Lookup(found), [], []):
        assert "too few seeds" in shown and units.signed(useless.high) not in shown


@pytest.mark.parametrize("missing", [[], ["a job"]])
@pytest.mark.parametrize("others", [[], [decision([KEEP, USELESS], task="other")]])
def test_an_answer_about_a_model_that_only_guesses_says_so(missing, others):
    doubtful = decision([KEEP, UNSURE], reason="evidence", unlearnt=True)
    text = " ".join(said(doubtful, *others, missing=missing))
    assert ("Do not rely on this for topic:" if others else "Do not rely on this:") in text
    assert "more epochs" in text and ("This may change" in text) == bool(missing)


def test_a_finding_is_told_from_a_lack_of_evidence():
    lead, _, figures, *_ = said(decision([KEEP, USELESS]))
    assert lead == "No update is worth it: keep the model as it is."
    assert "+0.20 points" in figures and "at least 1 point." in figures

    lead, _, figures, *rest = said(decision([KEEP, USELESS, UNSURE], reason="evidence"))
    assert "too little evidence" in lead and "recalibrate" in figures
    assert "12 seeds (repeats of the training) would settle it." in rest


@pytest.mark.parametrize(
    ("settle", "doubt", "remedy"),
    [
        (None, "rows", "score_on"),
        (None, "rows", "only 1,200 scored texts"),
        (None, "seeds", "may not settle it"),
    ],
)
def test_seeds_are_promised_only_where_they_surely_do(settle, doubt, remedy):
    unsure = UNSURE.model_copy(update={"settle": settle, "doubt": doubt})
    text = " ".join(said(decision([KEEP, unsure], reason="evidence")))
    assert remedy in text and "would settle" not in text


def test_a_loss_is_not_called_promising():
    sentences = said(decision([KEEP, option("recalibrate", -35.5, 40)], reason="evidence"))
    assert "−35.5" in " ".join(sentences) and "promising" not in " ".join(sentences)


def test_one_seed_gets_no_verdict():
    note = "One seed gives no verdict."
    lone = UNSURE.model_copy(update={"low": None, "high": None, "settle": None, "note": note})
    sentences = said(decision([KEEP, lone], reason="evidence"))
    assert "(no interval)" in sentences[2] and note in sentences

    rising = made_up.dated()
    scores = [row.model_copy(update={"seeds": {"1": row.mean}}) for row in rising.scores]
    reply = questions.over_time(Lookup(rising.model_copy(update={"scores": scores})))
    assert reply.short == "Too few seeds to tell."


def test_an_undated_answer_also_says_how_continuous_training_did():
    advice, figures, chain = answer(made_up.imported())
    assert "switching to social-large" in advice and "against the model plain-base" in figures
    assert "−0.07 points a quarter" in chain and "80.4 kg CO₂e (declared)" in chain


@pytest.mark.parametrize(
    ("recommended", "reason", "expected"),
    [
        (FRESH.name, "gain", "clearly beats continuous training"),
        ("keep", "saving", "keeping the model as it is loses under 1 point against continuous"),
        (USELESS.name, "finding", "No other option is better or safely cheaper: carry on with"),
        (USELESS.name, "evidence", "too little evidence for a change, so carry on with"),
    ],
)
def test_whoever_updates_already_is_advised_against_that(recommended, reason, expected):
    sentences = said(decision([KEEP, FRESH, USELESS], recommended, reason, current=USELESS.name))
    assert expected in sentences[0] and "CO₂e" in " ".join(sentences)


def test_too_little_history_names_the_remedy():
    sentences = said(decision([KEEP], reason="history", periods=[]))
    assert "More history" in sentences[0] and "train_until" in sentences[-1]


def test_missing_jobs_give_no_answer_or_a_rough_one():
    empty = made_up.empty()
    assert answer(empty)[0] == "There is no answer yet, with 63 jobs still to run and 1 job failed."
    partial = said(decision([KEEP, FRESH], FRESH.name, "gain"), jobs=empty.jobs, missing=["a job"])
    assert partial[0].startswith("Yes") and partial[1].startswith("This may change")


def test_several_decisions_get_a_sentence_each():
    sentences = said(
        decision([KEEP, FRESH], FRESH.name, "gain"), decision([KEEP, USELESS], task="hate")
    )
    assert sentences[0] == "An update is worth it in 1 of 2 cases."
    assert sentences[1].startswith("For topic, label 200 texts a year, and retrain every year (")
    assert sentences[2].startswith("For hate, no update is worth it; continuous:dct scored +0.20")


def test_studies_with_nothing_to_decide_still_say_what_they_found():
    assert answer(made_up.single())[0] == "On emotion, small has a macro-F1 of 61.2."
    perplexity, limit = answer(made_up.chains_only())
    assert "cut perplexity" in perplexity and "26%" in perplexity and "labelled task" in limit


def test_the_three_questions_are_answered_from_the_numbers():
    lookup = Lookup(made_up.imported())
    over_time = questions.over_time(lookup)
    assert over_time.short == "No clear sign of it."
    assert "−0.07 points a quarter" in over_time.paragraphs[0]
    assert "unavailable" in over_time.paragraphs[1]
    against_static = questions.against_static(lookup)
    assert against_static.short == "No."
    assert "none is clearly better, 10 are clearly worse" in against_static.paragraphs[0]
    (cost,) = questions.at_what_cost(lookup).paragraphs
    assert "80.4 kg CO₂e (declared)" in cost and "745 km" in cost and "187 times" in cost
    assert questions.over_time(Lookup(made_up.dated())).short == "Yes."
    assert questions.over_time(Lookup(made_up.empty())).short == "Unavailable."


@pytest.mark.parametrize("build", made_up.ALL)
def test_the_summary_fits_the_terminal_and_repeats_the_answer(build):
    findings = build()
    text = printed(findings)
    assert len(" ".join(answer(findings)).split()) < 300
    assert "".join(answer(findings)[0].split()) in "".join(text.split())
    assert max(map(len, text.splitlines())) <= 80
    assert "…" not in text and "None" not in text


def test_long_options_stay_whole():
    text = printed(made_up.dated())
    assert "continuous:dct+fresh-labels:200 " in text and "the world average" in text


def test_names_are_not_markup():
    text = printed(made_up.hostile())
    assert "[bold]" in text and "\x1b" not in text
    assert "<script>" in HOSTILE and "<script>" not in snippet(made_up.hostile())


def test_words_and_the_summary_do_not_load_the_plotting_library():
    modules = "worthit.report.answer.terminal, worthit.report.page.notebook"
    code = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
