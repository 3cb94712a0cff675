"""In fp32 and without dropout, the engine computes what plain transformers does."""

import math

import numpy as np
import pytest
import torch
import transformers
from tiny import PACKED, PADDED
from torch.nn import functional

from worthit.engine import classifier, models, packed, training
from worthit.engine.adapt import adapt, mask
from worthit.engine.batches import IGNORED, labelled
from worthit.engine.finetune import finetune
from worthit.engine.gradients import Gradients
from worthit.engine.network import Network
from worthit.engine.optimizer import Optimizer
from worthit.engine.perplexity import pseudo_likelihood
from worthit.engine.session import Session
from worthit.engine.tokens import tokenize
from worthit.engine.vocabulary import vocabulary
from worthit.study.recipe import AdaptRecipe, Recipe

every_architecture = pytest.mark.parametrize("architecture", [*PACKED, PADDED])
SETTINGS = {"batch_size": 8, "epochs": 2, "learning_rate": 1e-3, "weight_decay": 0.5}


def plain_classifier(folder, seed):
    """Loaded by transformers, and given only the head that our seed draws."""
    plain, report = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, num_labels=3, output_loading_info=True
    )
    ours = models.load(folder, 3, training.torch_seed(seed, training.HEAD)).state_dict()
    plain.load_state_dict({name: ours[name] for name in report["missing_keys"]}, strict=False)
    return plain


def padded(folder, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return tokenizer(list(texts), padding=True, return_tensors="pt")


def padded_masks(examples, pad_id):
    attended = torch.arange(examples.lengths.max()) < torch.tensor(examples.lengths)[:, None]
    targets = np.full(len(examples.ids), IGNORED)
    targets[examples.picks] = examples.targets
    ids, labels = torch.full(attended.shape, pad_id), torch.full(attended.shape, IGNORED)
    ids[attended], labels[attended] = torch.tensor(examples.ids).long(), torch.tensor(targets)
    return {"input_ids": ids, "attention_mask": attended.long(), "labels": labels}


def plain_training(plain, inputs, recipe):
    """With Trainer's own optimizer and schedule."""
    decayed = transformers.Trainer.get_decay_parameter_names(None, plain)
    named = list(plain.named_parameters())
    groups = [
        {"params": [w for n, w in named if n in decayed], "weight_decay": recipe.weight_decay},
        {"params": [w for n, w in named if n not in decayed], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, recipe.learning_rate)
    warmup = math.ceil(len(inputs) * recipe.warmup)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, warmup, len(inputs))
    for batch in inputs:
        weights, found = batch.pop("weights", None), plain(**batch)
        if weights is not None:
            losses = functional.cross_entropy(found.logits, batch["labels"], reduction="none")
            found.loss = (weights * losses).mean()
        found.loss.backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


def assert_same_weights(ours, plain):
    found = dict(ours.named_parameters())
    for name, weight in plain.named_parameters():
        # A key's bias has no effect, so its gradient is rounding error, which Adam magnifies.
        if not name.endswith(("key.bias", "k_lin.bias")):
            torch.testing.assert_close(found[name], weight, atol=3e-5, rtol=0, msg=name)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        *((architecture, {}) for architecture in (*PACKED, PADDED)),
        ("modernbert", {"classifier_pooling": "mean"}),
        ("modernbert", {"local_attention": 2, "num_hidden_layers": 3, "norm_bias": True}),
    ],
)
def test_logits_and_gradients(model, texts, labels, device, architecture, settings):
    folder = model(architecture, dropout=False, **settings)
    plain = plain_classifier(folder, 1)
    expected = plain(**padded(folder, texts), labels=torch.tensor(labels))
    expected.loss.backward()

    ours = models.load(folder, 3, training.torch_seed(1, training.HEAD)).train()
    network = Network(ours, device, "fp32")
    optimizer = Optimizer(network, 0.0)
    examples = labelled(tokenize(folder, texts, 64), labels)
    loss = Gradients(network, optimizer, len(texts))(examples)

    assert network.packed == (architecture != PADDED)
    assert loss.item() == pytest.approx(expected.loss.item(), abs=1e-5)
    logits = torch.cat(list(network.infer(examples))).cpu()
    torch.testing.assert_close(logits, expected.logits, atol=1e-5, rtol=1e-5)
    gradients = optimizer.named(optimizer.gradient.cpu())
    for name, weight in plain.named_parameters():
        torch.testing.assert_close(gradients[name], weight.grad, atol=1e-5, rtol=1e-4, msg=name)


