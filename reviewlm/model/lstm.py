"""The word-level language model."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from reviewlm.model import cell
from reviewlm.model.softmax import summed_loss

State = list[tuple[Tensor, Tensor]]  # h and c of each layer, both (B, H)


@dataclass(frozen=True)
class Architecture:
    """Everything needed to rebuild a model before loading its weights."""

    outputs: int  # tokens that can be predicted
    start_tokens: int  # tokens that are only read; their ids follow the others
    hidden_size: int
    layers: int = 1
    peepholes: bool = True
    learned_state: bool = True
    dropout: float = 0.0


class Layer(nn.Module):
    """The weights of one LSTM layer. `w_x` maps its input to the four gates."""

    def __init__(self, w_x: nn.Module, architecture: Architecture) -> None:
        super().__init__()
        size = architecture.hidden_size
        self.w_x = w_x
        self.w_h = nn.Parameter(torch.empty(4 * size, size).uniform_(-(size**-0.5), size**-0.5))
        self.w_c = nn.Parameter(torch.zeros(3, size)) if architecture.peepholes else None
        self.bias = nn.Parameter(torch.zeros(4 * size))
        self.initial = nn.Parameter(torch.zeros(2, size), requires_grad=architecture.learned_state)  # h0, c0


class LSTM(nn.Module):
    """Token ids in, a distribution over the next word out."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        size = architecture.hidden_size
        # W_x times a one-hot vector is one row of this table.
        table = nn.Embedding(architecture.outputs + architecture.start_tokens, 4 * size)
        nn.init.normal_(table.weight, std=0.1)
        upper = [nn.Linear(size, 4 * size, bias=False) for _ in range(architecture.layers - 1)]
        self.layers: list[Layer] = nn.ModuleList(Layer(w_x, architecture) for w_x in [table, *upper])  # type: ignore[assignment]
        self.dropout = nn.Dropout(architecture.dropout)
        self.output = nn.Linear(size, architecture.outputs)

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def initial_state(self, batch_size: int) -> State:
        return [
            (layer.initial[0].expand(batch_size, -1), layer.initial[1].expand(batch_size, -1)) for layer in self.layers
        ]

    def forward(self, inputs: PackedSequence) -> Tensor:
        """The top layer's hidden state after each token of a packed batch, (N, H)."""
        x, sizes = inputs.data, inputs.batch_sizes.tolist()
        for layer, (h, c) in zip(self.layers, self.initial_state(sizes[0]), strict=True):
            x = self.dropout(cell.unroll(layer.w_x(x) + layer.bias, sizes, h, c, layer.w_h, layer.w_c))
        return x

    def loss(self, inputs: PackedSequence, targets: Tensor) -> Tensor:
        """Cross entropy under teacher forcing, summed over the batch's words."""
        return summed_loss(self(inputs), self.output, targets)

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Read one token per review, (B,). Gives the next word's logits (B, V) and the new state."""
        x, new_state = tokens, []
        for layer, (h, c) in zip(self.layers, state, strict=True):
            h, c = cell.step(layer.w_x(x) + layer.bias, h, c, layer.w_h, layer.w_c)
            new_state.append((h, c))
            x = self.dropout(h)
        return self.output(x), new_state
