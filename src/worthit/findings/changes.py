"""What has changed since a study last ran: why jobs run again, and why the advice differs."""

from contextlib import suppress
from typing import Any

from worthit.replay.plan import Plan
from worthit.runner.schedule import lacking
from worthit.scores.results import Change, Decision, Findings
from worthit.store.files import key_of
from worthit.store.store import Store
from worthit.study.periods import Period
from worthit.study.words import listing
from worthit.tasks.history import History
from worthit.tasks.parts import Part

_MOST_CAUSES = 4
# These keys say where the files are, or only the verdict or the report reads them.
_PLACES = {"file", "train", "validation", "test", "path", "folder", "source", "estimator"}
_NOT_IN_JOBS = _PLACES | {"metric", "cost", "end"}


class Changes:
    """Compares a study with the store's note of its last run, which may have been lost."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store
        self._subject = "last run", plan.study.name, [task.name for task in plan.tasks]
        self._before = store.recall(*self._subject)
        study = plan.study
        self._now: dict[str, Any] = {
            "periods": {task.name: _period_sizes(task) for task in plan.tasks},
            "settings": _settings(plan),
            "prices": [
                study.prices.model_dump(exclude=None if plan.by_loss else {"errors", "review"}),
                study.decision.predictions_per_period,
            ],
            "rules": study.decision.model_dump(mode="json", exclude={"predictions_per_period"}),
            "seeds": list(study.seeds),
            "service": study.advice and repr(study.advice),
        }

    def reruns(self) -> list[str]:
        """Say why finished jobs no longer apply. Call it before the jobs run."""
        if self._before is None:
            return []
        graph = self._plan.graph
        to_do = set(lacking(graph, self._store))
        lost = len(set(self._before["jobs"]) - graph.jobs.keys())
        if not (lost and to_do):
            return []
        if settings := self._changed_settings():
            return [
                f"{listing(settings, _MOST_CAUSES)}, so {lost:,} finished job(s) no longer apply."
            ]
        lines = []
        for task in self._plan.tasks:
            for period, how in self._changed_rows(task.name).items():
                if jobs := len(self._dependent_jobs(task, period) & to_do):
                    lines.append(f"Task {task.name!r}: {how}; {jobs:,} job(s) depend on it.")
        return (
            lines
            if len(lines) <= _MOST_CAUSES
            else [*lines[:_MOST_CAUSES], f"And {len(lines) - _MOST_CAUSES} more period(s) changed."]
        )

    def noted(self, findings: Findings) -> Findings:
        """Mark each change of advice in the findings, and store them as the last run."""
        advice = {
            d.task: (d.advice.option or "keep") if d.advice else d.recommended
            for d in findings.decisions
            if (d.advice if findings.advises(d) else d.reason != "missing")
        }
        earlier = self._before["advice"] if self._before else {}
        decisions = [
            d.model_copy(update={"changed": Change(was=earlier[d.task], why=self._causes(d))})
            if d.task in advice and earlier.get(d.task, advice[d.task]) != advice[d.task]
            else d
            for d in findings.decisions
        ]
        # An unfinished run is no point to compare with, and a read-only store can still report.
        if self._plan.tasks and not findings.missing:
            with suppress(OSError):
                note = {**self._now, "advice": advice, "jobs": list(self._plan.graph.jobs)}
                self._store.remember(note, *self._subject)
        return findings.model_copy(update={"decisions": decisions})

    def _causes(self, decision: Decision) -> str:
        """Say what differs from the last run, and so may have changed the advice."""
        assert self._before is not None
        now, before = (note["periods"].get(decision.task, {}) for note in (self._now, self._before))
        new = [period for period, (labels, _, _) in now.items() if labels and period not in before]
        causes = self._changed_settings() or list(self._changed_rows(decision.task).values())
        if new and self._now["settings"]["period"] == self._before["settings"]["period"]:
            causes.insert(0, f"{listing(new, _MOST_CAUSES)} {'is' if len(new) == 1 else 'are'} new")
        named = {
            "prices": "the prices or the volume",
            "rules": "the options or their rules",
            "seeds": "the seeds",
            "service": "the model in service or the horizon",
        }
        causes += [
            f"{what} changed"
            for key, what in named.items()
            if self._now[key] != self._before.get(key)
        ]
        return listing(causes, _MOST_CAUSES) or "the metric, the grid or the data changed"

    def _changed_settings(self) -> list[str]:
        assert self._before is not None
        now, before = self._now["settings"], self._before["settings"]
        return [
            f"{name} changed"
            + (
                f" from {before[name]} to {now[name]}"
                if _are_short(before[name], now[name])
                else ""
            )
            for name in now
            if before.get(name, now[name]) != now[name]
        ]

    def _changed_rows(self, task: str) -> dict[str, str]:
        """Say for each period of the last run how its rows have changed, if they have."""
        assert self._before is not None
        found = {}
        for period, (labels, pool, digest) in self._before["periods"].get(task, {}).items():
            now = self._now["periods"].get(task, {}).get(period, (0, 0, None))
            name = "its data" if period == "None" else period
            if change := now[0] - labels or now[1] - pool:
                noun = "label" if now[0] != labels else "unlabelled row"
                verb = "gained" if change > 0 else "lost"
                found[period] = f"{name} {verb} {abs(change):,} {noun}{'s' * (abs(change) > 1)}"
            elif now[2] != digest:
                found[period] = f"texts or labels of {name} were changed"
        return found

    def _dependent_jobs(self, task: History, period: str) -> set[str]:
        """Return the jobs that read a period's rows, and those that build on them."""
        parts = _parts_by_period(task).get(period, [])
        digests = {each.digest for part in parts for each in (part.texts, part.whole) if each}
        found: set[str] = set()
        for key, job in self._plan.graph.jobs.items():  # parents come first
            read = {(texts.whole or texts).digest for texts in job.needs.texts}
            if read & digests or found.intersection(job.parents):
                found.add(key)
        return found


