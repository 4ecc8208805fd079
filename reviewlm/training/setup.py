"""A recipe's new model, ready to be trained."""

import numpy as np
import torch

from reviewlm.hardware.device import resolve
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.training.batches import Sequences

MEMORY = 100  # words: the longest time for which a cell starts out remembering
SPREAD = {False: 0.5, True: 0.1}  # of word vectors at the start, by whether they are tied to the softmax layer


def new_model(
    recipe: Recipe,
    vocabulary: Vocabulary,
    k: int,
    training: Sequences,
    device: str = "auto",
    vectors: np.ndarray | None = None,
) -> LSTM:
    """A model with fresh weights. The same seed gives `narrow` and `narrow-zero` the same ones, on any device.

    With `vectors` (V, D) it reads words as vectors, which start from these where they are not NaN.
    """
    torch.manual_seed(recipe.seed)
    vector_size = 0 if vectors is None or recipe.tied else vectors.shape[1]
    model = LSTM(recipe, len(vocabulary), k + recipe.every_step, vector_size)
    if vectors is not None:
        _start_from_vectors(model, torch.from_numpy(vectors))
    if recipe.initialisation == "long-memory":
        _start_with_long_memory(model, training)
    return model.to(resolve(device))


@torch.no_grad()
def _start_from_vectors(model: LSTM, vectors: torch.Tensor) -> None:
    """They are centred, and scaled to the spread of the rows that stay random.

    A tied model's table has H columns: shorter vectors fill the first, and longer ones are cut to H by PCA.
    """
    table, rows = model.table.weight, vectors.isfinite().all(1).nonzero().squeeze(1)
    spread = SPREAD[model.recipe.tied]
    table.normal_(std=spread)
    if len(rows) > 1:
        known = vectors[rows] - vectors[rows].mean(0)
        if known.shape[1] > table.shape[1]:
            known = known @ torch.linalg.svd(known, full_matrices=False).Vh[: table.shape[1]].T
        table[rows, : known.shape[1]] = known * spread / known.std().clamp(min=1e-12)


@torch.no_grad()
def _start_with_long_memory(model: LSTM, training: Sequences) -> None:
    """Give the start token a way to reach the end of a review from the first update on.

    With zero biases a cell halves its content at every word, and a short training run never learns otherwise.
    Half the cells get the "chrono" biases of Tallec and Ollivier (2018), start tokens get strong rows,
    and the output bias starts at the words' frequencies, so that no cell is spent on learning those.
    """
    outputs, size = model.outputs, model.recipe.hidden_size
    for layer in model.layers:
        input_gate, forget_gate = layer.bias.view(4, size)[:2, : size // 2]
        forget_gate.uniform_(1, MEMORY).log_()
        input_gate.copy_(-forget_gate)
    model.table.weight[outputs:].normal_()
    model.output_bias.copy_(training.frequencies(outputs).log())
