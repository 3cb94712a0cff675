"""No command loses a file, leaves rows behind, runs a formula or puts a text into a report."""

import csv
import errno
import gzip
import itertools
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock, Timeout
from months import read, study_of, tickets

import worthit
from worthit.files.formats.formulas import guarded, unguarded
from worthit.files.rows import Source, read_rows
from worthit.report import write
from worthit.store import files

WRITERS = {
    "predict": ("predict", "model", "tickets.csv"),
    "pick": ("pick", "study.toml", "--option", "fresh-labels:40"),
    "clean": ("clean", "tickets.csv"),
}
every_writer = pytest.mark.parametrize("command", WRITERS.values(), ids=list(WRITERS))


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    from worthit.updating.export import export_from

    folder = tmp_path_factory.mktemp("prepared")
    study = study_of(folder, tickets(labelled=4, count=60)[0])
    worthit.run(study)
    export_from(study, None, folder / "model", None, None, "keep", "cpu")
    return folder


@pytest.fixture
def here(prepared, tmp_path, monkeypatch):
    """A moved folder with a study, its store, its report and an export."""
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "here"))
    return Path.cwd()


def contents(folder):
    kept = (path for path in folder.rglob("*") if path.name != ".worthit-lock")
    return {path: path.read_bytes() for path in kept if path.is_file()}


@every_writer
def test_only_an_unchanged_output_is_replaced(command, here, cli):
    (out := Path("out.csv")).write_text("mine")
    out.chmod(0o640)
    for _ in ("the user's own", "written, and then edited"):
        before, ended = contents(here), cli(*command, "--out", out)
        assert (ended.code, "--force" in ended.err, contents(here)) == (2, True, before)
        assert cli(*command, "--out", out, "--force").code == 0
        assert cli(*command, "--out", out).code == 0
        assert "message" in read(out) and stat.S_IMODE(out.stat().st_mode) == 0o640
        out.write_bytes(out.read_bytes().replace(b"2020", b"2021"))


@every_writer
def test_force_replaces_no_input_and_no_device(command, here, cli):
    os.link("tickets.csv", "hard.csv")
    Path("soft.csv").symlink_to("tickets.csv")
    os.mkfifo("pipe.csv")
    before = contents(here)
    for out in ("tickets.csv", "hard.csv", "soft.csv", "pipe.csv"):
        assert cli(*command, "--out", out, "--force").code == 2
    assert contents(here) == before and Path("pipe.csv").is_fifo()


def test_a_link_is_followed_and_no_glob_reads_the_record(here, cli):
    Path("data").mkdir()
    Path("link.csv").symlink_to("data/out.csv")
    for out in ("link.csv", "data/out.csv", "link.csv"):
        assert cli(*WRITERS["predict"], "--out", out).code == 0
    assert Path("link.csv").is_symlink()
    with files.scratch_folder(Path("data")) as drafts:
        shutil.copy("tickets.csv", drafts)
        for pattern in ("data/*", "data/**/*.csv"):
            assert Source((Path(pattern),)).paths() == [Path("data/out.csv")]


