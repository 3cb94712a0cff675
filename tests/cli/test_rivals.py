"""Another model's answers, weighed as a rival and as a labeller."""

from pathlib import Path

import pytest
from months import QUEUES, tickets
from worlds import linear, planned

import worthit
from worthit.policies.parse import parse
from worthit.study.errors import InputError
from worthit.updating.acting import extended
from worthit.updating.export import _release

pytestmark = pytest.mark.usefixtures("no_figures")
KEYS = {"text": "message", "label": "queue", "date": "opened"}
PRICES = {"error": 1, "label": 5, "update": 30}


def answered(wrong_in=20, months=8, count=90):
    """Drifting tickets, with a column `llm` that is wrong on one row in so many."""
    data = tickets(months, 0, count)[1]
    other = data.queue.map(lambda queue: QUEUES[QUEUES.index(queue) - 1])
    return data.assign(llm=data.queue.where(data.index % wrong_in > 0, other))


def study(data, *options, **changes):
    models = [{"name": "linear", "learner": "linear"}, {"name": "llm", "predictions": "llm"}]
    task = KEYS | {"train_until": "2020-02", "accept": []}
    return linear(data, *options, task=task, period="month", seeds=1, models=models) | changes


def taught(parts):
    return {
        row: y for part in parts for row, y in zip(part.column("row"), part.labels, strict=True)
    }


def run(folder, keys):
    return worthit.run(worthit.Study(**keys), store=folder / "store", out=folder / "report")


def test_a_rival_that_answers_some_rows_is_compared_on_those_and_takes_none(tmp_path):
    data = answered(7, 6)
    data["llm"] = data.llm.where((data.index % 3 == 0) & (data.opened > "2020-04"))
    prices = PRICES | {"predictions": {"llm": 0.01}}
    keys = study(data, "switch:llm", "fresh-labels:20+labelled-by:llm", prices=prices)
    keys["decision"]["predictions_per_period"] = 1000
    results = run(tmp_path, keys)
    decision, said = results._findings.decisions[0], results.predictions
    kept = said.query("model == 'keep'").set_index("row")
    rival = said.query("model == 'switch:llm'").set_index("row")
    assert len(kept) == 4 * 90 and len(rival) == 90
    right, kept_right = ((each.gold == each.predicted)[rival.index] for each in (rival, kept))
    option = decision.option("switch:llm")
    assert option.accuracy.gain == pytest.approx(100 * (right.mean() - kept_right.mean()))
    periods = len(decision.periods)
    assert option.cost == pytest.approx(30 / periods + 0.01 * 1000)
    assert option.extra_kg is None
    labelled = decision.option("fresh-labels:20+labelled-by:llm")
    assert labelled.labels == 0 and labelled.updates == 2
    assert labelled.cost == pytest.approx((2 * 30 + 2 * 20 * 0.01) / periods)


def test_a_labeller_labels_rows_that_have_no_true_label(tmp_path):
    data = answered(3, 5)
    data["queue"] = data.queue.where((data.index % 2 == 0) | (data.opened < "2020-03"))
    plan = planned(tmp_path, study(data, "fresh-labels:all+labelled-by:llm"))
    *_, last = plan.served["topic", "fresh-labels:all+labelled-by:llm"][1].values()
    parts = [plan.graph.parts[each.texts.digest] for each in last.version.fit.train]
    fresh = data[data.opened.between("2020-03", "2020-05")]
    assert {row: label for row, label in taught(parts).items() if row >= 180} == fresh.llm.to_dict()
    assert list(last.rows.labels) == list(data.queue[last.rows.column("row")])


def test_the_advice_turns_with_the_volume_and_export_follows_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = answered(50)
    data.loc[data.index[-90::2], "queue"] = None
    data.to_csv("tickets.csv", index=False)
    price = PRICES | {"prediction:llm": 0.05}
    first = KEYS | {"model": "none", "period": "month", "last_trained": "2020-03", "price": price}

    def advice(**flags):
        return worthit.ask("tickets.csv", **flags)._findings.decisions[0].advice

    large = advice(**first, rival="llm", labeller="llm", volume=10**6)
    assert [each.use for each in large.by_volume] == ["neither", "serve", "label"]
    assert large.turns_at == large.by_volume[2].above
    assert (large.model, large.labeller, large.labels, large.bought) == ("linear", "llm", 90, 0)
    assert (large.retrain_now, large.every, large.kg) == (True, 1, None)
    assert large.cost == pytest.approx((12 * 30 + 11 * 90 * 0.05) / 12)
    path = "worthit-answer/study.toml"
    exported = cli("export", path, "--out", "model")
    assert 'without a true label after 2020-03 are model-labelled, by "llm"' in exported.out
    assert "(270 training rows of 2020-06 to 2020-08)" in exported.out

    small = advice(volume=int(large.turns_at) - 1)
    assert (small.model, small.train_with, small.labeller) == ("llm", None, None)
    assert small.cost == pytest.approx(30 / 12 + 0.05 * (int(large.turns_at) - 1))
    refused = cli("export", path, "--out", "other")
    assert refused.code == 2 and "serve with llm, so there is nothing to train" in refused.err

    alone = advice(forget=["rival", "labeller"])
    assert alone.rivals == [] and "llm" not in Path(path).read_text("utf-8")


def test_an_advised_export_prefers_a_true_label_to_the_labellers(tmp_path):
    data = answered(3, 4)
    data["queue"] = data.queue.where((data.index % 2 == 0) | (data.opened < "2020-03"))
    plan = planned(tmp_path, study(data, "keep"))
    policy = parse("fresh-labels:all+labelled-by:llm")
    for true_first, expected in [(True, data.queue.fillna(data.llm)), (False, data.llm)]:
        _, update = _release(extended(plan, plan.tasks[0])[1], policy, 1, true_first)
        fresh = [each.rows for each in update.labels if each.fresh]
        assert taught(fresh) == expected[180:].to_dict()


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (lambda d: "It is about " + d.message, "answers 360 of 360 rows, and 360 .* free text"),
        (lambda d: d.llm + " " + (d.index // 12).astype(str), "360 of those .* free text"),
        (lambda d: d.llm.where(d.index % 9 == 0), "answers 20 of the 180 rows .* too few"),
        (lambda d: d.queue, "copied: The rival 'llm' looks as if it read the true label"),
    ],
)
def test_a_rival_that_cannot_be_judged_is_refused_with_counts(tmp_path, column, words):
    data = answered(months=4)
    with pytest.raises(InputError, match=words):
        planned(tmp_path, study(data.assign(llm=column(data)), "switch:llm"))


def test_the_answer_opens_with_what_is_not_known_of_an_advised_rival(tmp_path):
    data = answered(50, 6, 60)
    data["llm"] = data.llm.where(data.opened < "2020-06")
    keys = KEYS | {"model": "none", "period": "month", "last_trained": "2020-02", "out": tmp_path}

    def ask(**flags):
        results = worthit.ask(data, **keys, **flags)
        return results._findings.decisions[0].advice, results.answer

    advice, said = ask(rival="llm", price=PRICES, volume=5000)
    assert advice.model == "llm" and advice.rivals[0].until == "2020-05"
    assert said.startswith('"llm" pays only if its answers cost under')
    assert '"llm" answered no text after' in said
    for share, used in [(0.99, True), (1.01, False)]:
        priced, said = ask(price={"prediction:llm": share * advice.rivals[0].break_even})
        assert (priced.model == "llm") == used and "pays only" not in said
