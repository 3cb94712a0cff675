"""Finds a model's folder on this machine from its name, and downloads what is lacking."""

import json
import logging
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from worthit.engine import extra, model_files, usage
from worthit.study.errors import InputError
from worthit.tasks.downloads import cache_folder

RETRY_SECONDS = (0.5, 2.0)
_LONGEST_WAIT_SECONDS = 60
_CONFIGS = (model_files.CONFIG, model_files.ADAPTER)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Located:
    folder: Path
    revision: str
    """A Hub commit, or `sha256:` and the digest of a folder's model files."""

    @property
    def is_local(self) -> bool:
        return self.revision.startswith("sha256:")


def locate(source: str, revision: str | None = None, base: Path = Path()) -> Located:
    """Find a folder relative to `base`, or else a Hub model, downloading what is not cached."""
    found = _locate(source, revision, base)
    return (
        _merged(found, base)
        if model_files.is_adapter(model_files.names_in(found.folder))
        else found
    )


def _merged(adapter: Located, base: Path) -> Located:
    """Return the classifier that a PEFT adapter and its base make, which is kept in the cache."""
    try:
        settings = json.loads((adapter.folder / model_files.ADAPTER).read_bytes())
        source, task = settings["base_model_name_or_path"], settings["task_type"]
    except (ValueError, KeyError, TypeError):
        source = task = None
    if not source or task != "SEQ_CLS":
        raise InputError(
            f"The PEFT adapter in {adapter.folder} names no base model, or another task_type than "
            "SEQ_CLS. Name a folder that its merge_and_unload().save_pretrained wrote."
        )
    try:
        under = _locate(source, settings.get("revision"), base)
    except InputError as error:
        raise InputError(f"The base of the PEFT adapter in {adapter.folder}: {error}") from None
    digest = model_files.digest(adapter.revision, under.revision)
    if not (out := cache_folder().absolute() / "merged" / digest).exists():
        extra.require("A PEFT adapter")
        from worthit.engine.adapters import merge

        merge(adapter.folder, under.folder, out)
    return Located(out, f"sha256:{digest}" if adapter.is_local else adapter.revision)


def modules_of(source: str, located: Located) -> tuple[usage.Modules, bool]:
    """Return a model's sentence-transformers modules, and whether none can have been missed."""
    from huggingface_hub import hf_hub_download

    names = usage.paths_in(located.folder)
    sure = located.is_local or usage.MODULES in names
    if not located.is_local:
        with suppress(Exception):  # a machine without the Hub makes do with its cache
            _, listed = _listing(source, located.revision, [] if sure else list(RETRY_SECONDS))
            for name in usage.module_names(listed):
                hf_hub_download(source, name, revision=located.revision)
            names, sure = listed, True
    return usage.read_modules(located.folder, names), sure


def with_layers(source: str, located: Located, own: usage.Usage | None) -> Path:
    """Return a model's folder, with the Dense layers of `own`, which `locate` does not download."""
    layers = filter(None, own.layers if own else ())
    if not all((located.folder / name / usage.DENSE_WEIGHTS).exists() for name in layers):
        modules_of(source, located)
    return located.folder


def _locate(source: str, revision: str | None, base: Path) -> Located:
    folder = base / os.path.expanduser(source)
    if folder.is_dir():
        if lacking := _lacking(model_files.names_in(folder)):
            raise InputError(
                f"The folder {folder} is not a model: it has no {lacking}. "
                "Name a folder that transformers' save_pretrained wrote."
            )
        return Located(folder.resolve(), _digest(folder, model_files.stamp(folder)))
    if source.startswith((".", "/", "~")) or source.count("/") > 1 or folder.exists():
        raise InputError(f"The model {source!r} is neither a folder ({folder}) nor a Hub id.")
    snapshot = _from_hub(source, revision)
    return Located(snapshot, snapshot.name)


def cached_folder(source: str, revision: str | None) -> Path | None:
    """Return as much of a Hub model as this machine has, without asking the Hub."""
    from huggingface_hub import errors, try_to_load_from_cache

    with suppress(errors.HFValidationError):
        config = try_to_load_from_cache(source, model_files.CONFIG, revision=revision)
        return Path(config).parent if isinstance(config, str) else None
    return None


def _lacking(names: list[str]) -> str | None:
    if model_files.is_adapter(names):
        return None if model_files.ADAPTER_WEIGHTS in names else model_files.ADAPTER_WEIGHTS
    if model_files.CONFIG not in names:
        return model_files.CONFIG
    return None if model_files.weight_names(names) else "model.safetensors or pytorch_model.bin"


@lru_cache(maxsize=256)
def _digest(folder: Path, stamp: object) -> str:
    names = model_files.model_names(model_files.names_in(folder))
    return f"sha256:{model_files.content_digest(folder, names)}"


def _from_hub(source: str, revision: str | None) -> Path:
    from huggingface_hub import constants, errors

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return _newest(source, revision)
    except InputError:
        raise
    except errors.RevisionNotFoundError:
        problem = f"has no revision {revision!r}. Name one of its branches, tags or commits"
    except errors.GatedRepoError:
        problem = "is gated. Accept its terms on the Hub, then run `hf auth login`"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        problem = (
            "is neither a folder nor a model on the Hub. "
            "Check its spelling, or run `hf auth login` if it is private"
        )
    except Exception as error:  # The client's transport, and so its errors, vary by version.
        problem = f"could not be downloaded ({_cause(error)}). {_remedy(error)}"
    raise InputError(f"The model {source!r} {problem}.")


