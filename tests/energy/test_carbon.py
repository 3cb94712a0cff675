import pytest

from worthit import InputError
from worthit.energy.carbon import UNKNOWN, Grid
from worthit.energy.tables import energy_mixes
from worthit.study.entries import Cost, Energy


def test_carbon_is_energy_times_pue_times_intensity():
    grid = Grid.of(Energy(g_per_kwh=200, pue=1.5))
    amount = grid.metered(7.2e6, ["measured"])
    assert (amount.kwh, amount.kg) == pytest.approx((2, 0.6))
    assert (amount + UNKNOWN).kg is None


def test_a_declared_cost_stands_as_declared():
    grid = Grid.of(Energy(country="fra", pue=2))
    assert grid.declared(Cost(hours=134.4, watts=300, g_per_kwh=153)).kg == pytest.approx(
        6.169, 1e-4
    )
    assert (grid.declared(Cost(kg=6.17)).kg, grid.declared(Cost(kg=6.17)).kwh) == (6.17, None)


def test_countries():
    assert Grid.of(Energy(country="GBR")).g_per_kwh == pytest.approx(217, abs=1)
    assert Grid.of(Energy()).source == "the world average"
    for unknown in "Narnia", "Swizerland", "AQ":
        with pytest.raises(InputError, match=f"no grid is known for '{unknown}'"):
            Grid.of(Energy(country=unknown))


@pytest.mark.parametrize(
    ("name", "code"),
    [("CH", "CHE"), ("UK", "GBR"), ("gb", "GBR"), ("Germany", "DEU"), ("Russia", "RUS")],
)
def test_a_country_is_known_by_its_codes_and_names(name, code):
    assert Grid.of(Energy(country=name)) == Grid(energy_mixes()[code]["carbon_intensity"], code, 1)
