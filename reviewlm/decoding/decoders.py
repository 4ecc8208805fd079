"""The decoders by name."""

from typing import ClassVar, Protocol

import torch
from torch import Tensor

from reviewlm.decoding.beam import Beam, VariableBeam
from reviewlm.decoding.hypotheses import Hypothesis, Policy
from reviewlm.decoding.sampling import Greedy, Sample


class Decoder(Protocol):
    """A frozen dataclass. Its fields are its options in `generate`, each with a default and perhaps with limits."""

    draws: ClassVar[bool]  # whether it gives another review each time. It is then asked for one at a time.

    def __call__(self, policy: Policy, forced: Tensor, n: int, rng: torch.Generator) -> list[list[Hypothesis]]:
        """For each row of `forced`, up to `n` reviews, the best first."""


DECODERS: dict[str, type[Decoder]] = {
    "sample": Sample,
    "greedy": Greedy,
    "beam": Beam,
    "variable-beam": VariableBeam,
}
