"""Scores that were computed elsewhere: a table of `model,task,mean,sd,seeds`."""

import re
from dataclasses import dataclass
from pathlib import Path

from worthit.files.blocks import folded
from worthit.files.formats.detect import read_blocks
from worthit.study.entries import model_name
from worthit.study.errors import InputError
from worthit.study.words import shown

_COLUMNS = ("model", "task", "mean", "sd", "seeds")
_UNKNOWN = {"", "na", "n/a", "nan", "null", "none", "-"}
# No score reaches a thousand, so a comma can only be a decimal one.
_NUMBER = re.compile(r"([+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[+-]?[0-9]+)?)\s*%?", re.I)


@dataclass(frozen=True)
class Imported:
    model: str
    task: str
    mean: float
    sd: float | None
    seeds: int


def _number(row: dict[str, str], column: str, place: str) -> float:
    form = _NUMBER.fullmatch(row[column])
    if form is None:
        raise InputError(f"{place}: {column} is {shown(row[column])}. It must be a number.")
    return float(form[1].replace(",", "."))


def _score(row: dict[str, str], place: str) -> Imported:
    for column in ("model", "task"):
        row[column] = " ".join(row[column].split())  # a paste from a PDF has no-break spaces
        if not row[column]:
            raise InputError(f"{place}: the {column} is missing. Name it on every row.")
    try:
        model_name(row["model"])
    except ValueError as error:
        raise InputError(f"{place}: the model {shown(row['model'])}: {error}.") from None
    if folded(row["task"]).rstrip(".") in ("average", "avg", "mean"):
        raise InputError(
            f"{place}: {row['task']!r} would count as one more task. Remove those rows, since "
            "the average is computed."
        )
    mean, seeds = _number(row, "mean", place), _number(row, "seeds", place)
    sd = None if row["sd"].lower() in _UNKNOWN else _number(row, "sd", place)
    for column, value in (("mean", mean), ("sd", sd or 0)):
        if not 0 <= value <= 100:
            raise InputError(f"{place}: {column} is {value:g}. Give points from 0 to 100.")
    if seeds < 1 or not seeds.is_integer():
        raise InputError(f"{place}: seeds is {seeds:g}. Give the number of runs, 1 or more.")
    return Imported(row["model"], row["task"], mean, sd, int(seeds))


def read_scores(path: Path) -> list[Imported]:
    scores: list[Imported] = []
    places: dict[tuple[str, str], str] = {}
    tasks: dict[str, str] = {}
    # What a table of texts is only warned of, such as a short row, fails below as a missing value.
    for block in read_blocks(path, None, frozenset(_COLUMNS), lambda _: None):
        cells = []
        for column in _COLUMNS:
            names = [name for name in block.names if folded(name) == column]
            if len(names) != 1:
                raise InputError(
                    f"{path} has {len(names)} columns named {column!r}. Its header must be "
                    f"{','.join(_COLUMNS)}."
                )
            cells.append(block.strings(names[0]))
        for index, row in enumerate(zip(*cells, strict=True)):
            place = block.place(index)
            score = _score(dict(zip(_COLUMNS, row, strict=True)), place)
            if earlier := places.get((score.model, score.task)):
                raise InputError(
                    f"{place}: {score.model!r} on {score.task!r} is a duplicate of {earlier}. "
                    "Keep one row for each model and task."
                )
            places[score.model, score.task] = f"{block.counted} {block.places[index]}"
            scores.append(score)
            key = folded(score.task).rstrip(".")
            if tasks.setdefault(key, score.task) != score.task:
                raise InputError(
                    f"{place}: the task {score.task!r} is {tasks[key]!r} above. Spell them alike."
                )
    if not scores:
        raise InputError(f"{path} has no rows. Give one for each model and task.")
    if max(score.mean for score in scores) <= 1:
        raise InputError(
            f"{path}: no mean is above 1, so these look like fractions. Give points from 0 to 100."
        )
    return scores
