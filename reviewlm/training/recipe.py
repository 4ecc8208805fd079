"""All that decides a model's trained weights, besides the reviews."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

from reviewlm import recipes

if TYPE_CHECKING:
    from reviewlm.settings import Settings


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
    backbone: str = ""  # the pretrained model that the LSTM steers; without one it writes words itself
    attributes: Sequence[str] = ()  # the columns that it steers by, beside the cluster
    cell: str = ""  # a cell of your own in place of the package's, as `model.custom_cell.trace` gives it
    patience: int = 0  # epochs without a gain, after which training stops; `epochs` is then only the most
    weight_dropout: float = 0.0  # of the recurrent weights, drawn anew for each batch (Merity et al., 2018)
    averaged: bool = False  # what is measured and kept is a running mean of the weights
    later_passages: bool = False  # the rest of the training reviews is read too, under the null cluster
    fixed: tuple[str, ...] = field(default=(), compare=False)  # the fields that no setting changes

    @classmethod
    def of(cls, model: str, settings: Settings) -> Recipe:
        entry, names = recipes.find(model), {one.name for one in fields(cls)} - {"fixed"}
        shared = settings.model_dump(include=names - recipes.unused_settings(model))
        own = {name: value for name, setting in entry.settings.items() if (value := getattr(settings, setting))}
        fixed = {name: value for name, value in entry.recipe.items() if name != "epochs" or not settings.patience}
        return cls(**shared | own | fixed, fixed=tuple(fixed))
