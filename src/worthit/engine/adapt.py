"""One round of language modelling: masked for an encoder, on the next token for a decoder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worthit.engine import lora, memory, model_files, models, training
from worthit.engine.batches import Examples, next_tokens
from worthit.engine.session import PLAIN, Session
from worthit.engine.tokens import OnDemand, Tokens
from worthit.engine.vocabulary import Vocabulary, vocabulary
from worthit.study.errors import InputError
from worthit.study.recipe import AdaptRecipe


@dataclass(frozen=True)
class Adapted:
    steps: int
    loss: float
    """The mean over the steps that had something to predict; 0 if there was none."""
    precision: str
    packed: bool
    resumed_from: int


def mask(texts: Tokens, words: Vocabulary, rate: float, random: np.random.Generator) -> Examples:
    """Pick tokens at `rate`: 80% become the mask, 10% a random token, and 10% stay."""
    ids, positions = texts.flat(), texts.positions()
    ends = np.repeat(texts.lengths, texts.lengths) - words.trailing
    ordinary = (positions >= words.leading) & (positions < ends)
    picks = np.flatnonzero(ordinary & (random.random(len(ids)) < rate))
    targets, fate = ids[picks], random.random(len(picks))
    drawn = random.integers(words.size, size=len(picks))
    # Padding is no word: in the midst of a text, RoBERTa would not even count its position.
    others = np.where((fate < 0.9) & (drawn != words.tokenizer.pad_token_id), drawn, targets)
    ids[picks] = np.where(fate < 0.8, words.tokenizer.mask_token_id, others)
    return Examples(ids, texts.lengths, picks, targets)


def adapt(
    folder: Path,
    texts: Tokens | OnDemand,
    recipe: AdaptRecipe,
    seed: int,
    out: Path,
    session: Session = PLAIN,
    *,
    steps: int | None = None,
) -> Adapted:
    """Train for the recipe's epochs, or for exactly `steps`, and write the model to `out`.

    With LoRA, only the adapter is written. A later round goes on training that adapter.
    """
    if not len(texts):
        raise InputError("There are no texts to adapt the model to.")
    if steps is None:
        steps = recipe.epochs * training.steps_per_epoch(len(texts), recipe.batch_size)
    memory.check_training(folder, recipe, session.device)
    model, words = models.load_language_model(folder, merged=not recipe.lora), vocabulary(folder)
    if recipe.lora and not lora.has_adapter(model):
        lora.add(model, recipe.lora, training.torch_seed(seed, training.ADAPTER))
    network = training.for_training(model, recipe, session)

    def batch(done: int) -> Examples:
        chosen = training.batch_indices(len(texts), recipe.batch_size, seed, done)
        taken, random = texts.take(chosen), training.generator(seed, training.MASKS, done)
        if network.decoder:  # texts of like length share a pass, so that little is padding
            return next_tokens(taken.take(np.argsort(-taken.lengths, kind="stable")))
        return mask(taken, words, recipe.mask_rate, random)

    outcome = training.train(network, training.Course(recipe, seed, steps, batch), session)
    if recipe.lora:
        lora.write(model.base_model, recipe.lora, out / model_files.ROUND_ADAPTER)
    else:
        weights = models.pooler(folder) | outcome.weights | models.buffers(model)
        models.save(model, weights, folder, out)
    progress = outcome.progress
    return Adapted(
        steps=progress.step,
        loss=progress.loss_sum / max(1, progress.loss_steps),
        precision=network.precision,
        packed=network.packed,
        resumed_from=outcome.resumed_from,
    )
