"""A frozen language model of Llama's kind, such as SmolLM2 and Qwen. Whoever calls it keeps the keys and values."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import platformdirs
import torch
from torch import Tensor
from torch.nn import functional as F

from reviewlm.hardware import cores
from reviewlm.hardware.device import tuning
from reviewlm.hardware.linear import Dense, InIntegers, packed, quantised
from reviewlm.kept import Kept
from reviewlm.networks.files import Files

KEPT = platformdirs.user_cache_path("reviewlm") / "backbones"  # their weights in integers
NARROW_FROM = 256  # the width of a model, below which it stays in float32
MIDDLE = 5 / 8  # of the layers, after which the states say most of whether a text makes sense
_DENSE = {
    "to_heads": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "from_heads": ("self_attn.o_proj",),
    "up": ("mlp.gate_proj", "mlp.up_proj"),
    "down": ("mlp.down_proj",),
}

Parts = list[tuple[Tensor, Tensor | None]]  # the weights and biases of layers that read the same input
# From a layer's number, queries (N, G, R, D), and keys and values (2, N, G, D), to the like of the queries.
# R heads share the keys of each of G groups.
Attention = Callable[[int, Tensor, Tensor], Tensor]


class Llama:
    """Equals `AutoModelForCausalLM` for a model that it `suits`, but for the rounding of its dense layers."""

    @staticmethod
    def suits(files: Files) -> bool:
        config = files.json("config.json")
        return (
            config.get("model_type") in ("llama", "qwen2", "qwen3")
            and config.get("hidden_act") == "silu"
            and not (config.get("use_sliding_window") or config.get("quantization_config"))
            and _rope(config).get("rope_type", _rope(config).get("type", "default")) == "default"
            and files.have("model.safetensors")
        )

    def __init__(self, files: Files, device: torch.device, usual_text: Sequence[int]) -> None:
        """A `usual_text` shows what each layer reads, which decides how its numbers are rounded."""
        config, weights, tuned = files.json("config.json"), _weights(files), tuning(device)
        self.device, self._depth, self._epsilon = device, config["num_hidden_layers"], config["rms_norm_eps"]
        self._table = weights["embed_tokens.weight"].to(device)  # on a CPU it stays in the file, but for the rows read
        self._norms = {name: one.to(device, torch.float32) for name, one in weights.items() if "norm" in name}
        self.last_norm = self._norms["norm.weight"]
        width, heads = self._table.shape[1], config["num_attention_heads"]
        self._groups, self._size = config.get("num_key_value_heads") or heads, config.get("head_dim") or width // heads
        theta = _rope(config).get("rope_theta") or config.get("rope_theta", 10_000)
        self._frequencies = (theta ** (-torch.arange(0, self._size, 2) / self._size)).to(device)
        self.dtype = (width >= NARROW_FROM and tuned.narrow_products) or torch.float32

        self._dense: dict[str, Dense] = {}
        if width >= NARROW_FROM and tuned.integer_levels:
            make, key = partial(self._quantised, files, usual_text), [usual_text, str(self.dtype)]
            layers = defaultdict[str, dict[str, Tensor]](dict)
            for name, array in Kept(KEPT)(key, "hardware/linear networks/llama", make, files.revision, "pt").items():
                layers[name.partition(":")[0]][name.partition(":")[2]] = torch.as_tensor(array)
            self._dense = {job: InIntegers(**tensors) for job, tensors in layers.items()}
        else:
            for job, parts in self._layers(files).items():
                self._dense[job] = packed(*_joined(parts, device), dtype=self.dtype)

    def read(self, tokens: Tensor) -> tuple[list[Tensor], Tensor]:
        """Of one text (T,): each layer's keys and values (2, G, T, D), and the states (T, H) that `logits` takes."""
        layers = []

        def causal(layer: int, query: Tensor, pair: Tensor) -> Tensor:
            layers.append(pair := pair.transpose(1, 2).contiguous())
            return attend(query, pair)

        _, last = self.states(tokens, torch.arange(len(tokens), device=self.device), causal)
        return layers, last

    def states(self, tokens: Tensor, positions: Tensor, attention: Attention) -> Iterator[Tensor]:
        """Those in the `MIDDLE`, and the last: after tokens (N,), at these positions (N,) or all at one (1,)."""
        x, dense, groups = self._table[tokens].float(), self._dense, self._groups
        angles = positions[:, None, None] * self._frequencies
        cos, sin = (part * self._size**-0.25 for part in (angles.cos(), angles.sin()))  # which scales the scores too
        cos, sin = torch.cat([cos, cos], 2), torch.cat([-sin, sin], 2)
        for i in range(self._depth):
            if i == int(MIDDLE * self._depth):
                yield x.clone()
            heads = dense[f"{i}.to_heads"](self._norm(x, f"layers.{i}.input_layernorm")).float()
            heads = heads.unflatten(1, (-1, self._size))  # the queries, G keys and G values
            turned = heads[:, :-groups]
            if f"layers.{i}.self_attn.q_norm.weight" in self._norms:  # Qwen3's
                for name, part in {"q": turned[:, :-groups], "k": turned[:, -groups:]}.items():
                    part.copy_(self._norm(part, f"layers.{i}.self_attn.{name}_norm"))
            torch.addcmul(turned * cos, turned.roll(self._size // 2, 2), sin, out=turned)
            query, pair = (part.to(self.dtype) for part in heads.tensor_split([-2 * groups], 1))
            query, pair = query.unflatten(1, (groups, -1)), pair.unflatten(1, (2, groups)).transpose(0, 1)
            x += dense[f"{i}.from_heads"](attention(i, query, pair).flatten(1))
            gate, up = dense[f"{i}.up"](self._norm(x, f"layers.{i}.post_attention_layernorm")).chunk(2, 1)
            x += dense[f"{i}.down"](F.silu(gate).mul_(up))
        yield x

    def logits(self, states: Tensor) -> Tensor:
        return self._dense["head"](self._norm(states, "norm")).float()

    def _norm(self, x: Tensor, name: str) -> Tensor:
        """Equals `rms_norm`, which on a CPU takes more passes."""
        squares = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_()
        return (x * self._norms[f"{name}.weight"]).mul_(squares.div_(x.shape[-1]).add_(self._epsilon).rsqrt_())

    def _layers(self, files: Files) -> dict[str, Parts]:
        weights, names = _weights(files), {"head": ["lm_head"]}
        names |= {
            f"{i}.{job}": [f"layers.{i}.{one}" for one in _DENSE[job]] for i in range(self._depth) for job in _DENSE
        }
        return {job: [(weights[f"{one}.weight"], weights.get(f"{one}.bias")) for one in names[job]] for job in names}

    @torch.inference_mode()
    def _quantised(self, files: Files, text: Sequence[int]) -> dict[str, Tensor]:
        """By what each layer reads of a text, less its first token, whose numbers are like no other's."""
        layers, inputs = self._layers(files), {}

        def noted(job: str, x: Tensor) -> Tensor:
            inputs[job], x = x[1:].float(), x.to(self.dtype)
            return torch.cat([F.linear(x, w.to(x), b if b is None else b.to(x)) for w, b in layers[job]], 1)

        def rounded(job: str) -> dict[str, Tensor]:
            tensors = quantised(*_joined(layers[job], self.device), inputs[job])
            return {f"{job}:{name}": tensor for name, tensor in tensors.items()}

        self._dense = {job: partial(noted, job) for job in layers}
        self.logits(self.read(torch.tensor(text))[1])
        return dict(ChainMap(*cores.side_by_side(rounded, list(layers), self.device)))


def attend(query: Tensor, pair: Tensor, sees: Tensor | None = None) -> Tensor:
    """Queries (N, G, R, D) over keys and values (2, G, T, D). Each `sees` those marked (N, T), or else those so far."""
    heads, options = query.flatten(1, 2).transpose(0, 1)[None], {"is_causal": sees is None, "enable_gqa": True}
    return F.scaled_dot_product_attention(heads, pair[:1], pair[1:], sees, scale=1, **options)[0].transpose(0, 1)


def _weights(files: Files) -> dict[str, Tensor]:
    """Views of the file. What has been read of it stays in memory until the last of them is gone."""
    weights = {name.removeprefix("model."): weight for name, weight in files.weights().items()}
    return {"lm_head.weight": weights["embed_tokens.weight"]} | weights


def _joined(parts: Parts, device: torch.device) -> tuple[Tensor, Tensor | None]:
    weights, biases = zip(*parts, strict=True)
    return torch.cat(weights).to(device), None if biases[0] is None else torch.cat(biases).to(device)


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_parameters") or config.get("rope_scaling") or {}
