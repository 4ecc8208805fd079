"""Words per second in sampling 2,000 reviews. All contenders have the same trained weights."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from benchmarks import baselines
from benchmarks.harness import CLUSTERS, Bench, against
from benchmarks.markdown import table
from benchmarks.race import BEST
from reviewlm.decoding.hypotheses import Policy, forced_tokens
from reviewlm.decoding.sampling import Sample, sample
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.vocabulary import EOR, PAD
from reviewlm.training.loop import train
from reviewlm.training.setup import new_model

REVIEWS, MAX_WORDS, ROUNDS = 2_000, 50, 3
ALONE = 100  # reviews that stand for the 2,000 when they are written one at a time


def run(bench: Bench) -> str:
    recipe = replace(BEST, hidden_size=100, peepholes=False, learned_state=False, epochs=1)
    model = new_model(recipe, bench.vocabulary, CLUSTERS, bench.training, str(bench.device))
    list(train(model, bench.training, bench.validation, recipe))
    on_cpu, rows = bench.device.type == "cpu", []
    for label, top_k in [("All words", 0), ("Top 5", 5)]:
        rates = bench.rates(contenders(model, len(bench.vocabulary), top_k), ROUNDS)
        rows.append(
            [
                label,
                *(f"{rate:,.0f}" for rate in rates.values()),
                against(rates["ours"] / rates["alone"], 20 if on_cpu else None, form="{:.1f}×"),
                against(rates["ours"] / rates["batched"], 2 if on_cpu and not top_k else None, form="{:.1f}×"),
            ]
        )
        if on_cpu and top_k:
            gain = against(rates["ours"] / rates["batched"], 3, form="{:.1f}×")
            bench.headlines["Top-5 sampling, over a plain batched loop"] = gain
    return table(["Words per second", "One at a time", "Batched", "Ours", "Over one at a time", "Over batched"], rows)


def contenders(model: LSTM, start: int, top_k: int) -> dict[str, Callable[[], float]]:
    stock, starts = baselines.with_weights_of(model), torch.full((REVIEWS,), start, device=model.device)
    forced, rng = forced_tokens([[start]], MAX_WORDS).expand(REVIEWS, -1), torch.Generator().manual_seed(0)

    def plainly(batches: tuple[Tensor, ...]) -> int:
        return sum(_words(baselines.sample(stock, batch, MAX_WORDS, top_k)) for batch in batches)

    return {
        "alone": lambda: plainly(starts[:ALONE].split(1)),
        # On a CPU, batches of 250 suit the plain loop better than all reviews at once.
        "batched": lambda: plainly(starts.split(REVIEWS if starts.is_cuda else 250)),
        "ours": lambda: _words(sample(Policy(model), forced, Sample(top_k).choose, rng)[0][:, 1:]),
    }


def _words(ids: Tensor) -> int:
    return int(((ids != PAD) & (ids != EOR)).sum())
