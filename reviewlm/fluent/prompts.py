"""The real reviews that a backbone reads before it writes one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from reviewlm.data.attributes import Attribute
from reviewlm.networks.tokenizer import Tokenizer
from reviewlm.text.cleaning import clean
from reviewlm.text.original import as_written, closed

# These were chosen by reading blind, beside validation reviews of two corpora.
PROMPT, LABEL = 170, "Review:"  # the tokens of a prompt, and what stands before each review in it
SHORTEST, LONGEST = 8, 50  # words of a review in a prompt
CLEAR, UNCLEAR = 4.0, 0.3  # the merit of the clearest review of a value; and the share of them that hardly show it
CHANCE = 1.0  # in a random prompt, the spread of the noise on a review's merit, which has about as much


@dataclass(frozen=True)
class Examples:
    """Distinct training reviews, each with its `cluster` and `merit`.

    For attribute i it has a `code i`, and a `clarity i`: its rank, up to 1, by how plainly it shows that value.
    """

    table: pd.DataFrame
    attributes: tuple[Attribute, ...] = ()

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

    def prompted(self, model: Any, conditions: np.ndarray, rng: np.random.Generator | None) -> Any:
        """A `Fluent` of the same weights, with these conditions and a prompt for each."""
        prompts = self.prompts(model.tokens.library, conditions, model.backbone.context, rng)
        return model.under(torch.from_numpy(conditions), torch.from_numpy(prompts))

    def prompts(
        self, library: Tokenizer, conditions: np.ndarray, context: float, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """For each condition (C, 1 + A), its best reviews, the best last, and the label of one more: ids (C, L).

        With `rng`, chance has a say. All are cut at the front to one length, so that a batch needs no padding.
        """
        label, rows = library.encode("\n\n" + LABEL), []
        for condition in conditions:
            ids = label
            for row in self._ranked(condition, rng):
                text, written, shown = (self.table[column][row] for column in ("text", "written", "shown"))
                example = written if written == text == shown else closed(as_written(written, shown, {}))
                if len(ids := label + library.encode(" " + example) + ids) >= PROMPT:
                    break
            rows.append(ids)
        length = int(min(PROMPT, context // 2, *map(len, rows)))
        return np.array([[*library.start, *ids[-length:]] for ids in rows])

    def _ranked(self, condition: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """Where a cluster has too few, the least typical of the others fill in. A rare word is the last resort."""
        table, asked = self.table, [(i, code) for i, code in enumerate(condition[1:]) if code >= 0]
        own = table["cluster"].to_numpy() == condition[0]
        merit = np.where(own, table["merit"], -table["merit"]) + CLEAR * sum(table[f"clarity {i}"] for i, _ in asked)
        if rng:
            merit = merit + rng.normal(0, CHANCE, len(table))
        unlike = [(table[f"code {i}"] != code) | (table[f"clarity {i}"] < UNCLEAR) for i, code in asked]
        return np.lexsort([-merit, table["short"] & own, ~own, *reversed(unlike), table["rare"]])
