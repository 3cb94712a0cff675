"""TweetEval and GRIMM: from folders, and downloaded from a server on loopback."""

import hashlib
import io
import json
import os
import subprocess
import sys
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from worthit.study.errors import InputError
from worthit.tasks import tweeteval
from worthit.tasks.presets import PRESETS, load_preset, tweeteval_predictions

TEXTS = ['"One \u2028 tweet', "", "a\rb"]
# Invented, and model-labelled.
GRIMM = (
    "text\tTrump\tBiden\tWest\tHOF\n"
    '"Go and vote [NEWLINE]today\tNeither\tNeither\tNeither\tNon-Hateful\n'
    'an insult about "them"\tAgainst\tNeither\tNeither\tHateful\n'
)


@pytest.fixture
def folder(tmp_path):
    for name in ("hate", "stance/abortion", "stance/climate"):
        (task := tmp_path / "datasets" / name).mkdir(parents=True)
        for split in ("train", "val", "test"):
            (task / f"{split}_text.txt").write_bytes("".join(f"{t} \n" for t in TEXTS).encode())
            (task / f"{split}_labels.txt").write_text("0\n1\n1\n")
    (tmp_path / "datasets/hate/mapping.txt").write_text("0\tnot-hate\n1\thate")
    return tmp_path


@pytest.fixture
def server():
    """Serves `files` by path, and lists each request in `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            served.asked.append(self.path)
            content = served.files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", tweeteval.REVISION)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.files, served.asked = {}, []
        served.url = f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def test_a_folder_keeps_every_line_with_its_label(folder):
    hate, stance = load_preset("tweeteval", folder, ["stance/climate", "hate"])
    assert hate.validation.table["text"].to_pylist() == TEXTS
    assert hate.train.table["label"].to_pylist() == ["not-hate", "hate", "hate"]
    assert (hate.finetune, stance.name, stance.finetune.eval_steps) == (None, "stance/climate", 20)
    assert len(PRESETS["tweeteval"].tasks) == 7


def test_a_faulty_folder_is_refused(folder):
    with pytest.raises(InputError, match="Did you mean 'hate'"):
        load_preset("tweeteval", folder, ["hat"])
    with pytest.raises(InputError, match=r"atheism.train_text\.txt is missing"):
        load_preset("tweeteval", folder, ["stance"])
    for labels, words in [("0\n1\n", "3 texts.*2 labels"), ("0\n7\n1\n", "line 2: '7'")]:
        (folder / "datasets/hate/test_labels.txt").write_text(labels)
        with pytest.raises(InputError, match=words):
            load_preset("tweeteval", folder, ["hate"])


def test_predictions_are_paired_with_the_test_labels(folder):
    (made := folder / "predictions").mkdir()
    with pytest.raises(InputError, match="no predictions"):
        tweeteval_predictions(folder, made)
    (made / "hate.txt").write_text("1.0\nHate\n0")
    found = tweeteval_predictions(folder, made)
    assert [(t.name, t.predicted) for t in found.tasks] == [("hate", ["hate", "hate", "not-hate"])]
    assert len(found.skipped) == 6
    (made / "stance").mkdir()
    (made / "stance/abortion.txt").write_text("0\n0\n0\n")
    with pytest.raises(InputError, match=r"climate\.txt is missing"):
        tweeteval_predictions(folder, made)
    (made / "hate.txt").write_text("1\n1\n")
    with pytest.raises(InputError, match=r"hate\.txt has 2 predictions.*3 labels"):
        tweeteval_predictions(folder, made)


# The Hub's client reads its address when it is imported, so this runs in a process of its own.
DOWNLOAD = """
import json
from worthit.tasks.presets import load_preset
for _ in range(2):
    [task] = load_preset("tweeteval", None, ["stance/abortion"])
try:
    load_preset("tweeteval", None, ["irony"])
except ValueError as error:
    print(json.dumps([task.test.table.to_pydict(), str(error)]))
"""


def test_the_hub_gives_the_rows_of_the_folder_and_is_asked_once(folder, server):
    table = pa.table({"text": TEXTS, "label": [0, 1, 1]})
    root = f"/datasets/cardiffnlp/tweet_eval/resolve/{tweeteval.REVISION}/stance_abortion"
    for split in ("train", "validation", "test"):
        pq.write_table(table.replace_schema_metadata({"split": split}), parquet := io.BytesIO())
        server.files[f"{root}/{split}-00000-of-00001.parquet"] = parquet.getvalue()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING"))}
    env |= {"HF_ENDPOINT": server.url, "HF_HOME": str(folder / "hub"), "no_proxy": "127.0.0.1"}
    env |= {"HF_HUB_DISABLE_TELEMETRY": "1"}
    done = subprocess.run([sys.executable, "-c", DOWNLOAD], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows, failure = json.loads(done.stdout)
    assert rows == load_preset("tweeteval", folder, ["stance/abortion"])[0].test.table.to_pydict()
    assert sum(path in server.files for path in server.asked) == 6  # a HEAD and a GET for each
    assert "Could not download irony/train" in failure
    assert not list((folder / "hub").rglob("*.incomplete"))


def grimm_zip():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in ("data/train.tsv", "data/test.tsv", "__MACOSX/data/train.tsv"):
            archive.writestr(name, GRIMM)
    return buffer.getvalue()


def test_grimm_from_its_zip_or_its_folder(tmp_path):
    (packed := tmp_path / "grimm.zip").write_bytes(grimm_zip())
    with pytest.raises(InputError, match=r"0 files named train\.tsv"):
        load_preset("grimm", tmp_path, None)
    with zipfile.ZipFile(packed) as archive:
        archive.extractall(tmp_path)
    for path in (packed, tmp_path, tmp_path / "data"):
        [task] = load_preset("grimm", path, None)
        assert (task.name, task.validation, task.about) == ("grimm", None, "2020-Q4")
        assert task.test.table["label"].to_pylist() == ["Non-Hateful", "Hateful"]
        assert task.train.table["text"][0].as_py() == '"Go and vote \ntoday'


def test_grimm_is_cached_only_when_whole(tmp_path, server, monkeypatch):
    monkeypatch.setenv("WORTHIT_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(PRESETS, "grimm", replace(PRESETS["grimm"], address=f"{server.url}/g.zip"))
    for content in (b"", grimm_zip()[:-30], b"<html>Moved</html>"):
        server.files["/g.zip"] = content
        with pytest.raises(InputError, match="Could not download"):
            load_preset("grimm", None, None)
        assert not list(tmp_path.iterdir())
    server.files["/g.zip"], server.asked = grimm_zip(), []
    for _ in range(2):
        assert len(load_preset("grimm", None, None)[0].train.table) == 2
    assert server.asked == ["/g.zip"]


def test_the_real_tweeteval(real_data):
    real = real_data / "tweeteval"
    [hate] = load_preset("tweeteval", real, ["hate"])
    assert (len(hate.train.table), hate.train.table["text"].to_pylist().count("")) == (9000, 7)
    assert len(tweeteval_predictions(real / "datasets", real / "predictions").tasks) == 11
    for task, labels in tweeteval.LABELS.items():
        lines = (real / "datasets" / task / "mapping.txt").read_text("utf-8").strip().split("\n")
        assert tuple(line.split("\t")[1] for line in lines) == labels
