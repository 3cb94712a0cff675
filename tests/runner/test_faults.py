import json
import resource
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from processes import attempts
from worlds import QUICK, history, keys, planned, scores_of, write_study

from worthit.engine import tensors
from worthit.learners.jobs import Fit
from worthit.runner.schedule import Schedule
from worthit.store import weights

pytestmark = pytest.mark.usefixtures("no_figures")
DATA = history(80, range(2016, 2019))


def test_a_nan_loss_fails_its_jobs_alone(tmp_path, world_model, cli):
    wild = {"name": "wild", "source": str(world_model), "finetune": {"learning_rate": 1e30}}
    models = [{"name": "tiny", "source": str(world_model)}, wild]
    ended = cli("run", write_study(tmp_path, world_model, DATA, models=models), "--json")
    results = json.loads(ended.out)
    assert ended.code == 1
    assert "learning_rate" in ended.err and "Traceback" not in ended.err
    assert (results["jobs"]["failed"], results["jobs"]["missing"]) == (2, 6)
    assert {score["model"] for score in results["scores"]} == {"tiny"}
    assert "fine-tune wild on topic, seed 1: failed" in results["missing"][0]
    made = attempts(tmp_path / ".worthit")
    assert [a["outcome"] for a in made].count("failed") == 2
    assert results["spent"]["seconds"] == pytest.approx(sum(a["seconds"] for a in made))


@pytest.mark.parametrize(
    "pattern",
    [
        "results/*/probabilities.parquet",
        "results/*/record.json",
        "results/*/model/model.safetensors",
        "weights/*",
        "cache/*/*",
        "models/*",
    ],
)
def test_a_damaged_file_is_never_used(pattern, tmp_path, world_model, cli):
    study = write_study(tmp_path, world_model, DATA, chain=True, seeds=1, **QUICK)
    first, store = cli("run", study, "--json").json, tmp_path / ".worthit"
    files = [path for path in store.glob(pattern) if path.is_file()]
    assert files
    for path in files:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0x01
        path.write_bytes(content)
    if pattern.startswith(("weights", "cache")):  # a cache is only read when a job needs it
        for path in list(store.glob("results/*/probabilities.parquet")):
            shutil.rmtree(path.parent)
    again = cli("run", study, "--json").json
    assert scores_of(again) == scores_of(first)
    assert again["jobs"]["missing"] == 0
    said = any("damaged" in warning for warning in again["warnings"])
    assert said == pattern.startswith(("results", "weights"))
    assert not any("differ" in warning and "rebuilt" in warning for warning in again["warnings"])


@contextmanager
def small_disk(folder):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=200k", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk needs the right to mount")
    try:
        yield lambda: subprocess.run(["mount", "-o", "remount,size=50m", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_named_and_the_next_run_finishes(study, tmp_path, cli):
    expected = cli("run", study, "--json").json
    with small_disk(tmp_path / "disk") as make_room:
        ended = cli("run", study, "--store", tmp_path / "disk", "--json")
        assert ended.code == 1
        assert "the disk is full" in ended.err and "Traceback" not in ended.err
        assert json.loads(ended.out)["spent"]["kg"] > 0
        make_room()
        again = cli("run", study, "--store", tmp_path / "disk", "--json").json
        assert scores_of(again) == scores_of(expected)


def test_a_write_that_breaks_off_leaves_nothing_that_looks_finished(study, tmp_path, cli):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        ended = cli("run", study, "--json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (ended.code, json.loads(ended.out)["jobs"]["failed"]) == (1, 2)
    assert not [*tmp_path.glob(".worthit/weights/*"), *tmp_path.glob(".worthit/results/*")]
    assert cli("run", study, "--json").json["jobs"]["missing"] == 0


def test_dropped_weights_are_rebuilt_when_a_new_period_needs_them(tmp_path, world_model, cli):
    none = {"cache": {"weights_gb": 0}, **QUICK}
    first = cli("run", write_study(tmp_path, world_model, DATA, **none), "--json").json
    assert not list(tmp_path.glob(".worthit/weights/*"))
    assert len(attempts(tmp_path / ".worthit")) == first["jobs"]["ran"] == 8
    longer = write_study(tmp_path, world_model, history(80, range(2016, 2020)), **none)
    again = cli("run", longer, "--json").json
    assert (again["jobs"]["ran"], again["jobs"]["reused"]) == (4, 6)
    assert again["models"][0]["footprint"] == first["models"][0]["footprint"]
    assert not any("rebuilt" in warning for warning in again["warnings"])


def test_a_rebuild_that_differs_is_reported(tmp_path, world_model, cli, monkeypatch):
    none = {"cache": {"weights_gb": 0}, **QUICK}
    assert cli("run", write_study(tmp_path, world_model, DATA, **none)).code == 0
    put = weights.put

    def on_other_hardware(store, key, file):
        saved, record = tensors.read(file)
        saved["classifier.bias"] = saved["classifier.bias"] + 1e-6
        tensors.write(saved, record, file)
        return put(store, key, file)

    monkeypatch.setattr(weights, "put", on_other_hardware)
    longer = write_study(tmp_path, world_model, history(80, range(2016, 2020)), **none)
    assert "rebuilt, and differ" in " ".join(cli("run", longer, "--json").json["warnings"])


def test_a_large_round_tokenized_on_demand_gives_the_same_checkpoint(
    tmp_path, world_model, cli, monkeypatch
):
    study = write_study(tmp_path, world_model, DATA, chain=True, tasks=[], adapt={"max_length": 6})
    ahead = cli("run", study, "--store", tmp_path / "a", "--json").json
    monkeypatch.setattr("worthit.jobs.language_model.MOST_TOKENIZED_AHEAD", 1)
    on_demand = cli("run", study, "--store", tmp_path / "b", "--json").json
    assert on_demand["perplexity"] == ahead["perplexity"] != []
    assert on_demand["warnings"] == ahead["warnings"]


def test_jobs_run_seed_by_seed_with_the_baseline_first(tmp_path, world_model):
    graph = planned(tmp_path, keys(world_model, history(), chain=True, seeds=3)).graph
    schedule, order = Schedule(graph, list(graph.jobs)), []
    while key := schedule.take():
        assert set(graph.jobs[key].parents) <= set(order)
        order.append(key)
        schedule.finish(key)
    assert len(order) == len(graph.jobs)
    assert graph.titles[order[0]] == "fine-tune tiny on topic, seed 1"
    seeds = [graph.jobs[key].seed for key in order if isinstance(graph.jobs[key], Fit)]
    assert seeds == sorted(seeds)
