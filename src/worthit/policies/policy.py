"""A policy: what an option parses to. Other packages ask it for facts, never for its terms."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from worthit.policies.adapt_once import AdaptOnce
from worthit.policies.continuous import Continuous
from worthit.policies.every import Every
from worthit.policies.fresh_labels import FreshLabels
from worthit.policies.labelled_by import LabelledBy
from worthit.policies.recalibrate import Recalibrate
from worthit.policies.switch import Switch
from worthit.policies.term import Labels, Slot, Term, Update
from worthit.policies.uncertain import Uncertain
from worthit.policies.when import When
from worthit.policies.window import Window
from worthit.study.recipe import Ability
from worthit.tasks.history import History

AnyTerm = TypeVar("AnyTerm", bound=Term)
_MAIN = ("alone", "model", "labels")


@dataclass(frozen=True)
class Policy:
    terms: tuple[Term, ...] = ()

    def __str__(self) -> str:
        return "+".join(map(str, self.terms)) or "keep"

    def _find(self, kind: type[AnyTerm]) -> AnyTerm | None:
        return next((term for term in self.terms if isinstance(term, kind)), None)

    def update(self, past: History, seed: int) -> Update:
        """The classifier that it would train, knowing only `past`."""
        for term in self.terms:
            past = term.sees(past)
        # Old rows' labels that came late are read only by an option that goes on reading labels.
        known = past if self.buys_labels else past.deployed
        periods = sorted({*known.train, *known.validation}, key=str)
        old = [p for p in periods if not past.is_later(p)]
        update = Update(
            seed, tuple(Labels(p, known.train.get(p), known.validation.get(p)) for p in old)
        )
        for term in self.terms:
            update = term.shape(update, past)
        return update

    def describe(self, unit: str) -> str:
        """A phrase that can be the subject of a sentence."""
        main = [term.describe(unit) for term in self.terms if term.slot in _MAIN]
        details = [term.describe(unit) for term in self.terms if term.slot not in _MAIN]
        return ", ".join([", plus ".join(main), *details]) if main else "keeping the model as it is"

    def phrases(self, unit: str) -> dict[Slot, str]:
        """The words of each term, by its slot."""
        return {term.slot: term.describe(unit) for term in self.terms}

    def without(self, *slots: Slot) -> "Policy":
        """Return the policy without its terms of these kinds."""
        return Policy(tuple(term for term in self.terms if term.slot not in slots))

    def on(self, model: str) -> "Policy":
        """The same way of updating, after a switch to `model`."""
        rest = self.without("model", "alone", "start").terms or (FreshLabels("200"),)
        return Policy((Switch(model), *rest))

    @property
    def needs_one_label(self) -> bool:
        """Whether it takes the labels' shares to add up to 1."""
        return self._find(Recalibrate) is not None

    @property
    def plain(self) -> "Policy":
        """The policy that retrains on the same labels with no further term."""
        kinds = (Switch, FreshLabels, Every) if self.buys_labels else (Switch,)
        return Policy(tuple(term for term in self.terms if isinstance(term, kinds)))

    @property
    def left_alone(self) -> "Policy":
        """The policy that serves with the same model, and never updates it."""
        return Policy(tuple(term for term in self.terms if isinstance(term, Switch)))

    @property
    def method(self) -> "Policy":
        """The terms that say how an update is trained, apart from its model, labels and timing."""
        timing = (Switch, FreshLabels, Every, When)
        return Policy(tuple(term for term in self.terms if not isinstance(term, timing)))

    def routine(self, model: str | None, labels: int | None, every: int = 1) -> "Policy":
        """Return this policy's method on a model, with so many labels (None: all) so often."""
        own = self.method.terms
        moves = [term for term in own if term.slot == "model"] or ([Switch(model)] if model else [])
        fresh = [FreshLabels(str(labels or "all"))] * (labels != 0)
        later = [term for term in own if term.slot in ("labeller", "choice", "forgetting")]
        start = [term for term in own if term.slot == "start"]
        return Policy((*moves, *fresh, *later, *[Every(str(every))] * (every > 1), *start))

    @property
    def window(self) -> int | None:
        """The periods of labels that an update reads, if it forgets the older ones."""
        return int(term.periods) if (term := self._find(Window)) else None

    @property
    def asks(self) -> set[Ability]:
        """What its learner must be able to do."""
        asked = {ability for term in self.terms for ability in term.asks}
        # Whatever is resumed is fine-tuned from then on, and so can do all the rest.
        return {"resuming"} if "resuming" in asked else asked

    @property
    def buys_labels(self) -> bool:
        return self._find(FreshLabels) is not None

    @property
    def picks_hard_rows(self) -> bool:
        """Whether it labels what its classifier is least sure of, and not a random sample."""
        return self._find(Uncertain) is not None

    @property
    def cadence(self) -> int:
        """The periods from one update to the next."""
        return int(term.periods) if (term := self._find(Every)) else 1

    @property
    def trigger(self) -> Callable[[float], bool] | None:
        """The test of a challenger's lead, if the policy updates only on a trigger."""
        return term.fires if (term := self._find(When)) else None

    @property
    def model(self) -> str | None:
        """The model that it switches to."""
        return term.model if (term := self._find(Switch)) else None

    @property
    def labeller(self) -> str | None:
        """The model whose answers it takes for fresh labels."""
        return term.model if (term := self._find(LabelledBy)) else None

    @property
    def lineage(self) -> str | None:
        return term.lineage if (term := self._find(Continuous) or self._find(AdaptOnce)) else None

    @property
    def budget(self) -> int | None:
        """The fresh labels that it asks of each period, if that is a number."""
        return term.count if (term := self._find(FreshLabels)) else None

    @property
    def retrains(self) -> bool:
        """Whether its classifier changes as periods pass."""
        return any(term.retrains for term in self.terms)

    @property
    def needs_dates(self) -> bool:
        return self.retrains or self.lineage is not None

    @property
    def yardstick(self) -> "Policy | None":
        """What continuous training must also beat: the same policy, adapted only once."""
        term = self._find(Continuous)
        if term is None:
            return None
        rest = self.terms[1:] if any(other.slot == "labels" for other in self.terms) else ()
        return Policy((AdaptOnce(term.lineage), *rest))


KEEP = Policy()
LAST_PERIOD_ONLY = Policy((FreshLabels("all"), Window("1")))


def switch_to(model: str) -> Policy:
    return Policy((Switch(model),))


def usual_policies(lineages: list[str], models: list[str]) -> list[Policy]:
    """What a study weighs if it lists no options."""
    chained = [kind(name) for name in lineages for kind in (AdaptOnce, Continuous)]
    terms = [Recalibrate(), FreshLabels("200"), *chained, *map(Switch, models)]
    return [Policy((term,)) for term in terms]
