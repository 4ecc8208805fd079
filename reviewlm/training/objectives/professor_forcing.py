"""Professor forcing (Lamb, Goyal et al., 2016)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from reviewlm.decoding.hypotheses import FREE, Policy
from reviewlm.decoding.sampling import sample
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.vocabulary import EOR, PAD
from reviewlm.training.batches import Batch, Sequences
from reviewlm.training.objectives import Objective
from reviewlm.training.objectives.rollouts import without_dropout

BATCH = 64  # reviews, while it learns alone


class Discriminator(nn.Module):
    """The paper's: a GRU that reads both ways, under three dense layers. It gives the logit of "teacher-forced"."""

    def __init__(self, inputs: int, size: int = 64) -> None:
        super().__init__()
        self.reader = nn.GRU(inputs, size, batch_first=True, bidirectional=True)
        layers = nn.Linear(2 * size, size), nn.ReLU(), nn.Linear(size, size), nn.ReLU(), nn.Linear(size, 1)
        self.verdict = nn.Sequential(*layers)

    def forward(self, behaviour: Tensor, counted: Tensor) -> Tensor:
        """For behaviour (B, T, D), of which the first steps count. It is packed, or the padding would be read too."""
        lengths = counted.sum(1)
        packed = pack_padded_sequence(behaviour, lengths.cpu(), batch_first=True, enforce_sorted=False)
        read = pad_packed_sequence(self.reader(packed)[0], batch_first=True, total_length=counted.shape[1])[0]
        return (self.verdict(read)[:, :, 0] * counted).sum(1) / lengths.sqrt()


class ProfessorForcing(Objective):
    """Teacher forcing, plus `weight` times the loss of passing free-running behaviour off as teacher-forced."""

    own_rate = 0.002
    trusted, too_good = 0.75, 0.99  # accuracies of the discriminator on the batch

    def __init__(self, model: LSTM, *, weight: float = 1) -> None:
        super().__init__(model)
        self.weight, self.discriminator = weight, Discriminator(model.recipe.hidden_size + 1).to(model.output_bias)
        self.accuracies: list[float] = []  # of the discriminator, by batch

    def forward(self, batch: Batch) -> Tensor:
        behaviour, counted = self.behaviour(batch.padded())
        own_loss, accuracy = self._judge(behaviour.detach(), counted)
        self.accuracies.append(accuracy)

        loss = self.model.loss(*batch.packed())
        if accuracy <= self.too_good:
            loss = loss + own_loss
        if accuracy > self.trusted:
            frozen = {name: weights.detach() for name, weights in self.discriminator.named_parameters()}
            free_running = (behaviour.chunk(2)[1], counted.chunk(2)[1])
            loss = loss - self.weight * F.logsigmoid(functional_call(self.discriminator, frozen, free_running)).sum()
        return loss

    def warmed_up(self, training: Sequences, steps: int) -> "ProfessorForcing":
        """With a discriminator that has learnt alone for so many batches, against the model as it stands."""
        optimizer = torch.optim.Adam(self.discriminator.parameters(), self.own_rate)
        for rows in torch.randint(len(training), (steps, BATCH)).numpy():
            with torch.no_grad():
                seen = self.behaviour(training.padded(rows))
            self._judge(*seen)[0].backward()
            optimizer.step()
            optimizer.zero_grad()
        return self

    @torch.no_grad()
    def accuracy(self, real: Tensor) -> float:
        """Of the discriminator, on these padded reviews and as many samples."""
        parts = real.split(BATCH)
        return float(np.average([self._judge(*self.behaviour(part))[1] for part in parts], weights=[*map(len, parts)]))

    def behaviour(self, real: Tensor) -> tuple[Tensor, Tensor]:
        """What the model does (2B, T, H + 1) on the real reviews and then on its own, and which steps count.

        A step is the hidden state, and the log-probability that the softmax gives the next word. Each pair is cut
        before the end of the shorter, so that neither length nor a forced end gives anything away.
        """
        forced = real.where(real == EOR, FREE)
        forced[:, 0] = real[:, 0]
        with without_dropout(self.model):
            written = sample(Policy(self.model, rules=()), forced)[0].clone()
            hidden = self.model.hidden_states(both := torch.cat([real, written]))
        counted = (written[:, 1:] != PAD) & (written[:, 1:] != EOR)
        counted[:, 0] = True
        counted = counted.repeat(2, 1)
        log_p = self.model.log_probabilities(hidden, both[:, 1:].where(counted, PAD))
        return torch.cat([hidden, 1 + log_p[:, :, None] / 4], 2), counted  # at about the scale of the states

    def _judge(self, behaviour: Tensor, counted: Tensor) -> tuple[Tensor, float]:
        """The discriminator's summed loss, and its accuracy."""
        logits = self.discriminator(behaviour, counted)
        is_forced = (torch.arange(len(logits), device=logits.device) < len(logits) // 2).to(logits)
        loss = F.binary_cross_entropy_with_logits(logits, is_forced, reduction="sum")
        return loss, ((logits > 0) == is_forced).double().mean().item()
