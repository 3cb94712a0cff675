"""The commands that start from a data file: `ask`, and `init`, which only writes the study."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from worthit.cli import reading
from worthit.cli.options import Device, FailOn, Force, Json, Workers, print_warnings
from worthit.cli.studies import conclude
from worthit.study.errors import InputError
from worthit.study.periods import Unit

if TYPE_CHECKING:
    from worthit.drafting.wishes import Wishes
    from worthit.files.sources import Source

Learner = Annotated[
    Literal["linear", "finetune", "as-is"] | None, typer.Option(help="How the model is trained.")
]
ModelName = Annotated[
    str | None,
    typer.Option(metavar="M", help="An encoder or your classifier, by Hub id or folder; or none."),
]
Estimator = Annotated[
    str | None,
    typer.Option(metavar="MODULE:FUNCTION", help="Returns your scikit-learn pipeline. It is run."),
]
Predictions = Annotated[
    str | None, typer.Option(metavar="C", help="The column of what your model answered.")
]
PeriodUnit = Annotated[Unit | None, typer.Option(help="The step of the replay. Default: guessed.")]
TrainUntil = Annotated[
    str | None, typer.Option(metavar="P", help="The last period that your model was trained on.")
]
Price = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE", help="error or point, label, update, hour, kg, currency. Repeatable."
    ),
]
Volume = Annotated[
    str | None,
    typer.Option(metavar="N/SPAN", help="Your predictions, as 1500/month. A bare N is a period's."),
]
_READING = (
    "text",
    "label",
    "date",
    "date_format",
    "encoding",
    "no_header",
    "where",
    "unlabelled",
    "table",
)


def _request(flags: dict[str, Any]) -> tuple["Source", "Wishes"]:
    from worthit.drafting.wishes import Wishes, prices_of

    names = ("learner", "model", "estimator", "predictions", "period", "train_until", "volume")
    wishes = Wishes(**{name: flags[name] for name in names}, prices=prices_of(flags["price"] or []))
    return reading.source_of(flags["file"], **{name: flags[name] for name in _READING}), wishes


def ask(
    file: reading.DataFile,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the study, report and store.")
    ] = Path("worthit-answer"),
    price: Price = None,
    volume: Volume = None,
    model: ModelName = None,
    estimator: Estimator = None,
    predictions: Predictions = None,
    learner: Learner = None,
    period: PeriodUnit = None,
    train_until: TrainUntil = None,
    text: reading.Texts = None,
    label: reading.Label = None,
    date: reading.Date = None,
    date_format: reading.DateFormat = None,
    encoding: reading.Encoding = None,
    no_header: reading.NoHeader = False,
    where: reading.Where = None,
    unlabelled: reading.Unlabelled = None,
    table: reading.TableName = None,
    device: Device = "auto",
    workers: Workers = None,
    fail_on: FailOn = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Is updating your classifier worth it? Replays a table of dates, texts and labels."""
    request = _request(locals())
    from worthit.api.asking import answer
    from worthit.report.units import printable
    from worthit.runner.resources import RunFlags

    def say(line: str) -> None:
        print(printable(line), file=sys.stderr)

    conclude(
        answer(*request, out, RunFlags(device, workers, spreads=True), say, force), as_json, fail_on
    )


def init(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Dated texts.")] = None,
    example: Annotated[
        Literal["demo", "paper", "published"] | None, typer.Option(help="Write a ready study.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="STUDY", help="Never overwritten.")] = Path(
        "study.toml"
    ),
    price: Price = None,
    volume: Volume = None,
    model: ModelName = None,
    estimator: Estimator = None,
    predictions: Predictions = None,
    learner: Learner = None,
    period: PeriodUnit = None,
    train_until: TrainUntil = None,
    text: reading.Texts = None,
    label: reading.Label = None,
    date: reading.Date = None,
    date_format: reading.DateFormat = None,
    encoding: reading.Encoding = None,
    no_header: reading.NoHeader = False,
    where: reading.Where = None,
    unlabelled: reading.Unlabelled = None,
    table: reading.TableName = None,
) -> None:
    """Write a study for a data file, or a ready example."""
    flags = dict(locals())
    from worthit.drafting import ready
    from worthit.drafting.starters import draft_study

    if example is not None and file is None:
        ready.write_example(example, out)
    elif file is not None and example is None:
        ready.refuse_to_overwrite(out)
        draft = draft_study(*_request(flags), out.parent, asking=False)
        ready.write_new({out: f"# Written by `worthit init`.\n{draft.text}"}, out)
        print_warnings(draft.warnings)
        print("\n".join(draft.guessed))
    else:
        raise InputError("Give either a data file or --example demo, paper or published.")
    print(f"Wrote {out}. `worthit plan {out}` forecasts its cost; `worthit run {out}` runs it.")
