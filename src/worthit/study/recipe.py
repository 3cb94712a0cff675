"""How a model is trained: the `[finetune]` and `[adapt]` tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_serializer, model_validator

Precision = Literal["auto", "fp32", "bf16", "fp16"]
# What a term of an option may ask of a learner.
Ability = Literal["training", "probabilities", "weights", "resuming"]
Count = Annotated[int, Field(ge=1, strict=True)]
LORA_RATE = 3e-4  # adapters hardly move at the rates that suit a whole model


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
    lora: Annotated[Count, Field(le=1024)] | None = None  # the rank of its adapters

    @model_validator(mode="before")
    @classmethod
    def _rate_for_lora(cls, keys: Any) -> Any:
        has_lora = isinstance(keys, dict) and keys.get("lora")
        return {"learning_rate": LORA_RATE} | keys if has_lora else keys

    @model_serializer(mode="wrap")
    def _keys(self, dump: Any) -> Any:
        """Leave `lora` out while it is unset, since a recipe is part of a job's key."""
        return {key: value for key, value in dump(self).items() if key != "lora" or value}

    def __str__(self) -> str:
        return " ".join(f"{key}={value!r}" for key, value in self.model_dump().items())

    def stored_bytes(self, parameters: int) -> int:
        """Return about the size of what is trained. A rank of LoRA adds a thousandth of a model."""
        return 4 * (parameters * self.lora // 1000 if self.lora else parameters)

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
    """A round of language modelling. It has no validation, so it keeps its last step."""

    epochs: Count = 1
    learning_rate: float = Field(default=5e-5, gt=0)
    mask_rate: float = Field(default=0.15, gt=0, le=1)
