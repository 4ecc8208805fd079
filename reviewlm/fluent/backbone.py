"""A frozen causal language model of `transformers`, writing many texts that share a few prompts."""

import inspect
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from reviewlm import pretrained
from reviewlm.hardware.cores import release_memory
from reviewlm.hardware.device import resolve, tuning
from reviewlm.hardware.linear import speed_up

SHARED_ATTENTION = "shared_prompts"  # the name under which `transformers` knows `attend`
PLAIN_ATTENTION = ("llama", "gpt2", "qwen2", "qwen3")  # kinds of model whose attention is no more than `attend` does
PROMPTS_KEPT, SHORTEST_CONTEXT = 32, 128
RELEASE_EVERY = 4  # tokens. Keys and values grow with each, so they never fit the gaps that the last ones left.

# A model is held to the library's own result on this text. The limits are on the probability that is `misplaced`.
PROBE = "Review: I bought this for my daughter, and she loves it. The battery lasts all week, but the screen is"
PROBE_TOKENS, STEPS = 24, 2  # the most that are read, and those of them that are appended one by one
IN_FLOAT32, IN_NARROW = 0.001, 0.03  # in bfloat16 it is about 0.015 for SmolLM2, and 0.04 for distilgpt2

Prompt = tuple[dict[nn.Module, Tensor], Tensor]  # each layer's keys and values (2, 1, G, L, D), and the next logits
_attention: ContextVar[Callable[..., Tensor]] = ContextVar("attention")  # not every model hands an argument down


@dataclass(frozen=True)
class Backbone:
    name: str
    revision: str
    network: Any
    tokenizer: Any

    @property
    def context(self) -> float:
        """The most tokens that it reads."""
        return getattr(self.network.config, "max_position_embeddings", None) or torch.inf

    @classmethod
    def load(cls, name: str, device: str = "auto", revision: str | None = None) -> "Backbone":
        device, name = str(resolve(device)), pretrained.located(name)
        return pretrained.backbone(name, pretrained.backbone_revision(name, revision), device, cls.fastest)

    @classmethod
    def fastest(cls, name: str, revision: str, load: Callable[..., Any], tokenizer: Any, device: str) -> "Backbone":
        """The model that `load` gives, run in the fastest way that predicts what the library does in float32."""
        from transformers import AttentionInterface

        AttentionInterface.register(SHARED_ATTENTION, attend)
        load = partial(load, attn_implementation="eager")  # the others leave out what they lack, as Gemma 2's soft cap
        narrow = tuning(torch.device(device)).training_products or torch.float32
        for dtype, shared in dict.fromkeys([(narrow, True), (torch.float32, True), (torch.float32, False)]):
            plain = cls(name, revision, load(dtype=dtype if dtype == torch.float32 else "auto"), tokenizer)
            shared, probe = shared and _attends_plainly(plain.network.config), plain._probe()
            expected = _in_float32(plain.network, probe)
            del plain  # so that no two copies are in memory
            network = load(dtype=dtype).to(device).requires_grad_(False)
            if shared:
                network.set_attn_implementation(SHARED_ATTENTION)
            speed_up(network, release=shared)
            if (backbone := cls(name, revision, network, tokenizer))._agrees(probe.to(device), expected.to(device)):
                return backbone
            del backbone, network
        raise ValueError("it is no causal language model, or predicts otherwise token by token than from a whole text")

    def _probe(self) -> Tensor:
        ids = self.tokenizer.encode(PROBE, add_special_tokens=False)[:PROBE_TOKENS]
        if len(ids) <= STEPS or len(self.tokenizer) > self.network.get_output_embeddings().weight.shape[0]:
            raise ValueError("its tokenizer is missing, or is another model's")
        if self.context < SHORTEST_CONTEXT:
            raise ValueError(f"it reads only {self.context} tokens, and {SHORTEST_CONTEXT} are needed")
        return torch.tensor([ids])

    @torch.inference_mode()
    def _agrees(self, probe: Tensor, expected: Tensor) -> bool:
        """Whether it gives the `expected` logits (T, V) when it reads the probe (1, T) whole, and when it writes it."""
        written = []
        try:
            text = self.continuations(probe[:, :-STEPS], probe.new_zeros(1))
            for token in probe.T[-STEPS:]:
                text.append(token)
                written.append(text.logits)
        except (AttributeError, KeyError, StopIteration):  # it keeps no state from one token to the next
            return False
        whole = self.network(probe, use_cache=False).logits[0]
        limit = IN_FLOAT32 if self.network.dtype == torch.float32 else IN_NARROW
        # Nothing is drawn after a prompt's first token, where rounding counts most. A mean of few steps varies more.
        return (
            misplaced(whole[1:], expected[1:]) < limit and misplaced(torch.cat(written), expected[-STEPS:]) < 2 * limit
        )

    def continuations(self, prompts: Tensor, which: Tensor) -> "Continuations":
        """A text for each of `which` (B,), that goes on from that row of `prompts` (P, L)."""
        used, which = which.unique(return_inverse=True)
        if self.network.config._attn_implementation != SHARED_ATTENTION:
            return Continuations(self.network, prompts[used], which)
        read = [self._read(tuple(prompt)) for prompt in prompts[used].tolist()]
        return SharedContinuations(self.network, read, which, prompts.shape[1])

    @cached_property
    def _read(self) -> Callable[[tuple[int, ...]], Prompt]:
        return lru_cache(PROMPTS_KEPT)(partial(_read_prompt, self.network))


