"""Writing each sample once. A stage that runs again, after a kill or for a new name, finds what `fluent` wrote."""

from typing import Any

import numpy as np
import torch

from reviewlm.decoding.decoders import Decoder
from reviewlm.decoding.guidance import PROCESSORS
from reviewlm.decoding.hypotheses import Hypothesis, Policy
from reviewlm.decoding.sampling import Sample, as_hypotheses, sample
from reviewlm.kept import Arrays, Kept

CODE = "decoding/* fluent/* networks/* hardware/* text/cleaning text/original"
PARTS = ("ids", "totals", "merits")


def decoded(
    decode: Decoder, policy: Policy, forced: torch.Tensor, n: int, rng: torch.Generator, kept: Kept
) -> list[list[Hypothesis]]:
    """Equals `decode`. Nothing is kept of a decoder or a processor of your own, whose code may have changed."""
    model: Any = policy.model
    processors: list[Any] = [*policy.rules, *policy.guidance]
    is_ours = all(getattr(one, "func", None) in PROCESSORS.values() for one in policy.guidance)
    if not (kept.folder and model.recipe.backbone and type(decode) is Sample and is_ours):
        return decode(policy, forced, n, rng)

    def write() -> Arrays:
        sampled = [*sample(policy, forced, decode.choose, rng), rng.get_state()]
        return {name: one.cpu().numpy() for name, one in zip([*PARTS, "rng"], sampled, strict=True)}

    description, tensors = model.saved()
    key = [description, [one.cpu() for one in (*tensors.values(), model.conditions)], dict(model.tokens.cleaning)]
    key += [[getattr(one, "func", one).__name__, getattr(one, "keywords", {})] for one in processors]
    key += [vars(decode), policy.banned, policy.shortlist, policy.control, forced, rng.get_state()]
    found = kept(key, CODE, write)
    rng.set_state(torch.from_numpy(np.array(found["rng"])))
    return as_hypotheses(*(found[name] for name in PARTS))
