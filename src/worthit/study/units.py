"""Quantities in the unit that suits their size."""

import math
from collections.abc import Sequence

UNKNOWN = "unknown"
MINUS = "−"
MASSES = ((1e3, "t"), (1.0, "kg"), (1e-3, "g"), (1e-6, "mg"), (1e-9, "µg"))
_ENERGIES = ((1e3, "MWh"), (1.0, "kWh"), (1e-3, "Wh"), (1e-6, "mWh"))
_DISTANCES = ((1.0, "km"), (1e-3, "m"), (1e-5, "cm"), (1e-6, "mm"))


def figure(value: float) -> str:
    """Three significant digits, with no exponent and no trailing zero."""
    if value == 0:
        return "0"
    decimals = max(0, 2 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return (text.rstrip("0").rstrip(".") if decimals else text).replace("-", MINUS)


def unit_for(value: float, units: Sequence[tuple[float, str]]) -> tuple[float, str]:
    """The largest unit of which `value`, once rounded, is at least one."""
    return next((unit for unit in units if abs(value) >= 0.9995 * unit[0]), units[-1])


def _quantity(value: float, units: Sequence[tuple[float, str]], zero: str) -> str:
    size, name = unit_for(value, units)
    return f"{figure(value / size)} {name}" if value else zero


def mass(kg: float | None) -> str:
    return UNKNOWN if kg is None else _quantity(kg, MASSES, "0 g")


def energy(kwh: float | None) -> str:
    return UNKNOWN if kwh is None else _quantity(kwh, _ENERGIES, "0 Wh")


def distance(km: float | None) -> str:
    return UNKNOWN if km is None else _quantity(km, _DISTANCES, "0 m")


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{round(seconds, 1):g} s"
    if (whole := round(seconds)) < 3600:
        return _two_units(whole, 60, "min", "s")
    if (minutes := round(seconds / 60)) < 48 * 60:
        return _two_units(minutes, 60, "h", "min")
    return _two_units(round(seconds / 3600), 24, "days", "h")


def _two_units(amount: int, per: int, large: str, small: str) -> str:
    parts = zip(divmod(amount, per), (large, small), strict=True)
    return " ".join(f"{number:,} {name}" for number, name in parts if number)
