"""Tiny random models with real tokenizers, built offline."""

import string
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

PACKED = ("bert", "roberta", "xlm-roberta", "distilbert", "modernbert", "bertweet")
PADDED = "electra"
CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
POSITIONS = 130


def tiny_model(
    folder: Path,
    architecture: str = "bert",
    *,
    words: Sequence[str] = (),
    seed: int = 0,
    masked_lm: bool = True,
    hidden: int = 32,
    **settings: object,
) -> Path:
    """Write a two-layer model in which each of `words` is one token.

    `architecture` is one of `PACKED`, or `PADDED`; `settings` go into its configuration.
    """
    folder.mkdir(parents=True, exist_ok=True)
    words = list(dict.fromkeys(words))
    write = {
        "roberta": _write_byte_pairs,
        "xlm-roberta": _write_unigrams,
        "bertweet": _write_bertweet,
    }.get(architecture, _write_word_pieces)
    tokenizer = write(folder, words)
    config = _config(architecture, tokenizer, hidden, settings)
    kind = transformers.AutoModelForMaskedLM if masked_lm else transformers.AutoModel
    transformers.logging.disable_progress_bar()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        kind.from_config(config).save_pretrained(folder)
    return folder


def tiny_decoder(folder, architecture="gpt2", *, words=(), **settings):
    """Write a two-layer decoder without dropout. Like GPT-2's, its tokenizer has no padding token.

    That of "llama" also opens each text with a token of its own.
    """
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    whole = [f"Ġ{word}" for word in dict.fromkeys(words)]
    merges = list(dict.fromkeys((w[:end], w[end]) for w in whole for end in range(1, len(w))))
    vocab = _numbered([*alphabet, *map("".join, merges), "<|endoftext|>"])
    first = {"add_bos_token": architecture == "llama"}
    tokenizer = transformers.GPT2Tokenizer(vocab, merges, add_prefix_space=True, **first)
    tokenizer.save_pretrained(folder)
    ends = dict.fromkeys(["bos_token_id", "eos_token_id"], tokenizer.eos_token_id)
    own = {
        "gpt2": dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0),
        "opt": {"dropout": 0.0, "ffn_dim": 64, "word_embed_proj_dim": 32, "init_std": 0.2},
    }.get(architecture, {})
    config = _config(
        architecture, tokenizer, 32, {"initializer_range": 0.2} | ends | own | settings
    )
    transformers.logging.disable_progress_bar()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


def tiny_classifier(folder, encoder, data, names=None):
    """Fine-tune with plain transformers. `names` are what the head calls the sorted labels."""
    labels = sorted(set(data.label))
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    batch = tokenizer(list(data.text), padding=True, return_tensors="pt")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            encoder, id2label=dict(enumerate(names or labels))
        )
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(30):
        optimizer.zero_grad()
        model(
            **batch, labels=torch.tensor([labels.index(label) for label in data.label])
        ).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _config(architecture, tokenizer, hidden, settings):
    values = {
        "vocab_size": len(tokenizer),
        "pad_token_id": tokenizer.pad_token_id,
        "max_position_embeddings": POSITIONS,
    }
    if architecture == "distilbert":
        values |= {"dim": hidden, "hidden_dim": 2 * hidden, "n_layers": 2, "n_heads": 2}
    else:
        values |= {
            "hidden_size": hidden,
            "intermediate_size": 2 * hidden,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
        }
    if architecture == "modernbert":
        first, last = tokenizer.cls_token_id, tokenizer.sep_token_id
        values |= {"local_attention": 8, "global_attn_every_n_layers": 2}
        values |= {"cls_token_id": first, "bos_token_id": first}
        values |= {"sep_token_id": last, "eos_token_id": last}
    elif architecture == "electra":
        values["embedding_size"] = hidden
    elif architecture == "bertweet":
        architecture, values["tokenizer_class"] = "roberta", "BertweetTokenizer"
    return transformers.AutoConfig.for_model(architecture, **values | settings)


def _numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def _write_word_pieces(folder, words):
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*CHARACTERS, *(f"##{character}" for character in CHARACTERS)]
    vocab = _numbered([*special, *pieces, *(word.lower() for word in words)])
    tokenizer = transformers.BertTokenizer(vocab=vocab)
    tokenizer.save_pretrained(folder)
    return tokenizer


def _write_byte_pairs(folder, words):
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=True)
    whole = [piece for word in words for piece, _ in splitter.pre_tokenize_str(word)]
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    vocab = _numbered(["<s>", "<pad>", "</s>", "<unk>", *alphabet, *whole, "<mask>"])
    # With every word's mark of a leading space merged first, prefixes grow left to right.
    merges = [(word[:end], word[end]) for word in whole for end in range(1, len(word))]
    vocab = _numbered([*vocab, *(left + right for left, right in merges)])
    tokenizer = transformers.RobertaTokenizer(
        vocab=vocab, merges=list(dict.fromkeys(merges)), add_prefix_space=True
    )
    tokenizer.save_pretrained(folder)
    return tokenizer


def _write_unigrams(folder, words):
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = _numbered([*special, "▁", *CHARACTERS, *(f"▁{word}" for word in words), "<mask>"])
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        cls_token="<s>",
        sep_token="</s>",
        pad_token="<pad>",
        unk_token="<unk>",
        mask_token="<mask>",
    )
    tokenizer.save_pretrained(folder)
    return tokenizer


def _write_bertweet(folder, words):
    """The two files of the original repository, which has no tokenizer configuration."""
    pieces = [*CHARACTERS, *(f"{character}@@" for character in CHARACTERS), *words]
    merges = []
    for word in words:
        # Merge as far as the earlier merges allow, then add the ones that are lacking.
        parts = [*word[:-1], f"{word[-1]}</w>"]
        while len(parts) > 1:
            pairs = list(pairwise(parts))
            known = [merge for merge in merges if merge in pairs]
            if not known:
                merges.append(pairs[0])
            at = pairs.index(known[0]) if known else 0
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
    vocab, codes = folder / "vocab.txt", folder / "bpe.codes"
    vocab.write_text("".join(f"{piece} 1\n" for piece in dict.fromkeys(pieces)), "utf-8")
    codes.write_text("".join(f"{left} {right} 1\n" for left, right in merges), "utf-8")
    return transformers.BertweetTokenizer(str(vocab), str(codes))
