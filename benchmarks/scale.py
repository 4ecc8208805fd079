"""Time and memory of data prep, clustering and batching, from 100,000 to 1,000,000 reviews."""

import csv
import json
import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Bench, against
from benchmarks.markdown import table
from reviewlm import Run
from reviewlm.clusters.embedding import BLOCK, text_keys
from reviewlm.report import plan
from reviewlm.report.kernel import Kernel
from reviewlm.run import cache
from reviewlm.run.stages import CLUSTERING, PREPARATION
from reviewlm.settings import from_preset

SIZES, DIMENSIONS, TOPICS = (100_000, 1_000_000), 384, 200
IMPORTS = "import seaborn, sklearn.cluster, sklearn.manifold, reviewlm.report.stage, reviewlm.training.batches"
BATCHING = """
import numpy as np, pathlib, resource, sys
from reviewlm import Run
from reviewlm.training.batches import Sequences
folder = pathlib.Path({folder!r})
reviews = (run := Run(folder)).reviews
sequences = Sequences.encode(reviews["text"], reviews["cluster"], run.vocabulary)
for rows in sequences.batches(100, np.random.default_rng(0)):
    sequences.packed(rows)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
(folder / "peak.json").write_text(str(peak))
"""


def run(bench: Bench) -> str:
    (small, _), (large, large_peak) = (measure(bench, size) for size in SIZES)
    for seconds in (small, large):
        seconds["All three"] = sum(seconds.values())
    rows = [
        [name, f"{small[name]:.0f} s", f"{large[name]:.0f} s", against(ratio, 12, form="{:.1f}×", at_most=True)]
        for name, ratio in ((name, large[name] / small[name]) for name in small)
    ]
    # A process inherits its parent's peak, which would hide that of the smaller size.
    rows.append(["Peak memory", "", against(large_peak, 6, form="{:.1f} GB", at_most=True), ""])
    return table(["Reviews", *(f"{size:,}" for size in SIZES), "Growth"], rows)


def measure(bench: Bench, size: int) -> tuple[dict[str, float], float]:
    """Seconds by stage, and the peak memory in GB of the kernel that runs them."""
    with tempfile.TemporaryDirectory(dir=bench.scratch) as scratch, closing(Kernel()) as kernel:
        data, folder = grow(bench.texts, size, Path(scratch, "reviews.csv")), Path(scratch, "run")
        settings = from_preset("standard", {"data": data, "max_reviews": 0, "vocabulary_size": 10_000})
        preparation, clustering = (plan.step(stage, settings, folder) for stage in (PREPARATION, CLUSTERING))
        stages: dict[str, Callable[[], Future[Any]]] = {
            "`01_data_prep`": lambda: kernel.run_notebook(preparation.notebook, preparation.parameters),
            "`02_clustering`": lambda: kernel.run_notebook(clustering.notebook, clustering.parameters),
            "Encoding, and an epoch's batches": lambda: kernel.run_code(BATCHING.format(folder=str(folder))),
        }
        kernel.run_code(IMPORTS).result()  # a fixed cost, which would flatter the growth
        seconds = {}
        for name, stage in stages.items():
            started = bench.now()
            stage().result()
            seconds[name] = bench.now() - started
            if len(seconds) == 1:
                invent_vectors(folder, settings.embedder)
        return seconds, json.loads((folder / "peak.json").read_text()) / 1e9


def grow(texts: list[str], size: int, path: Path) -> Path:
    """A CSV file of nearly all distinct reviews, each the first half of a real one and the second half of another."""
    pairs = np.random.default_rng(0).integers(len(texts), size=(size, 2))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["stars", "text"])
        for i, j in pairs.tolist():
            writer.writerow([1 + i % 5, texts[i][: len(texts[i]) // 2] + texts[j][len(texts[j]) // 2 :]])
    return path


def invent_vectors(folder: Path, embedder: str) -> None:
    """Fill the cache with overlapping clouds of unit vectors, so that the embedder is never called."""
    rng, store = np.random.default_rng(0), cache.embedder(folder, embedder, save=True).store
    centres, keys = rng.standard_normal((TOPICS, DIMENSIONS)), np.unique(text_keys(Run(folder).corpus["text"]))
    for start in range(0, len(keys), BLOCK):
        block = keys[start : start + BLOCK]
        vectors = rng.choice(centres, len(block)) + 2 * rng.standard_normal((len(block), DIMENSIONS))
        store.add(str(start), block, (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32))
