"""`predict`: a file's rows with an exported classifier's answers, in bounded memory."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from worthit.files import picks
from worthit.files.blocks import Additions, Block, Record, Warn
from worthit.files.columns import MissingColumn
from worthit.files.labels import family
from worthit.files.sources import Opener, Source, column_doubts, find_columns, text_columns
from worthit.files.writers import Writer, spare_inputs
from worthit.serving.classifier import Classifier, load
from worthit.study.errors import InputError


@dataclass(frozen=True)
class Predicted:
    rows: int
    labels: dict[str, int]  # the commonest first
    text: list[str]  # the columns that were read
    warnings: list[str]


def predict_file(folder: Path, source: Source, out: Path, device: str) -> Predicted:
    source = replace(source, needs=frozenset({"text"}), wants=frozenset(), blanks=True)
    spare_inputs(out, [*source.paths(), *folder.glob("*")])
    writer, model = Writer(out), load(folder, device=device)
    added, warnings = Additions(), dict[str, None]()
    if writer.is_tabular:
        for block, _ in _blocks(source, model, warnings.setdefault):
            records = [added.to(row, predicted="", confidence=0.0) for row in block.records()]
            writer.survey(records.copy)
    counts, read = Counter[str](), dict[str, None]()

    def runs() -> Iterator[list[Record]]:
        empty = 0
        for block, columns in _blocks(source, model, warnings.setdefault):
            parts = zip(*map(block.strings, columns), strict=True)
            texts = ["\n".join(filter(None, row)) for row in parts]
            chances = model.predict_proba(texts)
            labels = [model.labels[best] for best in chances.argmax(axis=1).tolist()]
            answers = zip(block.records(), labels, chances.max(axis=1).tolist(), strict=True)
            yield [added.to(row, predicted=y, confidence=round(p, 4)) for row, y, p in answers]
            counts.update(labels)
            read.update(dict.fromkeys(columns))
            empty += texts.count("")
        if not counts:
            cause = "none fits --where" if source.where else "it is empty, or holds only a header"
            raise InputError(f"{source} has no rows: {cause}.")
        if empty:
            warnings.setdefault(f"{empty:,} row(s) have no text, so their answer is a mere guess.")

    writer.write(runs())
    return Predicted(
        counts.total(), dict(counts.most_common()), list(read), [*warnings, *added.warnings]
    )


def _blocks(source: Source, model: Classifier, warn: Warn) -> Iterator[tuple[Block, list[str]]]:
    """The rows that `where` keeps, and the columns of their text."""
    known = replace(source, text=source.text or tuple(model.text_columns) or None)
    for opener in known.openers(warn):
        found: dict[str, str] = {}
        for block in opener():
            found = found or _columns(source, known, block, opener, warn)
            for name, values in source.conditions().items():
                wanted, cells = set(map(family, values)), block.strings(found[f"where:{name}"])
                block = block.only([at for at, cell in enumerate(cells) if family(cell) in wanted])
            if block.places:
                yield picks.restored(block) if picks.are_in(block) else block, text_columns(found)


def _columns(
    source: Source, known: Source, block: Block, opener: Opener, warn: Warn
) -> dict[str, str]:
    """Those that the user names, or else those of the training file, or else a guess."""
    try:
        found = find_columns(known, block, opener)
    except MissingColumn:
        if known.text == source.text:
            raise
        found = find_columns(source, block, opener)
        warn(
            f"{block.origin} lacks the text that the model was trained on "
            f"({', '.join(map(repr, known.text or ()))}), so {found['text']!r} was read. "
            "Name another column with --text."
        )
        known = source
    for doubt in column_doubts(known, block, found):
        warn(doubt.message)
    return found
