"""A round of language modelling, and a measure of perplexity."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from worthit.jobs import job, outputs
from worthit.jobs.job import Checkpoint, Context, Job, Needs, Outputs, Sampler, Spec, Texts, Work
from worthit.study.errors import JobError
from worthit.study.recipe import AdaptRecipe

MOST_TOKENIZED_AHEAD = 100_000


@dataclass(frozen=True)
class Adapt(Job):
    model: Checkpoint
    texts: Texts
    recipe: AdaptRecipe
    seed: int
    steps: int | None = None  # a control takes as many as its chain did
    waits = True

    @property
    def spec(self) -> Spec:
        return {
            "kind": "adapt",
            "version": 1,
            "model": self.model.identity,
            "texts": self.texts.digest,
            "recipe": self.recipe.model_dump(exclude={"eval_steps", "patience"}),
            "seed": self.seed,
            "steps": self.total_steps,
        }

    @property
    def needs(self) -> Needs:
        return Needs((self.texts,), self.model, self.recipe.max_length, self.recipe.precision)

    @property
    def total_steps(self) -> int:
        batches = math.ceil(self.texts.count / self.recipe.batch_size)
        return self.steps or self.recipe.epochs * batches

    def work(self) -> Work:
        passes = self.total_steps / math.ceil(self.texts.count / self.recipe.batch_size)
        size, read = self.model.parameters, self.texts.characters(self.recipe.max_length)
        like = (self.model.causal, self.recipe.lora)
        return Work(passes * read, 3 * size, like, kept_bytes=self.recipe.stored_bytes(size))

    def smaller(self, some: Sampler, rows: int) -> list[Job]:
        once, rows = self.recipe.model_copy(update={"epochs": 1}), rows * self.recipe.batch_size
        return [replace(self, texts=some(self.texts, rows), recipe=once, steps=None)]

    def run(self, context: Context) -> Outputs:
        from worthit.engine.adapt import adapt
        from worthit.engine.tokens import OnDemand

        folder, length, out = context.folder, self.recipe.max_length, context.draft / outputs.MODEL
        tokens = (
            OnDemand(folder, context.rows(self.texts)["text"], length)
            if self.texts.count > MOST_TOKENIZED_AHEAD
            else context.tokens(self.texts, length)
        )
        done = adapt(folder, tokens, self.recipe, self.seed, out, context.session, steps=self.steps)
        return {**asdict(done), "texts": len(tokens), "cut": tokens.cut}


@dataclass(frozen=True)
class Perplexity(job.Pass):
    kind = "perplexity"

    def work(self) -> Work:
        """Count a text once for a decoder, and else a masked copy for each of its tokens."""
        if self.model.causal:
            return Work(self.texts.characters(self.max_length), 0.4 * self.model.parameters, True)
        copies = self.texts.characters(self.max_length, power=2) / job.CHARACTERS_PER_TOKEN
        return Work(copies, 0.2 * self.model.parameters)

    def smaller(self, some: Sampler, rows: int) -> list[Job]:
        return [replace(self, texts=some(self.texts, 2 * rows))]

    def run(self, context: Context) -> Outputs:
        from worthit.engine.perplexity import likelihood

        tokens = context.tokens(self.texts, self.max_length)
        losses, counts = likelihood(context.folder, tokens, context.session)
        if not np.isfinite(losses).all():
            raise JobError("the model gives NaN. Lower `learning_rate` under [adapt]")
        sums = {"loss": float(losses.sum()), "tokens": int(counts.sum())}
        return {**sums, "texts": len(tokens), "cut": tokens.cut}
