"""The columns that `ask`, `init` and `inspect` choose: what a classifier would see and predict.

`ask` writes them into its study. A study that names none takes only the plain guesses of
`columns.py`, so that its rows never change under it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from worthit.files import columns, picks
from worthit.files.blocks import Block, as_string, folded
from worthit.files.rivals import Rivals, guessed
from worthit.files.sources import (
    Opener,
    Source,
    column_doubts,
    find_columns,
    free_names,
    named_columns,
    unnamed_roles,
)
from worthit.study.errors import InputError
from worthit.study.words import quoted

Rank = tuple[int, ...]  # the lower, the likelier
Keys = dict[str, Any]  # of a task

_OF_A_POST = {"issue", "ticket", "bug", "case", "post", "review", "email", "article", "question"}
_TITLES = "title subject headline shortdescription summary betreff titel titre objet".split()  # noqa: SIM905
_BODIES = ("text fulltext", "body selftext description content message abstract details")
_CREATION = {"created", "creation", "create", "opened", "submitted", "filed", "reported"}
_CREATION |= {"received", "posted", "published", "sent", "erstellt"}
_THREADS = {"thread", "conversation", "conv", "dialog", "dialogue", "chat"}
_IDS = {"id", "key", "no", "nr", "number", "ts", "uuid"}
_FEWEST_THREADS = 20
_LIKELY, _POSSIBLE, _UNLIKELY = 20, 21, 22  # ranks below those of the usual names


class OpenColumns(InputError):
    """Some roles could be in one of several columns, so the user must choose."""

    def __init__(self, message: str, choices: dict[str, list[Any]], keys: Keys) -> None:
        super().__init__(message)
        self.choices = choices  # for each open role, the likeliest first
        self.keys = keys  # the best guess for every role


@dataclass(frozen=True)
class Guess:
    """The keys that a plain guess would miss, and the candidates for roles that stay open."""

    keys: Keys = field(default_factory=dict)
    choices: dict[str, list[Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def named_in(self, source: Source) -> Source:
        keys: Keys = {k: tuple(v) if isinstance(v, list) else v for k, v in self.keys.items()}
        return replace(source, **keys)


def guess_columns(source: Source, group: bool = True) -> Guess:
    """Guess the roles that a source does not name, from the start of its first file."""
    if (start := _start(source)) is None or _lacks_header(source, start[0]):
        return Guess()
    block, opener = start
    try:
        plain = find_columns(source, block, opener)
        plain = {} if any(each.grave for each in column_doubts(source, block, plain)) else plain
    except InputError:
        plain = {}
    try:
        taken = named_columns(source, block)
    except InputError:
        return Guess()  # the reading names the fault
    guess, differs = Guess(), not source.header
    if group and not source.group and (thread := _thread(source, block, taken)):
        taken["group"] = guess.keys["group"] = thread
        guess.warnings.append(
            f"{block.origin}: {thread!r} names a thread, so it was taken as the `group` (--group). "
            "The rows of one thread stay on one side of the split, and are resampled together."
        )
        differs = True
    for role in unnamed_roles(source):
        if role in plain and plain[role] not in block.names:
            continue  # a field of JSON that first appears further down
        rivals = Rivals(block, taken, free_names(source, taken, block.names))
        ranked, sure = _RANKINGS[role](rivals, block)
        if not ranked:
            continue
        best = ranked[0] if isinstance(ranked[0], list) else [ranked[0]]
        taken |= {f"{role}:{at}" if at else role: name for at, name in enumerate(best)}
        differs |= not sure or best != [plain.get(role)]
        if not sure:
            guess.choices[role] = ranked
            continue
        guess.keys[role] = ranked[0]
        rivals = Rivals(block, taken, free_names(source, taken, block.names))
        others = [n for n in rivals.of(role) if role != "date" or not rivals.is_unlikely(role, n)]
        if others:
            guess.warnings.append(guessed(block.origin, role, " + ".join(best), others))
    return guess if differs else Guess()


def settled_columns(source: Source, group: bool) -> Guess:
    """Guess as `guess_columns` does, but raise OpenColumns if any role stays open."""
    start = _start(source)
    headless = bool(start and _lacks_header(source, start[0]))
    guess = guess_columns(replace(source, header=source.header and not headless), group)
    if not (guess.choices or headless):
        return guess
    lines = [f"{source}: the columns are not certain, so please choose. The likeliest is first."]
    lines += ["- Its first row looks like data, and not like a header."] * headless
    for role, ranked in guess.choices.items():
        names = [" + ".join(each) if isinstance(each, list) else each for each in ranked]
        lines.append(f"- The {role} (--{role}) could be {quoted(names, 8, 'or')}.")
    keys = {role: ranked[0] for role, ranked in guess.choices.items()}
    keys |= {"no_header": True} if headless else {}
    raise OpenColumns("\n".join(lines), guess.choices, guess.keys | keys)


def _start(source: Source) -> tuple[Block, Opener] | None:
    for opener in source.openers(lambda _: None):
        if (block := next(opener(), None)) and not picks.are_in(block):
            return block, opener
    return None


def _lacks_header(source: Source, block: Block) -> bool:
    """Tell whether a first row is data: it has no usual name, and a cell looks like a value."""
    known = columns.known_names(source.named().values())
    named = known & set(map(folded, block.names))
    if named or not (source.header and block.fixed and len(block.names) > 1):
        return False
    rivals = Rivals(block, {}, block.names)
    pairs = zip(block.names, block.addresses(), strict=True)
    return any(columns.is_value(n, rivals.values(a)) or len(n.split()) > 5 for n, a in pairs)


def _thread(source: Source, block: Block, taken: dict[str, str]) -> str | None:
    """Return the column whose name says that it tells threads apart, if its values agree."""
    for name in free_names(source, taken, block.addresses()):
        if _THREADS & (words := columns.words(name)) and words <= _THREADS | _IDS:
            values = list(filter(None, map(as_string, block.glimpse(name))))
            repeats = _FEWEST_THREADS <= len(set(values)) < len(values)
            if repeats and not columns.fits("text", name, values):
                return name
    return None


def _ranked(names: list[str], rank: Callable[[str], Rank]) -> tuple[list[Any], bool]:
    """Sort names, and tell whether the first is ahead of all the others."""
    names = sorted(dict.fromkeys(names), key=rank)
    return names, len(names) < 2 or rank(names[0])[0] < rank(names[1])[0]


def _dates(rivals: Rivals, block: Block) -> tuple[list[Any], bool]:
    """Rank the dates: that of creation first, and that of an update or an export last."""

    def rank(address: str) -> Rank:
        name = block.name_of(address)
        created, tier = bool(_CREATION & columns.words(name)), columns.tier("date", name)
        if rivals.is_unlikely("date", address):
            return (_UNLIKELY,)
        if tier == 0 or created:
            return (2 * (tier != 0) + (not created),)
        return (_LIKELY if tier is None else 3 + min(tier, _LIKELY - 4),)

    return _ranked(rivals.named("date") + rivals.of("date"), rank)


def _labels(rivals: Rivals, block: Block) -> tuple[list[Any], bool]:
    """Rank the labels: a usual name, a few classes or a category, and last a status."""

    def rank(address: str) -> Rank:
        name, values = block.name_of(address), rivals.values(address)
        category = bool(columns.CATEGORIES & columns.words(name))
        if address in usual:
            return (min(columns.tier("label", name) or 0, _LIKELY - 1), 0)
        if rivals.is_unlikely("label", address):
            return (_UNLIKELY, 0)
        likely = "[" not in address and (category or columns.fits("label", name, values))
        return (_LIKELY if likely else _POSSIBLE, not category)

    usual = rivals.named("label")
    names, ahead = _ranked(usual + rivals.of("label"), rank)
    return names, ahead and bool(names) and rank(names[0])[0] <= _LIKELY


def _texts(rivals: Rivals, block: Block) -> tuple[list[Any], bool]:
    """Rank the texts. A title and the body beside it are one text."""

    def kind(address: str) -> str:
        name = block.name_of(address).rpartition(".")[2]
        words = columns.words(name) - _OF_A_POST
        return min(words) if len(words) == 1 else folded(name)

    def rank(address: str) -> Rank:
        tier, filled = columns.tier("text", block.name_of(address)), len(rivals.values(address))
        sparse = any(filled < 0.6 * len(rivals.values(other)) for other in names)
        return (_POSSIBLE if sparse else _LIKELY if tier is None else min(tier, _LIKELY - 1),)

    def as_body(address: str) -> Rank:
        if columns.AFTERWARDS & columns.words(name := block.name_of(address)):
            return (_UNLIKELY,)
        tiers = [at for at, tier in enumerate(_BODIES) if kind(address) in tier.split()]
        return (min(tiers, default=_LIKELY if columns.is_usual("text", name) else _POSSIBLE),)

    names = list(dict.fromkeys(rivals.named("text") + rivals.of("text")))
    titles = [name for name in rivals.phrases() if kind(name) in _TITLES]
    title = min(titles, key=lambda name: _TITLES.index(kind(name)), default=None)
    bodies, ahead = _ranked([name for name in names if name != title], as_body)
    if title is None or not bodies:
        return _ranked(names or titles, rank)
    joined = [[title, body] for body in bodies]
    if as_body(bodies[0]) < (_UNLIKELY,):
        return [*joined, title], ahead
    return [title, *joined], not any(columns.is_usual("text", block.name_of(b)) for b in bodies)


_RANKINGS = {"text": _texts, "date": _dates, "label": _labels}
