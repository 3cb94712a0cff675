"""What the advice rests on: the model in service, and plain fits scored on later periods.

For a quick learner, a period adds four fits and a bounded number of predictions, so the jobs grow
linearly.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from worthit.policies.parse import parse
from worthit.policies.policy import KEEP, Policy
from worthit.policies.term import Labels, Update
from worthit.replay.choices import check_names
from worthit.replay.lineage import Catalogue, Model
from worthit.replay.study import Study, asked_for
from worthit.replay.versions import Replay, Served, Version
from worthit.study.errors import InputError
from worthit.study.periods import Period
from worthit.tasks import splits
from worthit.tasks.history import FEWEST_LABELS, History
from worthit.tasks.logged import answered_by
from worthit.tasks.parts import Part
from worthit.tasks.spans import in_unit

FEWEST_PERIODS = 4
MOST_REPEATS = 2  # further seeds for a fine-tuned model's two deciding fits
_MOST_PERIODS = 48  # that are scored, the latest ones
_MOST_TUNED = 12  # the same for a model that is fine-tuned
_OLDEST = 64  # periods between a fit and a period that it is scored on


@dataclass(frozen=True)
class Trial:
    """A plain fit's predictions on all the rows of a later period."""

    labels: dict[Period, int]  # that the fit read
    whole: bool  # those are all that were known at the end of `made`
    made: Period
    tested: Period
    served: Served


@dataclass(frozen=True)
class Halves:
    """Fits that read half of a period, to be scored on the other half.

    Where labels are late, they are made once most of the period's have come, or else today.
    """

    held: NDArray[np.bool_]  # the other half, among the period's scorable rows
    labels: int  # in the first half
    added: Served  # also read all earlier labels
    alone: Served | None


@dataclass(frozen=True)
class Trials:
    """All that is run to learn how one model's score follows from its labels."""

    trials: list[Trial] = field(default_factory=list)
    halves: dict[Period, Halves] = field(default_factory=dict)
    # By period: the model in service, or a model that is never trained.
    standing: dict[Period, Served] = field(default_factory=dict)
    # With further seeds: the newest fit, and the model in service.
    repeats: list["Trials"] = field(default_factory=list)

    @property
    def service(self) -> list[tuple[Period, Served]]:
        """The predictions of the classifiers that might have served, each with its period."""
        return [*((t.tested, t.served) for t in self.trials if t.whole), *self.standing.items()]

    @property
    def everything(self) -> list[tuple[Period, Served]]:
        halves = [(p, s) for p, each in self.halves.items() for s in (each.added, each.alone) if s]
        repeats = [pair for each in self.repeats for pair in each.everything]
        own = [(trial.tested, trial.served) for trial in self.trials]
        return [*own, *self.standing.items(), *halves, *repeats]


def trials_of(
    replay: Replay, model: Model, last_trained: Period | None, seed: int, repeat: bool = False
) -> Trials:
    """Add a model's jobs. `last_trained` is given for the model that is in service.

    A fine-tuned model gets about eight fits in all. A `repeat` has only those that decide whether
    to retrain now: the newest, and the one in service.
    """
    history, found = replay.history, Trials()
    periods = history.measured
    tests = periods[1:][-(_MOST_TUNED if model.traits.tuned else _MOST_PERIODS) :]

    def serve(version: Version, period: Period) -> Served:
        return replay.serve(version, history.scorable[period], f"test of {period}")

    def all_until(made: Period) -> Update:
        return KEEP.routine(model.name, None).update(history.before(made + 1), seed)

    def add(update: Update, whole: bool, made: Period, later: list[Period]) -> None:
        if later and _can_train(update, 0 if whole else FEWEST_LABELS):
            version = replay.train(update, f" from {'all' if whole else 'some'} labels to {made}")
            counts = _counts(update)
            found.trials.extend(Trial(counts, whole, made, p, serve(version, p)) for p in later)

    if not model.traits.trainable:
        version = replay.on_old_labels(model, seed)
        fair = [p for p in tests if history.is_later(p) or not model.traits.ready_made]
        rows = answered_by(history, model.name, {p: history.scorable[p] for p in fair})
        return Trials(standing={p: replay.serve(version, rows[p], f"test of {p}") for p in rows})
    for at, made in enumerate(periods[:-1]):
        update, following = all_until(made), periods[at + 1]
        later = [(age, p) for age, p in enumerate(periods[at + 1 :], 1) if p >= tests[0]]
        latest = following == periods[-1]
        if repeat:
            add(update, True, made, [following] * latest)
            continue
        if not model.traits.tuned:
            add(update, True, made, [p for age, p in later if _is_scored(at, age)])
        elif latest or (at % 4 == 0 and made >= tests[0] - 1) or made == history.train_until:
            add(update, True, made, [p for _, p in later])
        if latest or (following >= tests[0] and not model.traits.tuned):
            # At an equal age, a quarter of the labels tells their number from their age.
            add(_a_quarter(update), False, made, [following])
            when = Period(following.unit, history.scorable[following].settled)
            when = min(when, history.now) if history.late else following
            half, held = _halved(history.scorable[following], when)
            earlier = [e for e in all_until(when).labels if e.period and e.period < following]
            earlier = earlier if history.late else list(update.labels)
            added = replace(update, labels=(*earlier, Labels(following, half, fresh=True)))
            alone = replace(update, labels=added.labels[-1:])
            if at + 2 >= FEWEST_PERIODS and half and held.any() and _can_train(update, 0):
                first, second = (
                    serve(replay.train(each, f" from half of {following}{how}"), following)
                    if _can_train(each, FEWEST_LABELS * (each is alone))
                    else None
                    for each, how in ((added, ""), (alone, " alone"))
                )
                assert first is not None
                found.halves[following] = Halves(held, len(half), first, second)
    if last_trained is not None and (later_tests := [p for p in tests if p > last_trained]):
        update = all_until(max(last_trained, periods[0]))
        if _can_train(update, 0):
            version = replay.train(update, f" from all labels to {max(last_trained, periods[0])}")
            found.standing.update({period: serve(version, period) for period in later_tests})
    return found


