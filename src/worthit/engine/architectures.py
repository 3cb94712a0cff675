"""What sets some architectures apart from the rest."""

from typing import Any

ROBERTAS = ("roberta", "xlm-roberta", "camembert")
READ_PADDING = ("convbert", "fnet", "funnel", "nystromformer", "yoso")


def packs(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type == "modernbert" or (
        absolute and config.model_type in ("bert", "distilbert", *ROBERTAS)
    )


def is_decoder(config: Any) -> bool:
    """Tell whether a model that `read_config` let pass is a causal language model."""
    from transformers import MODEL_FOR_MASKED_LM_MAPPING

    return type(config) not in MODEL_FOR_MASKED_LM_MAPPING


def reads_ahead(config: Any) -> bool:
    """Tell whether a decoder was made to attend both ways, and so cannot guess a next token."""
    both_ways = getattr(config, "use_bidirectional_attention", False)
    return bool(both_ways) or not getattr(config, "is_causal", True)


def reads_padding(config: Any) -> bool:
    """Its convolutions, pooling or transforms pass over the mask, so padding changes its output."""
    return config.model_type in READ_PADDING


def needs_fp32(config: Any) -> bool:
    """transformers' code for it fails under autocast."""
    return config.model_type in ("deberta", "xmod")


def first_position(config: Any) -> int:
    return int(config.pad_token_id) + 1 if config.model_type in ROBERTAS else 0
