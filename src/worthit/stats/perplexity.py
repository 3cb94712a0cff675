"""Perplexity from summed losses."""

import math


def perplexity_of(loss: float, tokens: int, texts: int, count_special_tokens: bool) -> float | None:
    """TimeLMs also counts each text's two special tokens, though they are never masked."""
    count = tokens + 2 * texts * count_special_tokens
    return math.exp(loss / count) if tokens and loss / count < 700 else None
