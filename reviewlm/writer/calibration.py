"""The decoder settings of a model, fitted on trial reviews once it is trained."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from reviewlm.data.attributes import ANY
from reviewlm.decoding import guidance as steps
from reviewlm.kept import Arrays
from reviewlm.lstm.protocol import Tokenizer
from reviewlm.lstm.vocabulary import EOR, UNK
from reviewlm.measures import novelty
from reviewlm.progress import progress
from reviewlm.settings import Sampling
from reviewlm.writer.generator import Generator, kinds_of

TEMPERATURE, PLAUSIBLE, EARLY_END, REPEAT = 0.78, 0.002, 2.0, 0.8  # chosen on the validation splits of two corpora
ROUNDS, PER_CLUSTER = 4, 30
WEAKEST, FIRST, STRONGEST = 1.8, 2.0, 3.0
MISSES = 0.04  # the share of a cluster's reviews that may land elsewhere before its strength rises
GENTLE, VARIED = 1.5, 0.85  # the strength for a cluster with no more than this share of distinct reviews
STEP, PRIOR = 0.6, 10  # of the logit bias: how far a round moves it, and the count below which evidence is weak
TOKEN_ROUNDS, TRIALS, TABLE_TRIALS, TOKEN_PRIOR = 2, 120, 100, 1.2  # for `fluent`, which writes slowly


def calibrated(
    generator: Generator, validation: pd.DataFrame, assign: Callable[[Iterable[str]], np.ndarray], seed: int
) -> Generator:
    """Each round writes some reviews, and corrects two things.

    A cluster that is often missed gets stronger guidance, unless its reviews repeat each other: more would narrow them
    to a few odd words. And a word that is used more than in the validation reviews, as guidance does to keywords and
    a low temperature to common words, gets a negative logit bias, and a neglected one a positive.
    """
    k, vocabulary = len(generator.cluster_names), generator.tokenizer
    validation = validation.drop_duplicates(["text", "cluster"])
    sizes = np.bincount(validation["cluster"], minlength=k)
    real = _word_counts(validation["text"], np.ones(len(validation)), vocabulary)
    sampling = Sampling(top_k=0, top_p=1, temperature=TEMPERATURE, generated_words=generator.sampling.generated_words)
    strengths, logit_bias = torch.full((k,), FIRST if k > 1 else 1.0), torch.zeros(len(vocabulary))
    narrow = torch.zeros(k, dtype=torch.bool)

    def current() -> Generator:
        guidance = (
            partial(steps.plausible, share=PLAUSIBLE),
            partial(steps.contrast, strengths=strengths, hastens_end=False),
            partial(steps.logit_bias, bias=logit_bias),
            partial(steps.delay_end, price=EARLY_END),
            partial(steps.price_repeats, price=REPEAT, stutter=10 * REPEAT),
        )
        return replace(generator, sampling=sampling, guidance=guidance)

    for turn in range(ROUNDS + 1):
        written = current().generate("all", PER_CLUSTER, seed=_trial_seed(seed, turn))
        ours = _word_counts(written["text"], sizes[written["cluster"]], vocabulary)
        words = written["text"].str.count(" ").add(2).sum()
        expected, found = (words * counts / counts.sum() + PRIOR for counts in (real, ours))
        logit_bias = logit_bias + STEP * (expected / found).log()
        if turn < ROUNDS and k > 1:  # the last round only fits the bias to the final strengths
            missed = (assign(written["text"]) != written["cluster"]).groupby(written["cluster"]).mean()
            growth = (4 * (torch.tensor(missed.tolist()) - MISSES)).exp().clamp(max=1.6)
            strengths = (1 + (strengths - 1) * growth).clamp(WEAKEST, STRONGEST)
            narrow |= torch.tensor(written.groupby("cluster")["text"].nunique().tolist()) <= VARIED * PER_CLUSTER
            strengths[narrow] = GENTLE
    return current()


def with_logit_bias(generator: Generator, training: pd.DataFrame, seed: int) -> Generator:
    """For `fluent`: so that trial reviews use each token about as often as the training reviews do.

    A trial counts every token by its chance at each step, and not only the one that is drawn, so few are enough.
    """
    tokens, (steer, *rest) = generator.tokenizer, generator.guidance
    real, logit_bias = _real_counts(training["text"], tokens), torch.zeros(len(tokens))
    sides = torch.zeros(len(generator.cluster_names), dtype=torch.long)
    for turn in progress(range(TOKEN_ROUNDS), "fitting the logit bias"):
        unused = _trial_seed(seed, turn)
        asked = training["cluster"].sample(TRIALS, replace=True, random_state=unused).tolist()
        logit_bias = logit_bias + _shortfall(generator, asked, real[None], sides, unused)[0]
        generator = replace(generator, guidance=(steer, partial(steps.logit_bias, bias=logit_bias), *rest))
    return generator


def with_bias_by_kind(writer: Generator, low: Collection[int], seed: int, kept: Callable[..., Arrays]) -> Generator:
    """The same for a table's writer, whose first attribute has these `low` codes. Complaints get their own bias."""
    assert writer.examples
    table, tokens, rng = writer.examples.table, writer.tokenizer, np.random.default_rng(_trial_seed(seed))
    conditions, codes = writer.examples.conditions, len(writer.attributes[0].values) if writer.attributes else 0
    biases, is_low = torch.zeros(codes + 1, len(tokens)), np.isin(kinds_of(conditions), list(low))
    kinds = torch.full((len(writer.cluster_names),), ANY)
    steer, start, *rest = writer.guidance
    writer = replace(writer, guidance=(steer, start, partial(steps.bias_by_kind, biases=biases, kinds=kinds), *rest))

    def fit() -> Arrays:
        sides = [is_low == side for side in np.unique(is_low)]
        real = torch.stack([_real_counts(table["written"][members], tokens) for members in sides])
        side_of = np.isin([*range(codes), ANY], list(low)) * (len(sides) - 1)  # each bias
        for _ in progress(range(TOKEN_ROUNDS), "fitting the logit bias"):
            asked = np.concatenate([rng.choice(conditions[members], TABLE_TRIALS) for members in sides])
            asked = asked[np.lexsort(np.roll(asked, -1, 1).T[::-1])]  # so that a batch holds few prompts
            trial, of_rows = writer.under(asked, rng), torch.from_numpy(side_of[kinds_of(asked)])
            biases[:] += _shortfall(trial, "all", real, of_rows, int(rng.integers(2**31)))[side_of]
        return {"biases": biases.numpy()}

    biases[:] = torch.tensor(kept(fit)["biases"])
    return writer


