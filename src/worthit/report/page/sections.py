"""One decision with its evidence, arranged for the page."""

from collections.abc import Iterable
from dataclasses import dataclass

from worthit.report import plots, units
from worthit.report.answer import money
from worthit.report.answer.options import STANDINGS, standing
from worthit.report.answer.orders import steps
from worthit.report.answer.sums import tiles
from worthit.report.lookup import Lookup, advised, folded, left_alone
from worthit.report.page import heat
from worthit.report.page.drift import DriftView, drift_view
from worthit.scores.results import Decision, Gain, OptionRow

_LONGEST_GROUP, _LEADERS = 8, 5

Group = tuple[str, list[OptionRow]]


@dataclass(frozen=True)
class Ruler:
    """Places points along a track that always holds 0."""

    low: float
    high: float

    def at(self, value: float) -> str:
        return f"{4 + 92 * (value - self.low) / (self.high - self.low or 1):.2f}%"


def ruler(gains: Iterable[Gain], others: Iterable[float | None] = ()) -> Ruler:
    ends = [end for gain in gains for end in (gain.gain, *units.possible(gain))]
    values = [0, *(value for value in (*ends, *others) if value is not None)]
    return Ruler(min(values), max(values))


@dataclass(frozen=True)
class Section:
    decision: Decision
    title: str
    tiles: list[tuple[str, str, str]]  # a heading, a figure and its small print
    picture: plots.Plot | None  # beside the answer
    over_time: plots.Plot | None  # of the replay, where the picture is of the advice
    automation: plots.Plot | None
    plans: list[str]  # of the map of prices
    ruler: Ruler
    groups: list[Group]  # the options on show, by verdict
    folds: list[Group]
    leaders: list[OptionRow]
    gains: heat.HeatMap | None
    drift: DriftView | None


def section(decision: Decision, lookup: Lookup) -> Section:
    groups, folds = _grouped(decision)
    shown = [option for _, options in groups for option in options]
    advice, replayed = decision.advice, plots.over_time(decision, lookup)
    return Section(
        decision=decision,
        title=lookup.title(decision),
        tiles=tiles(advice, decision) if advice else _tiles(decision, lookup),
        picture=plots.plan_ahead(advice, decision, lookup) if advice else replayed,
        over_time=replayed if advice else None,
        automation=plots.automation(decision),
        plans=[
            " ".join(filter(None, steps(plan, advice.in_service, lookup)))
            for plan in (advice.price_map.plans if advice.price_map else ())
        ]
        if advice
        else [],
        ruler=_options_ruler(decision),
        groups=groups,
        folds=folds,
        leaders=_leaders(shown, decision, lookup),
        gains=heat.period_gains(decision.updates if lookup.lines else shown),
        drift=drift_view(lookup, decision),
    )


def _options_ruler(decision: Decision) -> Ruler:
    options = decision.options
    if decision.is_priced:
        return ruler([], [end for o in options for end in (o.net, o.net_low, o.net_high)])
    # A bar raised far by a carbon price would squeeze every interval into a corner.
    plain = ruler(options, [decision.min_gain])
    near = [option.bar for option in options if option.bar < 2 * plain.high - plain.low]
    return ruler(options, [decision.min_gain, *near])


def _grouped(decision: Decision) -> tuple[list[Group], list[Group]]:
    beaten, groups, lesser = folded(decision), [], list[OptionRow]()
    spoken = (decision.recommended, decision.current, decision.cheapest)
    for verdict in STANDINGS:
        options = [o for o in decision.updates if standing(o) == verdict and o not in beaten]
        if len(options) > _LONGEST_GROUP:
            lesser += [option for option in options[_LEADERS:] if option.name not in spoken]
        groups.append((verdict, [option for option in options if option not in lesser]))
    folds = [
        ("further behind", lesser),
        ("that another matches or beats at no more cost", beaten),
    ]
    return [group for group in groups if group[1]], [fold for fold in folds if fold[1]]


def _leaders(shown: list[OptionRow], decision: Decision, lookup: Lookup) -> list[OptionRow]:
    """Those that the answer names, the best trigger, whose timing is its point, and the next."""
    known = [option for option in shown if option.by_period]
    triggers = [o.name for o in known if lookup.policy(o.name).trigger]
    first = (decision.recommended, decision.current, decision.cheapest, *triggers[:1])
    chosen = sorted(known, key=lambda option: option.name not in first)[:_LEADERS]
    return [option for option in known if option in chosen]


def _tiles(decision: Decision, lookup: Lookup) -> list[tuple[str, str, str]]:
    option, keep = advised(decision), decision.options[0]
    kept = left_alone(option) if option else None
    if option is None or option is keep or option.score is None or kept is None:
        return []
    tiles = [("Score with advice", units.points(option.score), f"{units.points(kept)} left alone")]
    if option.net is None:
        periods = max(1, len(decision.periods))
        labels = f"{round(option.labels / periods):,}"
        spent = f"{units.count(round(option.updates, 1), 'update')} in all"
        return [*tiles, (f"Labels a {lookup.unit}", labels, spent if option.updates else "")]
    each = money.per(decision, lookup)
    tiles.append((f"Net{each}", money.cash(option.net, decision), money.net_interval(option) or ""))
    if (total := money.errors(decision)) is not None and option.benefit is not None:
        after = f"{money.number(total - option.benefit)} with advice"
        tiles.append(
            (
                f"{units.sentence(money.losses(decision))}, left alone",
                money.cash(total, decision),
                after,
            )
        )
    return tiles