class Continuations:
    """`logits` (B, V) are those of each text's next token. The library's cache holds a copy of the prompt for each."""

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

    def __init__(self, network: Any, prompts: Sequence[Prompt], which: Tensor, length: int) -> None:
        self._network, self._position, self._prompts = network, length, len(prompts)
        layers, logits = zip(*prompts, strict=True)
        shared = {layer: torch.cat([one[layer] for one in layers], 1) for layer in layers[0]}
        self._shared = {layer: (keys.mT.contiguous(), values.clone()) for layer, (keys, values) in shared.items()}
        self._own: dict[nn.Module, Tensor] = {}  # keys and values (2, N, G, T, D) of the N distinct texts
        self._distinct = which  # (B,), which of those each text is
        self._which = torch.arange(len(prompts), device=which.device)  # (N,), the prompt of each
        self.logits = torch.stack(logits)[which]

    def append(self, tokens: Tensor) -> None:
        width = self.logits.shape[1]
        pairs, self._distinct = (self._distinct * width + tokens).unique(return_inverse=True)
        self._before, tokens = pairs // width, pairs[:, None] % width
        self._group(self._which[self._before])
        positions = torch.full_like(tokens, self._position)
        logits = _next_logits(self._network, self._attend, tokens, position_ids=positions)
        self.logits, self._position = logits.index_select(0, self._distinct), self._position + 1
        if tokens.is_cpu and self._position % RELEASE_EVERY == 0:
            release_memory()

    def reorder(self, rows: Tensor) -> None:
        self._distinct = self._distinct[rows]

    def _group(self, which: Tensor) -> None:
        """Number the texts of each prompt, so that one product serves them all."""
        seen = nn.functional.one_hot(which, self._prompts).cumsum(0)
        self._which, self._slots = which, seen.gather(1, which[:, None])[:, 0] - 1
        self._most = int(seen[-1].max()) if len(which) else 0

    def _attend(self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        own = torch.stack([key, value])
        if layer in self._own:
            own = torch.cat([self._own[layer].index_select(1, self._before), own], 3)
        self._own[layer] = own
        keys, values = self._shared[layer]  # (P, G, D, L) and (P, G, L, D)
        heads = query.reshape(len(query), key.shape[1], -1, key.shape[3])  # (B, G, R, D): R heads share their keys
        weights = torch.cat([self._times(heads, keys), heads @ own[0].mT], 3).float().softmax(3).to(query)
        on_prompt, on_own = weights.split([values.shape[2], own.shape[3]], 3)
        return (self._times(on_prompt, values) + on_own @ own[1]).view(len(query), 1, -1, key.shape[3])

    def _times(self, x: Tensor, by_prompt: Tensor) -> Tensor:
        """Equals `x @ by_prompt[which]`."""
        _, groups, heads, width = x.shape
        table = x.new_zeros(self._prompts, groups, self._most, heads, width)
        table[self._which, :, self._slots] = x
        return (table.flatten(2, 3) @ by_prompt).unflatten(2, (self._most, heads))[self._which, :, self._slots]


def attend(
    layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float | None = None, **_: Any
) -> tuple[Tensor, None]:
    """What each attention layer of the library calls. It hands on to the `attention` given to `_next_logits`."""
    return _attention.get(_causal)(layer, query * (scaling or query.shape[3] ** -0.5), key, value), None


def _next_logits(network: Any, attention: Callable[..., Tensor], tokens: Tensor, **options: Any) -> Tensor:
    before = _attention.set(attention)
    try:
        return network(tokens, use_cache=False, logits_to_keep=1, **options).logits[:, -1]
    finally:
        _attention.reset(before)


def _causal(layer: nn.Module, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    options: dict[str, Any] = {"is_causal": query.shape[2] > 1, "scale": 1, "enable_gqa": True}
    return nn.functional.scaled_dot_product_attention(query, key, value, **options).transpose(1, 2)


def _read_prompt(network: Any, prompt: tuple[int, ...]) -> Prompt:
    layers = {}

    def noted(layer: nn.Module, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        layers[layer] = torch.stack([key, value])
        return _causal(layer, query, key, value)

    return layers, _next_logits(network, noted, torch.tensor([prompt], device=network.device))[0]


def misplaced(logits: Tensor, expected: Tensor) -> float:
    """The share of the probability that is on other tokens than it should be: the mean total variation distance."""
    return (logits.float().softmax(-1) - expected.softmax(-1)).abs().sum(-1).mean().item() / 2


def _attends_plainly(config: Any) -> bool:
    """A window, or any other limit on what a layer sees, shows only in a longer text than a probe can be."""
    layers = getattr(config, "layer_types", None) or ()
    return config.model_type in PLAIN_ATTENTION and all(kind == "full_attention" for kind in layers)


class _Widened(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight.float()


@torch.no_grad()
def _in_float32(network: Any, tokens: Tensor) -> Tensor:
    """The logits (T, V). Each weight is widened only while it is read, which saves the memory of a whole copy."""
    for module in list(network.modules()):
        for name, weight in list(module.named_parameters(recurse=False)):
            if weight.is_floating_point() and weight.dtype != torch.float32:
                parametrize.register_parametrization(module, name, _Widened(), unsafe=True)
    return network(tokens, use_cache=False).logits[0]
