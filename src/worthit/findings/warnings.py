"""Warnings that only the results can give."""

from collections.abc import Iterator

import numpy as np

from worthit.learners.jobs import SELF_LABEL_PROBABILITY
from worthit.replay.plan import Plan
from worthit.scores.costs import Costs
from worthit.scores.guessing import Commonest
from worthit.scores.scoreboard import Scoreboard
from worthit.store.store import Store
from worthit.study.words import listing

_MOST_UNKNOWN, _ENOUGH_TEXTS = 0.05, 10


def cautions(plan: Plan, board: Scoreboard, costs: Costs, store: Store) -> list[str]:
    return [
        *_no_better_than_guessing(plan, board),
        *_nothing_self_labelled(plan, store),
        *_of_the_store(plan, costs, store),
        *_of_the_method(plan, board),
        *_of_the_engine(plan, store),
    ]


def _no_better_than_guessing(plan: Plan, board: Scoreboard) -> Iterator[str]:
    for task in plan.tasks:
        guess = Commonest(task, board)
        weak = {model: poor for model in plan.models if (poor := guess.unbeaten_in(model))}
        if not weak:
            continue
        periods = sorted({str(when) for poor in weak.values() for when in poor})
        some = "" if all(len(poor) == len(periods) for poor in weak.values()) else "some of "
        where = f", in {some}{listing(periods)}" if task.train_until else ""
        tuned = any(plan.models[name].traits.tuned for name in weak)
        remedy = "try more epochs or another learning_rate" if tuned else "check the columns"
        yield (
            f"Task {task.name!r}: {listing(list(weak))}: no better than always guessing the "
            f"commonest label, {guess.label!r}{where}. Unless drift explains that, the "
            f"classifier has not learnt: {remedy}."
        )


def _nothing_self_labelled(plan: Plan, store: Store) -> Iterator[str]:
    for task in plan.tasks:
        services = [service for (name, _), service in plan.served.items() if name == task.name]
        served = [each for service in services for s in service.values() for each in s.values()]
        fits = {each.version.fit.key: each.version.fit for each in served}
        added = [
            record.outputs["texts"] - sum(p.texts.count for p in fit.train if not p.labelled_by)
            for key, fit in fits.items()
            if any(p.labelled_by for p in fit.train) and (record := store.result(key))
        ]
        if added and not any(added):
            yield (
                f"Task {task.name!r}: self-label added no text, since keep is never "
                f"{SELF_LABEL_PROBABILITY:.0%} sure of a label. A classifier that is trained for "
                "longer is surer, and also suits recalibrate better."
            )


def _of_the_store(plan: Plan, costs: Costs, store: Store) -> Iterator[str]:
    titles = plan.graph.titles
    if damaged := [titles[key] for key in plan.graph.jobs if key in store.damaged]:
        yield (
            f"Files in the store were damaged, and were not used: {listing(damaged)}. "
            "A run makes them again."
        )
    if differing := [titles[attempt.job] for attempt in costs.attempts if attempt.differs]:
        yield (
            f"Lost weights were rebuilt, and differ from the first ones: {listing(differing)}. "
            "Other hardware or a GPU does that. Their results mix two trainings of one seed."
        )
    if died := [a for a in costs.attempts if a.outcome == "running" and store.result(a.job)]:
        yield (
            f"{len(died)} attempt(s) ended when their process died. The jobs were done again, "
            "and the energy of both is counted."
        )
    if costs.unreadable:
        yield f"{costs.unreadable} energy record(s) are damaged, so `spent` is too low."


def _of_the_method(plan: Plan, board: Scoreboard) -> Iterator[str]:
    study = plan.study
    systems = {system for _, system in board.predictions.served}
    by_chance = any(not a.exact for (_, name, _), a in board.answers.items() if name in systems)
    if len(study.seeds) == 1 and by_chance:
        yield "With one seed the intervals leave out the noise of seeds, and there is no verdict."
    if plan.imported:
        yield (
            "Imported scores come without predictions: their intervals cover the noise of seeds "
            "but not of test examples, and treat the tasks as independent."
        )
    if study.chains and plan.tasks:
        yield "A chain is trained once, so the intervals do not cover its own seed noise."
    unpriced = [m.name for m in plan.models.values() if m.parent and not (m.round or m.entry.cost)]
    if unpriced:
        yield f"No `cost` is declared for {listing(unpriced)}, so their footprints are unknown."
    dates = [when or task.about for task in plan.tasks for when in task.periods]
    latest = max((date.last(study.period) for date in dates if date), default=None)
    for line in plan.lineages.values() if dates or plan.imported else ():
        newest = line.models[-1].seen(study.period)
        if line.control_of is None and newest and (latest is None or latest < newest):
            yield (
                f"No task is known to be as recent as the newest checkpoint of {line.name} "
                f"({newest}), so the study cannot show what it gains on text of its own time."
            )


def _of_the_engine(plan: Plan, store: Store) -> Iterator[str]:
    cut: dict[tuple[str, str], tuple[int, int]] = {}
    unknown: dict[str, float] = {}
    names = {
        m.checkpoint.revision: m.name for m in plan.models.values() if m.checkpoint and not m.round
    }
    for key, job in plan.graph.jobs.items():
        if (record := store.result(key)) is None or job.needs.checkpoint is None:
            continue
        model = names[job.needs.checkpoint.revision]
        if record.outputs.get("texts", 0) >= _ENOUGH_TEXTS:
            unknown[model] = max(unknown.get(model, 0), record.outputs.get("unknown", 0))
        # The first classifier on some labels stands for them: the others read much the same.
        if "cut" in record.outputs:
            counts = record.outputs["cut"], record.outputs["texts"]
            cut.setdefault((model, job.needs.texts[0].digest), counts)
    for model, share in unknown.items():
        if share > _MOST_UNKNOWN:
            yield (
                f"The tokenizer of {model} reads up to {share:.0%} of the tokens as unknown, so "
                "the model misses much of the text. Choose a model that knows its language."
            )
    for model in dict.fromkeys(model for model, _ in cut):
        count, texts = np.sum([n for (name, _), n in cut.items() if name == model], axis=0)
        if count:
            yield (
                f"{count:,} of {texts:,} texts that {model} read were cut to max_length, or to "
                "the most that the model holds."
            )
