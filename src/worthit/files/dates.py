"""Dates as people and programs write them, to days in UTC. Nothing ambiguous is guessed."""

import contextlib
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from worthit.files.blocks import as_string, unwrapped
from worthit.study.errors import InputError
from worthit.study.periods import Unit

Order = Literal["day", "month"]  # which comes first

_KEY = "`date_format` (--date-format)"
_EPOCH = datetime(1970, 1, 1)
_PER_SECOND = {
    "epoch-seconds": 1,
    "epoch-milliseconds": 10**3,
    "epoch-microseconds": 10**6,
    "epoch-nanoseconds": 10**9,
}
NAMED_FORMATS = (*_PER_SECOND, "tweet-id", "excel", "julian")
_JULIAN = 1721424.5  # the Julian day of midnight before `date.toordinal` starts to count
_MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "\\n"}
_ENGLISH = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_ENGLISH.split(), 1) for size in (3, 4, 9)}
# Croatian is left out: its `listopad` is October, and Polish and Czech mean November by it.
_LANGUAGES = (
    "en de fr es it pt nl sv da nb fi pl cs sk hu ro tr ru uk bg el ca id ms sl et lv lt is"
)
# Those of e-mail headers, and two that mean one thing only. IST or BST could be several places.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5}
_ZONES |= {"mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "cet": 1, "cest": 2}
_CLOCK = re.compile(
    r"(?:(?<=\d)t|\bat |(?<!\d))(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::[0-6]\d(?:[.,]\d+)?)?"
    r"(?:\s*(?P<half>[ap])\.?m\b\.?)?"
    rf"(?:\s*(?P<zone>{'|'.join(_ZONES)})\b)?"
    r"(?:\s*(?P<sign>[+-])(?P<hours>[01]?\d|2[0-3]):?(?P<minutes>[0-5]\d)?(?!\d)"
    r"(?: [a-z]{3,4}$| \([^()]*\)$)?)?"
)
_DOTTED_CLOCK = re.compile(r"(\d\D+\d+(?:,| \D{1,3})? \d\d?)[.h](\d\d)(?:\.[\d.]+)?( ?[ap]m)?$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年년] ?(\d\d?)(?: ?[-/.月월] ?(\d\d?)[.日일]?|[月월])?")
_YEAR_LAST = re.compile(r"(\d\d?) ?([-/.]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)")
_AMID_WORDS = re.compile(r"(?=.*[^\W\d])(\D*)(\d+[-/.]\d+[-/.]\d+)(\D*)")  # Mi., 11.01.2023 um
_NUMBER = re.compile(r"(-?\d{5,20})(?:\.\d*)?")


class UnreadableDate(ValueError):
    """Its message says what is wrong with a value, and how to mend it."""


def _parsed(text: str, form: str) -> datetime:
    """Parse as `strptime` does, which needs a weekday beside the number of a week."""
    if "%V" in form:
        form = form.replace("%Y", "%G")
    if re.search("%[UWV]", form) and not re.search("%[aAuwdj]", form):
        text, form = f"{text}|1", f"{form}|%u"
    return datetime.strptime(text, form)


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", text.casefold())
    return re.findall(r"\d+|[^\W\d]+", "".join(c for c in plain if not unicodedata.combining(c)))


@functools.cache
def _vocabulary() -> tuple[dict[str, int], set[str]]:
    """Return the names of months that mean one month only, and the other words of a date."""
    from babel import Locale

    names: dict[str, set[int]] = {"mrz": {3}}  # Excel's and Java's, in German
    starts: dict[str, set[int]] = {}
    others = {"er", "uhr", "uur", "h"}
    for locale in map(Locale, _LANGUAGES.split()):
        for context, width in itertools.product(("format", "stand-alone"), ("abbreviated", "wide")):
            others.update(*map(_words, locale.days[context][width].values()))
            for number, name in locale.months[context][width].items():
                word = _words(name)[-1]
                names.setdefault(word, set()).add(number)
                for size in range(3, len(word)):
                    starts.setdefault(word[:size], set()).add(number)
        for form in (locale.date_formats["long"].pattern, str(locale.datetime_formats["long"])):
            others.update(*map(_words, re.findall("'([^']*)'", form)))
    others.update(_words("à às um om alle ore a las klo kl в"))  # before a time
    return {word: min(n) for word, n in (starts | names).items() if len(n) == 1}, others


def _month(words: list[str]) -> int:
    """Return the month that the last of the words names, beside weekdays and the like."""
    if len(words) == 1 and words[0] in _MONTHS:
        return _MONTHS[words[0]]
    months, others = _vocabulary()
    # In Spanish, `mar` is Tuesday as well as March.
    (name,) = [word for word in words if word not in others] or [
        word for word in words if word in months
    ][-1:]
    return months[name]


def check_format(date_format: str | None) -> None:
    if date_format is None or date_format in NAMED_FORMATS:
        return
    with contextlib.suppress(ValueError, re.error):
        sample = datetime(2001, 2, 3, tzinfo=UTC)
        back = _parsed(sample.strftime(date_format), date_format)
        if back.year == sample.year and (back.month == sample.month or "%d" not in date_format):
            return
    raise InputError(
        f"{date_format!r} is not a date format. Set {_KEY} to a strftime pattern with the year "
        f"and month, such as %d/%m/%Y, or to one of {', '.join(NAMED_FORMATS)}."
    )


def order_shown(values: Iterable[object]) -> Order | None:
    """Tell whether the day or the month comes first, if one of the values shows it."""
    for value in values:
        form = _YEAR_LAST.match(re.sub(r"^\D+", "", value)) if isinstance(value, str) else None
        if form and (int(form[1]) > 12) != (int(form[3]) > 12):
            return "day" if int(form[1]) > 12 else "month"
    return None


def _ordinal(moment: date) -> int:
    if isinstance(moment, datetime) and moment.tzinfo is not UTC and (offset := moment.utcoffset()):
        moment = moment.replace(tzinfo=None) - offset
    return moment.toordinal()


class Calendar:
    """Reads the dates of one file. `find_order` searches the whole file, and only if need be."""

    def __init__(self, date_format: str | None, find_order: Callable[[], Order | None]) -> None:
        self._format = date_format
        self._order = functools.cache(find_order)
        self._day = functools.lru_cache(maxsize=1 << 14)(self._read_day)
        self._latest = datetime.now() + timedelta(days=366)
        self.resolutions: set[Unit] = set()  # the shortest periods that the dates tell apart
        self.short_years = False

    def day(self, value: object) -> int | None:
        """Return a cell's day as `date.toordinal` counts, or None where it is empty."""
        try:
            if isinstance(value, date):
                self.resolutions.add("week")
                return _ordinal(value)
            text = value.strip() if isinstance(value, str) else as_string(unwrapped(value))
            if isinstance(value, dict) and text and text.lstrip("-").isdigit():
                return self._wrapped_number(value, text)
            if text is None or len(text) > 100:
                raise ValueError
            if len(text) < 5 and text.lower() in _MISSING:
                return None
            moment, unit = self._formatted(text, self._format) if self._format else self._any(text)
            self.resolutions.add(unit)
            return _ordinal(moment)
        except UnreadableDate:
            raise
        except (ValueError, OverflowError, KeyError):
            if str(value).startswith("0000-00-00"):  # MySQL's date that is not set
                return None
            if self._format:
                problem = f"does not fit {self._format!r}. Mend the value, or change {_KEY}."
            else:
                problem = f"is not a date. Mend the value (as in 2020-03-31), or set {_KEY}."
            raise UnreadableDate(problem) from None

    def _wrapped_number(self, value: dict[str, object], digits: str) -> int | None:
        """Read a wrapped number as a date. MongoDB's `$date` always counts milliseconds."""
        if "$date" not in value and not digits.startswith("-"):
            return self.day(digits)
        self.resolutions.add("week")
        return _ordinal(_EPOCH + timedelta(milliseconds=int(digits)))

    def _formatted(self, text: str, form: str) -> tuple[date, Unit]:
        if form not in NAMED_FORMATS:
            unit: Unit = "month" if re.search("%[mbB]", form) else "year"
            exact = re.search("%[djcxUWV]", form)
            return _parsed(text, form), "week" if exact else unit
        if form == "tweet-id":
            if not text.isdigit() or not 30_000_000_000 < int(text) < 2**63:
                raise UnreadableDate(
                    "is not a tweet id that holds a time. Ids before November 2010 hold none, and "
                    "a spreadsheet rounds them unless their column is imported as text."
                )
            return _EPOCH + timedelta(milliseconds=(int(text) >> 22) + 1288834974657), "week"
        if form == "julian":
            return date.fromordinal(int(float(text) - _JULIAN)), "week"
        whole = int(text) if text.isdigit() else int(float(text) // 1)
        if form == "excel":
            return date(1899, 12, 30) + timedelta(days=whole), "week"
        return _EPOCH + timedelta(seconds=whole // _PER_SECOND[form]), "week"

    def _any(self, text: str) -> tuple[date, Unit]:
        if text[4:5] == "-" == text[7:8] or text[8:9] == "T" or text[4:6] == "-W":
            try:
                return datetime.fromisoformat(text), "week"
            except ValueError:
                pass
        if number := _NUMBER.fullmatch(text):
            if len(number[1]) == 7 and text.startswith("24"):  # 1858 to 2132, as SQLite counts
                return self._formatted(text, "julian")
            return self._number(number[1])
        text = text.lower()
        if ":" not in text:
            text = _DOTTED_CLOCK.sub(r"\1:\2\3", text)
        clock = _CLOCK.search(text)
        if clock is None:
            return self._day(text)
        day, unit = self._day(f"{text[: clock.start()]} {text[clock.end() :]}")
        hour = int(clock["hour"])
        if hour > (12 if clock["half"] else 24):
            raise ValueError
        if clock["half"]:
            hour = hour % 12 + (12 if clock["half"] == "p" else 0)
        ahead = 60 * _ZONES.get(clock["zone"], 0)
        if clock["sign"]:
            ahead = int(f"{clock['sign']}1") * (
                60 * int(clock["hours"]) + int(clock["minutes"] or 0)
            )
        return day + timedelta((60 * hour + int(clock["minute"]) - ahead) // (24 * 60)), unit

    def _number(self, digits: str) -> tuple[date, Unit]:
        if len(digits) in (6, 8, 12, 14) and digits[:2] in ("17", "18", "19", "20"):
            with contextlib.suppress(ValueError):
                day = date(int(digits[:4]), int(digits[4:6]), int(digits[6:8] or 1))
                return day, "week" if digits[6:] else "month"
        # From 1973 until now, each unit has a range of its own.
        for per_second in (1, 10**3, 10**6):
            seconds = int(digits) // per_second
            if 10**8 <= seconds < 10**10 and _EPOCH + timedelta(0, seconds) < self._latest:
                return _EPOCH + timedelta(0, seconds), "week"
        raise UnreadableDate(
            f"is a number that could mean several dates. Set {_KEY} to one of "
            f"{', '.join(NAMED_FORMATS)}, or to a pattern such as %Y%m%d."
        )

    def _read_day(self, text: str) -> tuple[date, Unit]:
        text = _WEEKDAY.sub("", " ".join(text.split()).strip(" ,"))
        if (form := _AMID_WORDS.fullmatch(text)) and {*_words(form[1] + form[3])} <= _vocabulary()[
            1
        ]:
            text = form[2]
        if form := re.fullmatch(r"([12]\d{3})(?:\.0)?", text):
            return date(int(form[1]), 1, 1), "year"
        if form := re.fullmatch(r"(\d{4})[- ]?q([1-4])|q([1-4])[- /]?(\d{4})", text):
            return date(int(form[1] or form[4]), 3 * int(form[2] or form[3]) - 2, 1), "quarter"
        # 2019.5 may be a fraction of a year, and a spreadsheet turns 2019.10 into 2019.1.
        if (form := _YEAR_FIRST.fullmatch(text)) and not re.fullmatch(r"\d{4}\.\d+", text):
            day = date(int(form[1]), int(form[2]), int(form[3] or 1))
            return day, "week" if form[3] else "month"
        if form := re.fullmatch(r"(\d\d?)[-/.](\d{4})", text):
            return date(int(form[2]), int(form[1]), 1), "month"
        # With dashes, 19-10-01 has its year first as often as last.
        if (form := _YEAR_LAST.fullmatch(text)) and (len(form[4]) == 4 or form[2] != "-"):
            return self._numeric_day(int(form[1]), int(form[3]), self._year(form[4])), "week"
        return self._named_day(text)

    def _numeric_day(self, first: int, second: int, year: int) -> date:
        if first == second or min(first, second) > 12:
            return date(year, first, second)
        order = self._order()
        if order is None:
            raise UnreadableDate(
                f"may have the day or the month first, and no date in the file shows which. Set "
                f"{_KEY}, as in %d/%m/%Y or %m/%d/%Y."
            )
        day, month = (first, second) if order == "day" else (second, first)
        if month > 12:
            raise UnreadableDate(
                f"does not have the {order} first, as other dates in the file do. Write them all "
                f"one way, and set {_KEY} if need be."
            )
        return date(year, month, day)

    def _named_day(self, text: str) -> tuple[date, Unit]:
        words = _words(re.sub(r"(?<=\d)(?:st|nd|rd|th|º)\b| of ", " ", text))
        numbers = [word for word in words if word.isdigit()]
        names = [word for word in words if not word.isdigit()]
        if len(numbers) == 1 and len(numbers[0]) == 4:
            return date(int(numbers[0]), _month(names), 1), "month"
        day, year = reversed(numbers) if numbers and len(numbers[0]) == 4 else numbers
        return date(self._year(year), _month(names), int(day)), "week"

    def _year(self, digits: str) -> int:
        if len(digits) == 4:
            return int(digits)
        self.short_years = True
        return datetime.strptime(digits, "%y").year
