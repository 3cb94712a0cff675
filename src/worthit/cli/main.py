"""The `worthit` command: its subcommands, and how it ends."""

import io
import signal
import sys

import typer

from worthit.cli import acting, models, reading, starting, studies, tools
from worthit.study.errors import InputError, JobError

app = typer.Typer(
    help="Your text keeps changing. Is updating your language model worth its cost?\n\n"
    "Try `worthit ask FILE` on a table of dates, texts and labels, or `worthit demo`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    starting.ask,
    acting.pick,
    acting.export,
    acting.predict,
    studies.demo,
    starting.init,
    reading.inspect,
    studies.plan,
    studies.fetch,
    studies.run,
    studies.report,
    tools.score,
    tools.compare,
    models.perplexity,
    models.fill_mask,
    tools.clean,
):
    app.command()(command)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        # Windows gives a pipe or a file cp1252, which has no CO₂ and few of users' labels.
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(prog_name="worthit")
    except SystemExit as ended:  # typer turns Ctrl-C into one
        if ended.code not in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            raise
        resumes = sys.argv[1:2] in (["ask"], ["demo"], ["run"], ["pick"], ["export"])
        advice = " Finished jobs are in the store: run the same command again to resume."
        _end(f"Stopped.{advice if resumes else ''}", ended.code)
    except InputError as error:
        _end(str(error), 2)
    except JobError as error:
        _end(str(error), 1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _end(f"{where}{error.strerror or error}. Finished jobs are safe in the store.", 1)


def _end(message: str, code: int) -> None:
    print(f"worthit: {message}", file=sys.stderr)
    sys.exit(code)
