"""The rules that turn options' scores and costs into verdicts and one recommendation."""

import math
from dataclasses import dataclass

from worthit.energy.carbon import Carbon
from worthit.findings.results import Gain, Option, Reason, Settle, Verdict
from worthit.stats.gain import Estimate, Measure, difference
from worthit.study import entries

ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    measure: Measure | None  # None until its jobs have run
    carbon: Carbon
    labels: int = 0
    is_continuous: bool = False
    adapt_once: Measure | None = None

    @property
    def cost(self) -> tuple[int, float]:
        return self.labels, math.inf if self.carbon.kg is None else self.carbon.kg


def gain_row(estimate: Estimate | None, alpha: float = ALPHA) -> Gain:
    if estimate is None:
        return Gain()
    low, high = estimate.interval(alpha)
    return Gain(gain=estimate.gain, low=low, high=high)


def between(ours: Measure | None, theirs: Measure | None) -> Estimate | None:
    return None if ours is None or theirs is None else difference(ours, theirs)


class Judge:
    """`candidates` begins with `keep`. Intervals are Bonferroni's over the others."""

    def __init__(
        self, candidates: list[Candidate], settings: entries.Decision, test_labels: int | None
    ) -> None:
        self._candidates, self._settings, self._test_labels = candidates, settings, test_labels
        self._keep = candidates[0]
        self._alpha = ALPHA / max(1, len(candidates) - 1)

    def options(self) -> list[Option]:
        return [self._option(candidate) for candidate in self._candidates]

    def recommend(self) -> tuple[str, Reason]:
        named = [c for c in self._candidates if c.name == str(self._settings.current)]
        present = named[0] if named else self._keep
        others = [c for c in self._candidates if c is not present]
        verdicts = {c.name: self._verdict(c, present) for c in others}
        if worth := [c for c in others if verdicts[c.name] == "worth it"]:
            unbeaten = [c for c in worth if not any(self._beats(rival, c) for rival in worth)]
            return min(unbeaten, key=lambda c: c.cost).name, "gain"

        # Whoever updates already is only told to spend less if the loss is shown to be small.
        cheaper = [c for c in others if self._is_cheaper(c, present)]
        sides = {
            c.name: self._side(
                between(c.measure, present.measure),
                self._carbon_in_points(c, present) - self._settings.min_gain,
            )
            for c in cheaper
        }
        if safe := [c for c in cheaper if sides[c.name] == "worth it"]:
            return min(safe, key=lambda c: c.cost).name, "saving"
        if any(c.measure is None for c in self._candidates):
            return present.name, "missing"
        open_question = "inconclusive" in [*verdicts.values(), *sides.values()]
        return present.name, "evidence" if open_question else "finding"

    def _is_cheaper(self, candidate: Candidate, present: Candidate) -> bool:
        if self._keep in (candidate, present):
            return candidate is self._keep
        if self._unpriced(candidate) or candidate.labels > present.labels:
            return False
        extra = (candidate.carbon + present.carbon * -1).kg
        return candidate.labels < present.labels or (extra is not None and extra < 0)

    def _carbon_in_points(self, candidate: Candidate, present: Candidate) -> float:
        price, extra = self._settings.max_kg_per_point, (candidate.carbon + present.carbon * -1).kg
        return max(0.0, extra / price) if price and extra else 0.0

    def _bar(self, candidate: Candidate, present: Candidate) -> float:
        return max(self._settings.min_gain, self._carbon_in_points(candidate, present))

    def _side(self, estimate: Estimate | None, bar: float) -> Verdict:
        low, high = estimate.interval(self._alpha) if estimate else (None, None)
        if estimate is None or estimate.seeds < 2 or low is None or high is None:
            return "inconclusive"
        return "worth it" if low > bar else "not worth it" if high < bar else "inconclusive"

    def _beats(self, rival: Candidate, candidate: Candidate) -> bool:
        estimate = between(rival.measure, candidate.measure)
        return self._side(estimate, self._settings.min_gain) == "worth it"

    def _estimates(self, candidate: Candidate, present: Candidate) -> list[Estimate | None]:
        """`continuous` also faces `adapt-once`, or it would take the credit for its gain."""
        rivals = [present.measure, *([candidate.adapt_once] if candidate.is_continuous else [])]
        return [between(candidate.measure, rival) for rival in rivals]

    def _unpriced(self, candidate: Candidate) -> bool:
        return self._settings.max_kg_per_point is not None and candidate.carbon.kg is None

    def _verdict(self, candidate: Candidate, present: Candidate) -> Verdict:
        bar = self._bar(candidate, present)
        sides = [self._side(estimate, bar) for estimate in self._estimates(candidate, present)]
        if "not worth it" in sides:
            return "not worth it"
        return (
            "inconclusive" if "inconclusive" in sides or self._unpriced(candidate) else "worth it"
        )

    def _settle(self, estimates: list[Estimate], bar: float) -> tuple[Settle | None, str | None]:
        """What would settle an inconclusive option, or why nothing is asked for."""
        unsettled = [e for e in estimates if self._side(e, bar) == "inconclusive"]
        needs = [e.needed(self._settings.min_gain, self._alpha) for e in unsettled]
        known = [need for need in needs if need is not None]
        if not needs or not self._settings.min_gain:
            return None, None
        if known != needs:
            return None, "No workable number of seeds would settle it. Consider a higher min_gain."
        seeds, times = (max(values) for values in zip(*known, strict=True))
        if times <= 1 and seeds <= min(estimate.seeds for estimate in unsettled):
            return None, "The study is large enough: the gain is just too close to the bar to call."
        labels = math.ceil(times * self._test_labels) if self._test_labels else None
        return Settle(seeds=seeds, test_labels=labels, seeds_alone=times <= 1), None

    def _on_frontier(self, candidate: Candidate) -> bool:
        def merits(c: Candidate) -> tuple[float, ...]:
            return (c.measure.mean if c.measure else -math.inf, -c.cost[0], -c.cost[1])

        own = merits(candidate)
        return candidate.measure is not None and not any(
            other != own and all(a >= b for a, b in zip(other, own, strict=True))
            for other in map(merits, self._candidates)
        )

    def _option(self, candidate: Candidate) -> Option:
        estimates = self._estimates(candidate, self._keep)
        known = [estimate for estimate in estimates if estimate is not None]
        verdict, bar = self._verdict(candidate, self._keep), self._bar(candidate, self._keep)
        gain, note = gain_row(estimates[0], self._alpha), None
        if len(known) < len(estimates):
            note = "There are no scores to judge it on."
        elif min(estimate.seeds for estimate in known) < 2:
            note = "One seed gives no verdict, since the noise of seeds is unknown."
        elif candidate is self._keep:
            verdict = "not worth it"  # as an update, by the same rule: it gains nothing on itself
        elif verdict == "inconclusive" and self._unpriced(candidate):
            note = "Its cost is unknown, so max_kg_per_point cannot set its bar."
        elif verdict != "worth it" and self._side(known[0], bar) == "worth it":
            note = "It beats keep, but is not shown to beat adapting once by as much."
        if candidate is self._keep and known:
            gain = Gain(gain=0.0, low=0.0, high=0.0)
        settle, why_not = None, None
        if verdict == "inconclusive" and len(known) == len(estimates):
            settle, why_not = self._settle(known, bar)
        return Option(
            **gain.model_dump(),
            name=candidate.name,
            extra_kg=candidate.carbon.kg,
            labels=candidate.labels,
            verdict=verdict,
            score=candidate.measure.mean if candidate.measure else None,
            bar=bar,
            methods=sorted(candidate.carbon.methods),
            frontier=self._on_frontier(candidate),
            against_adapt_once=gain_row(estimates[1], self._alpha) if len(estimates) > 1 else None,
            settle=settle,
            note=note or why_not,
        )
