"""Decoders and LoRA give what plain transformers and PEFT give."""

import copy

import numpy as np
import peft
import pytest
import torch
import transformers
from tiny import tiny_decoder

from worthit.engine import classifier, lora, memory, model_files, models, training
from worthit.engine.adapt import adapt
from worthit.engine.as_is import open_classifier
from worthit.engine.copies import copy_model
from worthit.engine.embed import open_encoder
from worthit.engine.finetune import finetune
from worthit.engine.network import Network
from worthit.engine.optimizer import Optimizer
from worthit.engine.perplexity import likelihood
from worthit.engine.session import Session, Stop
from worthit.engine.tokens import tokenize
from worthit.engine.warm import Start
from worthit.study.errors import InputError
from worthit.study.recipe import AdaptRecipe, Recipe

# Each step takes every text, so that Trainer's order does not matter.
STEPS = {"batch_size": 30, "epochs": 3, "learning_rate": 1e-3, "weight_decay": 0.5}
STEPS |= {"warmup": 0.0, "precision": "fp32"}


@pytest.fixture(scope="module")
def folders(tmp_path_factory, model, texts):
    made = {
        name: tiny_decoder(tmp_path_factory.mktemp(name), name, words=" ".join(texts).split())
        for name in ("gpt2", "llama", "opt")
    }
    return made | {"bert": model(dropout=False)}


def padded(folder, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer(texts, padding=True, return_tensors="pt")


def with_peft(plain, ours, **settings):
    """Wrap a model as PEFT's manual does, and start it from the draws of our seed."""
    config = peft.LoraConfig(r=4, lora_alpha=8, **{"target_modules": "all-linear"} | settings)
    config.fan_in_fan_out = plain.config.model_type == "gpt2"
    wrapped = peft.get_peft_model(plain, config)
    for name, weight in plain.named_parameters():
        if weight.requires_grad:
            weight.data = ours.get_parameter(name.replace(".modules_to_save.default", "")).clone()
    return wrapped


def under_trainer(plain, batch, folder):
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=30,
        num_train_epochs=3,
        learning_rate=1e-3,
        weight_decay=0.5,
        save_strategy="no",
        report_to="none",
        use_cpu=True,
        disable_tqdm=True,
    )
    rows = [{name: column[at] for name, column in batch.items()} for at in range(30)]
    transformers.Trainer(plain, arguments, train_dataset=rows).train()
    return plain.eval()


@pytest.mark.parametrize("name", ["gpt2", "llama", "opt"])
def test_perplexity_is_the_plain_loop(folders, texts, device, name):
    folder, sample = folders[name], [*texts[:6], "", "good", "good ☃"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    plain, expected = transformers.AutoModelForCausalLM.from_pretrained(folder), []
    for text in sample:
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        count = max(0, ids.shape[1] - 1)
        expected.append((count and plain(ids, labels=ids).loss.item() * count, count))

    found = likelihood(folder, tokenize(folder, sample, 64), Session(device))

    np.testing.assert_allclose(np.transpose(found), expected, rtol=1e-5)


@pytest.mark.parametrize(("name", "rank"), [("gpt2", 4), ("llama", 4), ("gpt2", None)])
def test_a_round_is_trainers(folders, texts, device, name, rank, tmp_path):
    folder, out = folders[name], tmp_path / "round"
    recipe = AdaptRecipe(**STEPS, lora=rank, micro_batch_size=7)
    adapt(folder, tokenize(folder, texts, 64), recipe, 1, out, Session(device))
    copy_model(model_files.mount(out, folder, tmp_path) if rank else out, tmp_path / "export")

    plain, batch = transformers.AutoModelForCausalLM.from_pretrained(folder), padded(folder, texts)
    real = batch["attention_mask"].bool()
    before = plain(**batch).logits[real]
    if rank:
        lora.add(
            ours := models.load(folder, "language"), 4, training.torch_seed(1, training.ADAPTER)
        )
        plain = with_peft(plain, ours, task_type="CAUSAL_LM")
    under_trainer(plain, {**batch, "labels": batch["input_ids"].where(real, -100)}, tmp_path)

    expected = plain(**batch).logits[real]
    exported = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "export")
    torch.testing.assert_close(exported(**batch).logits[real], expected, atol=2e-4, rtol=0)
    assert (expected - before).abs().max() > 0.05
    # Merging must leave the base, whose tensors every job of a process shares, as it was.
    torch.testing.assert_close(models.load(folder, "language")(**batch).logits[real], before)