@every_architecture
def test_weights_after_fine_tuning(model, texts, labels, device, architecture, tmp_path):
    folder, out = model(architecture, dropout=False), tmp_path / "weights"
    recipe, tokens = Recipe(**SETTINGS, precision="fp32"), tokenize(folder, texts, 64)
    trained = finetune(folder, tokens, labels, tokens, labels, 3, recipe, 1, out, Session(device))

    plain = plain_classifier(folder, 1)
    chosen = [training.batch_indices(len(texts), 8, 1, done) for done in range(trained.steps)]
    inputs = [
        {**padded(folder, np.array(texts)[rows].tolist()), "labels": torch.tensor(labels[rows])}
        for rows in chosen
    ]
    plain_training(plain, inputs, recipe)

    assert_same_weights(classifier.read(folder, out), plain)
    with torch.no_grad():
        expected = plain(**padded(folder, texts), labels=torch.tensor(labels))
    assert trained.validation_loss == pytest.approx(expected.loss.item(), abs=1e-4)
    found = classifier.predict(folder, out, tokens, Session(device))
    np.testing.assert_allclose(found, expected.logits.softmax(1), atol=1e-4)


@pytest.mark.parametrize(("architecture", "micro"), [("bert", None), ("bert", 3), (PADDED, 3)])
def test_rows_count_by_their_weights(model, texts, labels, device, architecture, micro, tmp_path):
    folder, out = model(architecture, dropout=False), tmp_path / "weights"
    # 17 texts in a batch are rounded up to 18 picks.
    settings = SETTINGS | {"batch_size": 17, "micro_batch_size": micro}
    recipe, tokens = Recipe(**settings, precision="fp32"), tokenize(folder, texts, 64)
    # So small that, unscaled, their gradients would not be clipped.
    weights = np.arange(len(texts), dtype=np.float32) % 5 / 1000
    data = tokens, labels, tokens, labels
    trained = finetune(folder, *data, 3, recipe, 1, out, Session(device), weights=weights)

    plain = plain_classifier(folder, 1)
    inputs = [
        {
            **padded(folder, np.array(texts)[rows].tolist()),
            "labels": torch.tensor(labels[rows]),
            "weights": torch.tensor(weights[rows] / weights.mean()),
        }
        for rows in (training.batch_indices(len(texts), 17, 1, n) for n in range(trained.steps))
    ]
    plain_training(plain, inputs, recipe)

    assert_same_weights(classifier.read(folder, out), plain)
    expected = plain(**padded(folder, texts), labels=torch.tensor(labels)).loss.item()
    assert trained.validation_loss == pytest.approx(expected, abs=1e-4)


@every_architecture
def test_weights_after_masked_lm(model, texts, device, architecture, tmp_path):
    folder = model(architecture, dropout=False)
    recipe, tokens = AdaptRecipe(**SETTINGS, precision="fp32"), tokenize(folder, texts, 64)
    adapted = adapt(folder, tokens, recipe, 1, tmp_path, Session(device))

    plain = transformers.AutoModelForMaskedLM.from_pretrained(folder)
    inputs = []
    for done in range(adapted.steps):
        batch = tokens.take(training.batch_indices(len(texts), 8, 1, done))
        random = training.generator(1, training.MASKS, done)
        examples = mask(batch, vocabulary(folder), recipe.mask_rate, random)
        inputs.append(padded_masks(examples, plain.config.pad_token_id))
    plain_training(plain, inputs, recipe)

    ours, report = transformers.AutoModelForMaskedLM.from_pretrained(
        tmp_path, output_loading_info=True
    )
    assert not report["missing_keys"]
    assert_same_weights(ours, plain)


@every_architecture
def test_pseudo_likelihood_is_the_one_mask_loop(model, texts, device, architecture):
    folder, sample = model(architecture), [*texts[:4], "", "good ☃"]
    settings = {"normalization": True} if architecture == "bertweet" else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **settings)
    plain = transformers.AutoModelForMaskedLM.from_pretrained(folder)
    expected = []
    for text in sample:
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        expected.append([])
        for at in range(1, ids.shape[1] - 1):
            masked = ids.clone()
            masked[0, at] = tokenizer.mask_token_id
            with torch.no_grad():
                expected[-1].append(-plain(masked).logits[0, at].log_softmax(0)[ids[0, at]].item())

    sums, counts = pseudo_likelihood(folder, tokenize(folder, sample, 64), Session(device))

    assert counts.tolist() == [len(losses) for losses in expected]
    np.testing.assert_allclose(sums, [sum(losses) for losses in expected], rtol=1e-5)


@pytest.mark.parametrize("architecture", ["roberta", "modernbert", PADDED])
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_has_nearly_the_same_gradient(
    model, texts, labels, device, architecture, precision
):
    folder = model(architecture, dropout=False)
    examples = labelled(tokenize(folder, texts, 64), labels)
    found = []
    for chosen in ("fp32", precision):
        network = Network(models.load(folder, 3).train(), device, chosen)
        optimizer = Optimizer(network, 0.0)
        optimizer.scale.clamp_(max=128)
        Gradients(network, optimizer, len(texts))(examples)
        gradients = optimizer.named(optimizer.gradient / optimizer.scale)
        found.append(torch.cat([gradients[name].flatten() for name in sorted(gradients)]))
    assert 0 < (found[0] - found[1]).norm() < 0.05 * found[0].norm()