def _newest(source: str, revision: str | None) -> Path:
    """Return the commit that a branch or tag names now, or the cached one if the Hub fails."""
    from huggingface_hub import constants

    if (cached := _cached(source, revision)) is None:
        return _download(source, revision, RETRY_SECONDS)
    if constants.HF_HUB_OFFLINE or re.fullmatch("[0-9a-f]{40}", revision or ""):
        return cached
    try:
        return _download(source, revision, waits=())
    except Exception as error:
        _log.warning(
            "The Hub did not give the newest commit of %s (%s), so the cached one, %s, is used.",
            *(source, _cause(error), cached.name[:7]),
        )
        return cached


def _response(error: BaseException) -> Any:
    """Return the Hub's answer behind an error, if it gave one."""
    return getattr(error, "response", None) or getattr(error.__cause__, "response", None)


def _cause(error: Exception) -> str:
    if (response := _response(error)) is None:
        return str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
    said = getattr(error, "server_message", None) or getattr(error.__cause__, "server_message", "")
    return f"{response.status_code}: {' '.join((said or response.reason_phrase).split())[:200]}"


def _remedy(error: Exception) -> str:
    status = getattr(_response(error), "status_code", None)
    if status == 401:
        return "Run `hf auth login`, and renew HF_TOKEN if it is set"
    if status == 429:
        when = f"in {seconds} seconds" if (seconds := _retry_after(error)) else "later"
        return f"Try again {when}. The Hub allows more requests after `hf auth login`"
    return (
        "Check its name, the network and the free disk, "
        "or run `worthit fetch` on a machine that reaches the Hub"
    )


def _retry_after(error: Exception) -> int:
    """Return the seconds that the Hub asks a client to wait, or 0."""
    from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

    headers = getattr(_response(error), "headers", {})
    if (limit := parse_ratelimit_headers(headers)) and not limit.remaining:
        return limit.reset_in_seconds
    return int(asked) if (asked := headers.get("Retry-After", "")).isdecimal() else 0


def _cached(source: str, revision: str | None) -> Path | None:
    """Return a model's cached snapshot, if it is complete."""
    from huggingface_hub import try_to_load_from_cache

    found = (try_to_load_from_cache(source, name, revision=revision) for name in _CONFIGS)
    if not (config := next((path for path in found if isinstance(path, str)), None)):
        return None
    snapshot = Path(config).parent
    names = model_files.names_in(snapshot)
    weights = model_files.weight_names(names)
    vocabulary = [
        name for name in model_files.matching(names, model_files.TOKENIZER) if _is_vocabulary(name)
    ]
    # Without its settings a cased tokenizer lower-cases. The cache notes where a model has none.
    settings = try_to_load_from_cache(
        source, model_files.TOKENIZER_SETTINGS, revision=snapshot.name
    )
    if model_files.is_adapter(names) and not _lacking(names) and settings is not None:
        return snapshot
    if not weights or not vocabulary or settings is None:
        return None
    if weights[-1].endswith(".json"):
        shards = json.loads((snapshot / weights[-1]).read_bytes())["weight_map"].values()
        return snapshot if set(shards) <= set(names) else None
    return snapshot


def _is_vocabulary(name: str) -> bool:
    return name == "tokenizer.json" or name.startswith("vocab") or name.endswith((".model", ".spm"))


def _download(source: str, revision: str | None, waits: tuple[float, ...]) -> Path:
    from huggingface_hub import hf_hub_download

    commit, names = _listing(source, revision, list(waits))
    if lacking := _lacking(names):
        raise InputError(f"The Hub model {source!r} has no {lacking}. Choose a PyTorch encoder.")
    # By the name given, so that the cache learns which commit that name means.
    hf_hub_download(source, next(name for name in _CONFIGS if name in names), revision=revision)
    # The rest by commit, since a branch may move meanwhile. The tokenizer's settings, or the note
    # that there are none, come last: a snapshot that has them is complete.
    wanted = sorted(
        model_files.model_names(names), key=lambda name: name == model_files.TOKENIZER_SETTINGS
    )
    paths = [hf_hub_download(source, name, revision=commit) for name in wanted]
    snapshot = Path(paths[0]).parent
    if model_files.TOKENIZER_SETTINGS not in names:
        note = snapshot.parents[1] / ".no_exist" / commit / model_files.TOKENIZER_SETTINGS
        with suppress(OSError):  # a shared cache may be read-only
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()
    return snapshot


def _listing(source: str, revision: str | None, waits: list[float]) -> tuple[str, list[str]]:
    """Return the commit and its files. The client gives this request no timeout and no retry."""
    from huggingface_hub import constants, model_info

    while True:
        try:
            info = model_info(source, revision=revision, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
            return str(info.sha), [sibling.rfilename for sibling in info.siblings or []]
        except Exception as error:
            if not waits or not _may_pass(error) or _retry_after(error) > _LONGEST_WAIT_SECONDS:
                raise
            time.sleep(max(waits.pop(0), _retry_after(error)))


def _may_pass(error: Exception) -> bool:
    from huggingface_hub import errors

    if isinstance(error, errors.HfHubHTTPError):
        return error.response.status_code == 429 or error.response.status_code >= 500
    return not isinstance(error, errors.OfflineModeIsEnabled | errors.HFValidationError)
