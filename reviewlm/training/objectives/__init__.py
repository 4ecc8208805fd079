"""What training minimises. Here is teacher forcing, and beside it the remedies for exposure bias."""

from typing import Any

import torch
from torch import Tensor, nn

from reviewlm.lstm.softmax import summed_loss
from reviewlm.training.batches import Batch


class Objective(nn.Module):
    """Called on a batch, gives its summed loss. Any weights that it has besides the model's are trained too."""

    own_rate = 0.01  # the learning rate of those

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model


class TeacherForcing(Objective):
    """The model's own loss on real reviews: for an `LSTM`, the cross entropy of each word, given those before it."""

    def forward(self, batch: Batch) -> Tensor:
        return self.model.loss(*batch.packed())


class SampledTeacherForcing(Objective):
    """The same with a sampled softmax (Jean et al., 2015), which scores only some candidates in each batch.

    They are the batch's own targets and about `draws` more. A word that is seldom a candidate stands in for others
    like it, so its logit is raised by minus the log of its chance. The model itself remains a full softmax.
    """

    def __init__(self, model: Any, frequencies: Tensor, draws: int) -> None:
        super().__init__(model)
        flattened = frequencies**0.5  # or hardly any rare word would be drawn
        self.frequencies, self.drawn = frequencies, (draws * flattened / flattened.sum()).clamp(max=1)

    def forward(self, batch: Batch) -> Tensor:
        inputs, targets = batch.packed()
        is_candidate = (torch.rand_like(self.drawn) < self.drawn).index_fill_(0, targets, True)
        words, places = is_candidate.nonzero().squeeze(1), is_candidate.cumsum(0) - 1
        left_out = (-self.drawn[words]).log1p() + len(targets) * (-self.frequencies[words]).log1p()  # log chance
        weight, bias = (part.index_select(0, words) for part in self.model.softmax_layer())
        return summed_loss(self.model(inputs), weight, bias - (-left_out.expm1()).log(), places[targets])
