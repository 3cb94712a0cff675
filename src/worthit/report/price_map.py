"""The option that would be advised at other prices of a label and of an update."""

from dataclasses import dataclass
from string import ascii_uppercase

from worthit.report import money
from worthit.report.lookup import Lookup, is_priced, updates
from worthit.report.plots import rungs
from worthit.scores.results import Decision

_SPAN = 1000  # from the cheapest price on an axis to the one at which nothing pays
_BATCH = 100  # labels to a price, where prices are in points


@dataclass(frozen=True)
class Offer:
    """An option for one period. `other` is what it costs besides labels and updates."""

    name: str
    benefit: float
    sure: float  # the low end of the benefit
    labels: float
    updates: float
    other: float


@dataclass(frozen=True)
class PriceMap:
    x_title: str
    y_title: str
    labels: list[float]  # prices, rising
    rows: list[tuple[float, list[str]]]  # an update's price, falling, and the option in each cell
    yours: tuple[float, float] | None  # of a label, and of an update
    letters: dict[str, str]  # for each option on the map but `keep`
    caption: str


def best_at(offers: list[Offer], label: float, update: float) -> str:
    """The judge's rule: the highest net, of the options whose whole interval is above 0."""
    costs = {offer: offer.other + offer.labels * label + offer.updates * update for offer in offers}
    worth = [offer for offer in offers if offer.sure > costs[offer]]
    best = min(worth, key=lambda o: (costs[o] - o.benefit, o.labels, o.updates), default=None)
    return best.name if best else "keep"


def price_map(decision: Decision, lookup: Lookup) -> PriceMap | None:
    offers = _offers(decision, lookup)
    if not any(offer.labels for offer in offers) or decision.reason == "missing":
        return None
    prices, yours = decision.prices, None
    if prices and is_priced(decision):
        yours = (prices.label or 0, prices.update or 0)
        # Against `current` or a yardstick, the judge used intervals that the findings do not hold.
        if best_at(offers, *yours) != decision.recommended:
            return None
    labels = _axis([o.sure / o.labels for o in offers if o.labels], yours and yours[0])
    releases = _axis([o.sure / o.updates for o in offers if o.updates], yours and yours[1])
    rows = [(y, [best_at(offers, x, y) for x in labels]) for y in reversed(releases)]
    drawn = {name for _, names in rows for name in names}
    names = [offer.name for offer in offers if offer.name in drawn]
    letters = {name: ascii_uppercase[at % 26] for at, name in enumerate(names)}
    caption = "Each cell holds the option with the highest net, of those shown to beat keep."
    if prices and yours:
        unit = f", in {prices.currency}" if prices.currency else ""
        titles = f"One label{unit}", f"One update{unit}"
        caption += " Your prices are framed: where the neighbours agree, a rough price is enough."
    else:
        titles = f"{_BATCH} labels, in points", "One update, in points"
        caption += (
            f" Prices are in what one point is worth to you for a {lookup.unit}: if that is 500,"
            " an update that costs 1,000 is at 2. The advice above goes by points alone, so it"
            " may differ."
        )
    return PriceMap(*titles, labels, rows, yours, letters, caption)


def _offers(decision: Decision, lookup: Lookup) -> list[Offer]:
    periods, prices, offers = max(1, len(decision.periods)), decision.prices, []
    for option in updates(decision):
        sure = money.sure_benefit(option, decision, lookup)
        if sure is None or sure <= 0:
            continue
        labels, releases = option.labels / periods, option.updates / periods
        if prices and is_priced(decision):
            known = labels * (prices.label or 0) + releases * (prices.update or 0)
            benefit, other = option.benefit or 0, (option.cost or 0) - known
        else:
            benefit, other, labels = option.gain or 0, 0, labels / _BATCH
        offers.append(Offer(option.name, benefit, sure, labels, releases, other))
    return offers


def _axis(break_evens: list[float], yours: float | None) -> list[float]:
    """Nothing, then round prices up to where no option pays, with the user's own among them."""
    top = max(break_evens, default=1)
    steps = rungs(top / _SPAN, top)[-9:]
    if yours:
        steps = [yours, *(step for step in steps if not 0.75 < step / yours < 1.33)]
    return [0, *sorted(steps)]
