"""Many texts that a backbone is writing, each of which goes on from one of a few prompts."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from reviewlm.hardware.cores import release_memory
from reviewlm.networks.llama import Llama

GROWTH = 8  # tokens, the fewest for which room is made at a time

Prompt = tuple[list[Tensor], Tensor]  # each layer's keys and values (2, G, L, D), and the next logits (V,)


class Continuations:
    """`logits` (B, V) are those of each text's next token. The library's cache holds a copy of the prompt for each."""

    middle: Tensor  # (B, H): in our own `Llama`, the states of the tokens just appended

    def __init__(self, network: Any, prompts: Tensor, which: Tensor) -> None:
        accepted = inspect.signature(network.forward).parameters
        self._network, self._cache = network, None
        self._name = next(name for name in ("cache", "past_key_values", "cache_params") if name in accepted)
        self._last_only = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        self._read(prompts)
        self.reorder(which)
        self.logits: Tensor = self.logits[which]

    def append(self, tokens: Tensor) -> None:
        self._read(tokens[:, None])

    def reorder(self, rows: Tensor) -> None:
        """`logits` keep their order until the next `append`."""
        self._cache.reorder_cache(rows)  # type: ignore[attr-defined]

    def _read(self, tokens: Tensor) -> None:
        output = self._network(tokens, use_cache=True, **{self._name: self._cache}, **self._last_only)
        self.logits, self._cache = output.logits[:, -1], output[self._name]


class SharedContinuations(Continuations):
    """Equals `Continuations`, but keeps each prompt's keys and values once, and reads texts that are alike so far once.

    A prompt is several times as long as a review, so on a CPU its copies would cost more than all the arithmetic.
    """

    def __init__(self, network: Llama, prompts: Sequence[Prompt], which: Tensor) -> None:
        layers, logits = zip(*prompts, strict=True)
        self._network, self._written, self.logits = network, 0, torch.stack(logits)[which]
        self._shared = [torch.stack(layer, 1) for layer in zip(*layers, strict=True)]  # (2, P, G, L, D)
        self._own = [layer[:, :, :, :0].clone() for layer in self._shared]  # (2, N, G, T, D), and room for more
        self._row = which  # (B,): which of the N distinct texts each is
        self._which = torch.arange(len(prompts), device=which.device)  # (N,): the prompt of each of those

    def append(self, tokens: Tensor) -> None:
        width = self.logits.shape[1]
        pairs, distinct = (self._row * width + tokens).unique(return_inverse=True)
        rows = self._make_room(pairs // width)
        self._row, pairs = rows[distinct], pairs[rows.argsort()]
        self._group(self._which[pairs // width])
        position = tokens.new_tensor([self._shared[0].shape[3] + self._written])
        self.middle, last = (one[self._row] for one in self._network.states(pairs % width, position, self._attend))
        self.logits, self._written = self._network.logits(last), self._written + 1

    def reorder(self, rows: Tensor) -> None:
        self._row = self._row[rows]

    def _make_room(self, parents: Tensor) -> Tensor:
        """The row of each text that goes on from one of these, which are in rising order. Most stay where they are."""
        n, (_, rows, _, room, _) = len(parents), self._own[0].shape
        moves = (parents >= n) | F.pad(parents[1:] == parents[:-1], (1, 0))
        gaps = (~torch.isin(torch.arange(n, device=parents.device), parents)).nonzero()[:, 0]
        more, sources = (self._written == room) * max(GROWTH, room // 4), parents[moves]
        for i, layer in enumerate(self._own):
            if n > rows:
                layer = F.pad(layer, (0, 0, 0, 0, 0, 0, 0, n - rows))
            if len(gaps):
                layer[:, gaps] = layer[:, sources]
            self._own[i] = F.pad(layer[:, :n], (0, 0, 0, more)) if more else layer
        if more:
            release_memory()  # keys and values that have grown never fit the gaps that they left
        return parents.masked_scatter(moves, gaps)

    def _group(self, which: Tensor) -> None:
        """Number the texts of each prompt, so that one product serves them all. Prompts without a text leave."""
        if len(used := which.unique()) <= 0.75 * self._shared[0].shape[1]:
            self._shared, which = [layer[:, used] for layer in self._shared], torch.searchsorted(used, which)
        seen = F.one_hot(which, self._shared[0].shape[1]).cumsum(0)
        (_, prompts, groups, _, _), most = self._shared[0].shape, int(seen[-1].max())
        tables = which[:, None] * groups + torch.arange(groups, device=which.device)  # (N, G), of `most` rows each
        self._which, self._places = which, (tables * most + seen.gather(1, which[:, None]) - 1).flatten()
        self._sources = which.new_zeros(prompts * groups * most)  # any text will do for a row that is left over
        self._sources[self._places] = torch.arange(len(self._places), device=which.device)

    def _attend(self, layer: int, query: Tensor, pair: Tensor) -> Tensor:
        (keys, values), own = self._shared[layer], self._own[layer][:, : len(query)]
        own[:, :, :, self._written] = pair
        scores = torch.cat([self._times(query, keys.mT), query @ own[0].mT], 3)
        scores[..., keys.shape[2] + self._written + 1 :] = -torch.inf
        on_prompt, on_own = scores.softmax(3).tensor_split([keys.shape[2]], 3)
        return self._times(on_prompt, values).add_(on_own @ own[1])

    def _times(self, x: Tensor, by_prompt: Tensor) -> Tensor:
        """Equals `x @ by_prompt[which]`."""
        table = x.flatten(0, 1).index_select(0, self._sources).view(*by_prompt.shape[:2], -1, x.shape[3])
        return (table @ by_prompt).view(len(self._sources), -1).index_select(0, self._places).view(*x.shape[:3], -1)
