"""Users have copies of released notebooks. This leads what those import to where it is now."""

import pkgutil
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from operator import attrgetter
from typing import Any

MOVED = {
    "decoding.step": "decoding.hypotheses",
    "decoding.step.scripts_for": "decoding.hypotheses.forced_tokens",
    "evaluation.panel": "evaluation.legacy",
    "evaluation.scorecard": "evaluation.legacy",
    "generator": "generation.generator",
    "request": "generation.request",
    "run.epochs": "training.checkpoints",
    "run.epochs.SavedEpochs": "training.checkpoints.Checkpoints",
    "run.variants": "training.fit",
    "training.calibration": "generation.calibration",
    "training.inputs": "training.fit",
    "training.remedies": "training.objectives",
    "training.remedies.exposure": "evaluation.exposure_bias",
}


def present(path: str) -> str:
    old = max((old for old in MOVED if f"{path}.".startswith(f"reviewlm.{old}.")), key=len, default="")
    return path.replace(f".{old}", f".{MOVED[old]}", 1) if old else path


class Finder(MetaPathFinder, Loader):
    """Makes an empty module for an old path, which looks each name up in its present place."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if present(name) != name and find_spec(present(name)) else None

    def exec_module(self, module: Any) -> None:
        module.__getattr__ = lambda name: pkgutil.resolve_name(present(f"{module.__name__}.{name}"))


def renamed_field(old: str, new: str) -> Callable[[Any], Any]:
    """For a dataclass, whose field can then be read, given and replaced under its `old` name too."""

    def decorate(cls: Any) -> Any:
        def init(*values: Any, plain: Any = cls.__init__, **named: Any) -> None:
            renamed = {new: named.pop(old)} if old in named else {}
            plain(*values, **named | renamed)

        cls.__init__ = init
        setattr(cls, old, property(attrgetter(new)))
        return cls

    return decorate
