"""Writing each sample once. A stage that runs again, after a kill or for a new name, finds what `fluent` wrote."""

from typing import Any

import numpy as np
import torch

from reviewlm.decoding.decoders import Decoder
from reviewlm.decoding.guidance import PROCESSORS
from reviewlm.decoding.hypotheses import Hypothesis, Policy
from reviewlm.decoding.sampling import Sample, sample
from reviewlm.kept import Arrays, Kept

CODE = "decoding/* fluent/* networks/* hardware/* text/cleaning text/original"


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
        ids, totals = sample(policy, forced, decode.choose, rng)
        return {"ids": ids.cpu().numpy(), "totals": totals.cpu().numpy(), "rng": rng.get_state().numpy()}

    description, tensors = model.saved()
    key = [description, [one.cpu() for one in (*tensors.values(), model.conditions)], dict(model.tokens.cleaning)]
    key += [[getattr(one, "func", one).__name__, getattr(one, "keywords", {})] for one in processors]
    found = kept([key, vars(decode), policy.banned, policy.shortlist, forced, rng.get_state()], CODE, write)
    rng.set_state(torch.from_numpy(np.array(found["rng"])))
    return [[Hypothesis(*review)] for review in zip(found["ids"].tolist(), found["totals"].tolist(), strict=True)]
