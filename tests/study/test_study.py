import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError, Study
from worthit.policies.parse import parse
from worthit.study.periods import MONTHS, Period

STUDY = """name = "café"
[[models]]
name = 19
source = "some/model"
[[tasks]]
name = "t"
file = ["data/*.csv"]
train_until = 2016
"""


@settings(max_examples=200, derandomize=True, database=None)
@given(st.integers(12 * 1000, 12 * 9990), st.sampled_from(list(MONTHS)))
def test_a_period_holds_its_month_reads_back_and_sorts_as_its_name(month, unit):
    period = Period.of_month(month, unit)
    assert Period.parse(str(period)) == period
    assert period.first("month").index <= month <= period.last("month").index
    assert (period + 1).first("month") == period.last("month") + 1
    assert str(period) < str(period + 1) or month >= 12 * 9980


def test_period_names():
    march = 12 * 2020 + 2
    assert [str(Period.of_month(march, unit)) for unit in MONTHS] == [
        "2020-03",
        "2020-Q1",
        "2020",
        "2020s",
    ]


@pytest.mark.parametrize("name", ["keep", "fresh-labels:all", "continuous:a+b+fresh-labels:100"])
def test_options_read_back(name):
    assert str(parse(name)) == name


def test_a_file_from_windows_reads_as_a_clean_one(tmp_path):
    (tmp_path / "clean.toml").write_text(STUDY.replace("2016", '"2016"'), encoding="utf-8")
    (tmp_path / "saved.toml").write_bytes(STUDY.replace("\n", "\r\n").encode("utf-8-sig"))
    study = Study.load(tmp_path / "saved.toml")
    assert study == Study.load(tmp_path / "clean.toml")
    assert (study.models[0].name, study.tasks[0].file) == ("19", (tmp_path / "data/*.csv",))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (STUDY.replace("train_until", "train_untill"), "#1.train_untill.*'train_until'"),
        (STUDY + "[finetune]\nlearningrate = 1", "Did you mean 'learning_rate'"),
        (STUDY + "[finetune]\nepochs = 0", "finetune.epochs"),
        (STUDY + "[finetune]\nlearning_rate = nan", "finite"),
        (STUDY + "seeds = 3", "above the first table"),
        (STUDY.replace("2016", "2016-Q1"), "quotation marks"),
        (STUDY.replace("2016", "2016-12-31"), "is a day"),
        (STUDY.replace("2016", '"last year"'), "not a period"),
        (STUDY.replace("[[models]]", "[models]"), "double brackets"),
        (STUDY.replace('source = "some/model"', ""), "needs a `source`"),
        (STUDY + 'test = "x.csv"', "'test' does not apply to dated tasks"),
        (STUDY + '[decision]\noptions = ["recalibrat"]', "Did you mean 'recalibrate'"),
        (STUDY + '[decision]\noptions = ["fresh-labels:0"]', "not an option"),
        ("seeds = [1, 1]\n" + STUDY, "twice"),
        ("seeds = 100000000000\n" + STUDY, "from 1 to 1000"),
        (STUDY + '[[models]]\nname = "a"\nsource = "s"\nparent = "a"', "cycle: a -> a"),
        (STUDY + '[[models]]\nname = "a"\nsource = "s"\ncost = { hours = 1 }', "hours and watts"),
        ("x = " + "[" * 5000, "nested|TOML"),
    ],
    ids=lambda value: value[-25:],
)  # fmt: skip
def test_a_bad_study_is_refused_with_the_place_and_the_remedy(text, said, tmp_path):
    (tmp_path / "study.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=said) as refusal:
        Study.load(tmp_path / "study.toml")
    assert "study.toml" in str(refusal.value)


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY, encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        Study.load(tmp_path / "study.toml")
