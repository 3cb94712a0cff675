import pytest
from report import made_up
from report.made_up import decision, option

from worthit.report import option_charts
from worthit.report.canvas import house_style
from worthit.report.lookup import Lookup
from worthit.report.page import page


def test_a_key_in_a_warning_is_set_as_code_and_the_rest_stays_text():
    findings = made_up.single().model_copy(update={"warnings": ["`until` is unknown for <b>."]})
    assert "<code>until</code> is unknown for &lt;b&gt;." in page(Lookup(findings), [], [])


@pytest.mark.parametrize(("dearest", "to_scale"), [(9e-4, True), (9e-2, False)])
def test_one_dear_option_does_not_heap_up_the_others(dearest, to_scale):
    costs = {"keep": 0, "recalibrate": 1e-4, "self-label": 2e-4, "switch:large": dearest}
    options = [option(name, 1.0, kg=kg) for name, kg in costs.items()]
    with house_style():
        chart = option_charts.against_carbon(decision(options))
    assert (b"not to scale" not in chart.files["svg"]) == to_scale
