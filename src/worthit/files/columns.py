"""Which column holds the text, the label and the date."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from worthit.files.blocks import Block, as_string, folded, position
from worthit.files.dates import Calendar, UnreadableDate, order_shown
from worthit.study.errors import InputError, suggestion
from worthit.study.words import listing, quoted, shown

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
# Words in the names of columns that suit a role by their values, but rarely play it.
_UNLIKELY = {
    "text": "",
    "date": "updated update modified edited changed last closed close resolved solved completed "
    "finished end due annotated annotation labeled labelled reviewed exported export scraped "
    "crawled fetched retrieved ingested loaded inserted imported extracted downloaded synced "
    "replied answered",
    "label": "pred preds predicted prediction predictions hat yhat suggested status state stage "
    "resolution",
}
# Words in the names of columns that sort rows into kinds, however many.
CATEGORIES = frozenset(
    "category component queue team type kind class topic product department area group module "  # noqa: SIM905
    "intent tag label folder reason".split()
)
# Words in the names of texts that are written after a row arrives, which no classifier would see.
AFTERWARDS = {"comment", "comments", "reply", "response", "answer", "resolution", "note", "notes"}
_BOOKKEEPING = {"by", "annotator", "assignee", "requester", "reporter", "reviewer", "worker"}
_BOOKKEEPING |= {"user", "author", "owner", "count", "total", "comments", "cancelled"}
_BOOKKEEPING |= {"from", "sender", "recipient"}
_ID_WORDS = {"id", "key", "number", "no", "nr", "uuid", "guid", "oid", "uid", "ref", "reference"}
_ID_OF = {"ticket", "issue", "case", "incident", "bug", "message", "tweet", "post", "comment"}
_ID_OF |= {"response", "review", "complaint", "request", "record", "document", "doc", "item"}
_ID_OF |= {"row", "sys", "str", "data", "unique", "example", "sample", "task", "article"}


class MissingColumn(InputError):
    pass


def known_names(named: Iterable[str | None]) -> frozenset[str]:
    """Return the folded names by which a header is recognized."""
    usual = [name for role in ("text", "label", "date") for name in " ".join(_USUAL[role]).split()]
    return frozenset(usual + [folded(name) for name in named if name])


def is_usual(role: str, name: str) -> bool:
    return folded(name.rpartition(".")[2]) in " ".join(_USUAL[role]).split()


def tier(role: str, name: str) -> int | None:
    """Return how usual a name is for a role, from 0 for the most usual, or None."""
    return _places(role).get(folded(name), (None,))[0]


@functools.cache
def _places(role: str) -> dict[str, tuple[int, int]]:
    """Return each usual name's tier, and its place in that tier."""
    tiers = itertools.product(("", *_ENVELOPES), _USUAL[role])
    return {
        prefix + word: (at, place)
        for at, (prefix, names) in enumerate(tiers)
        for place, word in enumerate(names.split())
    }


