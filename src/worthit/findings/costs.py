"""Stored attempts and declared costs to footprints."""

from collections.abc import Iterable

from worthit.energy import carbon
from worthit.energy.attempts import Attempt
from worthit.energy.carbon import UNKNOWN, Carbon, Grid
from worthit.findings.results import Footprint, Spent
from worthit.jobs.classifiers import Served
from worthit.jobs.design import Design
from worthit.jobs.lineage import Member
from worthit.store.store import Store


class Costs:
    def __init__(self, design: Design, store: Store, unsaved: Iterable[Attempt]) -> None:
        self._design, self._store = design, store
        self.grid = Grid.of(design.study.energy)
        self.unreadable = 0
        self._attempts: dict[str, dict[str, Attempt]] = {}
        for key in design.graph.jobs:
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
        return self.grid.metered(sum(attempt.total_joules for attempt in attempts), methods)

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

    def adaptation(self, members: Iterable[Member]) -> Carbon:
        """The steps that made these models, each once."""
        return carbon.total(self._step(member) for member in dict.fromkeys(members))

    def _step(self, member: Member) -> Carbon:
        if member.round is not None:
            return self.job(member.round)
        if member.entry.cost is not None:
            return self.grid.declared(member.entry.cost)
        return Carbon() if member.parent is None else UNKNOWN

    def _finetuning(self, member: Member, tasks: list[str]) -> Carbon:
        """The sum over tasks of the mean over seeds."""
        declared = member.entry.finetune_cost
        if declared is not None and member.round is None:
            return self.grid.declared(declared)
        if member.checkpoint is None or any(s.model == member.name for s in self._design.imported):
            return UNKNOWN
        return carbon.total(
            carbon.mean(
                self.job(next(iter(served.values())).classifier.job.key)
                for served in self._design.served[task, member.name].values()
            )
            for task in tasks
        )

    def footprint(self, member: Member) -> Footprint:
        tasks = [task.name for task in self._design.tasks if task.in_average]
        adapt, finetune = self.adaptation(member.ancestry()), self._finetuning(member, tasks)
        total = adapt + finetune
        return Footprint(
            adapt_kg=adapt.kg,
            finetune_kg=finetune.kg,
            total_kg=total.kg,
            kwh=total.kwh,
            km=total.km,
            methods=sorted(total.methods),
        )

    def beyond_keep(self, task: str, option: str, periods: int) -> Carbon:
        """What following an option on a dated task would cost, given that `keep` exists."""
        keep, own = (self._design.served[task, name] for name in ("keep", option))
        per_seed = []
        for seed, served in own.items():
            kept = {s.classifier.job.key for s in keep[seed].values()}
            keys = {key for s in served.values() for key in _to_make(s)} - kept
            per_seed.append(carbon.total(self.job(key) for key in keys))
        members = [s.classifier.member for served in own.values() for s in served.values()]
        if not members:
            return UNKNOWN
        adaptation = self._new_steps(members)
        return adaptation + carbon.mean(per_seed) + self._inference(members[-1], [task]) * periods

    def switch(self, member: Member) -> Carbon:
        """The same for the undated tasks, over one period."""
        tasks = [t.name for t in self._design.tasks if t.in_average and t.train_until is None]
        training = self._new_steps([member]) + self._finetuning(member, tasks)
        return training + self._inference(member, tasks)

    def _new_steps(self, members: list[Member]) -> Carbon:
        paid = set(self._design.baseline.ancestry())
        return self.adaptation(m for member in members for m in member.ancestry() if m not in paid)

    def _inference(self, member: Member, tasks: list[str]) -> Carbon:
        """What one period's predictions cost beyond the baseline's."""
        count, baseline = self._design.study.decision.predictions_per_period, self._design.baseline
        # A checkpoint is as large as its root, and metering the two would only add noise.
        if not count or member.root is baseline.root:
            return Carbon()
        if not (tasks and member.checkpoint and baseline.checkpoint):
            return UNKNOWN
        extra = self._per_prediction(member, tasks) + self._per_prediction(baseline, tasks) * -1
        return extra * count

    def _per_prediction(self, member: Member, tasks: list[str]) -> Carbon:
        jobs = [
            served.test
            for task in tasks
            for by_period in self._design.served[task, member.name].values()
            for served in by_period.values()
            if self.job(served.test.key).kg is not None
        ]
        if not jobs:
            return UNKNOWN
        texts = sum(job.texts.count for job in jobs)
        return carbon.total(self._in_the_model(job.key) for job in jobs) * (1 / texts)

    def _in_the_model(self, key: str) -> Carbon:
        """A prediction job without its files and locks, which a million texts would not repeat."""
        record = self._store.result(key)
        assert record is not None
        share = record.outputs["seconds"] / self._attempts[key][record.attempt].seconds
        return self.job(key) * min(1.0, share)


def _to_make(served: Served) -> list[str]:
    classifier = served.classifier
    pools = [*classifier.job.self_labelled, *filter(None, [classifier.priors_from])]
    return [classifier.job.key, *(pool.key for pool in pools)]
