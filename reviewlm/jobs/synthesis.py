"""A table of whole synthetic reviews, with their columns in the real proportions."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.errors import InputError
from reviewlm.fluent.prompts import LONGEST
from reviewlm.measures.novelty import shared_runs
from reviewlm.privacy import columns, copies
from reviewlm.privacy.nearness import LIMIT, TIE, Nearness
from reviewlm.privacy.screen import Screen
from reviewlm.progress import progress
from reviewlm.text.cleaning import clean
from reviewlm.writer.rejection import redraw

BLOCK = 2_000  # rows that are finished, and tested, at a time
PER_PROMPT = 24  # reviews that one draw of examples serves
PROMPTS_AT_ONCE = 100  # each takes some 15 MB
SPARE, ROUNDS = 0.25, 6  # the share drawn on top, since some are dropped; and the tries at a row before it is left out
MENDINGS = 10  # times that the rows nearest to training reviews are replaced, before a table is given up
WORDS, MEANING, COLUMNS = "by words", "by meaning", "by columns"

Condition = tuple[int, ...]  # a cluster, and the code of each attribute


@dataclass
class Synthesizer:
    writer: Any  # a `Generator` of fluent
    screen: Screen
    ways: Mapping[str, Nearness] = field(default_factory=dict)  # of the privacy test
    seen: set[str] = field(default_factory=set)  # cleaned texts, which each review that passes joins
    counts: Counter[str] = field(default_factory=Counter)  # of the candidates that `passed`, and of the others by fault
    replaced: int = 0  # rows, so that the table passes

    def table(self, n: int, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
        """`n` rows like the real training reviews, in blocks of which each has passed the privacy test."""
        names = np.array(self.screen.mask_words(self.writer.cluster_names))
        for block in np.array_split(range(n), -(-n // BLOCK)):
            rows = self._mended(self._rows(len(block), rng), rng)
            yield rows.assign(cluster_name=names[rows["cluster"]], synthetic=True)

    def shared_runs(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        """The most words in a row that each row shares with a training review, and the same for held-out ones."""
        real = self.ways[COLUMNS].real
        bare, is_training = real["text"].map(self._cleaned).map(copies.words), real["split"] == "train"
        sides = {
            "synthetic": table["text"].map(copies.words),
            "real, held out": bare[~is_training].unique()[: len(table)],
        }
        return {kind: pd.Series(shared_runs(list(sides[kind]), bare[is_training].unique())) for kind in sides}

    def _mended(self, rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        for tries_left in range(MENDINGS, -1, -1):
            failed = {way: excess for way, one in self.ways.items() if len(rows) and len(excess := one.excess(rows))}
            if not failed:
                return rows
            if tries_left:
                worst = pd.unique(np.concatenate(list(failed.values())))
                self.replaced += len(new := self._rows(len(worst), rng))
                kept = rows.drop(index=worst[: len(new)])  # a table must not pass by shrinking
                rows = pd.concat([kept, new]).sample(frac=1, random_state=rng, ignore_index=True)
        share = self.ways[way := next(iter(failed))].share(rows).value
        raise InputError(
            f"The table fails the privacy test, and is not written: {way}, {share:.0%} of its rows are nearer to the "
            f"training reviews, and the limit is {LIMIT:.0%}. Give more reviews, split at random."
        )

    def _rows(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        real = self.ways[COLUMNS].real
        shown = real.columns.drop(["text", "split", "cluster"])
        rows = columns.drawn(real.loc[real["split"] == "train", ["cluster", *shown]], n, rng)
        codes = [one.codes(rows[name]) for one, name in zip(self.writer.attributes, shown, strict=False)]
        rows = rows.assign(text=self.write(np.column_stack([rows["cluster"], *codes]), rng))
        return rows.loc[rows["text"] != "", ["text", *shown, "cluster"]].reset_index(drop=True)

    def write(self, conditions: np.ndarray, rng: np.random.Generator) -> list[str]:
        """For each condition a review that passes the screen, or "" if none did."""

        def draw(empty: list[Condition], turn: int) -> Iterator[tuple[Condition, tuple[str, str]]]:
            drafts = self._candidates({condition: n * 2**turn for condition, n in Counter(empty).items()}, rng)
            return zip(drafts["condition"], zip(drafts["text"], self._faults(drafts), strict=True), strict=True)

        def accept(draft: tuple[str, str]) -> bool:
            text, fault = draft
            fault = fault or "repeat" * ((plain := self._cleaned(text)) in self.seen)
            self.counts[fault or "passed"] += 1
            if not fault:
                self.seen.add(plain)
            return not fault

        passed = redraw(slots := list(map(tuple, conditions)), draw, accept, ROUNDS)
        return [passed[slot].popleft()[0] if passed[slot] else "" for slot in reversed(slots)][::-1]

    def _faults(self, drafts: pd.DataFrame) -> list[str]:
        """For each, why it must go, or "". Names are slow to find, so they come last."""
        texts = drafts["text"].tolist()
        faults = np.select([self.screen.copies(texts), self._retold(drafts)], ["near copy", "retells its prompt"], "")
        rest = [text for text, fault in zip(texts, faults, strict=True) if not fault]
        found = zip(rest, self.screen.details(rest), self.screen.repeats(rest), strict=True)
        personal = {text for text, own, repeated in found if own or repeated}
        return [str(fault) or "personal detail" * (text in personal) for text, fault in zip(texts, faults, strict=True)]

    def _retold(self, drafts: pd.DataFrame) -> np.ndarray:
        """Whether the real review with the most words in common is in the draft's prompt, with its start or its end."""
        if not (words := self.ways.get(WORDS)):
            return np.zeros(len(drafts), bool)

        def is_shown(nearest: int, prompt: str) -> bool:
            shown = self._cleaned(words.real["text"].iloc[nearest], LONGEST).split()
            return nearest != TIE and any(" ".join(part) in prompt for part in (shown[:8], shown[-8:]))

        return np.array(list(map(is_shown, words.nearest(drafts)[0], drafts["prompt"])))

    def _cleaned(self, text: str, max_words: int | None = None) -> str:
        return clean(text, tokenizer=self.writer.tokenizer.cleaning["tokenizer"], max_words=max_words)

    def _candidates(self, wanted: dict[Condition, int], rng: np.random.Generator) -> pd.DataFrame:
        """Each with its condition and its cleaned prompt. Prompts that serve as many share a batch."""
        spared = {condition: math.ceil(n * (1 + SPARE)) for condition, n in wanted.items()}  # a new prompt costs more
        prompts = [
            (len(part), one) for one, n in spared.items() for part in np.array_split(range(n), -(-n // PER_PROMPT))
        ]
        prompts.sort(reverse=True)
        drafts = []
        for start in progress(range(0, len(prompts), PROMPTS_AT_ONCE), "writing"):
            sizes, conditions = zip(*prompts[start : start + PROMPTS_AT_ONCE], strict=True)
            which = np.repeat(range(len(sizes)), sizes).tolist()
            writer = self.writer.under(np.array(conditions), rng)
            shown = list(map(self._cleaned, writer.tokenizer.library.decode_each(writer.model.prompts.tolist())))
            texts = writer.generate(which, 1, seed=int(rng.integers(2**31)))["text"]
            drafts += [(conditions[i], shown[i], text) for i, text in zip(which, texts, strict=True)]
        return pd.DataFrame(drafts, columns=["condition", "prompt", "text"])
