"""The `worthit` command: its subcommands, and how it ends."""

import atexit
import errno
import gc
import io
import signal
import sys
from typing import NoReturn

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
    # As it ends, Python would search all of torch and transformers for garbage, for a second.
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        # Windows gives a pipe or a file cp1252, which has no CO₂ and few of users' labels.
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    resumes = sys.argv[1:2] in (["ask"], ["demo"], ["run"], ["pick"], ["export"])
    try:
        app(prog_name="worthit", windows_expand_args=False)  # a quoted glob stays one argument
    except SystemExit as ended:  # typer turns Ctrl-C into one
        if ended.code not in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            raise
        advice = " Finished jobs are in the store: run the same command again to resume."
        _end(f"Stopped.{advice if resumes else ''}", ended.code)
    except JobError as error:
        _end(str(error), 1)
    except (InputError, OSError) as error:
        failure = _full_disk(error) or error
        if not isinstance(failure, OSError):
            _end(str(error), 2)
        where = f"{failure.filename}: " if failure.filename else ""
        safe = " Finished jobs are safe in the store." if resumes else ""
        _end(f"{where}{failure.strerror or failure}.{safe}", 1)


def _full_disk(error: BaseException | None) -> OSError | None:
    """Return the full disk behind an error, which a reader or a download may have reworded."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return error
    return None if error is None else _full_disk(error.__cause__ or error.__context__)


def _end(message: str, code: int) -> NoReturn:
    print(f"worthit: {message}", file=sys.stderr)
    sys.exit(code)
