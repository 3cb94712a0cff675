"""The engine and its peers, each timed on TweetEval emotion after some steps to warm up."""

import contextlib
import io
import os
import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers import Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_pt_utils import get_length_grouped_indices

from worthit.engine.adapt import adapt
from worthit.engine.finetune import finetune
from worthit.engine.layers import product
from worthit.engine.perplexity import pseudo_likelihood
from worthit.engine.session import Session, Stop
from worthit.engine.tokens import tokenize
from worthit.engine.training import batch_indices
from worthit.study.recipe import AdaptRecipe, Recipe

BATCH, CLASSES, MAX_LENGTH, SEED = 32, 4, 256, 1


@dataclass(frozen=True)
class Trial:
    """`warm` and `timed` count steps, or for perplexity texts."""

    folder: Path
    device: str
    warm: int
    timed: int


@dataclass(frozen=True)
class Timing:
    seconds: float
    lengths: list[int]
    """Of the texts that were timed."""
    peak_bytes: int
    perplexity: float | None = None

    @property
    def speed(self) -> float:
        """Real tokens a second, which is fair to a peer that makes batches of its own."""
        return sum(self.lengths) / self.seconds


def emotion(split):
    folder = Path(os.environ["WORTHIT_TEST_DATA"], "tweeteval", "datasets", "emotion")
    texts = (folder / f"{split}_text.txt").read_text("utf-8").split("\n")[:-1]
    return texts, np.loadtxt(folder / f"{split}_labels.txt", dtype=int)


def now(device):
    if device != "cpu":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def _peak_bytes(device):
    if device != "cpu":
        return torch.cuda.max_memory_reserved(device)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def _as_without_us():
    """Importing the engine asks MKL for reproducible products, which a peer need not pay for."""
    os.environ.pop("MKL_CBWR", None)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def _batches(count, trial):
    return [batch_indices(count, BATCH, SEED, done) for done in range(trial.warm + trial.timed)]


