import pandas as pd
import pytest
from worlds import history, linear, planned, rows

from worthit import InputError, Study
from worthit.replay.expand import histories
from worthit.tasks.checks import check_task


def load(data, **changes):
    return histories(Study(**linear(data, **changes)))[0]


def rows_in(parts):
    return {row for part in parts.values() for row in part.column("row")}


@pytest.mark.parametrize("task", [{}, {"group": "author"}])
def test_no_option_is_scored_on_a_row_that_it_trained_on(task, tmp_path):
    """Texts come back in later years, in capitals, by other authors, and some without a label."""
    data = history(120, range(2016, 2021))
    again = data.assign(
        text=data.text.str.upper(), date=list(data.date.sample(frac=1, random_state=0))
    )
    data = pd.concat([data, again[::2], again[1::4].assign(label=None)], ignore_index=True)
    data["author"] = data.index % 97
    options = "self-label", "fresh-labels:all", "fresh-labels:30+{uncertain,when:1}"
    plan = planned(tmp_path, linear(data, *options, task=task, decision={"ageing": True}))
    services = [s[1].values() for s in plan.served.values()] + [
        a.values() for a in plan.ageing["topic"][1].values()
    ]
    services += [
        turn.served.values() for by_seed in plan.turns.values() for turn in by_seed[1].values()
    ]
    served = [each for service in services for each in service]
    assert len(served) > 30
    for each in served:
        parts = [plan.graph.parts[portion.texts.digest] for portion in each.version.fit.train]
        trained = {row for part in parts for row in part.column("row")}
        assert trained and not trained & set(each.rows.column("row"))
    # A test part shares not even a text with training, since production's repeats are not in it.
    for each in plan.served["topic", "linear"][1].values():
        parts = [plan.graph.parts[portion.texts.digest] for portion in each.version.fit.train]
        trained = {text.lower() for part in parts for text in part.column("text")}
        assert not trained & {text.lower() for text in each.rows.column("text")}


def test_all_scores_every_later_row_once_and_leaves_the_old_parts_alone():
    data = pd.concat([history(100), rows(2017, 7).assign(date="2019-01-01")], ignore_index=True)
    wide, narrow = load(data), load(data, decision={"score_on": "test"})
    assert rows_in(wide.scored) == rows_in(wide.fresh) == set(range(100, 407))
    for side in ("train", "validation", "test"):
        assert rows_in(getattr(wide, side)) == rows_in(getattr(narrow, side))
    assert rows_in(narrow.scored) == {row for row in rows_in(narrow.test) if row >= 100}


def test_a_small_history_is_not_thin_for_having_small_old_test_parts():
    task = load(pd.concat([history(125), rows(2020, 29)]))
    assert (
        list(map(str, task.replayed)) == ["2017", "2018", "2019"] and str(task.periods[0]) == "2016"
    )


def test_a_sample_is_blind_to_labels_and_order_and_stays_as_the_file_grows():
    def sample(data):
        task = load(data.reset_index(drop=True), task={"rows_per_period": 50})
        return {str(period): set(part.column("text")) for period, part in task.fresh.items()}

    data = history(200)
    first = sample(data)
    assert [len(texts) for texts in first.values()] == [50] * 3
    assert sample(data[::-1].assign(label=list(data.label))) == first
    assert (
        sample(
            pd.concat([data, rows(2020, 200), rows(1, 500).assign(date="2019-01-01", label=None)])
        ).items()
        > first.items()
    )


def test_weeks_and_several_text_columns():
    data = rows(2020, 400).assign(
        date=pd.date_range("2020-12-21", periods=400, freq="1h"), title="T"
    )
    data.loc[0, "title"] = ""
    task = load(data, period="week", task={"train_until": "2020-W52", "text": ["title", "text"]})
    assert list(map(str, task.scored)) == ["2020-W53", "2021-W01"]
    assert task.train[task.train_until].table["text"].to_pylist()[:2] == [
        data.text[0],
        f"T\n{data.text[1]}",
    ]
    with pytest.raises(InputError, match="only a month"):
        load(data.assign(date="2020-12"), period="week", task={"train_until": "2020-W52"})


def test_equal_texts_with_different_labels_are_warned_of():
    data = history(100)
    assert not any("different labels" in warning for warning in check_task(load(data)))
    both = pd.concat([data, data[:3].assign(label="other")])
    assert any("3 text(s) stand more than once with different" in w for w in check_task(load(both)))
