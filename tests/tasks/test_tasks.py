import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import history, keys, rows, tasks_of

from worthit import InputError
from worthit.tasks import splits
from worthit.tasks.checks import check_task


def load(data=None, **task):
    tasks = {} if data is not None else {"tasks": [{"name": "t", **task}]}
    [loaded] = tasks_of(**keys("model", data, task=task, **tasks))
    return loaded


def side_of(task):
    sides = {"train": task.train, "validation": task.validation, "test": task.test}
    return {row: name for name, by in sides.items() for p in by.values() for row in p.column("row")}


def test_the_split_is_70_10_20():
    sides = splits.hash_sides(np.arange(100_000, dtype=np.uint64))
    assert np.bincount(sides) / 100_000 == pytest.approx([0.2, 0.1, 0.7], abs=0.005)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.text("abcé ", min_size=1).filter(str.strip), min_size=1, max_size=30), st.randoms()
)
def test_a_texts_side_ignores_order_case_and_company(texts, rng):
    def sides(some):
        found = side_of(load(pd.DataFrame({"date": "2016-05-05", "text": some, "label": "a"})))
        assert len(found) == len(some)
        return {(some[row].lower(), side) for row, side in found.items()}

    fewer = [text.upper() for text in rng.sample(texts, rng.randint(1, len(texts)))]
    assert sides(fewer) <= sides(texts)
    assert len(sides(texts)) == len(set(texts))


def test_a_group_stays_together_and_copies_on_other_sides_are_counted():
    data = pd.concat([history(100), rows(2016, 100).assign(date="2019-01-01")], ignore_index=True)
    data["author"] = data.index % 83
    task = load(data, group="author")
    data["side"] = pd.Series(side_of(task))
    assert data.groupby("author").side.nunique().max() == 1
    assert data.groupby("text").side.nunique().max() == 1
    assert data.side[:400].notna().all()
    assert (
        f"{data.side.isna().sum()} row(s) dropped: a copy of a text on another side." in task.notes
    )


def test_the_pool_is_unlabelled_rows_and_later_train_texts():
    data = history(100)
    data.loc[data.index % 4 == 0, "label"] = None
    task = load(data)
    train = {row for row, side in side_of(task).items() if side == "train"}
    pooled = {row for part in task.pool.values() for row in part.column("row")}
    assert pooled == {row for row in range(100, 400) if row in train or row % 4 == 0}


def test_own_splits_stand_and_their_overlap_is_reported():
    data = history(100).assign(part=["Train", "train", "test", "train"] * 100)
    data.loc[2, "text"] = data.text[0]
    task = load(data, split="part")
    assert {row for row, side in side_of(task).items() if side == "test"} == set(range(2, 400, 4))
    assert 6 <= len(*task.old(task.validation)) <= 9
    assert any("1 test row(s) overlap with train" in note for note in task.notes)
    with pytest.raises(InputError, match="'holdout'"):
        load(data.replace("test", "holdout"), split="part")


def test_an_undated_task_validates_on_a_stratified_tenth():
    train = pd.DataFrame(
        {"text": [f"t {i}" for i in range(200)], "label": ["Rare"] * 20 + ["b"] * 180}
    )
    task = load(train=train, test=pd.DataFrame({"text": ["x", "y"], "label": ["rare ", "b"]}))
    assert sorted(task.validation[None].labels) == ["Rare"] * 2 + ["b"] * 18
    assert sorted(task.test[None].labels) == ["Rare", "b"]
    assert any("under 10 test examples" in warning for warning in check_task(task))


def test_few_groups_in_one_period_and_a_shared_validation_are_warned_of():
    task = load(pd.concat([rows(2016, 400), rows(2017, 400), rows(2018, 165)]))
    assert any("under 40 groups or distinct texts in 2018," in w for w in check_task(task))
    task = load(train=rows(1, 50), validation=rows(2, 50), test=rows(2, 50))
    assert any("50 test row(s) overlap with validation" in note for note in task.notes)


def test_a_year_bounds_a_study_by_quarters_but_not_the_reverse():
    [task] = tasks_of(**keys("model", history(), task={"end": 2017}, period="quarter"))
    assert (str(task.train_until), str(max(task.test))) == ("2016-Q4", "2017-Q4")
    with pytest.raises(InputError, match='period = "quarter"'):
        load(history(), train_until="2016-Q2")
