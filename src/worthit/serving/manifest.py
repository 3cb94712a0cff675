"""`worthit.json`: what an exported folder says of its classifier."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from worthit.study.errors import InputError

FILE = "worthit.json"
FORMAT = 1
ENCODER_FOLDER = "encoder"
ROWS_FILE = "train.parquet"


@dataclass(frozen=True)
class Manifest:
    learner: str  # linear, finetune, as-is or estimator
    labels: list[str]  # one for each output. An as-is model may have one name for several.
    text: list[str] = field(default_factory=list)  # the columns that it was trained on
    max_length: int | None = None
    encoder: str | None = None  # `ENCODER_FOLDER`, or a Hub id if there is a revision
    revision: str | None = None
    trained_until: str | None = None  # the last period whose labels it learnt from
    option: str | None = None  # the option that trained it

    def write(self, folder: Path) -> None:
        text = json.dumps({"format": FORMAT, **asdict(self)}, indent=2, ensure_ascii=False)
        (folder / FILE).write_text(f"{text}\n", "utf-8")


def read_manifest(folder: Path) -> Manifest | None:
    """None if there is none, as in a plain transformers folder."""
    if not (path := folder / FILE).exists():
        return None
    try:
        keys = json.loads(path.read_bytes())
        newer = keys["format"] > FORMAT
        if not newer:
            found = Manifest(**{f.name: keys[f.name] for f in fields(Manifest) if f.name in keys})
            if _is_sound(found):
                return found
    except (ValueError, KeyError, TypeError, RecursionError):
        newer = False
    if newer:
        raise InputError(f"{folder} was exported by a newer worthit. Upgrade worthit.")
    raise InputError(f"{path} is damaged. Copy the folder again, or export it again.")


def _is_sound(found: Manifest) -> bool:
    return (
        found.learner in ("linear", "finetune", "as-is", "estimator")
        and all(isinstance(names, list) for names in (found.labels, found.text))
        and all(isinstance(name, str) for name in (*found.labels, *found.text))
        and isinstance(found.max_length, int | None)
        and all(isinstance(name, str | None) for name in (found.encoder, found.revision))
    )
