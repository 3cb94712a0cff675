"""A study file that is edited key by key, and keeps its comments and its layout."""

import re
import tomllib
from pathlib import Path
from typing import Any, cast

import tomlkit
from tomlkit.items import AoT, InlineTable, Item, Table

from worthit.replay.study import Study, study_at
from worthit.study.entries import TaskEntry
from worthit.study.errors import InputError

# The comment names the guess, so a value that was edited since no longer passes for one.
_GUESS = re.compile(r"# (?:guessed: ([^\s;]+);?|leaves stray dates out; move it on.*grows) *")


class StudyFile:
    """Keys are dotted, as in `prices.label` or `models.0.source`. `task` is the one asked about."""

    def __init__(self, text: str, path: Path, task: int = 0) -> None:
        self._root, self.path, self._task = tomlkit.parse(text), path, task

    def __str__(self) -> str:
        return self._root.as_string()

    def study(self) -> Study:
        """Check the keys as they stand, and return their study."""
        return study_at(self.path, tomllib.loads(str(self)), "With these flags")

    def task(self) -> TaskEntry:
        """Check the keys as they stand, and return the task that is asked about."""
        return self.study().tasks[self._task]

    def _steps(self, key: str) -> list[Any]:
        if key.startswith("prices."):  # its last part may be a label, such as "1" or "cs.AI"
            return list(key.split(".", 2))
        steps = re.sub(r"^task\b", f"tasks.{self._task}", key).split(".")
        return [int(step) if step.isdigit() else step for step in steps]

    def get(self, key: str) -> Any:
        """Return a key's plain value, or None."""
        value = self._root.unwrap()
        for step in self._steps(key):
            try:
                value = value[step]
            except (KeyError, IndexError):
                return None
        return value

    def _place(self, key: str) -> tuple[Any, Any]:
        """Return the table that holds a key, which is made if need be, and the key's last part."""
        *steps, name = self._steps(key)
        table: Any = self._root
        for step in steps:
            if isinstance(step, str) and step not in table:
                table[step] = tomlkit.table()
            table = table[step]
        return table, name

    def put(self, key: str, value: Any, guessed: bool = False, why: str = "") -> None:
        """Set a key, or drop it if the value is None. A comment marks a `guessed` one."""
        if value is None and self.get(key) is None:
            return
        table, name = self._place(key)
        ending = _pop_ending(table)
        try:
            if value is None:
                del table[name]
            elif tomlkit.item(value).unwrap() != self.get(key):
                table[name] = _item(value, name, nested=table is not self._root)
        except tomlkit.exceptions.ConvertError:
            raise InputError(f"{name}: give text or a plain number, not {value!r}.") from None
        if ending:
            table.value.body.extend(ending)
        if value is not None and isinstance(table, Table):
            trivia = cast(Item, table.value.item(name)).trivia
            if guessed or why or _GUESS.match(trivia.comment):
                own = _GUESS.sub("", trivia.comment).lstrip("# ") or why
                note = "; ".join(filter(None, [f"guessed: {value}" * guessed, own]))
                trivia.comment, trivia.comment_ws = (f"# {note}", "    ") if note else ("", "")

    def is_open(self, key: str) -> bool:
        """Tell whether a key is unset, or still holds worthit's own guess."""
        if (value := self.get(key)) is None:
            return True
        table, name = self._place(key)
        mark = _GUESS.match(table[name].trivia.comment)
        return mark is not None and mark[1] in (None, str(value))

    def put_entries(self, key: str, entries: list[dict[str, Any]]) -> None:
        """Set a list of tables, such as the models. One whose name stays is edited in place."""
        names = [entry["name"] for entry in self.get(key) or ()]
        if not (names and entries and isinstance(self._root[key], AoT)):
            self.put(key, entries or None)
            return
        tables: Any = self._root[key]
        ending, earlier = _pop_ending(tables[-1]), dict(zip(names, tables, strict=True))
        del tables[:]
        for at, entry in enumerate(entries):
            tables.append(earlier.get(entry["name"], tomlkit.table()))
            for name in {**tables[at], **entry}:
                self.put(f"{key}.{at}.{name}", entry.get(name))
            if at < len(entries) - 1:
                tables[at].value.body.extend(_pop_ending(tables[at]) or [(None, tomlkit.nl())])
        tables[-1].value.body.extend(ending)


def _pop_ending(table: Any) -> list[Any]:
    """Take off the blank lines and comments at a table's end, which introduce the next table."""
    ending: list[Any] = []
    while isinstance(table, Table) and table.value.body and table.value.body[-1][0] is None:
        ending.insert(0, table.value.body.pop())
    return ending


def _item(value: Any, name: str, nested: bool) -> Any:
    if name == "options":
        return tomlkit.item(value).multiline(True)
    if nested and isinstance(value, dict):
        inline: InlineTable = tomlkit.inline_table()
        inline.update(value)
        return inline
    return value