def test_fp16_skips_an_overflow_and_otherwise_steps_as_fp32(model, texts, labels, device):
    folder = model(dropout=False)
    examples = labelled(tokenize(folder, texts, 64), labels)
    network = Network(models.load(folder, 3).train(), device, "fp16")
    optimizer = Optimizer(network, 0.0)
    gradients, before = Gradients(network, optimizer, len(texts)), optimizer.master.clone()

    optimizer.scale.fill_(2.0**40)
    gradients(examples)
    assert optimizer.step(1e-3) == 0
    assert torch.equal(optimizer.master, before)
    assert (optimizer.scale, optimizer.steps.tolist()) == (2.0**39, [0, 0])

    optimizer.scale.fill_(128)
    gradients(examples)
    norm = optimizer.step(1e-3).item()
    plain = models.load(folder, 3)
    plain(**padded(folder, texts), labels=torch.tensor(labels)).loss.backward()
    expected = torch.nn.utils.get_total_norm([weight.grad for weight in plain.parameters()])
    assert norm == pytest.approx(expected.item(), rel=0.01)
    assert optimizer.first.norm().item() == pytest.approx(0.1 * min(norm, 1), rel=0.01)


@pytest.mark.parametrize("architecture", ["roberta", "modernbert"])
def test_a_gpus_pass_has_the_same_gradient_on_a_cpu(
    model, texts, labels, architecture, monkeypatch
):
    """Its fused attention and untrimmed queries, where there is no GPU."""
    folder = model(architecture, dropout=False)
    examples = labelled(tokenize(folder, texts, 64), labels)
    network = Network(models.load(folder, 3).train(), "cpu", "fp32")
    optimizer = Optimizer(network, 0.0)
    gradients = Gradients(network, optimizer, len(texts))
    gradients(examples)
    expected = optimizer.gradient.clone()

    for module in ("layers", "packed"):
        monkeypatch.setattr(f"worthit.engine.{module}.on_gpu", lambda _: True)
    gradients(examples)
    torch.testing.assert_close(optimizer.gradient, expected)


def test_a_wide_models_pass_is_transformers_too(model, texts, labels, monkeypatch, tmp_path):
    monkeypatch.setattr(packed, "WIDE", 0)
    test_logits_and_gradients(model, texts, labels, "cpu", "roberta", {})
    test_weights_after_masked_lm(model, texts, "cpu", "roberta", tmp_path)


@pytest.mark.parametrize("architecture", ["bert", "distilbert"])
def test_leaving_out_filler_keys_and_values_changes_no_gradient_under_dropout(
    model, texts, labels, architecture, monkeypatch
):
    folder = model(architecture)
    examples = labelled(tokenize(folder, texts, 64), labels)
    network = Network(models.load(folder, 3).train(), "cpu", "fp32")
    assert network.lay_out(examples).ids_RL.numel() > len(examples.ids)
    optimizer, found = Optimizer(network, 0.0), []
    monkeypatch.setattr(packed, "FEW", 1)
    monkeypatch.setattr(packed, "WIDE", 0)
    for leaves_out in (True, False):
        monkeypatch.setattr(packed, "_is_bound_by_arithmetic", lambda _, answer=leaves_out: answer)
        torch.manual_seed(0)
        Gradients(network, optimizer, len(texts))(examples)
        found.append(optimizer.gradient.clone())
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert", "modernbert"])
def test_dropout_is_where_transformers_has_it(model, texts, labels, architecture, monkeypatch):
    rates = dict.fromkeys(("embedding_dropout", "mlp_dropout", "attention_dropout"), 0.5)
    folder = model(architecture, **rates if architecture == "modernbert" else {})
    ours = models.load(folder, 3).train()
    ours.set_attn_implementation("eager")
    layers = [layer for layer in ours.modules() if isinstance(layer, torch.nn.Dropout)]
    for number, layer in enumerate(layers, 1):
        layer.p = number / 100
    applied = []

    def record(values, p, *others, **settings):
        applied.extend([p] if p else [])
        return values

    for name in ("torch.nn.functional", "worthit.engine.layers", "worthit.engine.packed"):
        monkeypatch.setattr(f"{name}.dropout", record)
    ours(**padded(folder, texts))
    expected, applied = applied, []
    network = Network(ours, "cpu", "fp32")
    network.logits(network.lay_out(labelled(tokenize(folder, texts, 64), labels)))
    assert applied == expected != []
