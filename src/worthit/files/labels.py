"""Labels: which spellings are one label, and files with one label to a line."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from worthit.files import limits
from worthit.files.blocks import folded
from worthit.files.formats import streams
from worthit.study.errors import InputError
from worthit.study.words import quoted, shown

# Three zeros may be thousands. The exponent is how NumPy saves every number.
_WHOLE = re.compile(r"-?[0-9]{1,15}(?:[.,]00?|\.0{4,20})|-?[0-9]\.[0-9]{6,20}e\+0[0-9]")
_NOT_A_LABEL = re.compile(r"\t|^[\[{](?:$|.*[,:])")  # several cells, or JSON
# With the number of such cells that it takes: `science fiction` may stand beside both its words.
_JOINERS = {"|": 1, "#": 1, ";": 1, ",": 1, " ": 4, "/": 3, "+": 3, "&": 3}
_LIST = re.compile(r"""\[(?:'[^']*',? ?'|"[^"]*", ?")""")  # as Python, NumPy or JSON writes one
_STRAY_MARKS = re.compile(r"^[\"'](.+)[\"']$|^(.*[^\W\d])[.,;:]$")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"))
_TRUTH = {"false": "0", "true": "1"}
# As people, databases and spreadsheets in other languages write false and true.
_NO_YES = "0/1 no/yes n/y f/t nein/ja non/oui falsch/wahr faux/vrai falso/verdadero onwaar/waar"
# Any of these may be a real label, so none is dropped unasked.
_PLACEHOLDER = re.compile(
    r"[-–—_?.*/ ]+|\[\]|\{\}|#\w+[!?]|[-(<\[_]+ ?(?:none|unknown|blank|empty|missing) ?[-)>\]_]+|"
    r"[-#(<\[_]* ?(?:\\n|null|nan|nat|n[./]?a|nil|tbd|(?:not[ _]|un)(?:set|assigned|defined|"
    r"specified|labell?ed|triaged|categori[sz]ed)|no[ _](?:label|value|category)) ?[-)>\]_]*"
)
_HEADERS = {"label", "labels", "prediction", "predictions", "predicted", "pred", "gold"}
_HEADERS |= {"ypred", "ytrue", "goldlabel", "predictedlabel"}


def _tidy(spelling: str) -> str:
    label = " ".join(spelling.split())
    if _WHOLE.fullmatch(label) and (number := float(label.replace(",", "."))).is_integer():
        return str(int(number))
    return label


def family(spelling: str) -> str:
    """Return the form that all spellings of one label share."""
    label = unicodedata.normalize("NFKC", _tidy(spelling)).casefold().translate(_INVISIBLE)
    if marked := _STRAY_MARKS.match(label):
        label = marked[1] or marked[2]
    if label.isdigit():  # a spreadsheet drops the zeros of 04
        return label.lstrip("0") or "0"
    return _TRUTH.get(label, label)


def is_placeholder(label: str) -> bool:
    """Tell whether a label is a usual way to write that there is none, such as NULL or ---."""
    return bool(_PLACEHOLDER.fullmatch(family(label)))


def unify(spellings: Iterable[str]) -> dict[str, str]:
    """Map each spelling to its label. The first spelling of a family names it."""
    families = {each: family(each) for each in spellings}
    kinds = {kind for kind in families.values() if not is_placeholder(kind)}
    pairs = [pair.split("/") for pair in _NO_YES.split() if kinds >= set(pair.split("/"))]
    truth = {word: str(number) for pair in pairs for number, word in enumerate(pair)}
    if truth.keys() == kinds:  # among other labels, `no` may be Norwegian
        families = {each: truth.get(kind, kind) for each, kind in families.items()}
    names: dict[str, str] = {}
    return {each: names.setdefault(kind, _tidy(each)) for each, kind in families.items()}


def renamed(label: str, names: Mapping[str, str] | None) -> str:
    """Return a label's new name, in whichever spelling `names` has its old one."""
    kind = family(label)
    return next((new.strip() for old, new in (names or {}).items() if family(old) == kind), label)


