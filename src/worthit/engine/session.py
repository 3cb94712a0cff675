"""What a caller lends to a piece of work: a device, a progress hook and a place to resume from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


class Stop(Exception):
    """Raised by a session's `tick` to end the work. Training saves its state first."""


def _ignore(done: int, total: int) -> None:
    """The `tick` of a caller that shows no progress."""


@dataclass(frozen=True)
class Session:
    """Nothing here but `precision` changes a result on CPU."""

    device: str = "cpu"
    tick: Callable[[int, int], None] = _ignore
    """Called with (done, total) after every step or batch."""
    state: Path | None = None
    """A folder in which training saves its state, and from which it resumes."""
    save_seconds: float = 120
    precision: str | None = None
    """What "auto" came to when this result was first made, if it is being rebuilt."""


PLAIN = Session()
