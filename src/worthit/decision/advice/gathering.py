"""Gathers the evidence for a dated task's advice from stored results."""

import math
from collections import Counter
from dataclasses import replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from worthit.decision.advice.advise import advise
from worthit.decision.advice.arrivals import Arrivals
from worthit.decision.advice.choice import Brief
from worthit.decision.advice.curve import Pair, luck_of
from worthit.decision.advice.evidence import (
    Evidence,
    Lead,
    Rival,
    Service,
    Standing,
    Track,
    Variant,
    recent_rows,
)
from worthit.decision.advice.turning import turns_on_luck
from worthit.decision.loss import Loss
from worthit.energy import carbon
from worthit.policies.policy import LAST_PERIOD_ONLY, Policy
from worthit.replay.curve import Trials
from worthit.replay.plan import Plan
from worthit.replay.versions import Served
from worthit.scores.advice import ALWAYS, LOSS, Advice
from worthit.scores.costs import Costs
from worthit.scores.gains import between
from worthit.scores.guessing import guessing
from worthit.scores.outcomes import automated
from worthit.scores.scoreboard import Scoreboard
from worthit.stats.label_sets import NONE
from worthit.tasks.history import FULL_ROWS, History, period_weights
from worthit.tasks.logged import answered_by, is_partial
from worthit.tasks.parts import Part

_BLOCKS = 20  # of rows, for the jackknife
_RECENT = 3  # periods
_CANDIDATES, _CONSTANTS = 100, 3  # of the commonest labels, those that lose least are weighed


class _Missing(Exception):
    """A job that the advice needs has not run."""


def advice_for(plan: Plan, board: Scoreboard, costs: Costs, task: str) -> Advice | None:
    """Return the advice, or None where the study asks for none or cannot have any yet."""
    if task not in plan.trials:
        return None
    gatherer = Gatherer(plan, board, costs, task)
    try:
        evidence, service = gatherer.evidence(), gatherer.service()
        if evidence.arrivals:
            as_settled = Gatherer(plan, board, costs, task, as_settled=True).evidence()
            evidence = replace(evidence, as_settled=as_settled)
    except _Missing:
        return None
    metric = board.histories[task].metric
    if gatherer.loss.by_errors:
        metric = LOSS if plan.by_loss else "accuracy"
    advice = advise(evidence, service, brief_of(plan), plan.in_service[task].assumed, metric)
    source = board.histories[task].source
    corrections = bool(source and source.corrections)
    return advice.model_copy(
        update={"corrections": corrections, "automated": gatherer.automated(advice)}
    )


def turns_on_seeds(plan: Plan, board: Scoreboard, costs: Costs, task: str) -> bool:
    """Whether the luck of fine-tuning could turn a task's advice on retraining now."""
    if not any(plan.models[name].traits.tuned for name in plan.trials[task]):
        return False
    gatherer, brief = Gatherer(plan, board, costs, task), brief_of(plan)
    try:
        return turns_on_luck(gatherer.evidence(), gatherer.service(), brief)
    except _Missing:
        return False


def brief_of(plan: Plan) -> Brief:
    study = plan.study
    assert study.advice is not None
    return Brief(plan.prices, study.decision, study.advice.horizon_in(study.period), plan.current)


def period_rows(history: History) -> int:
    """Return the rows that a recent period holds, labelled or not."""
    return recent_rows(_rows(history))


def _rows(history: History) -> dict[int, int]:
    return {period.index: count for period, count in history.rows.items()}


def _arrivals(history: History) -> Arrivals:
    """Count the labels by when they came. Those of a last period that is thin are in hand."""
    now, last = history.now.index, max(filter(None, (*history.labelled, *history.pool))).index

    def came(known: int) -> int:
        return min(known, now) if known <= last else known

    counts: Counter[tuple[int, int]] = Counter()
    for period, part in history.labelled.items():
        assert period is not None
        counts.update((period.index, came(known)) for known in part.column("known").tolist())
    settled = {p.index: came(history.scorable[p].settled) for p in history.measured}
    return Arrivals(counts, _rows(history), settled)


