import json
import os
import shutil
from pathlib import Path

import pytest
from worlds import scores_of

import worthit
from worthit.store import weights
from worthit.store.runs import open_run, sweep
from worthit.store.store import Store

SCHEMA_1 = Path(__file__).parents[1] / "fixtures/schema1"


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(SCHEMA_1, tmp_path / "old")


def test_a_store_of_schema_1_opens_whole(old, cli, no_figures):
    stored = json.loads((old / "results.json").read_text("utf-8"))
    results = cli("run", old / "study.toml", "--store", old / "store", "--json").json
    assert results["jobs"] == {"ran": 0, "reused": stored["jobs"]["ran"], "failed": 0, "missing": 0}
    assert scores_of(results) == scores_of(stored)
    assert results["perplexity"] == [row | {"pseudo": True} for row in stored["perplexity"]]
    assert results["spent"]["kwh"] == pytest.approx(stored["spent"]["kwh"])
    checkpoint = [
        "dct@2016",
        "goal <mask>",
        "--study",
        old / "study.toml",
        "--store",
        old / "store",
    ]
    assert cli("fill-mask", *checkpoint).code == 0


def test_results_of_schema_1_open_whole():
    stored = json.loads((SCHEMA_1 / "results.json").read_text("utf-8"))
    results = worthit.Results.load(SCHEMA_1 / "results.json")
    assert list(results.scores["mean"]) == [score["mean"] for score in stored["scores"]]
    assert list(results.decisions.name) == [o["name"] for o in stored["decisions"][0]["options"]]
    assert results.answer


@pytest.mark.parametrize("command", ["run", "report", "plan", "fetch"])
def test_a_newer_store_is_refused_untouched(command, old, cli):
    def everything():
        return {path: path.stat().st_mtime_ns for path in old.rglob("*")}

    (old / "store/store.json").write_text('{"schema": 2}')
    before = everything()
    ended = cli(command, old / "study.toml", "--store", old / "store")
    assert (ended.code, "newer worthit" in ended.err) == (2, True)
    assert everything() == before


def test_newer_results_are_refused(old):
    newer = json.loads((old / "results.json").read_text("utf-8")) | {"schema": 2}
    (old / "results.json").write_text(json.dumps(newer))
    with pytest.raises(worthit.InputError, match="newer worthit"):
        worthit.Results.load(old)


def test_the_weight_cache_drops_the_oldest_but_never_what_a_run_needs(tmp_path):
    store = Store(tmp_path)
    for age, key in enumerate("abcd"):
        (tmp_path / "new").write_bytes(bytes(100))
        weights.put(store, key, tmp_path / "new")
        os.utime(weights.path(store, key), (age, age))

    def kept():
        return "".join(key for key in "abcd" if weights.whole(store, key))

    with open_run(store) as run:
        run.pin("a")
        sweep(store)  # as another run would
        weights.trim(store, 250)
        assert kept() == "ad"
        weights.trim(store, 0)
        assert kept() == "a"
    weights.trim(store, 0)
    assert kept() == ""


def test_every_option_of_schema_1_keeps_its_jobs_and_scores(tmp_path, cli, no_figures):
    """Only the yardstick of continuous training with fresh labels is new."""
    old = shutil.copytree(SCHEMA_1.with_name("every-option"), tmp_path / "old")
    stored = json.loads((old / "results.json").read_text("utf-8"))
    results = cli("report", old / "study.toml", "--store", old / "store", "--json").json
    assert results["jobs"]["reused"] == stored["jobs"]["ran"]
    assert len(results["missing"]) == 4
    assert all("under adapt-once:dct+fresh-labels:30" in line for line in results["missing"])
    assert scores_of(results) == scores_of(stored)
    options = results["decisions"][0]["options"], stored["decisions"][0]["options"]
    for new, was in zip(*options, strict=True):
        for field in ("name", "score", "gain", "low", "high", "labels", "extra_kg"):
            assert new[field] == pytest.approx(was[field]), (was["name"], field)


def test_a_models_note_may_hold_a_field_that_is_no_longer_read(old, cli, no_figures):
    store = Store(old / "store")
    stored = json.loads((old / "results.json").read_text("utf-8"))
    note = {"head": None, "correction": None, "redone": False}
    store.remember(note, "head", stored["models"][0]["revision"])
    results = cli("report", old / "study.toml", "--store", store.root, "--json").json
    assert (results["missing"], scores_of(results)) == ([], scores_of(stored))
