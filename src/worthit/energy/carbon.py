"""Energy to carbon. Done at report time, so a new country retrains nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from worthit.energy.tables import energy_mixes
from worthit.study.entries import Cost, Energy
from worthit.study.errors import InputError

JOULES_PER_KWH = 3.6e6
WORLD_G_PER_KWH = 475.0  # IEA, Global Energy & CO2 Status Report 2019, as CodeCarbon has it
CAR_G_PER_KM = 107.9  # new cars in the EU in 2020, the figure behind the paper's kilometres

Method = Literal["measured", "modelled", "declared"]


@dataclass(frozen=True)
class Carbon:
    """An amount, and how it was obtained. An unknown term makes a sum unknown."""

    kg: float | None = 0.0
    kwh: float | None = 0.0
    methods: frozenset[Method] = frozenset()
    hours: float = 0.0  # of compute, as far as they are known

    def __add__(self, other: "Carbon") -> "Carbon":
        return Carbon(
            None if self.kg is None or other.kg is None else self.kg + other.kg,
            None if self.kwh is None or other.kwh is None else self.kwh + other.kwh,
            self.methods | other.methods,
            self.hours + other.hours,
        )

    def __mul__(self, factor: float) -> "Carbon":
        return Carbon(
            None if self.kg is None else self.kg * factor,
            None if self.kwh is None else self.kwh * factor,
            self.methods,
            self.hours * factor,
        )

    @property
    def km(self) -> float | None:
        return None if self.kg is None else 1000 * self.kg / CAR_G_PER_KM


UNKNOWN = Carbon(None, None)


def total(amounts: Iterable[Carbon]) -> Carbon:
    return sum(amounts, Carbon())


def mean(amounts: Iterable[Carbon]) -> Carbon:
    """The mean of the amounts that are known."""
    known = [amount for amount in amounts if amount.kg is not None]
    return total(known) * (1 / len(known)) if known else UNKNOWN


@dataclass(frozen=True)
class Grid:
    g_per_kwh: float
    source: str
    pue: float

    @classmethod
    def of(cls, settings: Energy) -> "Grid":
        if settings.g_per_kwh is not None:
            return cls(settings.g_per_kwh, "the study file", settings.pue)
        if settings.country is None:
            return cls(WORLD_G_PER_KWH, "the world average", settings.pue)
        code, g_per_kwh = _country(settings.country.strip())
        return cls(g_per_kwh, code, settings.pue)

    def kg(self, joules: float) -> float:
        return joules / JOULES_PER_KWH * self.pue * self.g_per_kwh / 1000

    def metered(self, joules: float, methods: Iterable[Method], seconds: float = 0) -> Carbon:
        return Carbon(self.kg(joules), joules / JOULES_PER_KWH, frozenset(methods), seconds / 3600)

    def declared(self, cost: Cost) -> Carbon:
        """A declared cost stands as declared: no PUE, and this grid only if it names none."""
        if cost.hours is None or cost.watts is None:
            return Carbon(cost.kg, None, frozenset({"declared"}))
        kwh = cost.hours * cost.watts / 1000
        g_per_kwh = self.g_per_kwh if cost.g_per_kwh is None else cost.g_per_kwh
        return Carbon(kwh * g_per_kwh / 1000, kwh, frozenset({"declared"}), cost.hours)


def _country(name: str) -> tuple[str, float]:
    """Return a country's three-letter code and its grid's grams of CO2e for a kWh."""
    import pycountry

    grids = energy_mixes()
    # ISO 3166 reserves UK without assigning it, and has longer names than the table of grids.
    codes = {"UK": "GBR"} | {grid["country_name"].upper(): code for code, grid in grids.items()}
    try:
        code = pycountry.countries.lookup(name).alpha_3
    except LookupError:
        code = codes.get(name.upper(), name.upper())
    if (g_per_kwh := grids.get(code, {}).get("carbon_intensity")) is None:
        raise InputError(
            f"energy.country: no grid is known for {name!r}. Give a country's ISO code or English "
            'name, such as "CH", "CHE" or "Switzerland", or give g_per_kwh.'
        )
    return code, float(g_per_kwh)
