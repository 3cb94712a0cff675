"""How well a model predicts texts: by each next token, or by each token masked in turn."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from worthit.engine import models
from worthit.engine.architectures import is_decoder
from worthit.engine.batches import Examples, by_length, next_tokens
from worthit.engine.devices import resolve_precision
from worthit.engine.network import MAX_LOGITS, for_inference
from worthit.engine.session import PLAIN, Session
from worthit.engine.tokens import Tokens, offsets
from worthit.engine.vocabulary import read_config, vocabulary
from worthit.study.recipe import Precision

# Below this width, the matrix products are too small a share of the time for bf16 to pay.
WIDE = 512


def likelihood(
    folder: Path, tokens: Tokens, session: Session = PLAIN
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return each text's summed negative log-likelihood, and the number of tokens predicted.

    A decoder predicts all tokens but the first. An encoder gives its pseudo-likelihood.
    """
    if not is_decoder(read_config(folder)):
        return pseudo_likelihood(folder, tokens, session)
    # GPT-2's logits are near -100, which bf16 rounds to halves.
    network = for_inference(models.load_language_model(folder), session.device, "fp32")
    counts, sums, done = tokens.lengths.astype(np.int64) - 1, np.zeros(len(tokens)), 0
    for chosen in by_length(tokens.lengths, network.training_tokens or 1):
        if len((examples := next_tokens(tokens.take(chosen))).picks):
            losses_N = network.losses(examples).cpu().numpy()
            np.add.at(sums, np.repeat(chosen, counts[chosen]), losses_N)
        done += len(chosen)
        session.tick(done, len(tokens))
    return sums, counts


def pseudo_likelihood(
    folder: Path, tokens: Tokens, session: Session = PLAIN, precision: Precision = "auto"
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return what `likelihood` does, with each token masked in turn (Salazar et al., 2020)."""
    model, words = models.load_masked_lm(folder), vocabulary(folder)
    if precision == "auto" and model.config.hidden_size < WIDE:
        precision = "fp32"
    chosen_precision = resolve_precision(precision, session.device, model.config)
    network = for_inference(model, session.device, chosen_precision)
    counts = np.maximum(tokens.lengths.astype(np.int64) - words.leading - words.trailing, 0)
    # One copy of a text for each of its tokens.
    texts = np.repeat(np.arange(len(tokens)), counts)
    positions = np.arange(len(texts)) - offsets(counts)[texts] + words.leading
    # Very short texts count as longer, so that a batch's logits are bounded too.
    least = -(-network.inference_tokens * words.size // MAX_LOGITS)
    sums, done = np.zeros(len(tokens)), 0
    for chosen in by_length(np.maximum(tokens.lengths[texts], least), network.inference_tokens):
        copies = tokens.take(texts[chosen])
        ids, picks = copies.flat(), offsets(copies.lengths) + positions[chosen]
        targets = ids[picks]
        ids[picks] = words.tokenizer.mask_token_id
        losses_N = network.losses(Examples(ids, copies.lengths, picks, targets))
        np.add.at(sums, texts[chosen], losses_N.cpu().numpy())
        done += len(chosen)
        session.tick(done, len(texts))
    return sums, counts
