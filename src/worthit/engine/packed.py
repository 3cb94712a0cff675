"""The forward pass over rows that hold several texts each.

It reads the layers of a transformers model and computes what that model would, but only what
the picked slots depend on: after the last layer's attention, the other slots are dropped.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from worthit.engine.architectures import first_position
from worthit.engine.batches import Batch
from worthit.engine.layers import attend, attend_from_few, dropout, linear, norm, on_gpu, rate
from worthit.engine.slots import AllSlots, TextSlots

FEW = 1 / 4  # of the slots, as queries
WIDE = 512  # units: in a narrower model, leaving out the filler costs what it saves


def class_logits(model: Any, batch: Batch) -> Tensor:
    kind = model.config.model_type
    if kind == "modernbert":
        mean = model.config.classifier_pooling == "mean"
        hidden_NH = _modernbert_head(model.head, _modernbert(model.model, batch, mean=mean))
        return linear(dropout(hidden_NH, rate(model.drop)), model.classifier)
    hidden_NH = _bert(model.base_model, batch)
    if kind == "bert":
        hidden_NH = linear(hidden_NH, model.bert.pooler.dense).tanh()
    elif kind == "distilbert":
        hidden_NH = linear(hidden_NH, model.pre_classifier).relu()
    else:
        head = model.classifier
        hidden_NH = linear(dropout(hidden_NH, rate(head.dropout)), head.dense).tanh()
        return linear(dropout(hidden_NH, rate(head.dropout)), head.out_proj)
    return linear(dropout(hidden_NH, rate(model.dropout)), model.classifier)


def hidden_states(encoder: Any, batch: Batch) -> Tensor:
    """The last layer of a model without a head, at the picked slots."""
    if encoder.config.model_type == "modernbert":
        return _modernbert(encoder, batch, mean=False)
    return _bert(encoder, batch)


def word_features(model: Any, batch: Batch) -> Tensor:
    """What the masked-LM head gives to its last layer, the one as wide as the vocabulary."""
    kind = model.config.model_type
    if kind == "modernbert":
        return _modernbert_head(model.head, _modernbert(model.model, batch, mean=False))
    if kind == "bert":
        head = model.cls.predictions.transform
        dense, activation, last = head.dense, head.transform_act_fn, head.LayerNorm
    elif kind == "distilbert":
        dense, activation, last = model.vocab_transform, model.activation, model.vocab_layer_norm
    else:
        dense, activation, last = model.lm_head.dense, functional.gelu, model.lm_head.layer_norm
    return norm(activation(linear(_bert(model.base_model, batch), dense)), last)


def _bias(batch: Batch, dtype: torch.dtype, window: int | None = None) -> Tensor:
    """Keeps attention inside a text. Filler attends to filler, so that no row is empty."""
    seen_RLL = batch.texts_RL[:, :, None] == batch.texts_RL[:, None, :]
    if window is not None:
        seen_RLL = seen_RLL.triu(-window).tril(window)
    return torch.where(seen_RLL, 0.0, -torch.inf).to(dtype)[:, None]


class _Block(NamedTuple):
    """A BERT layer's parts, which DistilBERT has under other names."""

    projections: tuple[nn.Linear, nn.Linear, nn.Linear]
    attention_rate: float
    merge: nn.Linear
    merge_rate: float
    merge_norm: nn.LayerNorm
    widen: nn.Linear
    activation: Any
    narrow: nn.Linear
    narrow_rate: float
    narrow_norm: nn.LayerNorm


def _bert_block(layer: Any) -> _Block:
    heads, merge = layer.attention.self, layer.attention.output
    return _Block(
        projections=(heads.query, heads.key, heads.value),
        attention_rate=rate(heads.dropout),
        merge=merge.dense,
        merge_rate=rate(merge.dropout),
        merge_norm=merge.LayerNorm,
        widen=layer.intermediate.dense,
        activation=layer.intermediate.intermediate_act_fn,
        narrow=layer.output.dense,
        narrow_rate=rate(layer.output.dropout),
        narrow_norm=layer.output.LayerNorm,
    )


def _distilbert_block(layer: Any) -> _Block:
    return _Block(
        projections=(layer.attention.q_lin, layer.attention.k_lin, layer.attention.v_lin),
        attention_rate=rate(layer.attention.dropout),
        merge=layer.attention.out_lin,
        merge_rate=0.0,
        merge_norm=layer.sa_layer_norm,
        widen=layer.ffn.lin1,
        activation=layer.ffn.activation,
        narrow=layer.ffn.lin2,
        narrow_rate=rate(layer.ffn.dropout),
        narrow_norm=layer.output_layer_norm,
    )


def _bert(encoder: Any, batch: Batch) -> Tensor:
    config, embeddings = encoder.config, encoder.embeddings
    if distilled := config.model_type == "distilbert":
        blocks = [_distilbert_block(layer) for layer in encoder.transformer.layer]
    else:
        blocks = [_bert_block(layer) for layer in encoder.encoder.layer]
    dtype = blocks[0].merge.weight.dtype
    slots = every = AllSlots(batch, config.num_attention_heads)
    if encoder.training and config.hidden_size >= WIDE and _is_bound_by_arithmetic(blocks[0]):
        slots = TextSlots(batch, config.num_attention_heads)
    hidden_TH = embeddings.word_embeddings(slots.take(batch.ids_RL))
    if not distilled:
        hidden_TH = hidden_TH + embeddings.token_type_embeddings.weight[0]
    positions_T = slots.take(batch.positions_RL) + first_position(config)
    hidden_TH = norm(hidden_TH + embeddings.position_embeddings(positions_T), embeddings.LayerNorm)
    hidden_TH = slots.dropout(hidden_TH, rate(embeddings.dropout))
    bias_R1LL = _bias(batch, dtype)
    for block in blocks:
        if block is blocks[-1]:
            hidden_TH, slots = slots.with_filler(hidden_TH), every
            mixed_TH = _attend_from_picks(block, hidden_TH.to(dtype), every, bias_R1LL)
            hidden_TH = hidden_TH.index_select(0, batch.picks_N)
        else:
            inputs_TH = hidden_TH.to(dtype)
            query, key, value = (slots.split_heads(linear(inputs_TH, p)) for p in block.projections)
            mixed_TH = slots.join_heads(attend(query, key, value, bias_R1LL, block.attention_rate))
        update_TH = slots.dropout(linear(mixed_TH, block.merge), block.merge_rate)
        hidden_TH = norm(hidden_TH + update_TH, block.merge_norm)
        update_TH = linear(block.activation(linear(hidden_TH, block.widen)), block.narrow)
        hidden_TH = norm(hidden_TH + slots.dropout(update_TH, block.narrow_rate), block.narrow_norm)
    return hidden_TH


