"""A table of whole synthetic reviews, with their columns in the real proportions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from reviewlm.corpus import attributes, columns, values
from reviewlm.evaluation.privacy import Screen
from reviewlm.generation.generator import Generator
from reviewlm.progress import progress

BLOCK = 2_000  # rows that are finished at a time
PROMPTS_AT_ONCE = 24  # each takes some 40 MB
SPARE, ROUNDS = 0.1, 6  # the share drawn on top, since some are dropped; and the tries at a row before it is left out


@dataclass
class Synthesizer:
    writer: Generator
    screen: Screen
    per_prompt: int = 24  # reviews that one draw of examples serves
    counts: Counter[str] = field(default_factory=Counter)  # of the candidates that `passed`, and of the others by fault

    def table(
        self, reviews: pd.DataFrame, n: int, rng: np.random.Generator, date_column: str = ""
    ) -> Iterator[pd.DataFrame]:
        """`n` rows like the training split of `reviews`, a block at a time. Of a date only the month is kept."""
        training = reviews[reviews["split"] == "train"]
        conditions = attributes.conditions(training, self.writer.attributes)
        shown = pd.DataFrame({a.name: a.labels(training[a.name]) for a in self.writer.attributes}, training.index)
        if date_column and date_column not in shown:
            shown[date_column] = values.dates(reviews[date_column], date_column).dt.strftime("%Y-%m").fillna("")
        shown.columns = columns.unique(shown.columns, taken=["cluster_name", "synthetic"])
        names = np.array(self.writer.cluster_names)[training["cluster"]]
        shown = shown.assign(cluster=training["cluster"], cluster_name=names, synthetic=True)
        for rows in np.split(in_proportion(conditions, n, rng), range(BLOCK, n, BLOCK)):
            block = shown.iloc[rows].reset_index(drop=True)
            block.insert(0, "text", self.write(conditions[rows], rng))
            yield block[block["text"] != ""]

    def write(self, conditions: np.ndarray, rng: np.random.Generator) -> list[str]:
        """For each condition a review that passes the screen, or "" if none did."""
        texts = [""] * len(conditions)
        for turn in range(ROUNDS):
            waiting: dict[tuple[int, ...], list[int]] = {}
            for row in (row for row, text in enumerate(texts) if not text):
                waiting.setdefault(tuple(conditions[row]), []).append(row)
            if not waiting:
                break
            asked, candidates = self._candidates({one: len(rows) * (1 + turn) for one, rows in waiting.items()}, rng)
            for condition, candidate, fault in zip(asked, candidates, self.screen.faults(candidates), strict=True):
                self.counts[fault or "passed"] += 1
                if not fault and waiting[condition]:
                    texts[waiting[condition].pop()] = candidate
        return texts

    def _candidates(
        self, wanted: dict[tuple[int, ...], int], rng: np.random.Generator
    ) -> tuple[list[tuple[int, ...]], list[str]]:
        """Prompts that serve as many reviews share a batch, which wastes least."""
        spared = {condition: round(n * (1 + SPARE)) for condition, n in wanted.items()}
        prompts = [
            (len(part), one) for one, n in spared.items() for part in np.array_split(range(n), -(-n // self.per_prompt))
        ]
        prompts.sort(reverse=True)
        asked, candidates = [], []
        for start in progress(range(0, len(prompts), PROMPTS_AT_ONCE), "writing"):
            sizes, conditions = zip(*prompts[start : start + PROMPTS_AT_ONCE], strict=True)
            which = np.repeat(range(len(sizes)), sizes).tolist()
            written = self.writer.under(np.array(conditions), rng).generate(which, 1, seed=int(rng.integers(2**31)))
            asked += [conditions[i] for i in which]
            candidates += written.get("original_text", written["text"]).tolist()
        return asked, candidates


def in_proportion(conditions: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` row numbers in random order, among which each condition has its share to within one row."""
    in_order = np.lexsort([rng.random(len(conditions)), *conditions.T[::-1]])
    return rng.permutation(in_order[((np.arange(n) + rng.random()) * len(conditions) / n).astype(int)])
