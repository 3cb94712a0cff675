import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pyarrow.parquet as pq
import pytest
from report import made_up

from worthit.report import write
from worthit.report.lookup import Lookup
from worthit.report.page import heat
from worthit.report.paper.figures import file_names
from worthit.report.write import write_report
from worthit.scores import results


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_a_report_has_every_file(written):
    out = written(made_up.monthly)
    assert results.Findings.model_validate_json((out / "results.json").read_bytes()) == (
        made_up.monthly()
    )
    assert json.loads((out / "results.json").read_bytes())["schema"] == 1
    assert pq.read_table(out / "predictions.parquet") == made_up.PREDICTIONS
    tables = ["scores", "recipe", "deviations", "significance", "footprint", "options"]
    assert names(out / "tables") == {f"{t}.{s}" for t in tables for s in ("csv", "md", "tex")}
    per_task = [f"{kind}-topic" for kind in ("timeline", "history", "gain-carbon", "gain-labels")]
    figures = ["cost", "timeline-average", *per_task]
    assert names(out / "figures") == {f"{f}.{s}" for f in figures for s in ("svg", "pdf", "png")}


@pytest.mark.parametrize("build", made_up.ALL)
def test_no_gap_shows_as_a_python_value_or_as_zero_kg(written, build):
    text = re.sub("<[^>]*>", " ", (written(build) / "report.html").read_text("utf-8"))
    assert not re.search(r"\b(None|nan|inf)\b|\b0\.00 kg", text)


def test_a_study_that_fine_tunes_nothing_is_written_without_matplotlib(tmp_path):
    code = f"""
import sys, pathlib
from report import made_up, replayed
from worthit.report.write import write_report
write_report(replayed.priced(), made_up.PREDICTIONS, pathlib.Path({str(tmp_path)!r}))
sys.exit("matplotlib" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])
    assert names(tmp_path / "tables") == {"options.csv", "options.md", "options.tex"}
    row = "topic,fresh-labels:200+every:2,worth it,68,9,8,10,1600,4,1e-06,300,900,600,500,700,"
    assert (tmp_path / "tables/options.csv").read_text().splitlines()[2] == row


def test_an_empty_store_is_marked_missing(written):
    html = (written(made_up.empty) / "report.html").read_text("utf-8")
    assert html.count("option missing") == 8 and "What is missing" in html
    assert "advised" not in html


def test_names_stay_text_in_html_and_svg(written):
    out = written(made_up.hostile)
    html = (out / "report.html").read_text("utf-8")
    assert "<script" not in html and "&lt;script&gt;" in html and "\x1b" not in html
    for path in (out / "figures").glob("*.svg"):
        assert not [node for node in ElementTree.parse(path).iter() if "script" in node.tag]


def test_file_names_are_safe_and_distinct_and_plain_ones_are_kept():
    tasks = ["stance/a", "stance-a", "Hate", "hate", "../../x", "感情", "y" * 300, "y" * 301, "?"]
    safe = file_names(tasks)
    assert [safe[task] for task in ("stance-a", "Hate", "感情")] == ["stance-a", "Hate", "感情"]
    assert len({name.casefold() for name in safe.values()}) == len(tasks)
    assert all(re.fullmatch(r"[\w.-]{1,60}", name) and ".." not in name for name in safe.values())


def test_stale_files_go_and_the_users_files_and_plot_settings_stay(tmp_path):
    out = tmp_path / "report"
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        write_report(made_up.single(), made_up.PREDICTIONS, out)
        assert matplotlib.rcParams["font.size"] == 30
    assert "timeline-emotion.pdf" in names(out / "figures")
    theirs = [out / "figures/timeline-mine.svg", out / "notes.md", tmp_path / "outside.csv"]
    for path in theirs:
        path.write_text("mine")
    theirs.append(out / "figures/timeline-emotion.svg")  # the report's own, and then edited
    theirs[-1].write_text("mine")

    assert write_report(made_up.empty(), made_up.PREDICTIONS, out) == out / "report.html"
    assert names(out / "figures") == {"timeline-mine.svg", "timeline-emotion.svg"}
    assert all(path.exists() for path in theirs) and not list(out.rglob("*.tmp"))


def test_the_numbers_survive_a_fault_in_drawing(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "figures", lambda lookup: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_report(made_up.single(), made_up.PREDICTIONS, tmp_path)
    assert names(tmp_path) == {
        "results.json",
        "predictions.parquet",
        "summary.md",
        ".worthit-files",
        ".worthit-lock",
    }


def test_heat_maps_frame_a_checkpoints_own_period_and_colour_lower_perplexity_as_better():
    _, perplexity, _, control = heat.checkpoint_maps(Lookup(made_up.dated()))
    rows = dict(perplexity.rows)
    assert rows["small"][-1].text == "100"
    assert rows["dct@2020"][-1].text == "−26%" and rows["dct@2020"][-1].shade > 0
    assert [tile.mark for tile in rows["dct@2017"]] == [None, "framed", None, None, None]
    assert not any(tile.mark for _, tiles in control.rows for tile in tiles)


def test_the_docs_name_every_field_of_the_results():
    docs = (Path(__file__).parents[2] / "docs/report.md").read_text("utf-8")
    schema = results.Findings.model_json_schema()
    fields = {name for shape in [schema, *schema["$defs"].values()] for name in shape["properties"]}
    assert {name for name in fields if not re.search(rf"`{name}(\[\])?`", docs)} == set()
