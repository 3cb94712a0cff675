"""`predict`: a file's rows with an exported classifier's answers, in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from worthit.files.blocks import Additions, Block, Record, Warn, as_string
from worthit.files.columns import MissingColumn, are_dates, fits, is_reply, sampled
from worthit.files.formats.writers import Writer
from worthit.files.labels import family
from worthit.files.sources import Opener, Source, column_doubts, find_columns, text_columns
from worthit.serving.classifier import Classifier, load
from worthit.study.errors import InputError


@dataclass(frozen=True)
class Predicted:
    rows: int
    labels: dict[str, int]  # the commonest first
    text: list[str]  # the columns that were read
    warnings: list[str]


def predict_file(folder: Path, source: Source, out: Path, device: str, force: bool) -> Predicted:
    source = replace(source, needs=frozenset({"text"}), wants=frozenset(), blanks=True)
    writer = Writer(out, [*source.paths(), *folder.rglob("*")], force)
    model = load(folder, device=device)
    added, warnings = Additions(), dict[str, None]()

    def written(answer: Record) -> Record:
        if model.separator and writer.is_tabular:
            return answer | {"predicted": model.separator.join(answer["predicted"])}
        return answer

    if writer.is_tabular:
        example = written(next(model._answers(["a"])))
        for block, _ in _blocks(source, model, warnings.setdefault):
            records = [added.to(row, **example) for row in block.records()]
            writer.survey(records.copy)
    counts, has_text, read = Counter[str](), Counter[bool](), dict[str, None]()

    def runs() -> Iterator[list[Record]]:
        for block, columns in _blocks(source, model, warnings.setdefault):
            parts = zip(*map(block.strings, columns), strict=True)
            answers = list(model._answers("\n".join(filter(None, row)) for row in parts))
            rows = zip(block.records(), answers, strict=True)
            yield [added.to(row, **written(answer)) for row, answer in rows]
            for said in (answer["predicted"] for answer in answers):
                counts.update(said if model.separator else [said])
            has_text.update(answer["confidence"] is not None for answer in answers)
            read.update(dict.fromkeys(columns))
        if not has_text:
            cause = "none fits --where" if source.where else "it is empty, or holds only a header"
            raise InputError(f"{source} has no rows: {cause}.")
        if has_text[False]:
            warnings.setdefault(f"{has_text[False]:,} row(s) have no text, and so get no answer.")

    writer.write(runs())
    labels = {label: count for label, count in counts.most_common() if label}
    return Predicted(has_text.total(), labels, list(read), [*warnings, *added.warnings])


def _blocks(source: Source, model: Classifier, warn: Warn) -> Iterator[tuple[Block, list[str]]]:
    """Yield the rows that `where` keeps, and the columns of their text."""
    known = replace(source, text=source.text or tuple(model.text_columns) or None)
    for opener in known.openers(warn):
        found: dict[str, str] = {}
        for block in opener():
            found = found or _columns(source, known, block, opener, warn)
            for name, values in source.conditions().items():
                wanted, cells = set(map(family, values)), block.strings(found[f"where:{name}"])
                block = block.only([at for at, cell in enumerate(cells) if family(cell) in wanted])
            if block.places:
                yield block, text_columns(found)


def _columns(
    source: Source, known: Source, block: Block, opener: Opener, warn: Warn
) -> dict[str, str]:
    """Find the columns that the user names, or else those of training, or else the only text."""
    try:
        found = find_columns(known, block, opener)
    except MissingColumn:
        if known.text == source.text:
            raise
        found = find_columns(source, block, opener)
        taken = text_columns(found)
        lack = (
            f"{block.origin} lacks the text that the model was trained on ({_listed(known.text)})"
        )
        others = [name for name in block.names if name not in taken and _has_words(block, name)]
        if len(serving := taken + others) > 1:
            raise InputError(
                f"{lack}, and several columns could serve: {_listed(serving)}. Name it with --text."
            ) from None
        if is_reply(taken[0]):
            raise InputError(
                f"{lack}, and {taken[0]!r} looks like an answer to it. Name the text with --text."
            ) from None
        warn(f"{lack}, so {taken[0]!r} was read. Name another column with --text.")
        known = source
    for doubt in column_doubts(known, block, found):
        warn(doubt.message)
    return found


def _has_words(block: Block, name: str) -> bool:
    """Tell whether a column holds texts, be they as short as a subject line."""
    values = list(filter(None, map(as_string, sampled(block.glimpse(name)))))
    phrases = {value for value in values if " " in value}
    return fits("text", name, values) or (2 * len(phrases) > len(values) and not are_dates(values))


def _listed(names: Sequence[str] | None) -> str:
    return ", ".join(map(repr, (names or ())[:10]))
