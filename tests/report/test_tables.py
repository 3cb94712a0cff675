import csv
import io
import re
import shutil
import subprocess

import pytest
from report import made_up
from report.made_up import model, score, task

from worthit.report.formats import as_csv, as_latex, as_markdown
from worthit.report.lookup import Lookup
from worthit.report.paper import paper_tables as tables
from worthit.scores import results


def rows(table):
    return list(csv.DictReader(io.StringIO(as_csv(table))))


def shown(table):
    return {row[0].text: row[1:] for group in table.groups for row in group}


@pytest.fixture
def small():
    means = {"plain": (50, 80, 40), "old": (60, 70, 41), "new": (62.5, 69, 42)}
    scores = [
        score(name, key, mean, sd=sd)
        for name, values in means.items()
        for key, mean, sd in zip(("a", "b", "apart"), values, (1, 2, 9), strict=True)
    ]
    scores += [score(name, "average", sum(row[:2]) / 2, sd=None) for name, row in means.items()]
    return made_up.findings(
        [model("plain"), model("old"), model("new", 2e-3, parent="old", root="old")],
        lines=[results.LineageRow(name="old", models=["old", "new"])],
        tasks=[task("a"), task("apart", in_average=False), task("b"), task("b/one", parent="b")],
        scores=scores,
        comparisons=[
            made_up.comparison("old", "plain", "a", 10, p_boostsa=0.001),
            made_up.comparison("new", "plain", "a", 0.5, p_boostsa=0.009),
            made_up.comparison("new", "old", "a", 2.5, p_boostsa=0.01),
        ],
    )


def test_checkpoints_are_differences_from_their_root_with_the_best_in_bold(small):
    table = tables.scores(Lookup(small))
    assert table.header == ["Model", "a", "b", "Avg", "apart"]
    assert [cell.text for cell in shown(table)["new"]] == ["+2.50", "−1.00", "+0.75", "+1.00"]
    assert [cell.bold for cell in shown(table)["new"]] == [True, False, True, True]
    assert "| plain | 50.00 | **80.00** | 65.00 | 40.00 |" in as_markdown(table)
    assert as_csv(table).splitlines() == [
        "model,a,b,average,apart,relative_to",
        "plain,50,80,65,40,",
        "old,60,70,65,41,",
        "new,2.5,-1,0.75,1,old",
    ]


def test_a_checkpoint_whose_root_has_no_score_shows_its_own(small):
    scores = [row for row in small.scores if row.model != "old"]
    *_, old, new = rows(tables.scores(Lookup(small.model_copy(update={"scores": scores}))))
    assert (old["a"], new["a"], new["relative_to"]) == ("", "62.5", "")


def test_the_average_deviation_is_the_mean_of_the_tasks_deviations(small):
    assert rows(tables.deviations(Lookup(small)))[0]["average"] == "1.5"


def test_significance_marks_both_tests_and_follows_the_listed_pairs(small):
    table = tables.significance(Lookup(small))
    assert [shown(table)[name][1].text for name in ("old", "new")] == ["+10.00†•", "+0.50•"]
    setup = small.setup.model_copy(update={"comparisons": [("new", "old")]})
    listed = tables.significance(Lookup(small.model_copy(update={"setup": setup})))
    assert [(row["model"], row["baseline"], row["p_boostsa"]) for row in rows(listed)] == [
        ("new", "old", "0.01")
    ]
    assert shown(listed)["new"][1].text == "+2.50†"
    assert "unavailable" in tables.significance(Lookup(made_up.imported())).caption


def test_footprints_are_in_a_unit_that_shows_them_and_in_kg_for_scripts(small):
    table = tables.footprint(Lookup(small))
    assert table.header[3] == "Total (g)" and shown(table)["new"][2].text == "2.40"
    assert rows(table)[2]["total_kg"] == "0.0024"
    published = shown(tables.footprint(Lookup(made_up.imported())))["22-3"]
    assert [published[at].text for at in (2, 3, 5)] == ["80.37", "745 km", "declared"]


def test_the_recipe_shows_only_what_an_override_changes(small):
    (finetune, _) = tables.recipe(Lookup(small)).groups
    assert [[cell.text for cell in row[1:]] for row in finetune if row[3].text != "all"] == [
        ["Epochs", "3", "large"]
    ]


def test_names_stay_text_in_csv_and_markdown():
    for table in tables.tables(Lookup(made_up.hostile())):
        for field in (field for row in csv.reader(io.StringIO(as_csv(table))) for field in row):
            if field.startswith(("=", "+", "-", "@")):
                float(field)
        markdown = as_markdown(table)
        assert "<script" not in markdown and "[bold]" not in markdown and "\x1b" not in markdown
        lines = [line.replace(r"\|", "") for line in markdown.splitlines() if line.startswith("|")]
        assert {line.count("|") for line in lines} == {len(table.header) + 1}


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="pdflatex is not on PATH")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles_with_booktabs_alone_and_fits_with_graphicx(packages, tmp_path):
    body = [
        as_latex(table) + r"\clearpage"
        for build in (made_up.hostile, made_up.imported, made_up.empty, made_up.chains_only)
        for table in tables.tables(Lookup(build()))
    ]
    opening = [r"\documentclass{article}", rf"\usepackage{{{packages}}}", r"\begin{document}"]
    (tmp_path / "all.tex").write_text("\n".join([*opening, *body, r"\end{document}"]), "ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-1500:]
    # An overfull caption names a font in the log, and an overfull table only its box.
    too_wide = re.findall(rb"Overfull \\hbox.*\n *(?:\[\])+ *\n", done.stdout)
    assert bool(too_wide) == ("graphicx" not in packages)