def _grouped_batches(lengths, trial):
    """Trainer's own grouping of an epoch, sampled evenly from its shortest to its longest."""
    generator = torch.Generator().manual_seed(SEED)
    order = np.array(get_length_grouped_indices(lengths.tolist(), BATCH, generator=generator))
    whole = order[: len(order) // BATCH * BATCH].reshape(-1, BATCH)
    whole = whole[np.argsort(lengths[whole].max(1))]
    places = [(np.arange(count) + 0.5) / count for count in (trial.warm, trial.timed)]
    return list(whole[(np.concatenate(places) * len(whole)).astype(int)])


def ours_training(trial, masked_lm=False):
    texts, labels = emotion("train")
    tokens, last, times = tokenize(trial.folder, texts, MAX_LENGTH), trial.warm + trial.timed, {}

    def tick(done, total):
        if done in (trial.warm, last):
            times.setdefault(done, now(trial.device))
        # A classifier takes a step beyond its validation, when its memory is at its peak.
        if done >= last + (not masked_lm):
            raise Stop

    session = Session(trial.device, tick)
    with tempfile.TemporaryDirectory() as out, contextlib.suppress(Stop):
        if masked_lm:
            adapt(trial.folder, tokens, AdaptRecipe(epochs=10), SEED, Path(out), session)
        else:
            parts = tokens, labels, tokens.take(range(BATCH)), labels[:BATCH]
            recipe = Recipe(eval_steps=last)
            finetune(trial.folder, *parts, CLASSES, recipe, SEED, Path(out, "weights"), session)
    timed = np.concatenate(_batches(len(texts), trial)[trial.warm :])
    seconds = times[last] - times[trial.warm]
    return Timing(seconds, tokens.lengths[timed].tolist(), _peak_bytes(trial.device))


def trainer(trial, masked_lm=False, bf16=False, grouped=False):
    _as_without_us()
    texts, labels = emotion("train")
    tokenizer = transformers.AutoTokenizer.from_pretrained(trial.folder)
    ids = tokenizer(texts, truncation=True, max_length=MAX_LENGTH)["input_ids"]
    lengths, last, times = np.array([len(row) for row in ids]), trial.warm + trial.timed, {}
    batches = _grouped_batches(lengths, trial) if grouped else _batches(len(texts), trial)
    if masked_lm:
        model = transformers.AutoModelForMaskedLM.from_pretrained(trial.folder)
        collate = transformers.DataCollatorForLanguageModeling(tokenizer)
        rows = [{"input_ids": row} for row in ids]
    else:
        kind = transformers.AutoModelForSequenceClassification
        model = kind.from_pretrained(trial.folder, num_labels=CLASSES)
        collate = transformers.DataCollatorWithPadding(tokenizer)
        rows = [{"input_ids": r, "label": int(label)} for r, label in zip(ids, labels, strict=True)]

    class Clock(TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            if state.global_step in (trial.warm, last):
                times[state.global_step] = now(trial.device)

    class SameBatches(Trainer):
        def get_train_dataloader(self):
            order = [batch.tolist() for batch in batches]
            loader = torch.utils.data.DataLoader(
                rows, batch_sampler=order, collate_fn=collate, pin_memory=trial.device != "cpu"
            )
            return self.accelerator.prepare(loader)

    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stdout(io.StringIO()):
        arguments = TrainingArguments(
            out,
            per_device_train_batch_size=BATCH,
            max_steps=last,
            learning_rate=2e-5,
            warmup_steps=0.1,
            weight_decay=0.01,
            bf16=bf16,
            use_cpu=trial.device == "cpu",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        SameBatches(model, arguments, train_dataset=rows, callbacks=[Clock()]).train()
    timed = lengths[np.concatenate(batches[trial.warm :])].tolist()
    return Timing(times[last] - times[trial.warm], timed, _peak_bytes(trial.device))


def _time_perplexity(trial, score):
    """`score` gives texts' summed loss and their lengths."""
    texts, _ = emotion("test")
    score(texts[: trial.warm])
    start = now(trial.device)
    loss, lengths = score(texts[trial.warm : trial.warm + trial.timed])
    seconds = now(trial.device) - start
    value = float(np.exp(loss / (sum(lengths) - 2 * len(lengths))))
    return Timing(seconds, lengths, _peak_bytes(trial.device), value)


def ours_perplexity(trial):
    def score(texts):
        tokens = tokenize(trial.folder, texts, MAX_LENGTH)
        sums, _ = pseudo_likelihood(trial.folder, tokens, Session(trial.device))
        return sums.sum(), tokens.lengths.tolist()

    return _time_perplexity(trial, score)


def masked_copies(trial):
    """One batch for each text, of its copies with one token masked, in fp32."""
    _as_without_us()
    tokenizer = transformers.AutoTokenizer.from_pretrained(trial.folder)
    model = transformers.AutoModelForMaskedLM.from_pretrained(trial.folder).to(trial.device)

    @torch.inference_mode()
    def score(texts):
        loss, lengths = 0.0, []
        for row in tokenizer(texts, truncation=True, max_length=MAX_LENGTH)["input_ids"]:
            ids_L = torch.tensor(row, device=trial.device)
            at_N = torch.arange(1, len(row) - 1, device=trial.device)
            copies_NL = ids_L.repeat(len(at_N), 1)
            copies_NL[at_N - 1, at_N] = tokenizer.mask_token_id
            logits_NC = model(copies_NL).logits[at_N - 1, at_N]
            loss += torch.nn.functional.cross_entropy(logits_NC, ids_L[at_N], reduction="sum")
            lengths.append(len(row))
        return float(loss), lengths

    return _time_perplexity(trial, score)


def matmul_rate(device, dtype):
    """The best of several large products, by either library, in operations a second."""
    _as_without_us()
    size = 1536 if device == "cpu" else 8192
    square = torch.randn(size, size, device=device).to(dtype)
    seconds = []
    for multiply in [torch.nn.functional.linear, product] * 10:
        start = now(device)
        with torch.no_grad():
            multiply(square, square, None)
        seconds.append(now(device) - start)
    return 2 * size**3 / min(seconds)
