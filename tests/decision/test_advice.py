"""The advice on histories whose truth is known, with the cheap learner."""

import json
import random

import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from worlds import FILLERS, findings, linear, planned, rows, write_toml

import worthit
from worthit.replay.classifiers import with_repeats
from worthit.report.answer.orders import steps
from worthit.report.answer.paragraphs import answer
from worthit.report.lookup import Lookup

pytestmark = pytest.mark.usefixtures("no_figures")
YEARS = range(2012, 2021)
SWAP = {"sport": "money", "money": "sport"}
PRICES = {"error": 1, "label": 0.05, "update": 100}  # a point is worth 100 a year
WINDOW = "fresh-labels:all+window:2"


def steady(count=300, years=YEARS, **changes):
    """`changes` apply from the year `since`."""
    since = changes.pop("since", 0)
    made = [rows(y, count, noise=0.15, **(changes if y >= since else {})) for y in years]
    return pd.concat(made, ignore_index=True)


def fashions(new_words=lambda year: year, years=YEARS, count=240):
    """Half of the texts hold a cue that changes as `new_words` does, and the rest a lasting one."""
    made = []
    for year in years:
        rng = random.Random(year)
        for _ in range(count):
            label = rng.choice("abc")
            age = new_words(year) if rng.random() < 0.5 else "always"
            cue = "".join(random.Random(f"{label}{age}").choices("bcdfghjklmnpqrstvwxz", k=7))
            made.append((f"{year}-06-01", " ".join([cue, *rng.choices(FILLERS, k=6)]), label))
    return pd.DataFrame(made, columns=["date", "text", "label"])


