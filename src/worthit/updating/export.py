"""`export`: a chain's checkpoint, or a task's classifier, as a folder that needs no store."""

import stat
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from worthit.energy import carbon
from worthit.engine.copies import copy_model
from worthit.engine.session import PLAIN
from worthit.files.sources import text_columns
from worthit.jobs.job import Context
from worthit.learners.exports import Trained
from worthit.learners.jobs import Keep
from worthit.policies.policy import KEEP, Policy, switch_to
from worthit.policies.term import Update
from worthit.replay.expand import make_plan
from worthit.replay.lineage import Model
from worthit.replay.opening import Place, folder_of, open_for_jobs
from worthit.replay.plan import Plan, named
from worthit.replay.versions import Replay, Version
from worthit.report import units
from worthit.report.card import Card, export_notes, model_card
from worthit.report.lookup import Lookup
from worthit.scores.chances import ratios_of, thresholds_of
from worthit.scores.costs import Costs
from worthit.scores.predictions import Predictions
from worthit.scores.results import Findings
from worthit.serving.manifest import Manifest
from worthit.stats.label_sets import (
    as_written,
)
from worthit.stats.stakes import Calibration
from worthit.store import weights
from worthit.store.overwriting import check_folder, writing_folder
from worthit.store.store import Store
from worthit.study.errors import InputError, JobError, suggestion
from worthit.study.words import quoted
from worthit.tasks.history import History
from worthit.tasks.logged import with_rivals
from worthit.updating.acting import (
    decision_on,
    extended,
    findings_of,
    option_named,
    run_only,
    task_named,
)


def export_from(
    source: Path,
    place: Place,
    out: Path,
    model: str | None,
    task: str | None,
    option: str | None,
    device: str,
) -> list[str]:
    """Write the folder, which appears whole or not at all, and say what is in it."""
    if model is not None and (task, option) != (None, None):
        raise InputError("Give either --model M for a checkpoint, or [--task T] [--option O].")
    check_folder(out)
    with open_for_jobs(source, place) as (study, store), writing_folder(out) as draft:
        plan = make_plan(study, store)
        if model is None and not plan.tasks:
            raise InputError("The study trains no classifier. Name a checkpoint with --model.")
        history = None if model is not None else task_named(plan.tasks, task)
        findings = findings_of(plan, store)
        mode = stat.S_IMODE(draft.stat().st_mode)  # what the umask allows
        routine = ""
        if history is None:
            card = _checkpoint(plan, store, str(model), draft)
        else:
            name, notes = (option, []) if option else _to_train(plan, history, findings)
            policy = option_named(plan, history, name)
            card = _classifier(plan, store, history, policy, device, draft, not option)
            card = replace(card, notes=[*notes, *card.notes])
            decision = None if option else decision_on(findings, history)
            if decision and decision.advice and decision.advice.option:
                routine = f" --current {decision.advice.option}"  # or each ask plans afresh
        (draft / "README.md").write_text(model_card(card, findings), encoding="utf-8")
        for path in (draft, *draft.rglob("*")):
            path.chmod(mode if path.is_dir() else mode & 0o666)
    span = f" of {units.span(card.periods)}" if card.periods else ""
    rows = f" ({units.count(card.rows, 'training row')}{span})" if card.rows else ""
    flags = f"--last-trained {out}{routine}"
    remind = f"Once that folder's model is in service, say so: add {flags} to `worthit ask`."
    return [f"Wrote {card.title}{rows} to {out}", *card.notes, *[remind] * bool(card.notes)]


def _to_train(plan: Plan, task: History, findings: Findings) -> tuple[str, list[str]]:
    """Return the option that the advice or the verdict calls for, and what to say of it."""
    decision = decision_on(findings, task)
    if decision is None or task.name not in plan.in_service:
        return decision.recommended if decision else str(KEEP), []
    if (advice := decision.advice) is None:  # the history is too short, so no label is left out
        model = plan.in_service[task.name].model
        if not model.traits.trainable:
            raise InputError("There is no advice yet. Name what to train with --option.")
        return str(KEEP.routine(None if model is plan.baseline else model.name, None)), []
    if advice.train_with is not None:
        return advice.train_with, export_notes(advice, decision, Lookup(findings))
    if advice.model not in plan.models or plan.models[advice.model].traits.logged:
        trainable = next(m for m in plan.models.values() if m.entry.runs and m.traits.trainable)
        other = KEEP.routine(None if trainable is plan.baseline else trainable.name, None)
        raise InputError(
            f"The advice is to serve with {advice.model}, so there is nothing to train. To have "
            f"another model, name an option, as in --option {other}."
        )
    return str(KEEP if advice.model == plan.baseline.name else switch_to(advice.model)), []


