"""A table of whole synthetic reviews, with their columns in the real proportions."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.data.attributes import ANY
from reviewlm.errors import InputError
from reviewlm.fluent.prompts import LONGEST
from reviewlm.jobs.agreement import Agreement
from reviewlm.jobs.allotment import allot
from reviewlm.measures.novelty import shared_runs
from reviewlm.privacy import columns, copies
from reviewlm.privacy.nearness import LIMIT, TIE, Nearness
from reviewlm.privacy.screen import Screen
from reviewlm.progress import progress
from reviewlm.text.cleaning import clean
from reviewlm.writer.rejection import redraw

BLOCK = 2_000  # rows that are finished, and tested, at a time
AT_ONCE = 1_200  # drafts, of which a kill loses no more
ROUNDS = 5  # tries at a row before it is left out
SPARE = 0.1  # the share of further drafts that is searched for personal details, since some have them
CONTROL = 0.4  # in a draft's merit, the weight of its condition
MENDINGS = 10  # times that the rows nearest to training reviews are replaced, before a table is given up
WORDS, MEANING, COLUMNS = "by words", "by meaning", "by columns"

Condition = tuple[int, ...]  # a cluster, and the code of each attribute


@dataclass
class Synthesizer:
    writer: Any  # a `Generator` of fluent
    screen: Screen
    ways: Mapping[str, Nearness]  # of the privacy test
    checks: Sequence[Agreement] = ()  # for each of the writer's attributes
    layout: Any = None  # a `Layout`, which makes the user's table of the rows
    seen: set[str] = field(default_factory=set)  # cleaned texts, which each review that passes joins
    counts: Counter[str] = field(default_factory=Counter)  # of the drafts `written`, those `passed`, and the faults
    replaced: int = 0  # rows, so that the table passes

    def table(self, n: int, rng: np.random.Generator, where: Sequence[int] = ()) -> Iterator[pd.DataFrame]:
        """`n` rows like the real training reviews, in blocks of which each has passed the privacy test.

        `where` has the code of each attribute that all of them are to have, or `ANY`.
        """
        names = np.array(self.screen.mask_words(self.writer.cluster_names))
        for block in np.array_split(range(n), -(-n // BLOCK)):
            new = partial(self._rows, rng=rng, where=where)
            rows = self._mended(new(len(block)), new, rng)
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

    def _mended(self, rows: pd.DataFrame, more: Callable[[int], pd.DataFrame], rng: Any) -> pd.DataFrame:
        for tries_left in range(MENDINGS, -1, -1):
            failed = {way: excess for way, one in self.ways.items() if len(rows) and len(excess := one.excess(rows))}
            if not failed:
                return rows
            if tries_left:
                worst = pd.unique(np.concatenate(list(failed.values())))
                self.replaced += len(new := more(len(worst)))
                kept = rows.drop(index=worst[: len(new)])  # a table must not pass by shrinking
                rows = pd.concat([kept, new]).sample(frac=1, random_state=rng, ignore_index=True)
        share = self.ways[way := next(iter(failed))].share(rows).value
        raise InputError(
            f"The table fails the privacy test, and is not written: {way}, {share:.0%} of its rows are nearer to the "
            f"training reviews, and the limit is {LIMIT:.0%}. Give more reviews, split at random; with where, "
            "ask for a commoner value."
        )

    def _rows(self, n: int, rng: np.random.Generator, where: Sequence[int]) -> pd.DataFrame:
        real = self.ways[COLUMNS].real
        shown = real.columns.drop(["text", "split", "cluster"])
        learnt = dict(zip(shown, self.writer.attributes, strict=False))
        asked = {name: learnt[name].values[code] for name, code in zip(learnt, where, strict=False) if code != ANY}
        rows = columns.drawn(real.loc[real["split"] == "train", ["cluster", *shown]], n, rng, asked)
        codes = [one.codes(rows[name]) for name, one in learnt.items()]
        rows = rows.assign(text=self.write(np.column_stack([rows["cluster"], *codes]), rng))
        return rows.loc[rows["text"] != "", ["text", *shown, "cluster"]].reset_index(drop=True)

    def write(self, conditions: np.ndarray, rng: np.random.Generator) -> list[str]:
        """For each condition the best of its drafts that pass every check, or "" if none did."""

        def draw(empty: list[Condition], turn: int) -> Iterator[tuple[Condition, str]]:
            drafts = self._allotted(empty, self.writer.sampling.drafts * 2**turn, rng, strict=turn < 2)
            self.counts.update({"written": len(drafts)} | Counter(drafts["fault"][drafts["fault"] != ""]))
            good = drafts[drafts["fault"] == ""].sort_values("merit", ascending=False, kind="stable")
            best = good[good.groupby("condition").cumcount() <= (1 + SPARE) * good["condition"].map(Counter(empty).get)]
            is_personal = self._personal(best["text"].tolist())  # which is slow to find
            self.counts.update(["personal detail"] * int(is_personal.sum()))
            return zip(best["condition"][~is_personal], best["text"][~is_personal], strict=True)

        def accept(text: str) -> bool:
            is_new = (plain := self._cleaned(text)) not in self.seen
            self.counts["passed" if is_new else "repeat"] += 1
            self.seen.add(plain)
            return is_new

        passed = redraw(slots := list(map(tuple, conditions)), draw, accept, ROUNDS)
        return [passed[slot].popleft() if passed[slot] else "" for slot in slots]

    def _allotted(self, slots: list[Condition], each: int, rng: np.random.Generator, *, strict: bool) -> pd.DataFrame:
        """So many drafts for each slot on average, with the `fault` of each."""
        parts: list[pd.DataFrame] = []

        def write(asked: list[Condition]) -> Iterator[tuple[Condition, float]]:
            drafts = self._drafts(asked, rng)
            parts.append(drafts.assign(fault=(faults := self._faults(drafts, strict=strict))))
            return zip(drafts["condition"], drafts["merit"].where(faults == "", -np.inf), strict=True)

        allot(each, slots, write)
        return pd.concat(parts, ignore_index=True)

    def _faults(self, drafts: pd.DataFrame, *, strict: bool) -> pd.Series:
        """For each, why it must go, or "".

        Unless `strict`, a text need not show its values: a rare one may be beyond the classifier.
        """
        checks: dict[str, Callable[..., Any]] = {"at odds with its columns": self._at_odds} if strict else {}
        checks |= {
            "near copy": lambda some: self.screen.copies(some["text"].tolist()),
            "retells its prompt": self._retold,
        }
        faults = pd.Series("", drafts.index)
        for fault, finds in checks.items():
            if len(rest := drafts[faults == ""]):
                faults[rest.index[np.asarray(finds(rest), bool)]] = fault
        return faults

    def _at_odds(self, drafts: pd.DataFrame) -> np.ndarray:
        texts, codes = drafts["text"].map(self._cleaned).tolist(), np.array(drafts["condition"].tolist())[:, 1:]
        agrees = [check(texts, asked) for check, asked in zip(self.checks, codes.T, strict=True)]
        return ~np.all([np.ones(len(texts)), *agrees], 0)

    def _personal(self, texts: list[str]) -> np.ndarray:
        found = zip(self.screen.details(texts), self.screen.repeats(texts), strict=True) if texts else ()
        return np.fromiter(map(any, found), bool)

    def _retold(self, drafts: pd.DataFrame) -> list[bool]:
        """Whether the real review with the most words in common is in the draft's prompt, with its start or its end."""
        words = self.ways[WORDS]

        def is_shown(nearest: int, prompt: str) -> bool:
            shown = self._cleaned(words.real["text"].iloc[nearest], LONGEST).split()
            return nearest != TIE and any(" ".join(part) in prompt for part in (shown[:8], shown[-8:]))

        return list(map(is_shown, words.nearest(drafts)[0], drafts["prompt"]))

    def _cleaned(self, text: str, max_words: int | None = None) -> str:
        return clean(text, tokenizer=self.writer.tokenizer.cleaning["tokenizer"], max_words=max_words)

    def _drafts(self, conditions: list[Condition], rng: np.random.Generator) -> pd.DataFrame:
        """Each with its `condition`, its cleaned `prompt`, its `text` and its `merit`."""
        conditions, parts = sorted(conditions, key=lambda one: (*one[1:], one[0])), []  # so that they share prompts
        for rows in progress(np.array_split(conditions, -(-len(conditions) // AT_ONCE)), "writing"):
            writer = self.writer.under(rows, rng)
            shown = map(self._cleaned, writer.tokenizer.library.decode_each(writer.model.prompts.tolist()))
            parts.append(writer.rated(int(rng.integers(2**31)), CONTROL).assign(prompt=list(shown)))
        return pd.concat(parts, ignore_index=True).assign(condition=conditions)
