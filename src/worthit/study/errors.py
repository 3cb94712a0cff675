"""The errors that reach a user as one message, without a traceback."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from worthit.study.words import quoted


class InputError(ValueError):
    """A study, file or argument cannot be used. The message gives the place and the remedy.

    Example:
        >>> import worthit
        >>> try:
        ...     worthit.ask("tickets.csv", period="mnth")
        ... except worthit.InputError as error:
        ...     print(error)
        'mnth' is not a period. Did you mean 'month'?
    """


class JobError(RuntimeError):
    """A job could not finish, for a reason that the message explains."""


@dataclass(frozen=True)
class Doubt:
    """Something in the data that could turn the answer, and whose right reading is unknown."""

    name: str  # that `accept` takes
    cause: str  # whole sentences, with the rows
    remedy: str

    def __str__(self) -> str:
        accept = f"If the data is right as it is, add --accept {self.name} (the key `accept`)."
        return f"{self.cause} {self.remedy} {accept}"


class Doubts(InputError):
    """The data leaves doubts, so there is no answer. Each of the `lines` names one."""

    def __init__(self, *lines: str) -> None:
        super().__init__(*lines)
        self.lines = lines

    def __str__(self) -> str:
        count = "a doubt" if len(self.lines) == 1 else f"{len(self.lines)} doubts"
        return "\n- ".join([f"No answer, since the data leaves {count}.", *self.lines])


def refuse_doubts(doubts: Iterable[Doubt]) -> None:
    """Raise one error that names all the doubts, if there are any."""
    if lines := [f"{doubt.name}: {doubt}" for doubt in dict.fromkeys(doubts)]:
        raise Doubts(*lines)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Offer the nearest known word in a sentence, or list them when none is near."""
    choices = list(known)
    nearest = difflib.get_close_matches(word, choices, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {quoted(choices, 20, 'or')}."
