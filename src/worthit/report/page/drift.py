"""What drifted in a dated task, so that its verdict makes sense."""

from dataclasses import dataclass

from worthit.report import units
from worthit.report.answer import replay
from worthit.report.lookup import Lookup
from worthit.scores.results import Ageing, Decision, Drift, LabelDrift

_MOST_LABELS = 6
_MOST_PERIODS = 6
_MOST_WORDS = 8
_NOTABLE_SHIFT = 0.03


@dataclass(frozen=True)
class DriftView:
    sentences: list[str]
    labels: list[str]  # the keys of the stacked shares; what remains is all other labels
    shares: list[tuple[str, list[float]]]
    losses: list[tuple[str, float, float]]  # label, F1 before, F1 after
    words: list[tuple[str, list[str]]]  # by period
    ageing: str | None
    outlook: list[tuple[str, str, list[str]]]  # in words, its predicted mix, and its new words


def drift_view(lookup: Lookup, decision: Decision) -> DriftView | None:
    drift = lookup.drift(decision.task)
    if drift is None:
        return None
    shares = dict(sorted(drift.shares.items()))
    peaks: dict[str, float] = {}
    for row in shares.values():
        for label, share in row.items():
            peaks[label] = max(share, peaks.get(label, 0))
    labels = sorted(peaks, key=lambda label: -peaks[label])[:_MOST_LABELS]
    losses = _losses(drift.labels)
    # A thin period has no level of guessing, and its mix is noise.
    solid = {p: row for p, row in shares.items() if p in (decision.guessing_by_period or shares)}
    sentences = [*_trend(drift, lookup), *_shift(solid)]
    if losses:
        label, before, after = losses[0]
        sentences.append(
            f"The label that lost most is {label}, from an F1 of {before:.0f} to {after:.0f}."
        )
    if late := [row.label for row in drift.labels if row.before is None and row.after is not None]:
        sentences.append(f"The early test texts have no example of {units.listing(late)}.")
    stacks = [(period, [row.get(label, 0) for label in labels]) for period, row in shares.items()]
    outlook = [
        (replay.outlook(row), _mix(row.shares), (row.new_words or [])[:_MOST_WORDS])
        for row in drift.outlook
    ]
    ageing = _ageing(drift, lookup)
    return DriftView(
        sentences, labels, stacks, losses[:_MOST_LABELS], _words(drift), ageing, outlook
    )


def _age_effect(ageing: Ageing, lookup: Lookup) -> str:
    who = "a classifier" if ageing.model == lookup.baseline.name else ageing.model
    return (
        f"with the number of labels held equal, each {lookup.unit} of age changes {who}'s score "
        f"by {units.change(ageing)}"
    )


def _mix(shares: dict[str, float]) -> str:
    commonest = sorted(shares, key=lambda label: -shares[label])[:_MOST_LABELS]
    return ", ".join(f"{label} {shares[label]:.0%}" for label in commonest)


def _losses(labels: list[LabelDrift]) -> list[tuple[str, float, float]]:
    return [
        (row.label, row.before, row.after)
        for row in labels
        if row.before is not None and row.after is not None and row.after < row.before
    ]


def _trend(drift: Drift, lookup: Lookup) -> list[str]:
    if drift.slope.gain is None:
        return []
    reading = {1: "rises", 0: "shows no clear trend", -1: "falls"}[drift.slope.direction]
    reading = "changes" if drift.slope.low is None else reading
    change = units.change(drift.slope, f"points a {lookup.unit}")
    return [f"After the replay begins, the score of keep {reading}: {change}."]


def _ageing(drift: Drift, lookup: Lookup) -> str | None:
    ageing = drift.ageing
    if ageing is None or ageing.gain is None:
        return None
    return (
        f"A trend mixes age with how hard each {lookup.unit} is. To tell them apart, "
        f"{ageing.classifiers} classifiers were trained on one {lookup.unit} each, with "
        f"{units.count(ageing.labels, 'label')}, and compared on the same texts: "
        f"{_age_effect(ageing, lookup)}."
    )


def _shift(shares: dict[str, dict[str, float]]) -> list[str]:
    if len(shares) < 2:
        return []
    (start, first), *_, (end, last) = shares.items()
    start, end = units.when(start), units.when(end)
    moves = {label: abs(last.get(label, 0) - first.get(label, 0)) for label in first | last}
    if max(moves.values(), default=0) < _NOTABLE_SHIFT:
        return [f"The mix of labels is much the same in {end} as in {start}."]
    label = max(moves, key=moves.__getitem__)
    return [
        f"The share of {label} went from {first.get(label, 0):.0%} in {start} to "
        f"{last.get(label, 0):.0%} in {end}."
    ]


def _words(drift: Drift) -> list[tuple[str, list[str]]]:
    """The commonest new words, of the periods that have the commonest."""
    by_period: dict[str, list[str]] = {}
    for row in sorted(drift.new_words or [], key=lambda row: -row.texts):
        by_period.setdefault(row.period, []).append(row.word)
    return sorted(
        (period, words[:_MOST_WORDS]) for period, words in [*by_period.items()][:_MOST_PERIODS]
    )
