"""What a model's folder says about how to run it, and whether that matters for a task's texts."""

import re
from dataclasses import dataclass, field

import pyarrow.compute as pc

from worthit.engine.usage import Habits, Modules, Usage
from worthit.jobs.job import Spec
from worthit.tasks.history import History

_MORE_TOKENS_THAN_BYTES = 8  # those around a text, and a mark at its start


@dataclass(frozen=True)
class Conventions:
    habits: Habits | None = None  # None until a command has opened the model
    modules: Modules = field(default_factory=Modules)

    @property
    def max_length(self) -> int | None:
        """The most tokens of a text that the model's own library reads."""
        return self.modules.max_length or (self.habits.max_length if self.habits else None)

    def change_tokens(self, history: History, plain_length: int, length: int) -> bool:
        """Tell whether a task's text, cut to `length`, may get other tokens than in training.

        Results that were stored with the tokens of training, cut to `plain_length`, hold otherwise.
        """
        if (habits := self.habits) is None:
            return False
        sides = history.train, history.validation, history.test, history.pool, history.scored
        tables = {id(part.table): part.table for side in sides for part in side.values()}
        shorter, longer = sorted(min(habits.positions, each) for each in (plain_length, length))
        special = "|".join(map(re.escape, habits.special))
        for texts in (table["text"] for table in tables.values()):
            most = (pc.max(pc.binary_length(texts)).as_py() or 0) + _MORE_TOKENS_THAN_BYTES
            if most > shorter and (habits.cuts_left or shorter < longer):
                return True
            if special and pc.any(pc.match_substring_regex(texts, special)).as_py():
                return True
        return habits.raw_tweets


def own_spec(usage: Usage, matters: bool) -> Spec:
    """Return what a model's usage adds to a job's key: nothing, unless it changes the result."""
    return {"usage": usage.model_dump(exclude_defaults=True)} if matters else {}
