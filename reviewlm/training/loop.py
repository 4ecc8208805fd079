"""The training loop."""

import copy
import math
import time
from collections.abc import Iterator

import numpy as np
import torch

from reviewlm.errors import InputError
from reviewlm.model.lstm import LSTM
from reviewlm.progress import progress
from reviewlm.settings import TrainingSettings
from reviewlm.training.batches import Sequences


def train(
    model: LSTM, training: Sequences, validation: Sequences, settings: TrainingSettings
) -> Iterator[dict[str, float]]:
    """Train by teacher forcing, and yield each epoch's losses per word and its speed.

    Run to its end, it leaves `model` with the weights of the epoch of lowest validation loss.
    """
    torch.manual_seed(settings.seed)
    rng = np.random.default_rng(settings.seed)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(parameters, settings.learning_rate, fused=True)
    steps = settings.epochs * math.ceil(len(training) / settings.batch_size)
    # Batches differ in length. One divisor for all of them gives every word the same weight.
    words_per_batch = training.words * settings.epochs / steps
    clock = iter(progress(range(steps), "training"))
    best_loss, best_weights = math.inf, {}

    for epoch in range(1, settings.epochs + 1):
        model.train()
        total, started = torch.zeros((), device=model.device), time.perf_counter()
        for batch, step in zip(training.batches(settings.batch_size, rng), clock, strict=False):
            optimizer.param_groups[0]["lr"] = learning_rate(step / steps, settings)
            optimizer.zero_grad()
            loss = model.loss(*batch.packed(model.device))
            (loss / words_per_batch).backward()
            torch.nn.utils.clip_grad_norm_(parameters, settings.clip_norm)
            optimizer.step()
            total += loss.detach()
        training_loss, seconds = total.item() / training.words, time.perf_counter() - started

        validation_loss = mean_loss(model, validation)
        if not math.isfinite(validation_loss):
            raise InputError(f"Training diverged in epoch {epoch}. Lower the setting learning_rate.")
        if validation_loss < best_loss:
            best_loss, best_weights = validation_loss, copy.deepcopy(model.state_dict())
        yield {
            "epoch": epoch,
            "training_loss": training_loss,
            "validation_loss": validation_loss,
            "tokens_per_second": training.words / seconds,
        }
    next(clock, None)  # closes the bar
    model.load_state_dict(best_weights)


def learning_rate(done: float, settings: TrainingSettings) -> float:
    """Constant, then falling in a line to zero over the last `cooldown` share of training."""
    return settings.learning_rate * (min(1, (1 - done) / settings.cooldown) if settings.cooldown else 1)


@torch.no_grad()
def mean_loss(model: LSTM, sequences: Sequences) -> float:
    """Cross entropy per word, in nats, without dropout. Its exponential is the perplexity."""
    model.eval()
    batches = sequences.batches(200, np.random.default_rng(0))
    return math.fsum(model.loss(*batch.packed(model.device)).item() for batch in batches) / sequences.words
