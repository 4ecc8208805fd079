"""The logits processors for whole sentences in the model's own words."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from reviewlm.decoding.processors import Processors, Step, would_repeat
from reviewlm.fluent.subwords import Subwords
from reviewlm.lstm.vocabulary import EOR

GRACE = 40  # positions before the forced end, in which the last sentence is brought to a close
RUN_ON = 42  # tokens, after which a sentence is brought to a close anywhere
STOP, URGENCY = 2.0, 0.1  # a stop is then taken if it is within so many nats of the likeliest token, and more each step
FALSE_STOP = -4.0  # a stop after which the end has a lower log-probability, as in "$19.", ends nothing
COPIED = 6  # tokens in a row that a review may share neither with its prompt nor with itself


def rules(tokens: Subwords, prompts: Tensor) -> Processors:
    """For a model that has read one of the `prompts` (k, L), in the backbone's ids, before each review."""
    opens, closes, ours = (torch.from_numpy(t).to(prompts.device) for t in (tokens.opens, tokens.closes, tokens.ours))
    return [
        partial(opening, opens=opens),
        partial(no_copying, prompts=ours[prompts], rare=prompts.new_tensor(tokens.rare_among(prompts.cpu().numpy()))),
        partial(whole_sentences, closes=closes, count=tokens.sentences, most=tokens.cleaning["sentences"]),
    ]


def opening(step: Step, scores: Tensor, opens: Tensor) -> Tensor:
    """A review starts with a token that `opens` (V,) one."""
    return scores if step.words.shape[1] else scores.masked_fill(~step.of_columns(opens), -torch.inf)


def no_copying(step: Step, scores: Tensor, prompts: Tensor, rare: Tensor) -> Tensor:
    """A review takes no run of tokens from its prompt, and none of the `rare` ones."""
    barred = rare.expand(len(scores), -1)
    if step.words.shape[1] >= COPIED - 1:
        barred = torch.cat([barred, would_repeat(torch.cat([prompts[step.conditions], step.words], 1), COPIED)], 1)
    return step.without(barred, scores)


def whole_sentences(step: Step, scores: Tensor, closes: Tensor, count: Callable[[list[int]], int], most: int) -> Tensor:
    """A review ends only after a token that `closes` (V,) a sentence, and after the `most` of them unless that is 0.

    `count` gives the sentences of a review that ends in a stop, or 0 if that stop ends none.
    """
    words, left, scores = step.words, step.left, scores.clone()
    done, at_stop = torch.zeros_like(left), closes[words[:, -1:]].any(1)
    done[at_stop] = left.new_tensor(list(map(count, words[at_stop].tolist())))
    closed = done > 0
    end = scores[:, EOR].masked_fill(~closed, -torch.inf)
    scores[:, EOR] = -torch.inf

    since_stop = (closes[words].flip(1).cumsum(1) == 0).sum(1)
    overdue = torch.maximum(GRACE - left, since_stop - RUN_ON)
    if len(rows := ((overdue >= 0) & (~at_stop | (left == 1))).nonzero()[:, 0]):
        stops = scores[rows].masked_fill_(~step.of_columns(closes).expand_as(scores)[rows], -torch.inf)
        fits = stops.amax(1) > scores[rows].amax(1) - STOP - URGENCY * overdue[rows]
        scores[rows] = stops.where((fits | (left[rows] == 1))[:, None], scores[rows])

    enough = (left <= GRACE) | (done >= (most or torch.inf))
    scores[closed & ((left == 1) | enough & (end > FALSE_STOP))] = -torch.inf
    scores[:, EOR] = end
    return scores
