"""The real Hub client, against a server on loopback."""

import hashlib
import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants, hf_api

from worthit.engine.hub import locate, modules_of
from worthit.study.errors import InputError

COMMIT = "ab" * 20
NEEDED = {"config.json", "vocab.txt", "bpe.codes"}
UNNEEDED = {"README.md", "tf_model.h5", "modeling.py", "onnx/config.json", "training_args.bin"}


class Hub(BaseHTTPRequestHandler):
    """Serves `org/model`."""

    def do_GET(self):
        path, files = urlsplit(self.path).path, self.server.files
        self.server.requests.append(path)
        revision, _, name = path.partition("/resolve/")[2].partition("/")
        revision = revision or path.partition("/revision/")[2] or "main"
        if not name and self.server.troubles:
            trouble = self.server.troubles.pop()
            if trouble == "silence":
                self.server.closing.wait()
            else:
                self.answer(trouble, b"", self.server.excuse)
        elif "/org/model" not in path:
            self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        elif revision not in ("main", COMMIT, self.server.head):
            self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        elif not name:
            siblings = [{"rfilename": name} for name in files]
            listing = {"id": "m", "sha": self.server.head, "siblings": siblings}
            self.answer(200, json.dumps(listing).encode())
        elif name in self.server.failing:
            self.answer(403, b"")
        else:
            commit = self.server.main if revision == "main" else revision
            tag = hashlib.sha256(files[name]).hexdigest()
            self.answer(200, files[name], {"X-Repo-Commit": commit, "ETag": f'"{tag}"'})

    do_HEAD = do_GET

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    names = NEEDED | UNNEEDED | {"model.safetensors", "pytorch_model.bin"}
    server.files, server.failing, server.requests = {n: n.encode() for n in names}, set(), []
    server.troubles, server.main, server.closing = [], COMMIT, threading.Event()
    server.head, server.excuse = COMMIT, {}
    monkeypatch.setattr("worthit.engine.hub.RETRY_SECONDS", (0, 0))
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(hf_api.api, "endpoint", address)
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def names(located):
    return {path.name for path in located.folder.iterdir()}


@pytest.mark.parametrize("revision", [None, COMMIT])
def test_only_what_is_needed_is_downloaded_and_only_once(hub, revision):
    located = locate("org/model", revision)
    assert (names(located), located.revision) == (NEEDED | {"model.safetensors"}, COMMIT)
    hub.requests.clear()
    assert locate("org/model", COMMIT) == located
    assert hub.requests == []


@pytest.mark.parametrize("revision", [None, "main"])
def test_a_branch_gives_its_newest_commit_and_the_cached_one_if_the_hub_fails(
    hub, revision, caplog
):
    locate("org/model", revision)
    hub.head = hub.main = "cd" * 20
    assert locate("org/model", revision).revision == "cd" * 20
    hub.troubles = [503]
    assert locate("org/model", revision).revision == "cd" * 20
    assert "the cached one, cdcdcdc, is used" in caplog.text
    assert locate("org/model", COMMIT).revision == COMMIT


def test_a_token_that_is_refused_leads_to_logging_in(hub):
    hub.troubles = [401]
    hub.excuse = {"X-Error-Message": "Invalid credentials in Authorization header"}
    with pytest.raises(InputError, match=r"401: Invalid credentials.*hf auth login"):
        locate("org/model")


def test_a_rate_limit_is_waited_out_or_else_explained(hub, monkeypatch):
    waits = []
    monkeypatch.setattr("worthit.engine.hub.time", SimpleNamespace(sleep=waits.append))
    hub.troubles, hub.excuse = [429], {"Retry-After": 240, "X-Error-Message": "Slow down"}
    with pytest.raises(InputError, match=r"429: Slow down.*in 240 seconds"):
        locate("org/model")
    hub.troubles, hub.excuse = [429], {"Retry-After": 7}
    assert (locate("org/model").revision, waits) == (COMMIT, [7])


def test_pickled_weights_are_taken_where_there_are_no_others(hub):
    del hub.files["model.safetensors"]
    assert names(locate("org/model")) == NEEDED | {"pytorch_model.bin"}