def _shortfall(generator: Generator, clusters: Any, real: Tensor, sides: Tensor, seed: int) -> Tensor:
    """The logarithm of each token's `real` rate (S, V) over that in a trial review for each of the `clusters`."""
    counts, temperature = list[Tensor](), generator.sampling.temperature
    tally = partial(steps.tally, temperature=temperature, counts=counts, size=real.shape[1], sides=sides)
    replace(generator, guidance=(*generator.guidance, tally)).generate(clusters, 1, seed=seed, drafts=1)
    ours = torch.stack(counts).sum(0, dtype=torch.float64).float()  # so the order of two threads makes no difference
    expected = real * (ours.sum(1) / real.sum(1))[:, None]
    return ((expected + TOKEN_PRIOR) / (ours + TOKEN_PRIOR)).log()


def _real_counts(texts: pd.Series, tokens: Tokenizer) -> Tensor:
    texts = texts.drop_duplicates().head(50_000)
    return _word_counts(texts, np.ones(len(texts)), tokens)


def without(generator: Generator, rare: frozenset[str]) -> Generator:
    """Bar the words that only one training review holds, unless that would leave none."""
    ids = range(UNK + 1, len(generator.tokenizer))
    barred = tuple(i for i in ids if generator.tokenizer.token(i) in rare)
    return replace(generator, barred=barred * (len(barred) < len(ids)))


def discreet(generator: Generator, validation: pd.DataFrame, rare: frozenset[str], seed: int) -> Generator:
    """The chapter's models write as the chapter says, unless in a cluster they use rare words more than people."""
    barred = without(generator, rare)
    if not barred.barred:
        return generator
    written = generator.generate("all", 10 * PER_CLUSTER, seed=_trial_seed(seed))
    worst = written.groupby("cluster")["text"].agg(novelty.holding, rare).max()
    return barred if worst > novelty.holding(validation["text"], rare) else generator


def _trial_seed(seed: int, turn: int = 0) -> int:
    """One with which no measured review is drawn."""
    return (seed + 1_000_000 + turn) % 2**31


def _word_counts(texts: Iterable[str], weights: np.ndarray, vocabulary: Tokenizer) -> Tensor:
    counts = np.zeros(len(vocabulary), np.float32)
    for text, weight in zip(texts, weights, strict=True):
        np.add.at(counts, [*vocabulary.encode(text), EOR], weight)
    counts[UNK] = 0
    return torch.from_numpy(counts)
