"""`export`: a chain's checkpoint, or a task's classifier, as a folder that needs no store."""

import shutil
import stat
from dataclasses import replace
from pathlib import Path

from worthit.energy import carbon
from worthit.files.sources import text_columns
from worthit.policies.policy import Policy
from worthit.replay.expand import make_plan
from worthit.replay.lineage import Model
from worthit.replay.opening import Place, folder_of, open_for_jobs
from worthit.replay.plan import Plan, named
from worthit.replay.release import release
from worthit.report import units
from worthit.report.card import Card, model_card
from worthit.scores.costs import Costs
from worthit.store.overwriting import check_folder, writing_folder
from worthit.store.store import Store
from worthit.study.errors import InputError, suggestion
from worthit.tasks.history import History
from worthit.updating.acting import extended, findings_of, option_named, recommended, task_named
from worthit.updating.shipping import Shipping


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
        if history is None:
            card = _checkpoint(plan, store, str(model), draft)
        else:
            policy = option_named(plan, history, option or recommended(findings, history))
            card = _classifier(plan, store, history, policy, device, draft)
        (draft / "README.md").write_text(model_card(card, findings), encoding="utf-8")
        for path in (draft, *draft.rglob("*")):
            path.chmod(mode if path.is_dir() else mode & 0o666)
    span = f" of {units.span(card.periods)}" if card.periods else ""
    rows = f" ({units.count(card.rows, 'training row')}{span})" if card.rows else ""
    return card.title + rows


def _checkpoint(plan: Plan, store: Store, name: str, draft: Path) -> Card:
    model = named(plan.models, name, "--model")
    if model.round is None:
        rounds = [m.name for m in plan.models.values() if m.round]
        hint = suggestion(name, rounds) if rounds else "The study has no [[chains]]."
        raise InputError(f"--model: {name!r} is not a checkpoint that this study trains. {hint}")
    shutil.copytree(folder_of(model, store), draft, dirs_exist_ok=True)
    return _card(f"the checkpoint {name}", model, (), plan, store)


def _classifier(
    plan: Plan, store: Store, task: History, option: Policy, device: str, draft: Path
) -> Card:
    (plan, replay), seed = extended(plan, task), plan.study.seeds[0]
    version, update = release(replay, option, seed)
    shipped = Shipping(plan, store, version, device, draft).write()
    if shipped is None:
        others = [str(p) for p in plan.choices[task.name].policies if p.model and p != option]
        raise InputError(
            f"{option} means the model that is in production, of which worthit has only the "
            "logged predictions. Leave it in service: there is nothing to export."
            + (f" For another, name an option, as in --option {others[0]}." if others else "")
        )
    learnt = [each.period for each in update.labels if each.period and shipped.rows]
    until = max((p for p in learnt if p not in task.thin_labelled), default=None)
    about = {"trained_until": until and str(until), "option": str(option)}
    shipped.manifest.model_copy(update={"text": _text_columns(plan, task), **about}).write(draft)
    learner = shipped.manifest.learner
    what = "the training rows" if learner == "estimator" else "the classifier"
    title = f"{what} of {task.name} under the option {option}"
    return replace(
        _card(title, version.model, shipped.jobs, plan, store),
        task=task.name,
        option=str(option),
        learner=learner,
        labels=list(dict.fromkeys(shipped.manifest.labels)),
        rows=shipped.rows,
        periods=[str(each.period) for each in update.labels if each.period and shipped.rows],
        seed=None if version.exact else seed,
    )


def _text_columns(plan: Plan, task: History) -> list[str]:
    if task.source is not None:
        return text_columns(task.source.named()) or [task.columns["text"]]
    named = next((entry.text for entry in plan.study.tasks if entry.name == task.name), None)
    return [named] if isinstance(named, str) else list(named or ())


def _card(title: str, model: Model, jobs: tuple[str, ...], plan: Plan, store: Store) -> Card:
    costs = Costs(plan, store, [])
    records = map(store.result, [*jobs, *(m.round for m in model.ancestry() if m.round)])
    made = {record.attempt for record in records if record}
    return Card(
        title,
        model.name,
        costs.adaptation(model.ancestry()) + carbon.total(map(costs.job, jobs)),
        sorted({attempt.hardware for attempt in costs.attempts if attempt.name in made}),
    )