@pytest.mark.parametrize(("name", "rank"), [("gpt2", 4), ("bert", 4), ("llama", None)])
def test_a_classifier_is_trainers(folders, texts, labels, device, name, rank, tmp_path):
    folder, out, export = folders[name], tmp_path / "weights", tmp_path / "export"
    tokens, recipe = tokenize(folder, texts, 64), Recipe(**STEPS, lora=rank)
    done = finetune(folder, tokens, labels, tokens, labels, 3, recipe, 1, out, Session(device))
    classifier.export_classifier(folder, out, "abc", 64, export)

    ours = models.load(folder, 3, training.torch_seed(1, training.HEAD))
    plain, batch = copy.deepcopy(ours), padded(folder, texts)
    if rank:
        lora.add(ours, 4, training.torch_seed(1, training.ADAPTER))
        own = {
            "target_modules": r".*encoder.*(query|key|value|dense)",
            "modules_to_save": ["pooler"],
        }
        plain = with_peft(plain, ours, task_type="SEQ_CLS", **own if name == "bert" else {})
    under_trainer(plain, {**batch, "labels": torch.tensor(labels)}, tmp_path)

    expected = plain(**batch).logits.softmax(1).detach()
    assert not done.packed
    np.testing.assert_allclose(classifier.predict(folder, out, tokens), expected, atol=1e-4)
    np.testing.assert_allclose(open_classifier(export, 64).quick(tokens), expected, atol=1e-4)
    # The export pads by itself, though its base had no padding token.
    answers = transformers.pipeline("text-classification", export, device="cpu")(
        texts, batch_size=8
    )
    np.testing.assert_allclose([a["score"] for a in answers], expected.amax(1), atol=1e-4)


def test_frozen_weights_get_no_gradients_or_moments(folders):
    model = models.load(folders["bert"], "language")
    lora.add(model, 2)
    optimizer = Optimizer(Network(model, "cpu", "fp32"), 0.0)
    assert len(optimizer.places) == 2 * 2 * 6 and all("lora_" in n for n in optimizer.places)
    assert len(optimizer.first) == 4096 < model.num_parameters() / 4


@pytest.mark.parametrize("name", ["gpt2", "bert"])
def test_a_later_round_goes_on_with_the_adapter_and_resumes(folders, texts, name, tmp_path):
    folder, tokens = folders[name], tokenize(folders[name], texts, 64)
    recipe = AdaptRecipe(**STEPS | {"learning_rate": 1e-2}, lora=4)

    def round_from(start, out, session=Session()):  # noqa: B008
        done = adapt(start, tokens, recipe, 1, tmp_path / out, session)
        assert model_files.names_in(tmp_path / out) == [model_files.ROUND_ADAPTER]
        return model_files.mount(tmp_path / out, folder, tmp_path), done

    def stop(done, total):
        if done == 2:
            raise Stop

    first, _ = round_from(folder, "first")
    second, _ = round_from(first, "second")
    with pytest.raises(Stop):
        round_from(first, "again", Session(tick=stop, state=tmp_path))
    again, done = round_from(first, "again", Session(state=tmp_path))

    losses = [
        likelihood(each, tokens.take(range(8)))[0].sum() for each in (folder, first, second, again)
    ]
    assert losses[0] > losses[1] > losses[2] == losses[3] and done.resumed_from == 2


def test_a_warm_start_goes_on_with_the_adapter(folders, texts, labels, tmp_path):
    folder, tokens = folders["gpt2"], tokenize(folders["gpt2"], texts, 64)
    data, (first, second) = (tokens, labels, tokens, labels, 3), (tmp_path / n for n in "ab")
    finetune(folder, *data, Recipe(**STEPS | {"learning_rate": 1e-2}, lora=4), 1, first)
    still = Recipe(**STEPS | {"learning_rate": 1e-12}, lora=4)
    finetune(folder, *data, still, 2, second, start=Start(first, [0, 1, 2]))
    classifier.export_classifier(folder, first, "abc", 64, export := tmp_path / "export")
    finetune(export, *data, still, 2, third := tmp_path / "c", start=Start(None, [0, 1, 2]))

    expected = classifier.predict(folder, first, tokens)
    np.testing.assert_allclose(classifier.predict(folder, second, tokens), expected, atol=1e-5)
    np.testing.assert_allclose(classifier.predict(export, third, tokens), expected, atol=1e-5)
    with pytest.raises(InputError, match="no bias"):
        classifier.export_classifier(folder, first, "abc", 64, export, np.ones(3))


def test_frozen_features_are_the_mean_of_the_last_layer(folders, texts):
    folder, sample = folders["gpt2"], ["", *texts[:5]]
    plain = transformers.AutoModel.from_pretrained(folder)
    means = [plain(**padded(folder, [text or "<|endoftext|>"]))[0][0].mean(0) for text in sample]
    expected = torch.nn.functional.normalize(torch.stack(means)).detach()
    encoder = open_encoder(folder, 64, None)
    np.testing.assert_allclose(encoder.quick(tokenize(folder, sample, 64)), expected, atol=1e-5)
    np.testing.assert_allclose(encoder(sample), expected, atol=1e-5)


def test_a_model_too_large_to_train_whole_is_pointed_to_lora(folders, monkeypatch):
    size = transformers.AutoModel.from_pretrained(folders["gpt2"]).num_parameters()
    monkeypatch.setattr(memory, "_SURELY_FITS", 0)
    monkeypatch.setattr(memory, "_limit", lambda: 8 * size)
    memory.check_training(folders["gpt2"], Recipe(lora=8), "cpu")
    with pytest.raises(InputError, match=f"{size:,} parameters.*--lora 8"):
        memory.check_training(folders["gpt2"], Recipe(), "cpu")