def _checkpoint(plan: Plan, store: Store, name: str, draft: Path) -> Card:
    model = named(plan.models, name, "--model")
    if model.round is None:
        rounds = [m.name for m in plan.models.values() if m.round]
        hint = suggestion(name, rounds) if rounds else "The study has no [[chains]]."
        raise InputError(f"--model: {name!r} is not a checkpoint that this study trains. {hint}")
    copy_model(folder_of(model, store), draft)
    return _card(f"the checkpoint {name}", model, plan, store)


def _classifier(
    plan: Plan, store: Store, task: History, option: Policy, device: str, draft: Path, advised: bool
) -> Card:
    (plan, replay), seed = extended(plan, task), plan.study.seeds[0]
    version, update = _release(replay, option, seed, true_first=advised)
    learner = version.fit.learner
    if version.model.name in task.rivals:
        raise InputError(
            f"{option} means serving with a rival, of which worthit has only the answers. There is "
            "nothing to train or export."
        )
    if learner.traits.logged:
        others = [str(p) for p in plan.choices[task.name].policies if p.model and p != option]
        raise InputError(
            f"{option} means the model that is in production, of which worthit has only the "
            "logged predictions. Leave it in service: there is nothing to train or export."
            + (f" For another, name an option, as in --option {others[0]}." if others else "")
        )
    export = _Export(plan, store, version, device, draft, version.model.entry.source)
    exported = learner.export(export)
    learnt = [each.period for each in update.labels if each.period and export.count]
    until = max((p for p in learnt if p not in task.thin_labelled), default=None)
    if task.late and until and option.buys_labels:
        until = task.now  # `last_trained` is then the period by which its labels had come
    elif task.late and until:
        until = task.train_until
    Manifest(
        **dict(exported.saved.model_copy(update={"separator": task.separator})),
        thresholds=export.thresholds,
        learner=learner.traits.name,
        text=_text_columns(plan, task),
        trained_until=str(until) if until else None,
        option=str(option),
        stakes=version.stakes if plan.by_loss else None,
        calibration=_calibration(plan, store, task, option, version),
    ).write(draft)
    # An option's verdict in the report is about a routine in the past, not about this update.
    follows = advised and task.name in plan.in_service
    how = "for the advised plan" if follows else f"under the option {option}"
    title = f"{exported.what} of the task {task.name!r}, {how}"
    return replace(
        _card(title, version.model, plan, store, export.fitted, export.prepared),
        task=task.name,
        option=str(option),
        exported=exported,
        notes=_labelled_by(option, task, advised) + _never_given(task, exported.saved.labels),
        stakes=version.stakes if exported.predicts else None,
        rows=export.count,
        periods=list(map(str, learnt)),
        seed=None if version.exact else seed,
    )


def _calibration(
    plan: Plan, store: Store, task: History, option: Policy, version: Version
) -> Calibration | None:
    """Fit the confidence of the rule for review, as the replay would for the next period."""
    if plan.prices.review is None:
        return None
    predictions = Predictions(plan, store)
    by_period = predictions.served.get((task.name, str(option)), {}).get(plan.study.seeds[0], {})
    trials = plan.trials.get(task.name, {}).get(version.model.name)
    service = trials.service if trials else [*by_period.items()]
    return predictions.calibration(task.name, service, version.keys)


def _labelled_by(option: Policy, task: History, true_first: bool) -> list[str]:
    if option.labeller is None:
        return []
    rows = "Rows without a true label" if true_first else "All rows"
    return [f'{rows} after {task.train_until} are model-labelled, by "{option.labeller}".']


def _never_given(task: History, known: list[str]) -> list[str]:
    if not (lacking := [label for label in task.labels if label not in known]):
        return []
    return [
        f"It never answers {quoted(lacking, conjunction='or')}. Your file has such rows, but none "
        "is among those that this model learnt from."
    ]


