"""The word-level language model."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from reviewlm.hardware.device import narrowed, tuning
from reviewlm.hardware.linear import Linear
from reviewlm.lstm import cell, custom_cell
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.softmax import summed_loss, target_log_probabilities
from reviewlm.lstm.vocabulary import PAD

NULL_SHARE = 0.1  # of the training reviews, whose cluster a model that is steered at every step is not told

State = list[tuple[Tensor, Tensor]]  # h and c of each layer, both (B, H)


class Layer(nn.Module):
    """The weights of one LSTM layer. `w_x` maps its input to the four gates."""

    def __init__(self, w_x: nn.Module, recipe: Recipe) -> None:
        super().__init__()
        size = recipe.hidden_size
        self.w_x = w_x
        self.w_h = nn.Parameter(_uniform(4 * size, size))
        self.w_c = nn.Parameter(torch.zeros(3, size)) if recipe.peepholes else None
        self.bias = nn.Parameter(torch.zeros(4 * size))
        self.initial = nn.Parameter(torch.zeros(2, size), requires_grad=recipe.learned_state)  # h0, c0

    def to_gates(self, x: Tensor) -> Tensor:
        """Equals `w_x(x) + bias` for a whole batch, with the product in the narrow type. It may overwrite `x`."""
        if isinstance(self.w_x, nn.Linear):
            narrow = narrowed(self.w_x.weight) if x.is_cpu else x.dtype
            x = nn.functional.linear(x.to(narrow), self.w_x.weight.to(narrow)).to(x.dtype)
        return x.add_(self.bias)


class LSTM(nn.Module):
    """A `LanguageModel` of words. It reads its condition as a start token.

    It predicts `outputs` tokens, and the ids of the `start_tokens` follow those. Unless it is tied, it reads words as
    vectors of `vector_size`; 0 reads them one-hot.
    """

    context, grace, rules = torch.inf, 0, ()

    def __init__(self, recipe: Recipe, outputs: int, start_tokens: int, vector_size: int = 0) -> None:
        super().__init__()
        self.recipe, self.outputs, size, tied = recipe, outputs, recipe.hidden_size, recipe.tied
        self.sizes = {"outputs": outputs, "start_tokens": start_tokens, "vector_size": vector_size}
        # With one-hot words, the table is the first layer's W_x: that matrix times a one-hot vector is one of its rows.
        widths = [size if tied else vector_size, *[size] * (recipe.layers - 1)]
        self.table = nn.Embedding(outputs + start_tokens, widths[0] or 4 * size)
        nn.init.normal_(self.table.weight, std=0.1)
        w_x = [nn.Linear(width, 4 * size, bias=False) if width else nn.Identity() for width in widths]
        self.layers: list[Layer] = nn.ModuleList(Layer(module, recipe) for module in w_x)  # type: ignore[assignment]
        self.output_weight = None if tied else nn.Parameter(_uniform(outputs, size).T.contiguous())  # (H, V)
        self.output_bias = nn.Parameter(torch.zeros(outputs))
        # What each cluster adds to the first layer's four gates, and to the state that the softmax layer reads.
        by_cluster = torch.zeros(start_tokens, 5 * size)
        self.steering = nn.Parameter(by_cluster) if recipe.every_step else None

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    def saved(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return {"kind": "words", "recipe": asdict(self.recipe), "sizes": self.sizes}, self.state_dict()

    @classmethod
    def restored(cls, description: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        model = cls(Recipe(**description["recipe"]), **description["sizes"])
        model.load_state_dict(tensors)
        return model

    def reviews_at_once(self, length: int) -> int:
        return tuning(self.device).reviews_at_once

    def start(self, conditions: Tensor) -> "LSTMState":
        return LSTMState(self, conditions + self.outputs)

    def word_scores(self, conditions: Tensor, words: Tensor) -> Tensor:
        reviews = torch.cat([conditions[:, None] + self.outputs, words], 1)
        return self.log_probabilities(self.hidden_states(reviews), words)

    def hidden_states(self, reviews: Tensor) -> Tensor:
        """The state (B, T, H) from which each word of padded reviews (B, 1 + T) is predicted; zero at the padding."""
        inputs, lengths = reviews[:, :-1], (reviews[:, 1:] != PAD).sum(1).cpu()
        numbered = torch.arange(inputs.numel(), device=inputs.device).view_as(inputs)
        places = pack_padded_sequence(numbered, lengths, batch_first=True, enforce_sorted=False)
        hidden = self(PackedSequence(inputs.flatten()[places.data], places.batch_sizes))  # (N, H)
        padded = hidden.new_zeros(inputs.numel(), hidden.shape[1])
        return padded.index_copy(0, places.data, hidden).view(*inputs.shape, -1)

    def log_probabilities(self, hidden: Tensor, targets: Tensor, banned: Sequence[int] = ()) -> Tensor:
        """Of the targets (B, T), among the words that are not `banned`; zero where the target is `<PAD>`."""
        (weight, bias), counted = self.softmax_layer(), targets != PAD
        bias = bias.index_fill(0, targets.new_tensor(banned), -torch.inf)
        log_p = target_log_probabilities(hidden[counted], weight, bias, targets[counted])
        return log_p.new_zeros(targets.shape).masked_scatter(counted, log_p)

    @property
    def null_start(self) -> int:
        """The start token that names no cluster, in a model that is steered at every step."""
        return self.table.num_embeddings - 1

    def softmax_layer(self) -> tuple[Tensor, Tensor]:
        """Its weights (V, H) and bias (V,)."""
        weight = self.table.weight[: len(self.output_bias)] if self.output_weight is None else self.output_weight.T
        return weight, self.output_bias

    def initial_state(self, batch_size: int) -> State:
        return [
            (layer.initial[0].expand(batch_size, -1), layer.initial[1].expand(batch_size, -1)) for layer in self.layers
        ]

    def forward(self, inputs: PackedSequence) -> Tensor:
        """The top layer's hidden state after each token of a packed batch, (N, H)."""
        tokens, sizes, starts = inputs.data, inputs.batch_sizes.tolist(), None
        if self.steering is not None:
            first, rest = tokens[: sizes[0]], tokens[sizes[0] :]  # a packed batch opens with every start token
            if self.training:
                first = first.masked_fill(torch.rand(len(first), device=self.device) < NULL_SHARE, self.null_start)
            tokens, starts = torch.cat([first, rest]), torch.cat([first[:size] for size in sizes])
        x = self.dropout(self.table(tokens), self.recipe.input_dropout)
        to_gates, to_output = self._steer(starts)
        for layer, (h, c) in zip(self.layers, self.initial_state(sizes[0]), strict=True):
            x = layer.to_gates(x)
            if to_gates is not None and layer is self.layers[0]:
                x += to_gates
            w_h = self.dropout(layer.w_h, self.recipe.weight_dropout)
            if self.recipe.cell:
                x = custom_cell.unroll(self.recipe.cell, x, sizes, h, c, w_h, layer.w_c)
            elif layer.w_c is None and tuning(self.device).library_cell:
                x = cell.unroll_in_library(x, sizes, h, c, w_h)
            else:
                x = cell.unroll(x, sizes, h, c, w_h, layer.w_c)
            x = self.dropout(x, self.recipe.dropout)
        return x if to_output is None else x + to_output

    def loss(self, inputs: PackedSequence, targets: Tensor, temperature: float = 1) -> Tensor:
        """Cross entropy under teacher forcing, summed over the batch's words."""
        weight, bias = (part if temperature == 1 else part / temperature for part in self.softmax_layer())
        return summed_loss(self(inputs), weight, bias, targets)

    def step(self, tokens: Tensor, state: State, starts: Tensor | None = None) -> tuple[Tensor, State]:
        """Read one token per review, (B,). Gives what the softmax layer reads (B, H), and the new state.

        A model that is steered at every step needs each review's start token too.
        """
        x, new_state = self.dropout(self.table(tokens), self.recipe.input_dropout), []
        to_gates, to_output = self._steer(starts)
        for layer, (h, c) in zip(self.layers, state, strict=True):
            x = layer.w_x(x) + layer.bias
            if to_gates is not None and layer is self.layers[0]:
                x += to_gates
            step = partial(custom_cell.step, self.recipe.cell) if self.recipe.cell else cell.step
            h, c = step(x, h, c, layer.w_h, layer.w_c)
            new_state.append((h, c))
            x = self.dropout(h, self.recipe.dropout)
        return x if to_output is None else x + to_output, new_state

    def _steer(self, starts: Tensor | None) -> tuple[Tensor, ...] | tuple[None, None]:
        if self.steering is None:
            return None, None
        assert starts is not None
        clusters, size = starts - self.outputs, self.recipe.hidden_size
        return tuple(nn.functional.embedding(clusters, part) for part in self.steering.split([4 * size, size], 1))

    def dropout(self, x: Tensor, chance: float) -> Tensor:
        """Equals `nn.Dropout`, whose Bernoulli draws take a CPU three times as long as uniform ones."""
        return x * torch.rand_like(x).ge_(chance).div_(1 - chance) if self.training and chance else x


