"""Apple's GPU, played by the CPU under the limits of torch's Metal backend."""

import numpy as np
import pytest
import torch
from tiny import PADDED
from torch.overrides import TorchFunctionMode

from worthit.engine.classifier import predict
from worthit.engine.devices import check_precision, choose_device, gpu_uuid
from worthit.engine.finetune import finetune
from worthit.engine.network import Network
from worthit.engine.session import Session
from worthit.engine.tokens import tokenize
from worthit.study.errors import InputError
from worthit.study.recipe import Recipe


class Metal(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        def here(value):
            return "cpu" if isinstance(value, str) and value == "mps" else value

        kwargs = {name: here(value) for name, value in (kwargs or {}).items()}
        if function is torch._fused_adamw_:
            kwargs["grad_scale"] = None
        result = function(*map(here, args), **kwargs)
        assert getattr(result, "dtype", None) is not torch.float64, "Metal has no fp64"
        return result


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "manual_seed", lambda seed: None)
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda: None)
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda state: None)


def test_it_is_taken_by_name_and_only_in_fp32(mac, monkeypatch):
    assert (choose_device("mps"), gpu_uuid("mps")) == ("mps", "mps")
    with pytest.raises(InputError, match="not offered on mps"):
        check_precision("bf16", "mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(InputError, match="needs Apple silicon"):
        choose_device("mps")


@pytest.mark.parametrize("architecture", ["roberta", PADDED])
def test_it_trains_as_a_cpu_does_even_when_memory_is_short(
    mac, model, texts, labels, tmp_path, monkeypatch, architecture
):
    folder, logits = model(architecture, dropout=False), Network.logits
    tokens = tokenize(folder, texts, 64)

    def run(device, precision):
        recipe = Recipe(batch_size=8, epochs=2, learning_rate=3e-3, precision=precision)
        out, session = tmp_path / device, Session(device)
        trained = finetune(folder, tokens, labels, tokens, labels, 3, recipe, 1, out, session)
        assert trained.precision == "fp32"
        return predict(folder, out, tokens, session)

    def limited(network, batch):
        if batch.shape.picks > 4:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GiB)")
        return logits(network, batch)

    expected = run("cpu", "fp32")
    monkeypatch.setattr(Network, "logits", limited)
    with Metal():
        np.testing.assert_allclose(run("mps", "auto"), expected, atol=1e-4)
