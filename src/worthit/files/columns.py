"""Which column holds the text, the label and the date."""

from collections.abc import Iterable, Sequence

from worthit.files.blocks import Block, as_string, folded, shown
from worthit.files.dates import Calendar, UnreadableDate, order_shown
from worthit.study.errors import InputError, suggestion

# Folded names, in tiers. The first tier that a file has decides, and two of one tier are ambiguous.
_USUAL = {
    "text": (
        "text fulltext",
        "tweet tweettext body selftext content rawcontent message sentence comment commenttext "
        "review reviewtext reviewbody post paragraph utterance document texte texto testo tekst",
        "title headline description abstract summary",
    ),
    "label": (
        "label labels goldlabel",
        "class category topic target sentiment stance emotion intent tag gold kategorie",
    ),
    "date": (
        "date createdat createdutc datum fecha",
        "timestamp datetime created createddate creationdate published publishedat publishdate "
        "pubdate posted postedat",
        "time",
        "month quarter period",
        "year",
    ),
    "author": (
        "username user.screenname user.username author.username screenname",
        "author user authorid userid user.id author.id handle",
    ),
}
_ENVELOPES = ("data.", "tweet.", "source.", "fields.")
_NOT_LABELS = {"lang", "language", "source", "split", "subreddit", "year", "month", "day"}
_SAMPLE = 500


class MissingColumn(InputError):
    pass


def known_names(named: Iterable[str | None]) -> frozenset[str]:
    """The folded names by which a header is recognized."""
    usual = [name for role in ("text", "label", "date") for name in " ".join(_USUAL[role]).split()]
    return frozenset(usual + [folded(name) for name in named if name])


def _key(role: str) -> str:
    if role == "extra":
        return "the study"
    return f"`{role}`" if role in ("group", "split") else f"`{role}` (--{role})"


def _the_one(matches: Sequence[str], role: str, origin: str) -> str:
    if len(matches) == 1:
        return matches[0]
    if len(set(matches)) == 1:
        raise InputError(f"{origin} has {len(matches)} columns named {matches[0]!r}. Rename one.")
    listed = " or ".join(map(shown, matches[:5]))
    raise InputError(f"{origin}: the {role} could be {listed}. Name its column with {_key(role)}.")


def find_named(name: str, role: str, names: Sequence[str], origin: str) -> str:
    matches = [each for each in names if each == name] or [
        each for each in names if folded(each) == folded(name)
    ]
    if not matches:
        raise MissingColumn(
            f"{origin} has no column {name!r} for {_key(role)}. {suggestion(name, names)}"
        )
    return _the_one(matches, role, origin)


def guess_by_name(role: str, names: Sequence[str], origin: str) -> str | None:
    # An object is no column: `user` stands aside for `user.id`, and `tweet` for `tweet.text`.
    objects = {name.rpartition(".")[0] for name in names}
    by_fold = [(folded(name), name) for name in names if name not in objects or name == "text"]
    for prefix in ("", *_ENVELOPES):
        for tier in _USUAL[role]:
            wanted = [prefix + word for word in tier.split()]
            matches = [name for fold, name in by_fold if fold in wanted]
            if matches and role == "author":  # any of them tells authors apart
                return min(matches, key=lambda name: wanted.index(folded(name)))
            if matches:
                return _the_one(matches, role, origin)
    return None


def _are_dates(values: Sequence[str]) -> bool:
    calendar = Calendar(None, lambda: order_shown(values) or "day")
    try:
        return all(calendar.day(value) for value in values)
    except UnreadableDate:
        return False


def _fits(role: str, name: str, values: list[str]) -> bool:
    """Whether a column with a name of its own holds what the role needs."""
    if not name or not values:
        return False
    if role == "text":
        long = sum(
            value.count(" ") >= 3 or len(value.encode()) > 2 * len(value) for value in values
        )
        return 2 * long > len(values) and 10 * len(set(values)) > len(values)
    if role == "date":
        # Any id or count could pass for a year or a number of seconds.
        return not any(value.replace(".", "", 1).isdigit() for value in values) and _are_dates(
            values
        )
    kinds = len(set(values))
    plain = folded(name) not in _NOT_LABELS and guess_by_name("author", [name], "") is None
    return (
        plain
        and "." not in name
        and not name.endswith("count")
        and 2 <= kinds <= min(50, len(values) / 3)
    )


def guess_by_content(role: str, block: Block, free: Sequence[str], needed: bool) -> str | None:
    """The column among `free` whose values suit the role, for a file with names of its own."""
    samples = {}
    for name in free[:200]:
        column = block.column(name)
        strings = map(as_string, column[:: 1 + len(column) // _SAMPLE])
        samples[name] = [string for string in strings if string]
    matches = [name for name, values in samples.items() if _fits(role, name, values)]
    if role != "date":
        matches = [name for name in matches if not _fits("date", name, samples[name])]
    if not matches or (len(matches) > 1 and not needed):
        return None
    if block.fixed and any(
        _fits("date", "?", [name]) or name in values[:_SAMPLE] or len(name.split()) > 5
        for name, values in samples.items()
    ):
        raise InputError(
            f"{block.origin} seems to have no header: its first row is "
            f"{shown(', '.join(block.names))}. Add a row that names the columns, as in "
            f"date,text,label, or name them with {_key(role)}."
        )
    return _the_one(matches, role, block.origin)


def not_found(role: str, names: Sequence[str], origin: str) -> MissingColumn:
    listed = ", ".join(map(shown, names[:20])) + (", ..." if len(names) > 20 else "")
    return MissingColumn(
        f"{origin}: no column looks like the {role}. Name it with {_key(role)}, and check that "
        f"the file has a header. Its columns: {listed}."
    )
