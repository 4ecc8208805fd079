"""All that decides a model's trained weights, besides the reviews; and the recipes that have a name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from reviewlm.errors import InputError


@dataclass(frozen=True)
class Recipe:
    """The defaults are the chapter's `wide`."""

    hidden_size: int = 500
    learned_state: bool = True
    layers: int = 1
    peepholes: bool = True
    tied: bool = False  # words are read as vectors of size H, which are the softmax layer's weights too
    every_step: bool = False  # the cluster is fed in at every step; and the last start token is the null cluster's
    cell: str = ""  # one of your own in place of equations 4.1 to 4.5, as `custom_cell.trace` gives it
    backbone: str = ""  # the pretrained model that the LSTM steers; without one it writes words itself
    attributes: Sequence[str] = ()  # the columns that it then steers by, beside the cluster

    initialisation: str = "plain"
    vectors: str = ""  # the file or the name of word vectors to start from
    embedded_words: bool = False  # without those, they start from the embedder's
    distinct: bool = False  # a review with copies counts once
    later_passages: bool = False  # the rest of the training reviews is read too, under the null cluster

    dropout: float = 0.5
    input_dropout: float = 0.0
    weight_dropout: float = 0.0  # of the recurrent weights, drawn anew for each batch (Merity et al., 2018)
    weight_decay: float = 0.0
    averaged: bool = False  # what is measured and kept is a running mean of the weights

    epochs: int = 30
    patience: int = 0  # epochs without a gain, after which training stops; `epochs` is then only the most
    batch_size: int = 100
    learning_rate: float = 0.001
    cooldown: float = 0.0
    clip_norm: float = 5.0
    sampled_softmax: int = 0
    seed: int = 0

    @classmethod
    def of(cls, model: str, settings: Any) -> "Recipe":
        """That of a built-in model, under a run's settings."""
        if model not in MODELS:
            raise InputError(f"There is no model {model!r}. Choose one of: {', '.join(MODELS)}.")
        recipe = settings.model_dump(include={one.name for one in fields(cls)} - unused_settings(model))
        for name, value in MODELS[model].items():
            if isinstance(value, Setting):
                recipe[name] = getattr(settings, value) or recipe.get(name, ())
            elif name != "epochs" or not settings.patience:
                recipe[name] = value
        return cls(**recipe)


class Setting(str):
    """The name of a setting that only some models read."""


# Where each differs from the settings that all models share.
MODELS: dict[str, dict[str, Any]] = {
    "wide": {"hidden_size": Setting("wide_size")},
    "narrow": {"hidden_size": Setting("narrow_size")},
    "narrow-zero": {"hidden_size": Setting("narrow_size"), "learned_state": False},
    "steered": {
        "hidden_size": Setting("steered_size"),
        "epochs": Setting("steered_epochs"),
        "every_step": True,
        "tied": True,
        "embedded_words": True,
        "distinct": True,
        "peepholes": False,
        "initialisation": "long-memory",
        "later_passages": True,
        "dropout": 0.15,
        "input_dropout": 0.05,
        "weight_dropout": 0.2,
        "weight_decay": 0.05,
        "learning_rate": 0.007,
        "cooldown": 0.0,
        "averaged": True,
        "sampled_softmax": 300,
    },
    "fluent": {
        "backbone": Setting("backbone"),
        "attributes": Setting("attributes"),
        "hidden_size": 64,
        "distinct": True,
        "peepholes": False,
        "learned_state": False,
        "dropout": 0.2,
        "epochs": 2,
        "batch_size": 32,
        "learning_rate": 0.006,
        "cooldown": 0.7,
        "sampled_softmax": 0,
    },
}
BUILT_IN = tuple(MODELS)


def unused_settings(model: str) -> set[str]:
    """Those that only other models read."""
    read = {name: {str(one) for one in MODELS[name].values() if isinstance(one, Setting)} for name in MODELS}
    read["fluent"].add("drafts")  # which decides no weight
    return set().union(*read.values()) - read.get(model, set())


def check_name(model: str) -> None:
    if model == "real" or not re.fullmatch(r"[a-z][a-z0-9-]*", model):
        raise InputError(f"Cannot call a model {model!r}. Give a name of small letters, digits and hyphens.")
