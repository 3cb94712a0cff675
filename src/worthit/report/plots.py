"""Line charts, laid out once. The page draws them by a template, and the figures by matplotlib."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from worthit.report import units
from worthit.report.answer import money
from worthit.report.lookup import Lookup, advised
from worthit.scores.advice import LOSS, Advice, Step
from worthit.scores.results import Decision
from worthit.study.periods import Period

_LEFT, _RIGHT, _TOP, _BOTTOM = 34, 408, 10, 196  # within the template's box of 440 by 222
_LETTER = 7  # the width of a digit, with room to spare

Point = tuple[float, float]


@dataclass(frozen=True)
class Series:
    name: str
    style: str  # a class of the style sheet
    points: list[Point]
    band: tuple[tuple[float, float, float], ...] = ()  # x, low, high
    marks: tuple[Point, ...] | None = None  # that get a dot, in place of every point


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    series: list[Series]
    x_ticks: dict[float, str]
    shaded_until: float | None = None
    from_zero: bool = True

    @cached_property
    def y_ticks(self) -> list[float]:
        values = [y for each in self.series for _, y in each.points]
        values += [end for each in self.series for _, *ends in each.band for end in ends]
        # From 0 or over 25 points, so that noise does not look like a collapse.
        high = max(1, *values)
        low = min(*values, 0 if self.from_zero else max(0, high - 25))
        step = rungs((high - low) / 7, high - low)[0]
        return [at * step for at in range(math.floor(low / step), math.ceil(high / step) + 1)]

    @property
    def labels(self) -> list[tuple[float, str]]:
        """As many of the x axis's as fit side by side."""
        shown: list[tuple[float, str]] = []
        for x, text in sorted(self.x_ticks.items()):
            room = _LETTER * (len(text) + len(shown[-1][1])) / 2 + 6 if shown else 0
            if not shown or self.x(x) - shown[-1][0] >= room:
                shown.append((self.x(x), text))
        return shown

    def x(self, value: float) -> float:
        first, last = min(self.x_ticks), max(self.x_ticks)
        return round(_LEFT + (_RIGHT - _LEFT) * (value - first) / (last - first), 1)

    def y(self, value: float) -> float:
        low, *_, high = self.y_ticks
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - low) / (high - low), 1)


def rungs(low: float, high: float) -> list[float]:
    """The round numbers (1, 2, 5, 10, ...) from `low` up to the first that reaches `high`."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = [float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5)]
    top = next(value for value in values if value >= high)
    return [value for value in values if low <= value <= top]


def over_time(decision: Decision, lookup: Lookup) -> Plot | None:
    """Score by period for `keep` and the advice, with the level of guessing."""
    task = lookup.tasks.get(decision.task)
    kept = lookup.kept(decision) if task else {}
    if task is None or len(kept) < 2:
        return None
    place = {period: at for at, period in enumerate(sorted({*task.periods, *kept}))}

    def line(name: str, style: str, scores: dict[str, float]) -> Series:
        return Series(name, style, [(place[p], scores[p]) for p in kept if p in scores])

    series = [line("guessing", "guess", decision.guessing_by_period)]
    if (option := decision.option(decision.featured)) and decision.reason != "missing":
        chosen = option is advised(decision)
        name = f"{'the advice' if chosen else 'not advised'}: {option.name}"
        name = option.name if lookup.advises(decision) else name
        scores = {row.period: row.score for row in option.by_period}
        series.append(line(name, "advice" if chosen else "other", scores))
    series.append(
        line("as logged (keep)" if lookup.baseline.logged else "left alone (keep)", "keep", kept)
    )
    trained = [place[period] for period in kept if period <= (task.train_until or "")]
    metric = lookup.metric(task.name).removeprefix("the ")
    caption = f"Each {lookup.unit} is scored before its labels are used."
    if trained and lookup.baseline.logged:
        caption = "Shaded: before the replay begins."
    elif trained:
        caption = f"Shaded: its training {lookup.unit}s, scored on held-out texts."
    return Plot(
        f"{units.sentence(metric)} by {lookup.unit}, out of 100",
        caption,
        [each for each in series if each.points],
        {place[period]: period for period in kept},
        min(max(trained) + 0.5, place[max(kept)]) if trained else None,
    )


def plan_ahead(advice: Advice, decision: Decision, lookup: Lookup) -> Plot:
    """Return the score so far, and then the horizon with and without the plan."""
    past, ahead = advice.past[-2 * max(advice.horizon, 6) :], advice.forecast

    def place(step: Step) -> int:
        return Period.parse(step.period).index

    def height(score: float) -> float:
        return money.loss_of(score, decision) if advice.metric == LOSS else score

    def line(name: str, style: str, steps: list[Step], updated: bool) -> Series:
        scores = ((place(step), step.updated if updated else step.unchanged) for step in steps)
        return Series(name, style, [(x, height(y)) for x, y in scores if y is not None])

    now = "as you do now" if advice.against == "current" else "with no update"
    whose = "left alone" if lookup.models[advice.in_service].stand_in else "your model"
    series = [
        line(f"so far, if retrained every {lookup.unit}", "guess", past, True),
        line(f"so far, {whose}", "keep", past, False),
        line(f"forecast, {now}", "other", ahead, False),
    ]
    if not advice.unchanged:
        ranged = [step for step in ahead if step.low is not None]
        band = tuple(
            (place(step), height(step.low or 0), height(step.high or 0)) for step in ranged
        )
        series.append(replace(line("forecast, with the plan", "advice", ahead, True), band=band))
    what = "Right answers, in percent"
    if advice.metric == LOSS:
        what = _losses_title(decision)
    elif advice.metric != "accuracy":
        what = f"The score ({units.metric_name(advice.metric)}), out of 100"
    caption = "Shaded: the past."
    if series[-1].band:
        caption += " Four times in five, the plan's gain is within the blue band."
    return Plot(
        what,
        caption,
        [each for each in series if each.points],
        {place(step): step.period for step in (*past, *ahead)},
        place(ahead[0]) - 0.5,
        from_zero=advice.metric == LOSS,
    )


def _losses_title(decision: Decision) -> str:
    currency = decision.prices.currency if decision.prices else None
    return f"The cost of {money.losses(decision)} for 100 texts" + f", in {currency}" * bool(
        currency
    )


def automation(decision: Decision) -> Plot | None:
    """Return the cost against the share that is automated, for `keep` and the best update."""
    keep, best = decision.options[0], decision.option(decision.featured)
    series = []
    for option, style in ((keep, "keep"), (best, "advice")):
        if option and option.loss is not None:
            last = len(option.loss_by_share) - 1
            line = [(100 * at / last, 100 * loss) for at, loss in enumerate(option.loss_by_share)]
            rule = 100 * option.automated, 100 * option.loss
            series.append(Series(option.name, style, line or [rule], marks=(rule,)))
    if not any(len(each.points) > 1 for each in series):
        return None
    return Plot(
        f"{_losses_title(decision)}, by the share that is automated",
        "The least risky texts are automated first, and a person handles the rest. A dot is where "
        "the rule for review stood, which knew only earlier periods.",
        series,
        {share: f"{share}%" for share in range(0, 101, 20)},
    )
