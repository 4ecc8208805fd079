"""Whether a text makes sense as a review, read off the backbone's own states, at no cost beyond writing it.

A backbone that has written nonsense mostly shows so in its middle layers. The critic is a logistic regression on their
mean. `scripts/fit_critic.py` fits it to a language model's blind verdicts on drafts and on real reviews.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from reviewlm.hardware import cores
from reviewlm.networks.llama import Llama, attend

CRITICS = Path(__file__).with_name("critics.safetensors")  # by backbone: weights (H,), that of the length, and a bias
TOGETHER = 8  # texts that are read in one pass


def key(network: Llama) -> str:
    """It is that of the weights, so a copy in a folder has it too, and a fine-tuned model has another."""
    return f"{zlib.crc32(network.last_norm.cpu().numpy().tobytes()):08x}"


def of(network: object) -> Tensor | None:
    """None, unless one was fitted to this backbone."""
    if not isinstance(network, Llama) or (found := load_file(CRITICS).get(key(network))) is None:
        return None
    return found.to(network.device, copy=True)


def features(states: Tensor) -> Tensor:
    return F.normalize(states, dim=-1)


def sense(critic: Tensor, summed: Tensor, tokens: Tensor) -> Tensor:
    """From the `features` (B, H) of so many tokens: the log-odds of being readable, over those of other drafts as long.

    Short drafts are readable more often, but to prefer them would be no gain.
    """
    return summed @ critic[:-2] / tokens + critic[-2] * tokens.log() + critic[-1]


def read(network: Llama, prompt: Sequence[int], texts: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """The arguments of `sense` for texts, as if the backbone had written each after the `prompt`."""
    layers, _ = network.read(torch.tensor(prompt, device=network.device))

    def summed(some: Sequence[Sequence[int]]) -> Tensor:
        rows = [(number, place, token) for number, ids in enumerate(some) for place, token in enumerate(ids)]
        text, place, token = torch.tensor(rows, device=network.device).T
        sees = F.pad((text[:, None] == text) & (place[:, None] >= place), (len(prompt), 0), value=True)

        def attention(layer: int, query: Tensor, pair: Tensor) -> Tensor:
            return attend(query, torch.cat([layers[layer], pair.transpose(1, 2)], 2), sees)

        middle = next(network.states(token, len(prompt) + place, attention))
        return F.one_hot(text).T.float() @ features(middle)

    parts = [texts[start : start + TOGETHER] for start in range(0, len(texts), TOGETHER)]
    lengths = torch.tensor(list(map(len, texts)), device=network.device)
    return torch.cat(cores.side_by_side(summed, parts, network.device)), lengths
