"""What the parts of `results.json` are built from."""

from pydantic import BaseModel, ConfigDict


class Row(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, serialize_by_alias=True)


class Gain(Row):
    """A difference in points, with its interval."""

    gain: float | None = None
    low: float | None = None
    high: float | None = None
    few_seeds: bool = False  # they make the interval too wide to tell anything

    @property
    def direction(self) -> int:
        """1 or -1 where the whole interval is on that side of 0, and 0 otherwise."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)


class Fared(Row):
    """A model's latest score. A small period is quoted only with its 95% interval."""

    period: str
    score: float
    low: float | None = None
    high: float | None = None
