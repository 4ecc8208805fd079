"""The training loop."""

import copy
import itertools
import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from reviewlm.errors import InputError
from reviewlm.lstm.protocol import LanguageModel
from reviewlm.lstm.recipe import Recipe
from reviewlm.progress import progress
from reviewlm.training import distributed
from reviewlm.training.averaging import Average
from reviewlm.training.batches import Batch, Sequences
from reviewlm.training.convergence import has_stalled, stalls
from reviewlm.training.curriculum import Curriculum
from reviewlm.training.objectives import Objective, SampledTeacherForcing, TeacherForcing

Epoch = dict[str, float]


class Trainer:
    """Updates a model a batch at a time. Under `torchrun`, each process takes its share of every batch."""

    def __init__(
        self,
        model: LanguageModel,
        training: Sequences,
        recipe: Recipe,
        objective: Objective | None = None,
        *,
        passages: Sequences | None = None,
    ) -> None:
        torch.manual_seed(recipe.seed + distributed.rank())
        self.model, self.recipe, training = model, recipe, training.to(model.device)
        self.curriculum, self.updates = Curriculum(training, passages, recipe), 0
        self.losses: list[float] = []  # on the validation reviews, after each epoch
        self.stalled = 0  # how many of them were no gain
        if objective is None and recipe.sampled_softmax:
            frequencies = training.frequencies(model.outputs)
            objective = SampledTeacherForcing(model, frequencies, recipe.sampled_softmax)
        objective = objective or TeacherForcing(model)
        self.objective: nn.Module = DistributedDataParallel(objective) if distributed.is_initialized() else objective
        # A baseline or a discriminator starts from nothing, so it learns at its own rate, and is no part of the norm.
        own = [weights for name, weights in objective.named_parameters() if not name.startswith("model.")]
        self.objectives_optimizer = torch.optim.Adam(own, objective.own_rate) if own else None
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(
            self.parameters, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        self.average = Average(self.parameters if recipe.averaged else [])
        # A batch reads few of the table's rows. Adding their gradients into one lasting matrix beats making a new one.
        self.table = model.table
        self.table.sparse = model.device.type == "cpu" and not distributed.is_initialized()
        self._forget_gradients()
        # Batches differ in length. One divisor for all of them gives every word the same weight.
        self.words_per_batch = training.words / math.ceil(len(training) / recipe.batch_size)

    @property
    def done(self) -> int:
        """Epochs."""
        return len(self.losses)

    def step(self, rows: np.ndarray, done: float = 0) -> torch.Tensor:
        """Learn from these reviews, a share `done` of the way through training. Gives this process's summed loss."""
        mine = distributed.shard(rows)
        # A process with no review left in a small batch must still join in, and adds a gradient of zero.
        loss = self.objective(Batch(self.curriculum.texts, mine if len(mine) else rows[:1], done)) * bool(len(mine))
        (loss * (distributed.world_size() / self.words_per_batch)).backward()  # the processes' gradients are averaged
        # Equals `clip_grad_norm_`, in one pass fewer: fused Adam divides the gradients by its `grad_scale`.
        gradients = [parameter.grad.flatten() for parameter in self.parameters if parameter.grad is not None]
        norm = torch.stack([gradient @ gradient for gradient in gradients]).sum().sqrt()
        self.optimizer.grad_scale = (norm / self.recipe.clip_norm).clamp(min=1).float()  # type: ignore[attr-defined]
        self.optimizer.param_groups[0]["lr"] = learning_rate(done, self.recipe, self.stalled)
        self.optimizer.step()
        self.updates += 1
        self.average.update(self.updates)
        if self.objectives_optimizer:
            self.objectives_optimizer.step()
            self.objectives_optimizer.zero_grad()
        self._forget_gradients()
        return loss.detach()

    def epochs(self, validation: Sequences, label: str = "") -> Iterator[Epoch]:
        """Train for the epochs that are left. Between them, an averaged model has its mean weights."""
        recipe, validation, curriculum = self.recipe, validation.to(self.model.device), self.curriculum
        rng, steps = np.random.default_rng(recipe.seed), sum(map(curriculum.steps, range(recipe.epochs)))
        for epoch in range(self.done):
            curriculum.batches(epoch, rng)
        clock = iter(progress(itertools.count(self.updates) if recipe.patience else range(self.updates, steps), label))
        while self.done < recipe.epochs and not has_stalled(self.losses, recipe.patience):
            self.stalled, batches = sum(stalls(self.losses)), curriculum.batches(self.done, rng)
            self.model.train()
            self.average.swap()
            total, started = torch.zeros((), dtype=torch.float64, device=self.model.device), time.perf_counter()
            for rows, step in zip(batches, clock, strict=False):
                total += self.step(rows, step / steps)
            words = curriculum.texts.take(np.concatenate(batches)).words
            training_loss, seconds = distributed.all_sum(total) / words, time.perf_counter() - started
            self.average.swap()

            self.losses.append(validation_loss := mean_loss(self.model, validation))
            if not math.isfinite(validation_loss):
                raise InputError(
                    f"Training diverged in epoch {self.done}. Lower the learning_rate, or try another seed."
                )
            random_state = torch.get_rng_state()
            yield {
                "epoch": self.done,
                "training_loss": training_loss,
                "validation_loss": validation_loss,
                "tokens_per_second": words / seconds,
            }
            torch.set_rng_state(random_state)  # whatever the caller has drawn meanwhile
        next(clock, None)  # closes the bar

    def state(self) -> dict[str, torch.Tensor]:
        """All that the next epoch depends on, besides the model's weights. An objective's own are not part of it."""
        moments = self.optimizer.state_dict()["state"]
        tensors = {f"{index}.{name}": tensor for index in moments for name, tensor in moments[index].items()}
        tensors |= {f"unaveraged-{index}": tensor for index, tensor in enumerate(self.average.aside)}
        return tensors | {"random": torch.get_rng_state(), "losses": torch.tensor(self.losses, dtype=torch.float64)}

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        """On one CPU, training then goes on exactly as if it had never stopped. Elsewhere it draws afresh."""
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for index, name in (key.split(".") for key in state if "." in key):
            moments.setdefault(int(index), {})[name] = state[f"{index}.{name}"]
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        for place, tensor in enumerate(self.average.aside):
            tensor.copy_(state[f"unaveraged-{place}"])
        self.losses = state["losses"].tolist()
        self.updates = sum(map(self.curriculum.steps, range(self.done)))
        torch.manual_seed(self.recipe.seed + distributed.rank() + distributed.world_size() * self.done)
        if not distributed.is_initialized():
            torch.set_rng_state(state["random"])

    def _forget_gradients(self) -> None:
        kept = self.table.weight.grad
        self.optimizer.zero_grad()
        if self.table.sparse:
            self.table.weight.grad = torch.zeros_like(self.table.weight) if kept is None else kept.zero_()


def train(
    model: LanguageModel,
    training: Sequences,
    validation: Sequences,
    recipe: Recipe,
    *,
    objective: Objective | None = None,
    label: str = "",
) -> Iterator[Epoch]:
    """Train, by teacher forcing or on `objective`, and yield each epoch's losses per word and its speed.

    With a `label`, shows a progress bar.
    """
    yield from Trainer(model, training, recipe, objective).epochs(validation, label)


def keep_best(model: LanguageModel, epochs: Iterable[Epoch]) -> Iterator[Epoch]:
    """Pass `epochs` on. After the last, give `model` back the weights that had the lowest validation loss."""
    best_loss, best_weights = math.inf, {}
    for epoch in epochs:
        if epoch["validation_loss"] < best_loss:
            best_loss, best_weights = epoch["validation_loss"], copy.deepcopy(model.state_dict())
        yield epoch
    model.load_state_dict(best_weights)


def learning_rate(done: float, recipe: Recipe, stalled: int = 0) -> float:
    """Constant, then falling in a line to zero over the last `cooldown` share of training.

    With `patience` the end is not known, so a cooldown halves the rate for each epoch that has `stalled`.
    """
    if recipe.patience and recipe.cooldown:
        return recipe.learning_rate * 0.5**stalled
    return recipe.learning_rate * (min(1, (1 - done) / recipe.cooldown) if recipe.cooldown else 1)


@torch.no_grad()
def mean_loss(model: LanguageModel, sequences: Sequences, **options: Any) -> float:
    """The model's `loss` per word, with no dropout. For an LSTM of words, its exponential is the perplexity."""
    model.eval()
    sequences, total = sequences.to(model.device), torch.zeros((), dtype=torch.float64, device=model.device)
    for rows in distributed.shard(sequences.batches(200, np.random.default_rng(0))):
        total += model.loss(*sequences.packed(rows), **options)
    return distributed.all_sum(total) / sequences.words
