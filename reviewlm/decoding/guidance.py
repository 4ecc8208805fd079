"""The logits processors that favour a condition, and those that make up for what that does to the text.

A model's guidance is a tuple of these, with their options bound. It is saved by their names in `PROCESSORS`.
"""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from reviewlm.decoding.processors import Step
from reviewlm.lstm.vocabulary import EOR

COMMON = 100  # ids, and so the most frequent words, that may be repeated at no cost
EARLY = 10  # words; a review with fewer is often one that somebody has written before

Guidance = tuple[partial[Tensor], ...]


def contrast(step: Step, scores: Tensor, strengths: Tensor, hastens_end: bool = True) -> Tensor:
    """Classifier-free guidance (Ho and Salimans, 2022; for text, Sanchez et al., 2023), with a strength g by condition.

    A word scores log p(w | condition) + (g - 1) (log p(w | condition) - log p(w | null)).
    """
    assert step.null is not None
    gain = (scores - step.null).nan_to_num_(neginf=0)  # a word that is barred stays so
    if not hastens_end:
        gain[:, EOR].clamp_(max=0)
    return gain.mul_(strengths.to(scores.device)[step.conditions, None] - 1).add_(scores)


def plausible(step: Step, scores: Tensor, share: float) -> Tensor:
    """A word must be more than this share as likely as the likeliest."""
    return scores.masked_fill(scores <= scores.amax(1, keepdim=True) + math.log(share), -torch.inf)


def steer(step: Step, scores: Tensor, strengths: Tensor, share: float) -> Tensor:
    """`contrast` among the `plausible` words, however likely the end is.

    Below a strength of 1, the weakened scores say what is plausible, so that 0 steers in no way.
    """
    steered = contrast(step, scores, strengths)
    judged = steered if (strengths < 1).any() else scores
    return steered.masked_fill_(judged <= judged[:, EOR + 1 :].amax(1, keepdim=True) + math.log(share), -torch.inf)


def free_start(step: Step, scores: Tensor, share: float) -> Tensor:
    """The first word is any `plausible` one of the unsteered model. With no bias, it would mostly be a keyword."""
    if step.words.shape[1]:
        return scores
    assert step.own is not None and step.null is not None
    return plausible(step, step.null.masked_fill(step.own.isinf(), -torch.inf), share)


def logit_bias(step: Step, scores: Tensor, bias: Tensor) -> Tensor:
    return scores + step.of_columns(bias.to(scores.device))


def bias_by_kind(step: Step, scores: Tensor, biases: Tensor, kinds: Tensor) -> Tensor:
    """One of several logit `biases` (K, V) for each condition. `kinds` says which."""
    biases, rows = biases.to(scores.device), kinds.to(scores.device)[step.conditions]
    return scores + (biases[rows] if step.shortlist is None else biases[rows[:, None], step.shortlist])


def price_repeats(step: Step, scores: Tensor, price: float, stutter: float = 0) -> Tensor:
    """A word that the review already holds costs the `price`, and the word just written costs `stutter`."""
    words, last = step.words, step.words[:, -1:]
    if step.shortlist is not None:
        return (
            scores
            - price * (step.holds(words, scores) & (step.shortlist >= COMMON))
            - stutter * step.holds(last, scores)
        )
    scores = scores.scatter(1, words, scores.gather(1, words) - price * (words >= COMMON))
    return scores.scatter_(1, last, scores.gather(1, last) - stutter)


def own_end(step: Step, scores: Tensor) -> Tensor:
    """The end keeps the model's own chance, which barring words would otherwise raise."""
    assert step.own is not None
    end, of_words = step.own[:, EOR], scores[:, EOR + 1 :].logsumexp(1)
    stuck = of_words.isinf()  # no word may come, so the end is certain
    scores = scores + ((-end.expm1()).log() - of_words).masked_fill(stuck, 0)[:, None]
    scores[:, EOR] = end.masked_fill(stuck, 0)
    return scores


def delay_end(step: Step, scores: Tensor, price: float) -> Tensor:
    """An early end costs the `price`."""
    return scores.select_scatter(scores[:, EOR] - price, 1, EOR) if step.words.shape[1] < EARLY else scores


def tally(step: Step, scores: Tensor, temperature: float, counts: list[Tensor], size: int, sides: Tensor) -> Tensor:
    """Changes nothing, but adds to `counts` how often each of `size` words is expected to be drawn at this step.

    It counts (S, size) apart for each of the `sides` (C,) that the conditions are on.
    """
    going = ~(step.words == EOR).any(1)
    chances, ids = (scores[going] / temperature).softmax(1), step.of_columns(torch.arange(size, device=scores.device))
    places = (ids + size * sides.to(ids.device)[step.conditions, None])[going].flatten()
    found = chances.new_zeros((int(sides.max()) + 1) * size).index_add_(0, places, chances.flatten())
    counts.append(found.view(-1, size).cpu())
    return scores


def takes_shortlist(guidance: Guidance) -> bool:
    """After `steer` at full strength, only a few of the likeliest words are left. Others' processors may expect all."""
    steers = any(one.func is steer and (one.keywords["strengths"] >= 1).all() for one in guidance)
    return steers and all(one.func.__module__ == __name__ for one in guidance)


PROCESSORS = {
    processor.__name__: processor
    for processor in (
        contrast,
        plausible,
        steer,
        free_start,
        logit_bias,
        bias_by_kind,
        price_repeats,
        own_end,
        delay_end,
    )
}


def option(guidance: Guidance, name: str) -> Any:
    """Its value in the first processor that has it, or None."""
    return next((one.keywords[name] for one in guidance if name in one.keywords), None)


def with_option(guidance: Guidance, name: str, value: Any) -> Guidance:
    return tuple(partial(one, **{name: value}) if name in one.keywords else one for one in guidance)
