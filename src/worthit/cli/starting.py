"""The commands that start from a data file: `ask`, and `init`, which only writes the study."""

import inspect
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from worthit.cli import reading
from worthit.cli.options import Device, FailOn, Force, Json, Workers, print_warnings
from worthit.cli.studies import conclude
from worthit.study.errors import InputError
from worthit.study.periods import Unit

if TYPE_CHECKING:
    from worthit.drafting.options import AskOptions

_Done = TypeVar("_Done")


def _flag(kind: Any, metavar: str | None, meaning: str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=meaning)]


# The flags of both commands. `drafting/options.py` gives each its key in the study.
_FLAGS = {
    "price": _flag(
        list[str],
        "KEY=VALUE",
        "error or point, error:LABEL, review, prediction:MODEL, label, update, hour, kg, currency. "
        "Repeatable.",
    ),
    "volume": _flag(str, "N/SPAN", "Your predictions, as 1500/month. A bare N is a period's."),
    "last_trained": _flag(
        str, "P", "The last period that your model learnt from, or the folder it was exported to."
    ),
    "current": _flag(str, "OPTION", "The routine that you follow, as fresh-labels:200+every:3."),
    "horizon": _flag(int, "N", "The periods to plan for. Default: a year, and at least four."),
    "model": _flag(str, "M", "A model or your classifier, by Hub id or folder; or none."),
    "estimator": _flag(str, "MODULE:FUNCTION", "Returns your scikit-learn pipeline. It is run."),
    "predictions": _flag(str, "C", "The column of what your model answered."),
    "confidence": _flag(str, "C", "The column of how sure it was, from 0 to 1."),
    "rival": _flag(list[str], "C", "The column of another model's answers. Repeatable."),
    "labeller": _flag(str, "C", "The column of a model's answers, to retrain on as labels."),
    "learner": _flag(str, "L", "How the model is trained, such as linear, finetune or as-is."),
    "lora": _flag(int, "R", "Train LoRA adapters of this rank, and freeze the model."),
    "period": _flag(Unit, None, "The step of the replay. Default: guessed."),
    "train_until": _flag(str, "P", "The last period whose labels the replay starts with."),
    "group": _flag(str, "C", "A column of rows that belong together, such as a thread."),
    "label_date": _flag(str, "C", "The column of when each label became known. Empty: not yet."),
    "label_delay": _flag(str, "TIME", "How long each label takes to be known, as 30d or 4w."),
    "corrections": Annotated[
        bool | None,
        typer.Option("--corrections", help="An empty label means that the prediction was right."),
    ],
}
# They also take each flag of `inspect` that says how a file is read.
_READING = [
    parameter
    for name, parameter in inspect.signature(reading.inspect).parameters.items()
    if name not in ("file", "period", "as_json", *_FLAGS)
]


def _with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the shared flags in place of the command's `**flags`."""
    first, *own, _ = inspect.signature(command).parameters.values()
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    shared = [inspect.Parameter(n, kind, default=None, annotation=a) for n, a in _FLAGS.items()]
    command.__signature__ = inspect.Signature([first, *shared, *_READING, *own])  # type: ignore[attr-defined]
    return command


def _options(flags: dict[str, Any]) -> "AskOptions":
    from worthit.drafting.options import AskOptions

    given = {each.name: flags[each.name] for each in _READING if flags[each.name]}
    source = reading.source_of(Path(), **given)  # which parses such flags as --where
    return AskOptions.of(**flags | {name: getattr(source, name, given[name]) for name in given})


def _with_columns(start: Callable[["AskOptions"], _Done], flags: dict[str, Any]) -> _Done:
    """Start a command. If columns are open, ask at a terminal, or else print a whole command."""
    from worthit.files.guessing import OpenColumns
    from worthit.report.units import printable

    try:
        return start(_options(flags))
    except OpenColumns as error:
        if "no_header" in error.keys or not (
            sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
        ):
            raise InputError(
                f"{error}\nWith the likeliest, that is:\n{_command(error.keys)}"
            ) from None
        keys = error.keys | {role: _chosen(role, ranked) for role, ranked in error.choices.items()}
    print(f"Without these questions, that is:\n{printable(_command(keys))}", file=sys.stderr)
    keys |= {"text": [text]} if isinstance(text := keys.get("text"), str) else {}
    return start(_options(flags | keys))


def _chosen(role: str, ranked: list[Any]) -> Any:
    from worthit.report.units import printable

    print(f"Which column is the {role}?", file=sys.stderr)
    numbered = {str(number): each for number, each in enumerate(ranked, 1)}
    for number, each in numbered.items():
        name = " + ".join(each) if isinstance(each, list) else each
        print(f"  {number}  {printable(name)}", file=sys.stderr)
    while (answer := typer.prompt("Its number", "1", err=True).strip()) not in numbered:
        print(f"Type a number from 1 to {len(numbered)}.", file=sys.stderr)
    return numbered[answer]


def _command(keys: dict[str, Any]) -> str:
    """Return the command that was typed, with these flags added."""
    added: list[str] = []
    for key, values in keys.items():
        flag = f"--{key.replace('_', '-')}"
        for value in values if isinstance(values, list) else [values]:
            added += [flag] if value is True else [flag, value]
    typed = sys.argv[1:]
    end = typed.index("--") if "--" in typed else len(typed)
    words = ["worthit", *typed[:end], *added, *typed[end:]]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


@_with_shared_flags
def ask(
    file: reading.DataFile,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the study, report and store.")
    ] = Path("worthit-answer"),
    forget: Annotated[
        list[str] | None,
        typer.Option(metavar="FLAG", help="Drop what the study kept for a flag. Repeatable."),
    ] = None,
    device: Device = "auto",
    workers: Workers = None,
    force: Force = False,
    fail_on: FailOn = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Is updating your classifier worth it? Replays a table of dates, texts and labels."""
    from worthit.api.asking import answer
    from worthit.runner.resources import RunFlags

    running, flags = RunFlags(device, workers, spreads=True), flags | {"forget": forget}
    done = _with_columns(lambda options: answer(file, options, out, running, force), flags)
    conclude(done, as_json, fail_on)


@_with_shared_flags
def init(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Dated texts.")] = None,
    example: Annotated[
        Literal["demo", "paper", "published"] | None, typer.Option(help="Write a ready study.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="STUDY", help="Never overwritten.")] = Path(
        "study.toml"
    ),
    paper: Annotated[
        bool, typer.Option("--paper", help="A chain, its control, a larger model and five seeds.")
    ] = False,
    **flags: Any,
) -> None:
    """Write a study for a data file, or a ready example."""
    from worthit.api import asking
    from worthit.drafting.bundled import write_example
    from worthit.report.units import printable

    if paper and file is None:
        raise InputError("--paper needs a data file. The paper's own study is --example paper.")
    flags["paper"] = paper
    if example is not None and file is None:
        write_example(example, out)
    elif file is not None and example is None:
        draft = _with_columns(lambda options: asking.init(file, options, out), flags)
        print_warnings(draft.warnings)
        print(*map(printable, draft.told), sep="\n")
    else:
        raise InputError("Give either a data file or --example demo, paper or published.")
    print(f"Wrote {out}. `worthit plan {out}` forecasts its cost; `worthit run {out}` runs it.")
