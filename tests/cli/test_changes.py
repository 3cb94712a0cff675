import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tiny import tiny_model
from worlds import QUICK, WORDS, history, linear, planned, rows, write_study, write_toml

from worthit.jobs import graph
from worthit.learners.jobs import Predict
from worthit.replay import sources
from worthit.study.errors import InputError

pytestmark = pytest.mark.usefixtures("no_figures")
DATA = history(150)


@pytest.fixture
def command(tmp_path, cli):
    def call(data, name="run", option="fresh-labels:all+window:1", **changes):
        data.to_csv(tmp_path / "data.csv", index=False)
        return cli(
            name, write_toml(tmp_path / "s.toml", linear("data.csv", option, **changes)), "--json"
        )

    return call


def test_a_late_label_is_named_with_the_jobs_that_it_repeats(command):
    command(DATA)
    late = pd.concat([DATA, rows(1, 1).assign(date="2018-01-01")])
    planned = command(late, "plan").json
    said = f"Task 'topic': 2018 gained 1 label; {planned['jobs']['todo']} job(s) depend on it."
    assert said in planned["warnings"] and 0 < planned["jobs"]["todo"] < planned["jobs"]["total"]
    assert command(late).err.startswith(said)
    assert "depend on it" not in command(pd.concat([late, rows(2020, 150)])).err


def test_a_changed_setting_is_named(command):
    command(DATA)
    assert (
        "train_until changed from 2016 to 2017, so" in command(DATA, task={"train_until": 2017}).err
    )


def test_a_change_of_advice_comes_with_its_cause(command):
    def changed(data, **changes):
        return command(data, **changes).json["decisions"][0]["changed"]

    assert changed(DATA) is None
    drifted = pd.concat([DATA, *(rows(y, 150, rename={"sport": "games"}) for y in (2020, 2021))])
    assert changed(drifted) == {"was": "keep", "why": "2020 and 2021 are new"}
    assert changed(drifted) is None
    dear = changed(drifted, name="report", prices={"point": 1, "update": 999})
    assert dear == {"was": "fresh-labels:all+window:1", "why": "the prices or the volume changed"}


def test_an_old_store_runs_only_the_corrected_yardstick(tmp_path, cli, no_figures):
    old = shutil.copytree(Path(__file__).parents[1] / "fixtures/every-option", tmp_path / "old")
    ran = cli("run", old / "study.toml", "--store", old / "store", "--json")
    assert ran.json["jobs"]["ran"] == 4


def test_a_store_that_is_deleted_in_mid_run_is_an_error(command, tmp_path, monkeypatch):
    monkeypatch.setattr(Predict, "run", lambda *_: shutil.rmtree(tmp_path / ".worthit") or {})
    ended = command(DATA)
    assert ended.code == 1 and "was deleted" in ended.err


def test_the_disk_forecast_counts_the_classes(command, tmp_path):
    data = history(1500, range(2016, 2019))
    data["label"] = [f"class {n % 300}" for n in range(len(data))]
    forecast = command(data, "plan", option="keep").json["forecast"]["disk_bytes"]
    command(data, option="keep")
    used = sum(path.stat().st_size for path in (tmp_path / ".worthit").rglob("*") if path.is_file())
    assert 0.7 < forecast / used < 1.5


@pytest.mark.parametrize("chain", [False, True])
def test_a_study_past_the_limit_is_refused_before_a_job_is_built(
    chain, tmp_path, world_model, monkeypatch
):
    data = rows(1, 9600).assign(date=[f"{1980 + n // 240}-{n % 12 + 1}-01" for n in range(9600)])
    models = [{"name": "m", "source": str(world_model)}]
    study = linear(
        data,
        "fresh-labels:5+when:2",
        models=models,
        period="month",
        seeds=5,
        task={"train_until": 1980},
    )
    if chain:
        study |= {"chains": [{"name": "c", "base": "m", "corpus": {"file": data}}], "decision": {}}
    monkeypatch.setattr(graph.Graph, "add", lambda *_: pytest.fail("a job was built"))
    with pytest.raises(InputError, match="limit of 200,000"):
        planned(tmp_path, study)


def test_a_metric_may_name_a_class_by_its_number_in_a_hugging_face_file(tmp_path):
    names = '{"info": {"features": {"label": {"_type": "ClassLabel", "names": ["no", "yes"]}}}}'
    table = pa.Table.from_pandas(DATA.assign(label=DATA.index % 2), preserve_index=False)
    pq.write_table(table.replace_schema_metadata({"huggingface": names}), tmp_path / "a.parquet")
    plain = DATA.assign(label=DATA.index % 2)
    tasks = [{"name": "undated", "train": tmp_path / "a.parquet", "test": plain}]
    study = linear(tmp_path / "a.parquet", metric="f1:1")
    for task in planned(tmp_path, study | {"tasks": study["tasks"] + tasks}).tasks:
        assert (task.metric, task.labels) == ("f1:yes", ["no", "yes"])


@pytest.mark.parametrize("architecture", ["bertweet", "bert"])
def test_only_a_model_whose_results_were_wrong_runs_again(architecture, tmp_path, cli, monkeypatch):
    model = tiny_model(tmp_path / "m", architecture, words=WORDS)
    study = write_study(tmp_path, model, DATA[:300], seeds=1, finetune={"epochs": 1}, **QUICK)
    with monkeypatch.context() as old:  # as format 1 was first written: no note of either kind
        old.setattr(sources, "correction", lambda folder: None)
        first = cli("run", study, "--json").json
    for note in (tmp_path / ".worthit/models").iterdir():
        if {"head", "advice"} & json.loads(note.read_text()).keys():
            note.unlink()
    again, wrong = cli("run", study, "--json"), architecture == "bertweet"
    assert again.json["jobs"]["ran"] == first["jobs"]["ran"] * wrong
