"""How a model is trained: the `[finetune]` and `[adapt]` tables."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

Precision = Literal["auto", "fp32", "bf16", "fp16"]
# What a term of an option may ask of a learner.
Ability = Literal["training", "probabilities", "weights", "resuming"]
Count = Annotated[int, Field(ge=1, strict=True)]


class Table(BaseModel):
    """A table of the study file: immutable, and with no key that we do not know."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Recipe(Table):
    """Fine-tuning. The defaults are Table 2 of the paper."""

    max_length: int = Field(default=256, ge=4)
    batch_size: Count = 32
    micro_batch_size: Count | None = None
    epochs: Count = 10
    learning_rate: float = Field(default=2e-5, gt=0)
    warmup: float = Field(default=0.1, ge=0, le=1)
    weight_decay: float = Field(default=0.01, ge=0)
    eval_steps: Count = 500
    precision: Precision = "auto"
    patience: Count | None = None

    def overridden_by(self, *others: "Recipe | None") -> Self:
        """This recipe with every key that the others set themselves; the last one wins."""
        changes = {
            key: value
            for other in others
            if other is not None
            for key, value in other.model_dump(exclude_unset=True).items()
        }
        return self.model_copy(update=changes)


class AdaptRecipe(Recipe):
    """Masked language modelling. A round has no validation, so it keeps its last step."""

    epochs: Count = 1
    learning_rate: float = Field(default=5e-5, gt=0)
    mask_rate: float = Field(default=0.15, gt=0, le=1)
