"""A new model, ready to be trained."""

import numpy as np
import torch

from reviewlm.device import resolve
from reviewlm.model.lstm import LSTM, Architecture
from reviewlm.settings import TrainingSettings
from reviewlm.text.vocabulary import Vocabulary
from reviewlm.training.batches import Sequences

MEMORY = 100  # words: the longest time for which a cell starts out remembering


def new_model(name: str, settings: TrainingSettings, vocabulary: Vocabulary, k: int, training: Sequences) -> LSTM:
    """The model `name` with fresh weights. The same seed gives `narrow` and `narrow-zero` the same ones."""
    torch.manual_seed(settings.seed)
    architecture = Architecture(
        outputs=len(vocabulary),
        start_tokens=k,
        hidden_size=settings.wide_size if name == "wide" else settings.narrow_size,
        layers=settings.layers,
        peepholes=settings.peepholes,
        learned_state=name != "narrow-zero",
        dropout=settings.dropout,
    )
    model = LSTM(architecture)
    if settings.initialisation == "long-memory":
        _start_with_long_memory(model, training)
    return model.to(resolve(settings.device))


@torch.no_grad()
def _start_with_long_memory(model: LSTM, training: Sequences) -> None:
    """Give the start token a way to reach the end of a review from the first update on.

    With zero biases a cell halves its content at every word, and a short training run never learns otherwise.
    Half the cells get the "chrono" biases of Tallec and Ollivier (2018), start tokens get strong rows,
    and the output bias starts at the words' frequencies, so that no cell is spent on learning those.
    """
    outputs, size = model.architecture.outputs, model.architecture.hidden_size
    for layer in model.layers:
        input_gate, forget_gate = layer.bias.view(4, size)[:2, : size // 2]
        forget_gate.uniform_(1, MEMORY).log_()
        input_gate.copy_(-forget_gate)
    model.layers[0].w_x.get_parameter("weight")[outputs:].normal_()
    counts = np.bincount(training.tokens, minlength=outputs)[:outputs] + 0.5
    model.output.bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))
