"""JSON as rows: JSON Lines, arrays, pages of an API's answers, and pandas' own layouts."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import IO, Any

from worthit.files import limits
from worthit.files.blocks import Block, Record, batched, folded
from worthit.files.formats import streams
from worthit.study.errors import InputError

_BLANK = re.compile(r"[\s\ufeff]*")
_BLANK_OR_COMMA = re.compile(r"[\s,]*")
# A Twitter archive is JSON behind an assignment.
_PRELUDE = re.compile(r"window\.[\w.]+\s*=")
_CHUNK = 1 << 20
_PAGE_KEYS = {"meta", "errors", "includes", "__twarc"}


def is_json(path: Path, start: str) -> bool:
    return streams.form_suffix(path) in {".json", ".jsonl", ".ndjson"} or bool(
        _PRELUDE.match(start) or re.match(r'\s*(\[\s*)?\{\s*"', start)
    )


def _too_deep(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: the nesting is deeper than the limit of {limits.NESTING} levels. "
        "Keep only the fields that the study reads."
    )


def _is_deep(value: object) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        holders = [item for item in level if isinstance(item, dict | list)]
        if not holders:
            return False
        level = [v for item in holders for v in (item.values() if isinstance(item, dict) else item)]
    return True


def _values(path: Path, file: IO[str]) -> Iterator[tuple[int, int, Any]]:
    """Yield (line, size, value) of each value at the top, or in an array at the top."""
    decode = json.JSONDecoder().raw_decode
    text, line, in_array = file.read(_CHUNK), 1, False
    prelude = _PRELUDE.match(text)
    at = counted = prelude.end() if prelude else 0
    while True:
        blank = (_BLANK_OR_COMMA if in_array else _BLANK).match(text, at)
        at = blank.end() if blank else at
        line, counted = line + text.count("\n", counted, at), at
        fault = None
        if at < len(text):
            if text[at] == ("]" if in_array else "["):
                at, in_array = at + 1, not in_array
                continue
            try:
                value, end = decode(text, at)
            except json.JSONDecodeError as error:
                fault = error
            except RecursionError:
                raise _too_deep(path, line) from None
            except ValueError:
                raise InputError(f"{path}, line {line}: a number is too long. Quote it.") from None
            else:
                if end - at > limits.ROW_CHARACTERS:
                    raise streams.too_long(path, line)
                # Counting brackets spares nearly every row the walk.
                brackets = text.count("{", at, end) + text.count("[", at, end)
                if brackets > limits.NESTING and _is_deep(value):
                    raise _too_deep(path, line)
                yield line, end - at, value
                at = end
                continue
        # A fault on the last line at hand may only mean that the rest has not been read yet.
        certain = fault is not None and text.find("\n", fault.pos) >= 0
        if not certain and len(text) - at > limits.ROW_CHARACTERS:
            raise streams.too_long(path, line)
        more = "" if certain else file.read(max(_CHUNK, len(text) - at))
        if more:
            text, at, counted = text[at:] + more, 0, 0
        elif fault is not None:
            line += text.count("\n", at, min(fault.pos, len(text.rstrip())))
            raise InputError(
                f"{path}, line {line}: this is not valid JSON ({fault.msg.removesuffix(' at')}). "
                "Mend the line or, if the file was cut short, copy it again."
            )
        elif in_array:
            raise InputError(f"{path} is cut short: its array never ends. Copy it again.")
        else:
            return


def _wrapped(value: Record, known: Set[str]) -> list[Any] | None:
    """Return the rows inside an object that is only their wrapper."""
    if value.keys() <= _PAGE_KEYS and "meta" in value:
        return []
    data, columns = value.get("data"), value.get("columns")
    if isinstance(data, list):
        if isinstance(columns, list) and all(isinstance(row, list) for row in data):
            return [dict(zip(map(str, columns), row, strict=False)) for row in data]
        if all(isinstance(row, dict) for row in data):
            return data
    inner = list(value.values())
    if inner and all(isinstance(cells, dict) and cells for cells in inner):
        if all(key.isdigit() for key in value):
            return inner
        if all(cells.keys() == inner[0].keys() for cells in inner) and all(
            key.isdigit() for key in inner[0]
        ):
            return [{name: cells[key] for name, cells in value.items()} for key in inner[0]]
    lists = [rows for rows in inner if isinstance(rows, list) and rows]
    tables = [rows for rows in lists if all(isinstance(row, dict) for row in rows)]
    if len(tables) == 1 and any(folded(key) in known for key in tables[0][0]):
        return tables[0]
    if not tables and len(lists) == len(inner) > 1 and len(set(map(len, lists))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    return None


def _outweigh(rows: list[Any], own: list[str], known: Set[str]) -> bool:
    """Tell whether an object is a wrapper of these rows, and not a post with its replies."""
    return bool(rows) and "text" not in own and sum(folded(k) in known for k in rows[0]) > len(own)


def _records(
    path: Path, values: Iterable[tuple[int, int, Any]], known: Set[str]
) -> Iterator[tuple[int, int, Record]]:
    text_key = ""  # of the last row: one look-up then tells most rows from wrappers
    for line, size, value in values:
        if isinstance(value, str):
            value = {"text": value}
        if not isinstance(value, dict):
            raise InputError(
                f"{path}, line {line}: each row must be a JSON object, such as "
                '{"date": "2020-01-31", "text": "..."}.'
            )
        if not isinstance(value.get(text_key), str):
            own = [key for key, v in value.items() if isinstance(v, str) and folded(key) in known]
            rows = _wrapped(value, known)
            if rows is not None and (not own or _outweigh(rows, own, known)):
                yield from _records(path, ((line, size // len(rows), row) for row in rows), known)
                continue
            text_key = max(own, key=lambda key: len(value[key]), default="")
        # Twitter cuts `text` short, and gives the whole of a long tweet elsewhere.
        if "extended_tweet" in value or "note_tweet" in value:
            whole = pick(value, "extended_tweet.full_text") or pick(value, "note_tweet.text")
            if whole and "text" in value:
                value["text"] = whole
        yield line, size, value


def pick(record: Any, name: str) -> Any:
    """Return the value under a dotted name, or None."""
    while isinstance(record, dict):
        if name in record:
            return record[name]
        outer, _, name = name.partition(".")
        record = record.get(outer)
    return None


def flattened(record: Record, prefix: str = "") -> Record:
    """Return a record with dotted names in place of its nested objects."""
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict) and value:
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _block(path: Path, places: list[int], records: list[Record]) -> Block:
    names = dict.fromkeys(itertools.chain.from_iterable(records))
    # Flattening is slow, so nested names come from an even sample of the rows.
    for record in records[:: 1 + len(records) // 200]:
        nested = {key: value for key, value in record.items() if isinstance(value, dict) and value}
        names |= dict.fromkeys(flattened(nested))

    def column(name: str) -> list[Any]:
        if "." in name:
            return [pick(record, name) for record in records]
        return [record.get(name) for record in records]

    return Block(str(path), "line", places, list(names), column, lambda: records, fixed=False)


def read_documents(path: Path, encoding: str | None, known: Set[str]) -> Iterator[Block]:
    with streams.open_text(path, encoding, newline=None) as file:
        for places, records in batched(_records(path, _values(path, file), known)):
            yield _block(path, places, records)
