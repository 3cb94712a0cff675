"""Writes that fail, and the rules of Windows."""

import errno
import fcntl
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from worthit.store import files
from worthit.store.files import flush, replacing


def full_disk(draft):
    draft.write_text("half")
    raise OSError(errno.ENOSPC, "Error writing bytes to file. Detail: [errno 28]")


@pytest.mark.parametrize(
    ("write", "number"),
    [(full_disk, errno.ENOSPC), (Path.mkdir, errno.EEXIST)],
    ids=["no name", "the draft's name"],
)
def test_a_failed_write_names_its_file_and_leaves_it_as_it_was(tmp_path, write, number):
    path = tmp_path / ("long" * 62)
    path.write_text("old")
    with pytest.raises(OSError) as caught, replacing(path) as draft:
        write(draft)
    assert str(caught.value) == f"[Errno {number}] {os.strerror(number)}: {str(path)!r}"
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_another_files_error_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, replacing(tmp_path / "out"):
        (tmp_path / "source").read_text()
    assert caught.value.filename == str(tmp_path / "source")


def test_a_file_is_synced_open_for_writing_as_windows_demands(tmp_path, monkeypatch):
    modes, path = [], tmp_path / "file"
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(fcntl.fcntl(file, fcntl.F_GETFL)))
    path.write_text("kept")
    flush(path)
    assert ([mode & os.O_ACCMODE for mode in modes], path.read_text()) == ([os.O_RDWR], "kept")


def test_on_windows_a_rename_waits_for_a_reader(tmp_path, monkeypatch):
    refusals, rename = [PermissionError(errno.EACCES, "Access is denied")] * 2, Path.replace

    def replace(draft, path):
        if refusals:
            raise refusals.pop()
        rename(draft, path)

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, "replace", replace)
    with replacing(tmp_path / "file") as draft:
        draft.write_text("new")
    assert (tmp_path / "file").read_text() == "new"
