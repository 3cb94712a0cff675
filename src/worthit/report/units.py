"""Numbers, quantities and names as a reader sees them."""

import re
from collections.abc import Iterable, Sequence

from worthit.scores.gains import USELESS_WIDTH
from worthit.scores.results import Gain, Method, Score
from worthit.study.units import MINUS, UNKNOWN, figure, mass
from worthit.study.words import listing as listing

FEW_SEEDS = "too few seeds"  # stands in place of an interval that tells nothing
_METHODS: tuple[Method, ...] = ("measured", "modelled", "declared")
_METRICS = {"macro-f1": "macro-F1", "micro-f1": "micro-F1", "official": "the official metric"}
# Control characters, line separators, direction overrides, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Users' text on one line, with nothing that could steer a terminal or break a file."""
    return _UNPRINTABLE.sub(" ", text)


def points(value: float, decimals: int = 1) -> str:
    return f"{value:z,.{decimals}f}".replace("-", MINUS)


def signed(value: float, decimals: int = 1) -> str:
    text = points(value, decimals)
    return f"+{text}" if round(value, decimals) > 0 else text


def decimals_for(gain: Gain) -> int:
    """Two decimals where one would hide a small gain, or on which side of 0 an interval ends."""
    ends = [abs(end) for end in (gain.gain, gain.low, gain.high) if end]
    return 2 if ends and (max(ends) < 1 or min(ends) < 0.05) else 1


def possible(row: Gain | Score) -> tuple[float, ...]:
    """The ends of an interval, if it has any. With few seeds they pass what a score can be."""
    if row.low is None or row.high is None:
        return ()
    return max(row.low, 0 if isinstance(row, Score) else -100), min(row.high, 100)


def interval(gain: Gain) -> str | None:
    if gain.few_seeds:
        return FEW_SEEDS
    return " to ".join(signed(end, decimals_for(gain)) for end in possible(gain)) or None


def doubt(ends: str | None) -> str:
    """Word an interval for a sentence, or say why there is none."""
    if ends == FEW_SEEDS:
        return f"{FEW_SEEDS} for a useful interval"
    return f"95% interval {ends}" if ends else "no interval"


def score_interval(score: Score) -> str | None:
    ends = possible(score)
    if ends and ends[1] - ends[0] > USELESS_WIDTH:
        return FEW_SEEDS
    return " to ".join(map(points, ends)) or None


def amount(gain: Gain) -> str:
    return UNKNOWN if gain.gain is None else signed(gain.gain, decimals_for(gain))


def change(gain: Gain, unit: str = "points") -> str:
    """For example `+2.1 points (95% interval +0.4 to +3.8)`."""
    return f"{amount(gain)} {unit} ({doubt(interval(gain))})"


def count(number: float, noun: str) -> str:
    text = f"{number:,}" if isinstance(number, int) else figure(number)
    return f"{text} {noun}{'' if text == '1' else 's'}"


def roughly(number: float) -> str:
    """Two significant digits, for a mean that nobody should copy to the last one."""
    return figure(float(f"{number:.2g}"))


def when(period: str | None) -> str:
    """A period within a sentence: `2020`, but `the 2020s`."""
    return f"the {period}" if period and period.endswith("s") else period or UNKNOWN


def span(periods: Sequence[str]) -> str:
    names = [when(period) for period in periods]
    return listing(names) if len(names) < 3 else f"{names[0]} to {names[-1]}"


def provenance(methods: Iterable[Method]) -> str:
    """How energy figures were obtained. A mixture is never named after one of its parts."""
    present = set(methods)
    names = [method for method in _METHODS if method in present]
    return ", ".join(f"part {name}" for name in names) if len(names) > 1 else "".join(names)


def carbon(kg: float | None, methods: Iterable[Method]) -> str:
    """For example `1.2 g CO₂e (modelled)`."""
    if kg is None:
        return "an unknown amount of carbon"
    how = provenance(methods)
    return f"{mass(kg)} CO₂e" + (f" ({how})" if how else "")


def metric_name(metric: str | None) -> str:
    if metric is None:
        return "score"
    return f"F1 of {metric[3:]}" if metric.startswith("f1:") else _METRICS.get(metric, metric)


def sentence(text: str) -> str:
    """Capitalises our own opening word; never use it on text that starts with a user's name."""
    return text[:1].upper() + text[1:]
