"""What the parts of the benchmark share: the reviews, the clock, and the form of a result."""

import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar
from unittest import mock

import numpy as np
import torch

from reviewlm.hardware.device import TUNINGS
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.training.batches import Sequences

WORDS, CLUSTERS, TRAINING, VALIDATION = 10_000, 20, 20_000, 2_000

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Bench:
    device: torch.device
    scratch: Path  # for what is slow to make and can be used again
    texts: list[str]
    vocabulary: Vocabulary
    training: Sequences
    validation: Sequences
    data: str = "movies"  # the source of the files that the jobs and commands read
    headlines: dict[str, str] = field(default_factory=dict)  # the figures that the parts give to the summary

    @classmethod
    def load(cls, reviews: Path, device: torch.device) -> "Bench":
        """From a file of cleaned reviews, one a line. Clusters cost the same whatever they mean, so all get one."""
        distinct = list(dict.fromkeys(reviews.read_text(encoding="utf-8").splitlines()))
        if len(distinct) < TRAINING + VALIDATION:
            raise SystemExit(f"{reviews} has {len(distinct):,} distinct reviews. Give {TRAINING + VALIDATION:,}.")
        texts = [distinct[i] for i in np.random.default_rng(0).permutation(len(distinct))]
        parts = texts[:TRAINING], texts[TRAINING : TRAINING + VALIDATION]
        vocabulary = Vocabulary.build(parts[0], WORDS)
        training, validation = (Sequences.encode(part, [0] * len(part), vocabulary).to(device) for part in parts)
        return cls(device, reviews.parent, texts, vocabulary, training, validation)

    def now(self) -> float:
        """Seconds, once the device has finished all that it was given."""
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()

    def rates(self, contenders: Mapping[Name, Callable[[], float]], rounds: int) -> dict[Name, float]:
        """The median work per second of each contender, a function that gives how much work it did.

        They take turns, so that a slow spell of the machine hits all alike. One more round comes first, to warm up.
        """
        seen: dict[Name, list[float]] = {name: [] for name in contenders}
        for _ in range(rounds + 1):
            for name, contender in contenders.items():
                started = self.now()
                work = contender()
                seen[name].append(work / (self.now() - started))
        return {name: statistics.median(rates[1:]) for name, rates in seen.items()}

    def hardware(self) -> str:
        if self.device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.device)}, torch {torch.__version__}"
        info = Path("/proc/cpuinfo")
        named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
        processor, vectors = named[1] if named else platform.processor(), torch.backends.cpu.get_cpu_capability()
        return (
            f"{processor} ({vectors}), {torch.get_num_threads()} of {os.cpu_count()} cores, torch {torch.__version__}"
        )


@contextmanager
def cpu_in_float32() -> Iterator[None]:
    """The baselines and the limit are in float32, so the targets are for that type, whatever the processor offers."""
    with mock.patch.dict(TUNINGS, cpu=replace(TUNINGS["cpu"], narrow_products=None)):
        yield


def against(value: float, target: float | None, *, form: str = "{:.2f}×", at_most: bool = False) -> str:
    """A figure with its target, if it has one."""
    if target is None:
        return form.format(value)
    met = value <= target if at_most else value >= target
    goal = re.sub(r"\.0+(?!\d)|(?<=\.\d)0", "", form.format(target))
    return f"**{form.format(value)}** ({'target' if met else 'misses'} {goal})"


def without_targets(text: str) -> str:
    """The docs give the figures alone."""
    return re.sub(r"\*\*([^*]+)\*\* \((?:target|misses) [^)]*\)", r"\1", text)