class Gatherer:
    """`as_settled` scores each period on only the labels that had come when it settled."""

    def __init__(
        self, plan: Plan, board: Scoreboard, costs: Costs, task: str, as_settled: bool = False
    ) -> None:
        self._as_settled = as_settled
        self._plan, self._board, self._costs, self._task = plan, board, costs, task
        self._history, self._trials = board.histories[task], plan.trials[task]
        self.loss = Loss(plan.prices)

    def service(self) -> Service:
        given = self._plan.in_service[self._task]
        # Logged answers come from whatever served at the time, which may have been retrained.
        ages = not (given.model.traits.logged and given.assumed)
        scores = self._standing(given.model.name).scores
        method = given.trained_with.method
        return Service(given.model.name, given.last_trained.index, scores, method, ages)

    def evidence(self) -> Evidence:
        history, plan = self._history, self._plan
        tracks, standing, variants = {}, self._constants(), self._variants()
        for name, trials in self._trials.items():
            traits = plan.models[name].traits
            if not traits.trainable:
                ages = (
                    history.train_until.index if traits.ready_made and history.train_until else None
                )
                standing[name] = replace(self._standing(name), last_trained=ages)
            elif trials.trials:
                tracks[name] = self._track(trials, traits.tuned)
                variants += self._forgetting(name, trials)
        if not tracks:
            raise _Missing
        parts_scored = [history.scorable[period] for period in history.measured]
        scored = {
            p.index: int(self._counted(part).sum())
            for p, part in zip(history.measured, parts_scored, strict=True)
        }
        levels = guessing(self._board, self._task, parts_scored, self.loss.by_errors).tolist()
        return Evidence(
            unit=plan.study.period,
            baseline=plan.baseline.name,
            labels={p.index: len(part) for p, part in history.labelled.items() if p},
            rows=_rows(history),
            scored=scored,
            weights=period_weights(scored),
            tracks=tracks,
            standing=standing,
            variants=[variant for variant in variants if variant.basis in tracks],
            serving={n: self._costs.inference(plan.models[n], [self._task]) for n in self._trials},
            guessing=dict(zip(scored, levels, strict=True)),
            rivals={name: self._rival(name) for name in history.rivals},
            arrivals=_arrivals(history) if history.late else None,
        )

    def _counted(self, rows: Part) -> NDArray[np.bool_]:
        if self._as_settled:
            return np.asarray(rows.column("known") <= rows.settled)
        return np.ones(len(rows), bool)

    def points(self, served: Served, rows: NDArray[np.bool_] | None = None) -> float:
        among = self._counted(served.rows) if rows is None else rows
        if (points := self.loss.points(self._board, self._task, served, among)) is None:
            raise _Missing
        return points

    def _ran(self, served: Served) -> bool:
        """Whether a fit on part of the labels was scored. A user's estimator may refuse so few."""
        return (
            self.loss.points(self._board, self._task, served, self._counted(served.rows))
            is not None
        )

    def automated(self, advice: Advice) -> float:
        """Return the share of rows that the advised model has lately answered without help."""
        if (trials := self._trials.get(advice.model)) is None:
            return 1.0
        served = {trial.tested: trial.served for trial in trials.trials if trial.whole}
        if advice.next_update is None or not served:
            served = trials.standing or served
        latest = (served[period] for period in sorted(served)[-_RECENT:])
        found = (self._board.predictions.outcome(self._task, each) for each in latest)
        return automated(filter(None, found))

    def _standing(self, model: str) -> Standing:
        """Return a model's score on each period, while it is not retrained.

        A rival that answers only some rows gets the score of a fresh model on all, plus its lead
        over that model on its own rows. Few rows are pooled with those of the periods before.
        """
        by_period = self._trials[model].standing
        if not is_partial(self._history, model):
            repeats = [each.standing for each in self._trials[model].repeats]
            return Standing(
                {p.index: self._mean(s, [r[p] for r in repeats]) for p, s in by_period.items()}
            )
        trials = next((each.trials for each in self._trials.values() if each.trials), [])
        fresh = {trial.tested: trial.served for trial in trials if trial.whole}
        scores, rows, leads, sizes = {}, {}, list[float](), list[int]()
        for period in sorted(by_period.keys() & fresh.keys()):
            ours, theirs = by_period[period], fresh[period]
            own = np.isin(theirs.rows.index, ours.rows.index)
            if (both := own & self._counted(theirs.rows)).any():
                leads.insert(0, self.points(ours, both[own]) - self.points(theirs, both))
                sizes.insert(0, int(both.sum()))
                pooled = 1 + np.searchsorted(np.cumsum(sizes), min(FULL_ROWS, len(theirs.rows)))
                scores[period.index] = self.points(theirs) + fmean(leads[:pooled], sizes[:pooled])
                rows[period.index] = sum(sizes[:pooled])
        return Standing(scores, rows=rows)

    def _rival(self, model: str) -> Rival:
        rows = answered_by(self._history, model, self._history.scorable)
        return Rival(sum(map(len, rows.values())), self._costs.answer(self._plan.models[model]))

    def _mean(self, served: Served, repeats: list[Served]) -> float:
        return fmean(self.points(each) for each in (served, *repeats))

    def _track(self, trials: Trials, tuned: bool) -> Track:
        again = [trial for each in trials.repeats for trial in each.trials]
        pairs = [
            Pair(
                {period.index: count for period, count in trial.labels.items()},
                trial.made.index,
                trial.tested.index,
                self._mean(
                    trial.served,
                    [
                        t.served
                        for t in again
                        if trial.whole and (t.made, t.tested) == (trial.made, trial.tested)
                    ],
                ),
                trial.whole,
            )
            for trial in trials.trials
            if trial.whole or self._ran(trial.served)
        ]
        newest = {trial.tested: trial for trial in trials.trials if trial.whole}
        halves = {
            period.index: (each.labels, self._lead(each.added, newest[period].served, each.held))
            for period, each in trials.halves.items()
            if self._ran(each.added)
        }
        last = newest[max(newest)]
        fit = last.served.version.fit
        per_label = self._costs.job(fit.key) * (1 / sum(last.labels.values()))
        luck = luck_of(pairs) / math.sqrt(1 + len(trials.repeats)) if tuned else 0
        return Track(pairs, halves, per_label, luck, self._costs.encoding(fit))

    def _lead(self, ours: Served, theirs: Served, rows: NDArray[np.bool_]) -> Lead:
        """Compare two classifiers on some rows, with a jackknife that keeps copies together."""
        blocks = ours.rows.column("unit") % np.uint64(_BLOCKS)
        if not (rows := rows & self._counted(ours.rows)).any():
            return Lead(0, 100)

        def gain(among: NDArray[np.bool_]) -> float:
            return self.points(ours, among) - self.points(theirs, among)

        left = [gain(rest) for b in np.unique(blocks[rows]) if (rest := rows & (blocks != b)).any()]
        return Lead(gain(rows), math.sqrt((len(left) - 1) * np.var(left)) if left else 100)

    def _forgetting(self, model: str, trials: Trials) -> list[Variant]:
        """Return what dropping all older labels gained within each period's halves."""
        leads = {
            period.index: self._lead(each.alone, each.added, each.held)
            for period, each in trials.halves.items()
            if each.alone and self._ran(each.alone) and self._ran(each.added)
        }
        return [Variant(LAST_PERIOD_ONLY, model, model, leads)] * bool(leads)

    def _variants(self) -> list[Variant]:
        plan, task, found = self._plan, self._task, []
        choices = plan.choices[task]
        for policy in choices.weighed:
            if (plain := plan.learners[task].counterpart(policy)) and choices.judged:
                ours, theirs = (
                    self._costs.following(
                        task, self._board.predictions.served[task, str(p)], choices.judged
                    )
                    for p in (policy, plain)
                )
                # The fits of a plain option are counted from the curve's, but not a chain's rounds.
                extra = ours.carbon + theirs.carbon * -1 if policy.lineage else carbon.Carbon()
                model, basis = (each.model or plan.baseline.name for each in (policy, plain))
                leads, rate = self._leads(policy, plain), ours.updates / len(choices.judged)
                extra *= 1 / max(1, ours.updates)
                variant = Variant(policy, model, basis, leads, rate, extra)
                found.append(self._with_labeller(variant) if policy.labeller else variant)
        return found

    def _with_labeller(self, variant: Variant) -> Variant:
        """Add what its labeller's labels gained, and how many it has lately given."""
        history, policy = self._history, variant.policy
        given = history.given[str(policy.labeller)]
        sizes = {p.index: len(part) for p, part in given.items() if p and p in history.rows}
        if not sizes:
            return variant
        # Until its first labels are read, the option is only the model left alone.
        leads, gains = (
            {period: lead for period, lead in each.items() if period > min(sizes)}
            for each in (variant.leads, self._leads(policy, policy.left_alone))
        )
        answers = min(recent_rows(sizes), policy.budget or math.inf) if leads else 0
        assert history.train_until is not None
        return replace(
            variant, leads=leads, gains=gains, answers=int(answers), since=history.train_until.index
        )

    def _leads(self, policy: Policy, plain: Policy) -> dict[int, Lead]:
        leads = {}
        for period in self._plan.choices[self._task].served:
            if self._as_settled:
                served = self._board.predictions.served
                seed = self._plan.study.seeds[0]
                ours, theirs = (
                    served[self._task, str(p)][seed].get(period) for p in (policy, plain)
                )
                if ours and theirs:
                    leads[period.index] = self._lead(ours, theirs, np.ones(len(ours.rows), bool))
                continue
            sides = (
                self.loss.measure(self._board, self._task, str(p), [period])
                for p in (policy, plain)
            )
            if estimate := between(*sides):
                variance = (estimate.seed_variance or 0) + (estimate.example_variance or 0)
                leads[period.index] = Lead(estimate.gain, math.sqrt(variance))
        return leads

    def _constants(self) -> dict[str, Standing]:
        """Return the constant answers, which are weighed only where errors are priced."""
        if not self.loss.by_errors:
            return {}
        board, task, history = self._board, self._task, self._history
        parts = {p.index: history.scorable[p] for p in history.measured}
        golds = {p: board.predictions.gold(task, part) for p, part in parts.items()}
        latest = np.concatenate([*golds.values()][-_RECENT:])
        common = [code for code, _ in Counter(latest.tolist()).most_common(_CANDIDATES)]
        common += [board.predictions.code(task, NONE)] if history.separator else []
        best = sorted(dict.fromkeys(common), key=lambda code: -board.constant(task, latest, code))[
            :_CONSTANTS
        ]
        golds = {p: gold[self._counted(parts[p])] for p, gold in golds.items()}
        return {
            ALWAYS + board.predictions.labels[task][code]: Standing(
                {p: board.constant(task, g, code) for p, g in golds.items()}
            )
            for code in best
        }
