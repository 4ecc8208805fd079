"""Professor forcing (Lamb, Goyal et al., 2016)."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from reviewlm.decoding.hypotheses import FREE, Rules
from reviewlm.decoding.sampling import sample
from reviewlm.model.lstm import LSTM
from reviewlm.text.vocabulary import EOR, PAD
from reviewlm.training.batches import Batch
from reviewlm.training.objectives import Objective
from reviewlm.training.objectives.rollouts import without_dropout

TRUSTED, TOO_GOOD = 0.75, 0.99  # accuracies of the discriminator on the batch


class Discriminator(nn.Module):
    """A GRU that reads hidden states (B, T, H), of which some count. Gives the logit that they are teacher-forced."""

    def __init__(self, hidden_size: int, size: int = 32) -> None:
        super().__init__()
        self.reader, self.verdict = nn.GRU(hidden_size, size, batch_first=True), nn.Linear(size, 1)

    def forward(self, states: Tensor, counted: Tensor) -> Tensor:
        return (self.verdict(self.reader(states)[0])[:, :, 0] * counted).sum(1) / counted.sum(1)


class ProfessorForcing(Objective):
    """Teacher forcing, plus `weight` times the loss of passing free-running states off as teacher-forced ones."""

    def __init__(self, model: LSTM, *, weight: float = 1) -> None:
        super().__init__(model)
        self.weight, self.discriminator = weight, Discriminator(model.architecture.hidden_size).to(model.output_bias)
        self.accuracies: list[float] = []  # of the discriminator, by batch

    def forward(self, batch: Batch) -> Tensor:
        states, counted = self.behaviour(batch.padded())
        is_forced = (torch.arange(len(states), device=states.device) < len(states) // 2).to(states)
        logits = self.discriminator(states.detach(), counted)
        self.accuracies.append(accuracy := ((logits > 0) == is_forced).double().mean().item())

        loss = self.model.loss(*batch.packed())
        if accuracy <= TOO_GOOD:
            loss = loss + F.binary_cross_entropy_with_logits(logits, is_forced, reduction="sum")
        if accuracy > TRUSTED:
            frozen = {name: weights.detach() for name, weights in self.discriminator.named_parameters()}
            free_running = (states.chunk(2)[1], counted.chunk(2)[1])
            loss = loss - self.weight * F.logsigmoid(functional_call(self.discriminator, frozen, free_running)).sum()
        return loss

    def behaviour(self, real: Tensor) -> tuple[Tensor, Tensor]:
        """Hidden states (2B, T, H) on the real reviews and then on the model's own, and which of them count.

        Each pair is cut to the shorter of the two, so that their lengths give nothing away.
        """
        forced = real.where(real == EOR, FREE)
        forced[:, 0] = real[:, 0]
        with without_dropout(self.model):
            written = sample(self.model, forced, Rules(allow_blank=True))[0].clone()
            return self.model.hidden_states(torch.cat([real, written])), (written[:, 1:] != PAD).repeat(2, 1)
