"""The findings of a study, field for field as `results.json` holds them.

Scores and gains are points from 0 to 100. Unknown is None. A field that is added later needs a
default, so that every file of this schema keeps opening.
"""

from typing import Any, Literal

from pydantic import Field, computed_field, model_validator

from worthit.energy.carbon import Method as Method
from worthit.learners.entry import LEARNERS
from worthit.scores.advice import Advice
from worthit.scores.rows import Fared
from worthit.scores.rows import Gain as Gain
from worthit.scores.rows import Row as Row

AVERAGE = "average"
_NOTABLE_KG = 0.1

Verdict = Literal["worth it", "not worth it", "inconclusive"]
Reason = Literal["gain", "finding", "saving", "evidence", "history", "missing"]


class Footprint(Row):
    adapt_kg: float | None
    finetune_kg: float | None
    total_kg: float | None
    kwh: float | None
    km: float | None
    methods: list[Method]


class ModelRow(Row):
    name: str
    revision: str | None
    parent: str | None
    until: str | None
    parameters: int | None
    footprint: Footprint
    source: str | None
    root: str  # the first ancestor; the model itself if it has no parent
    static: bool  # outside every lineage
    learner: str = "finetune"  # or linear, as-is, logged or estimator
    about: str = ""  # completes "This is about ..."
    tuned: bool = False  # it has a fine-tuning recipe
    trainable: bool = True
    stand_in: bool = False  # it is worthit's own linear model
    logged: bool = False  # worthit has only its answers
    confident: bool = True  # it says how sure it is, without which no row goes to a person

    @model_validator(mode="before")
    @classmethod
    def _with_traits(cls, keys: dict[str, Any]) -> dict[str, Any]:
        """Fill the fields that follow from the learner, which older files lack too."""
        if not (learner := LEARNERS.get(keys.get("learner", cls.model_fields["learner"].default))):
            return keys
        flags = ("tuned", "trainable", "stand_in", "logged")
        about = learner.traits.about.format(name=keys.get("name"))
        return {"about": about, **{flag: getattr(learner.traits, flag) for flag in flags}, **keys}


class LineageRow(Row):
    """A chain, its control, or a lineage of ready checkpoints, oldest first."""

    name: str
    models: list[str]
    control_of: str | None = None


class TaskRow(Row):
    name: str
    parent: str | None  # "stance" for "stance/abortion"
    metric: str | None
    in_average: bool
    imported: bool
    periods: list[str]  # the test periods; empty for an undated task
    train_until: str | None
    about: str | None
    score_on: Literal["test", "all"] = "test"
    rows_per_period: int | None = None  # set only if the sample left rows out


class Score(Row):
    """`low` and `high` are the 95% interval over seeds."""

    model: str
    task: str
    period: str | None
    metric: str | None
    mean: float
    sd: float | None
    low: float | None
    high: float | None
    seeds: dict[str, float] | None  # None for imported scores
    examples: int | None


class PerplexityRow(Row):
    model: str
    period: str
    value: float
    texts: int
    pseudo: bool = True  # an encoder's, which does not compare with a decoder's


class ComparisonRow(Gain):
    model: str
    baseline: str
    task: str
    period: str | None
    p: float | None
    p_adjusted: float | None
    p_boostsa: float | None


class Trend(Row):
    """Points per period along a line."""

    line: str
    task: str
    slope: float
    low: float | None
    high: float | None
    few_seeds: bool = False


class Alignment(Gain):
    line: str
    task: str
    period: str
    model: str
    confounded: bool  # one test period, so amount of training is not told apart from timing


class MeanAlignment(Gain):
    """Alignment averaged over a task's periods."""

    line: str
    task: str
    confounded: bool


class StaticAgainstAdapted(Row):
    """The best static model against every checkpoint on `average`, with Holm's correction.

    `comparisons` holds each gain, with `static` as the baseline.
    """

    static: str
    chosen_by: Literal["validation", "average"]
    better: list[str]  # checkpoints shown to beat it
    worse: list[str]
    unclear: list[str]


class PeriodGain(Gain):
    """One period of an option, with a plain 95% interval."""

    period: str
    score: float


class Settle(Row):
    """Seeds that settle a verdict even if the gain is at the near end of what the seeds allow."""

    seeds: int
    test_labels: int | None  # in all, over the periods of the verdict; None for imported scores


