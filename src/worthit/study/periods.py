"""Calendar periods: 2020-03, 2020-Q1, 2020 and 2020s."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from worthit.study.errors import InputError

Unit = Literal["month", "quarter", "year", "decade"]
MONTHS: dict[Unit, int] = {"month": 1, "quarter": 3, "year": 12, "decade": 120}

_FORM = re.compile(
    r"(?P<year>[0-9]{4})(?:-(?P<month>0?[1-9]|1[0-2])|[- ]?Q(?P<quarter>[1-4])|(?<=0)(?P<s>s))?",
    re.IGNORECASE,
)


@dataclass(frozen=True, order=True)
class Period:
    """The `index`-th stretch of one `unit` since the start of year 0, in UTC."""

    unit: Unit
    index: int

    @classmethod
    def of_month(cls, month: int, unit: Unit) -> Self:
        """The period that holds a month, counted as `12 * year + month - 1`."""
        return cls(unit, int(month) // MONTHS[unit])

    @classmethod
    def parse(cls, text: str) -> Self:
        form = _FORM.fullmatch(text.strip())
        if form is None:
            raise InputError(f"{text!r} is not a period. Write 2020-03, 2020-Q1, 2020 or 2020s.")
        january = 12 * int(form["year"])
        if form["month"]:
            return cls("month", january + int(form["month"]) - 1)
        if form["quarter"]:
            return cls("quarter", january // 3 + int(form["quarter"]) - 1)
        return cls.of_month(january, "decade" if form["s"] else "year")

    def first(self, unit: Unit) -> "Period":
        """The period of another unit in which this one begins."""
        return Period.of_month(self.index * MONTHS[self.unit], unit)

    def last(self, unit: Unit) -> "Period":
        """The period of another unit in which this one ends."""
        return Period.of_month((self.index + 1) * MONTHS[self.unit] - 1, unit)

    def __add__(self, periods: int) -> "Period":
        return Period(self.unit, self.index + periods)

    def __str__(self) -> str:
        year, month = divmod(self.index * MONTHS[self.unit], 12)
        suffix = {
            "month": f"-{month + 1:02d}",
            "quarter": f"-Q{month // 3 + 1}",
            "year": "",
            "decade": "s",
        }
        return f"{year:04d}{suffix[self.unit]}"
