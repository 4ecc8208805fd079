"""Rewards. Each takes a list of attempts, and gives a number for each."""

from collections.abc import Callable, Sequence

import numpy as np
from sacrebleu import BLEU

from reviewlm.training.objectives.rollouts import Attempt, Reward

_BLEU = BLEU(tokenize="none", effective_order=True)


def bleu(attempts: Sequence[Attempt]) -> list[float]:
    """Sentence BLEU against the real continuation, from 0 to 100."""
    return [_BLEU.sentence_score(attempt.written, [attempt.real]).score for attempt in attempts]


def landing(assign: Callable[[list[str]], np.ndarray]) -> Reward:
    """The reward of 1 for a review that `assign` puts in the requested cluster, and 0 for any other."""

    def reward(attempts: Sequence[Attempt]) -> list[float]:
        texts = [" ".join(f"{one.prefix} {one.written}".replace("<UNK>", "").split()) for one in attempts]
        verdicts = zip(attempts, texts, assign(texts), strict=True)
        return [float(bool(text) and cluster == attempt.cluster) for attempt, text, cluster in verdicts]

    return reward
