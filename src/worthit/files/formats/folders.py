"""Globs and partitioned folders as files, and the columns that their folders' names hold."""

import glob
from collections.abc import Iterator, Set
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from worthit.files.blocks import Block, folded
from worthit.files.formats import columnar, streams
from worthit.study.errors import InputError

Partition = dict[str, str | None]  # {"year": "2019"} for a file in `year=2019/`

# What Hugging Face's `save_to_disk` and a repository put beside the rows.
_BESIDE = {"dataset_info.json", "dataset_dict.json", "state.json", "README.md"}
_VERSIONED = ("_delta_log", ".hoodie", "metadata/*.metadata.json")


def _partition(path: Path, root: Path) -> Partition:
    pairs = (name.partition("=") for name in path.relative_to(root).parts[:-1])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def _is_passed_over(name: str) -> bool:
    marker = name.startswith("_") and "=" not in name  # _SUCCESS, _temporary
    return marker or streams.is_hidden(name) or name in _BESIDE or name.startswith("cache-")


def _refuse_versioned(folder: Path) -> None:
    if any(any(folder.glob(sign)) for sign in _VERSIONED):
        raise InputError(
            f"{folder} is a Delta, Hudi or Iceberg table, whose files also hold deleted rows. "
            "Export its current version as Parquet."
        )


def _matches(pattern: Path, root: Path) -> list[Path]:
    """List the files that a glob names, but for a writer's markers and unfinished parts."""
    files = []
    for path in root.glob(str(pattern.relative_to(root))):
        *folders, name = path.relative_to(root).parts or ("",)
        marker = streams.is_hidden(name) or (name.startswith("_") and not path.suffix)
        stale = any(each[0] in "_." and "=" not in each for each in {*folders} - {*pattern.parts})
        if path.is_file() and not marker and not stale:
            files.append(path)
    return files


def _parts(folder: Path) -> list[Path]:
    _refuse_versioned(folder)
    parts = []
    for path in folder.rglob("*"):
        if not path.is_file() or any(map(_is_passed_over, path.relative_to(folder).parts)):
            continue
        named = path.name.startswith("part") and any(map(str.isdigit, path.name))
        if not (
            named or streams.form_suffix(path) in columnar.SUFFIXES or _partition(path, folder)
        ):
            raise InputError(
                f"{folder} is a folder, and {path.name} is not a part of one table. Name a file, "
                f"or several as in {path.with_name('*' + path.suffix)}."
            )
        parts.append(path)
    if not parts:
        raise InputError(f"{folder} is a folder with no files of rows. Name a file.")
    return parts


def expanded(pattern: Path) -> dict[Path, Partition]:
    """Return the files that a path or a glob names, in the order of their names."""
    if pattern.is_dir():
        root, files = pattern, _parts(pattern)
    elif pattern.exists() or not glob.has_magic(str(pattern)):
        streams.require_file(pattern)
        return {pattern: {}}
    else:
        # Brackets in the name of a folder that exists are not a pattern.
        root = next(parent for parent in pattern.parents if parent.exists())
        files = _matches(pattern, root)
    if not files:
        raise InputError(f"{pattern}: no such file, and none that matches. Check the path.")
    for folder in {path.absolute().parent for path in files if path.suffix in columnar.SUFFIXES}:
        table = next(each for each in (folder, *folder.parents) if "=" not in each.name)
        _refuse_versioned(table)
        if table.name == "data" and any(table.parent.glob(_VERSIONED[-1])):  # Iceberg's layout
            _refuse_versioned(table.parent)
    return {path: _partition(path, root) for path in sorted(files)}


def as_columns(partition: Partition, named: Set[str]) -> Partition:
    """Return the columns that a file's folders add. `named` holds the user's folded names.

    `year=2020/month=3/` is offered as one column, `year/month`, since neither is a date alone.
    """
    keys = {folded(key): key for key in partition}
    parts = [keys[unit] for unit in ("year", "month", "day") if unit in keys]
    columns = dict(partition)
    values = [partition[key] or "" for key in parts]
    if not {"year", "month"} <= keys.keys() or any(len(value) > 2 for value in values[1:]):
        parts = []
    else:
        columns["/".join(parts)] = "-".join(v.zfill(2) for v in values) if all(values) else None
    return {
        key: value for key, value in columns.items() if folded(key) in named or key not in parts
    }


def _widened(block: Block, partition: Partition) -> Block:
    added = {key: value for key, value in partition.items() if key not in block.names}

    def column(name: str) -> list[Any]:
        return [added[name]] * len(block.places) if name in added else block.column(name)

    return replace(
        block,
        names=[*block.names, *added],
        column=column,
        records=lambda: [record | added for record in block.records()],
    )


def with_partition(blocks: Iterator[Block], partition: Partition) -> Iterator[Block]:
    return (_widened(block, partition) for block in blocks) if partition else blocks