class OptionRow(Gain):
    """`low` and `high` are Bonferroni's interval over the task's options, against `keep`."""

    name: str
    extra_kg: float | None
    labels: int
    verdict: Verdict
    score: float | None = None
    bar: float
    methods: list[Method] = []
    frontier: bool = False  # no other option gains as much for no more labels, updates and work
    against_adapt_once: Gain | None = None
    by_period: list[PeriodGain] = []
    settle: Settle | None = None
    note: str | None = None  # a sentence, where the verdict needs one
    model: str | None = None  # what it serves the last period with
    against_current: Verdict | None = None  # where `current` is another option, and not `keep`
    seeds: int | None = None  # that it was scored with
    updates: float = 0  # classifiers put into service beyond keep's; a mean over seeds
    updated: dict[str, float] = {}  # period -> the share of seeds in which a new one began to serve
    hours: float | None = None  # of compute beyond keep's
    accuracy: Gain | None = None  # the gain in accuracy, with the same kind of interval
    recent: Gain | None = None  # the gain in the decision's `recent_periods`, likewise
    beats_guessing: bool | None = None
    doubt: Literal["seeds", "rows"] | None = None  # which noise widens an open interval most
    beaten_by: str | None = None  # an option that gains at least as much, and costs no more
    # Money for each judged period. `cost` needs any price, and the rest `error` or `point`.
    cost: float | None = None
    benefit: float | None = None
    net: float | None = None
    net_low: float | None = None
    net_high: float | None = None
    recent_net: float | None = None  # with the benefit of the recent periods
    automated: float = 1.0  # the share of rows that no person sees, from 0 to 1
    loss: float | None = None  # of a mean prediction, in errors and reviews, where they are priced
    loss_by_share: list[float] = []  # the same if 0%, 5%, ... 100% of the rows were automated


class PricesRow(Row):
    """The study's prices. One that is None counts as 0."""

    currency: str | None
    error: float | None
    errors: dict[str, float] = {}
    review: float | None = None
    predictions: dict[str, float] = {}
    point: float | None
    label: float | None
    update: float | None
    hour: float | None
    kg: float | None


class Change(Row):
    """How the advice differs from that of the study's last finished run."""

    was: str
    why: str  # a clause, such as "2020 is new"


class ChainShare(Row):
    """The three parts that add up to the gain of `continuous:CHAIN`."""

    chain: str
    first_round: Gain
    more_training: Gain
    newer_text: Gain


class Decision(Row):
    """For the undated tasks together, `task` is `average` and `periods` is empty."""

    task: str
    periods: list[str]
    recommended: str
    options: list[OptionRow]
    # gain: the recommended option is worth it.
    # finding: no update is worth it, or none is better or safely cheaper than `current`.
    # saving: it is cheaper than `current` and shown to lose less than min_gain.
    # evidence: too little of it. history: no period to judge on. missing: jobs have not run.
    reason: Reason
    min_gain: float
    current: str | None
    test_labels: int | None
    chains: list[ChainShare] = []
    unlearnt: bool = False  # a dated task's `keep` fails to beat guessing even before the drift
    learnt: bool = True  # some option beats guessing in the judged periods
    guessing: float | None = None  # the score of the best constant or random guess
    guessing_by_period: dict[str, float] = {}
    keep_accuracy: float | None = None
    # Where money follows more than accuracy: a prediction's loss at 0 points. At 100 it has none.
    mean_error: float | None = None
    cheapest: str | None = None  # of the options that are worth it, against `current` if set
    recent_periods: list[str] = []  # the last third of `periods`, if there are three or more
    prices: PricesRow | None = None  # None if the study has none
    volume: float | None = None  # predictions for each period
    volume_assumed: bool = True  # it is the mean of the scored rows, not the user's figure
    advice: Advice | None = None
    periods_lacking: int = 0  # labelled ones, before a study with `[advice]` can have any
    fared: Fared | None = None  # `keep` in the replay
    changed: Change | None = None
    fresh_rows: float | None = None  # that `fresh-labels:all` reads of a period, on average

    @property
    def by_errors(self) -> bool:
        """Whether money and `bar` follow the price of errors, and not the metric."""
        return self.prices is not None and (
            self.prices.error is not None or bool(self.prices.errors)
        )

    @property
    def by_accuracy(self) -> bool:
        """Whether that comes to following accuracy."""
        return self.by_errors and self.mean_error is None

    @property
    def is_priced(self) -> bool:
        """Whether gains have a price, so that verdicts go by net."""
        return self.by_errors or (self.prices is not None and self.prices.point is not None)

    @property
    def updates(self) -> list[OptionRow]:
        """Every option but `keep`, the largest net or gain first and those without one last."""

        def rank(option: OptionRow) -> tuple[bool, float]:
            merit = option.net if self.is_priced else option.gain
            return merit is None, -(merit or 0)

        return sorted(self.options[1:], key=rank)

    @property
    def raised(self) -> list[OptionRow]:
        """The options whose carbon raises their bar."""
        return [o for o in self.options if not self.is_priced and o.bar > self.min_gain]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def featured(self) -> str | None:
        """The option whose figures best explain the verdict."""
        known = [option for option in self.updates if option.gain is not None]
        chosen = [option for option in known if option.name == self.recommended]
        if self.reason == "saving" and not chosen:
            chosen = [option for option in known if option.name == self.current]
        if self.reason == "evidence" and not chosen:
            chosen = [option for option in known if option.verdict == "inconclusive"]
        return next((option.name for option in chosen or known), None)

    def option(self, name: str | None) -> OptionRow | None:
        return next((option for option in self.options if option.name == name), None)