def test_a_file_that_is_edited_during_the_work_is_kept(here, cli, monkeypatch):
    monkeypatch.setattr(files, "flush", lambda draft: Path("out.csv").write_text("mine"))
    assert cli(*WRITERS["clean"], "--out", "out.csv").code == 2
    assert Path("out.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["summary.md", "tables/options.csv"])
def test_a_report_spares_the_users_files(name, here, cli):
    shutil.copytree("report", "ours/report")
    Path("theirs/report/tables").mkdir(parents=True)
    for folder in ("ours", "theirs"):
        Path(folder, "report", name).write_text("mine")
        before = contents(here)
        for command in (
            ("ask", "tickets.csv", "--model", "none", "--out", folder),
            ("run", "study.toml", "--store", "new", "--out", f"{folder}/report"),
            ("report", "study.toml", "--out", f"{folder}/report"),
        ):
            ended = cli(*command)
            assert (ended.code, name in ended.err, "--force" in ended.err) == (2, True, True)
        assert contents(here) == before
    worthit.run("study.toml", out="theirs/report", force=True)
    assert Path("theirs/report", name).read_text() != "mine"
    assert cli("report", "study.toml", "--out", "theirs/report").code == 0


def test_no_other_run_can_write_while_a_report_is_written(here, monkeypatch):
    whole = write._files

    def watched(*found):
        with pytest.raises(Timeout):
            FileLock(here / "report" / write._LOCK).acquire(blocking=False)
        yield from itertools.islice(whole(*found), 2)

    monkeypatch.setattr(write, "_files", watched)
    assert worthit.run("study.toml").jobs["ran"] == 0


def test_predict_takes_no_reply_for_the_missing_text(here, cli):
    Path("new.csv").write_text("id,auto_reply\n1,We will write to you soon\n2,It is on its way\n")
    ended = cli("predict", "model", "new.csv", "--out", "routed.csv")
    assert (ended.code, "--text" in ended.err, Path("routed.csv").exists()) == (2, True, False)
    assert (
        cli("predict", "model", "new.csv", "--out", "routed.csv", "--text", "auto_reply").code == 0
    )


def test_a_report_of_the_last_release_needs_no_force(here, cli):
    shutil.copy(Path(__file__).parents[1] / "fixtures/schema1/results.json", "report")
    Path("report/summary.md").write_text("An earlier answer.")
    Path("report/tables/scores.csv").write_text("outdated")
    names = ["options.csv", "options.md", "options.tex", "scores.csv"]
    Path("report/.worthit-files").write_text("".join(f"tables/{name}\n" for name in names))
    assert cli("report", "study.toml").code == 0
    assert sorted(path.name for path in Path("report/tables").iterdir()) == names[:3]


def test_an_export_replaces_only_an_unchanged_export(here, cli):
    export = "export", "study.toml", "--option", "fresh-labels:40", "--out", "model"
    head = Path("model/head.safetensors").read_bytes()
    assert cli(*export).code == 0 and Path("model/head.safetensors").read_bytes() != head
    Path("model/notes.txt").write_text("mine")
    before = contents(here)
    assert (cli(*export).code, contents(here)) == (2, before)


def test_export_and_pick_work_from_a_read_only_folder(here, cli, monkeypatch):
    """The tests may run as root, whom no mode stops."""
    monkeypatch.setattr(
        os,
        "access",
        lambda path, mode: mode != os.W_OK or here not in (Path(path).resolve() / "x").parents,
    )
    before, flags = contents(here), ("study.toml", "--option", "fresh-labels:40", "--out")
    assert cli("export", *flags, "../model").code == cli("pick", *flags, "../picks.csv").code == 0
    assert contents(here) == before
    assert worthit.load("../model").labels == ["billing", "login", "shipping"]


def test_the_next_command_clears_a_killed_ones_drafts_but_not_a_live_ones(here, cli):
    code = """
import sys
from pathlib import Path
from worthit.store.files import replacing, scratch_folder
with scratch_folder(Path()) as folder, replacing(Path(".worthit/cache/a/b")) as file:
    (folder / "rows.csv").write_text("private"), file.write_text("private")
    print(flush=True), sys.stdin.read()
"""

    def drafts_after_a_command():
        assert cli(*WRITERS["pick"], "--out", "out.csv").code == 0
        return list(contents(here).values()).count(b"private")

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as writer:
        writer.stdout.readline()
        assert drafts_after_a_command() == 2
        writer.kill()
    assert drafts_after_a_command() == 0
    assert not [*here.rglob("*.partial"), *here.rglob(".*.lock")]


def full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@every_writer
def test_a_full_disk_is_exit_1(command, here, cli, monkeypatch):
    monkeypatch.setattr("worthit.files.formats.writers.Writer._write_text", full)
    ended = cli(*command, "--out", "out.csv")
    assert (ended.code, "out.csv: No space left" in ended.err) == (1, True)
    assert not list(here.glob("*out.csv*"))


def test_a_disk_that_fills_while_a_file_is_unpacked_is_exit_1(here, cli, monkeypatch):
    Path("rows.parquet.gz").write_bytes(gzip.compress(read(Path("tickets.csv")).to_parquet()))
    monkeypatch.setattr(shutil, "copyfileobj", full)
    assert cli("inspect", "rows.parquet.gz").code == 1


def test_the_guard_leaves_numbers_alone_and_can_be_undone():
    plain = ["-3", "+1.5", "-.5", "-1e-05", "-0,5", "a=b", "'tis", ""]
    formulas = ["=2+3", "-3+4", " @x", "\tx", "+", "'=1", "''-3"]
    assert [guarded(cell) for cell in plain + formulas] == plain + [f"'{f}" for f in formulas]
    assert [unguarded(guarded(cell)) for cell in plain + formulas] == plain + formulas


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_no_table_holds_a_formula_and_each_reads_back(suffix, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, truth = tickets(labelled=4, count=60)
    data = data.assign(message="=" + data.message, queue="=" + data.queue, amount="-3")
    task = {"date": "@timestamp", "label": "queue"}
    study_of(tmp_path, data.rename(columns={"opened": "@timestamp"}), task=task)
    assert cli("export", "study.toml", "--option", "keep", "--out", "model").code == 0
    for name, command in WRITERS.items():
        out = Path(f"{name}.{suffix}")
        assert cli(*command, "--out", out).code == 0
        with out.open(newline="", encoding="utf-8-sig") as file:
            cells = {
                c
                for row in csv.reader(file, "excel-tab" if suffix == "tsv" else "excel")
                for c in row
            }
        assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} == {"-3"}
        rows = read_rows(Source((out,), text="message", **task)).table
        assert set(rows["text"].to_pylist()) <= set(data.message)
    moved = Source((Path(shutil.move(f"predict.{suffix}", f"log.{suffix}")),), label="predicted")
    assert set(read_rows(moved).table["label"].to_pylist()) == set("=" + truth.queue)


PIPELINE = """
from sklearn.dummy import DummyClassifier

class Fussy(DummyClassifier):
    def fit(self, texts, labels, sample_weight=None):
        if len(texts) < 60:  # so it passes its trial
            return super().fit(texts, labels)
        raise ValueError(f"no luck with {texts[0]} or with {texts[1][:20]!r}")

def make():
    return Fussy()
"""


def test_no_warning_or_error_puts_a_text_into_the_report(tmp_path):
    data, truth = tickets(labelled=4, count=60)
    data["message"] = "swordfish " + data.message.str[:9] + " " + data.message
    data["said"] = truth.queue.mask(truth.index % 70 == 60, "I cannot tell from " + data.message)
    (tmp_path / "fussy.py").write_text(PIPELINE)
    models = [{"name": "bot", "predictions": "said"}, {"name": "own", "estimator": "fussy:make"}]
    results = worthit.run(
        study_of(tmp_path, data, ["switch:own"], {"label": "queue"}, models=models)
    )
    assert "ValueError: no luck with" in " ".join(results.warnings)
    for name in ("report.html", "results.json", "summary.md"):
        assert "swordfish" not in (tmp_path / "report" / name).read_text("utf-8"), name
