"""BERT on a CPU, with no padding."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from reviewlm.hardware import cores
from reviewlm.hardware.linear import packed
from reviewlm.networks.files import Files

TOKENS_AT_ONCE = 512
_DENSE = ("attention.output.dense", "intermediate.dense", "output.dense")


class BERT:
    """Equals `BertModel` for a model that it `suits`, but for the rounding of `packed`."""

    @staticmethod
    def suits(files: Files) -> bool:
        config = files.json("config.json")
        kind = config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute")
        return kind == ("bert", "gelu", "absolute") and files.have("model.safetensors")

    def __init__(self, files: Files) -> None:
        config = files.json("config.json")
        self._heads, self._epsilon = config["num_attention_heads"], config.get("layer_norm_eps", 1e-12)
        weights = {name.removeprefix("bert."): weight for name, weight in files.weights().items()}

        def joined(*names: str) -> list[Tensor]:
            return [torch.cat([weights[f"{name}.{part}"] for name in names]).float() for part in ("weight", "bias")]

        def layer(name: str) -> tuple:
            heads = packed(*joined(*(f"{name}.attention.self.{part}" for part in ("query", "key", "value"))))
            norms = (joined(f"{name}.{part}.LayerNorm") for part in ("attention.output", "output"))
            return heads, *(packed(*joined(f"{name}.{part}")) for part in _DENSE), *norms

        self._words, positions, types = (
            weights[f"embeddings.{name}_embeddings.weight"].to(torch.float32, copy=True)
            for name in ("word", "position", "token_type")
        )
        self._positions, self._first_norm = positions + types[0], joined("embeddings.LayerNorm")
        names = [f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])]
        self._layers = cores.side_by_side(layer, names, self._words.device)

    def __call__(self, texts: Sequence[list[int]], head: Callable[[Tensor], Tensor]) -> list[Tensor]:
        """For each text, its row of what `head` makes of the last states (B, T, H) of some texts of one length."""
        order = np.argsort(lengths := np.array(list(map(len, texts))), kind="stable")
        cuts = np.flatnonzero(np.diff(lengths[order].cumsum() // TOKENS_AT_ONCE)) + 1

        def read(rows: np.ndarray) -> list[Tensor]:
            return [one for states in self._states([texts[row] for row in rows]) for one in head(states)]

        found = list(itertools.chain(*cores.side_by_side(read, np.split(order, cuts), self._words.device)))
        return [found[place] for place in np.argsort(order)]

    def _states(self, texts: list[list[int]]) -> list[Tensor]:
        """The dense layers read all tokens end to end, and attention reads the texts of each length together."""
        shapes = [(len(list(same)), length) for length, same in itertools.groupby(map(len, texts))]

        def by_length(x: Tensor) -> list[Tensor]:
            parts = x.split([count * length for count, length in shapes])
            return [part.unflatten(0, shape) for part, shape in zip(parts, shapes, strict=True)]

        def attend(part: Tensor) -> Tensor:  # (B, T, 3 H) to (B T, H)
            query, key, value = part.unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
            return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2).flatten(0, 1)

        def norm(x: Tensor, weights: list[Tensor]) -> Tensor:
            return F.layer_norm(x, x.shape[1:], weights[0], weights[1], self._epsilon)

        x = self._words[torch.from_numpy(np.concatenate(texts))]
        x = norm(x + torch.cat([self._positions[: len(text)] for text in texts]), self._first_norm)
        for to_heads, from_heads, up, down, after_attention, after_layer in self._layers:
            x = norm(x + from_heads(torch.cat(list(map(attend, by_length(to_heads(x).float()))))), after_attention)
            x = norm(x + down(F.gelu(up(x))), after_layer)
        return by_length(x)
