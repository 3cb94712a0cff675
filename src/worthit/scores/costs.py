"""Stored attempts and declared costs to footprints."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import fmean

from worthit.energy import carbon
from worthit.energy.attempts import Attempt
from worthit.energy.carbon import UNKNOWN, Carbon, Grid
from worthit.learners.jobs import Fit
from worthit.replay.lineage import Model
from worthit.replay.plan import Plan, Service
from worthit.replay.versions import Served
from worthit.scores.results import Footprint, Spent
from worthit.store.store import Store
from worthit.study.periods import Period


@dataclass(frozen=True)
class Effort:
    """What following an option takes. But for `work`, this is beyond what `keep` takes."""

    carbon: Carbon = field(default_factory=Carbon)
    labels: int = 0
    updates: float = 0
    work: tuple[float | None, float] = (0, 0)  # the kg that others declared, then our own count
    updated: dict[str, float] = field(default_factory=dict)  # see `OptionRow.updated`
    # By model: the periods that it serves, and the labels that it gives.
    serves: dict[str, float] = field(default_factory=dict)
    answers: dict[str, float] = field(default_factory=dict)


class Costs:
    def __init__(self, plan: Plan, store: Store, unsaved: Iterable[Attempt]) -> None:
        self._plan, self._store = plan, store
        self.grid = Grid.of(plan.study.energy)
        self.unreadable = 0
        self._attempts: dict[str, dict[str, Attempt]] = {}
        for key in plan.graph.jobs:
            stored = store.attempts(key)
            self.unreadable += stored.count(None)
            self._attempts[key] = {found["name"]: Attempt(**found) for found in stored if found}
        for attempt in unsaved:
            self._attempts[attempt.job][attempt.name] = attempt

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for found in self._attempts.values() for attempt in found.values()]

    def _of(self, attempts: list[Attempt]) -> Carbon:
        methods = {method for attempt in attempts for method in attempt.methods.values()}
        return self.grid.metered(
            sum(attempt.total_joules for attempt in attempts),
            methods,
            sum(a.seconds for a in attempts),
        )

    def spent(self) -> Spent:
        amount = self._of(self.attempts)
        return Spent(
            kg=amount.kg or 0,
            kwh=amount.kwh or 0,
            seconds=sum(attempt.seconds for attempt in self.attempts),
            methods=sorted(amount.methods),
        )

    def job(self, key: str) -> Carbon:
        """What a result cost to make: its attempt, and the earlier ones that it went on from."""
        record, attempts = self._store.result(key), self._attempts[key]
        if record is None or record.attempt not in attempts:
            return UNKNOWN
        resumed = record.outputs.get("resumed_from")
        earlier = [a for name, a in attempts.items() if resumed and name < record.attempt]
        return self._of([attempts[record.attempt], *(a for a in earlier if a.outcome != "done")])

    def encoding(self, fit: Fit) -> Carbon:
        """Return what it took to make the stored features of one of a fit's texts."""
        known = {key: count for key, count in fit.prepared.items() if self.job(key).kg is not None}
        if not known:
            return UNKNOWN if fit.prepared else Carbon()
        return carbon.total(map(self.job, known)) * (1 / sum(known.values()))

    def adaptation(self, models: Iterable[Model]) -> Carbon:
        """The steps that made these models, each once."""
        return carbon.total(self._step(model) for model in dict.fromkeys(models))

    def _step(self, model: Model) -> Carbon:
        if model.round is not None:
            return self.job(model.round)
        if model.entry.cost is not None:
            return self.grid.declared(model.entry.cost)
        return Carbon() if model.parent is None else UNKNOWN

    def _finetuning(self, model: Model, tasks: list[str]) -> Carbon:
        """Sum a model's fine-tuning over tasks, as a mean over seeds."""
        declared = model.entry.finetune_cost
        if declared is not None and model.round is None:
            return self.grid.declared(declared)
        untested = any((task, model.name) not in self._plan.served for task in tasks)
        if untested or not model.entry.runs:
            return UNKNOWN
        if any(score.model == model.name for score in self._plan.imported):
            return UNKNOWN
        return carbon.total(
            carbon.mean(
                self.job(next(iter(served.values())).version.fit.key)
                for served in self._plan.served[task, model.name].values()
                if served
            )
            for task in tasks
        )

    def footprint(self, model: Model) -> Footprint:
        tasks = [task.name for task in self._plan.tasks if task.in_average]
        adapt, finetune = self.adaptation(model.ancestry()), self._finetuning(model, tasks)
        total = adapt + finetune
        return Footprint(
            adapt_kg=adapt.kg,
            finetune_kg=finetune.kg,
            total_kg=total.kg,
            kwh=total.kwh,
            km=total.km,
            methods=sorted(total.methods),
        )

    def following(self, task: str, service: Service, periods: list[Period]) -> Effort:
        """Return what an option takes beyond `keep`, up to the last of the judged `periods`."""
        graph, keep = self._plan.graph, self._plan.served[task, "keep"]
        amounts, updates, work, updated = [], [], [], Counter[str]()
        labels, models, labeller = 0, [], None
        for seed, every in service.items():
            span = {p: each for p, each in every.items() if p and periods and p <= periods[-1]}
            now = list(span.values())
            made = graph.ancestry(
                *(key for each in now for key in (*each.version.keys, *each.checks))
            )
            old = [each.job.key for each in keep[seed].values()]
            amounts.append(carbon.total(map(self.job, sorted(made - graph.ancestry(*old)))))
            work.append(self._work(made, now))
            seen = {each.version.keys for each in keep[seed].values()}
            new = {
                each.version.keys: p
                for p, each in reversed(span.items())
                if each.version.keys not in seen
            }
            updates.append(len(new))
            updated.update(map(str, new.values()))
            if now:
                labels = max(labels, _labels(now))
                models = [each.version.model for each in now]
                labeller = now[-1].version.labeller
        if not models:
            return Effort(UNKNOWN)
        # The rounds that the study trains are among the jobs above.
        declared = self._new_steps(models, True)
        extra = declared + carbon.mean(amounts) + self.inference(models[-1], [task]) * len(periods)
        shares = {period: updated[period] / len(service) for period in sorted(updated)}
        effort = Effort(extra, labels, fmean(updates), (declared.kg, fmean(work)), shares)
        if labeller:
            extra += self.answer(self._plan.models[labeller]) * labels
            effort = replace(effort, carbon=extra, labels=0, answers={labeller: labels})
        return replace(effort, serves=self._serves(models[-1], len(periods)))

    def _serves(self, model: Model, periods: int) -> dict[str, float]:
        """Count the periods that a model serves in the place of the baseline."""
        serves = {self._plan.baseline.root.name: -float(periods)}
        return serves | {model.root.name: serves.get(model.root.name, 0) + periods}

    def answer(self, model: Model) -> Carbon:
        """Return what one answer of a logged model costs, which only its entry can say."""
        declared = model.entry.prediction_cost
        return UNKNOWN if declared is None else self.grid.declared(declared)

    def switching(self, model: Model) -> Effort:
        """Return what a switch to a model takes on the undated tasks, over one period."""
        tasks = [t.name for t in self._plan.tasks if t.in_average and t.train_until is None]
        tuning, declared = self._finetuning(model, tasks), self._new_steps([model], True)
        extra = self._new_steps([model]) + tuning + self.inference(model, tasks)
        work = 0.0
        if not model.entry.runs or "declared" in tuning.methods:
            declared += tuning
        else:
            served = [
                self._plan.served[t, model.name][self._plan.study.seeds[0]][None] for t in tasks
            ]
            work = self._work(
                self._plan.graph.ancestry(*(s.version.fit.key for s in served)), served
            )
        if model is self._plan.baseline:
            return Effort(work=(declared.kg, work))
        return Effort(extra, 0, 1, (declared.kg, work), serves=self._serves(model, 1))

    def _work(self, made: set[str], served: list[Served]) -> float:
        """Count the work of making these classifiers and of predicting at the study's volume."""
        volume = self._plan.study.decision.predictions_per_period
        return sum(self._plan.graph.jobs[key].work().total for key in sorted(made)) + sum(
            each.job.work().total * (volume / each.job.texts.count if volume else 1)
            for each in served
        )

    def _new_steps(self, models: list[Model], only_declared: bool = False) -> Carbon:
        paid = set(self._plan.baseline.ancestry())
        steps = [m for model in models for m in model.ancestry() if m not in paid]
        return self.adaptation(m for m in steps if not (only_declared and m.round))

    def inference(self, model: Model, tasks: list[str]) -> Carbon:
        """What one period's predictions cost beyond the baseline's."""
        count, baseline = self._plan.study.decision.predictions_per_period, self._plan.baseline
        if model.traits.logged and model is not baseline:
            rows = [[*t.rows.values()][-1] for t in self._plan.tasks if t.name in tasks]
            count = sum(rows) if count is None else count
        # A checkpoint is as large as its root, and metering the two would only add noise.
        if not count or model.root is baseline.root:
            return Carbon()
        if not (tasks and model.entry.runs and baseline.entry.runs):
            return UNKNOWN
        extra = self._per_prediction(model, tasks) + self._per_prediction(baseline, tasks) * -1
        return extra * count

    def _per_prediction(self, model: Model, tasks: list[str]) -> Carbon:
        if model.entry.prediction_cost or (
            model.traits.logged and model is not self._plan.baseline
        ):
            return self.answer(model)
        services = self._plan.served  # a checkpoint outside the grid is as large as its root
        jobs = [
            served.job
            for task in tasks
            for by_period in (
                services.get((task, model.name)) or services.get((task, model.root.name), {})
            ).values()
            for served in by_period.values()
            if self.job(served.job.key).kg is not None
        ]
        for task in () if jobs else tasks:  # with no option of its own, the advice has tried it
            if trials := self._plan.trials.get(task, {}).get(model.name):
                tried = (served.job for _, served in trials.service)
                jobs += [job for job in tried if self.job(job.key).kg is not None]
        if not jobs:
            return UNKNOWN
        texts = sum(job.texts.count for job in jobs)
        amounts = [self._in_the_model(job.key) for job in jobs]
        # Features are made for a whole period, of which these texts take their share.
        for job in jobs:
            share = job.texts.count / (job.texts.whole or job.texts).count
            amounts += [self.job(key) * share for key in job.needs.results]
        return carbon.total(amounts) * (1 / texts)

    def _in_the_model(self, key: str) -> Carbon:
        """A prediction job without its files and locks, which a million texts would not repeat."""
        record = self._store.result(key)
        assert record is not None
        share = record.outputs["seconds"] / self._attempts[key][record.attempt].seconds
        return self.job(key) * min(1.0, share)


def _labels(served: Iterable[Served]) -> int:
    """Each period's fresh labels count once, however many versions read them."""
    read = [labels for each in served for labels in (each.version.labels, each.checked)]
    return sum({period: count for labels in read for period, count in labels.items()}.values())
