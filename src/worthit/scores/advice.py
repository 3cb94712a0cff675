"""The advice, field for field as `decisions[].advice` of `results.json` holds it."""

from typing import Literal

from pydantic import Field

from worthit.energy.carbon import Method
from worthit.scores.rows import Fared, Gain, Row

Figure = Literal["volume", "label", "update"]
Cause = Literal["age", "labels", "both"]
# Why the plan was chosen: it has the highest net; it is the cheapest near the best gain; nothing
# beats going on unchanged; or something does, but by too little to change a routine for.
Ground = Literal["net", "cheapest", "unbeaten", "steady"]
Use = Literal["serve", "label", "neither"]  # of a model that comes as a column of answers
ALWAYS = "always:"  # opens the name of a constant answer
LOSS = "loss"  # the metric where money follows more than accuracy; see `Decision.mean_error`


class Routine(Row):
    """What to do from today."""

    retrain_now: bool
    next_update: str | None  # the period at whose end the first update is made
    labels: int  # for each period
    every: int | None  # periods between updates
    model: str
    option: str | None  # the routine as an option's name
    train_with: str | None  # the option that `export` trains; None if there is nothing to train
    labeller: str | None = None  # the model that gives the `labels`, if people do not


class CurveRow(Row):
    half_life: float | None  # the age in periods at which a label counts half
    doubling: float  # points from twice the labels in hand
    explained: float  # the share of the variance within periods, from 0 to 1


class Record(Row):
    """Mean regret for a period: in money where gains are priced, and otherwise in points."""

    periods: list[str]
    advice: float
    never: float
    always: float


class Check(Row):
    """The random labels that would show a change, where the plan buys too few."""

    period: str  # the first one to label
    labels: int
    cost: float | None
    recurring: bool = False  # they are needed every period


class Fall(Row):
    """A sudden fall of the score in one of the latest periods, which has lasted since."""

    before: Fared
    after: Fared


class Delay(Row):
    """What it costs that labels come late, against the best plan if they came at once."""

    known_by: str  # the period by whose end the labels in hand had come
    periods: float  # by which a label misses the update after its row, on average
    gain: float  # points, as a mean over the horizon
    net: float | None  # money for a period


class RivalRow(Row):
    """A model that comes as a column of answers, beside the baseline."""

    model: str
    against: str  # the model that it is compared with, freshly trained and on the same rows
    lead: float | None  # in the latest periods; None if it only labels
    error: float | None  # the standard error of that, roughly
    answered: int  # of the scored rows
    until: str | None = None  # the last period that it answers, if later ones are scored
    break_even: float | None = None  # the highest price that pays, if it has none
    price: float | None  # of one prediction
    kg: float | None  # of one prediction


class Stretch(Row):
    """How the advice uses a rival, from a volume up to that of the next stretch."""

    above: int  # predictions for each period
    use: Use
    model: str | None


class Step(Row):
    """A period of the past or of the horizon."""

    period: str
    unchanged: float | None  # points of the model in service, or of going on unchanged
    updated: float | None  # points when retrained for that period, or under the plan
    low: float | None = None
    high: float | None = None


class PriceMap(Row):
    """The advice at other prices. `cells[update][label]` is a place in `plans`."""

    label: list[float]
    update: list[float]
    cells: list[list[int]]
    plans: list[Routine]


class Advice(Routine, Gain):
    """A plan for the horizon. `low` and `high` are an 80% range, and money is for one period."""

    ground: Ground
    unchanged: bool  # the plan is to go on as now
    against: Literal["keep", "current"]
    current: str | None = None  # the routine of today, as an option's name
    in_service: str  # the model
    last_trained: str
    assumed: bool  # `last_trained` is a guess that the advice may turn on
    ages: bool  # whether the model in service is taken to age
    older_than_file: bool
    horizon: int
    labelled_until: str  # the last labelled period
    metric: str  # what the points are points of
    learnt: bool  # some model beats guessing
    bought: int
    updates: float
    kwh: float | None
    kg: float | None
    methods: list[Method]
    cost: float | None
    benefit: float | None
    net: float | None
    net_low: float | None
    net_high: float | None
    sure: bool | None  # the whole range beats going on unchanged; None without a range
    model_gain: float  # the part of `gain` that comes from changing the model
    first_gain: float | None  # of the first update alone, if it is made now and more follow
    first_net: float | None
    stale_before: str | None
    depends_on: list[Figure]
    break_even: dict[Figure, float]  # where updating stops paying, for those of `depends_on`
    check: Check | None
    lead: float | None  # of the plan's model, freshly trained, in the latest periods
    fared: Fared | None  # the model in service, or a fresh one where that has met no period yet
    curve: CurveRow
    cause: Cause | None  # of what updates have gained
    automated: float = 1.0  # the share of rows that no person sees, from 0 to 1
    record: Record | None
    past: list[Step]
    forecast: list[Step]
    price_map: PriceMap | None
    fall: Fall | None = None
    delay: Delay | None = None
    rivals: list[RivalRow] = Field(default_factory=list)
    by_volume: list[Stretch] = Field(default_factory=list)
    turns_at: int | None = None  # the volume nearest to the user's at which that use changes
    corrections: bool = False  # errors that nobody noticed count as right
