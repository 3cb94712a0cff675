"""The rules that turn replayed options into verdicts, and name the one that did best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from worthit.decision.loss import Tariff
from worthit.scores.costs import Effort
from worthit.scores.gains import ALPHA, between
from worthit.scores.guessing import beats
from worthit.scores.results import Reason, Verdict
from worthit.stats.gain import Estimate, Measure
from worthit.study import entries


@dataclass(frozen=True, eq=False)
class Contender:
    """An option as the replay found it: its scores, and what following it took."""

    name: str
    measure: Measure | None  # None until its jobs have run
    effort: Effort
    retrains: bool = True
    yardstick: "Contender | None" = None  # what it must beat besides
    accuracy: Measure | None = None
    model: str | None = None  # the model or lineage that it moves to from the baseline
    loss: Measure | None = None  # its points of avoided loss, where errors are priced
    automated: float = 1.0

    @property
    def rank(self) -> tuple[float, ...]:
        """Its cost, counted and never metered, so that two runs order options alike."""
        declared, work = self.effort.work
        declared = math.inf if declared is None else declared
        return self.effort.labels, self.effort.updates, declared, work


@dataclass(frozen=True)
class Contest:
    """An option against a rival: it wins if `worth` times its gain is over `price`."""

    estimate: Estimate | None
    worth: float
    price: float
    priced: bool = True  # False: the price may be higher than is known

    @property
    def bar(self) -> float | None:
        """The gain at which it breaks even."""
        return self.price / self.worth if self.worth else None

    def net(self, gain: float) -> float:
        return gain * self.worth - self.price

    def verdict(self, alpha: float) -> Verdict:
        low, high = self.estimate.interval(alpha) if self.estimate else (None, None)
        if self.estimate is None or not self.estimate.complete or low is None or high is None:
            return "inconclusive"
        if self.priced and self.net(low) > 0:
            return "worth it"
        return (
            "not worth it"
            if self.net(high) < 0 or self.net(high) == self.net(low) <= 0
            else "inconclusive"
        )


class Judge:
    """`options` begins with `keep`. Intervals are Bonferroni's over the others and the `looks`."""

    def __init__(
        self,
        options: list[Contender],
        settings: entries.DecisionEntry,
        tariff: Tariff,
        guessing: float | None = None,
        looks: Sequence[int] = (1,),
    ) -> None:
        self.options, self.keep, self.tariff = options, options[0], tariff
        self.alpha = ALPHA / max(1, len(options) - 1) / len(looks)
        self._settings, self.guessing, self._looks = settings, guessing, looks
        self.present = next((o for o in options if o.name == settings.current), self.keep)

    def beats_guessing(self, option: Contender) -> bool | None:
        return beats(option.measure, self.guessing, self.alpha)

    def contest(
        self, option: Contender, rival: Contender, paid: Contender | None = None
    ) -> Contest:
        """Without a price on gains, the bar is the same against every rival: that over `paid`."""
        tariff = self.tariff
        if tariff.point is None:
            bar = max(self._settings.min_gain, self._carbon_in_points(option, paid or rival))
            return Contest(
                between(option.measure, rival.measure), 1, bar, not self._unpriced(option)
            )
        ours, theirs = (o.loss if tariff.by_errors else o.measure for o in (option, rival))
        own, other = tariff.cost(option.effort), tariff.cost(rival.effort)
        estimate = None if other is None else between(ours, theirs)
        price = (own or 0) - (other or 0)
        if rival is self.present and rival.model not in (None, option.model):
            # Its move has been paid for, and going back to the baseline is a release too.
            price += tariff.release * (1 + (option.model is None))
        return Contest(estimate, tariff.point, price, own is not None)

    def contests(self, option: Contender, present: Contender) -> list[Contest]:
        """`continuous` also faces `adapt-once`, or it would take the credit for its gain."""
        rivals = [present, *filter(None, [option.yardstick])]
        return [self.contest(option, rival, present) for rival in rivals]

    def verdict(self, option: Contender, present: Contender) -> Verdict:
        sides = {contest.verdict(self.alpha) for contest in self.contests(option, present)}
        if "not worth it" in sides or (
            sides == {"worth it"} and self.beats_guessing(option) is False
        ):
            return "not worth it"
        return "inconclusive" if "inconclusive" in sides else "worth it"

    def seeds_wanted(self, option: Contender) -> int | None:
        """Those of its next look, if its verdict is open and the last look may settle it."""
        if option is self.present or self.verdict(option, self.present) != "inconclusive":
            return None
        seeds = [
            c.estimate.seeds
            for c in self.contests(option, self.present)
            if c.estimate and c.priced and c.bar is not None
            if c.verdict(self.alpha) == "inconclusive"
            and c.estimate.may_settle(c.bar, self.alpha, self._looks[-1])
        ]
        return next((look for look in self._looks if seeds and look > min(seeds)), None)

    def net(self, option: Contender, rival: Contender | None = None) -> float:
        """By default against `keep`: in money where gains are priced, and otherwise in points."""
        contest = self.contest(option, rival or self.keep)
        if contest.estimate is None:
            return -math.inf
        gain = contest.estimate.gain
        return gain if self.tariff.point is None else contest.net(gain)

    def recommend(self, complete: bool = True) -> tuple[str, Reason]:
        present = self.present
        others = [option for option in self.options if option is not present]
        verdicts = [self.verdict(option, present) for option in others]
        if worth := [
            o for o, verdict in zip(others, verdicts, strict=True) if verdict == "worth it"
        ]:
            if self.tariff.point is not None:
                best = min(worth, key=lambda option: (-self.net(option, present), option.rank))
                lead = self.contest(best, present).estimate
                return best.name, "gain" if lead and lead.gain > 0 else "saving"
            unbeaten = [o for o in worth if not any(self._beats(rival, o) for rival in worth)]
            return min(unbeaten, key=lambda option: option.rank).name, "gain"

        # Whoever updates already is only told to spend less if the loss is shown to be small.
        savings = {o: self._saving(o, present) for o in others if self._is_cheaper(o, present)}
        if safe := [option for option, verdict in savings.items() if verdict == "worth it"]:
            return min(safe, key=lambda option: option.rank).name, "saving"
        if not complete or any(option.measure is None for option in self.options):
            return present.name, "missing"
        open_question = "inconclusive" in [*verdicts, *savings.values()]
        return present.name, "evidence" if open_question else "finding"

    def _is_cheaper(self, option: Contender, present: Contender) -> bool:
        """From now on: a switch that has been made is no further update."""
        if self.tariff.point is not None or self._unpriced(option) or present is self.keep:
            return False
        own, theirs = ((o.rank[0], o.rank[1] * o.retrains, *o.rank[2:]) for o in (option, present))
        return own[:2] < theirs[:2] or (own < theirs and math.inf not in theirs)

    def _saving(self, option: Contender, present: Contender) -> Verdict:
        if self.beats_guessing(option) is False:
            return "not worth it"
        bar = self._carbon_in_points(option, present) - self._settings.min_gain
        return Contest(between(option.measure, present.measure), 1, bar).verdict(self.alpha)

    def _carbon_in_points(self, option: Contender, present: Contender) -> float:
        price = self._settings.max_kg_per_point
        extra = (option.effort.carbon + present.effort.carbon * -1).kg
        return max(0.0, extra / price) if price and extra else 0.0

    def _beats(self, rival: Contender, option: Contender) -> bool:
        lead = Contest(between(rival.measure, option.measure), 1, self._settings.min_gain)
        return lead.verdict(self.alpha) == "worth it"

    def _unpriced(self, option: Contender) -> bool:
        return self._settings.max_kg_per_point is not None and option.effort.carbon.kg is None
