"""A new model, ready to be trained."""

import torch

from reviewlm.device import resolve
from reviewlm.model.lstm import LSTM, Architecture
from reviewlm.text.vocabulary import Vocabulary
from reviewlm.training.batches import Sequences
from reviewlm.training.recipe import Recipe

MEMORY = 100  # words: the longest time for which a cell starts out remembering


def new_model(recipe: Recipe, vocabulary: Vocabulary, k: int, training: Sequences, device: str = "auto") -> LSTM:
    """A model with fresh weights. The same seed gives `narrow` and `narrow-zero` the same ones, on any device."""
    torch.manual_seed(recipe.seed)
    architecture = Architecture(
        outputs=len(vocabulary),
        start_tokens=k,
        hidden_size=recipe.hidden_size,
        layers=recipe.layers,
        peepholes=recipe.peepholes,
        learned_state=recipe.learned_state,
        tied=recipe.tied,
        dropout=recipe.dropout,
    )
    model = LSTM(architecture)
    if recipe.initialisation == "long-memory":
        _start_with_long_memory(model, training)
    return model.to(resolve(device))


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
    model.table.weight[outputs:].normal_()
    model.output_bias.copy_(training.frequencies(outputs).log())
