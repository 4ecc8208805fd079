"""The decoding step that every decoder shares.

A decoder is given *forced tokens*: for each review a start token, then for each position either the word that must
stand there or `FREE`, and an `<EOR>` where the review has to end, if it has not by then. The start token is the
condition plus the model's `outputs`, and the model is handed the condition alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from reviewlm.lstm.protocol import LanguageModel
from reviewlm.text.vocabulary import EOR, PAD

FREE = PAD
GRACE = 40  # positions before the forced end, in which, under `Prose`, the last sentence is brought to a close
RUN_ON = 30  # tokens, after which a sentence is brought to a close anywhere
STOP, URGENCY = 2.0, 0.1  # a stop is then taken if it is within so many nats of the likeliest token, and more each step
FALSE_STOP = -4.0  # a stop after which the end has a lower log-probability, as in "$19.", ends nothing
COPIED = 6  # tokens in a row that, under `Prose`, a review may share neither with its prompt nor with itself


def forced_tokens(prompts: Sequence[Sequence[int]], max_words: int) -> Tensor:
    """Rows (B, T) that go on for up to `max_words` after each prompt: a start token, and perhaps some words."""
    rows = [torch.tensor([*prompt, *[FREE] * max_words, EOR]) for prompt in prompts]
    return pad_sequence(rows, batch_first=True, padding_value=FREE)


@dataclass(frozen=True)
class Prose:
    """Whole sentences in the model's own words: a review opens with a word, ends after a stop, and copies nothing."""

    opens: Tensor  # (V,), whether a token may come first
    closes: Tensor  # (V,), whether it closes a sentence
    prompts: Tensor  # (k, L), what the model has read before a review of each condition
    count: Callable[[list[int]], int]  # the sentences of a review that ends in a stop, or 0 if that stop ends none
    sentences: int = 0  # at most; 0 for any number

    def restrict(self, log_p: Tensor, words: Tensor, conditions: Tensor, left: Tensor) -> None:
        """Bar tokens in `log_p` (B, V), after `words` (B, T) and with `left` (B,) free positions to go."""
        done, at_stop = torch.zeros_like(left), self.closes[words[:, -1:]].any(1)
        done[at_stop] = left.new_tensor(list(map(self.count, words[at_stop].tolist())))
        closed = done > 0
        if words.shape[1] == 0:
            log_p.masked_fill_(~self.opens, -torch.inf)
        if words.shape[1] >= COPIED - 1:
            log_p.scatter_(1, _would_repeat(torch.cat([self.prompts[conditions], words], 1), COPIED), -torch.inf)
        end = log_p[:, EOR].masked_fill(~closed, -torch.inf)
        log_p[:, EOR] = -torch.inf
        overdue = torch.maximum(GRACE - left, self._sentence_length(words) - RUN_ON)
        if len(rows := ((overdue >= 0) & (~at_stop | (left == 1))).nonzero()[:, 0]):
            stops = log_p[rows].masked_fill_(~self.closes, -torch.inf)
            fits = stops.amax(1) > log_p[rows].amax(1) - STOP - URGENCY * overdue[rows]
            log_p[rows] = stops.where((fits | (left[rows] == 1))[:, None], log_p[rows])
        enough = done >= (self.sentences or torch.inf)
        log_p[closed & ((left == 1) | ((left <= GRACE) | enough) & (end > FALSE_STOP))] = -torch.inf
        log_p[:, EOR] = end

    def _sentence_length(self, words: Tensor) -> Tensor:
        """The tokens since each review's last stop."""
        return (self.closes[words].flip(1).cumsum(1) == 0).sum(1)


@dataclass(frozen=True)
class Rules:
    """What a decoder may not choose. Forced words are exempt."""

    banned: tuple[int, ...] = ()  # besides `<PAD>`
    no_repeat: int = 0  # no run of this many words may stand twice; 0 allows all
    allow_blank: bool = False
    prose: Prose | None = None


class Hypotheses:
    """Reviews in the writing, all at the same position. A decoder calls `next_words`, chooses, and calls `append`."""

    def __init__(self, model: LanguageModel, forced: Tensor, rules: Rules) -> None:
        self._rules, self._forced = rules, forced.to(model.device)
        self._any_forced: list[bool] = (forced != FREE).any(0).tolist()  # by position
        self._conditions, self._ends = self._forced[:, 0] - model.outputs, (self._forced == EOR).int().argmax(1)
        self._state = model.start(self._conditions)
        self._banned = torch.tensor([PAD, *rules.banned], device=model.device)
        self.origin = torch.arange(len(forced), device=model.device)  # the row of `forced` that each follows
        self.ids = self._forced[:, :1]  # (B, position)
        self.total = torch.zeros(len(forced), dtype=torch.float64, device=model.device)  # of what `append` was given

    def __len__(self) -> int:
        return len(self.origin)

    @property
    def log_likelihood(self) -> Tensor:
        """The model's own, of each hypothesis (B,)."""
        return self.total

    def next_words(self) -> Tensor:
        """The model's log-probability (B, V) of each word to come next, or minus infinity if it may not."""
        position = self.ids.shape[1]
        log_p = self._state.step(self._last)
        if self._any_forced[position]:
            given = self._forced[self.origin, position, None]  # (B, 1)
            given_log_p = log_p.gather(1, given).masked_fill_(given == FREE, -torch.inf)

        log_p.index_fill_(1, self._banned, -torch.inf)
        if position == 1 and not self._rules.allow_blank:
            log_p[:, EOR] = -torch.inf
        if 0 < self._rules.no_repeat < position:
            log_p.scatter_(1, _would_repeat(self.ids[:, 1:], self._rules.no_repeat), -torch.inf)
        if prose := self._rules.prose:
            prose.restrict(log_p, self.ids[:, 1:], self._conditions[self.origin], self._ends[self.origin] - position)
        if self._any_forced[position]:
            log_p.masked_fill_(given != FREE, -torch.inf).scatter_(1, given, given_log_p)
        return log_p

    def append(self, words: Tensor, log_p: Tensor) -> None:
        """Add a word (B,) to each hypothesis."""
        self.ids, self.total = torch.cat([self.ids, words[:, None]], 1), self.total + log_p

    def keep(self, rows: Tensor) -> None:
        """Go on with these hypotheses only. One that is named twice is copied."""
        self.origin, self.ids, self.total = self.origin[rows], self.ids[rows], self.total[rows]
        self._state.reorder(rows)

    @property
    def _last(self) -> Tensor | None:
        return self.ids[:, -1] if self.ids.shape[1] > 1 else None


def _would_repeat(words: Tensor, n: int) -> Tensor:
    """For each row of words, those that would complete one of its n-grams again, among `<PAD>`s."""
    grams, latest = words.unfold(1, n, 1), words[:, None, words.shape[1] - n + 1 :]  # (B, G, n) and (B, 1, n - 1)
    return grams[:, :, -1].where((grams[:, :, :-1] == latest).all(2), PAD)