def _is_scored(at: int, age: int) -> bool:
    """Choose the four newest fits, the first, and two more for each doubling of the age."""
    step = 1 << max(0, (age - 1).bit_length() - 2)
    return at == 0 or (age <= _OLDEST and at % step == 0)


def _counts(update: Update) -> dict[Period, int]:
    sizes = (
        (each.period, len(each.rows or ()) + len(each.validation or ())) for each in update.labels
    )
    return {period: size for period, size in sizes if period and size}


def _can_train(update: Update, fewest: int) -> bool:
    classes = {label for each in update.labels if each.rows for label in set(each.rows.labels)}
    return len(classes) > 1 and sum(_counts(update).values()) >= fewest


def _a_quarter(update: Update) -> Update:
    def some(part: Part | None) -> Part | None:
        return splits.draw(part, -(-len(part) // 4), update.seed) if part else None

    labels = (replace(e, rows=some(e.rows), validation=some(e.validation)) for e in update.labels)
    return replace(update, labels=tuple(labels))


def _halved(rows: Part, when: Period) -> tuple[Part | None, NDArray[np.bool_]]:
    """Return the labels of half of the rows that are known by then, and a mask of the rest.

    A new text's copies stay together. A text that recurs will recur again, so its copies do not.
    """
    by_unit = splits.position(rows.column("unit"), seed=2**32 + 3) < 0.5
    first = np.where(rows.column("repeat"), np.arange(len(rows)) % 2 == 0, by_unit)
    return rows.where(first).known_before(when.index + 1) or None, ~first


@dataclass(frozen=True)
class InService:
    """The model that is in service today, as a study's `[advice]` table describes it."""

    model: Model
    trained_with: Policy
    last_trained: Period
    assumed: bool


def in_service(study: Study, history: History, catalogue: Catalogue) -> InService:
    """Read the `[advice]` table for one task. Raises InputError where it does not fit the data."""
    entry, policy = study.advice, asked_for(study)[1] or KEEP
    assert entry is not None
    if entry.trained_with is not None:
        try:
            policy = parse(entry.trained_with, [*catalogue.models, *catalogue.lineages])
            check_names([policy], catalogue)
        except InputError as error:
            raise InputError(
                f"advice.trained_with: {error} Remove the key, or give --last-trained a period."
            ) from None
    periods = [period for period in (*history.labelled, *history.unlabelled) if period]
    last = history.now if history.late else max(history.measured or periods)
    if entry.last_trained is not None:
        last = in_unit(entry.last_trained, study.period, "last_trained", last=True)
        if entry.last_trained.first(study.period) > max(periods):
            raise InputError(
                f"last_trained = {entry.last_trained} is after the data, which ends in "
                f"{max(periods)}. Give --last-trained the last period whose labels your model "
                "learnt from, or add the newer rows."
            )
    model = catalogue.models[policy.model] if policy.model else catalogue.baseline
    if not any(each.entry.runs and each.traits.trainable for each in catalogue.models.values()):
        raise InputError(
            '[advice] needs a model that can be retrained. Add one with name = "linear" and '
            'learner = "linear".'
        )
    return InService(
        model, policy, min(last, max(periods)), entry.assumed or not entry.last_trained
    )
