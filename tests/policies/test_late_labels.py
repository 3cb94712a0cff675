"""No fit reads a label before it is known, as an estimator that records its rows shows."""

import numpy as np
import pandas as pd
import pytest
from months import tickets
from worlds import linear, planned

import worthit
from worthit.decision.advice import gathering
from worthit.study.errors import InputError

pytestmark = pytest.mark.usefixtures("no_figures")
FITS = []


def months(count=10, size=40, lag=lambda n: 20 * (n % 4), flip=99):
    """A text names its month and number. From the month `flip` on, the labels are reversed."""
    made = pd.DataFrame([(m, n) for m in range(count) for n in range(size)], columns=["m", "n"])
    days = pd.to_datetime([f"{2020 + m // 12}-{m % 12 + 1}-{n % 28 + 1}" for m, n in made.values])
    return made.assign(
        date=days,
        text=[f"{m} {n}" for m, n in made.values],
        label=["ab"[(n // 4 + (m >= flip)) % 2] for m, n in made.values],
        closed=days + pd.to_timedelta(made.n.map(lag), "D"),
    )


class Spy:
    """Answers as the newest month that it has read would."""

    classes_ = ("a", "b")

    def fit(self, texts, labels, sample_weight=None):
        self.read, self.asked = texts, set()
        rows = [(*map(int, text.split()), label) for text, label in zip(texts, labels, strict=True)]
        _, n, label = max(rows)
        self.shift = ("ab".index(label) - n // 4) % 2
        FITS.append(self)

    def predict_proba(self, texts):
        self.asked |= set(texts)
        numbers = np.array([int(text.split()[1]) for text in texts])
        sure = 0.6 + numbers / 1000
        b = np.where((numbers // 4 + self.shift) % 2, sure, 1 - sure)
        return np.column_stack([1 - b, b])

    def predict(self, texts):
        return ["ab"[at] for at in self.predict_proba(texts).argmax(axis=1)]


def study(data, *options, task=None, **changes):
    task = {"train_until": "2020-03", **(task or {"label_date": "closed"})}
    models = [{"name": "spy", "estimator": Spy()}]
    return linear(data, *options, task=task, models=models, seeds=1, period="month", **changes)


def run(folder, keys):
    FITS.clear()
    results = worthit.run(worthit.Study(**keys), store=folder / "store", out=folder / "report")
    assert results.jobs["failed"] == 0
    return results._findings.decisions[0]


def test_no_fit_reads_a_label_early_and_all_that_have_come_are_read(tmp_path):
    data = months(7)
    data.loc[data.n == 5, "closed"] = None
    terms = ["all", "10+uncertain", "10", "all+window:1", "all+every:2", "all+when:1"]
    keys = study(data, *(f"fresh-labels:{each}" for each in terms), "self-label")
    plan, rows = planned(tmp_path, keys), data.set_index("text")
    came = rows.closed.dt.month.fillna(99)

    def read(served):
        portions = [each for each in served.version.fit.train if not each.labelled_by]
        return {t for each in portions for t in plan.graph.parts[each.texts.digest].column("text")}

    services = {o: by_seed[1] for (_, o), by_seed in plan.served.items() if o != "spy"}
    for option, service in services.items():
        for period, served in service.items():
            assert came[list(read(served))].max() <= period.index % 12, option
    july = max(services["keep"])
    assert read(services["keep"][july]) == read(services["keep"][july - 3])
    fresh = {t for t in read(services["fresh-labels:all"][july]) if rows.m[t] > 2}
    assert fresh == set(rows.index[(rows.m > 2) & (came < 7)])
    # The same ten are awaited each time, slow ones among them.
    april = [{t for t in read(s) if rows.m[t] == 3} for s in services["fresh-labels:10"].values()]
    assert april[1] < april[2] <= april[3] and len(april[1]) < len(april[3]) <= 10
    for period, turn in plan.turns["topic", "fresh-labels:all+when:1"][1].items():
        if turn.check:
            assert set(came[turn.check.labels.column("text")]) == {period.index % 12 + 1}
    assert (
        sum(
            bool(turn.check)
            for turn in plan.turns["topic", keys["decision"]["options"][5]][1].values()
        )
        == 3
    )


def test_a_spy_sees_only_labels_from_before_the_rows_that_it_answers(tmp_path):
    data = months(8)
    run(tmp_path, study(data, "fresh-labels:all", task={"label_delay": "5w"}))
    days = data.set_index("text").date
    later = [fit for fit in FITS if fit.asked and days[list(fit.asked)].min().month > 3]
    assert len(later) == 4
    for fit in later:
        begins = days[list(fit.asked)].min().replace(day=1)
        assert 35 < (begins - days[fit.read].max()).days <= 39


def advised(folder, data, task, last_trained="2020-05"):
    prices = {"error": 1, "label": 0.01, "update": 20}
    keys = study(data, task=task, advice={"last_trained": last_trained}, prices=prices)
    return run(folder, keys | {"scope": "advice"}).advice


def test_an_update_now_reads_what_has_come_and_the_record_reads_no_more(tmp_path, monkeypatch):
    """The labels turn in September, which is the last month whose labels have come."""
    data, seen = months(11, 120, lambda n: 61, flip=8), []
    monkeypatch.setattr(
        gathering, "advise", lambda *a, f=gathering.advise: (seen.append(a[0]), f(*a))[1]
    )
    data.loc[data.closed >= "2020-12-01", ["label", "closed"]] = None
    advice = advised(tmp_path, data, {"label_date": "closed"})
    assert (advice.retrain_now, advice.next_update, advice.labelled_until) == (
        True,
        "2020-11",
        "2020-09",
    )
    assert advice.gain > 50 and advice.forecast[0].period == "2020-12"
    assert advice.delay.periods == pytest.approx(2, abs=0.1)
    first = 12 * 2020
    assert seen[-1].in_hand(first + 10) == dict.fromkeys(range(first, first + 9), 120)
    assert seen[-1].arrivals.on_their_way(np.array([np.inf])).sum() == pytest.approx(240, abs=10)
    then = seen[-1].until(first + 9)  # September's labels had not come by the end of October
    assert then.last == first + 7 and then.start == first + 9
    assert max(pair.tested for pair in then.tracks["spy"].pairs) == first + 7
    assert sum(then.labels.values()) == (data.closed < "2020-11-01").sum()
    # A model that was trained in November has read September already.
    assert not advised(tmp_path, data, {"label_date": "closed"}, "2020-11").retrain_now


def test_a_delay_that_outlasts_what_labels_teach_is_said_to_cost(tmp_path):
    """The telling words change every three months, so labels that take two teach little."""
    data, prices = tickets(9, 0, 50)[1], {"error": 1, "label": 0.2, "update": 20}
    task = {"text": "message", "label": "queue", "date": "opened", "train_until": "2020-04"}
    keys = linear(data, task=task | {"label_delay": "60d"}, period="month", scope="advice")
    keys["decision"]["predictions_per_period"] = 5000
    advice = run(tmp_path, keys | {"advice": {"last_trained": "2020-05"}, "prices": prices}).advice
    assert advice.delay.gain > 5 and advice.delay.net > 100


def test_the_quick_rows_of_the_last_periods_are_not_scored(tmp_path):
    data = months(10, 80, lambda n: 3 if n // 4 % 2 else 50)
    whole = planned(tmp_path, study(data)).tasks[0]
    data.loc[data.closed > "2020-10-28", ["label", "closed"]] = None
    for file in (data, data.dropna()):
        task = planned(tmp_path, study(file)).tasks[0]
        assert str(max(task.scored)) == "2020-08" and str(max(task.fresh)) == "2020-10"
    assert str(max(whole.scored)) == "2020-10"


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"label_date": "date", "date": "closed"}, "before the row's own date.*swap --date"),
        ({"label_delay": "20w"}, "leaves nothing to train on. Choose a later `train_until`"),
        ({"label_delay": "30"}, "as in 30d or 4w"),
        ({"label_delay": "3d", "label_date": "closed"}, "Remove one"),
        ({"label_date": "shut"}, "no column 'shut' for `label_date` .--label-date."),
        ({"corrections": True}, "Name their column with `predictions`"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(tmp_path, task, words):
    with pytest.raises(InputError, match=words):
        planned(tmp_path, study(months(5), task=task))
