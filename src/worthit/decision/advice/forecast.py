"""What each model will score in the periods to come, by its curve and its measured leads."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from worthit.decision.advice.curve import Curve, Pair, fit_curve
from worthit.decision.advice.evidence import Evidence, Service, Standing
from worthit.stats.metrics import Floats


class Forecast:
    """Scores are on one scale for all models: that of the latest periods."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        tracks, weights = evidence.tracks, evidence.weights
        quick = {name: fit_curve(t.pairs, weights) for name, t in tracks.items() if not t.luck}
        # A fine-tuned model's few fits cannot tell the age of labels from their number.
        like = next((curve for curve in quick.values() if curve.scale), None)
        self.curves = {
            name: quick.get(name) or fit_curve(track.pairs, weights, like)
            for name, track in tracks.items()
        }
        self.reference = next(iter(evidence.tracks))
        self._fits: dict[str, dict[int, list[Pair]]] = {name: {} for name in evidence.tracks}
        for name, track in evidence.tracks.items():
            for pair in sorted((p for p in track.pairs if p.whole), key=lambda p: p.made):
                self._fits[name].setdefault(pair.tested, []).append(pair)

    def curve(self, model: str) -> Curve:
        """Return a model's curve. One that is never retrained ages by the reference's."""
        return self.curves.get(model, self.curves[self.reference])

    def fresh(self, model: str) -> dict[int, float]:
        """Return each period's measured score of a model's newest fit."""
        return {period: fits[-1].points for period, fits in self._fits[model].items()}

    def measured(self, model: str, made: int, period: int) -> float | None:
        """Return the score of the fit on all labels until `made`, by the scored fits near it."""
        fits = self._fits[model].get(period, [])
        made = max(made, min(self.evidence.scored))
        if not fits or not fits[0].made <= made <= fits[-1].made:
            return None
        if exact := [fit.points for fit in fits if fit.made == made]:
            return exact[0]
        curve = self.curves[model]
        misses = [fit.points - curve.at(fit.labels, period) for fit in fits]
        miss = np.interp(made, [fit.made for fit in fits], misses)
        return float(miss + curve.at(self.evidence.in_hand(made), period))

    def scores_of(self, service: Service) -> dict[int, float]:
        """Return the scores of the model in service on the periods that it has not learnt from."""
        evidence, since = self.evidence, service.last_trained
        if standing := evidence.standing.get(service.model):
            return {p: s for p, s in standing.scores.items() if p > since or not service.ages}
        if service.scores is not None:
            return service.scores
        later = [period for period in evidence.scored if period > since]
        found = {period: self.measured(service.model, since, period) for period in later[-3:]}
        return {period: score for period, score in found.items() if score is not None}

    def retrained(self, model: str, labels: int, horizon: int, at_once: bool = False) -> Floats:
        """Return the scores after an update, as [periods until the update, period of horizon].

        `at_once` takes labels that are late to be known as soon as their rows.
        """
        evidence, curve = self.evidence, self.curves[model]
        steps = np.arange(horizon)
        in_hand = curve.effective(evidence.in_hand(evidence.now), evidence.start + 1 + steps)
        bought = labels * curve.worth(1 + steps - steps[:, None]) * (steps > 0)[:, None]
        come = self.come(horizon, at_once) @ bought
        if late := evidence.arrivals:
            ages = evidence.start + 1 + steps - np.array(list(late.rows))[:, None]
            come += late.on_their_way(np.where(at_once, np.inf, steps)) @ curve.worth(ages)
        return np.asarray(curve.points(in_hand + come) + self._heights[model])

    def come(self, horizon: int, at_once: bool = False) -> Floats:
        """Return the share of bought labels that has come, as [update, period of their rows]."""
        lags = np.subtract.outer(np.arange(float(horizon)), np.arange(horizon))
        late = None if at_once else self.evidence.arrivals
        return late.share(lags) if late else np.asarray(lags >= 0, float)

    def alone(self, service: Service, horizon: int) -> Floats:
        """Return the scores over the horizon of the model in service, if it is left alone."""
        evidence, model, since = self.evidence, service.model, service.last_trained
        if model in evidence.standing:
            standing = Standing(self.scores_of(service), since if service.ages else None)
            return self.standing(standing, horizon)
        since = min(since, evidence.now)
        ahead = self.curves[model].at(evidence.in_hand(since), self._horizon(horizon))
        if since == evidence.now:
            return ahead + self._heights[model]
        if since >= evidence.last:  # it has read some of the late labels that no scored fit has
            read = [period for period in evidence.scored if evidence.settled(period) <= since]
            excess = min(
                self._excess(model, max(read, default=0)), self._excess(model, evidence.last)
            )
            return ahead + self._levels_now[model] + excess
        # A model from before the file is measured by the file's first fit.
        labels = evidence.in_hand(max(since, min(evidence.scored)))
        scores = self.scores_of(service)
        misses = {p: s - self.curves[model].at(labels, p) for p, s in scores.items()}
        return ahead + self._levels_now[model] + self._lead(misses, model)

    def standing(self, model: Standing, horizon: int) -> Floats:
        """Return the scores over the horizon of a model that is never retrained."""
        level = self._levels_now[self.reference]
        if model.last_trained is None:
            lead = self.evidence.recent(model.leads(self._levels[self.reference]))
            return np.full(horizon, level + lead.gain)
        curve, labels = self.curves[self.reference], self.evidence.in_hand(model.last_trained)
        misses = {period: s - curve.at(labels, period) for period, s in model.scores.items()}
        level += self._lead(misses, self.reference)
        scores: Floats = curve.at(labels, self._horizon(horizon)) + np.float64(level)
        return scores

    def _horizon(self, horizon: int) -> Floats:
        return np.asarray(self.evidence.start + 1.0 + np.arange(horizon), float)

    def _lead(self, scores: Mapping[int, float | Floats], model: str) -> float:
        """Return how far these scores have lately been above the levels of a model's periods."""
        levels = self._levels[model]
        shared = scores.keys() & levels.keys()
        return self.evidence.recent({p: float(scores[p] - levels[p]) for p in shared}).gain

    @cached_property
    def _levels(self) -> dict[str, dict[int, float]]:
        """Each period's level for each model, from its newest fit."""
        return {
            name: {
                period: float(fits[-1].points - self.curves[name].at(fits[-1].labels, period))
                for period, fits in by_period.items()
            }
            for name, by_period in self._fits.items()
        }

    @cached_property
    def _levels_now(self) -> dict[str, float]:
        level = self.evidence.recent(self._levels[self.reference]).gain
        return {name: level + self._lead(own, self.reference) for name, own in self._levels.items()}

    @cached_property
    def _heights(self) -> dict[str, float]:
        """The level of each model once it has read the last period.

        No replay has seen an update follow that period, so its halves must stand in.
        """
        last = self.evidence.last
        return {name: level + self._excess(name, last) for name, level in self._levels_now.items()}

    def _read_with_half(self, period: int, half: int) -> dict[int, int]:
        known = self.evidence.in_hand(min(self.evidence.settled(period), self.evidence.now))
        return {p: count for p, count in known.items() if p < period} | {period: half}

    def with_halves(self) -> "Forecast":
        """Return a forecast whose curves also learn from the fits on half of a period.

        Where labels are late, no other fit shows what young labels are worth.
        """
        tracks = {}
        for name, track in self.evidence.tracks.items():
            fresh = self.fresh(name)
            halves = [
                Pair(self._read_with_half(p, half), p, p, fresh[p] + lead.gain, whole=False)
                for p, (half, lead) in track.halves.items()
            ]
            tracks[name] = replace(track, pairs=[*track.pairs, *halves])
        return Forecast(replace(self.evidence, tracks=tracks))

    def _excess(self, model: str, period: int) -> float:
        """Return what half of a period clearly gained on its other half, beyond the curve."""
        evidence, curve = self.evidence, self.curves[model]
        if period not in evidence.tracks[model].halves:
            return 0.0
        labels, lead = evidence.tracks[model].halves[period]
        read = self._read_with_half(period, labels)
        expected = curve.at(read, period) - curve.at(evidence.in_hand(period - 1), period)
        # A barely clear excess counts for nothing, and a large one nearly whole (a garrote).
        excess, noise = lead.gain - float(expected), lead.gain - lead.least
        return excess - noise**2 / excess if excess > noise else 0.0
