"""Words per second in training the chapter's exact model."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch

from benchmarks import baselines
from benchmarks.harness import CLUSTERS, Bench, against, cpu_in_float32
from benchmarks.markdown import table
from reviewlm.hardware.device import TUNINGS
from reviewlm.lstm.recipe import Recipe
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import Trainer, train
from reviewlm.training.setup import new_model

# By hidden size and peepholes: over stock, over packed, and the share of the limit.
TARGETS: dict[str, dict[tuple[int, bool], tuple[float | None, ...]]] = {
    "cpu": {(100, True): (3.5, 1.7, 0.6), (500, True): (2, None, 0.8)},
    "cuda": {(size, on): (1 if on else 1.5, None, None) for size in (100, 500) for on in (True, False)},
}
ROUNDS = 9


def run(bench: Bench) -> str:
    rows, gains = [], []
    for (size, peepholes), targets in TARGETS[bench.device.type].items():
        rates = bench.rates(contenders(bench, Recipe(size, peepholes=peepholes)), ROUNDS)
        rows.append(
            [
                f"H = {size}, peepholes {'on' if peepholes else 'off'}",
                *(f"{rates[name]:,.0f}" for name in ("stock", "packed", "ours", "limit")),
                against(rates["ours"] / rates["stock"], targets[0]),
                against(rates["ours"] / rates["packed"], targets[1]),
                f"{rates['ours'] / rates['limit']:.0%}",
            ]
        )
        if targets[2]:
            share = against(rates["ours"] / rates["limit"], targets[2], form="{:.0%}")
            bench.headlines[f"Training the chapter's model at H = {size}, share of the limit"] = share
        if "bfloat16" in rates:
            gains.append(f"{rates['bfloat16'] / rates['ours']:.2f}× at H = {size}")
    header = ["Words per second", "Stock", "Packed", "Ours", "Limit", "Over stock", "Over packed", "Of the limit"]
    note = f"A review has {bench.training.lengths.mean():.0f} targets on average, and at most "
    note += f"{bench.training.lengths.max()}."
    if gains:
        note += f" With bfloat16, ours gains a further {' and '.join(gains)}."
    if bench.device.type == "cuda":
        seconds = against(long_epoch(bench), 5, form="{:.1f} s", at_most=True)
        note += f" An epoch of `wide` over 100,000 reviews takes {seconds}."
    return f"{table(header, rows)}\n\n{note}"


def contenders(bench: Bench, recipe: Recipe) -> dict[str, Callable[[], float]]:
    size, outputs = recipe.hidden_size, len(bench.vocabulary)
    stock, packed = (kind(outputs, CLUSTERS, size).to(bench.device) for kind in (baselines.Stock, baselines.Packed))
    # A product forwards and two backwards, of two operations a weight. The input table needs none.
    operations_per_word = 6 * (4 * size * size + size * outputs)
    left, right, product = torch.randn(3, *[8_192 if bench.device.type == "cuda" else 2_048] * 2, device=bench.device)

    def limit() -> float:
        for _ in range(5):
            torch.mm(left, right, out=product)
        return 5 * 2 * len(left) ** 3 / operations_per_word

    ours = turn(bench, our_steps(bench, recipe), 10)  # more, since batches of like length differ in size
    has_bfloat16 = bench.device.type == "cpu" and TUNINGS["cpu"].narrow_products
    return {
        "stock": turn(bench, baselines.steps(stock, bench.training), 3),
        "packed": turn(bench, baselines.steps(packed, bench.training), 3),
        "ours": cpu_in_float32()(ours),
        "limit": limit,
    } | ({"bfloat16": turn(bench, our_steps(bench, recipe), 10)} if has_bfloat16 else {})


def turn(bench: Bench, steps: Iterator[int], batches: int) -> Callable[[], float]:
    return lambda: sum(itertools.islice(steps, 50 if bench.device.type == "cuda" else batches))


def our_steps(bench: Bench, recipe: Recipe) -> Iterator[int]:
    model = new_model(recipe, bench.vocabulary, CLUSTERS, bench.training, str(bench.device))
    trainer, rng = Trainer(model, bench.training, recipe), np.random.default_rng(0)
    while True:
        for rows in bench.training.batches(recipe.batch_size, rng):
            trainer.step(rows)
            yield int(bench.training.lengths[rows].sum())


def long_epoch(bench: Bench) -> float:
    """Seconds for the second epoch over the reviews, repeated to make 100,000."""
    texts = itertools.islice(itertools.cycle(bench.texts), 100_000)
    training, recipe = Sequences.encode(texts, [0] * 100_000, bench.vocabulary), replace(Recipe(), epochs=2)
    model = new_model(recipe, bench.vocabulary, CLUSTERS, training, str(bench.device))
    return training.words / list(train(model, training, bench.validation, recipe))[-1]["tokens_per_second"]
