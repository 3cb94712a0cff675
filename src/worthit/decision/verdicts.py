"""The rules that turn options' scores and costs into verdicts and one recommendation."""

import math
from dataclasses import dataclass

from worthit.scores.costs import Effort
from worthit.scores.gains import ALPHA, between, gain_row
from worthit.scores.results import Gain, OptionRow, Reason, Settle, Verdict
from worthit.stats.gain import Estimate, Measure
from worthit.study import entries


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one option."""

    name: str
    measure: Measure | None  # None until its jobs have run
    effort: Effort
    retrains: bool = True
    yardstick: "Evidence | None" = None  # what it must beat besides

    @property
    def cost(self) -> tuple[float, ...]:
        """Counted and never metered, so that two runs rank options alike."""
        declared, work = self.effort.work
        declared = math.inf if declared is None else declared
        return self.effort.labels, self.effort.updates, declared, work


class Judge:
    """`options` begins with `keep`. Intervals are Bonferroni's over the others."""

    def __init__(
        self, options: list[Evidence], settings: entries.DecisionEntry, test_labels: int | None
    ) -> None:
        self._options, self._settings, self._test_labels = options, settings, test_labels
        self._keep = options[0]
        self._alpha = ALPHA / max(1, len(options) - 1)

    def options(self) -> list[OptionRow]:
        return [self._option(option) for option in self._options]

    def recommend(self, complete: bool = True) -> tuple[str, Reason]:
        named = [c for c in self._options if c.name == str(self._settings.current)]
        present = named[0] if named else self._keep
        others = [c for c in self._options if c is not present]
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
        if not complete or any(c.measure is None for c in self._options):
            return present.name, "missing"
        open_question = "inconclusive" in [*verdicts.values(), *sides.values()]
        return present.name, "evidence" if open_question else "finding"

    def _is_cheaper(self, option: Evidence, present: Evidence) -> bool:
        """From now on: a switch that has been made is no further update."""
        own, theirs = ((c.cost[0], c.cost[1] * c.retrains, *c.cost[2:]) for c in (option, present))
        return (
            own[:2] < theirs[:2] or (own < theirs and math.inf not in theirs)
        ) and not self._unpriced(option)

    def _carbon_in_points(self, option: Evidence, present: Evidence) -> float:
        price, extra = (
            self._settings.max_kg_per_point,
            (option.effort.carbon + present.effort.carbon * -1).kg,
        )
        return max(0.0, extra / price) if price and extra else 0.0

    def _bar(self, option: Evidence, present: Evidence) -> float:
        return max(self._settings.min_gain, self._carbon_in_points(option, present))

    def _side(self, estimate: Estimate | None, bar: float) -> Verdict:
        low, high = estimate.interval(self._alpha) if estimate else (None, None)
        if estimate is None or estimate.seeds < 2 or low is None or high is None:
            return "inconclusive"
        return "worth it" if low > bar else "not worth it" if high < bar else "inconclusive"

    def _beats(self, rival: Evidence, option: Evidence) -> bool:
        estimate = between(rival.measure, option.measure)
        return self._side(estimate, self._settings.min_gain) == "worth it"

    def _estimates(self, option: Evidence, present: Evidence) -> list[Estimate | None]:
        """`continuous` also faces `adapt-once`, or it would take the credit for its gain."""
        rivals = [present.measure, *([option.yardstick.measure] if option.yardstick else [])]
        return [between(option.measure, rival) for rival in rivals]

    def _unpriced(self, option: Evidence) -> bool:
        return self._settings.max_kg_per_point is not None and option.effort.carbon.kg is None

    def _verdict(self, option: Evidence, present: Evidence) -> Verdict:
        bar = self._bar(option, present)
        sides = [self._side(estimate, bar) for estimate in self._estimates(option, present)]
        if "not worth it" in sides:
            return "not worth it"
        return "inconclusive" if "inconclusive" in sides or self._unpriced(option) else "worth it"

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

    def _on_frontier(self, option: Evidence) -> bool:
        def merits(c: Evidence) -> tuple[float, ...]:
            return (c.measure.mean if c.measure else -math.inf, *(-part for part in c.cost))

        own = merits(option)
        return option.measure is not None and not any(
            other != own and all(a >= b for a, b in zip(other, own, strict=True))
            for other in map(merits, self._options)
        )

    def _option(self, option: Evidence) -> OptionRow:
        estimates = self._estimates(option, self._keep)
        known = [estimate for estimate in estimates if estimate is not None]
        verdict, bar = self._verdict(option, self._keep), self._bar(option, self._keep)
        gain, note = gain_row(estimates[0], self._alpha), None
        if len(known) < len(estimates):
            note = "There are no scores to judge it on."
        elif min(estimate.seeds for estimate in known) < 2:
            note = "One seed gives no verdict, since the noise of seeds is unknown."
        elif option is self._keep:
            verdict = "not worth it"  # as an update, by the same rule: it gains nothing on itself
        elif verdict == "inconclusive" and self._unpriced(option):
            note = "Its cost is unknown, so max_kg_per_point cannot set its bar."
        elif verdict != "worth it" and self._side(known[0], bar) == "worth it":
            note = "It beats keep, but is not shown to beat adapting once by as much."
        if option is self._keep and known:
            gain = Gain(gain=0.0, low=0.0, high=0.0)
        settle, why_not = None, None
        if verdict == "inconclusive" and len(known) == len(estimates):
            settle, why_not = self._settle(known, bar)
        return OptionRow(
            **gain.model_dump(),
            name=option.name,
            extra_kg=option.effort.carbon.kg,
            labels=option.effort.labels,
            verdict=verdict,
            score=option.measure.mean if option.measure else None,
            bar=bar,
            methods=sorted(option.effort.carbon.methods),
            frontier=self._on_frontier(option),
            against_adapt_once=gain_row(estimates[1], self._alpha) if len(estimates) > 1 else None,
            settle=settle,
            note=note or why_not,
        )
