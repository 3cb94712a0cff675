"""Keeps users' texts out of the messages that a report repeats, since reports are shared."""

import re
from collections.abc import Iterable, Mapping

from worthit.tasks.history import History

_PHRASE = 4  # so many words are a piece of a text, and no longer a name or a value
_QUOTED = re.compile(r"""(?<!\w)(['"])((?:\\.|.){1,2000}?)(?:\1(?!\w)|\.\.\.)""")
_EXCEPTION = re.compile(r"[A-Z]\w*: ")  # as a job's error starts where it is not worthit's own
_MOST_WORDS = 80


def without_quotations(messages: Iterable[str], names: Iterable[str]) -> list[str]:
    """Leave out each quoted phrase that names no label or task, such as an answer in free text."""
    known = [repr(name)[1:-1] for name in names]

    def hidden(match: re.Match[str]) -> str:
        harmless = len(match[2].split()) < _PHRASE or any(k.startswith(match[2]) for k in known)
        return match[0] if harmless else "'…'"

    return [_QUOTED.sub(hidden, message) for message in messages]


def without_texts(errors: Mapping[str, str], tasks: Iterable[History]) -> dict[str, str]:
    """Leave out what the jobs' errors repeat of a text, as that of a user's pipeline may."""
    foreign = set(filter(_EXCEPTION.match, errors.values()))
    parts = [
        part
        for task in (tasks if foreign else ())
        for side in (task.train, task.validation, task.test, task.pool)
        for part in side.values()
    ]
    texts = " ".join(_words(text) for part in parts for text in part.column("text"))
    safe = {error: _redacted(error, f" {texts} ") for error in foreign}
    return {job: safe.get(error, error) for job, error in errors.items()}


def _redacted(error: str, texts: str) -> str:
    def is_known(piece: str) -> bool:
        return f" {_words(piece)} " in texts

    words = _QUOTED.sub(lambda match: "'…'" if is_known(match[2]) else match[0], error).split()
    words = words[:_MOST_WORDS]
    runs = (range(start, start + _PHRASE) for start in range(len(words) - _PHRASE + 1))
    hidden = {at for run in runs if is_known(" ".join(words[run.start : run.stop])) for at in run}
    shown = " ".join("…" if at in hidden else word for at, word in enumerate(words))
    return re.sub("…( …)+", "…", shown)


def _words(text: str) -> str:
    """Return a text's words in lower case, which a quotation keeps however it is escaped."""
    return " ".join(re.findall(r"\w+", re.sub(r"\\[nrt]", " ", text).lower()))
