"""The word-level language model."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from reviewlm.device import tuning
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
    tied: bool = False  # words are read as vectors of size H, which are the softmax layer's weights too
    dropout: float = 0.0
    vector_size: int = 0  # of the vectors that an untied model reads words as; 0 reads them one-hot


class Layer(nn.Module):
    """The weights of one LSTM layer. `w_x` maps its input to the four gates."""

    def __init__(self, w_x: nn.Module, architecture: Architecture) -> None:
        super().__init__()
        size = architecture.hidden_size
        self.w_x = w_x
        self.w_h = nn.Parameter(_uniform(4 * size, size))
        self.w_c = nn.Parameter(torch.zeros(3, size)) if architecture.peepholes else None
        self.bias = nn.Parameter(torch.zeros(4 * size))
        self.initial = nn.Parameter(torch.zeros(2, size), requires_grad=architecture.learned_state)  # h0, c0


class LSTM(nn.Module):
    """Token ids in, a distribution over the next word out."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        size, outputs, tied = architecture.hidden_size, architecture.outputs, architecture.tied
        # With one-hot words, the table is the first layer's W_x: that matrix times a one-hot vector is one of its rows.
        widths = [size if tied else architecture.vector_size, *[size] * (architecture.layers - 1)]
        self.table = nn.Embedding(outputs + architecture.start_tokens, widths[0] or 4 * size)
        nn.init.normal_(self.table.weight, std=0.1)
        w_x = [nn.Linear(width, 4 * size, bias=False) if width else nn.Identity() for width in widths]
        self.layers: list[Layer] = nn.ModuleList(Layer(module, architecture) for module in w_x)  # type: ignore[assignment]
        self.output_weight = None if tied else nn.Parameter(_uniform(outputs, size).T.contiguous())  # (H, V)
        self.output_bias = nn.Parameter(torch.zeros(outputs))

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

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
        x, sizes = self.table(inputs.data), inputs.batch_sizes.tolist()
        in_library = tuning(self.device).library_cell
        for layer, (h, c) in zip(self.layers, self.initial_state(sizes[0]), strict=True):
            x = layer.w_x(x).add_(layer.bias)
            if layer.w_c is None and in_library:
                x = cell.unroll_in_library(x, sizes, h, c, layer.w_h)
            else:
                x = cell.unroll(x, sizes, h, c, layer.w_h, layer.w_c)
            x = self.dropout(x)
        return x

    def loss(self, inputs: PackedSequence, targets: Tensor) -> Tensor:
        """Cross entropy under teacher forcing, summed over the batch's words."""
        return summed_loss(self(inputs), *self.softmax_layer(), targets)

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Read one token per review, (B,). Gives the top layer's hidden state (B, H) and the new state."""
        x, new_state = self.table(tokens), []
        for layer, (h, c) in zip(self.layers, state, strict=True):
            h, c = cell.step(layer.w_x(x) + layer.bias, h, c, layer.w_h, layer.w_c)
            new_state.append((h, c))
            x = self.dropout(h)
        return x, new_state

    def dropout(self, x: Tensor) -> Tensor:
        """Equals `nn.Dropout`, whose Bernoulli draws take a CPU three times as long as uniform ones."""
        chance = self.architecture.dropout
        return x * torch.rand_like(x).ge_(chance).div_(1 - chance) if self.training and chance else x


def _uniform(rows: int, size: int) -> Tensor:
    """Weights as `torch.nn.Linear` and `torch.nn.LSTM` draw them."""
    return torch.empty(rows, size).uniform_(-(size**-0.5), size**-0.5)
