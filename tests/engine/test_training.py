"""Determinism, resuming, validation and failures, with dropout on."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from tiny import PADDED

from worthit.engine import devices, models, speed, state, training
from worthit.engine.adapt import adapt, mask
from worthit.engine.finetune import finetune
from worthit.engine.network import Network
from worthit.engine.session import Session, Stop
from worthit.engine.tokens import tokenize
from worthit.engine.vocabulary import vocabulary
from worthit.study.errors import InputError, JobError
from worthit.study.recipe import AdaptRecipe, Recipe

SETTINGS = {"batch_size": 8, "epochs": 2, "learning_rate": 3e-3, "eval_steps": 3}


@pytest.fixture
def tune(model, texts, labels, tmp_path):
    """Fine-tunes for 8 steps, and gives the outcome and the file."""
    numbers = count()

    def run(folder=None, *, seed=1, session=None, against=labels, weights=None, **settings):
        folder, out = folder or model(), tmp_path / f"{next(numbers)}.safetensors"
        tokens, recipe = tokenize(folder, texts, 64), Recipe(**SETTINGS | settings)
        session = session or Session()
        data = tokens, labels, tokens, against
        return finetune(folder, *data, 3, recipe, seed, out, session, weights), out

    return run


def stopping(folder, ticks, error=Stop, **settings):
    numbers = count(1)

    def tick(done, total):
        if next(numbers) == ticks:
            raise error

    return Session(tick=tick, state=folder, **settings)


def assert_close_files(first, second):
    expected = load_file(second)
    for name, found in load_file(first).items():
        if "key.bias" not in name:
            torch.testing.assert_close(found, expected[name], atol=5e-5, rtol=0, msg=name)


@pytest.mark.parametrize("architecture", ["bert", "modernbert", PADDED])
def test_a_seed_gives_the_same_bytes_whatever_ran_before(tune, model, architecture):
    first, other, again = (tune(model(architecture), seed=seed)[1] for seed in (1, 2, 1))
    assert first.read_bytes() == again.read_bytes() != other.read_bytes()


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_number_of_threads_changes_nothing(tune, precision):
    before, found = torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            found.append(tune(precision=precision, epochs=1, batch_size=16)[1].read_bytes())
    finally:
        torch.set_num_threads(before)
    assert found[0] == found[1]


def test_the_callers_random_numbers_are_left_alone(tune):
    before = torch.get_rng_state()
    tune()
    assert torch.equal(torch.get_rng_state(), before)


def test_an_epoch_has_each_text_once_and_the_next_has_another_order():
    first, second = (
        np.concatenate([training.batch_indices(30, 8, 1, done) for done in steps])
        for steps in (range(4), range(4, 8))
    )
    assert sorted(first) == sorted(second) == list(range(30))
    assert first.tolist() != second.tolist()


@pytest.mark.parametrize(
    ("ticks", "step"),
    [(2, 2), (3, 3), (4, 3), (6, 5), (11, 8)],
    ids=["early", "before validating", "while validating", "after", "in the last validation"],
)
def test_a_stopped_run_resumes_to_the_same_bytes(tune, tmp_path, ticks, step):
    whole, expected = tune()
    with pytest.raises(Stop):
        tune(session=stopping(tmp_path / "state", ticks))
    resumed, found = tune(session=Session(state=tmp_path / "state"))
    assert resumed == replace(whole, resumed_from=step)
    assert found.read_bytes() == expected.read_bytes()


def test_a_killed_round_resumes_from_its_last_save(model, texts, tmp_path):
    folder, recipe = model("roberta"), AdaptRecipe(**SETTINGS)
    tokens, saved = tokenize(folder, texts, 64), tmp_path / "state"
    whole = adapt(folder, tokens, recipe, 1, tmp_path / "whole")
    with pytest.raises(SystemExit):
        session = stopping(saved, 6, SystemExit, save_seconds=0)
        adapt(folder, tokens, recipe, 1, tmp_path / "resumed", session)
    assert not (tmp_path / "resumed").exists()
    resumed = adapt(folder, tokens, recipe, 1, tmp_path / "resumed", Session(state=saved))
    assert resumed == replace(whole, resumed_from=5)
    first, second = (tmp_path / name / "model.safetensors" for name in ("whole", "resumed"))
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-9000] + bytes([data[-9000] ^ 1]) + data[-8999:],
        lambda data: data.replace(b'\\"step\\": 5', b'\\"step\\": 6'),
        lambda data: data[: len(data) // 2],
        lambda data: b"",
    ],
    ids=["a bit", "its step", "cut", "empty"],
)
def test_a_damaged_state_is_ignored(tune, tmp_path, damage):
    with pytest.raises(Stop):
        tune(session=stopping(tmp_path, 6))
    path = tmp_path / state.FILE
    path.write_bytes(damage(path.read_bytes()))
    trained, found = tune(session=Session(state=tmp_path))
    assert trained.resumed_from == 0
    assert found.read_bytes() == tune()[1].read_bytes()


def test_the_state_of_another_run_is_ignored(tune, tmp_path):
    with pytest.raises(Stop):
        tune(session=stopping(tmp_path, 6))
    assert tune(seed=2, session=Session(state=tmp_path))[0].resumed_from == 0


def test_micro_batches_give_the_same_weights(tune, model):
    folder = model(dropout=False)
    whole, parts = (tune(folder, precision="fp32", micro_batch_size=n)[1] for n in (None, 3))
    assert_close_files(whole, parts)


def test_micro_batches_weigh_masked_tokens_alike(model, texts, tmp_path):
    folder = model(dropout=False)
    for size in (8, 1):
        recipe = AdaptRecipe(**SETTINGS, precision="fp32", micro_batch_size=size)
        adapt(folder, tokenize(folder, texts, 64), recipe, 1, tmp_path / str(size))
    assert_close_files(tmp_path / "8" / "model.safetensors", tmp_path / "1" / "model.safetensors")


def test_short_memory_is_met_with_smaller_batches_until_none_fits(tune, model, monkeypatch):
    folder, logits = model(dropout=False), Network.logits
    _, expected = tune(folder, precision="fp32")

    def limited(network, batch):
        if batch.shape.picks > most:
            raise torch.OutOfMemoryError
        return logits(network, batch)

    monkeypatch.setattr(Network, "logits", limited)
    most = 3
    assert_close_files(tune(folder, precision="fp32")[1], expected)
    most = 0
    with pytest.raises(JobError, match=r"too little memory.*max_length"):
        tune(folder)


def test_the_last_step_is_validated(tune):
    trained, _ = tune(eval_steps=500)
    assert trained.best_step == trained.steps == 8


def test_patience_stops_and_keeps_the_best_weights(tune, model, labels):
    settings = {"epochs": 8, "against": (labels + 1) % 3}
    (patient, found), (whole, expected) = tune(patience=2, **settings), tune(**settings)
    assert patient.steps == patient.best_step + 2 * 3 < whole.steps == 32
    assert found.read_bytes() == expected.read_bytes()


def test_a_loss_that_is_not_finite_names_its_step_and_writes_nothing(tune, tmp_path):
    with pytest.raises(JobError, match=r"NaN at step \d of 8. Lower learning_rate"):
        tune(learning_rate=1e30)
    assert not list(tmp_path.iterdir())


def test_labels_that_do_not_fit_are_refused(tune, labels):
    with pytest.raises(InputError, match="30 texts and 29 labels"):
        tune(against=labels[1:])
    with pytest.raises(InputError, match="from 0 to 2"):
        tune(against=labels + 1)


@pytest.mark.parametrize("weights", [[1] * 29, [0] * 30, [-1] + [1] * 29, [np.nan] + [1] * 29])
def test_weights_that_do_not_fit_are_refused(tune, weights):
    with pytest.raises(InputError, match="weights"):
        tune(weights=np.array(weights, np.float32))


@pytest.fixture
def speedup(monkeypatch):
    """Makes this a processor that has bf16, and multiplies in it so many times as fast."""
    monkeypatch.setattr(devices, "has_bf16", lambda device: True)
    return lambda times: monkeypatch.setattr(devices, "bf16_speedup", lambda: times)


@pytest.mark.parametrize(("times", "chosen"), [(84 / 155, "fp32"), (1.1, "fp32"), (2, "bf16")])
def test_auto_takes_bf16_only_where_it_is_clearly_faster(tune, speedup, times, chosen):
    speedup(times)
    assert tune(epochs=1)[0].precision == chosen


def test_the_speedup_is_that_of_each_precisions_best_round(monkeypatch):
    taken = [90, 70, *[3, 2] * (speed.ROUNDS - 2), 50, 2]  # fp32's, then bf16's
    readings = iter([time for seconds in taken for time in (0, seconds)])
    monkeypatch.setattr(speed, "_clock", lambda: next(readings))
    assert speed.bf16_speedup.__wrapped__() == 1.5


@pytest.mark.parametrize(("first", "then"), [(2, 0.5), (0.5, 2)])
def test_a_resumed_or_rebuilt_job_keeps_its_precision(tune, speedup, tmp_path, first, then):
    speedup(first)
    whole, expected = tune()
    with pytest.raises(Stop):
        tune(session=stopping(tmp_path / "state", 6))
    speedup(then)
    resumed, found = tune(session=Session(state=tmp_path / "state"))
    assert resumed == replace(whole, resumed_from=5)
    rebuilt = tune(session=Session(precision=whole.precision))[1]
    assert found.read_bytes() == rebuilt.read_bytes() == expected.read_bytes()
    assert devices.resolve_precision("auto", "cpu", earlier="fp16") != "fp16"


def test_deberta_v1_trains_in_fp32(tune, model, speedup):
    speedup(2)
    assert tune(model("deberta"), epochs=1)[0].precision == "fp32"
    with pytest.raises(InputError, match="fails with deberta"):
        tune(model("deberta"), precision="bf16")


@pytest.mark.parametrize("classes", [3, 5])
def test_a_head_that_came_with_the_model_is_replaced(tune, model, tmp_path, classes):
    kind, folder = transformers.AutoModelForSequenceClassification, tmp_path / "classifier"
    old = kind.from_pretrained(model(), num_labels=classes, problem_type="regression")
    old.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(model()).save_pretrained(folder)
    new = models.load(folder, 3)
    assert not torch.equal(new.classifier.weight, old.classifier.weight[:3])
    assert torch.equal(new.bert.pooler.dense.weight, old.bert.pooler.dense.weight)
    assert tune(folder)[0].steps == 8


@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert", "modernbert", PADDED])
def test_the_seed_draws_the_head(model, architecture):
    first, second = (models.load(model(architecture), 3, seed).classifier for seed in (1, 2))
    for one, other in zip(first.parameters(), second.parameters(), strict=True):
        assert one.ndim == 1 or (one != other).all()


def test_masks_are_80_10_10_and_spare_the_special_tokens(model):
    words, tokens = vocabulary(model()), tokenize(model(), ["good " * 20] * 5000, 64)
    found = mask(tokens, words, 0.15, np.random.default_rng(0))
    assert len(found.picks) / 100_000 == pytest.approx(0.15, abs=0.005)
    assert set(found.picks % 22) == set(range(1, 21))
    assert set(found.targets) == {words.tokenizer.convert_tokens_to_ids("good")}
    shown = found.ids[found.picks]
    assert (shown == words.tokenizer.mask_token_id).mean() == pytest.approx(0.8, abs=0.01)
    assert (shown == found.targets).mean() == pytest.approx(0.1, abs=0.01)
    assert np.array_equal(np.delete(found.ids, found.picks), np.delete(tokens.flat(), found.picks))


def test_a_round_with_nothing_to_mask_gives_no_nan(model, tmp_path):
    adapted = adapt(model(), tokenize(model(), ["", ""], 64), AdaptRecipe(epochs=3), 1, tmp_path)
    assert (adapted.steps, adapted.loss) == (3, 0)
    assert all(w.isfinite().all() for w in load_file(tmp_path / "model.safetensors").values())


def test_a_control_takes_exactly_its_steps(model, texts, tmp_path):
    ticks = []
    session = Session(tick=lambda *tick: ticks.append(tick))
    adapt(model(), tokenize(model(), texts, 64), AdaptRecipe(), 1, tmp_path, session, steps=3)
    assert ticks == [(1, 3), (2, 3), (3, 3)]


@pytest.mark.parametrize("architecture", ["bert", "roberta", "bertweet"])
def test_a_checkpoint_is_described_as_its_base(model, texts, tmp_path, architecture):
    folder = model(architecture)
    adapt(folder, tokenize(folder, texts, 64), AdaptRecipe(), 1, tmp_path)
    assert models.describe(tmp_path) == models.describe(folder)
    assert np.array_equal(tokenize(tmp_path, texts, 64).ids, tokenize(folder, texts, 64).ids)


def test_a_checkpoint_keeps_its_bases_pooler(model, texts, tmp_path):
    base = transformers.BertForPreTraining.from_pretrained(model())
    base.save_pretrained(tmp_path / "base")
    transformers.AutoTokenizer.from_pretrained(model()).save_pretrained(tmp_path / "base")
    tokens = tokenize(model(), texts, 64)
    adapt(tmp_path / "base", tokens, AdaptRecipe(), 1, tmp_path / "first")
    adapt(tmp_path / "first", tokens, AdaptRecipe(), 1, tmp_path / "second")
    found = models.load(tmp_path / "second", 3).bert.pooler.dense.weight
    assert torch.equal(found, base.bert.pooler.dense.weight)
