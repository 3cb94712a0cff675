"""Prices for each label's errors, and a person who handles the doubtful rows."""

import json

import numpy as np
import pytest
from months import QUEUES, read, study_of, tickets
from sklearn.linear_model import LogisticRegression

import worthit
from worthit.report.lookup import Lookup
from worthit.report.page.document import page
from worthit.stats.stakes import Calibration

pytestmark = pytest.mark.usefixtures("no_figures")
OPTION, VOLUME = "fresh-labels:all", 1000
PRICES = {"error": 2, "errors": {"Login": 12}, "review": 1, "currency": "EUR"}
_, DATA = tickets(labelled=6, waiting=0, count=200)
RANDOM = np.random.default_rng(0)
DATA["queue"] = DATA.queue.mask(RANDOM.random(len(DATA)) < 0.1, RANDOM.choice(QUEUES, len(DATA)))
LOGGED = DATA.assign(sure=RANDOM.uniform(0.4, 1, len(DATA)).round(3))
LOGGED["said"] = DATA.queue.where(RANDOM.random(len(DATA)) < LOGGED.sure, "billing")


def run(folder, data=DATA, prices=PRICES, **more):
    decision = {"predictions_per_period": VOLUME}
    return worthit.run(study_of(folder, data, [OPTION], decision=decision, prices=prices, **more))


def losses(rows):
    price = np.where(rows.gold == "login", 12, 2)
    return rows.assign(loss=np.where(rows.review, 1, price * (rows.gold != rows.predicted)))


def test_benefit_is_a_sum_by_hand_and_a_new_price_trains_nothing(tmp_path):
    plain = run(tmp_path, prices={"error": 2})
    unhelped = run(tmp_path, prices=PRICES | {"review": 99})
    for results in (unhelped, run(tmp_path)):
        options = results.decisions.set_index("name")
        rows = losses(results.predictions)
        rows = rows[rows.period.isin(options.periods["keep"])]
        means = rows.groupby("model")[["loss", "review"]].mean()
        own = options.loc[OPTION]
        assert own.benefit == pytest.approx(VOLUME * (means.loss["keep"] - means.loss[OPTION]))
        assert list(options.automated) == pytest.approx(list(1 - means.review[["keep", OPTION]]))
        by_row = rows.pivot(index="row", columns="model", values="loss")
        spread = VOLUME * (by_row["keep"] - by_row[OPTION]).sem()
        assert own.net_high - own.net_low == pytest.approx(2 * 1.96 * spread, rel=0.12)
        assert results.jobs["ran"] == 0
    assert 0 < means.review[OPTION] < means.review["keep"] < 1
    dear = [(each.predictions.predicted == "login").mean() for each in (plain, unhelped)]
    assert dear[0] + 0.03 < dear[1]
    keep = options.loc["keep"]
    errors = np.where(rows.gold == "login", 12, 2) * (rows.gold != rows.predicted)
    assert keep.loss_by_share[::20] == pytest.approx([1, errors[rows.model == "keep"].mean()])
    assert "by the share that is automated" in page(Lookup(results._findings), [], [])
    assert "was right on" in plain._repr_html_() and "on 100 texts" in results._repr_html_()


def test_the_rule_of_a_period_reads_none_of_its_labels(tmp_path):
    other = DATA.assign(queue=DATA.queue.mask(DATA.opened > "2020-06", "billing"))
    ours, theirs = (
        run(tmp_path, data).predictions.query("period == '2020-06' and model != 'linear'")
        for data in (DATA, other)
    )
    columns = ["model", "row", "predicted", "confidence", "review"]
    assert ours[columns].values.tolist() == theirs[columns].values.tolist()


def test_a_model_that_was_too_sure_in_earlier_periods_is_trusted_less(tmp_path):
    data, model = (
        LOGGED.assign(sure=LOGGED.sure**0.1),
        {"predictions": "said", "confidence": "sure"},
    )
    keys = {"models": [{"name": "ours", **model}], "prices": PRICES}
    said = worthit.run(study_of(tmp_path, data, ["keep"], **keys)).predictions
    first, last = (said.query(f"model == 'keep' and period == '2020-0{n}'") for n in (3, 6))
    assert list(first.confidence) == pytest.approx(list(data.sure[first.row]))
    right = (last.gold == last.predicted).mean()
    assert last.confidence.mean() == pytest.approx(right, abs=0.05) and right < 0.9


