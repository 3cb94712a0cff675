"""Values and lists of them, as a message shows them."""

from collections.abc import Iterable


def shown(value: object) -> str:
    """Quote a value on one line, and cut it if it is long."""
    text = repr(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listing(items: Iterable[str], most: int = 6, conjunction: str = "and") -> str:
    """Join items as in "a, b and c", or "a, b and 4 more" where there are over `most`."""
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def quoted(values: Iterable[object], most: int = 8, conjunction: str = "and") -> str:
    """List a user's values, each in quotation marks."""
    return listing(map(shown, values), most, conjunction)