def _is_bound_by_arithmetic(block: _Block) -> bool:
    """In bf16, a CPU compiles a kernel for each new shape, and a GPU waits on launches."""
    return block.merge.weight.dtype == torch.float32 and not on_gpu(block.merge.weight)


def _attend_from_picks(
    block: _Block, inputs_TH: Tensor, slots: AllSlots, bias_R1LL: Tensor
) -> Tensor:
    """Return the last layer's attention at the picked slots: [N, H]."""
    (rows, length, _), picks_N = slots.batch.shape, slots.batch.picks_N
    asking_TH, (of_query, of_key, of_value) = inputs_TH, block.projections
    # On a GPU, this would only add launches.
    if not on_gpu(inputs_TH):
        asking, picks_N = slots.batch.queries()
        asking_TH = inputs_TH.index_select(0, asking)
        bias_R1LL = bias_R1LL.view(-1, length)[asking].view(rows, 1, -1, length)
    query = slots.split_heads(linear(asking_TH, of_query))
    if _is_bound_by_arithmetic(block) and len(asking_TH) <= FEW * len(inputs_TH):
        inputs_RLH = inputs_TH.view(rows, length, -1)
        mixed = attend_from_few(
            query, inputs_RLH, of_key, of_value, bias_R1LL, block.attention_rate
        )
    else:
        key, value = (slots.split_heads(linear(inputs_TH, p)) for p in (of_key, of_value))
        mixed = attend(query, key, value, bias_R1LL, block.attention_rate)
    return slots.join_heads(mixed).index_select(0, picks_N)


def _modernbert(encoder: Any, batch: Batch, *, mean: bool) -> Tensor:
    """The picked slots, or with `mean` the mean of each picked slot's text."""
    config, embeddings = encoder.config, encoder.embeddings
    rows, length, _ = batch.shape
    hidden_TH = norm(embeddings.tok_embeddings(batch.ids_RL.flatten()), embeddings.norm)
    hidden_TH = dropout(hidden_TH, rate(embeddings.drop))
    dtype = encoder.layers[0].attn.Wo.weight.dtype
    windows = {"full_attention": None, "sliding_attention": config.sliding_window}
    kinds = set(config.layer_types)
    biases = {kind: _bias(batch, dtype, windows[kind]) for kind in kinds}
    angles = {kind: encoder.rotary_emb(hidden_TH, batch.positions_RL, kind) for kind in kinds}
    for layer, kind in zip(encoder.layers, config.layer_types, strict=True):
        first = isinstance(layer.attn_norm, nn.Identity)
        heads = linear(hidden_TH if first else norm(hidden_TH, layer.attn_norm), layer.attn.Wqkv)
        query, key, value = heads.view(rows, length, 3, config.num_attention_heads, -1).unbind(2)
        mixed_RALD = attend(
            _rotate(query, *angles[kind]).transpose(1, 2),
            _rotate(key, *angles[kind]).transpose(1, 2),
            value.transpose(1, 2),
            biases[kind],
            config.attention_dropout if encoder.training else 0.0,
        )
        mixed_TH = mixed_RALD.transpose(1, 2).reshape(rows * length, -1)
        if layer is encoder.layers[-1] and not mean:
            hidden_TH = hidden_TH.index_select(0, batch.picks_N)
            mixed_TH = mixed_TH.index_select(0, batch.picks_N)
        hidden_TH = hidden_TH + dropout(linear(mixed_TH, layer.attn.Wo), rate(layer.attn.out_drop))
        wide, gate = linear(norm(hidden_TH, layer.mlp_norm), layer.mlp.Wi).chunk(2, dim=1)
        gated = dropout(layer.mlp.act(wide) * gate, rate(layer.mlp.drop))
        hidden_TH = hidden_TH + linear(gated, layer.mlp.Wo)
    hidden_TH = norm(hidden_TH, encoder.final_norm)
    if not mean:
        return hidden_TH
    texts_T = batch.texts_RL.flatten()
    members_NT = (texts_T[batch.picks_N, None] == texts_T).float()
    return members_NT @ hidden_TH / members_NT.sum(1, keepdim=True)


def _rotate(heads_RLAD: Tensor, cos_RLD: Tensor, sin_RLD: Tensor) -> Tensor:
    first, second = heads_RLAD.chunk(2, dim=3)
    turned_RLAD = torch.cat([-second, first], dim=3)
    return (heads_RLAD * cos_RLD[:, :, None] + turned_RLAD * sin_RLD[:, :, None]).to(first.dtype)


def _modernbert_head(head: Any, hidden_NH: Tensor) -> Tensor:
    return norm(head.act(linear(hidden_NH, head.dense)), head.norm)
