"""The commands that take a study."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from worthit.cli.options import (
    Device,
    FailOn,
    Force,
    Json,
    ReportFolder,
    StoreFolder,
    StudyFile,
    Workers,
    print_json,
    print_table,
    print_warnings,
)

if TYPE_CHECKING:
    from worthit.api.studies import Reported

_LONG_SECONDS = 900
_SHORTCUTS = {
    "adapt": "lower the chains' texts_per_period, or max_length under [adapt]",
    "finetune": "lower seeds, or epochs or max_length under [finetune], or weigh fewer options",
    "predict": "lower seeds, or max_length under [finetune]",
    "encode": "lower max_length in the model's entry, or leave its source out",
    "perplexity": "lower texts_per_period under [perplexity]",
}


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where it all goes.")] = Path(
        "worthit-demo"
    ),
    force: Force = False,
) -> None:
    """Write and run a small real study, in a few minutes."""
    from worthit.drafting.bundled import write_demo

    run(write_demo(out), force=force)


def run(
    study: StudyFile,
    out: ReportFolder = None,
    store: StoreFolder = None,
    device: Device = "auto",
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use a Dask cluster that sees the store.")
    ] = None,
    budget_kg: Annotated[
        float | None, typer.Option(metavar="X", help="Stop before this run emits X kg of CO2e.")
    ] = None,
    fail_on: FailOn = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run what is not done yet, and print the answer."""
    from worthit.api.studies import run_study
    from worthit.runner.resources import RunFlags

    flags = RunFlags(device, workers, scheduler, budget_kg, spreads=True)
    conclude(run_study(study, out, store, flags, force), as_json, fail_on)


def conclude(done: "Reported", as_json: bool, fail_on: str | None) -> None:
    _show(done, as_json)
    findings = done.findings
    unfinished = findings.jobs.failed or findings.jobs.missing
    change = any(
        map(findings.retrains if fail_on == "retrain" else findings.changes, findings.decisions)
    )
    raise typer.Exit(3 if done.over_budget else 1 if unfinished else 4 if fail_on and change else 0)


def report(
    study: StudyFile,
    out: ReportFolder = None,
    store: StoreFolder = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write the report from what the store has. Trains nothing."""
    from worthit.api.studies import report_study

    _show(report_study(study, out, store, force), as_json)


def _show(done: "Reported", as_json: bool) -> None:
    from rich.console import Console

    from worthit.report.answer.terminal import summary

    # Warnings come first and few, so that the answer is what stays on the screen.
    warnings = done.findings.warnings
    if len(warnings) > 6 and not as_json:
        warnings = [*warnings[:5], f"{len(warnings) - 5} more are in the report."]
    print_warnings(warnings)
    if as_json:
        print_json(done.findings.model_dump(mode="json"))
    else:
        print()
        Console().print(summary(done.findings))
        print(f"\nReport: {done.report}")


def plan(
    study: StudyFile, store: StoreFolder = None, device: Device = "auto", as_json: Json = False
) -> None:
    """Check a study, and forecast its time and carbon."""
    from worthit.api.studies import plan_study
    from worthit.study.units import duration, energy, figure, mass

    found, most = plan_study(study, store, device)
    done, todo, forecast = found.done.total(), found.todo.total(), found.forecast
    print_warnings(found.warnings)
    if as_json:
        jobs = {"total": done + todo, "done": done, "todo": todo}
        limit = {"todo": most.todo.total(), **asdict(most.forecast)}
        figures = {"jobs": jobs, "forecast": asdict(forecast), "warnings": found.warnings}
        print_json(figures | ({} if most is found else {"most": limit}))
        return
    kinds = [
        (k, found.done[k], found.todo[k], found.seconds.get(k)) for k in found.done + found.todo
    ]
    rows = [
        (kind, f"{a:,}", f"{b:,}", duration(seconds) if seconds else "")
        for kind, a, b, seconds in [*kinds, ("all", done, todo, forecast.seconds)]
    ]
    print_table(("Jobs", "Done", "To do", "Time"), rows)
    print(
        f"\nThe rest should take about {duration(forecast.seconds)} in one process here, "
        f"{energy(forecast.kwh)} ({mass(forecast.kg)} CO₂e), and up to "
        f"{figure(forecast.disk_bytes / 1e9)} GB of disk."
        if todo
        else "\nThere is nothing left to run."
    )
    if most.todo.total() > todo:
        print(
            f"That is the least. With all the seeds that may be added, it is "
            f"{most.todo.total():,} jobs, about {duration(most.forecast.seconds)} and "
            f"{mass(most.forecast.kg)} CO₂e."
        )
    # Once jobs are done, most of these changes would make them run again.
    if forecast.seconds > _LONG_SECONDS and not done:
        slowest = max(found.seconds, key=found.seconds.__getitem__)
        shortcut = _SHORTCUTS.get(slowest, "lower seeds or rows_per_period, or weigh fewer options")
        print(f"To shorten the {slowest} jobs, {shortcut}.")


def fetch(study: StudyFile, store: StoreFolder = None) -> None:
    """Download what a study needs to run offline."""
    from worthit.api.studies import fetch_study

    for line in fetch_study(study, store):
        print(line)
    print("The study now needs no network.")
