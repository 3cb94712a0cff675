"""A `[[models]]` entry of a study, and the list of learners that it may choose from."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from worthit.learners.as_is import AsIs
from worthit.learners.estimator import Estimator
from worthit.learners.finetune import FineTuning
from worthit.learners.learner import Learner, Traits
from worthit.learners.linear import Linear
from worthit.learners.logged import Logged
from worthit.study.entries import Cost, Location, PeriodName, model_name
from worthit.study.errors import suggestion
from worthit.study.recipe import Recipe, Table

_ALL: list[type[Learner]] = [FineTuning, Linear, AsIs, Estimator, Logged]
LEARNERS = {learner.traits.name: learner for learner in _ALL}
# The learners that worthit chooses where a study or a command names none.
TUNED, STAND_IN, READY_MADE = FineTuning.traits, Linear.traits, AsIs.traits


def nameable() -> list[str]:
    """List the learners that the key `learner` may name. Any other has a key of its own."""
    return [name for name, each in LEARNERS.items() if not each.traits.chosen_by]


def _learner(name: str) -> str:
    if name not in nameable():
        raise ValueError(f"{name!r} is no learner. {suggestion(name, nameable())}")
    return name


def _estimator(value: object) -> object:
    if isinstance(value, str) and not re.fullmatch(r"\w+(\.\w+)*:\w+", value):
        raise ValueError(f'write MODULE:FUNCTION, as in "router:make" for router.py, not {value!r}')
    return value


class ModelEntry(Table):
    name: Annotated[str, AfterValidator(model_name)]
    source: Annotated[str, BeforeValidator(str)] | None = None
    revision: str | None = None
    parent: str | None = None
    until: PeriodName | None = None
    cost: Cost | None = None
    finetune: Recipe | None = None
    parameters: Annotated[int, Field(ge=1)] | None = None
    finetune_cost: Cost | None = None
    learner: Annotated[str, AfterValidator(_learner)] = TUNED.name
    ngrams: bool = True
    max_length: Annotated[int, Field(ge=4)] | None = None
    prompt: str | None = None
    labels: dict[str, str] | None = None
    predictions: str | None = None
    prediction_cost: Cost | None = None
    confidence: str | None = None
    estimator: Annotated[Any, PlainValidator(_estimator)] = None
    folder: Location | None = None

    @property
    def traits(self) -> Traits:
        """The traits of the learner that this entry's keys choose."""
        for learner in LEARNERS.values():
            if (key := learner.traits.chosen_by) and getattr(self, key) is not None:
                return learner.traits
        return LEARNERS[self.learner].traits

    @property
    def runs(self) -> bool:
        """Whether the model can predict here. Otherwise it only has imported scores."""
        return self.source is not None or not self.traits.needs_source

    @model_validator(mode="after")
    def _one_learner(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        special, own = {key for each in LEARNERS.values() for key in each.traits.keys}, self.traits
        if stray := sorted(given & special.difference(own.keys)):
            raise ValueError(f"{stray[0]!r} does not apply to the learner {own.name}. Remove it")
        if self.source is None and (own.ready_made or not self.ngrams):
            raise ValueError("this model needs a `source`: a Hub id or a folder")
        return self
