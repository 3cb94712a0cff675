"""A study to its design: models, tasks, the whole job graph, and what serves each test."""

from dataclasses import dataclass, field

from worthit.jobs.chains import build_chain
from worthit.jobs.choices import Choice, asked_for, check_options, dated_choice
from worthit.jobs.classifiers import Classifier, Classifiers, Served
from worthit.jobs.graph import Graph, check_size
from worthit.jobs.kinds import Perplexity, Predict
from worthit.jobs.lineage import Line, Member, members_of, ready_lines
from worthit.jobs.sources import resolve
from worthit.store.store import Store
from worthit.study import entries
from worthit.study.errors import InputError, suggestion
from worthit.study.options import KEEP, Option
from worthit.study.periods import Period
from worthit.study.study import Study
from worthit.tasks import splits
from worthit.tasks.checks import check_task
from worthit.tasks.corpus import load_corpus
from worthit.tasks.imported import Imported, read_scores
from worthit.tasks.load import TaskData, When, load_tasks
from worthit.tasks.parts import Part


@dataclass
class Design:
    study: Study
    tasks: list[TaskData]
    imported: list[Imported]
    members: dict[str, Member]
    lines: dict[str, Line]
    graph: Graph
    warnings: list[str]
    choices: dict[str, Choice] = field(default_factory=dict)  # by dated task
    # (task, model or option) -> seed -> period
    served: dict[tuple[str, str], dict[int, dict[When, Served]]] = field(default_factory=dict)
    validated: dict[tuple[str, str], dict[int, list[Predict]]] = field(default_factory=dict)
    perplexities: dict[tuple[str, Period], Perplexity] = field(default_factory=dict)

    @property
    def baseline(self) -> Member:
        return self.members[self.study.baseline or next(iter(self.members))]

    @property
    def static(self) -> list[Member]:
        """The models outside every line."""
        in_lines = {member for line in self.lines.values() for member in line.members}
        return [m for m in self.members.values() if m not in in_lines and m.parent is None]

    def member(self, name: str, place: str) -> Member:
        if name not in self.members:
            hint = suggestion(name, self.members)
            raise InputError(f"{place}: {name!r} is no model or checkpoint of the study. {hint}")
        return self.members[name]

    @property
    def undated_tasks(self) -> set[str]:
        """The tasks and subtasks that the one decision without dates is about."""
        trained = {task.name for task in self.tasks if task.in_average and not task.train_until}
        return trained | {score.task for score in self.imported} - self.choices.keys()

    @property
    def unscored(self) -> list[str]:
        """The models that no run can give a score on all of those."""
        trained = {task.name for task in self.tasks}
        imported = {(score.model, score.task) for score in self.imported}
        return [
            name
            for name, member in self.members.items()
            if not all(
                (name, task) in imported or (member.checkpoint and task in trained)
                for task in self.undated_tasks
            )
        ]

    @property
    def undated_options(self) -> list[Option]:
        """Without dates only the model can change."""
        if not self.undated_tasks or self.baseline.name in self.unscored:
            return []
        left_out = {self.baseline.name, *self.unscored}
        switches = [Option("switch", name) for name in self.members if name not in left_out]
        if any(option.kind == "switch" for option in self.study.decision.options or ()):
            switches = [option for option in switches if option in asked_for(self.study.decision)]
        return [KEEP, *switches]

    def classifiers(self, task: TaskData) -> Classifiers:
        return Classifiers(
            task, self.study.finetune, self.baseline, self.members, self.lines, self.graph
        )

    def next_classifier(self, task: TaskData, option: Option) -> Classifier:
        """What `option` would serve the period after the last with, for the first seed."""
        periods = [p for p in (*task.train, *task.test, *task.pool, task.train_until) if p]
        when = max(periods) + 1 if periods else None
        return self.classifiers(task).for_option(option, when, self.study.seeds[0])


def design_study(study: Study, store: Store, may_load: bool = True) -> Design:
    """Check a study and expand it. `may_load` allows downloading and opening unknown models."""
    tasks = load_tasks(study)
    warnings = [warning for task in tasks for warning in check_task(task)]
    imported = read_scores(study.scores) if study.scores else []
    models = [*study.models, *_unlisted_models(study, imported, tasks, warnings)]
    corpora = [load_corpus(c.corpus, study.period, store.cache("corpora")) for c in study.chains]
    sourced = [model for model in models if model.source is not None]
    check_size(len(sourced) * len(study.seeds) * sum(1 + len(task.test) for task in tasks))

    origins = {model.name: resolve(model, study.folder, store, may_load) for model in sourced}
    members = members_of(models, origins)
    lines, notes = ready_lines(list(members.values()))
    design = Design(
        study, tasks, imported, members, {line.name: line for line in lines}, Graph(), warnings
    )
    warnings += notes

    samples: dict[Member, dict[Period, Part]] = {}
    for chain, corpus in zip(study.chains, corpora, strict=True):
        rounds = build_chain(chain, members[chain.base], corpus, tasks, study, design.graph)
        warnings += rounds.warnings
        for line in rounds.lines:
            _add_line(design, line)
            for member in (members[chain.base], *line.members):
                samples.setdefault(member, rounds.samples)

    _check_references(design)
    _add_classifiers(design)
    _add_perplexities(design, samples)
    if design.unscored:
        warnings.append(
            f"These lack a score on some task, and so have no average and no verdict: "
            f"{', '.join(design.unscored)}."
        )
    return design