class LSTMState:
    """The `DecoderState` of an LSTM. Unsteered, it reads the same words under the null cluster."""

    def __init__(self, model: LSTM, starts: Tensor) -> None:
        self._model, self._starts, self._logits = model, starts, Linear(*model.softmax_layer())
        self._states: dict[str, State] = {}

    def step(self, words: Tensor | None) -> Tensor:
        return self._read("own", words, self._starts)

    def null_step(self, words: Tensor | None, shortlist: Tensor | None = None) -> Tensor:
        log_p = self._read("null", words, torch.full_like(self._starts, self._model.null_start))
        return log_p if shortlist is None else log_p.gather(1, shortlist)

    def merit(self, control: float) -> Tensor:
        """It has no view on its drafts."""
        return self._starts.new_zeros(len(self._starts), dtype=torch.float32)

    def reorder(self, rows: Tensor) -> None:
        self._starts = self._starts[rows]
        self._states = {name: [(h[rows], c[rows]) for h, c in state] for name, state in self._states.items()}

    def _read(self, name: str, words: Tensor | None, starts: Tensor) -> Tensor:
        state = self._model.initial_state(len(starts)) if words is None else self._states[name]
        hidden, self._states[name] = self._model.step(starts if words is None else words, state, starts)
        logits = self._logits(hidden)
        return torch.log_softmax(logits, 1, out=logits)


def _uniform(rows: int, size: int) -> Tensor:
    """Weights as `torch.nn.Linear` and `torch.nn.LSTM` draw them."""
    return torch.empty(rows, size).uniform_(-(size**-0.5), size**-0.5)
