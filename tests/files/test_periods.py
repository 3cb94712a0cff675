"""Days fall in the right weeks, and weeks in the right years."""

import random
from datetime import date

import numpy as np
import pytest

from worthit.files.dates import Calendar
from worthit.study.errors import InputError
from worthit.study.periods import UNITS, Period, finer, indexes

DAYS = [1, date.max.toordinal(), *random.Random(0).sample(range(700_000, 745_000), 2000)]


def test_a_week_is_iso_s():
    for day in DAYS:
        year, week, _ = date.fromordinal(day).isocalendar()
        period = Period.of_day(day, "week")
        assert str(period) == f"{year:04d}-W{week:02d}"
        assert Period.parse(str(period)) == period
        assert period.first("year") == period.last("year") == Period("year", year)


@pytest.mark.parametrize("unit", UNITS)
def test_many_days_at_once(unit):
    one_by_one = [Period.of_day(day, unit).index for day in DAYS]
    assert indexes(np.array(DAYS, np.int32), unit).tolist() == one_by_one


@pytest.mark.parametrize(
    ("period", "first", "last"),
    [
        ("2020", "2020-W01", "2020-W53"),
        ("2021", "2021-W01", "2021-W52"),
        ("2020-02", "2020-W06", "2020-W09"),
        ("2020-Q4", "2020-W40", "2020-W53"),
        ("2020w9", "2020-W09", "2020-W09"),
        ("9999", "9999-W01", "9999-W52"),
    ],
)
def test_the_weeks_of_a_period(period, first, last):
    period = Period.parse(period)
    assert (str(period.first("week")), str(period.last("week"))) == (first, last)


@pytest.mark.parametrize("text", ["2021-W53", "2020-W00"])
def test_a_week_that_does_not_exist_is_refused(text):
    with pytest.raises(InputError, match="not a period"):
        Period.parse(text)


def test_units_are_ordered():
    assert [finer(unit, "month") for unit in UNITS] == [True, False, False, False, False]


@pytest.mark.parametrize(
    ("value", "form", "day", "resolution"),
    [
        ("2020-03-01T23:30:00-05:00", None, "2020-03-02", "week"),
        ("2 Mar 2020 00:30 +0100", None, "2020-03-01", "week"),
        ("2020/3/9", None, "2020-03-09", "week"),
        ("20200309", None, "2020-03-09", "week"),
        ("2020-W09", None, "2020-02-24", "week"),
        ("9.3.2020", "%d.%m.%Y", "2020-03-09", "week"),
        *((text, None, "2020-03-01", "month") for text in ("2020-03", "202003", "March 2020")),
        ("3 2020", "%m %Y", "2020-03-01", "month"),
    ],
)
def test_a_date_gives_its_day_and_how_exact_it_is(value, form, day, resolution):
    calendar = Calendar(form, lambda: None)
    assert str(date.fromordinal(calendar.day(value))) == day
    assert calendar.resolutions == {resolution}
