"""All that decides a model's trained weights, besides the reviews."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reviewlm.settings import TrainingSettings

# What `steered` has, whatever the settings of the chapter's models are.
STEERED: dict[str, Any] = {
    "every_step": True,
    "tied": True,
    "embedded_words": True,
    "distinct": True,
    "peepholes": False,
    "initialisation": "long-memory",
    "dropout": 0.2,
    "input_dropout": 0.1,
    "weight_decay": 0.05,
    "learning_rate": 0.007,
    "cooldown": 0.7,
    "sampled_softmax": 300,
}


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
    every_step: bool = False
    input_dropout: float = 0.0
    weight_decay: float = 0.0
    embedded_words: bool = False  # word vectors start from the embedder's
    distinct: bool = False  # a review with copies counts once

    @classmethod
    def of(cls, model: str, settings: TrainingSettings) -> Recipe:
        shared = settings.model_dump(include={field.name for field in fields(cls)})
        if model == "steered":
            shared["epochs"] = settings.steered_epochs or settings.epochs
            return cls(**shared | STEERED, hidden_size=settings.steered_size)
        size = settings.wide_size if model == "wide" else settings.narrow_size
        return cls(hidden_size=size, learned_state=model != "narrow-zero", **shared)