class LabelDrift(Row):
    """F1 of one label under `keep`: up to `train_until`, and in the last period."""

    label: str
    before: float | None
    after: float | None


class NewWord(Row):
    word: str
    period: str
    texts: int


class Ageing(Gain):
    """Points for each period of a classifier's age, at an equal number of labels."""

    model: str
    labels: int  # that each classifier had
    classifiers: int


class Outlook(Row):
    """A closing period that has rows but too few labels, as the classifier of `option` sees it."""

    period: str
    rows: int
    option: str
    shares: dict[str, float]  # of the predicted labels, from 0 to 1
    estimate: float | None  # of accuracy; None unless the method beat "no change" in the past
    error: float | None  # its worst miss on the labelled periods, in points
    last_accuracy: float | None  # in the last labelled period
    labels_needed: int  # random ones, to know the accuracy within 5 points
    new_words: list[str] | None


class Drift(Row):
    task: str
    keep_before: float | None  # keep's score on the periods up to train_until
    slope: Gain  # keep's points per period from train_until on
    shares: dict[str, dict[str, float]]  # period -> label -> share from 0 to 1
    labels: list[LabelDrift]  # largest loss first
    new_words: list[NewWord] | None  # None when [report] new_words = false
    repeats: bool = False  # texts recur, so `keep_before` is not of the test parts alone
    ageing: Ageing | None = None
    outlook: list[Outlook] = []


class Jobs(Row):
    ran: int
    reused: int
    failed: int
    missing: int


class Spent(Row):
    kg: float
    kwh: float
    seconds: float
    methods: list[Method]


class GridRow(Row):
    g_per_kwh: float
    source: str  # in words: "the world average", "GBR", "the study file"
    pue: float


class RecipeUsed(Row):
    """Settings, and the models and tasks that they apply to (`all` for the study's own)."""

    kind: Literal["finetune", "adapt"]
    applies_to: str
    settings: dict[str, Any]


class Setup(Row):
    period: str
    seeds: list[int]
    baseline: str
    comparisons: list[tuple[str, str]]  # the [model, baseline] pairs that the study lists
    recipes: list[RecipeUsed]
    grid: GridRow
    versions: dict[str, str]
    hardware: list[str]
    precisions: list[str]
    scope: str = "paper"
    advises: bool = False  # the study has an `[advice]` table
    auto_seeds: bool = False  # `seeds` are the first, and open options had more


class Findings(Row):
    schema_version: Literal[1] = Field(alias="schema")
    name: str
    setup: Setup
    models: list[ModelRow]
    lines: list[LineageRow]
    tasks: list[TaskRow]  # without `average`
    scores: list[Score]
    perplexity: list[PerplexityRow]
    comparisons: list[ComparisonRow]
    trends: list[Trend]
    alignment: list[Alignment]
    mean_alignment: list[MeanAlignment]
    static_against_adapted: StaticAgainstAdapted | None
    decisions: list[Decision]
    drift: list[Drift]
    jobs: Jobs
    missing: list[str]  # a line for each job that failed or has not run
    spent: Spent
    warnings: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def carbon_matters(self) -> bool:
        """Whether the options' carbon is the study's subject, has a price, or is no trifle."""
        return bool(self.lines) or any(
            (decision.prices and decision.prices.kg)
            or decision.raised
            or any(abs(option.extra_kg or 0) >= _NOTABLE_KG for option in decision.options)
            for decision in self.decisions
        )

    def advises(self, decision: Decision) -> bool:
        """Whether a task's answer is the advice, so that its replay only stands as evidence."""
        return self.setup.advises and decision.task != AVERAGE

    def changes(self, decision: Decision) -> bool:
        """Whether a task's answer is anything but to go on unchanged."""
        if self.advises(decision):
            return decision.advice is not None and not decision.advice.unchanged
        return decision.recommended != (decision.current or "keep")

    def retrains(self, decision: Decision) -> bool:
        """Whether a task's advice is to update now. An experiment has only its verdict."""
        if self.advises(decision):
            return decision.advice is not None and decision.advice.retrain_now
        return decision.recommended != "keep"
