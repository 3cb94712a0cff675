"""Reading folders, and using what training wrote."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from tiny import PACKED, PADDED

from worthit.engine import models
from worthit.engine.adapt import adapt
from worthit.engine.architectures import packs
from worthit.engine.classifier import export_classifier, predict
from worthit.engine.devices import check_precision, choose_device, gpu_uuid
from worthit.engine.fill_mask import fill_mask
from worthit.engine.finetune import finetune
from worthit.engine.perplexity import pseudo_likelihood
from worthit.engine.tokens import tokenize
from worthit.engine.vocabulary import read_config, vocabulary
from worthit.study.errors import InputError, JobError
from worthit.study.recipe import AdaptRecipe, Recipe


@pytest.fixture
def folder(model, tmp_path):
    """A BERT that a test may change."""
    return shutil.copytree(model(), tmp_path / "model")


def change(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def trained(folder, texts, labels, out, seed=1):
    tokens = tokenize(folder, texts, 16)
    recipe = Recipe(epochs=2, learning_rate=1e-3)
    finetune(folder, tokens, labels, tokens, labels, 3, recipe, seed, out)
    return out


def test_describing_is_quiet_and_leaves_logging_as_it_was(folder, capfd):
    verbosity = transformers.logging.get_verbosity()
    capfd.readouterr()
    facts = models.describe(folder)
    assert capfd.readouterr() == ("", "")
    assert transformers.logging.get_verbosity() == verbosity
    plain = transformers.AutoModel.from_pretrained(folder, add_pooling_layer=False)
    assert facts == models.Facts(plain.num_parameters(), True, facts.tokenizer)
    assert vocabulary(folder).max_length == 130
    assert packs(read_config(folder))


def test_no_kernel_is_fetched_from_the_hub(model):
    assert not models.load(model("modernbert"), 3).train().use_kernels


def test_an_unknown_encoder_is_padded_and_knows_its_positions(model):
    folder = model("mpnet")
    assert not packs(read_config(folder))
    assert vocabulary(folder).max_length == 128


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: [path.unlink() for path in f.glob("tokenizer*")], "tokenizer"),
        (lambda f: (f / "tokenizer.json").unlink(), "tokenizer"),
        (lambda f: (f / "tokenizer.json").write_text("{"), "tokenizer .* cannot be read"),
        (lambda f: (f / "config.json").write_text("{"), "configuration .* cannot be read"),
        (lambda f: (f / "model.safetensors").write_bytes(b"x" * 99), "weights .* cannot be read"),
        (lambda f: change(f / "config.json", num_hidden_layers=3), "do not fit"),
        (lambda f: change(f / "config.json", intermediate_size=8), "do not fit"),
        (lambda f: change(f / "config.json", vocab_size=20), "own tokenizer"),
        (lambda f: change(f / "config.json", is_decoder=True), "not a text encoder"),
        (lambda f: transformers.T5Config().save_pretrained(f), "not a text encoder or decoder"),
        (lambda f: change(f / "config.json", hidden_size=2**21), "GB to load. This machine has"),
        (
            lambda f: change(f / "config.json", model_type="own", auto_map={"AutoConfig": "a.B"}),
            "code of its own",
        ),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_an_unusable_folder_is_refused_even_after_a_good_one_was_there(folder, damage, message):
    models.describe(folder)
    damage(folder)
    with pytest.raises(InputError, match=message):
        models.describe(folder)


def test_half_precision_pickled_weights_are_read_in_fp32(folder, texts, tmp_path):
    weights = load_file(folder / "model.safetensors")
    torch.save({name: w.half() for name, w in weights.items()}, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    change(folder / "config.json", dtype="float16")
    assert models.load(folder, 2).dtype == torch.float32
    adapt(folder, tokenize(folder, texts, 16), AdaptRecipe(), 1, tmp_path / "out")
    assert (
        transformers.AutoModelForMaskedLM.from_pretrained(tmp_path / "out").dtype == torch.float32
    )


def test_what_needs_a_head_or_a_mask_token_says_so(model, folder, tmp_path):
    change(folder / "tokenizer_config.json", mask_token=None)
    for lacking, message in (model(masked_lm=False), "no masked-LM head"), (folder, "mask token"):
        tokens = tokenize(lacking, ["good"], 8)
        assert not models.describe(lacking).masked_lm
        with pytest.raises(InputError, match=message):
            pseudo_likelihood(lacking, tokens)
        with pytest.raises(InputError, match=message):
            adapt(lacking, tokens, AdaptRecipe(), 1, tmp_path / "out")


def test_perplexity_batches_are_bounded(model, monkeypatch):
    sizes, cross_entropy = [], torch.nn.functional.cross_entropy

    def spy(logits, *others, **settings):
        sizes.append(logits.numel())
        return cross_entropy(logits, *others, **settings)

    monkeypatch.setattr("torch.nn.functional.cross_entropy", spy)
    monkeypatch.setattr("worthit.engine.perplexity.MAX_LOGITS", 5000)
    pseudo_likelihood(model(), tokenize(model(), ["good"] * 200, 8))
    assert 0 < max(sizes) <= 5000


@pytest.mark.parametrize("architecture", [*PACKED, PADDED])
def test_an_export_predicts_in_a_pipeline_as_we_do(model, texts, labels, tmp_path, architecture):
    folder, names = model(architecture), ["None", "ja", "新"]
    weights = trained(folder, texts, labels, tmp_path / "weights")
    export_classifier(folder, weights, names, 16, tmp_path / "out")
    unseen = [*texts[:5], "", "x [SEP] y </s>", "z " * 40, "@ann isn't"]
    pipeline = transformers.pipeline("text-classification", str(tmp_path / "out"), device="cpu")
    found = pipeline(unseen, top_k=None, truncation=True)
    shares = [{entry["label"]: entry["score"] for entry in row} for row in found]
    expected = predict(folder, weights, tokenize(folder, unseen, 16))
    np.testing.assert_allclose([[row[n] for n in names] for row in shares], expected, atol=1e-5)


@pytest.mark.parametrize("architecture", ["convbert", "fnet"])
def test_a_model_that_reads_padding_gets_none(model, texts, labels, tmp_path, architecture):
    folder = model(architecture, embedding_size=32)
    weights, tokens = trained(folder, texts, labels, tmp_path / "w"), tokenize(folder, texts, 16)
    some = tokens.take(range(8))
    alone = [predict(folder, weights, some.take([n]))[0] for n in range(8)]
    np.testing.assert_allclose(predict(folder, weights, tokens)[:8], alone, atol=1e-5)
    alone = [pseudo_likelihood(folder, some.take([n]))[0][0] for n in range(8)]
    np.testing.assert_allclose(pseudo_likelihood(folder, some)[0], alone, rtol=1e-5)


def test_a_replaced_or_damaged_classifier_is_noticed(model, texts, labels, tmp_path):
    tokens, out = tokenize(model(), texts, 16), tmp_path / "weights"
    first, second = (
        predict(model(), trained(model(), texts, labels, out, s), tokens) for s in (1, 2)
    )
    assert (first != second).all()
    assert predict(model(), out, tokens.take([])).shape == (0, 3)
    whole = out.read_bytes()
    for damaged in (whole[:100], whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]):
        out.unlink()
        out.write_bytes(damaged)
        with pytest.raises(JobError, match="damaged"):
            predict(model(), out, tokens)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "bertweet", PADDED])
def test_fill_mask_is_the_models_distribution_at_each_gap(model, architecture):
    folder = model(architecture)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer("the good film good", return_tensors="pt")["input_ids"]
    ids[0, [2, 4]] = tokenizer.mask_token_id
    with torch.no_grad():
        logits = transformers.AutoModelForMaskedLM.from_pretrained(folder)(ids).logits
    best = logits[0, [2, 4]].softmax(1).topk(3)
    found = fill_mask(folder, "the <mask> film <mask>", 3)
    np.testing.assert_allclose([[p for _, p in gap] for gap in found], best.values, atol=1e-5)
    assert found[1][0][0] == tokenizer.decode(best.indices[1, :1]).strip()


@pytest.mark.parametrize(
    ("text", "top", "message"),
    [("good", 1, "no <mask>"), ("<mask>", 0, "1 or more"), ("a " * 200 + "<mask>", 1, "Shorten")],
)
def test_fill_mask_refuses(model, text, top, message):
    with pytest.raises(InputError, match=message):
        fill_mask(model(), text, top)


@pytest.mark.parametrize(
    ("built", "cards", "chosen"),
    [
        ("sm_75 sm_80 sm_90a sm_120 compute_120", [(7, 0)], ["cpu", "cpu"]),
        ("sm_75 sm_80 sm_90a sm_120 compute_120", [(7, 0), (8, 9), (13, 0)], ["cuda:1", "cuda:2"]),
        ("sm_70 sm_90", [(7, 0), (12, 0)], ["cuda:0", "cuda:0"]),
        ("gfx90a gfx942", [(9, 0), (9, 4)], ["cuda:0", "cuda:1"]),
    ],
)
def test_only_gpus_for_which_torch_has_code_are_taken(monkeypatch, caplog, built, cards, chosen):
    monkeypatch.setattr("worthit.engine.devices.gpu_count", lambda: len(cards))
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
    monkeypatch.setattr(torch.cuda, "get_device_capability", cards.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "V100")
    assert [choose_device("auto", slot) for slot in (0, 1)] == chosen
    assert caplog.text.count("runs on the CPU") == ("cpu" in chosen)
    if "cuda:0" not in chosen:
        with pytest.raises(InputError, match="no code for the V100"):
            choose_device("cuda:0")


def test_devices():
    assert (choose_device("cpu"), gpu_uuid("cpu")) == ("cpu", None)
    assert choose_device() in ("cpu", "cuda:0")
    with pytest.raises(InputError, match="Unknown device 'tpu'"):
        choose_device("tpu")
    with pytest.raises(InputError, match="not there"):
        choose_device("cuda:99")
    with pytest.raises(InputError, match="needs a GPU"):
        check_precision("fp16", "cpu")
