"""`worthit.json`, in which an exported folder describes its classifier."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from worthit.study.errors import InputError

FILE = "worthit.json"
FORMAT = 1
ENCODER_FOLDER = "encoder"
ROWS_FILE = "train.parquet"
_CARD = "README.md"  # which users may edit


class _Versioned(BaseModel, frozen=True, strict=True):
    format: int


class Manifest(_Versioned, frozen=True):
    format: int = FORMAT
    learner: str
    labels: list[str]  # one for each output. An as-is model may have one name for several.
    text: list[str] = []  # the columns that it was trained on
    max_length: int | None = None
    encoder: str | None = None  # `ENCODER_FOLDER`, or a Hub id if there is a revision
    revision: str | None = None
    trained_until: str | None = None  # the last period whose labels it learnt from
    option: str | None = None  # that it was trained under
    checksums: dict[str, str] = {}  # SHA-256, by each file's path in the folder

    def write(self, folder: Path) -> None:
        """Write the manifest, with the checksums of the files that the folder now holds."""
        names = (p.relative_to(folder).as_posix() for p in sorted(folder.rglob("*")) if p.is_file())
        checksums = {name: _checksum(folder / name) for name in names if name not in (_CARD, FILE)}
        text = self.model_copy(update={"checksums": checksums}).model_dump_json(indent=2)
        (folder / FILE).write_text(f"{text}\n", "utf-8")

    def verify(self, folder: Path) -> None:
        for name, checksum in self.checksums.items():
            if not (folder / name).is_file() or _checksum(folder / name) != checksum:
                raise _damaged(folder / name)


def read_manifest(folder: Path) -> Manifest | None:
    """Read a folder's manifest. A plain transformers folder has none."""
    if not (path := folder / FILE).exists():
        return None
    try:
        if _Versioned.model_validate_json(text := path.read_bytes()).format > FORMAT:
            raise InputError(f"{folder} was exported by a newer worthit. Upgrade worthit.")
        return Manifest.model_validate_json(text)
    except ValidationError:
        raise _damaged(path) from None


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing or damaged. Copy the folder again, or export it again.")
