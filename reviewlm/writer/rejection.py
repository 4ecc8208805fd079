"""Rejection sampling: a draft that fails a check is thrown away, counted, and drawn again."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.decoding.hypotheses import Hypothesis
from reviewlm.errors import InputError
from reviewlm.privacy.screen import Screen, masked

MAX_FAILURES = 500  # reviews of one prompt that may fail in a row
MAX_SCREENED = 100  # after so many, a copy is marked and a detail masked
FEWEST_DRAWN = 32  # at a time, since a smaller batch is no quicker
REASONS = {
    "not_novel": "were real reviews or repeats",
    "personal": "held a personal detail",
    "rejected": "were rejected by the judge",
}


def redraw(
    slots: Sequence[Hashable],
    draw: Callable[[list[Any], int], Iterable[tuple[Hashable, Any]]],
    accept: Callable[[Any], bool],
    rounds: int | None = None,
) -> dict[Hashable, deque[Any]]:
    """By slot, a draft that is accepted for each time that it stands in `slots`, or fewer if the `rounds` run out.

    `draw` is given the slots that are still empty and the round's number, and gives pairs of a slot and a draft.
    """
    wanted, passed, empty = Counter(slots), defaultdict[Hashable, deque[Any]](deque), list(slots)
    for turn in itertools.islice(itertools.count(), rounds):
        if not empty:
            break
        for slot, draft in draw(empty, turn):
            if wanted[slot] and accept(draft):
                wanted[slot] -= 1
                passed[slot].append(draft)
        empty = list(wanted.elements())
    return passed


@dataclass(frozen=True)
class Prompt:
    cluster: int
    name: str
    typed: str
    ids: tuple[int, ...]  # of what was typed


@dataclass(frozen=True)
class Draft:
    prompt: Prompt
    hypothesis: Hypothesis
    text: str
    copy: bool = False  # of a real review, or nearly
    personal: bool = False  # whether a detail in it has been masked
    rejected: bool = False  # by the judge

    @property
    def ids(self) -> list[int]:
        """Those that the model added."""
        return self.hypothesis.ids[1 + len(self.prompt.ids) :]


def best_of(drafts: int, write: Callable[[list[Prompt]], list[Draft]], prompts: list[Prompt]) -> list[Draft]:
    """For each of the `prompts`, one of the best among so many times as many `drafts`, in the order of their writing.

    Those of one prompt compete together, and a repeat comes last. With one more, a single review fares as well as many.
    """
    if drafts == 1:
        return write(prompts)
    wanted, pools = Counter(prompts), defaultdict[Prompt, list[Draft]](list)
    for draft in write([*prompts * drafts, *wanted]):
        pools[draft.prompt].append(draft)

    def best(pool: list[Draft], n: int) -> Iterator[Draft]:
        is_repeat = pd.Series([draft.text for draft in pool]).duplicated()
        places = np.lexsort([[-draft.hypothesis.merit for draft in pool], is_repeat])[:n]
        return (pool[place] for place in sorted(places))

    chosen = {prompt: best(pools[prompt], n) for prompt, n in wanted.items()}
    return [next(chosen[prompt]) for prompt in prompts]


@dataclass
class Checks:
    """Those of one call to `generate`. Each is off if its field is None. `seen` and `judge` read the `cleaned` text."""

    cleaned: Callable[[Draft], str]
    screen: Screen | None = None
    seen: set[str] | None = None  # to which each review that passes is added. With it, no copy is ever given.
    judge: Callable[[list[str]], np.ndarray] | None = None
    counts: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(["drawn", *REASONS], 0)))
    _failures: Counter[Prompt] = field(default_factory=Counter)  # in a row
    _excused: set[Prompt] = field(default_factory=set)  # that cannot be drawn again, or to no avail

    @property
    def strict(self) -> bool:
        return self.seen is not None or self.judge is not None

    def fill(self, prompts: list[Prompt], write: Callable[[list[Prompt]], list[Draft]]) -> list[Draft]:
        """A review that passes for each of `prompts`, in their order."""

        def draw(empty: list[Prompt], turn: int) -> Iterator[tuple[Prompt, Draft]]:
            for prompt in (prompt for prompt in empty if self._failures[prompt] >= MAX_FAILURES):
                cause = f"{MAX_FAILURES} in a row failed. {summary(self.counts)}"
                raise _refusal(prompt, cause, "Ask for fewer, or try another temperature or guidance.")
            times = min(FEWEST_DRAWN if self.strict else 2**turn, FEWEST_DRAWN // len(empty))
            return self._checked(write(empty * max(1, times)))

        if not (self.screen or self.strict):
            return write(prompts)
        passed = redraw(prompts, draw, self._accept)
        return [passed[prompt].popleft() for prompt in prompts]

    def best(self, found: list[Draft], n: int) -> list[Draft]:
        """The first `n` that pass, of all that the search for one prompt has found."""
        self._excused.add(prompt := found[0].prompt)
        passed = redraw([prompt] * min(n, len(found)), lambda *_: self._checked(found), self._accept, rounds=1)[prompt]
        if len(passed) < min(n, len(found)):
            cause = f"the search found {len(found)}, of which {len(passed)} pass."
            raise _refusal(prompt, cause, "Try a wide beam, or the decoder sample, which draws again.")
        return list(passed)

    def _checked(self, drafts: list[Draft]) -> Iterator[tuple[Prompt, Draft]]:
        texts, asked = [one.text for one in drafts], [one.prompt.cluster for one in drafts]
        verdicts = self.judge(list(map(self.cleaned, drafts))) if self.judge else asked
        copies = self.screen.copies(texts) if self.screen else [False] * len(texts)
        details = self.screen.repeats(texts) if self.screen else [[]] * len(texts)
        for draft, copy, found, rejected in zip(drafts, copies, details, np.not_equal(verdicts, asked), strict=True):
            text = masked(draft.text, [detail for detail in found if detail.end > len(draft.prompt.typed)])
            yield (
                draft.prompt,
                replace(draft, text=text, copy=bool(copy), personal=text != draft.text, rejected=rejected),
            )

    def _accept(self, draft: Draft) -> bool:
        insists, is_novel = draft.prompt not in self._excused, self.seen is not None
        cleaned = self.cleaned(draft) if is_novel else ""
        faults = {
            "not_novel": cleaned in (self.seen or ()) or (draft.copy and (insists or is_novel)),
            "personal": insists and draft.personal,
            "rejected": draft.rejected,
        }
        fault = next(filter(faults.__getitem__, faults), "")
        self.counts.update(["drawn", fault] if fault else ["drawn"])
        self._failures[draft.prompt] = self._failures[draft.prompt] + 1 if fault else 0
        if self._failures[draft.prompt] == MAX_SCREENED:
            self._excused.add(draft.prompt)
        if self.seen is not None and not fault:
            self.seen.add(cleaned)
        return not fault


def _refusal(prompt: Prompt, cause: str, remedy: str) -> InputError:
    after = f" after {prompt.typed!r:.40}" if prompt.typed else ""
    return InputError(f"Cannot write that many reviews of {prompt.name!r}{after}: {cause} {remedy}")


def summary(counts: Mapping[str, int]) -> str:
    faults = [f"{n:,} ({n / counts['drawn']:.1%}) {why}" for key, why in REASONS.items() if (n := counts.get(key))]
    return f"Of {counts['drawn']:,} drawn, {' and '.join(faults) or 'none was thrown away'}."
