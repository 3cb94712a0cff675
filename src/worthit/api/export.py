"""A chain's checkpoint, or a task's classifier, as a plain transformers folder."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from worthit.api.findings import assemble
from worthit.api.probes import folder_of
from worthit.api.studies import Place, check_writable, open_study
from worthit.jobs.graph import Graph
from worthit.jobs.outputs import read_probabilities
from worthit.policies.parse import parse
from worthit.policies.policy import KEEP, Policy, switch_to
from worthit.replay.learners import recipe_for
from worthit.replay.plan import Plan, make_plan, named
from worthit.replay.versions import Replay, Version
from worthit.report.card import Card, model_card
from worthit.runner.run import RunFlags, Tally, run_jobs
from worthit.scores.costs import Costs
from worthit.scores.results import AVERAGE, Findings
from worthit.stats.priors import prior_ratios
from worthit.store import weights
from worthit.store.store import Store
from worthit.study.errors import InputError, JobError, suggestion
from worthit.tasks.history import History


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
    plan = make_plan(study, store)
    findings, _ = assemble(plan, store, Tally())
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.absolute().parent, prefix=".export-") as scratch:
        draft = Path(scratch) / "model"
        if model is not None:
            card = _checkpoint(plan, store, model, draft)
        else:
            card = _classifier(plan, store, findings, str(task), option, device, draft)
        (draft / "README.md").write_text(model_card(card, findings), encoding="utf-8")
        out.mkdir(exist_ok=True)
        if out.samefile(Path.cwd()):  # a shell would be left standing in a deleted folder
            shutil.copytree(draft, out, dirs_exist_ok=True)
        else:
            out.rmdir()
            draft.rename(out)
    return card.title


def _checkpoint(plan: Plan, store: Store, name: str, draft: Path) -> Card:
    model = named(plan.models, name, "--model")
    if model.round is None:
        rounds = [m.name for m in plan.models.values() if m.round]
        hint = suggestion(name, rounds) if rounds else "The study has no [[chains]]."
        raise InputError(f"--model: {name!r} is not a checkpoint that this study trains. {hint}")
    shutil.copytree(folder_of(model, store), draft)
    carbon = Costs(plan, store, []).adaptation(model.ancestry())
    return Card(f"the checkpoint {name}", model.name, carbon)


def _classifier(
    plan: Plan,
    store: Store,
    findings: Findings,
    name: str,
    asked: str | None,
    device: str,
    draft: Path,
) -> Card:
    tasks = {task.name: task for task in plan.tasks}
    if name not in tasks:
        raise InputError(f"--task: the study trains no task {name!r}. {suggestion(name, tasks)}")
    task = tasks[name]
    option = _option(plan, findings, task, asked)
    periods = [p for p in (*task.train, *task.test, *task.pool, task.train_until) if p]
    graph = Graph(dict(plan.graph.jobs), dict(plan.graph.titles), dict(plan.graph.parts))
    replay, seed = Replay(task, plan, plan.learners[name], graph), plan.study.seeds[0]
    classifier = replay.version(option, max(periods) + 1 if periods else None, seed)
    key, pool, plan = classifier.fit.key, classifier.priors, replace(plan, graph=graph)
    graph = graph.only(graph.ancestry(*classifier.keys))
    tally = run_jobs(plan, store, RunFlags(device), graph, keep_weights=frozenset({key}))
    record, file = store.result(key), weights.path(store, key)
    if tally.failed or record is None or file is None:
        raise JobError(f"The classifier could not be trained: {'; '.join(tally.failed.values())}.")

    from worthit.engine.classifier import export_classifier

    labels, shift = record.outputs["labels"], None
    if pool is not None:
        probabilities = read_probabilities(store.folder(pool.key))[1]
        ratios = prior_ratios(probabilities, np.array(record.outputs["counts"]))
        shift = np.log(np.maximum(ratios, np.finfo(np.float32).tiny))
    base = folder_of(classifier.model, store)
    length = recipe_for(plan.study.finetune, task, classifier.model).max_length
    export_classifier(base, file, labels, length, draft, shift)
    costs = Costs(plan, store, [])
    return Card(
        f"the classifier of {name} under the option {option}",
        classifier.model.name,
        costs.adaptation(classifier.model.ancestry()) + costs.job(key),
        task=name,
        option=str(option),
        labels=labels,
        periods=_label_periods(task, classifier),
        seed=seed,
    )


def _option(plan: Plan, findings: Findings, task: History, asked: str | None) -> Policy:
    if asked is None:
        about = task.name if task.train_until else AVERAGE
        decision = next((d for d in findings.decisions if d.task == about), None)
        if decision is not None and decision.reason == "missing":
            raise InputError(
                "No option is recommended yet, since jobs are missing. `worthit run` runs them; "
                "or name an --option."
            )
        asked = decision.recommended if decision else "keep"
    option = parse(asked, plan.models)
    if task.train_until:
        options = plan.scopes[task.name].policies
    else:
        options = [KEEP, *map(switch_to, plan.models)]
    if option not in options:
        hint = suggestion(asked, map(str, options))
        raise InputError(f"--option: the study does not weigh {asked!r} for {task.name}. {hint}")
    model = plan.models.get(str(option.model), plan.baseline)
    if not model.entry.runs:
        raise InputError(f"{model.name!r} has imported scores only. Give it a `source`.")
    return option


def _label_periods(task: History, classifier: Version) -> list[str]:
    return [str(p) for p in task.train if p and (classifier.labels or not task.is_later(p))]
