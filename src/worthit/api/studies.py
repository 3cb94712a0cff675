"""Run, report on, plan and fetch a study."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from worthit.api.results import Results
from worthit.findings.assemble import assemble
from worthit.findings.changes import Changes
from worthit.findings.seeds import as_stored, least_and_most, next_look, run_looks
from worthit.replay.expand import make_plan
from worthit.replay.opening import Place, inputs_of, open_study
from worthit.replay.plan import Plan
from worthit.replay.sources import pin
from worthit.replay.study import Study
from worthit.report.units import printable
from worthit.runner.forecast import Outlay
from worthit.runner.resources import RunFlags
from worthit.runner.run import Tally
from worthit.scores.results import Findings
from worthit.store.store import Store
from worthit.tasks.presets import PRESETS, load_preset


@dataclass(frozen=True)
class Reported:
    """What a command found, and where it wrote the report."""

    findings: Findings
    predictions: pa.Table
    report: Path
    over_budget: bool

    def results(self) -> Results:
        return Results(self.findings, self.predictions, self.report.parent)


def run(
    study: Study | str | Path,
    *,
    out: str | Path | None = None,
    store: str | Path | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    budget_kg: float | None = None,
    force: bool = False,
) -> Results:
    """Run the jobs of a study that the store lacks, write the report, and return the results.

    Bad input raises InputError before any training. A job that fails raises nothing:
    `Results.jobs` counts it, and the others go on.

    Args:
        study: A `Study`, or the path of a study file.
        out: The folder for the report. Default: `report` beside the study.
        store: The folder that keeps the jobs' results. Default: `.worthit` beside the study.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        workers: The number of worker processes.
        scheduler: The address of a Dask cluster that sees the store.
        budget_kg: The kilograms of CO2e before which this run stops.
        force: Whether to replace files of the report that worthit did not write.

    Example:
        >>> import worthit
        >>> worthit.run("study.toml").jobs["failed"]
        0
    """
    settings = RunFlags(device, workers, scheduler, budget_kg)
    return run_study(study, out, store, settings, force).results()


def run_study(
    source: Study | str | Path, out: Place, place: Place, settings: RunFlags, force: bool
) -> Reported:
    study, store = open_study(source, place)
    folder = report_folder(study, out, force)
    return run_plan(make_plan(study, store), store, folder, settings, force)


def run_plan(plan: Plan, store: Store, folder: Path, settings: RunFlags, force: bool) -> Reported:
    changes = Changes(plan, store)
    for line in (reruns := changes.reruns()):
        print(printable(line), file=sys.stderr)
    plan.warnings[:0] = reruns
    plan, tally = run_looks(plan, store, settings)
    return _report(plan, store, tally, folder, changes, force)


def report_study(source: Path, out: Place, place: Place, force: bool) -> Reported:
    study, store = open_study(source, place)
    folder, plan = report_folder(study, out, force), make_plan(study, store, may_load=False)
    return _report(as_stored(plan, store), store, Tally(), folder, Changes(plan, store), force)


def plan_study(source: Path, place: Place, device: str) -> tuple[Outlay, Outlay]:
    """Forecast the least and the most that a study may take, which differ with automatic seeds."""
    study, store = open_study(source, place)
    plan = make_plan(study, store)
    plan.warnings[:0] = Changes(plan, store).reruns()
    while more := next_look(plan, store):  # which ends at the first look that lacks jobs
        plan = more
    return least_and_most(plan, store, device)


def fetch_study(source: Path, place: Place) -> list[str]:
    """Download what the study names, and say what that is."""
    study, store = open_study(source, place)
    fetched = []
    for task in study.tasks:
        if task.preset is not None:
            tasks = load_preset(task.preset, task.path, task.only)
            preset = PRESETS[task.preset]
            fetched.append(
                f"preset {task.preset}: {len(tasks)} task(s), from {preset.citation}. "
                f"Licence: {preset.licence}"
            )
    for model in study.models:
        if model.source is not None:
            origin = pin(model, study.folder, store, may_load=True)
            origin.files()
            fetched.append(f"model {model.name}: {model.source} at {origin.revision}")
    return fetched


def report_folder(study: Study, out: Place, force: bool) -> Path:
    """Return where the study's report goes, once it is known that it may be written there."""
    from worthit.report.write import check_report

    folder = study.folder / "report" if out is None else Path(out)
    check_report(folder, force, inputs_of(study))
    return folder


def _report(
    plan: Plan, store: Store, tally: Tally, folder: Path, changes: Changes, force: bool
) -> Reported:
    from worthit.report.write import write_report

    findings, predictions = assemble(plan, store, tally)
    findings = changes.noted(findings)
    return Reported(
        findings, predictions, write_report(findings, predictions, folder, force), tally.over_budget
    )
