"""`worthit.json`, in which an exported folder describes its classifier."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from worthit.engine.usage import Usage
from worthit.learners.entry import LEARNERS
from worthit.learners.exports import Saved
from worthit.stats.stakes import Calibration, Stakes
from worthit.store.files import checksum
from worthit.study.errors import InputError

FILE = "worthit.json"
FORMAT = 2  # format 1 has no `stakes` or `separator`, and no `usage` but the default
_DIGITS = 64  # a whole SHA-256, as other tools print it
_CARD = "README.md"  # which users may edit


class _Versioned(BaseModel, frozen=True, strict=True):
    format: int


class Manifest(Saved, frozen=True):
    format: int = 1
    learner: str
    text: list[str] = Field(default_factory=list)  # the columns that it was trained on
    trained_until: str | None = None  # the last period whose labels it learnt from
    option: str | None = None  # that it was trained under
    thresholds: list[float] | None = None  # of several labels. None is 0.5 for each.
    stakes: Stakes | None = None  # where labels have their own prices, or a person may help
    calibration: Calibration | None = None  # of the confidence that the rule for review goes by
    checksums: dict[str, str] = Field(default_factory=dict)  # by path in the folder

    def write(self, folder: Path) -> None:
        """Write the manifest, with the checksums of the files that the folder now holds."""
        names = (p.relative_to(folder).as_posix() for p in sorted(folder.rglob("*")) if p.is_file())
        checksums = {
            name: checksum(folder / name, _DIGITS) for name in names if name not in (_CARD, FILE)
        }
        # A release that would pass over the encoder's pooling or the prices must refuse the folder.
        version = (
            FORMAT
            if self.stakes or self.separator or self.usage not in (None, Usage())
            else self.format
        )
        written = self.model_copy(update={"checksums": checksums, "format": version})
        text = written.model_dump_json(indent=2)
        (folder / FILE).write_text(f"{text}\n", "utf-8")

    def verify(self, folder: Path) -> None:
        for name, digest in self.checksums.items():
            if not (folder / name).is_file() or checksum(folder / name, _DIGITS) != digest:
                raise _damaged(folder / name)


def read_manifest(folder: Path) -> Manifest | None:
    """Read a folder's manifest. A plain transformers folder has none."""
    if not (path := folder / FILE).exists():
        return None
    try:
        if _Versioned.model_validate_json(text := path.read_bytes()).format <= FORMAT:
            manifest = Manifest.model_validate_json(text)
            if manifest.learner in LEARNERS:
                return manifest
    except ValidationError:
        raise _damaged(path) from None
    raise InputError(f"{folder} was exported by a newer worthit. Upgrade worthit.")


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing or damaged. Copy the folder again, or export it again.")