def _parts_by_period(task: History) -> dict[str, list[Part]]:
    found: dict[Period | None, list[Part]] = {}
    for side in (task.train, task.validation, task.test, task.pool):
        for period, part in side.items():
            found.setdefault(period, []).append(part)
    return {str(period): found[period] for period in sorted(found, key=str)}


def _period_sizes(task: History) -> dict[str, list[Any]]:
    """Return each period's number of labels, the size of its pool, and a digest of its rows."""
    return {
        period: [
            *(sum(len(part) for part in parts if part.labelled == kind) for kind in (True, False)),
            key_of([part.digest for part in parts]),
        ]
        for period, parts in _parts_by_period(task).items()
    }


def _settings(plan: Plan) -> dict[str, str]:
    """Return the settings that jobs depend on, under the names that a message gives them."""
    study = plan.study
    tables: dict[str, Any] = {"[finetune] ": study.finetune, "[adapt] ": study.adapt}
    tables |= {f"the task {task.name or task.preset}'s ": task for task in study.tasks}
    tables |= {f"the model {model.name}'s ": model for model in study.models}
    found: dict[str, str] = {"period": study.period, "score_on": study.decision.score_on}
    for place, table in tables.items():
        found |= {place + key: str(value) for key, value in table if key not in _NOT_IN_JOBS}
    for chain in study.chains:
        found[f"the chain {chain.name}"] = key_of(
            repr([chain.start, chain.texts_per_period, chain.base])
        )
    for task in plan.tasks[:1]:
        for model in (m for m in plan.models.values() if m.entry.runs and not m.round):
            revision = model.checkpoint and model.checkpoint.revision
            code = plan.learners[task.name].of(model).code()
            found[f"the model {model.name}"] = key_of([revision, code])
    return found


def _are_short(*values: str) -> bool:
    return all(len(value) < 30 for value in values)
