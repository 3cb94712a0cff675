"""The errors that reach a user as one message, without a traceback."""

import difflib
from collections.abc import Iterable

from worthit.study.words import quoted


class InputError(ValueError):
    """A study, file or argument cannot be used. The message gives the place and the remedy."""


class JobError(RuntimeError):
    """A job could not finish, for a reason that the message explains."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them when none is near."""
    choices = list(known)
    nearest = difflib.get_close_matches(word, choices, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {quoted(choices, 20, 'or')}."
