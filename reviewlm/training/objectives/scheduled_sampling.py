"""Scheduled sampling (Bengio et al., 2015)."""

import torch
from torch import Tensor

from reviewlm.decoding.hypotheses import FREE, Policy
from reviewlm.decoding.sampling import sample
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.softmax import summed_loss
from reviewlm.lstm.vocabulary import EOR, PAD
from reviewlm.training.batches import Batch
from reviewlm.training.objectives import Objective
from reviewlm.training.objectives.rollouts import without_dropout


class ScheduledSampling(Objective):
    """Predict the real words, but read the model's own in place of some. Their share rises in a line to `most`."""

    def __init__(self, model: LSTM, *, most: float = 0.25) -> None:
        super().__init__(model)
        self.most = most

    def forward(self, batch: Batch) -> Tensor:
        real = batch.padded()
        targets, hidden = real[:, 1:], self.model.hidden_states(self.mixed(real, self.most * batch.done))
        weight, bias = self.model.softmax_layer()
        return summed_loss(hidden[targets != PAD], weight, bias, targets[targets != PAD])

    def mixed(self, real: Tensor, chance: float) -> Tensor:
        """The reviews, with each word replaced at that chance by a draw from the model, given the words before it."""
        replaced = (torch.rand(real.shape, device=real.device) < chance) & (real != EOR)
        replaced[:, 0] = False
        with without_dropout(self.model):
            return sample(Policy(self.model, banned=[EOR]), real.masked_fill(replaced, FREE))[0].clone()
