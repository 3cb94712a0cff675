"""TweetEval's files: the repository's folders, the Hub's Parquet, and folders of predictions."""

from dataclasses import dataclass
from pathlib import Path

from worthit.files.formats import streams
from worthit.files.formats.detect import read_blocks
from worthit.files.labels import family, read_labels
from worthit.files.rows import Rows, rows_of
from worthit.study.errors import InputError
from worthit.study.words import shown
from worthit.tasks import downloads

REPOSITORY = "cardiffnlp/tweet_eval"
REVISION = "b3a375baf0f409c77e6bc7aa35102b7b3534f8be"
TARGETS = ("abortion", "atheism", "climate", "feminist", "hillary")
OFFICIAL = {
    "emoji": "macro-f1",
    "emotion": "macro-f1",
    "hate": "macro-f1",
    "irony": "f1:irony",
    "offensive": "macro-f1",
    "sentiment": "macro-recall",
    "stance": "pooled-f1:against,favor",
}
# As in the repository's mapping.txt. The Hub numbers them alike, but spells some differently.
LABELS = {
    "emoji": (*"❤😍😂💕🔥😊😎✨💙😘📷", "🇺🇸", *"☀💜😉💯😁🎄📸😜"),
    "emotion": ("anger", "joy", "optimism", "sadness"),
    "hate": ("not-hate", "hate"),
    "irony": ("non_irony", "irony"),
    "offensive": ("not-offensive", "offensive"),
    "sentiment": ("negative", "neutral", "positive"),
    "stance": ("none", "against", "favor"),
}
NAMES = (*(task for task in OFFICIAL if task != "stance"), *(f"stance/{t}" for t in TARGETS))


def top_level(name: str) -> str:
    return name.partition("/")[0]


def datasets_folder(path: Path) -> Path:
    if not path.is_dir():
        raise InputError(f"{path}: no such folder. Name TweetEval's `datasets` folder.")
    return path / "datasets" if (path / "datasets").is_dir() else path


def _mapping(folder: Path, name: str) -> dict[str, str]:
    file = folder / top_level(name) / "mapping.txt"
    if not file.exists():
        return {str(number): label for number, label in enumerate(LABELS[top_level(name)])}
    mapping = {}
    for number, line in enumerate(streams.lines(file, None), 1):
        cells = line.strip().split("\t") if "\t" in line else line.split(maxsplit=1)
        if len(cells) >= 2:
            mapping[cells[0].strip()] = cells[1].strip()
        elif line.strip():
            raise InputError(f"{file}, line {number}: expected a number, a tab and a label.")
    return mapping


def _named(labels: list[str], mapping: dict[str, str], file: Path) -> list[str]:
    """Labels by name, whether they were given by number or by name."""
    names = {family(name): name for name in mapping.values()} | mapping
    found = {label: names.get(family(label)) for label in set(labels)}
    for number, label in enumerate(labels, 1):
        if found[label] is None:
            listed = ", ".join(f"{key} ({name})" for key, name in mapping.items())
            raise InputError(
                f"{file}, line {number}: {shown(label)} is not a label of this task. Use {listed}."
            )
    return [str(found[label]) for label in labels]


def _split_file(folder: Path, name: str, file_name: str) -> Path:
    file = folder / name / file_name
    if not file.is_file():
        raise InputError(
            f"{file} is missing, and TweetEval's task {name} needs it. Complete the copy, or leave "
            "the task out with `only`."
        )
    return file


def folder_split(folder: Path, name: str, split: str) -> Rows:
    stem = "val" if split == "validation" else split
    text_file = _split_file(folder, name, f"{stem}_text.txt")
    label_file = _split_file(folder, name, f"{stem}_labels.txt")
    texts = [line.strip() for line in streams.lines(text_file, None)]
    labels = _named(read_labels(label_file), _mapping(folder, name), label_file)
    if len(texts) != len(labels):
        raise InputError(
            f"{text_file} has {len(texts)} texts, but {label_file} has {len(labels)} labels. "
            "They must match line for line, empty lines included: copy both again."
        )
    return rows_of(texts, labels)


def hub_split(name: str, split: str) -> Rows:
    remote = f"{name.replace('/', '_')}/{split}-00000-of-00001.parquet"
    file = downloads.hub_file(REPOSITORY, REVISION, remote)
    texts, numbers = [], []
    for block in read_blocks(file, None, frozenset(), lambda _: None):
        if not {"text", "label"} <= set(block.names):
            raise InputError(f"{file} lacks the column text or label. Delete it and try again.")
        texts += block.strings("text")
        numbers += block.strings("label")
    mapping = {str(number): label for number, label in enumerate(LABELS[top_level(name)])}
    return rows_of(texts, _named(numbers, mapping, file))


@dataclass(frozen=True)
class Predicted:
    name: str  # "emotion", "stance/abortion"
    official: str
    gold: list[str]
    predicted: list[str]


@dataclass(frozen=True)
class Predictions:
    tasks: list[Predicted]
    skipped: list[str]  # top-level tasks without predictions


def tweeteval_predictions(gold: Path, predictions: Path) -> Predictions:
    """Pairs `emotion.txt`, `stance/abortion.txt` and so on with the test labels."""
    folder = datasets_folder(gold)
    if not predictions.is_dir():
        raise InputError(f"{predictions} is not a folder. Name one with emotion.txt and so on.")
    given = {name: file for name in NAMES if (file := predictions / f"{name}.txt").is_file()}
    if not given:
        raise InputError(
            f"{predictions} holds no predictions. Expected emotion.txt, stance/abortion.txt and "
            "so on, with one label to a line."
        )
    scored = set(map(top_level, given))
    tasks = []
    for name in (name for name in NAMES if top_level(name) in scored):
        label_file = folder / name / "test_labels.txt"
        if name not in given:
            if not label_file.exists():
                continue
            raise InputError(
                f"{predictions / name}.txt is missing. Stance is scored over all of its targets: "
                "add the file, or remove the other targets' files."
            )
        mapping = _mapping(folder, name)
        truth, guesses = read_labels(label_file), read_labels(given[name])
        if len(truth) != len(guesses):
            raise InputError(
                f"{given[name]} has {len(guesses)} predictions, but {label_file} has {len(truth)} "
                "labels. Give one prediction for each test text, empty ones included."
            )
        named = _named(truth, mapping, label_file), _named(guesses, mapping, given[name])
        tasks.append(Predicted(name, OFFICIAL[top_level(name)], *named))
    return Predictions(tasks, [task for task in OFFICIAL if task not in scored])