def test_calibration_is_a_logistic_regression_on_the_logit():
    confidence = RANDOM.uniform(0.05, 0.999, 20_000)
    right = RANDOM.random(len(confidence)) < confidence**3
    theirs = LogisticRegression(C=1e6).fit(np.log(confidence / (1 - confidence))[:, None], right)
    ours = Calibration.fit(confidence, right)
    assert [ours.slope, ours.shift] == pytest.approx([*theirs.coef_[0], *theirs.intercept_], 0.01)


def test_an_export_marks_the_rows_that_the_replay_will_hand_over(cli, tmp_path):
    run(tmp_path, DATA[:1000])
    flags = "--option", OPTION, "--out", tmp_path / "model"
    assert cli("export", tmp_path / "study.toml", *flags).code == 0
    DATA[1000:].to_csv(new := tmp_path / "new.csv", index=False)
    assert cli("predict", tmp_path / "model", new, "--out", tmp_path / "out.csv").code == 0
    said = read(tmp_path / "out.csv")
    last = run(tmp_path).predictions.query("model == @OPTION and period == '2020-06'")
    assert list(said.predicted) == list(last.predicted)
    marked = said.review.map({"true": True, "false": False}).to_numpy()
    assert (marked == last.review).mean() > 0.97  # an export also learns from the old test rows
    assert worthit.load(tmp_path / "model").review(said.message) == list(marked)
    assert 0 < last.review.mean() < 1


def test_a_logged_model_hands_over_only_with_its_confidences(cli, tmp_path):
    LOGGED.to_csv(file := tmp_path / "log.csv", index=False)

    def ask(*flags):
        done = cli("ask", file, "--out", tmp_path / "out", *flags)
        assert done.code == 0, done.err
        found = json.loads((tmp_path / "out/report/results.json").read_text("utf-8"))
        return found["decisions"][0], found["jobs"]["ran"], " ".join(done.out.split())

    prices = ["--price=error=2", "--price=error:login=12", "--price=review=1"]
    first, _, said = ask(
        "--model=none", "--period=month", "--label=queue", "--predictions=said", *prices
    )
    assert first["options"][0]["automated"] == 1
    assert first["advice"]["model"] != "deployed"
    assert said.startswith('"deployed" gives no confidences') and "add --confidence" in said
    second, ran, said = ask("--confidence", "sure")
    assert "gives no confidences" not in said
    assert 0 < second["options"][0]["automated"] < 1 and ran == 0
    assert second["options"][0]["loss"] < first["options"][0]["loss"]
    assert f"A person sees about {1 - second['advice']['automated']:.0%} of the texts" in said
    assert "in errors and reviews for 100 texts" in said and "right on" not in said
    third, _, _ = ask("--forget", "confidence", "--forget", "price:error:login")
    assert third["options"][0]["automated"] == 1 and third["prices"]["errors"] == {}


def test_a_frame_keeps_its_confidences(tmp_path):
    flags = {"label": "queue", "predictions": "said", "confidence": "sure", "period": "month"}
    frame = LOGGED[:800].assign(sure=(100 * LOGGED.sure).round(1).astype(str) + "%")
    results = worthit.ask(frame, out=tmp_path, model="none", price=PRICES, **flags)
    first = results.predictions.query("model == 'keep'").query("period == period.min()")
    assert list(first.confidence) == pytest.approx(list(LOGGED.sure[first.row]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--price error=1 --price error:logni=5", "no row has the label 'logni'. Did you mean"),
        ("--price error:login=5", "has no price. Set `error`"),
        ("--price review=5", "`review` needs `error`"),
        ("--confidence sure", "needs --predictions"),
        ("--predictions said --confidence id", "must be numbers from 0 to 1"),
        ("--predictions said --confidence score", "has no column 'score'"),
    ],
)
def test_bad_input_is_refused_before_training(cli, tmp_path, flags, message):
    LOGGED.to_csv(file := tmp_path / "log.csv", index=False)
    given = ["--model=none", "--label=queue", "--period=month", *flags.split()]
    for command, out in (("ask", tmp_path / "out"), ("init", tmp_path / "study.toml")):
        done = cli(command, file, "--out", out, *given)
        assert done.code == 2 and message in " ".join(done.err.split())
