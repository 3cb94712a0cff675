"""What only a GPU does. The comparisons with transformers run on one too, where there is one."""

import gc
import time

import numpy as np
import pynvml
import pytest
import torch

from worthit.energy.meter import meter_for
from worthit.engine import models
from worthit.engine.batches import labelled
from worthit.engine.classifier import predict
from worthit.engine.devices import choose_device, gpu_count, gpu_uuid
from worthit.engine.finetune import finetune
from worthit.engine.gradients import Gradients
from worthit.engine.network import Network
from worthit.engine.optimizer import Optimizer
from worthit.engine.session import Session
from worthit.engine.tokens import tokenize
from worthit.study.recipe import Recipe

pytestmark = pytest.mark.skipif(not gpu_count(), reason="needs a GPU")
GPU = "cuda:0"


def test_nvml_knows_the_gpu_by_our_name():
    pynvml = pytest.importorskip("pynvml")
    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByUUID(gpu_uuid(choose_device()))
    assert pynvml.nvmlDeviceGetUUID(handle) == gpu_uuid(GPU)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("architecture", ["roberta", "modernbert", "electra"])
def test_mixed_precision_learns(model, texts, labels, architecture, precision, tmp_path):
    folder, out = model(architecture), tmp_path / "weights"
    tokens = tokenize(folder, texts, 64)
    recipe = Recipe(batch_size=10, epochs=40, learning_rate=3e-3, precision=precision)
    finetune(folder, tokens, labels, tokens, labels, 3, recipe, 1, out, Session(GPU))
    assert (predict(folder, out, tokens, Session(GPU)).argmax(1) == labels).mean() > 0.9


def test_running_out_of_memory_gives_the_same_gradient(model):
    folder, count = model(dropout=False, intermediate_size=16384), 120
    examples = labelled(tokenize(folder, ["good film " * 60] * count, 128), np.arange(count) % 3)
    network = Network(models.load(folder, 3).train(), GPU, "fp32")
    optimizer = Optimizer(network, 0.0)
    gradients = Gradients(network, optimizer, count)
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


def test_a_gpus_readings_add_up_to_its_own_counter():
    uuid = gpu_uuid(choose_device())
    meter, ours = meter_for(uuid), 0.0
    handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
    sharers = max(1, len(pynvml.nvmlDeviceGetComputeRunningProcesses(handle)))
    meter.start()
    before = pynvml.nvmlDeviceGetTotalEnergyConsumption(handle)
    for _ in range(16):
        time.sleep(0.25)
        ours += meter.read().joules["gpu"]
    counted = (pynvml.nvmlDeviceGetTotalEnergyConsumption(handle) - before) / 1000
    assert meter.methods["gpu"] == "measured"
    assert 0 < ours * sharers == pytest.approx(counted, rel=0.1)