def _unlisted_models(
    study: Study, imported: list[Imported], tasks: list[TaskData], warnings: list[str]
) -> list[entries.Model]:
    listed = {model.name: model for model in study.models}
    trained = {name for task in tasks for name in (task.name, task.parent)}
    for score in imported:
        if score.task in trained and score.model in listed and listed[score.model].source:
            raise InputError(
                f"{study.scores} has a score of {score.model!r} on {score.task!r}, which the study "
                "also trains. Remove that row, or give one of the two models another name."
            )
    scored = dict.fromkeys(score.model for score in imported)
    for model in study.models:
        if model.source is None and model.name not in scored and model.cost is None:
            raise InputError(
                f"model {model.name!r} has no `source`, and no row in {study.scores}. "
                + suggestion(model.name, scored)
            )
    unlisted = [name for name in scored if name not in listed]
    if unlisted and listed:
        warnings.append(f"The imported scores name models with no entry: {', '.join(unlisted)}.")
    return [entries.Model(name=name) for name in unlisted]


def _add_line(design: Design, line: Line) -> None:
    taken = [m.name for m in line.members if design.members.setdefault(m.name, m) is not m]
    if design.lines.setdefault(line.name, line) is not line:
        taken.append(line.name)
    if taken:
        raise InputError(f"chain {line.name!r}: the name {taken[0]!r} is taken. Rename the chain.")


def _check_references(design: Design) -> None:
    study = design.study
    if study.baseline is not None:
        design.member(study.baseline, "baseline")
    for pair in study.comparisons:
        for name in pair:
            design.member(name, "comparisons")
    check_options(study.decision, design.members, design.lines)
    dated = [task for task in design.tasks if task.train_until]
    if dated and design.baseline.checkpoint is None:
        raise InputError(
            f"baseline: {design.baseline.name!r} has no `source`, so it cannot serve the dated "
            f"task {dated[0].name!r}. Name another baseline."
        )
    needs_dates = [o for o in asked_for(study.decision) if o.kind not in ("keep", "switch")]
    if needs_dates and not dated:
        if study.decision.current in needs_dates:
            raise InputError(f"decision.current: {study.decision.current} needs a dated task.")
        names = ", ".join(map(str, needs_dates))
        design.warnings.append(f"No task is dated, so these options are left out: {names}.")
    unknown = [m.name for m in design.members.values() if m.checkpoint and m.until is None]
    if dated and unknown:
        design.warnings.append(
            f"`until` is unknown for {', '.join(unknown)}. A model pretrained on text from "
            "the tested periods has seen their future, and leaves less for an update to gain."
        )


def _add_classifiers(design: Design) -> None:
    """Seed by seed, so that a run that is cut short already gives a rough answer."""
    study = design.study
    runnable = [member for member in design.members.values() if member.checkpoint]
    check_size(len(runnable) * len(study.seeds) * sum(1 + len(t.test) for t in design.tasks))
    for task in design.tasks:
        if task.train_until is not None:
            design.choices[task.name] = dated_choice(
                task, study.decision, design.baseline, design.members, design.lines
            )
            design.warnings += design.choices[task.name].warnings
    # Only the choice of the best static model needs scores on validation.
    rivals = design.static if design.lines and len(design.static) > 1 else []
    builders = [(task, design.classifiers(task)) for task in design.tasks]
    for seed in study.seeds:
        for task, build in builders:
            for member in runnable:
                classifier = build.on_old_labels(member, seed)
                design.served.setdefault((task.name, member.name), {})[seed] = {
                    when: build.serve(classifier, when) for when in task.test
                }
                if member in rivals and task.in_average:
                    design.validated.setdefault((task.name, member.name), {})[seed] = [
                        build.predict(classifier, part, "validation")
                        for part in task.old(task.validation)
                    ]
            if (choice := design.choices.get(task.name)) is None:
                continue
            for option in [*choice.options, *choice.references]:
                design.served.setdefault((task.name, str(option)), {})[seed] = {
                    when: build.serve(build.for_option(option, when, seed), when)
                    for when in choice.served
                    if option.kind != "switch"
                    or design.members[str(option.subject)].can_serve(when)
                }


def _add_perplexities(design: Design, samples: dict[Member, dict[Period, Part]]) -> None:
    """Models outside a chain share the first chain's texts, or the first dated task's."""
    size = design.study.perplexity.texts_per_period
    shared = next(iter(samples.values()), None)
    if shared is None:
        tests = next((task.test for task in design.tasks if task.train_until), {})
        shared = {
            p: splits.draw(part.texts, size, seed=0) for p, part in tests.items() if p and size
        }
    tokenizers = set()
    for member in design.members.values():
        if member.checkpoint is None or member.origin is None or not member.origin.masked_lm:
            continue
        for period, part in samples.get(member, shared).items():
            job = Perplexity(
                member.checkpoint, design.graph.texts(part), design.study.adapt.max_length
            )
            design.graph.add(job, f"perplexity of {member.name} on {period}")
            design.perplexities[member.name, period] = job
            tokenizers.add(member.origin.tokenizer)
    measured = {(period, job.texts) for (_, period), job in design.perplexities.items()}
    if len(measured) > len({period for period, _ in measured}):
        design.warnings.append(
            "The chains have different corpora. Each one's perplexity is of its own texts, and a "
            "base's of its first chain's, so only those compare."
        )
    if len(tokenizers - {None}) > 1:
        design.warnings.append(
            "The models have different tokenizers. Perplexities compare only under one tokenizer."
        )
