"""The real reviews that a backbone reads before it writes one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from reviewlm.data.attributes import Attribute
from reviewlm.fluent import critic
from reviewlm.fluent.backbone import Backbone
from reviewlm.fluent.cues import Cues
from reviewlm.networks.tokenizer import Tokenizer
from reviewlm.text.cleaning import clean
from reviewlm.text.original import as_written, closed

# These were chosen by reading blind, beside validation reviews of two corpora.
PROMPT, LABEL = 170, "Review:"  # the tokens of a prompt, and what stands before each review in it
CUES, PER_PROMPT = "Topics:", 32  # what stands before a review's cues; and the reviews that a random prompt serves
SHORTEST, LONGEST = 8, 50  # words of a review in a prompt
CLEAR, UNCLEAR = 4.0, 0.3  # the merit of the clearest review of a value; and the share of them that hardly show it
FEWEST, MOST, ALL = 10, 40, 800  # reviews that the critic reads: of one condition, and of all
UNREAD = -1.0  # the log-odds that the others count as having
CHANCE = 3.0  # in a random prompt, the spread of the noise on a review's merit


@dataclass(frozen=True)
class Examples:
    """Distinct training reviews, each with its `cluster` and `merit`.

    For attribute i it has a `code i`, and a `clarity i`: its rank, up to 1, by how plainly it shows that value.
    """

    table: pd.DataFrame
    attributes: tuple[Attribute, ...] = ()
    _cues: dict[Tokenizer, Cues] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, reviews: pd.DataFrame, rare: Collection[str], sentences: int, attributes: Sequence[Attribute] = ()
    ) -> "Examples":
        """From reviews that also have a cleaned `text`, and that as `written`. A prompt shows so many `sentences`."""
        shown = [clean(text, sentences=sentences, max_words=LONGEST) for text in reviews["text"]]
        words = ((*one.split(), *text.split()[:LONGEST]) for one, text in zip(shown, reviews["text"], strict=True))
        lengths = reviews["text"].str.count(" ") + 1
        low, high = (lengths.groupby(reviews["cluster"]).transform("quantile", q) for q in (0.3, 0.9))
        short = lengths < np.minimum(low.clip(lower=SHORTEST), high)
        table = reviews.assign(shown=shown, rare=[any(word in rare for word in some) for some in words], short=short)
        return cls(table[table["shown"] != ""].reset_index(drop=True), tuple(attributes))

    @property
    def conditions(self) -> np.ndarray:
        return self.table[["cluster", *(f"code {i}" for i in range(len(self.attributes)))]].to_numpy()

    def criticised(self, backbone: Backbone, conditions: np.ndarray) -> "Examples":
        """With the critic's word on the best of each condition. After bare plots, a backbone only tells tales."""
        if backbone.critic is None:
            return self
        each = max(FEWEST, min(MOST, ALL // len(conditions)))
        rows = pd.unique(np.concatenate([self._ranked(condition, None)[:each] for condition in conditions]))
        prompt = self.prompts(backbone.tokenizer, conditions[:1], backbone.context)[0].tolist()
        texts = [backbone.tokenizer.encode(" " + self._shown(row)) for row in rows]
        sense = critic.sense(backbone.critic, *critic.read(backbone.network, prompt, texts)).cpu().numpy()
        merit = self.table["merit"].to_numpy() + UNREAD
        merit[rows] += sense - UNREAD
        return replace(self, table=self.table.assign(merit=merit))

    def prompted(self, model: Any, conditions: np.ndarray, rng: np.random.Generator | None) -> Any:
        """A `Fluent` of the same weights, with these conditions and a prompt for each.

        With `rng`, chance has a say in the prompts, and each condition is that of one review, which gets its own cues.
        """
        library, context = model.tokens.library, model.backbone.context
        if rng is None:
            return model.under(
                torch.from_numpy(conditions), torch.from_numpy(self.prompts(library, conditions, context))
            )
        if library not in self._cues:
            self._cues[library] = Cues(self.table["text"], self.conditions, library)
        kinds = pd.DataFrame(conditions).groupby(list(range(1, conditions.shape[1])) or np.zeros(len(conditions)))
        which, _ = pd.factorize(kinds.ngroup() * len(conditions) + kinds.cumcount() // PER_PROMPT)
        middles = pd.Series(range(len(which))).groupby(which).quantile(0.5, "lower").astype(int)
        shared, label = self.prompts(library, conditions[middles], context, rng), library.encode("\n" + LABEL)
        own = np.array([self._cues[library].drawn(condition, rng) + label for condition in conditions])
        return model.under(torch.from_numpy(conditions), torch.from_numpy(np.c_[shared[which], own]), own.shape[1])

    def prompts(
        self, library: Tokenizer, conditions: np.ndarray, context: float, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """For each condition (C, 1 + A), its best reviews, the best last, and the label of one more: ids (C, L).

        With `rng`, cues stand before each review. All are cut at the front to one length, so a batch needs no padding.
        """
        label, rows = library.encode("\n\n" + (CUES if rng else LABEL)), []
        for condition in conditions:
            ids = label
            for row in self._ranked(condition, rng):
                cues = self._cues[library].of(row, rng) + library.encode("\n" + LABEL) if rng else []
                if len(ids := label + cues + library.encode(" " + self._shown(row)) + ids) >= PROMPT:
                    break
            rows.append(ids)
        length = int(min(PROMPT, context // 2, *map(len, rows)))
        return np.array([[*library.start, *ids[-length:]] for ids in rows])

    def _shown(self, row: int) -> str:
        text, written, shown = (self.table[column][row] for column in ("text", "written", "shown"))
        return written if written == text == shown else closed(as_written(written, shown, {}))

    def _ranked(self, condition: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """Where a cluster has too few, the least typical of the others fill in. A rare word is the last resort."""
        table, asked = self.table, [(i, code) for i, code in enumerate(condition[1:]) if code >= 0]
        own = table["cluster"].to_numpy() == condition[0]
        clarity = sum(table[f"clarity {i}"].to_numpy() for i, _ in asked)
        merit = np.where(own, table["merit"], -table["merit"]) + CLEAR * clarity
        if rng:  # the clearest all say "terrible"
            merit = merit + rng.normal(0, CHANCE, len(table))
        unlike = [table[f"code {i}"] != code for i, code in asked]
        unclear = [table[f"clarity {i}"] < UNCLEAR for i, _ in asked]
        return np.lexsort([-merit, table["short"] & own, ~own, *unclear[::-1], *unlike[::-1], table["rare"]])
