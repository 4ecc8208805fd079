"""Reviews that fail a check are thrown away, counted, and drawn again: copies, personal details, `novel`, `verify`."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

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


@dataclass(frozen=True)
class Prompt:
    cluster: int
    name: str
    typed: str
    ids: tuple[int, ...]  # of what was typed


@dataclass(frozen=True)
class Candidate:
    prompt: Prompt
    ids: list[int]  # those that the model added
    text: str
    scores: tuple[float, ...]  # the log-likelihood and, from a beam, its score
    copy: bool = False  # of a real review, or nearly


@dataclass
class RejectionSampler:
    """Each check is off if its field is None. `seen` and `judge` read the `cleaned` text."""

    cleaned: Callable[[Candidate], str]
    screen: Screen | None = None
    seen: set[str] | None = None  # to which each review that passes is added. With it, no copy is ever given.
    judge: Callable[[list[str]], np.ndarray] | None = None
    counts: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(["drawn", *REASONS], 0)))
    _excused: set[Prompt] = field(default_factory=set)  # that cannot be drawn again, or to no avail

    @property
    def strict(self) -> bool:
        return self.seen is not None or self.judge is not None

    def fill(self, prompts: Sequence[Prompt], draw: Callable[[Sequence[Prompt]], list[Candidate]]) -> list[Candidate]:
        """A review that passes for each of `prompts`, in their order."""
        if not (self.screen or self.strict):
            return draw(prompts)
        wanted, failures = Counter(prompts), Counter[Prompt]()
        passed = {prompt: deque[Candidate]() for prompt in prompts}
        slots, spare = list(prompts), FEWEST_DRAWN if self.strict else 1
        while slots:
            (checked,) = self._checked([draw(slots * max(1, min(spare, FEWEST_DRAWN // len(slots))))])
            for candidate, fault in self._sift(checked, wanted):
                failures[candidate.prompt] = failures[candidate.prompt] + 1 if fault else 0
                passed[candidate.prompt] += [] if fault else [candidate]
                if failures[candidate.prompt] == MAX_SCREENED:
                    self._excused.add(candidate.prompt)
                if failures[candidate.prompt] == MAX_FAILURES:
                    cause = f"{MAX_FAILURES} in a row failed. {summary(self.counts)}"
                    raise _refusal(candidate.prompt, cause, "Ask for fewer, or try another temperature or guidance.")
            slots, spare = list(wanted.elements()), 2 * spare
        return [passed[prompt].popleft() for prompt in prompts]

    def best(self, searches: list[list[Candidate]], n: int) -> list[Candidate]:
        """For each prompt the first `n` that pass, of all that its search has found."""
        self._excused |= {found[0].prompt for found in searches}
        passed: list[Candidate] = []
        for found, checked in zip(searches, self._checked(searches), strict=True):
            wanted, before = Counter({found[0].prompt: min(n, len(found))}), len(passed)
            passed += [candidate for candidate, fault in self._sift(checked, wanted) if not fault]
            if wanted.total():
                cause = f"the search found {len(found)}, of which {len(passed) - before} pass."
                raise _refusal(found[0].prompt, cause, "Try a wide beam, or the decoder sample, which draws again.")
        return passed

    def _checked(self, groups: list[list[Candidate]]) -> list[list[tuple[Candidate, str, int]]]:
        """Each candidate with any copy marked; its text with any detail masked; and the judge's verdict."""
        candidates = [candidate for group in groups for candidate in group]
        texts, verdicts = [one.text for one in candidates], [one.prompt.cluster for one in candidates]
        if self.judge:
            verdicts = self.judge(list(map(self.cleaned, candidates))).tolist()
        if self.screen:
            candidates = [
                replace(one, copy=bool(c)) for one, c in zip(candidates, self.screen.copies(texts), strict=True)
            ]
            texts = [
                masked(one.text, [detail for detail in details if detail.end > len(one.prompt.typed)])
                for one, details in zip(candidates, self.screen.repeats(texts), strict=True)
            ]
        checked = zip(candidates, texts, verdicts, strict=True)
        return [[next(checked) for _ in group] for group in groups]

    def _sift(
        self, checked: list[tuple[Candidate, str, int]], wanted: Counter[Prompt]
    ) -> Iterable[tuple[Candidate, str]]:
        """Each candidate that is still `wanted`, and its fault if it has one."""
        for candidate, safe, verdict in checked:
            if not wanted[prompt := candidate.prompt]:
                continue
            insists, cleaned = prompt not in self._excused, self.cleaned(candidate) if self.seen is not None else ""
            faults = {
                "not_novel": cleaned in (self.seen or ()) or (candidate.copy and (insists or self.seen is not None)),
                "personal": insists and safe != candidate.text,
                "rejected": verdict != prompt.cluster,
            }
            fault = next(filter(faults.__getitem__, faults), "")
            self.counts.update(["drawn", fault] if fault else ["drawn"])
            if not fault:
                wanted[prompt] -= 1
                if self.seen is not None:
                    self.seen.add(cleaned)
            yield replace(candidate, text=safe), fault


def _refusal(prompt: Prompt, cause: str, remedy: str) -> InputError:
    after = f" after {prompt.typed!r:.40}" if prompt.typed else ""
    return InputError(f"Cannot write that many reviews of {prompt.name!r}{after}: {cause} {remedy}")


def summary(counts: Counter[str] | dict[str, int]) -> str:
    faults = [f"{n:,} ({n / counts['drawn']:.1%}) {why}" for key, why in REASONS.items() if (n := counts.get(key))]
    return f"Of {counts['drawn']:,} drawn, {' and '.join(faults) or 'none was thrown away'}."
