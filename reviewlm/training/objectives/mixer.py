"""MIXER (Ranzato et al., 2016): teacher forcing gives way to REINFORCE, from the end of the review backwards."""

import torch
from torch import Tensor, nn

from reviewlm.lstm.model import LSTM
from reviewlm.lstm.vocabulary import PAD
from reviewlm.training.batches import Batch
from reviewlm.training.objectives import Objective
from reviewlm.training.objectives.rollouts import BANNED, Loss, Task, most_given, without_dropout


def reinforce(log_p: Tensor, rewards: Tensor, baseline: Tensor) -> Tensor:
    advantage = rewards - baseline
    return advantage.square().sum() - (advantage.detach() * log_p).sum()


class Mixer(Objective):
    """The real prefix shortens in a line, and is down to the opening after a share `handover` of the training."""

    reinforce = staticmethod(reinforce)

    def __init__(self, model: LSTM, task: Task, *, handover: float = 0.3, loss: Loss = reinforce) -> None:
        super().__init__(model)
        self.task, self.handover, self.loss = task, handover, loss
        self.baseline = nn.Linear(model.recipe.hidden_size, 1).to(model.output_bias)
        nn.init.zeros_(self.baseline.weight)

    def forward(self, batch: Batch) -> Tensor:
        real = batch.padded()
        opening, share = self.task.given(real), max(0, 1 - batch.done / self.handover) if self.handover else 0
        given = opening + (share * (most_given(real) - opening)).long()
        with without_dropout(self.model):
            written = self.task.roll_out(self.model, real, given)
            hidden = self.model.hidden_states(written)

        targets, positions = written[:, 1:], torch.arange(hidden.shape[1], device=real.device)
        taught = (positions >= opening[:, None]) & (positions < given[:, None])
        cross_entropy = -self.model.log_probabilities(hidden, targets.where(taught, PAD)).sum()

        # The baseline predicts the reward from the state before each choice. It learns alone, from a detached state.
        chosen, rewards = self.task.chosen(written, given), self.task.rewards(written, real, given)
        baseline = self.baseline(hidden.detach())[:, :, 0]
        log_p = self.model.log_probabilities(hidden, targets.where(chosen, PAD), BANNED)
        return cross_entropy + self.loss(log_p[chosen], rewards[:, None].expand_as(chosen)[chosen], baseline[chosen])