@functools.lru_cache(maxsize=1024)
def words(name: str) -> frozenset[str]:
    """Return the words of a name such as `sys_updated_on` or `updatedAt`."""
    return frozenset(map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+", name[:200])))


def is_bookkeeping(name: str) -> bool:
    """Tell whether a column says who did something, or how often."""
    return bool(_BOOKKEEPING & words(name))


def is_reply(name: str) -> bool:
    """Tell whether a column is named like an answer to a text, as `auto_reply` is."""
    return bool(AFTERWARDS & words(name)) and not is_usual("text", name)


def is_unlikely(role: str, name: str, values: Sequence[str]) -> bool:
    """Tell whether a column rarely plays the role, as a status or a date of annotation does."""
    if role == "label" and (is_bookkeeping(name) or (name == "answer" and "accept" in values)):
        return True
    return bool(words(name).intersection(_UNLIKELY[role].split()))


def _key(role: str) -> str:
    if role == "extra":
        return "the study"
    flag = role.replace("_", "-")
    return f"`{role}`" if role in ("group", "split") else f"`{role}` (--{flag})"


def _the_one(matches: Sequence[str], role: str, names: Sequence[str], origin: str) -> str:
    if len(matches) == 1:
        return matches[0]
    if len(set(matches)) == 1:
        places = [f"'#{n}'" for n, name in enumerate(names, 1) if name == matches[0]]
        raise InputError(
            f"{origin} has {len(places)} columns named {matches[0]!r}. Set {_key(role)} to "
            f"another name, or to the position of one of them: {listing(places, 10, 'or')}."
        )
    listed = quoted(matches, 6, "or")
    raise InputError(f"{origin}: the {role} could be {listed}. Name its column with {_key(role)}.")


def find_named(name: str, role: str, names: Sequence[str], origin: str) -> str:
    matches = [each for each in names if each == name] or [
        each for each in names if folded(each) == folded(name)
    ]
    if not matches:
        hint = "A position counts from '#1', in a table." if position(name) else ""
        raise MissingColumn(
            f"{origin} has no column {name!r} for {_key(role)}. {hint or suggestion(name, names)}"
        )
    return _the_one(matches, role, names, origin)


def guess_by_name(
    role: str, names: Sequence[str], origin: str, among: Sequence[str] | None = None
) -> str | None:
    """Return the column of `names` with a usual name for the role. `among` are all the file's."""
    # An object is no column: `user` stands aside for `user.id`, and `tweet` for `tweet.text`.
    objects = {name.rpartition(".")[0] for name in names}
    tiers = [(tier(role, name), name) for name in names if name not in objects or name == "text"]
    if (best := min((at for at, _ in tiers if at is not None), default=None)) is None:
        return None
    matches = [name for at, name in tiers if at == best]
    if role == "author":  # any of them tells authors apart
        return min(matches, key=lambda name: _places(role)[folded(name)])
    return _the_one(matches, role, among or names, origin)


def are_dates(values: Sequence[str]) -> bool:
    calendar = Calendar(None, lambda: order_shown(values) or "day")
    try:
        return all(calendar.day(value) for value in values)
    except UnreadableDate:
        return False


def fits(role: str, name: str, values: list[str], most_classes: int = 50) -> bool:
    """Tell whether a column with a name of its own holds what the role needs."""
    if not name or not values:
        return False
    if role == "text":
        long = sum(
            value.count(" ") >= 3 or len(value.encode(errors="replace")) > 2 * len(value)
            for value in values
        )
        return 2 * long > len(values) and 10 * len(set(values)) > len(values)
    if role == "date":
        # Any id or count could pass for a year or a number of seconds.
        return not any(value.replace(".", "", 1).isdigit() for value in values) and are_dates(
            values
        )
    kinds = len(set(values))
    plain = folded(name) not in _NOT_LABELS and guess_by_name("author", [name], "") is None
    return (
        plain
        and "." not in name
        and not name.endswith("count")
        and 2 <= kinds <= min(most_classes, len(values) / 3)
    )


def sampled(cells: list[Any]) -> list[Any]:
    return cells[:: 1 + len(cells) // _SAMPLE]


def is_value(name: str, values: Sequence[str]) -> bool:
    """Tell whether a column's name looks like one more of its values."""
    return name in values or fits("date", "?", [name])


def no_header(block: Block) -> str:
    return (
        f"{block.origin} seems to have no header: its first row is "
        f"{shown(', '.join(block.names))}. If so, set `header = false` (--no-header), and name "
        "columns by position, as in --text '#2'. If not, name them with --text, --label and --date."
    )


def guess_by_content(role: str, block: Block, free: Sequence[str], needed: bool) -> str | None:
    """Return the column among `free` whose values suit the role, whatever its name."""
    samples = {
        name: list(filter(None, map(as_string, sampled(block.glimpse(name)))))
        for name in free[:200]
    }
    matches = [name for name, values in samples.items() if fits(role, name, values)]
    if role != "date":
        matches = [name for name in matches if not fits("date", name, samples[name])]
    likely = [name for name in matches if not is_unlikely(role, name, samples[name])]
    if likely or role == "label":
        matches = likely
    if not matches or (len(matches) > 1 and not needed):
        return None
    if block.fixed and any(
        is_value(name, values) or len(name.split()) > 5 for name, values in samples.items()
    ):
        raise InputError(no_header(block))
    if block.names.count(matches[0]) > 1:
        matches = [name for name in block.names if name == matches[0]]
    return _the_one(matches, role, block.names, block.origin)


def not_found(role: str, names: Sequence[str], origin: str, hint: str) -> MissingColumn:
    remedy = f"Name it with {_key(role)}, and if the first row is data, add --no-header."
    return MissingColumn(
        f"{origin}: no column looks like the {role}. {hint or remedy} "
        f"Its columns: {quoted(names, 20)}."
    )


def id_column(names: Sequence[str]) -> str | None:
    """Return the column that names each row, as `id` and `Issue key` do and `user_id` does not."""
    own = {name: words(re.sub(r"(?<=\w) ?#$", " no", name)) for name in names}
    ids = [name for name in names if _ID_WORDS & own[name] and own[name] <= _ID_WORDS | _ID_OF]
    return min(
        ids,
        key=lambda name: (folded(name).startswith("ref"), len(own[name]), folded(name)),
        default=None,
    )
