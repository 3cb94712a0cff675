import re
from pathlib import Path

import pytest
from report import made_up, replayed
from report.made_up import decision, option
from report.replayed import PRICES, study

from worthit.report import plots
from worthit.report.lookup import Lookup
from worthit.report.page.document import page
from worthit.report.page.sections import section
from worthit.report.paper import option_charts
from worthit.report.paper.canvas import house_style
from worthit.scores.results import Findings


def view(build, findings):
    return build(findings.decisions[0], Lookup(findings))


def text_of(findings):
    html = page(Lookup(findings), [], [])
    return " ".join(
        re.sub("<[^>]*>", " ", html[html.index("<body>") :].replace("<wbr>", "")).split()
    )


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


def test_the_picture_follows_keep_on_the_rows_that_the_options_are_scored_on():
    guessing, advice, keep = view(plots.over_time, study(PRICES)).series
    assert [score for _, score in keep.points] == [71, 71, 66, 64, 62, 60, 58, 56, 54, 52]
    assert advice.name == "the advice: fresh-labels:200+every:2" and advice.points[-1] == (10, 68)
    assert {score for _, score in guessing.points} == {20}
    _, other, _ = view(plots.over_time, study(PRICES | {"error": 0.2})).series
    assert other.name.startswith("not advised")


def test_many_options_are_grouped_and_folded():
    options = {f"fresh-labels:{n}": (n, 8 * n, 8) for n in range(3, 17)}
    found = view(section, study(options=options | {"fresh-labels:1": (-1, 8, 8)}))
    ((verdict, shown),) = found.groups
    assert verdict == "worth it" and [o.gain for o in shown] == [16, 15, 14, 13, 12, 3]
    assert [len(group) for _, group in found.folds] == [8, 1]


def test_a_study_without_a_chain_shows_its_checks_and_nothing_of_the_paper():
    text = text_of(replayed.priced())
    assert "Errors, left alone 6,000 EUR 5,100 with advice" in text
    assert "9 classifiers were trained" in text and "Health 70%" in text and "mpox" in text
    assert not re.search("continuous|checkpoint|fine-tun|dashed", text, re.IGNORECASE)


def test_each_of_several_tasks_gets_its_own_answer():
    findings = replayed.priced()
    more = {
        "tasks": [*findings.tasks, findings.tasks[0].model_copy(update={"name": "tone"})],
        "decisions": [
            *findings.decisions,
            findings.decisions[0].model_copy(update={"task": "tone", "learnt": False}),
        ],
    }
    text = text_of(findings.model_copy(update=more))
    assert "The task was not learnt for tone" in text and "worth it in 1 of 2" in text
    assert "For tone, the task was not learnt." in text
    assert "The answer for topic Yes, an update" in text


def test_a_chains_shares_add_up_only_on_the_test_parts():
    findings = made_up.dated()
    whole = [task.model_copy(update={"score_on": "all"}) for task in findings.tasks]
    assert "add up" in text_of(findings)
    assert "add up" not in text_of(findings.model_copy(update={"tasks": whole}))


@pytest.mark.parametrize("folder", ["schema1", "every-option"])
def test_old_results_still_get_a_page(folder):
    path = Path(__file__).parents[1] / "fixtures" / folder / "results.json"
    text = text_of(Findings.model_validate_json(path.read_bytes()))
    assert "left alone (keep)" in text and "None" not in text
