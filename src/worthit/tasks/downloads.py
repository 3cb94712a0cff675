"""Fetches a preset's files once. A cached file opens no connection; a failure leaves nothing."""

import os
import zipfile
import zlib
from pathlib import Path

from worthit.store.files import replacing
from worthit.study.errors import InputError

_LARGEST = 200_000_000  # bytes, a hundred times any archive that a preset names


def _failed(what: str, error: object) -> InputError:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    return InputError(
        f"Could not download {what} ({cause}). Check the connection and try again, or get a copy "
        "and name it with the task's `path`."
    )


def hub_file(repository: str, revision: str, name: str) -> Path:
    """A file of a data set on the Hugging Face Hub, from the Hub's own cache."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name, revision=revision, repo_type="dataset")
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, name, revision=revision, repo_type="dataset"))
    except Exception as error:  # the Hub passes on those of whichever HTTP library it uses
        raise _failed(f"{name} of {repository}", error.__cause__ or error) from None


def cache_folder() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("WORTHIT_CACHE") or Path(shared) / "worthit")


def archive(url: str) -> Path:
    """A zip file, kept in the cache under its own name once it is known to be whole."""
    import http.client
    import urllib.request

    path = cache_folder() / url.rpartition("/")[2]
    if path.is_file():
        return path
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = response.read(_LARGEST)
        with replacing(path) as draft:
            draft.write_bytes(content)
            with zipfile.ZipFile(draft) as packed:
                if damaged := packed.testzip():
                    raise zipfile.BadZipFile(f"{damaged} is damaged")
    except (OSError, http.client.HTTPException, zipfile.BadZipFile, zlib.error) as error:
        raise _failed(url, error) from None
    return path
