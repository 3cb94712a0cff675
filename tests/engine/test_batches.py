import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit.engine import layers
from worthit.engine.batches import FILLER, IGNORED, Examples, by_length, pack


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 200), min_size=1, max_size=40))
def test_packing_keeps_each_text_whole_and_in_one_row(lengths):
    ids = np.arange(1, sum(lengths) + 1)
    picks = np.arange(0, len(ids), 7)
    batch = pack(Examples(ids, np.array(lengths), picks, ids[picks]), 0)

    for number, text in enumerate(np.split(ids, np.cumsum(lengths)[:-1])):
        inside = batch.texts_RL == number
        assert batch.ids_RL[inside].tolist() == text.tolist()
        assert batch.positions_RL[inside].tolist() == list(range(len(text)))
        assert inside.any(1).sum() == 1
    assert (batch.texts_RL != FILLER).sum() == len(ids)
    real = batch.targets_N != IGNORED
    assert batch.ids_RL.flatten()[batch.picks_N[real]].tolist() == ids[picks].tolist()
    assert batch.targets_N[real].tolist() == ids[picks].tolist()
    slots, places = batch.queries()
    assert torch.equal(slots[places[real]], batch.picks_N[real])
    rows = slots.view(batch.shape.rows, -1) // batch.shape.length
    assert (rows == torch.arange(batch.shape.rows)[:, None]).all()


def test_tweets_pack_with_little_filler():
    lengths = np.random.default_rng(0).integers(5, 50, (50, 32))
    one = np.zeros(1, int)
    batches = [pack(Examples(np.ones(n.sum(), int), n, one, one), 0) for n in lengths]
    assert sum(batch.ids_RL.numel() for batch in batches) < 1.08 * lengths.sum()


@pytest.mark.parametrize("length", [5, 33, 70, 130])
def test_texts_of_one_length_pack_with_little_filler(length):
    lengths, one = np.full(32, length), np.zeros(1, int)
    batch = pack(Examples(np.ones(lengths.sum(), int), lengths, one, one), 0)
    assert batch.ids_RL.numel() < 1.1 * lengths.sum()


def test_groups_by_length_are_bounded_and_complete():
    lengths = np.random.default_rng(0).integers(1, 150, 500)
    groups = list(by_length(lengths, 100))
    assert sorted(np.concatenate(groups)) == list(range(500))
    assert all(len(group) == 1 or lengths[group].sum() <= 100 for group in groups)


@pytest.mark.parametrize("biased", [True, False])
def test_a_large_product_is_torchs(biased, monkeypatch):
    monkeypatch.setattr(layers, "PREFERS_ONEDNN", torch.backends.mkldnn.is_available())
    layer, values = torch.nn.Linear(256, 512, biased), torch.randn(1024, 256)
    with torch.no_grad():
        torch.testing.assert_close(layers.linear(values, layer), layer(values))


@pytest.mark.parametrize("size", [200_000, layers.NOISE + 5])
def test_dropout_has_its_rate_and_independent_masks(size):
    torch.manual_seed(0)
    first, second = (layers.dropout(torch.ones(size), 0.1) for _ in range(2))
    assert first.mean() == pytest.approx(1, abs=0.003)
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=0.001)
