"""The options of one call to `generate`: which decoder takes which, their defaults and their limits."""

from typing import Any, Literal, get_args

from pydantic import Field

from reviewlm.errors import InputError
from reviewlm.settings import Checked, Sampling, Seed, validate

Decoder = Literal["sample", "greedy", "beam", "variable-beam"]
DECODERS: tuple[str, ...] = get_args(Decoder)
MAX_WIDTH, MAX_GUIDANCE = 1_000, 20
_TAKEN_BY = {
    **dict.fromkeys(["top_k", "top_p", "temperature"], ("sample",)),
    **dict.fromkeys(["beam_width", "length_penalty"], ("beam", "variable-beam")),
    "beam_threshold": ("variable-beam",),
}


class Request(Checked):
    seed: Seed = 0
    decoder: Decoder = "sample"
    guidance: float | None = Field(None, ge=0, le=MAX_GUIDANCE)
    novel: bool = False
    verify: bool = False
    max_words: int = Field(ge=1, le=10_000)
    no_repeat: int = Field(0, ge=0)
    top_k: int = Field(1, ge=0)
    top_p: float = Field(1.0, gt=0, le=1)
    temperature: float = Field(1.0, gt=0, le=100)
    beam_width: int = Field(1, ge=1, le=MAX_WIDTH)
    beam_threshold: float | None = Field(None, ge=0)
    length_penalty: float = Field(0.0, ge=0, le=10)

    @classmethod
    def of(cls, saved: Sampling, n: int, **options: Any) -> "Request":
        """The options that are not None, over the defaults of their decoder and of the model."""
        given = {key: value for key, value in options.items() if value is not None}
        sampling = saved.model_dump(include={"top_k", "top_p", "temperature"})
        if given.keys() & {"top_k", "top_p"}:  # or a saved top_k of 5 would leave top_p nothing to do
            sampling |= {"top_k": 0, "top_p": 1}
        wide = 10 * max(n, 5) if given.get("novel") or given.get("verify") else 0  # so that enough are left
        defaults: dict[str, dict[str, Any]] = {
            "sample": sampling,
            "beam": {"beam_width": min(max(n, 5, wide), MAX_WIDTH)},
            "variable-beam": {"beam_width": min(max(n, 50, wide), MAX_WIDTH), "beam_threshold": 3},
        }
        chosen = defaults.get(str(given.get("decoder", "sample")), {})
        request = validate(cls, {"max_words": saved.generated_words} | chosen | given)
        for key in given:
            if request.decoder not in (takers := _TAKEN_BY.get(key, DECODERS)):
                raise InputError(
                    f"The decoder {request.decoder} takes no {key}. Leave that out, or choose {' or '.join(takers)}."
                )
        return request
