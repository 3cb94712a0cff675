"""Public benchmarks that a study names in one line."""

import tempfile
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from worthit.files import limits
from worthit.files.formats import streams
from worthit.files.rows import Rows, Source, read_rows
from worthit.study.errors import InputError, suggestion
from worthit.study.recipe import Recipe
from worthit.tasks import downloads, tweeteval
from worthit.tasks.tweeteval import tweeteval_predictions

__all__ = ["PRESETS", "Preset", "PresetTask", "load_preset", "tweeteval_predictions"]


@dataclass(frozen=True)
class PresetTask:
    name: str  # "emotion", "stance/abortion"
    train: Rows
    validation: Rows | None  # None: to be held out of train
    test: Rows
    official: str
    finetune: Recipe | None = None
    about: str | None = None


@dataclass(frozen=True)
class Preset:
    names: tuple[str, ...]  # of every task and subtask
    address: str
    revision: str
    licence: str
    citation: str
    load: Callable[["Preset", Path | None, str], PresetTask]

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(tweeteval.top_level, self.names)))


def _tweeteval(_: Preset, path: Path | None, name: str) -> PresetTask:
    split = partial(tweeteval.hub_split, name)
    if path is not None:
        split = partial(tweeteval.folder_split, tweeteval.datasets_folder(path), name)
    task = tweeteval.top_level(name)
    return PresetTask(
        name,
        split("train"),
        split("validation"),
        split("test"),
        tweeteval.OFFICIAL[task],
        # A target has some 500 training texts, and would end before the usual first validation.
        Recipe(eval_steps=20) if task == "stance" else None,
    )


def _the_file(found: Sequence[str], wanted: str, place: Path) -> str:
    matches = [
        name
        for name in found
        if PurePosixPath(name).name == wanted and not any(map(streams.is_hidden, name.split("/")))
    ]
    if len(matches) != 1:
        raise InputError(
            f"{place} holds {len(matches)} files named {wanted}, and GRIMM needs one. Set `path` "
            "to its zip, or to the folder with train.tsv and test.tsv."
        )
    return matches[0]


def _grimm_split(path: Path, wanted: str) -> Rows:
    def read(file: Path) -> Rows:
        rows = read_rows(Source((file,), text="text", label="HOF"))
        texts = rows.table["text"].to_pylist()
        return rows.with_texts([text.replace("[NEWLINE]", "\n").strip() for text in texts])

    if (path / wanted).is_file():
        return read(path / wanted)
    if path.is_dir():
        found = [file.relative_to(path).as_posix() for file in path.glob(f"*/{wanted}")]
        return read(path / _the_file(found, wanted, path))
    streams.require_file(path)
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as scratch:
            member = archive.getinfo(_the_file(archive.namelist(), wanted, path))
            if member.file_size > limits.ROW_CHARACTERS:
                raise zipfile.BadZipFile(f"{wanted} is far too large")
            # Under our own name, so that nothing in the archive can steer the path.
            (file := Path(scratch) / wanted).write_bytes(archive.read(member))
            try:
                return read(file)
            except InputError as error:
                raise InputError(str(error).replace(scratch, str(path))) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is not GRIMM's zip ({error}). Download it again.") from None


def _grimm(preset: Preset, path: Path | None, name: str) -> PresetTask:
    path = path or downloads.archive(preset.address)
    train, test = _grimm_split(path, "train.tsv"), _grimm_split(path, "test.tsv")
    return PresetTask(name, train, None, test, "macro-f1", about="2020-Q4")


PRESETS: Mapping[str, Preset] = {
    "tweeteval": Preset(
        names=tweeteval.NAMES,
        address=tweeteval.REPOSITORY,
        revision=tweeteval.REVISION,
        licence="Each task keeps the licence of its original data set.",
        citation="Barbieri et al. (2020), TweetEval: Unified Benchmark and Comparative Evaluation "
        "for Tweet Classification",
        load=_tweeteval,
    ),
    "grimm": Preset(
        names=("grimm",),
        address="https://www.romanklinger.de/data-sets/GrimmingerKlingerWASSA2021.zip",
        revision="WASSA 2021",
        licence="See its authors' page.",
        citation="Grimminger and Klinger (2021)",
        load=_grimm,
    ),
}


def load_preset(name: str, path: Path | None, only: Sequence[str] | None) -> list[PresetTask]:
    """A preset's tasks in its own order, from `path` or else from its download."""
    if name not in PRESETS:
        raise InputError(f"{name!r} is not a preset. {suggestion(name, PRESETS)}")
    preset = PRESETS[name]
    choices = dict.fromkeys(preset.tasks + preset.names)
    for chosen in only or ():
        if chosen not in choices:
            raise InputError(
                f"`only`: {name} has no task {chosen!r}. {suggestion(chosen, choices)}"
            )
    return [
        preset.load(preset, path, task)
        for task in preset.names
        if not only or task in only or tweeteval.top_level(task) in only
    ]
