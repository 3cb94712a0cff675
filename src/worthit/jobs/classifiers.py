"""Which classifier serves a period under each option, using only what existed before it."""

from dataclasses import dataclass

from worthit.jobs.graph import Graph
from worthit.jobs.kinds import Finetune, Predict
from worthit.jobs.lineage import Line, Member
from worthit.study.options import Fresh, Option
from worthit.study.periods import Period
from worthit.study.recipe import Recipe
from worthit.tasks import splits
from worthit.tasks.load import TaskData, When
from worthit.tasks.parts import Part


@dataclass(frozen=True)
class Classifier:
    member: Member
    job: Finetune
    title: str
    fresh_labels: int = 0
    priors_from: Predict | None = None  # predictions on the pool that recalibrate it


@dataclass(frozen=True)
class Served:
    """A classifier's predictions on one test part."""

    classifier: Classifier
    test: Predict


def recipe_for(study_recipe: Recipe, task: TaskData, member: Member) -> Recipe:
    return study_recipe.overridden_by(*task.recipes, member.entry.finetune)


class Classifiers:
    """Adds one task's fine-tuning and prediction jobs to a graph."""

    def __init__(
        self,
        task: TaskData,
        recipe: Recipe,
        baseline: Member,
        members: dict[str, Member],
        lines: dict[str, Line],
        graph: Graph,
    ) -> None:
        self._task, self._recipe, self._graph = task, recipe, graph
        self._baseline, self._members, self._lines = baseline, members, lines
        self._draws: dict[tuple[When, Fresh, int], tuple[Part, Part]] = {}

    def on_old_labels(self, member: Member, seed: int) -> Classifier:
        return self._finetune(member, seed, "")

    def serve(self, classifier: Classifier, when: When) -> Served:
        where = "test" if when is None else f"test of {when}"
        return Served(classifier, self.predict(classifier, self._task.test[when], where))

    def predict(self, classifier: Classifier, part: Part, where: str) -> Predict:
        job = classifier.job
        texts = self._graph.texts(part.texts)
        return self._graph.add(
            Predict(job.model, job.key, texts, job.recipe.max_length),
            f"predict {where} with {classifier.title}",
        )

    def for_option(self, option: Option, when: When, seed: int) -> Classifier:
        member = self._member(option, when)
        if when is None:
            return self.on_old_labels(member, seed)
        if option.fresh is not None:
            drawn = [self._draw(p, option.fresh, seed) for p in self._since(self._task.train, when)]
            title = f" with {option.fresh} fresh labels a period before {when}" if drawn else ""
            return self._finetune(member, seed, title, fresh=drawn)
        plain = self.on_old_labels(member, seed)
        pooled = self._since(self._task.pool, when)
        if option.kind == "recalibrate" and pooled:
            pool = self.predict(plain, self._task.pool[pooled[-1]], f"pool of {pooled[-1]}")
            return Classifier(member, plain.job, plain.title, priors_from=pool)
        if option.kind == "self-label" and pooled:
            pools = tuple(self.predict(plain, self._task.pool[p], f"pool of {p}") for p in pooled)
            return self._finetune(member, seed, f" self-labelled before {when}", pools=pools)
        return plain

    def _since(self, parts: dict[When, Part], when: Period) -> list[When]:
        return [p for p in parts if p is not None and self._task.is_later(p) and p < when]

    def _member(self, option: Option, when: When) -> Member:
        if option.subject is None:
            return self._baseline
        if option.kind == "switch":
            return self._members[option.subject]
        assert when is not None and self._task.train_until is not None
        newest = self._task.train_until if option.kind == "adapt-once" else when + -1
        member = self._lines[option.subject].at(newest)
        assert member is not None, "a line that starts after train_until is no option"
        return member

    def _draw(self, when: When, fresh: Fresh, seed: int) -> tuple[Part, Part]:
        if (when, fresh, seed) not in self._draws:
            part = self._task.train[when]
            drawn = part if fresh == "all" else splits.draw(part, fresh, seed)
            self._draws[when, fresh, seed] = splits.hold_out_tenth(drawn, stratified=False)
        return self._draws[when, fresh, seed]

    def _finetune(
        self,
        member: Member,
        seed: int,
        how: str,
        fresh: list[tuple[Part, Part]] | None = None,
        pools: tuple[Predict, ...] = (),
    ) -> Classifier:
        task, fresh = self._task, fresh or []
        train = task.old(task.train) + [part for part, _ in fresh]
        validation = task.old(task.validation) + [part for _, part in fresh]
        assert member.checkpoint is not None
        job = Finetune(
            member.checkpoint,
            tuple(self._graph.texts(part) for part in train if part),
            tuple(self._graph.texts(part) for part in validation if part),
            recipe_for(self._recipe, task, member),
            seed,
            pools,
        )
        title = f"{member.name} on {task.name}{how}, seed {seed}"
        self._graph.add(job, f"fine-tune {title}")
        return Classifier(member, job, title, sum(len(a) + len(b) for a, b in fresh))
