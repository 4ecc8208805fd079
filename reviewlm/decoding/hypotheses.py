"""The decoding step that every decoder shares.

A decoder is given *forced tokens*: for each review a start token, then for each position either the word that must
stand there or `FREE`, and an `<EOR>` where the review has to end, if it has not by then. The start token is the
condition plus the model's `outputs`, and the model is handed the condition alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from reviewlm.decoding.choice import likeliest
from reviewlm.decoding.processors import Processors, Step, apply, bar, no_blank
from reviewlm.lstm.protocol import LanguageModel
from reviewlm.lstm.vocabulary import EOR, PAD, SPECIAL_TOKENS

FREE = PAD


def forced_tokens(prompts: Sequence[Sequence[int]], max_words: int) -> Tensor:
    """Rows (B, T) that go on for up to `max_words` after each prompt: a start token, and perhaps some words."""
    rows = [torch.tensor([*prompt, *[FREE] * max_words, EOR]) for prompt in prompts]
    return pad_sequence(rows, batch_first=True, padding_value=FREE)


@dataclass(frozen=True)
class Policy:
    """A model, and what becomes of its prediction before a decoder chooses from it."""

    model: LanguageModel
    banned: Sequence[int] = ()  # besides `<PAD>`
    rules: Processors = (no_blank,)  # these bar more words. A forced word is exempt.
    guidance: Processors = ()  # these reshape what is left, which is then made to sum to 1
    shortlist: int = 0  # if the guidance could leave only so many of the likeliest words, sampling looks at no others
    control: float | None = None  # with it, sampling takes each review's `merit` under this weight


@dataclass(frozen=True)
class Hypothesis:
    """A finished review."""

    ids: list[int]  # from the start token to `<EOR>`, and perhaps padding
    log_likelihood: float  # the model's own
    score: float | None = None  # by which a search has ranked it
    merit: float = 0  # by which it is ranked among drafts


class Hypotheses:
    """Reviews in the writing, all at the same position. A decoder calls `next_words`, chooses, and calls `append`."""

    def __init__(self, policy: Policy, forced: Tensor) -> None:
        model, self._guidance, self._forced = policy.model, policy.guidance, forced.to(policy.model.device)
        self._rules: Processors = [partial(bar, ids=[PAD, *policy.banned]), *policy.rules, *model.rules]
        self._any_forced: list[bool] = (forced != FREE).any(0).tolist()  # by position
        self._conditions, self._ends = self._forced[:, 0] - model.outputs, (self._forced == EOR).int().argmax(1)
        self._state = model.start(self._conditions)
        self.origin = torch.arange(len(forced), device=model.device)  # the row of `forced` that each follows
        self.ids = self._forced[:, :1]  # (B, position)
        self.total = torch.zeros(len(forced), dtype=torch.float64, device=model.device)  # of what `append` was given
        self.log_likelihood = self.total  # the model's own, whatever the guidance

    def __len__(self) -> int:
        return len(self.origin)

    def next_words(self) -> Tensor:
        """The log-probability (B, V) of each word to come next, or minus infinity if it may not."""
        return self.candidates(0)[0]

    def candidates(self, most: int) -> tuple[Tensor, Tensor | None]:
        """The same for a shortlist (B, K) of the special tokens and the `most` likeliest words, and that shortlist.

        There is none where an unlikely word may be needed: at the start, and at or just before a forced one.
        """
        position, last = self.ids.shape[1], self.ids[:, -1] if self.ids.shape[1] > 1 else None
        self._predicted, self._rows = self._state.step(last), torch.arange(len(self), device=self.ids.device)
        log_p, shortlist, special = self._predicted, None, len(SPECIAL_TOKENS)
        if 0 < most < log_p.shape[1] - special and position > 1 and not any(self._any_forced[position : position + 2]):
            words = likeliest(log_p[:, special:], most)[1].sort().values + special
            shortlist = torch.cat([torch.arange(special, device=words.device).expand(len(self), -1), words], 1)
            log_p = log_p.gather(1, shortlist)
        left = self._ends[self.origin] - position
        step = Step(self.ids[:, 1:], self._conditions[self.origin], left, shortlist=shortlist)
        log_p = apply(self._rules, step, log_p)
        if self._any_forced[position]:
            given = self._forced[self.origin, position, None]  # (B, 1)
            of_given = self._predicted.gather(1, given).masked_fill_(given == FREE, -torch.inf)
            log_p = log_p.masked_fill(given != FREE, -torch.inf).scatter_(1, given, of_given)
        if self._guidance:
            step = replace(step, own=log_p, null=self._state.null_step(last, shortlist))
            log_p = apply(self._guidance, step, log_p).log_softmax(1)
        return log_p, shortlist

    def merit(self, control: float) -> Tensor:
        """After `next_words`: that of each hypothesis (B,), if it ends now."""
        return self._state.merit(control)

    def append(self, words: Tensor, log_p: Tensor) -> None:
        """Add a word (B,) to each hypothesis."""
        self.ids, self.total = torch.cat([self.ids, words[:, None]], 1), self.total + log_p
        self.log_likelihood = self.log_likelihood + self._predicted[self._rows, words].masked_fill(words == PAD, 0)

    def keep(self, rows: Tensor) -> None:
        """Go on with these hypotheses only. One that is named twice is copied."""
        self.origin, self.ids, self._rows = self.origin[rows], self.ids[rows], self._rows[rows]
        self.total, self.log_likelihood = self.total[rows], self.log_likelihood[rows]
        self._state.reorder(rows)
