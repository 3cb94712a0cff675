"""What only a GPU does. The comparisons with transformers run on one too, where there is one."""

import gc

import numpy as np
import pytest
import torch

from worthit.engine import models
from worthit.engine.batches import labelled
from worthit.engine.classifier import predict
from worthit.engine.devices import choose_device, gpu_count, gpu_uuid
from worthit.engine.finetune import finetune
from worthit.engine.gradients import Gradients
from worthit.engine.graphs import own_stream
from worthit.engine.network import Network
from worthit.engine.optimizer import Optimizer
from worthit.engine.session import Session
from worthit.engine.tokens import tokenize
from worthit.study.recipe import Recipe

pytestmark = pytest.mark.skipif(not gpu_count(), reason="needs a GPU")
GPU = "cuda:0"


@pytest.fixture(autouse=True)
def _stream():
    with own_stream(GPU):
        yield


def prepared(folder, precision="fp32", micro_batch_size=1000):
    network = Network(models.load(folder, 3).train(), GPU, precision)
    optimizer = Optimizer(network, 0.0)
    return optimizer, Gradients(network, optimizer, micro_batch_size)


def test_nvml_knows_the_gpu_by_our_name():
    pynvml = pytest.importorskip("pynvml")
    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByUUID(gpu_uuid(choose_device()))
    assert pynvml.nvmlDeviceGetUUID(handle) == gpu_uuid(GPU)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert", "modernbert"])
def test_a_replay_reads_its_own_batch(model, texts, labels, architecture):
    folder = model(architecture, dropout=False)
    tokens = tokenize(folder, texts, 64)
    optimizer, gradients = prepared(folder, micro_batch_size=16)
    plain_optimizer, plain = prepared(folder)
    plain.graphs = None
    for shift in range(4):
        examples = labelled(tokens.take(np.roll(np.arange(len(texts)), shift)), labels)
        torch.testing.assert_close(gradients(examples), plain(examples))
        torch.testing.assert_close(optimizer.gradient, plain_optimizer.gradient)
    assert {accumulate for _, accumulate in gradients.graphs.captured} == {False, True}


def test_a_replay_draws_dropout_from_the_seed(model, texts, labels):
    _, gradients = prepared(model())
    examples, losses = labelled(tokenize(model(), texts, 64), labels), []
    for seed in (1, 2, 3, 1):
        torch.cuda.manual_seed(seed)
        losses.append(gradients(examples).item())
    assert len(set(losses[:3])) == 3
    assert losses[3] == pytest.approx(losses[0], abs=1e-6)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("architecture", ["roberta", "modernbert", "electra"])
def test_mixed_precision_learns(model, texts, labels, architecture, precision, tmp_path):
    folder, out = model(architecture), tmp_path / "weights"
    tokens = tokenize(folder, texts, 64)
    recipe = Recipe(batch_size=10, epochs=40, learning_rate=3e-3, precision=precision)
    finetune(folder, tokens, labels, tokens, labels, 3, recipe, 1, out, Session(GPU))
    assert (predict(folder, out, tokens, Session(GPU)).argmax(1) == labels).mean() > 0.9


@pytest.mark.parametrize("count", [120, 600], ids=["captured", "too large to capture"])
def test_running_out_of_memory_gives_the_same_gradient(model, count):
    folder = model(dropout=False, intermediate_size=16384)
    examples = labelled(tokenize(folder, ["good film " * 60] * count, 128), np.arange(count) % 3)
    optimizer, gradients = prepared(folder)
    gradients(examples)
    expected = optimizer.gradient.clone()
    gc.collect()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 2**29
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        for _ in range(3):
            gradients(examples)
            assert (optimizer.gradient - expected).norm() < 1e-4 * expected.norm()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert gradients.micro_batch_size < count
