"""Any moment, written in any form, falls in its month in UTC."""

import random
from datetime import UTC, date, datetime, timedelta, timezone
from email.utils import format_datetime

import pytest
from babel.dates import format_date

from worthit.files.dates import Calendar, UnreadableDate, check_format
from worthit.files.rows import Source, read_rows
from worthit.study.errors import InputError
from worthit.study.periods import Period


def month_of(value, date_format=None, order=None):
    return str(Period.of_day(Calendar(date_format, lambda: order).day(value), "month"))


def moments():
    """Mostly within a day of a month's edge, where a zone decides."""
    rng = random.Random(0)
    for _ in range(300):
        edge = datetime(rng.randint(2011, 2025), rng.randint(1, 12), 1, tzinfo=UTC)
        moment = edge + timedelta(seconds=rng.choice([-1, 1]) * int(10 ** rng.uniform(-1, 6.3)))
        yield moment, timezone(timedelta(minutes=15 * rng.randint(-48, 56)))


@pytest.mark.parametrize(
    "write",
    [
        lambda moment: moment,
        datetime.isoformat,
        format_datetime,
        "{:%Y-%m-%d %H:%M:%S.%f %z}".format,
        "{:%Y%m%dT%H%M%S%z}".format,
        "{:%a %b %d %H:%M:%S %z %Y}".format,
        "{:%a %b %d %Y %H:%M:%S GMT%z}".format,
        "{:%a %b %d %Y %H:%M:%S GMT%z} (Mitteleuropäische Sommerzeit)".format,
        lambda moment: f"{moment.astimezone(UTC):%d-%m-%Y %H.%M}",
        lambda moment: 2440587.5 + (moment.timestamp() // 1 + 0.5) / 86400,  # a Julian day
        "{:%B %d, %Y at %I:%M %p %z}".format,
        "{:%d/%m/%Y %H:%M %z}".format,
        lambda moment: moment.timestamp(),
        lambda moment: str(int(moment.timestamp())),
        lambda moment: int(moment.timestamp() * 1000),
        lambda moment: int(moment.timestamp()) * 10**6,
    ],
)
def test_zones_are_converted(write):
    for moment, zone in moments():
        assert month_of(write(moment.astimezone(zone)), order="day") == f"{moment:%Y-%m}"


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y%m", "%Y%m%d%H%M%S", "%Y-%m", "%m/%Y", "%b %Y"),
        *("%d %b %Y", "%d-%b-%y", "%A, %B %d, %Y", "%Y年%m月%d日", "%Y-%m-%d %H:%M:%S UTC"),
        "%Y년 %m월 %d일",
    ],
)
def test_a_time_without_a_zone_is_utc(form):
    for moment, _ in moments():
        text = moment.strftime(form)
        assert month_of(text) == month_of(text, form) == f"{moment:%Y-%m}"


@pytest.mark.parametrize(
    "language", ["de", "fr", "es", "it", "pt", "nl", "sv", "pl", "cs", "ru", "tr", "fi"]
)
def test_months_in_other_languages(language):
    for day in (date(2023, month, month + 10) for month in range(1, 13)):
        for form in ("long", "full", "dd/MMM/yy", "EEE d MMM y", "LLLL y"):
            text = format_date(day, form, language)
            assert month_of(text, order="day") == f"{day:%Y-%m}", text


@pytest.mark.parametrize("form", ["%Y-%W", "%Y-%U", "%G-%V", "%G-W%V", "week %V of %G"])
def test_a_week_s_number_gives_its_monday(form):
    check_format(form)
    for monday in (date(2019, 12, 30) + timedelta(weeks) * 7 for weeks in range(110)):
        assert Calendar(form, lambda: None).day(monday.strftime(form)) == monday.toordinal()


def test_numbers_in_a_named_format():
    for moment, _ in moments():
        seconds = int(moment.timestamp())
        for form, value in {
            "tweet-id": (seconds * 1000 - 1288834974657 << 22) + 4_000_000,
            "epoch-nanoseconds": seconds * 10**9,
            "excel": 25569 + seconds / 86400,
        }.items():
            assert month_of(value, form) == month_of(str(value), form) == f"{moment:%Y-%m}"
    assert month_of(-1, "epoch-seconds") == "1969-12"


@pytest.mark.parametrize(
    ("value", "month"),
    [
        (1995, "1995-01"),
        ("1790.0", "1790-01"),
        ("2020-Q3", "2020-07"),
        ("1st of Sept 2020", "2020-09"),
        ("2020-01-31 7:30 pm EST", "2020-02"),
        ("3/3/2020", "2020-03"),
        ("15/Mrz/23 9:02 AM", "2023-03"),
        ("1er fevrier 2023 à 14h30", "2023-02"),
        ("Mi., 3.3.2021 um 23:30 Uhr", "2021-03"),
        ("mar., 10 ene 2023", "2023-01"),
        ("10 Mär 2023 23:59", "2023-03"),
    ],
)
def test_short_forms(value, month):
    assert month_of(value) == month


@pytest.mark.parametrize(
    "value",
    [
        *("01/02/2020", "01.02.2020", "19-10-01", "2020-02-30", "2020-13", "2019.5", "May", "soon"),
        *("3 jui 2020", "3 mai juin 2020", "bug 12 2020", "v1.2.2020"),
        *("2020-01-01 10:00 IST", 43739, 0, 17, 1178821828408250369, 2020010112 * 3, True, [1, 2]),
    ],
)
def test_what_is_ambiguous_or_no_date_is_refused(value):
    with pytest.raises(UnreadableDate, match="date_format"):
        month_of(value)


def test_a_rounded_tweet_id_is_refused():
    with pytest.raises(UnreadableDate, match="spreadsheet"):
        month_of("1.17882E+18", "tweet-id")


@pytest.mark.parametrize("form", ["DD/MM/YYYY", "%d/%m", "%d/%M/%Y", "%Y%Y", "%Q", "epoch"])
def test_a_bad_format_is_refused(form):
    with pytest.raises(InputError, match="not a date format"):
        check_format(form)


def test_one_date_anywhere_in_the_file_settles_the_order(tmp_path, monkeypatch):
    monkeypatch.setattr("worthit.files.blocks.ROWS", 2)

    def months(*dates):
        (path := tmp_path / "a.csv").write_text("date,text\n" + "".join(f"{d},a\n" for d in dates))
        table = read_rows(Source((path,), date="date")).table
        return [month % 12 + 1 for month in table["month"].to_pylist()]

    assert months(*["01/02/2020"] * 3, "13/04/2020") == [2, 2, 2, 4]
    assert months(*["01/02/20"] * 3, "04/13/20") == [1, 1, 1, 4]
    with pytest.raises(InputError, match=r"a\.csv, line 3: '04/13/2020'.*day first"):
        months("13/04/2020", "04/13/2020")
