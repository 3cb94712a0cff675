"""A path to bytes, text and lines, whatever it is compressed with."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from worthit.files import limits
from worthit.study.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZstdFile = zstd.ZstdFile
# Reddit's dumps are packed with the largest window there is.
_ANY_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_PACKED = {".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip"}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
_HEAD = 1 << 18


def form_suffix(path: Path) -> str:
    """Return the suffix that names the format: `.csv` for `posts.CSV.gz`."""
    name = Path(path.name.lower())
    return (name.with_suffix("") if name.suffix in _PACKED else name).suffix


def is_hidden(name: str) -> bool:
    """Tell whether a file is one that a desktop leaves beside the user's own."""
    return name.startswith((".", "~$", "__MACOSX")) or name.lower() in {"thumbs.db", "desktop.ini"}


def require_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, or several as in {path / '*.csv'}.")
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Save its content to one.")


def _only_member(archive: zipfile.ZipFile, path: Path) -> IO[bytes]:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not any(map(is_hidden, member.filename.split("/")))
    ]
    if len(members) != 1:
        raise InputError(f"{path} holds {len(members)} files. Unpack it and name those to read.")
    try:
        return archive.open(members[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"{path} cannot be unpacked ({error}). Unpack it first.") from None


@contextmanager
def open_bytes(path: Path, unpack: bool = True) -> Iterator[IO[bytes]]:
    """Open a file's unpacked content. Its first bytes say how, since suffixes often lie."""
    require_file(path)
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(path.open("rb"))
            magic = file.peek(10)[:10] if unpack else b""
            if magic.startswith(b"\x1f\x8b"):
                file = gzip.GzipFile(fileobj=file)
            elif re.match(rb"BZh\d1AY&SY", magic):
                file = bz2.BZ2File(file)
            elif magic.startswith(b"\xfd7zXZ"):
                file = stack.enter_context(lzma.open(file))
            elif re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", magic):
                file = ZstdFile(file, options=_ANY_WINDOW)
            elif magic.startswith(b"PK\x03\x04"):
                file = _only_member(stack.enter_context(zipfile.ZipFile(file)), path)
            yield file
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        raise InputError(
            f"{path} is cut short or damaged ({error}). Download or copy it again."
        ) from None


def _codec(encoding: str | None) -> str:
    try:
        "".encode(encoding or "utf-8")
        name = codecs.lookup(encoding or "utf-8").name
    except (LookupError, ValueError):
        raise InputError(
            f"{encoding!r} is not an encoding. Set `encoding` (--encoding) to a name such as "
            "utf-8, utf-16 or windows-1252."
        ) from None
    return "utf-8-sig" if name == "utf-8" else name


def _not_text(place: str, encoding: str | None) -> InputError:
    return InputError(
        f"{place}: this is not {encoding or 'UTF-8'} text. Save the file as UTF-8, or set "
        "`encoding` (--encoding): windows-1252 for Excel's CSV in western languages, utf-16 for "
        "its Unicode text. That applies to every file of a task, and would garble those that are "
        "UTF-8 already."
    )


@contextmanager
def open_text(path: Path, encoding: str | None, newline: str | None = "\n") -> Iterator[IO[str]]:
    with (
        open_bytes(path) as file,
        io.TextIOWrapper(file, _codec(encoding), newline=newline) as text,
    ):
        try:
            yield text
        except UnicodeError as error:
            bad = error if isinstance(error, UnicodeDecodeError) else None
            near = f", at {bad.object[max(0, bad.start - 30) : bad.end + 10]!r}" if bad else ""
            raise _not_text(f"{path}{near}", encoding) from None


def head(path: Path, encoding: str | None) -> str:
    """Read enough of a text file to tell its format."""
    with open_text(path, encoding) as text:
        start = text.read(_HEAD)
    # UTF-16 without its mark is valid UTF-8, with a zero beside every letter.
    if start.count("\0") > len(start) / 10:
        raise _not_text(str(path), encoding)
    return start


def too_long(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: the row is longer than the limit of {limits.ROW_CHARACTERS:,} "
        "characters. Save the file with one text to a row, as CSV or JSON Lines."
    )


def lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield lines with their ends. A lone carriage return ends one only in a file of such."""
    start = head(path, encoding)
    old_mac = start.count("\r") > 2 * start.count("\n") + start.count("\r\n")
    if form_suffix(path) in (".csv", ".tsv"):  # whose cells may hold any number of line feeds
        old_mac |= bool(re.match(r"[^\r\n]*\r[^\r\n]", start)) and start.count("\r") > 1
    with open_text(path, encoding, None if old_mac else "\n") as text:
        number = 0
        while line := text.readline(limits.ROW_CHARACTERS + 1):
            number += 1
            if len(line) > limits.ROW_CHARACTERS:
                raise too_long(path, number)
            # Joining files leaves their byte-order marks in the middle.
            yield line.removeprefix("\ufeff")
