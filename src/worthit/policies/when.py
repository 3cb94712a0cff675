"""`when:X`: update only when a challenger leads the classifier in service by over X points.

The challenger is last period's update, so neither has seen the labels that they are scored on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from worthit.policies.fresh_labels import FreshLabels
from worthit.policies.term import NUMBER, Term


@dataclass(frozen=True)
class When(Term):
    points: str
    word, example, pattern, slot = "when", "fresh-labels:200+when:2", NUMBER, "trigger"

    def conflict(self, others: Sequence[Term]) -> str | None:
        if any(term.slot == "choice" for term in others):
            return "a trigger is scored on random labels, so it cannot go with uncertain"
        labelled = any(isinstance(term, FreshLabels) for term in others)
        return None if labelled else "a trigger needs fresh labels to score the challenger on"

    def fires(self, lead: float) -> bool:
        """Whether a challenger's lead, in points, calls for an update."""
        return lead > float(self.points)

    def describe(self, unit: str) -> str:
        points = f"{self.points} point{'' if self.points == '1' else 's'}"
        return f"releasing a retrained model only when it leads by over {points}"
