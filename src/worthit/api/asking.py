"""`ask` and `init`: from a file to a study, and on to its answer."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from worthit.api.results import Results
from worthit.api.studies import Reported, report_folder, run_plan
from worthit.drafting.bundled import refuse_to_overwrite, write_new
from worthit.drafting.draft import Draft, draft_study
from worthit.drafting.folder import one_question, study_about, write_study
from worthit.drafting.models import plan_with_models
from worthit.drafting.options import AskOptions
from worthit.findings.seeds import least_and_most
from worthit.learners.entry import STAND_IN, TUNED
from worthit.replay.opening import open_study
from worthit.replay.plan import Plan
from worthit.report.units import printable
from worthit.runner.resources import RunFlags
from worthit.store.files import check_writable
from worthit.store.store import Store
from worthit.study.errors import InputError
from worthit.study.periods import Unit
from worthit.study.units import duration

if TYPE_CHECKING:
    from pandas import DataFrame


def ask(
    file: "str | Path | DataFrame",
    *,
    out: str | Path | None = None,
    price: Mapping[str, float | str] | None = None,
    volume: int | str | None = None,
    last_trained: str | int | Path | None = None,
    current: str | None = None,
    horizon: int | None = None,
    model: str | Path | None = None,
    estimator: object = None,
    predictions: str | None = None,
    confidence: str | None = None,
    rival: str | Sequence[str] | None = None,
    labeller: str | None = None,
    learner: str | None = None,
    lora: int | None = None,
    period: Unit | None = None,
    train_until: str | int | None = None,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    date: str | None = None,
    group: str | None = None,
    label_date: str | None = None,
    label_delay: str | None = None,
    corrections: bool = False,
    date_format: str | None = None,
    encoding: str | None = None,
    no_header: bool = False,
    where: Mapping[str, object] | None = None,
    unlabelled: str | Sequence[str] | None = None,
    table: str | None = None,
    rename: Mapping[str, str] | None = None,
    accept: str | Sequence[str] | None = None,
    multi_label: bool = False,
    label_separator: str | None = None,
    forget: str | Sequence[str] = (),
    device: str = "auto",
    workers: int | None = None,
    force: bool = False,
) -> Results:
    """Answer whether updating a classifier is worth its cost, from dated and labelled texts.

    Each argument sets one key of `study.toml` in the folder `out`. What is not given stays as
    that study has it, or is guessed. Bad input raises InputError before any training.

    Args:
        file: A table of dates, texts and labels: a file, a folder, a glob or a DataFrame.
        out: The folder for the study, the report and the store. Default: `worthit-answer`.
        price: What things cost: `error` or `point`, `label`, `update`, `hour`, `kg`, `currency`;
            "error:LABEL" for an error on a row of that label, `review` for a person's help, and
            "prediction:MODEL" for one answer of a model.
        volume: Your predictions in a period, or in a span of their own, as in "1500/month".
        last_trained: The last period that your model learnt from, or the folder of its export.
        current: The routine that you follow today, such as "fresh-labels:200+every:3".
        horizon: The periods to plan for. Default: a year, and at least four.
        model: A model or your classifier, by Hub id or folder. "none" needs no download.
        estimator: Your scikit-learn pipeline, or the "module:function" that returns it.
        predictions: The column of what your model answered.
        confidence: The column of how sure it was, from 0 to 1.
        rival: The column or columns of other models' answers, such as an LLM's, to serve with.
        labeller: The column of another model's answers, to retrain on in the place of labels.
        learner: How the model is trained, such as "linear", "finetune" or "as-is".
        lora: The rank of LoRA adapters, which are fine-tuned in place of the model's weights.
        period: The step of the replay.
        train_until: The last period whose labels the replay starts with, such as "2023-Q2".
        text: The column of texts, or several to join.
        label: The column of labels.
        date: The column of dates.
        group: A column of rows that belong together, such as a thread.
        label_date: The column of when each label became known. An empty cell means not yet.
        label_delay: How long each label takes to be known, such as "30d" or "4w".
        corrections: Whether an empty label means that the logged prediction was accepted.
        date_format: Such as "%d/%m/%Y", "tweet-id" or "epoch-seconds".
        encoding: Such as "cp1252". Default: UTF-8.
        no_header: Whether the first row is data. The columns are then "#1", "#2" and so on.
        where: For some columns, the value or values of the rows to keep.
        unlabelled: Values that mean no label, such as "NULL".
        table: A table of SQLite, or a sheet of a workbook.
        rename: For some labels or predictions, the name to read them as.
        accept: The names of doubts to settle, since the data is right as it is.
        multi_label: Whether a row has a set of labels: a list, or a cell such as "a|b".
        label_separator: What stands between the labels in such a cell. Default: "|".
        forget: Arguments whose keys to drop from the study, so that they are guessed or unset.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        workers: The number of worker processes.
        force: Whether to replace files of the report that worthit did not write.

    Example:
        >>> import worthit
        >>> results = worthit.ask("tickets.csv", model="none", price={"error": 4}, volume=20_000)
        >>> worthit.ask("tickets.csv", price={"label": 0.5}).jobs["ran"]
        0
    """
    flags = dict(locals())
    for name in ("file", "out", "device", "workers", "force"):
        del flags[name]
    if not isinstance(file, str | Path) and not hasattr(file, "iloc"):
        raise InputError(f"ask takes a file or a pandas DataFrame, not a {type(file).__name__}.")
    data = Path(file) if isinstance(file, str) else file
    return answer(data, AskOptions.of(**flags), out, RunFlags(device, workers), force).results()


def answer(
    data: Any, options: AskOptions, out: str | Path | None, flags: RunFlags, force: bool
) -> Reported:
    """Draft or edit the study in `out`, and run it. A refusal leaves the study as it was."""
    path = check_writable(Path("worthit-answer" if out is None else out), "--out") / "study.toml"
    with one_question(path.parent, _say):
        earlier = None if out is None and not isinstance(data, Path) else study_about(data, path)
        draft = draft_study(data, options, path, STAND_IN, earlier)
        study, store = open_study(draft.study, None)
        folder = report_folder(study, path.parent / "report", force)
        plan = plan_with_models(study, store, options.estimator)
        if kept := write_study(draft.text, path, afresh=earlier is None):
            _say(f"This is a new question, so it starts afresh. The old study is now {kept}.")
        _say(*draft.told)
        # The study names its columns, so it does not repeat the warnings about their guessing.
        plan.warnings[:0] = [w for w in draft.warnings if not any(w in p for p in plan.warnings)]
        _say_how_long(plan, store, flags)
        return run_plan(plan, store, folder, flags, force)


def init(data: Path, options: AskOptions, path: Path) -> Draft:
    """Write a new study for a file, by default for fine-tuning."""
    refuse_to_overwrite(path)
    draft = draft_study(data, options, path, TUNED)
    write_new({path: draft.text}, path)
    return draft


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def _say_how_long(plan: Plan, store: Store, flags: RunFlags) -> None:
    if any(entry.estimator for entry in plan.study.models):
        return  # the forecast times small fits, which are not for a user's own code
    outlays = least_and_most(plan, store, flags.device, started=True)
    least, most = (outlay.forecast.seconds / (flags.workers or 1) for outlay in outlays)
    if least:
        more = f", or up to {duration(most)} with more seeds; less with several cores"
        _say(f"This should take about {duration(least)}{more * (most > least)}.")
