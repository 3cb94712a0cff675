"""Does a job with the engine. Importing this imports torch."""

import functools
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from worthit.engine.adapt import adapt
from worthit.engine.classifier import predict
from worthit.engine.finetune import finetune
from worthit.engine.models import describe
from worthit.engine.perplexity import pseudo_likelihood
from worthit.engine.session import Session
from worthit.engine.tokens import OnDemand, Tokens, tokenize
from worthit.jobs import outputs
from worthit.jobs.kinds import (
    SELF_LABEL_PROBABILITY,
    Adapt,
    Finetune,
    Job,
    Perplexity,
    Predict,
    Texts,
)
from worthit.store import weights
from worthit.store.store import Store
from worthit.study.errors import JobError
from worthit.tasks.parts import read_part

MOST_TOKENIZED_AHEAD = 100_000


@dataclass(frozen=True)
class Workplace:
    store: Store
    model: Path  # the folder of the job's checkpoint
    inputs: Path  # holds each part under its digest
    draft: Path  # an empty folder for the result's files
    session: Session

    def tokens(self, texts: Texts, max_length: int) -> Tokens:
        return tokenize(
            self.model,
            read_part(self.inputs / texts.digest)["text"],
            max_length,
            cache=self.store.cache("tokens"),
            name=texts.digest,
            # Texts tokenized are not the job's steps, and would mislead the time left.
            session=Session(tick=lambda done, total: self.session.tick(0, 0)),
        )

    def labels(self, parts: tuple[Texts, ...]) -> list[str]:
        columns = (read_part(self.inputs / texts.digest)["label"] for texts in parts)
        return [label for column in columns for label in column.to_pylist()]


@functools.cache
def warm_up(model: Path) -> None:
    """Import a model's code before the meter starts, or the first job would pay for all."""
    describe(model)


def perform(job: Job, place: Workplace) -> dict[str, Any]:
    """Write the job's files into `place.draft`, and return its plain outputs."""
    match job:
        case Adapt():
            return _adapt(job, place)
        case Finetune():
            return _finetune(job, place)
        case Predict():
            return _predict(job, place)
        case Perplexity():
            return _perplexity(job, place)


def _adapt(job: Adapt, place: Workplace) -> dict[str, Any]:
    tokens: Tokens | OnDemand
    if job.texts.count > MOST_TOKENIZED_AHEAD:
        texts = read_part(place.inputs / job.texts.digest)["text"]
        tokens = OnDemand(place.model, texts, job.recipe.max_length)
    else:
        tokens = place.tokens(job.texts, job.recipe.max_length)
    out = place.draft / outputs.MODEL
    done = adapt(place.model, tokens, job.recipe, job.seed, out, place.session, steps=job.steps)
    return {**asdict(done), "texts": len(tokens), "cut": tokens.cut}


def _finetune(job: Finetune, place: Workplace) -> dict[str, Any]:
    length = job.recipe.max_length
    train = [place.tokens(texts, length) for texts in job.train]
    labels = place.labels(job.train)
    for pool in job.self_labelled:
        names, probabilities = outputs.read_probabilities(place.store.folder(pool.key))
        sure = np.flatnonzero(probabilities.max(axis=1) >= SELF_LABEL_PROBABILITY)
        train.append(place.tokens(pool.texts, length).take(sure))
        labels += [names[best] for best in probabilities[sure].argmax(axis=1)]
    counts = Counter(labels)
    codes = {label: code for code, label in enumerate(sorted(counts))}

    # A label that the classifier does not have gives no loss to validate on.
    held = np.array([codes.get(label, -1) for label in place.labels(job.validation)])
    known = np.flatnonzero(held >= 0)
    validation = Tokens.join([place.tokens(texts, length) for texts in job.validation]).take(known)
    tokens, file = Tokens.join(train), place.draft / "weights.safetensors"
    done = finetune(
        place.model,
        tokens,
        np.array([codes[label] for label in labels]),
        validation,
        held[known],
        len(codes),
        job.recipe,
        job.seed,
        file,
        place.session,
    )
    return {
        **asdict(done),
        "labels": list(codes),
        "counts": [counts[label] for label in codes],
        "texts": len(tokens),
        "cut": tokens.cut,
        "weights": weights.put(place.store, job.key, file),
    }


def _predict(job: Predict, place: Workplace) -> dict[str, Any]:
    classifier, file = place.store.result(job.classifier), weights.path(place.store, job.classifier)
    if classifier is None or file is None:
        raise JobError("its classifier has vanished from the store. Run again to rebuild it")
    tokens = place.tokens(job.texts, job.max_length)
    began = time.perf_counter()
    probabilities = predict(place.model, file, tokens, place.session)
    seconds = time.perf_counter() - began
    if not np.isfinite(probabilities).all():
        raise JobError("the classifier gives NaN. Lower `learning_rate`")
    outputs.write_probabilities(place.draft, classifier.outputs["labels"], probabilities)
    return {"texts": len(tokens), "cut": tokens.cut, "seconds": seconds}


def _perplexity(job: Perplexity, place: Workplace) -> dict[str, Any]:
    tokens = place.tokens(job.texts, job.max_length)
    losses, counts = pseudo_likelihood(place.model, tokens, place.session)
    if not np.isfinite(losses).all():
        raise JobError("the model gives NaN. Lower `learning_rate` under [adapt]")
    return {
        "loss": float(losses.sum()),
        "tokens": int(counts.sum()),
        "texts": len(tokens),
        "cut": tokens.cut,
    }
