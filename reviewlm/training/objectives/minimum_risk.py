"""Minimum risk training (Shen et al., 2016)."""

import torch
from torch import Tensor, inf

from reviewlm.lstm.model import LSTM
from reviewlm.lstm.vocabulary import PAD, UNK
from reviewlm.training.batches import Batch
from reviewlm.training.objectives import Objective
from reviewlm.training.objectives.rollouts import BANNED, Loss, Task, widen, without_dropout


def risk(log_p: Tensor, rewards: Tensor, alpha: float) -> Tensor:
    return torch.softmax(alpha * log_p, 0) @ -rewards


class MinimumRisk(Objective):
    """The expected cost, or minus reward, over a few candidates: the model's own, and the real review.

    A reward counts up to `ceiling`. Beside samples with a BLEU of 2, the real review's 100 would drown them all.
    """

    risk = staticmethod(risk)

    def __init__(
        self, model: LSTM, task: Task, samples: int = 15, alpha: float = 0.005, ceiling: float = inf, loss: Loss = risk
    ) -> None:
        super().__init__(model)
        self.task, self.samples, self.alpha, self.ceiling, self.loss = task, samples, alpha, ceiling, loss

    def forward(self, batch: Batch) -> Tensor:
        real = batch.padded()
        given, owners = self.task.given(real), torch.arange(len(real), device=real.device)
        repeated = owners.repeat_interleave(self.samples)
        with without_dropout(self.model):
            written = self.task.roll_out(self.model, real[repeated], given[repeated])
            pool = torch.cat([written, widen(real, written.shape[1])])
            distinct = torch.cat([torch.cat([repeated, owners])[:, None], pool], 1).unique(dim=0)
            owners, pool = distinct[:, 0], distinct[:, 1:]
            hidden = self.model.hidden_states(pool)

        given, rewards = given[owners], self.task.rewards(pool, real[owners], given[owners]).clamp(max=self.ceiling)
        # Counting the real review's unknown words would ruin the perplexity.
        targets = pool[:, 1:].where(self.task.chosen(pool, given) & (pool[:, 1:] != UNK), PAD)
        log_p = self.model.log_probabilities(hidden, targets, BANNED).sum(1)
        sizes = owners.bincount().tolist()
        groups = zip(log_p.split(sizes), rewards.to(log_p).split(sizes), strict=True)
        return torch.stack([self.loss(own, earned, self.alpha) for own, earned in groups]).sum()
