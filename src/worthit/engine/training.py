"""The loop that fine-tuning and adaptation share: steps, validation, saving and resuming.

Whatever is random in a step (its texts, masks and dropout) follows from the seed and the
step's number. So a saved state needs no generator's, and every model gets the same batches.
"""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from worthit.engine import devices, model_files, state
from worthit.engine.batches import Examples
from worthit.engine.gradients import Gradients
from worthit.engine.models import Model
from worthit.engine.network import Network, out_of_memory
from worthit.engine.optimizer import Optimizer, learning_rate
from worthit.engine.session import Session, Stop
from worthit.engine.tokens import Integers
from worthit.study.errors import JobError
from worthit.study.recipe import Recipe

ORDER, MASKS, DROPOUT, HEAD, ADAPTER = range(5)
# Reading a loss makes the CPU wait for the GPU, when it could be laying out the next batch.
GPU_STEPS_UNREAD = 16
SMALL_STATE_BYTES = 100_000_000


def generator(seed: int, purpose: int, number: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed % 2**64, purpose, number])


def torch_seed(seed: int, purpose: int, number: int = 0) -> int:
    return int(generator(seed, purpose, number).integers(2**63))


def steps_per_epoch(texts: int, batch_size: int) -> int:
    return -(-texts // batch_size)


@lru_cache(maxsize=1)
def _order(texts: int, seed: int, epoch: int) -> Integers:
    return generator(seed, ORDER, epoch).permutation(texts)


def batch_indices(texts: int, batch_size: int, seed: int, done: int) -> Integers:
    """The texts of the step that follows `done` others."""
    epoch, number = divmod(done, steps_per_epoch(texts, batch_size))
    return _order(texts, seed, epoch)[number * batch_size : (number + 1) * batch_size]


@dataclass
class Progress:
    step: int = 0
    loss_sum: float = 0.0
    loss_steps: int = 0
    validated_step: int = 0
    best_step: int = 0
    best_loss: float = math.inf
    stale: int = 0
    """Validations since the best."""


@dataclass(frozen=True, eq=False)
class Course:
    recipe: Recipe
    seed: int
    steps: int
    examples: Callable[[int], Examples]
    """The batch that follows so many steps."""
    validate: Callable[[Callable[[], None]], float] | None = None
    """Gives the validation loss, and calls its argument after each batch."""


@dataclass(frozen=True, eq=False)
class Finished:
    weights: dict[str, Tensor]
    """Those with the best validation loss, or without validation the last."""
    progress: Progress
    resumed_from: int


def for_training(model: Model, recipe: Recipe, session: Session) -> Network:
    """In the precision that the job began in, if it is being resumed or rebuilt."""
    earlier = (state.precision(session.state) if session.state else None) or session.precision
    precision = devices.resolve_precision(recipe.precision, session.device, model.config, earlier)
    return Network(model, session.device, precision)


def train(network: Network, plan: Course, session: Session) -> Finished:
    with devices.borrowed(network.device), torch.enable_grad():
        try:
            return _Run(network, plan, session).finish()
        except RuntimeError as error:
            if not devices.lacks_memory(error):
                raise
            raise out_of_memory(network.device) from None


class _Run:
    def __init__(self, network: Network, plan: Course, session: Session) -> None:
        self.network, self.plan, self.session = network, plan, session
        recipe = plan.recipe
        self.optimizer = Optimizer(network, recipe.weight_decay)
        self.gradients = Gradients(
            network, self.optimizer, recipe.micro_batch_size or recipe.batch_size
        )
        self.tensors = self.optimizer.state()
        if plan.validate:
            # NumPy's zeros take no memory until the first validation writes them.
            best = np.zeros(len(self.optimizer.master), np.float32)
            self.tensors["best"] = torch.from_numpy(best)
        settings = recipe.model_dump(exclude={"micro_batch_size"})
        layout = list(self.optimizer.places.items()), list(self.tensors)
        self.name = model_files.digest(settings, plan.seed, plan.steps, network.precision, layout)
        saved = state.restore(session.state, self.name, self.tensors) if session.state else None
        self.progress = Progress(**saved or {})
        self.optimizer.refresh()
        self.unread: list[Tensor] = []

    def finish(self) -> Finished:
        progress, plan = self.progress, self.plan
        resumed_from, saved_at = progress.step, time.monotonic()
        # A large state is saved more rarely, so that saving stays a small share of the time.
        size = sum(tensor.nbytes for tensor in self.tensors.values())
        save_seconds = self.session.save_seconds * max(1, size / SMALL_STATE_BYTES)
        self.network.model.train()
        try:
            while True:
                self._validate_if_due()
                if progress.step == plan.steps or progress.stale == plan.recipe.patience:
                    break
                if time.monotonic() - saved_at >= save_seconds:
                    self._save()
                    saved_at = time.monotonic()
                self._step()
                self._tick()
        except Stop:
            self._save()
            raise
        self._read_losses()
        is_last = plan.validate is None or progress.best_step == plan.steps
        weights = self.optimizer.master if is_last else self.tensors["best"]
        return Finished(self.optimizer.named(weights), progress, resumed_from)

    def _tick(self) -> None:
        self.session.tick(self.progress.step, self.plan.steps)

    def _step(self) -> None:
        plan, done = self.plan, self.progress.step
        on_cpu = self.network.device == "cpu"
        devices.seed_device(self.network.device, torch_seed(plan.seed, DROPOUT, done))
        examples = plan.examples(done)
        loss = self.gradients(examples)
        norm = self.optimizer.step(learning_rate(plan.recipe, done, plan.steps))
        # A gradient that is not finite spoils the weights even when the loss is.
        self.unread.append(loss + 0 * norm)
        self.progress.step += 1
        self.progress.loss_steps += bool(len(examples.picks))
        if on_cpu or len(self.unread) == GPU_STEPS_UNREAD:
            self._read_losses()

    def _read_losses(self) -> None:
        losses = torch.stack(self.unread).tolist() if self.unread else []
        self.unread.clear()
        for step, loss in enumerate(losses, self.progress.step - len(losses) + 1):
            self._check(loss, step)
            self.progress.loss_sum += loss

    def _check(self, loss: float, step: int) -> None:
        if not math.isfinite(loss):
            mixed = "" if self.network.precision == "fp32" else ', or set precision = "fp32"'
            raise JobError(
                f"The loss became {'NaN' if math.isnan(loss) else 'infinite'} at step {step} of "
                f"{self.plan.steps}. Lower learning_rate (now {self.plan.recipe.learning_rate:g})"
                f"{mixed}."
            )

    def _validate_if_due(self) -> None:
        progress, plan = self.progress, self.plan
        due = progress.step % plan.recipe.eval_steps == 0 or progress.step == plan.steps
        if plan.validate is None or not due or progress.validated_step == progress.step:
            return
        self._read_losses()
        self.network.model.eval()
        loss = plan.validate(self._tick)
        self.network.model.train()
        self._check(loss, progress.step)
        progress.validated_step = progress.step
        progress.stale += 1
        if loss < progress.best_loss:
            progress.best_step, progress.best_loss, progress.stale = progress.step, loss, 0
            if progress.step < plan.steps:
                self.tensors["best"].copy_(self.optimizer.master)

    def _save(self) -> None:
        if self.session.state:
            self._read_losses()
            precision, progress = self.network.precision, asdict(self.progress)
            state.save(self.session.state, self.name, precision, self.tensors, progress)
