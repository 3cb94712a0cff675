"""A model's best words for the gaps in a text."""

from pathlib import Path

import numpy as np

from worthit.engine import models
from worthit.engine.batches import Examples
from worthit.engine.network import for_inference
from worthit.engine.vocabulary import quietly, vocabulary
from worthit.study.errors import InputError

MASK = "<mask>"


def fill_mask(folder: Path, text: str, top: int) -> list[list[tuple[str, float]]]:
    """For each `<mask>`, whatever the model's own mask token, words and their probabilities."""
    if top < 1:
        raise InputError(f"The number of words to show must be 1 or more, not {top}.")
    model, words = models.load_masked_lm(folder), vocabulary(folder)
    tokenizer = words.tokenizer
    # A space before a gap belongs to the word that fills it.
    *before, last = text.split(MASK)
    if not before:
        raise InputError(f"The text has no {MASK}. Put one where the model should fill in a word.")
    with quietly():
        frame = tokenizer.encode("")
        ids, picks = frame[: words.leading], []
        for part in before:
            ids += tokenizer.encode(part.rstrip(), add_special_tokens=False)
            picks.append(len(ids))
            ids.append(tokenizer.mask_token_id)
        ids += tokenizer.encode(last, add_special_tokens=False) + frame[words.leading :]
    if len(ids) > words.max_length:
        raise InputError(
            f"The text has {len(ids)} tokens and the model takes {words.max_length}. Shorten it."
        )
    examples = Examples(np.array(ids), np.array([len(ids)]), np.array(picks), np.array(picks))
    (logits_NC,) = for_inference(model, "cpu", "fp32").infer(examples)
    best = logits_NC.softmax(1)[:, : words.size].topk(min(top, words.size))
    return [
        [(tokenizer.decode([word]).strip(), share) for word, share in zip(row, shares, strict=True)]
        for row, shares in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
