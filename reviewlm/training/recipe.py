"""All that decides a model's trained weights, besides the reviews."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reviewlm.settings import TrainingSettings


@dataclass(frozen=True)
class Recipe:
    """The training settings as they apply to one model. The defaults are the chapter's `wide`.

    It is a plain dataclass, so that training needs no library but torch and NumPy.
    """

    hidden_size: int = 500
    learned_state: bool = True
    layers: int = 1
    peepholes: bool = True
    tied: bool = False
    initialisation: str = "plain"
    dropout: float = 0.5
    epochs: int = 30
    batch_size: int = 100
    learning_rate: float = 0.001
    cooldown: float = 0.0
    clip_norm: float = 5.0
    sampled_softmax: int = 0
    seed: int = 0

    @classmethod
    def of(cls, model: str, settings: TrainingSettings) -> Recipe:
        shared = settings.model_dump(include={field.name for field in fields(cls)})
        size = settings.wide_size if model == "wide" else settings.narrow_size
        return cls(hidden_size=size, learned_state=model != "narrow-zero", **shared)
