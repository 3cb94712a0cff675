"""How much work a job is, in characters, so that timing some jobs foretells the others."""

import math
from collections import defaultdict
from collections.abc import Iterable

from worthit.energy.attempts import Attempt
from worthit.jobs.kinds import Adapt, Finetune, Job, Perplexity, Predict, Texts

_CHARACTERS_PER_TOKEN = 4.5
_FORWARD_SHARE = 0.25  # of a training step's time
_SELF_LABELLED_SHARE = 0.5  # of the pool; unknown until `keep` has predicted it

# Rough cost of a unit of work, against fine-tuning's. Only for kinds not yet timed.
_RELATIVE_COST = {"Finetune": 1.0, "Adapt": 3.0, "Predict": 0.4, "Perplexity": 0.2}

Family = tuple[str, str, object]


def _characters(texts: Iterable[Texts], max_length: int) -> float:
    return sum(each.characters(max_length * _CHARACTERS_PER_TOKEN) for each in texts)


def work(job: Job) -> float:
    match job:
        case Adapt():
            passes = job.total_steps / math.ceil(job.texts.count / job.recipe.batch_size)
            return passes * _characters([job.texts], job.recipe.max_length)
        case Finetune():
            recipe, pools = job.recipe, [pool.texts for pool in job.self_labelled]
            rows = sum(t.count for t in job.train) + _SELF_LABELLED_SHARE * sum(
                t.count for t in pools
            )
            checks = math.ceil(
                recipe.epochs * math.ceil(rows / recipe.batch_size) / recipe.eval_steps
            )
            epoch = _characters(job.train, recipe.max_length)
            epoch += _SELF_LABELLED_SHARE * _characters(pools, recipe.max_length)
            validation = _FORWARD_SHARE * _characters(job.validation, recipe.max_length)
            return recipe.epochs * epoch + checks * validation
        case Predict():
            return _characters([job.texts], job.max_length)
        case Perplexity():  # a masked copy of the text for each of its tokens
            longest = job.max_length * _CHARACTERS_PER_TOKEN
            return job.texts.characters(longest, power=2) / _CHARACTERS_PER_TOKEN


def family(job: Job) -> Family:
    """Jobs of one family take the same time for a unit of work."""
    alike = job.train[0].digest if isinstance(job, Finetune) else None
    return type(job).__name__, job.model.revision, alike


class Pace:
    """The time that a run has left, from the jobs that it has timed so far."""

    def __init__(self, jobs: list[Job]) -> None:
        self._left: dict[Family, float] = defaultdict(float)
        self._timed: dict[Family, tuple[float, float]] = {}  # seconds, work
        self._at_once = 1  # the most so far, since a worker between two jobs is not gone
        for job in jobs:
            self._left[family(job)] += work(job)

    def finish(self, job: Job, seconds: float | None) -> None:
        self._left[family(job)] -= work(job)
        if seconds is not None:
            before = self._timed.get(family(job), (0.0, 0.0))
            self._timed[family(job)] = (before[0] + seconds, before[1] + work(job))

    def seconds_left(self, running: list[tuple[Job, Attempt, Attempt]]) -> float | None:
        """A running job is timed from its first beat to its last, since it may have resumed."""
        self._at_once = max(self._at_once, len(running))
        timed, left = dict(self._timed), dict(self._left)
        for job, first, last in running:
            if last.steps:
                left[family(job)] -= work(job) * last.step / last.steps
            if last.step > first.step:
                done = work(job) * (last.step - first.step) / last.steps
                timed.setdefault(family(job), (last.seconds - first.seconds, done))
        weighted = sum(_RELATIVE_COST[kind] * done for (kind, _, _), (_, done) in timed.items())
        if not weighted:
            return None
        usual = sum(seconds for seconds, _ in timed.values()) / weighted
        rates = {name: seconds / done for name, (seconds, done) in timed.items() if done}
        seconds = sum(
            amount * rates.get(name, usual * _RELATIVE_COST[name[0]])
            for name, amount in left.items()
        )
        return max(seconds, 0) / self._at_once
