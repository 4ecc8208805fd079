"""The options of one call to `generate`, and the decoder that they name."""

from dataclasses import fields
from typing import Any

from pydantic import Field

from reviewlm.decoding.decoders import DECODERS, Decoder
from reviewlm.errors import InputError
from reviewlm.settings import MAX_DRAFTS, Checked, Sampling, Seed, validate


class Request(Checked):
    """Those that every decoder takes."""

    seed: Seed = 0
    guidance: float | None = Field(None, ge=0, le=20)
    max_words: int = Field(ge=1, le=10_000)
    drafts: int = Field(ge=1, le=MAX_DRAFTS)
    no_repeat: int = Field(0, ge=0)
    novel: bool = False
    verify: bool = False


def parse(saved: Sampling, decoder: str, options: dict[str, Any]) -> tuple[Request, Decoder]:
    """The options that are not None, over those `saved` with the model."""
    if not isinstance(decoder, str) or decoder not in DECODERS:
        raise InputError(f"There is no decoder {decoder!r:.40}. Choose one of: {', '.join(map(repr, DECODERS))}.")
    given = {key: value for key, value in options.items() if value is not None}
    shared = {key: given.pop(key) for key in Request.model_fields if key in given}
    for key in given.keys() - _options(decoder):
        takers = " or ".join(name for name in DECODERS if key in _options(name))
        raise InputError(
            f"The decoder {decoder} takes no {key}. Leave that out{f', or choose {takers}' * bool(takers)}."
        )
    # Either cut lifts both saved ones, or a top_k of 5 would leave top_p nothing to do.
    cuts = {"top_k", "top_p"}
    usual = saved.model_dump(include=_options(decoder) - (cuts if cuts & given.keys() else set()))
    request = validate(Request, {"max_words": saved.generated_words, "drafts": saved.drafts} | shared)
    return request, validate(DECODERS[decoder], usual | given)


def _options(decoder: str) -> set[str]:
    return {one.name for one in fields(DECODERS[decoder])}  # type: ignore[arg-type]
