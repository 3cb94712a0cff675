import numpy as np
import pyarrow as pa
import pytest
import sentencepiece
import transformers
from tiny import PACKED, tiny_model

from worthit.engine.perplexity import pseudo_likelihood
from worthit.engine.session import Session, Stop
from worthit.engine.tokens import TWEET_CHARACTERS, Tokens, tokenize
from worthit.engine.vocabulary import vocabulary


def rows(tokens):
    return [tokens.take([number]).flat().tolist() for number in range(len(tokens))]


@pytest.mark.parametrize("architecture", PACKED)
def test_ids_and_truncation_are_those_of_transformers(model, texts, architecture):
    folder, texts = model(architecture), [*texts, "", "naïve 🙂\n"]
    settings = {"normalization": True} if architecture == "bertweet" else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **settings)
    tokens = tokenize(folder, texts, 12)
    assert rows(tokens) == tokenizer(texts, truncation=True, max_length=12)["input_ids"]
    assert tokens.cut == sum(len(row) > 12 for row in tokenizer(texts)["input_ids"]) > 0


@pytest.mark.parametrize(
    ("architecture", "limit"), [("bert", 130), ("roberta", 128), ("bertweet", 128)]
)
def test_the_model_caps_the_length(model, architecture, limit):
    tokens = tokenize(model(architecture), ["good " * 300], 256)
    assert (tokens.lengths.tolist(), tokens.cut) == ([limit], 1)
    assert np.isfinite(pseudo_likelihood(model(architecture), tokens)[0]).all()


@pytest.mark.parametrize("architecture", ["bert", "roberta", "bertweet"])
def test_a_typed_special_token_stays_text(model, architecture):
    tokenizer = vocabulary(model(architecture)).tokenizer
    (row,) = rows(tokenize(model(architecture), ["<mask> [MASK] [SEP] </s> <pad> [PAD]"], 64))
    assert not {tokenizer.mask_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id} & {
        *row[1:-1]
    }


def test_bertweet_reads_tweets_as_it_learned_them_unless_its_folder_says_not_to(tmp_path):
    words = ["@USER", "HTTPURL", ":red_heart:", "is", "n't"]
    folder, tweet = tiny_model(tmp_path, "bertweet", words=words), "@ann isn't https://a.b/c ❤"
    ids = vocabulary(folder).tokenizer.convert_tokens_to_ids
    expected = ids(["<s>", "@USER", "is", "n't", "HTTPURL", ":red_heart:", "</s>"])
    assert rows(tokenize(folder, [tweet], 64)) == [expected]
    assert rows(tokenize(folder, [" " * TWEET_CHARACTERS + tweet], 64)) == [ids(["<s>", "</s>"])]
    (folder / "tokenizer_config.json").write_text('{"normalization": false}')
    assert ids("@USER") not in rows(tokenize(folder, [tweet], 64))[0]


def test_a_tokenizer_that_comes_only_as_a_sentencepiece_file(texts, tmp_path):
    """As DeBERTa-v3's does. transformers needs sentencepiece and protobuf to read it."""
    with (tmp_path / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=file,
            vocab_size=32,
            hard_vocab_limit=False,
            minloglevel=2,
            pad_id=0,
            bos_id=1,
            eos_id=2,
            unk_id=3,
            pad_piece="[PAD]",
            bos_piece="[CLS]",
            eos_piece="[SEP]",
            unk_piece="[UNK]",
        )
    transformers.DebertaV2Config(vocab_size=40, num_hidden_layers=1).save_pretrained(tmp_path)
    plain = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "spm.model"))
    assert rows(tokenize(tmp_path, ["good film"], 64)) == [[1, *plain.encode("good film"), 2]]


def test_arrow_and_chunks_give_the_same(model, texts, monkeypatch):
    expected = rows(tokenize(model(), texts, 12))
    monkeypatch.setattr("worthit.engine.tokens.CHUNK_TEXTS", 7)
    monkeypatch.setattr("worthit.engine.tokens.CHUNK_CHARACTERS", 100)
    for form in (pa.array(texts, pa.large_string()), pa.chunked_array([texts[:9], texts[9:]])):
        assert rows(tokenize(model(), form, 12)) == expected


def test_take_and_join_keep_texts_and_their_cuts(model):
    tokens = tokenize(model(), ["good", "bad " * 9, "the film"], 5)
    joined = Tokens.join([tokens.take([2, 1]), tokens.take([]), tokens.take([1])])
    assert rows(joined) == [rows(tokens)[number] for number in (2, 1, 1)]
    assert (tokens.take([0, 2]).cut, joined.cut) == (0, 2)
    assert len(Tokens.join([])) == len(tokenize(model(), [], 5)) == 0


def test_the_cache_is_keyed_by_name_tokenizer_and_effective_length(model, texts, tmp_path):
    def files_after(folder, length, name):
        tokenize(folder, texts, length, cache=tmp_path, name=name)
        return len(list(tmp_path.iterdir()))

    assert files_after(model(), 200, "a") == files_after(model("distilbert"), 300, "a") == 1
    assert files_after(model(), 8, "a") == 2
    assert files_after(model(), 8, "../b") == 3
    assert files_after(model("roberta"), 8, "a") == 4
    cached = tokenize(model(), [], 8, cache=tmp_path, name="a")
    assert rows(cached) == rows(tokenize(model(), texts, 8))
    assert not cached.ids.flags.writeable


@pytest.mark.parametrize(
    "damage", [lambda data: b"\xff" + data[1:], lambda data: data[:-5], lambda data: b""]
)
def test_a_damaged_cache_is_rebuilt(model, texts, tmp_path, damage):
    expected = rows(tokenize(model(), texts, 8, cache=tmp_path, name="a"))
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert rows(tokenize(model(), texts, 8, cache=tmp_path, name="a")) == expected


def test_a_stop_leaves_no_file(model, texts, tmp_path):
    def stop(done, total):
        raise Stop

    with pytest.raises(Stop):
        tokenize(model(), texts, 8, cache=tmp_path, name="a", session=Session(tick=stop))
    assert not list(tmp_path.iterdir())
