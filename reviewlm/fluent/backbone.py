"""The frozen language model that writes for `fluent`: our own `Llama` where that suits, or else the library's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from reviewlm import pretrained
from reviewlm.fluent import critic
from reviewlm.fluent.continuations import Continuations, Prompt, SharedContinuations
from reviewlm.hardware import cores
from reviewlm.hardware.device import resolve, tuning
from reviewlm.hardware.linear import speed_up
from reviewlm.kept import NOWHERE, Arrays, Kept
from reviewlm.networks.files import Files
from reviewlm.networks.llama import Llama
from reviewlm.networks.tokenizer import Tokenizer

PROMPTS_KEPT, SHORTEST_CONTEXT = 24, 128
USUAL = "Review: I bought this for my daughter, and she loves it. The battery lasts all week!\n\nReview: Dull (2/10)."
ROUNDING = 0.001  # the probability that float32 may leave `misplaced`


@dataclass(frozen=True)
class Backbone:
    """Its `network` is loaded on first use, so that a wrong option is refused before that."""

    files: Files
    device: torch.device
    tokenizer: Tokenizer
    context: float  # the most tokens that it reads

    @classmethod
    def load(cls, name: str, device: str = "auto", revision: str | None = None) -> "Backbone":
        device, name = str(resolve(device)), pretrained.located(name)
        return pretrained.backbone(name, pretrained.backbone_revision(name, revision), device, cls._of)

    @classmethod
    def _of(cls, files: Files, device: str) -> "Backbone":
        tokenizer = Tokenizer.of(files) or Tokenizer.of_library(pretrained.library_tokenizer(files))
        config = files.json("config.json")
        if len(tokenizer.encode(USUAL)) < 3 or len(tokenizer) > config.get("vocab_size", len(tokenizer)):
            raise ValueError("its tokenizer is missing, or is another model's")
        context = config.get("max_position_embeddings") or config.get("n_positions") or torch.inf
        if context < SHORTEST_CONTEXT:
            raise ValueError(f"it reads only {context} tokens, and {SHORTEST_CONTEXT} are needed")
        return cls(files, torch.device(device), tokenizer, context)

    @cached_property
    def network(self) -> Any:
        usual = [*self.tokenizer.start, *self.tokenizer.encode(USUAL)]
        with pretrained.loading("backbone", self.files.name):
            if Llama.suits(self.files):
                return Llama(self.files, self.device, usual)
            speed_up(network := pretrained.library_backbone(self.files).to(self.device).requires_grad_(False))
            if _writes_as_it_reads(network, torch.tensor([usual], device=self.device)):
                return network
            raise ValueError(
                "it is no causal language model, or predicts otherwise token by token than from a whole text"
            )

    @cached_property
    def critic(self) -> Tensor | None:
        return critic.of(self.network)

    @property
    def shares_prompts(self) -> bool:
        return isinstance(self.network, Llama)

    def continuations(self, prompts: Tensor, which: Tensor, kept: Kept = NOWHERE, own: int = 0) -> Continuations:
        """A text for each of `which` (B,), that goes on from that row of `prompts` (P, L).

        On a CPU, reading twenty prompts takes longer than all else in a short command, so the first ones are `kept`.
        Prompts that differ only in their `own` last tokens are read once up to those.
        """
        if own:
            shared, rows = prompts[:, :-own].unique(dim=0, return_inverse=True)
            texts = self.continuations(shared, rows[which])
            for tokens in prompts[which, -own:].T:
                texts.append(tokens)
            return texts
        used, which = which.unique(return_inverse=True)
        if not self.shares_prompts:
            return Continuations(self.network, prompts[used], which)

        def read(row: int) -> Prompt:
            place = kept if row < PROMPTS_KEPT and prompts.is_cpu else NOWHERE
            return self._read(tuple(prompts[row].tolist()), place, f"prompt-{row}" * bool(place.folder))

        return SharedContinuations(self.network, cores.side_by_side(read, used.tolist(), prompts.device), which)

    @cached_property
    def _read(self) -> Callable[..., Prompt]:
        return lru_cache(PROMPTS_KEPT)(partial(_read_prompt, self.network, self.files.revision))


def _read_prompt(network: Llama, revision: str, prompt: tuple[int, ...], kept: Kept, name: str) -> Prompt:
    def read() -> Arrays:  # as bytes, since NumPy lacks bfloat16
        layers, states = network.read(torch.tensor(prompt, device=network.device))
        return {"layers": torch.stack(layers).view(torch.uint8), "logits": network.logits(states[-1:])[0]}

    key, code = [revision, prompt, str(tuning(network.device))], "fluent/backbone networks/llama hardware/linear"
    found = kept(key, code, read, name, "pt")
    return list(torch.as_tensor(found["layers"]).view(network.dtype)), torch.as_tensor(found["logits"])


@torch.inference_mode()
def _writes_as_it_reads(network: Any, text: Tensor) -> bool:
    """Whether it gives the same logits for the end of a text (1, T) that is appended token by token."""
    try:
        (written := Continuations(network, text[:, :-2], text.new_zeros(1))).append(text[:, -2])
    except (AttributeError, KeyError, StopIteration):  # it keeps no state from one token to the next
        return False
    return misplaced(written.logits, network(text, use_cache=False).logits[:, -2]) < ROUNDING


def misplaced(logits: Tensor, expected: Tensor) -> float:
    """The share of the probability that is on other tokens than it should be: the mean total variation distance."""
    return (logits.float().softmax(-1) - expected.softmax(-1)).abs().sum(-1).mean().item() / 2