def by_seniority(counts: Mapping[tuple[str, int | None], int]) -> list[str]:
    """Order spellings by their first month, and then by their rows in it.

    So neither the order of the rows nor a later period can rename a label. A spelling with a
    stray mark comes after all others.
    """
    # Of two that tie, lower case comes first.
    ranked = sorted(
        counts, key=lambda pair: (pair[1] or 0, -counts[pair], pair[0].swapcase(), pair[0])
    )
    spellings = dict.fromkeys(spelling for spelling, _ in ranked)
    return sorted(spellings, key=lambda spelling: bool(_STRAY_MARKS.match(spelling)))


def spelling_warnings(labels: Mapping[str, str]) -> list[str]:
    """Say which spellings `unify` merged."""
    families: dict[str, list[str]] = {}
    for spelling, label in labels.items():
        families.setdefault(label, []).append(spelling)
    return [
        f"The labels {quoted(spellings)} were read as one: {shown(label)}."
        for label, spellings in families.items()
        if len(spellings) > 1
    ]


def joined(spellings: Iterable[str]) -> str | None:
    """Find a spelling that is several labels in one cell, such as `billing|login`.

    A mark alone proves nothing, as in `C#` or `Arts, culture`: the parts must be labels too.
    """
    cells = {family(each): each for each in spellings}
    if listed := next((each for cell, each in cells.items() if _LIST.match(cell)), None):
        return listed
    for mark, needed in _JOINERS.items():
        split = {cell: [part.strip(" []{}'\"") for part in cell.split(mark)] for cell in cells}
        labels = {parts[0] for parts in split.values() if len(parts) == 1}
        if needed == 1:  # a path such as `billing|refund` never has a part at both ends
            firsts, lasts = ({parts[n] for parts in split.values()} for n in (0, -1))
            labels |= firsts & lasts
        labels.discard("")
        found = [
            cell
            for cell, parts in split.items()
            if len(set(parts)) == len(parts) > 1 and labels.issuperset(parts)
        ]
        if len(found) >= needed:
            return cells[found[0]]
    return None


def renamed_metric(metric: str, *namings: Mapping[str, str] | None) -> str:
    """Return the metric with its class under its new name, as `f1:spam` for `f1:1`."""
    kind, _, label = metric.partition(":")
    return f"f1:{functools.reduce(renamed, namings, label)}" if kind == "f1" else metric


def read_labels(path: Path, encoding: str | None = None) -> list[str]:
    """Read a file with one label to a line. A first line such as `label` is a header."""
    labels: list[str] = []
    spellings: dict[str, str] = {}
    blank = 0
    for number, line in enumerate(streams.lines(path, encoding), 1):
        label = line.strip()
        if not label:
            blank = blank or number
            continue
        if blank:
            raise InputError(
                f"{path}, line {blank}: the line is blank, which would shift every label after it. "
                "Give it a label, or remove it."
            )
        if len(label) > limits.LABEL_CHARACTERS or _NOT_A_LABEL.search(label):
            raise InputError(
                f"{path}, line {number}: {shown(label)} is not a label. The file must hold one "
                "label to a line and nothing else."
            )
        if re.fullmatch(r'"(?:[^"]|"")+"', label):
            label = label[1:-1].replace('""', '"').strip()
        labels.append(spellings.setdefault(label, label))
        if len(spellings) > limits.LABELS:
            raise InputError(
                f"{path} has more than the limit of {limits.LABELS:,} different labels. It must "
                "hold one label to a line, without ids or scores."
            )
    names = [folded(name) for name in re.split("[,;]", labels[0])] if labels else []
    if _HEADERS.intersection(names) and labels.count(labels[0]) == 1:
        if len(names) > 1:
            raise InputError(f"{path} is a table. Save its column of labels alone, one to a line.")
        # Gold is a metal and a medal too, and a wrong guess here would shift every label.
        if names != ["gold"]:
            del labels[0]
    if not labels:
        raise InputError(f"{path} is empty. It must hold one label to a line.")
    return labels


def _natural(path: Path) -> list[str | int]:
    pieces = re.split("([0-9]+)", path.name)
    return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)]


def read_seeds(path: Path, encoding: str | None = None) -> dict[str, list[str]]:
    """Read the labels in a file, or in each file of a folder, with `seed2` before `seed10`."""
    if not path.is_dir():
        return {path.name: read_labels(path, encoding)}
    files = [file for file in path.iterdir() if file.is_file() and not streams.is_hidden(file.name)]
    if not files:
        raise InputError(f"{path} holds no files. Put one file of labels there for each seed.")
    return {file.name: read_labels(file, encoding) for file in sorted(files, key=_natural)}
