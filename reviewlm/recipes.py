"""The models by name. One entry gives a model's kind, recipe and colour."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from reviewlm.errors import InputError

# What `steered` has, whatever the settings of the chapter's models are.
STEERED: dict[str, Any] = {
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
}
FLUENT: dict[str, Any] = {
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
}
_SPARE_COLOURS = ("#332288", "#882255", "#117733", "#56b4e9", "#000000")  # far from those of the built-in models


@dataclass(frozen=True)
class Model:
    kind: str  # "words" for a word-level LSTM, "backbone" for an LSTM that steers a pretrained model
    colour: str  # from seaborn's colour-blind palette
    settings: Mapping[str, str]  # by field of its `Recipe`, the settings that are not every model's
    recipe: Mapping[str, Any] = field(default_factory=dict)  # the fields that no setting changes


MODELS = {
    "wide": Model("words", "#0173b2", {"hidden_size": "wide_size"}),
    "narrow": Model("words", "#de8f05", {"hidden_size": "narrow_size"}),
    "narrow-zero": Model("words", "#029e73", {"hidden_size": "narrow_size"}, {"learned_state": False}),
    "steered": Model("words", "#cc78bc", {"hidden_size": "steered_size", "epochs": "steered_epochs"}, STEERED),
    "fluent": Model("backbone", "#d55e00", {"backbone": "backbone", "attributes": "attributes"}, FLUENT),
}
BUILT_IN = tuple(MODELS)


def check_name(name: str) -> None:
    if name == "real" or not re.fullmatch(r"[a-z][a-z0-9-]*", name):
        raise InputError(f"Cannot call a model {name!r}. Give a name of small letters, digits and hyphens.")


def find(name: str) -> Model:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. Choose one of: {', '.join(MODELS)}.")
    return MODELS[name]


def colour(name: str) -> str:
    """A model of the user's own has a colour too, and the same in each notebook."""
    return MODELS[name].colour if name in MODELS else _SPARE_COLOURS[zlib.crc32(name.encode()) % len(_SPARE_COLOURS)]


def unused_settings(name: str) -> set[str]:
    """Those that only other models read."""
    own = MODELS[name].settings.values() if name in MODELS else ()
    return {setting for model in MODELS.values() for setting in model.settings.values()} - set(own)
