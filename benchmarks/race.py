"""How much sooner our best recipe reaches the validation perplexity that stock has after four epochs."""

import hashlib
import inspect
import itertools
import json
import math
import statistics
from dataclasses import replace

import torch
from torch import Tensor

from benchmarks import baselines
from benchmarks.harness import CLUSTERS, TRAINING, Bench, against, cpu_in_float32
from benchmarks.markdown import table
from benchmarks.training import turn
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.softmax import summed_loss
from reviewlm.training.loop import train
from reviewlm.training.setup import new_model

SIZE, EPOCHS = 256, 4
LEARNING_RATE = 0.003  # stock's best: with 0.001 or 0.01 its perplexity is over 14% higher
BEST = Recipe(
    hidden_size=128,
    tied=True,
    initialisation="long-memory",
    dropout=0.0,
    epochs=2,
    batch_size=64,
    learning_rate=0.01,
    cooldown=0.5,
    sampled_softmax=500,
)
SEEDS = (1, 2, 3)  # the recipe was chosen with seed 0


class StockTwin(baselines.Packed):
    """Makes the same updates as stock, in a third of the time. It finds stock's perplexity, and is never timed."""

    def mean_loss(self, hidden: Tensor, targets: Tensor) -> Tensor:
        if hidden.is_cuda:  # where our loss would use a narrower type than stock's
            return super().mean_loss(hidden, targets)
        return summed_loss(hidden, self.output.weight, self.output.bias, targets) / len(targets)


@cpu_in_float32()
def run(bench: Bench) -> str:
    goal = stock_perplexity(bench, LEARNING_RATE)
    stock = baselines.Stock(len(bench.vocabulary), CLUSTERS, SIZE).to(bench.device)
    stock_turn = turn(bench, baselines.steps(stock, bench.training), 4)
    stock_rates, ours = [], []
    for seed in SEEDS:
        stock_rates.append(bench.rates({"stock": stock_turn}, rounds=3)["stock"])
        ours.append(our_run(bench, replace(BEST, seed=seed), goal))
    theirs, (seconds, perplexity) = EPOCHS * bench.training.words / statistics.median(stock_rates), sorted(ours)[1]
    rows = [
        [f"Stock, learning rate {LEARNING_RATE}", f"{goal:.1f}", f"{theirs:,.0f}", ""],
        ["Our best recipe", f"{perplexity:.1f}", f"{seconds:,.0f}", against(theirs / seconds, 8, form="{:.1f}×")],
    ]
    return table(["", "Validation perplexity", "Seconds", "Sooner"], rows)


def our_run(bench: Bench, recipe: Recipe, goal: float) -> tuple[float, float]:
    """Seconds, set-up and validation included, to the first epoch that reaches `goal`; and its perplexity."""
    started = bench.now()
    model = new_model(recipe, bench.vocabulary, CLUSTERS, bench.training, str(bench.device))
    for epoch in train(model, bench.training, bench.validation, recipe):
        if (perplexity := math.exp(epoch["validation_loss"])) <= goal:
            return bench.now() - started, perplexity
    return math.inf, perplexity


def stock_perplexity(bench: Bench, learning_rate: float) -> float:
    """It depends on the reviews and the code but not on the machine, so it is kept for the next time."""
    code = inspect.getsource(baselines.Stock) + inspect.getsource(baselines.steps)
    recipe = json.dumps([SIZE, EPOCHS, learning_rate, code])
    tokens = torch.cat([bench.training.tokens, bench.validation.tokens]).cpu().numpy().tobytes()
    kept = bench.scratch / f"stock-{hashlib.sha256(recipe.encode() + tokens).hexdigest()[:12]}.json"
    if not kept.exists():
        print(f"Training stock at a learning rate of {learning_rate}. This takes minutes, once.", flush=True)
        torch.manual_seed(0)
        model = StockTwin(len(bench.vocabulary), CLUSTERS, SIZE).to(bench.device)
        steps = baselines.steps(model, bench.training, learning_rate)
        sum(itertools.islice(steps, EPOCHS * TRAINING // baselines.BATCH))
        kept.write_text(json.dumps(baselines.perplexity(model, bench.validation)))
    return json.loads(kept.read_text())
