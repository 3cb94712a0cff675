"""The periods that a study names, checked against those that its data hold."""

from worthit.study.errors import InputError
from worthit.study.periods import Period, Unit, finer


def span(
    place: str, present: list[Period], start: Period | None, end: Period | None, unit: Unit
) -> tuple[Period, Period]:
    """Return `start` and `end` in the study's unit, by default the data's first and last."""
    first = present[0] if start is None else in_unit(start, unit, f"{place}: start", last=False)
    last = present[-1] if end is None else in_unit(end, unit, f"{place}: end", last=True)
    if not any(first <= period <= last for period in present):
        raise InputError(
            f"{place}: no rows from {first} to {last}. The data run from {present[0]} to "
            f"{present[-1]}: change `start` or `end`."
        )
    return first, last


def in_unit(period: Period, unit: Unit, place: str, last: bool) -> Period:
    if finer(period.unit, unit):
        raise InputError(
            f"{place} = {period} is a {period.unit}, but the study's period is a {unit}. "
            f'Write "{period.first(unit)}", or set period = "{period.unit}".'
        )
    return period.last(unit) if last else period.first(unit)


def check_resolution(place: str, resolution: Unit, unit: Unit) -> None:
    if finer(unit, resolution):
        raise InputError(
            f"{place}: some dates give only a {resolution}, so their {unit} is unknown. "
            f'Choose the period "{resolution}".'
        )