@dataclass
class _Export:
    """Runs the jobs that a learner asks for in exporting a version, and notes what they were."""

    plan: Plan
    store: Store
    version: Version
    device: str
    out: Path
    source: str | None
    count: int = 0  # of the training rows
    fitted: tuple[str, ...] = ()  # the job that trained it, if one did
    prepared: tuple[str, ...] = ()  # those that made its features
    thresholds: list[float] | None = None

    def model_folder(self) -> Path:
        return folder_of(self.version.model, self.store)

    def train(self) -> Trained:
        fit, graph = self.version.fit, self.plan.graph
        is_stored = fit.learner.needs(()).weights
        key = fit.key if is_stored else graph.add(Keep(fit), graph.titles[fit.key]).key
        run_only(self.plan, self.store, self.device, [key, *self.version.keys[1:]], key)
        record, file = self.store.result(key), weights.path(self.store, key)
        ratios = ratios_of(self.version, self.store, key)
        if record is None or file is None or ratios is None:
            raise JobError("The classifier has vanished from the store. Export it again.")
        if len(labels := record.outputs["labels"]) < 2:
            raise InputError(
                f"The rows that this option trains on all have the label {labels[0]!r}. Add "
                "labels to the latest period, or name another --option."
            )
        self.count, self.fitted, self.prepared = record.outputs["texts"], (key,), (*fit.prepared,)
        self.thresholds = thresholds_of(self.version, self.store, key)
        return Trained(labels, file, np.log(np.maximum(ratios, np.finfo(np.float32).tiny)))

    def rows(self) -> pa.Table:
        fit, tables = self.version.fit, []
        if self.version.priors is not None:
            raise InputError(
                "This model is exported as the rows to fit it on, which cannot hold a "
                "recalibration. Name another --option, such as keep."
            )
        run_only(self.plan, self.store, self.device, list(fit.parents))
        with tempfile.TemporaryDirectory(dir=self.out.parent) as scratch:
            inputs = Path(scratch)
            context = Context(fit.key, self.store, inputs, inputs, inputs, PLAIN)
            for portion in fit.train:
                if not (path := inputs / portion.texts.digest).exists():
                    self.plan.graph.parts[portion.texts.digest].write(path)
                some = portion.read(context, fit.learner.separator)
                labels = [as_written(cell, fit.learner.separator) for cell in some.labels]
                columns = {
                    "text": context.rows(some.texts)["text"].take(some.rows),
                    "label": pa.array(labels, pa.string()),
                    "weight": np.full(len(some.labels), some.weight, float),
                }
                tables.append(pa.table(columns))
        self.count = sum(map(len, tables))
        return pa.concat_tables(tables)


def _text_columns(plan: Plan, task: History) -> list[str]:
    if task.source is not None:
        return text_columns(task.source.named()) or [task.columns["text"]]
    named = next((entry.text for entry in plan.study.tasks if entry.name == task.name), None)
    return [named] if isinstance(named, str) else list(named or ())


def _card(
    title: str,
    model: Model,
    plan: Plan,
    store: Store,
    fitted: tuple[str, ...] = (),
    prepared: tuple[str, ...] = (),
) -> Card:
    costs, jobs = Costs(plan, store, []), (*fitted, *prepared)
    records = map(store.result, [*jobs, *(m.round for m in model.ancestry() if m.round)])
    made = {record.attempt for record in records if record}
    return Card(
        title,
        model.name,
        costs.adaptation(model.ancestry()) + carbon.total(map(costs.job, jobs)),
        sorted({attempt.hardware for attempt in costs.attempts if attempt.name in made}),
        carbon.total(map(costs.job, prepared)),
        causal=bool(model.checkpoint and model.checkpoint.causal),
    )


def _release(
    replay: Replay, policy: Policy, seed: int, true_first: bool = False
) -> tuple[Version, Update]:
    """Return the version to put into service now, whatever the cadence, and its update.

    It is tested on nothing, so it may read more. Rows are still picked by the replay's
    classifiers. With `true_first`, a labeller's answer gives way to a true label.
    """
    history = with_rivals(replay.history, replay.history.rivals, true_first)
    dated = [p for p in (*history.labelled, *history.pool, history.train_until) if p]
    past = history.untested().in_hand(max(dated)) if dated else history
    update = policy.without("cadence", "trigger").update(past, seed)
    version = replay.train(replace(update, priors=None), f" under {policy}, for export", policy)
    if update.priors is not None:
        pool = replay.serve(version, history.pool[update.priors], f"pool of {update.priors}")
        version = replace(version, priors=pool.job)
    return version, update