@pytest.mark.parametrize("name", ["vocab.txt", "model.safetensors"])
def test_a_broken_download_is_explained_and_later_completed(hub, name):
    hub.failing.add(name)
    with pytest.raises(
        InputError, match=r"'org/model' could not be downloaded .*403.*worthit fetch"
    ):
        locate("org/model")
    hub.failing.clear()
    assert names(locate("org/model")) == NEEDED | {"model.safetensors"}


def test_a_branch_that_moves_meanwhile_does_not_mix_two_commits(hub):
    hub.main = "cd" * 20
    located = locate("org/model")
    assert (names(located), located.revision) == (NEEDED | {"model.safetensors"}, COMMIT)


def test_a_snapshot_without_its_tokenizers_settings_is_completed(hub):
    hub.files["tokenizer_config.json"] = b'{"do_lower_case": false}'
    (locate("org/model").folder / "tokenizer_config.json").unlink()
    assert names(locate("org/model")) == NEEDED | {"model.safetensors", "tokenizer_config.json"}


def test_a_silent_or_busy_hub_is_asked_three_times_and_one_that_refuses_once(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.5)
    for troubles, left in ([503] * 4, 1), ([403] * 4, 3):
        hub.troubles = troubles
        with pytest.raises(InputError, match="could not be downloaded"):
            locate("org/model")
        assert len(hub.troubles) == left
    hub.troubles = [429, "silence"]
    assert locate("org/model").revision == COMMIT


def test_a_missing_shard_is_fetched(hub):
    shards = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
    del hub.files["model.safetensors"]
    hub.files |= {shard: shard.encode() for shard in shards}
    index = {"weight_map": dict(zip("ab", shards, strict=True))}
    hub.files["model.safetensors.index.json"] = json.dumps(index).encode()
    (locate("org/model").folder / shards[1]).unlink()
    assert names(locate("org/model")) == NEEDED | {*shards, "model.safetensors.index.json"}


@pytest.mark.parametrize(
    ("source", "revision", "message"),
    [
        ("org/other", None, "neither a folder nor a model on the Hub"),
        ("no such model", None, "neither a folder nor a model on the Hub"),
        ("org/model", "v9", "no revision 'v9'"),
        ("./models/mine", None, "neither a folder"),
    ],
)
def test_what_is_not_there_is_refused(hub, source, revision, message):
    with pytest.raises(InputError, match=message):
        locate(source, revision)


def test_a_hub_that_does_not_answer(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(InputError, match=r"could not be downloaded .* network"):
        locate("org/model")


def test_a_folders_revision_is_its_content(model, tmp_path):
    folder = shutil.copytree(model(), tmp_path / "copy")
    (folder / "README.md").write_text("Notes")
    revision = locate("copy", base=tmp_path).revision
    assert revision == locate(str(model())).revision
    with (folder / "tokenizer.json").open("a") as file:
        file.write(" ")
    assert locate(str(folder)).revision != revision
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        locate(str(folder))


def test_locating_imports_no_torch():
    code = (
        "import sys, worthit.engine.hub, worthit.engine.session\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_encoders_modules_are_fetched_apart_and_then_serve_without_the_hub(hub):
    kinds = {"": "Transformer", "1_Pooling": "Pooling"}
    modules = [{"path": p, "type": f"sentence_transformers.models.{k}"} for p, k in kinds.items()]
    hub.files["modules.json"] = json.dumps(modules).encode()
    hub.files["1_Pooling/config.json"] = b'{"pooling_mode_cls_token": true}'
    hub.files["model_head.pkl"] = b"a pickle"
    located, seen = locate("org/model"), []
    for troubles in [403], [], [403]:
        hub.troubles = troubles
        found, sure = modules_of("org/model", located)
        seen.append((found.usage.pooling, sure, found.setfit))
    assert seen[:2] == [(("mean",), False, False), (("cls",), True, True)]
    assert seen[2][:2] == (("cls",), True) and "model_head.pkl" not in names(located)
