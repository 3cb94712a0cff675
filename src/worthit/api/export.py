"""A chain's checkpoint, or a task's classifier, as a plain transformers folder."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from worthit.api.probes import folder_of
from worthit.api.studies import Place, check_writable, open_study
from worthit.findings.assemble import assemble
from worthit.findings.costs import Costs
from worthit.findings.results import AVERAGE, Findings
from worthit.jobs.classifiers import Classifier
from worthit.jobs.design import Design, design_study
from worthit.jobs.outputs import read_probabilities
from worthit.report.card import Card, model_card
from worthit.runner.run import Settings, Tally, run_jobs
from worthit.stats.priors import prior_ratios
from worthit.store import weights
from worthit.store.store import Store
from worthit.study.errors import InputError, JobError, suggestion
from worthit.study.options import KEEP, Option
from worthit.tasks.load import TaskData


def export_from(
    source: Path,
    place: Place,
    out: Path,
    model: str | None,
    task: str | None,
    option: str | None,
    device: str,
) -> str:
    """Write the folder, which appears whole or not at all, and say what is in it."""
    if (model is None) == (task is None) or (option is not None and task is None):
        raise InputError("Give either --model M for a checkpoint, or --task T [--option O].")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not empty. Name a new folder with --out.")
    check_writable(out, "--out")
    study, store = open_study(source, place)
    design = design_study(study, store)
    findings, _ = assemble(design, store, Tally())
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.absolute().parent, prefix=".export-") as scratch:
        draft = Path(scratch) / "model"
        if model is not None:
            card = _checkpoint(design, store, model, draft)
        else:
            card = _classifier(design, store, findings, str(task), option, device, draft)
        (draft / "README.md").write_text(model_card(card, findings), encoding="utf-8")
        out.mkdir(exist_ok=True)
        if out.samefile(Path.cwd()):  # a shell would be left standing in a deleted folder
            shutil.copytree(draft, out, dirs_exist_ok=True)
        else:
            out.rmdir()
            draft.rename(out)
    return card.title


def _checkpoint(design: Design, store: Store, name: str, draft: Path) -> Card:
    member = design.member(name, "--model")
    if member.round is None:
        rounds = [m.name for m in design.members.values() if m.round]
        hint = suggestion(name, rounds) if rounds else "The study has no [[chains]]."
        raise InputError(f"--model: {name!r} is not a checkpoint that this study trains. {hint}")
    shutil.copytree(folder_of(member, store), draft)
    carbon = Costs(design, store, []).adaptation(member.ancestry())
    return Card(f"the checkpoint {name}", member.name, carbon)


def _classifier(
    design: Design,
    store: Store,
    findings: Findings,
    name: str,
    asked: str | None,
    device: str,
    draft: Path,
) -> Card:
    tasks = {task.name: task for task in design.tasks}
    if name not in tasks:
        raise InputError(f"--task: the study trains no task {name!r}. {suggestion(name, tasks)}")
    task = tasks[name]
    option = _option(design, findings, task, asked)
    classifier = design.next_classifier(task, option)
    key, pool = classifier.job.key, classifier.priors_from
    graph = design.graph.only(design.graph.ancestry(pool.key if pool else key))
    tally = run_jobs(design, store, Settings(device), graph, keep_weights=frozenset({key}))
    record, file = store.result(key), weights.path(store, key)
    if tally.failed or record is None or file is None:
        raise JobError(f"The classifier could not be trained: {'; '.join(tally.failed.values())}.")

    from worthit.engine.classifier import export_classifier

    labels, shift = record.outputs["labels"], None
    if pool is not None:
        probabilities = read_probabilities(store.folder(pool.key))[1]
        ratios = prior_ratios(probabilities, np.array(record.outputs["counts"]))
        shift = np.log(np.maximum(ratios, np.finfo(np.float32).tiny))
    base = folder_of(classifier.member, store)
    export_classifier(base, file, labels, classifier.job.recipe.max_length, draft, shift)
    costs = Costs(design, store, [])
    return Card(
        f"the classifier of {name} under the option {option}",
        classifier.member.name,
        costs.adaptation(classifier.member.ancestry()) + costs.job(key),
        task=name,
        option=str(option),
        labels=labels,
        periods=_label_periods(task, classifier),
        seed=classifier.job.seed,
    )


def _option(design: Design, findings: Findings, task: TaskData, asked: str | None) -> Option:
    if asked is None:
        about = task.name if task.train_until else AVERAGE
        decision = next((d for d in findings.decisions if d.task == about), None)
        if decision is not None and decision.reason == "missing":
            raise InputError(
                "No option is recommended yet, since jobs are missing. `worthit run` runs them; "
                "or name an --option."
            )
        asked = decision.recommended if decision else "keep"
    option = Option.parse(asked)
    if task.train_until:
        options = design.choices[task.name].options
    else:
        options = [KEEP, *(Option("switch", member) for member in design.members)]
    if option not in options:
        hint = suggestion(asked, map(str, options))
        raise InputError(f"--option: the study does not weigh {asked!r} for {task.name}. {hint}")
    member = design.members.get(str(option.subject), design.baseline)
    if member.checkpoint is None:
        raise InputError(f"{member.name!r} has imported scores only. Give it a `source`.")
    return option


def _label_periods(task: TaskData, classifier: Classifier) -> list[str]:
    return [str(p) for p in task.train if p and (classifier.fresh_labels or not task.is_later(p))]
