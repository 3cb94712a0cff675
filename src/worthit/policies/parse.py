"""An option's name to its policy."""

from collections.abc import Iterable

import bracex

from worthit.policies.adapt_once import AdaptOnce
from worthit.policies.continuous import Continuous
from worthit.policies.every import Every
from worthit.policies.fresh_labels import FreshLabels
from worthit.policies.half_life import HalfLife
from worthit.policies.labelled_by import LabelledBy
from worthit.policies.policy import KEEP, Policy
from worthit.policies.recalibrate import Recalibrate
from worthit.policies.self_label import SelfLabel
from worthit.policies.switch import Switch
from worthit.policies.term import Term
from worthit.policies.uncertain import Uncertain
from worthit.policies.warm import Warm
from worthit.policies.when import When
from worthit.policies.window import Window
from worthit.study.errors import InputError, suggestion

# In the order in which they are named and applied.
TERMS: tuple[type[Term], ...] = (
    Recalibrate,
    Switch,
    AdaptOnce,
    Continuous,
    FreshLabels,
    SelfLabel,
    LabelledBy,
    Uncertain,
    Window,
    HalfLife,
    Every,
    When,
    Warm,
)
MOST_OPTIONS = 200
_BY_WORD = {term.word: term for term in TERMS}
_EXAMPLE = "Options that work: fresh-labels:200, switch:MODEL+fresh-labels:all."


def parse_all(options: Iterable[str], names: Iterable[str] = ()) -> list[Policy]:
    """Braces expand as in a shell, unless they are in a name."""
    names, expanded = set(names), []
    for option in options:
        if "{" not in option or any("{" in name and name in option for name in names):
            expanded.append(option)
            continue
        try:
            expanded += bracex.expand(option, keep_escapes=True, limit=MOST_OPTIONS)
        except (bracex.ExpansionLimitException, RecursionError):
            raise InputError(
                f"the braces of {option[:100]!r} expand past the limit of {MOST_OPTIONS} options. "
                "List fewer, as in fresh-labels:{200,all}+every:{2,4}."
            ) from None
    return list(dict.fromkeys(parse(option, names) for option in expanded))


def parse(option: str, names: Iterable[str] = ()) -> Policy:
    """`names` are those of the study's models and chains, since a name may hold a plus."""
    if option.strip() == "keep":
        return KEEP
    terms = [_term(piece, option) for piece in _pieces(option.strip(), set(names))]
    terms.sort(key=lambda term: TERMS.index(type(term)))
    for at, term in enumerate(terms):
        if cause := term.conflict(terms[:at] + terms[at + 1 :]):
            raise InputError(f"{option!r} is not an option: {cause}. {term.example} works.")
        for other in terms[at + 1 :]:
            if term.slot in (other.slot, "alone"):
                raise InputError(
                    f"{option!r} is not an option: {term} cannot be joined with {other}. List "
                    f"them apart. {_EXAMPLE}"
                )
    return Policy(tuple(terms))


def _pieces(option: str, names: set[str]) -> list[str]:
    pieces, rest = [], option.split("+")
    while rest:
        word, size = rest[0].partition(":")[0].strip(), 1
        if word in _BY_WORD and _BY_WORD[word].slot in ("model", "labeller"):
            sizes = range(len(rest), 0, -1)
            known = [n for n in sizes if "+".join(rest[:n]).partition(":")[2].strip() in names]
            ends = [n for n in sizes[1:] if rest[n].strip().partition(":")[0] in _BY_WORD]
            size = known[0] if known else min(ends, default=len(rest))
        pieces.append("+".join(rest[:size]).strip())
        del rest[:size]
    return pieces


def _term(piece: str, option: str) -> Term:
    word, colon, argument = piece.partition(":")
    kind = _BY_WORD.get(word)
    if kind is not None and (term := kind.read(argument.strip() if colon else None)):
        return term
    examples = ["keep", *(term.example.rpartition("+")[2] for term in TERMS)]
    hint = f"Write it as in {kind.example}." if kind else suggestion(piece, examples)
    raise InputError(f"{option!r} is not an option, for its term {piece!r}. {hint} {_EXAMPLE}")
