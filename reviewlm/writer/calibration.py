"""The decoder settings of a model, fitted on trial reviews once it is trained."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from reviewlm.decoding import guidance as steps
from reviewlm.lstm.protocol import Tokenizer
from reviewlm.lstm.vocabulary import EOR, UNK
from reviewlm.measures import novelty
from reviewlm.progress import progress
from reviewlm.settings import Sampling
from reviewlm.writer.generator import Generator

TEMPERATURE, PLAUSIBLE, EARLY_END, REPEAT = 0.78, 0.002, 2.0, 0.8  # chosen on the validation splits of two corpora
ROUNDS, PER_CLUSTER = 4, 30
WEAKEST, FIRST, STRONGEST = 1.8, 2.0, 3.0
MISSES = 0.04  # the share of a cluster's reviews that may land elsewhere before its strength rises
GENTLE, VARIED = 1.5, 0.85  # the strength for a cluster with no more than this share of distinct reviews
STEP, PRIOR = 0.6, 10  # of the logit bias: how far a round moves it, and the count below which evidence is weak
TOKEN_ROUNDS, TRIALS, TOKEN_PRIOR = 2, 120, 1.2  # for `fluent`, which writes slowly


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
    texts = training["text"].drop_duplicates().head(50_000)
    real, logit_bias = _word_counts(texts, np.ones(len(texts)), tokens), torch.zeros(len(tokens))
    for turn in progress(range(TOKEN_ROUNDS), "fitting the logit bias"):
        unused, counts = _trial_seed(seed, turn), list[Tensor]()
        asked = training["cluster"].sample(TRIALS, replace=True, random_state=unused).tolist()
        tally = partial(steps.tally, temperature=generator.sampling.temperature, counts=counts, size=len(tokens))
        replace(generator, guidance=(*generator.guidance, tally)).generate(asked, 1, seed=unused)
        ours = torch.stack(counts).double().sum(0).float()  # so the order in which two threads add makes no difference
        logit_bias = logit_bias + ((real * ours.sum() / real.sum() + TOKEN_PRIOR) / (ours + TOKEN_PRIOR)).log()
        generator = replace(generator, guidance=(steer, partial(steps.logit_bias, bias=logit_bias), *rest))
    return generator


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
