"""`recalibrate`: `keep`, with the classes' shares re-estimated on the latest texts."""

from dataclasses import dataclass, replace

from worthit.policies.term import Term, Update
from worthit.tasks.history import History


@dataclass(frozen=True)
class Recalibrate(Term):
    word, example, slot = "recalibrate", "recalibrate", "alone"
    asks = ("training", "probabilities")

    def shape(self, update: Update, past: History) -> Update:
        return replace(update, priors=next(reversed(past.pool), None))

    def describe(self, unit: str) -> str:
        return "recalibrating to the latest class shares"
