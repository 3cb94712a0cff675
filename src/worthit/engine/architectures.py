"""Which architectures the packed path knows, and where their positions start."""

from typing import Any

ROBERTAS = ("roberta", "xlm-roberta", "camembert")


def packs(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type == "modernbert" or (
        absolute and config.model_type in ("bert", "distilbert", *ROBERTAS)
    )


def first_position(config: Any) -> int:
    return int(config.pad_token_id) + 1 if config.model_type in ROBERTAS else 0