DRIFTING = fashions(lambda year: year // 3)


def many_cues():
    """More labels always help, and old ones are as good as new."""
    rng = random.Random(0)
    cues = {"".join(rng.choices("abcdefghijklmnop", k=7)): f"class {n % 3}" for n in range(1200)}
    made = [
        (f"{year}-05-05", f"{cue} {year}{n}", cues[cue])
        for year in YEARS
        for n, cue in enumerate(rng.choices(list(cues), k=240))
    ]
    return pd.DataFrame(made, columns=["date", "text", "label"])


SLOW = many_cues()


def study(data, *options, last=None, prices=PRICES, volume=10_000, current=None, **more):
    decision = {"predictions_per_period": volume, "current": current}
    advice = {"last_trained": last, **more.pop("advice", {})}
    keys = linear(data, *options, task={"train_until": 2014}, decision=decision, **more)
    return keys | {"seeds": 1, "scope": "advice", "advice": advice, "prices": prices}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("advice")


@pytest.fixture
def advised(folder):
    def ask(*arguments, **keys):
        found, _ = findings(folder, study(*arguments, **keys))
        ask.found, ask.text = found, " ".join(answer(found))
        return found.decisions[0].advice

    return ask


def test_a_needless_routine_is_cut(advised):
    advice = advised(steady(), current="fresh-labels:200", last=2020)
    assert (advice.labels, advice.every, advice.next_update) == (0, None, None)
    assert (advice.against, advice.bought, advice.updates) == ("current", -600, -3)
    assert advice.cost == pytest.approx(-(600 * 0.05 + 3 * 100) / 4) and advice.net > 0
    assert advised.text.startswith("Stop labelling and retraining") and advice.cause is None
    assert f"label {advice.check.labels} random texts of 2021" in advised.text


def test_a_collapse_in_the_last_period_brings_retrain_now(advised):
    advice = advised(fashions(lambda year: year == 2020), last=2019)
    assert (advice.retrain_now, advice.next_update, advice.stale_before) == (True, "2020", "2020")
    lost = 100 - advice.fared.score  # and a model that knows the new cues loses nothing
    assert lost > 20 and 0.7 * lost < advice.gain <= lost
    assert f"The stand-in was right on {advice.fared.score:.0f}% of texts in 2020" in advised.text
    assert "every year. That takes your past labels as free." in advised.text
    assert not advised(fashions(lambda year: year == 2020), last=2020).retrain_now


@pytest.mark.parametrize("last", [2016, 2019, 2020])
def test_a_sudden_fall_is_named_with_the_score_before_it(advised, last):
    advice = advised(steady(since=2020, rename=SWAP), last=last)
    before, after = advice.fall.before.score, advice.fall.after.score
    assert before > 80 and 25 < after < 45  # two labels in three have changed places
    said = f"in 2020: it was right on {after:.0f}% of texts, against {before:.0f}% in 2019."
    assert f"The stand-in got suddenly worse {said}" in advised.text


def test_a_fall_that_no_update_mends_is_checked_in_the_next_period(advised):
    keys = {"last": 2019, "volume": 10, "advice": {"horizon": 8}}
    advice = advised(steady(), **keys)
    assert (advice.fall, advice.check.period) == (None, "2022")
    assert "To notice a decline" in advised.text and "suddenly" not in advised.text
    noisy = pd.concat([steady(years=YEARS[:-1]), rows(2020, 300, noise=0.6)], ignore_index=True)
    advice = advised(noisy, **keys)
    assert (advice.fall.after.period, advice.check.period) == ("2020", "2021")
    assert "To see whether the fall lasts, label" in advised.text


@pytest.mark.parametrize(("since", "options"), [(2018, [WINDOW]), (2020, [])])
def test_phrases_that_moved_to_another_label_bring_a_plan_that_forgets(advised, since, options):
    data = steady(since=since, rename=SWAP)
    advice = advised(data, *options, last=since - 1)
    assert advice.retrain_now and "window" in advice.train_with and advice.gain > 30
    assert "training on the last" in advised.text
    # Once that model is in service, the same update is not advised again.
    done = advised(data, *options, last=2020, advice={"trained_with": advice.train_with})
    assert not done.retrain_now


def logged(data, wrong):
    """Production's answers, which are wrong on so many rows in ten."""
    bad = data.index % 10 < data.date.str[:4].astype(int).map(wrong)
    other = data.label.map({"sport": "money", "money": "health", "health": "sport"})
    models = [{"name": "ours", "predictions": "said"}, {"name": "linear", "learner": "linear"}]
    return data.assign(said=data.label.mask(bad, other)), models


def test_a_logged_model_that_was_mended_is_not_replaced(advised):
    data, models = logged(steady(), lambda year: 1 if year == 2020 else 4)
    advice = advised(data, models=models)
    assert (advice.model, advice.unchanged, advice.ages) == ("ours", True, False)
    assert "left alone" not in advised.text.lower() and not advice.assumed


def test_a_change_of_model_starts_from_all_labels_and_its_gain_stands_apart(advised):
    data, models = logged(steady(), lambda year: 4)
    advice = advised(data, models=models)
    assert (advice.model, advice.retrain_now) == ("linear", True)
    assert advice.train_with == "switch:linear+fresh-labels:all"
    assert advice.model_gain == pytest.approx(30, abs=4) == advice.gain


def test_a_constant_answer_is_a_model_where_errors_are_priced(advised, folder, cli):
    from sklearn.dummy import DummyClassifier

    data = pd.concat([rows(y, 200, shares=(8, 1, 1), noise=1) for y in YEARS])
    models = [{"name": "dice", "estimator": DummyClassifier(strategy="uniform", random_state=0)}]
    advice = advised(data, models=models, last=2020)
    assert (advice.model, advice.train_with) == ("always:sport", None)
    assert advice.gain == pytest.approx(80 - 33, abs=6) and 'always "sport"' in advised.text
    assert advised(data, models=models, prices={"point": 1}, last=2020).model == "dice"


def test_a_stale_model_is_promised_more_and_the_sum_adds_up(advised):
    fresh, stale = (advised(DRIFTING, last=last, advice={"horizon": 6}) for last in (2020, 2015))
    assert stale.retrain_now and not fresh.retrain_now and stale.gain > fresh.gain + 5
    assert stale.cost == pytest.approx((stale.bought * 0.05 + stale.updates * 100) / 6)
    assert stale.net == pytest.approx(stale.gain * 100 - stale.cost) and stale.kg > 0
    assert stale.net_low == pytest.approx(stale.low * 100 - stale.cost)
    assert stale.low < stale.gain < stale.high and stale.curve.half_life < 3
    assert stale.record.advice < stale.record.never and stale.cause != "labels"


def test_a_changed_price_or_horizon_trains_nothing_and_the_map_is_the_advice(advised):
    prices = advised(DRIFTING, last=2015).price_map
    for row, column in [(0, 0), (7, 1), (3, 7), (7, 7)]:
        other = PRICES | {"update": prices.update[row], "label": prices.label[column]}
        advice, cell = (
            advised(DRIFTING, last=2015, prices=other),
            prices.plans[prices.cells[row][column]],
        )
        assert advised.found.jobs.ran == 0 and dict(cell).items() <= dict(advice).items()
    assert len(prices.plans) > 2
    advised(DRIFTING, last=2015, prices={}, advice={"horizon": 9})
    assert advised.found.jobs.ran == 0


def test_a_missing_figure_opens_the_answer_with_its_break_even(advised):
    advice = advised(DRIFTING, last=2015, volume=None, prices=PRICES | {"update": 1000})
    volume = advice.break_even["volume"]
    assert advice.depends_on == ["volume"] and advised.text.startswith("Retraining pays above")
    for factor in (0.98, 1.02):
        near = {"volume": round(volume * factor), "prices": PRICES | {"update": 1000}}
        assert advised(DRIFTING, last=2015, **near).unchanged == (factor < 1)
    free = advised(DRIFTING, last=2015, prices={"error": 1})
    assert free.depends_on == ["label", "update"] and "With free labels and updates" in advised.text
    dear = {"error": 1, "update": 1.02 * free.break_even["update"]}
    assert advised(DRIFTING, last=2015, prices=dear).unchanged


def test_an_assumed_age_opens_the_answer_with_what_to_check(advised):
    before = advised(DRIFTING).stale_before
    assert advised.text.startswith(f"Retrain now if your model last learnt before {before}.")
    assert advised(DRIFTING, last=int(before) - 1).retrain_now
    assert not advised(DRIFTING, last=before).retrain_now


def test_the_horizon_starts_after_periods_that_have_no_labels(advised):
    waiting = fashions(years=[2021, 2022]).assign(label=None)
    advice = advised(pd.concat([DRIFTING, waiting]), last=2015)
    assert (advice.forecast[0].period, advice.next_update) == ("2023", "2020")
    assert advised(pd.concat([DRIFTING, waiting[:240]]), last=2015).forecast[0].period == "2021"


def test_a_change_in_repeated_texts_is_seen_and_priced_on_all_traffic(advised):
    """Nine rows in ten repeat 30 texts, a third of which change their label in 2019."""
    canned = rows(1999, 30).drop(columns="date")
    moved = canned.assign(label=canned.label.mask(canned.index < 10, "other"))
    repeats = [(moved if y >= 2019 else canned).assign(date=f"{y}-03-03") for y in YEARS] * 9
    advice = advised(pd.concat([steady(30), *repeats]), "fresh-labels:all", WINDOW, last=2018)
    [decision], [drift] = advised.found.decisions, advised.found.drift
    assert advice.retrain_now and 20 < advice.gain < 36 and decision.test_labels == 5 * 300
    assert drift.repeats and drift.keep_before == pytest.approx(
        decision.options[0].by_period[0].score, abs=4
    )


def test_a_small_period_weighs_little_and_is_quoted_only_if_clearly_worse(advised):
    ragged = pd.concat([steady(years=YEARS[:-1]), rows(2020, 31, noise=0.2)])
    advice = advised(ragged, "fresh-labels:all", last=2016)
    keep = advised.found.decisions[0].options[0]
    scores = [period.score for period in keep.by_period[1:]]
    assert keep.score == pytest.approx((sum(scores[:-1]) + scores[-1] * 31 / 150) / (4 + 31 / 150))
    assert (advice.fared.period, advice.fared.low) == ("2019", None)
    broken = pd.concat([steady(years=YEARS[:-1]), rows(2020, 31, rename=SWAP)])
    fared = advised(broken, last=2016).fared
    assert fared.period == "2020" and fared.low < fared.score < fared.high < 70


def test_more_labels_are_told_from_newer_ones(advised):
    advice = advised(SLOW)
    assert advice.cause == "labels" and advice.curve.doubling > 5
    assert (advice.curve.half_life or 99) > 8


def test_a_routine_is_not_changed_for_the_same_one_a_period_sooner(advised):
    """That would buy a period's labels fewer within the horizon, but only by putting them off."""
    prices = {"error": 1, "label": 0.5, "update": 200}
    advice = advised(SLOW, last=2019, prices=prices, current="fresh-labels:all+every:2")
    assert (advice.ground, advice.next_update) == ("steady", "2021")


def test_the_words_account_for_all_the_work_and_name_the_next_update(advised):
    advice = advised(DRIFTING, last=2015, advice={"horizon": 6})
    unread = 6 * advice.labels - advice.bought
    assert f"takes {advice.bought:,} labels, {advice.updates:.0f} updates" in advised.text
    assert unread and f"The sum leaves out {unread} labels" in advised.text
    assert f"due at the end of {2020 + advice.every}." in advised.text
    costs = {"label": 0.05, "update": 100}
    advice = advised(DRIFTING, last=2015, prices=costs)
    assert advice.net is None and f"It costs {4 * advice.cost:,.0f}." in advised.text
    advised(DRIFTING, last=2015, prices={"error": 1}, volume=None)
    assert advised.text.startswith("At 240 predictions a year, retraining pays if")


def test_a_model_is_not_said_to_match_a_fresh_fit_that_is_itself(advised):
    assert advised(DRIFTING, last=2019).lead is None and "Of late" not in advised.text
    assert advised(DRIFTING, last=2015).lead > 5


def test_a_term_that_the_plan_drops_is_named(advised):
    advice = advised(SLOW, last=2020, current="fresh-labels:20+window:1")
    assert "window" not in advice.train_with and "all your labels, however old" in advised.text
    assert "What you do now is to label 20 texts a year" in advised.text


def test_a_routine_that_goes_on_is_worded_as_it_is(advised):
    advice = advised(SLOW, last=2015)

    def said(option, labels=150):
        routine = advice.model_copy(update={"option": option, "every": 4, "labels": labels})
        return " ".join(filter(None, steps(routine, "linear", Lookup(advised.found)))).lower()

    assert "200 texts a year, but only in the year before" in said("fresh-labels:200+window:1")
    assert "but only in" not in said("fresh-labels:200+window:4")
    assert "3 points" in said("fresh-labels:200+when:3")
    assert "label about 1,200 texts" in said("fresh-labels:all", 1229)


class Choosy(MultinomialNB):
    """Refuses few rows, as an estimator that cross-validates does."""

    def fit(self, rows, labels):
        if len(labels) < 150:
            raise ValueError("too few")
        return super().fit(rows, labels)


def test_an_estimator_that_refuses_part_of_a_period_still_gets_advice(advised):
    models = [{"name": "ours", "estimator": make_pipeline(CountVectorizer(), Choosy())}]
    for prices in (PRICES, {}):
        assert advised(DRIFTING, models=models, last=2015, prices=prices).retrain_now
        assert advised.found.jobs.failed and "This may change" in advised.text


def test_too_short_a_history_is_told_what_it_needs(advised):
    assert advised(steady(years=range(2014, 2017))) is None
    assert "it takes 4 years" in advised.text and "1 more labelled year" in advised.text


def test_a_model_from_before_the_file_is_allowed_and_one_from_after_it_is_not(advised):
    assert advised(DRIFTING, last=2005).retrain_now and "before your file" in advised.text
    for bad, remedy in [
        ({"last": 2031}, "--last-trained"),
        ({"advice": {"horizon": 500}}, "1 to 20"),
    ]:
        with pytest.raises(worthit.InputError, match=remedy):
            advised(DRIFTING, **bad)


def test_a_warning_keeps_a_long_name_of_its_task(cli, tmp_path):
    column = "Reason for the call"
    twice = pd.concat([DRIFTING, DRIFTING[:1].assign(label="other")])
    twice.rename(columns={"label": column}).to_csv(file := tmp_path / "calls.csv", index=False)
    flags = "--label", column, "--model", "none", "--out", tmp_path / "answer", "--json"
    warnings = cli("ask", file, *flags).json["warnings"]
    assert any(each.startswith(f"Task '{column}': 1 text(s) stand") for each in warnings)


def test_export_pick_and_fail_on_follow_the_advice(cli, tmp_path):
    pd.concat([DRIFTING, fashions(years=[2021]).assign(label=None)]).to_csv(
        tmp_path / "d.csv", index=False
    )
    keys = study("d.csv", last=2015, prices=PRICES | {"label": 0.5})
    del keys["decision"]["current"]
    path = write_toml(tmp_path / "study.toml", keys)
    ran = cli("run", path, "--fail-on", "retrain", "--json")
    advice = json.loads(ran.out)["decisions"][0]["advice"]
    assert ran.code == 4 and 0 < advice["labels"] <= 240
    assert cli("pick", path, "--out", tmp_path / "p.csv", "--json").json["rows"] == advice["labels"]
    lead = f"{advice['lead']:+.1f} points"
    said = " ".join(cli("export", path, "--out", tmp_path / "m").out.split())
    assert lead in said and f"--current {advice['option']}" in said
    assert "for the advised plan" in said and "Your own model was not measured" in said
    card = (tmp_path / "m/README.md").read_text()
    assert "do not set its figures beside these" in card
    assert lead in card and f"Training rows: {len(DRIFTING):,}" in card and "No update" not in card
    write_toml(path, keys | {"advice": {"last_trained": 2020}})
    assert cli("run", path, "--fail-on", "retrain").code == 0
    assert cli("run", path, "--fail-on", "update").code == 4
    assert "No update was due" in cli("export", path, "--out", tmp_path / "m2").out


def tuned(world_model, years, **keys):
    models = [{"name": "tiny", "source": str(world_model)}, {"name": "linear", "learner": "linear"}]
    recipe = {"epochs": 2, "learning_rate": 1e-2, "precision": "fp32"}
    data = steady(60, range(2012, 2012 + years))
    return study(data, models=models, finetune=recipe, **keys) | {"seeds": "auto"}


def fine_tunings(plan):
    return sum(title.startswith("fine-tune") for title in plan.graph.titles.values())


def test_a_fine_tuned_model_takes_a_few_fits_however_long_the_history(world_model, tmp_path):
    for years in (9, 40):
        keys = tuned(world_model, years, last=2015, current="fresh-labels:200+every:2")
        plan = planned(tmp_path, keys)
        assert 6 <= fine_tunings(plan) <= 9
        most = with_repeats(with_repeats(with_repeats(plan, ["topic"]), ["topic"]), ["topic"])
        assert fine_tunings(most) == fine_tunings(plan) + 4


def test_a_fine_tuned_model_gets_a_range_and_more_seeds_only_while_open(world_model, tmp_path):
    def asked(update):
        keys = tuned(world_model, 8, last=2013, prices=PRICES | {"update": update})
        found, _ = findings(tmp_path, keys)
        return found.decisions[0].advice, found.jobs.ran + found.jobs.reused

    (advice, few), (never, same) = asked(0), asked(1e6)
    assert advice.low < advice.gain and never.net_low == 0 and advice.kwh and few == same
    at_the_edge = advice.first_gain or advice.gain
    assert asked(4 * 100 * at_the_edge)[1] > few
