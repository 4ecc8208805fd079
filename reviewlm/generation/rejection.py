"""`novel` and `verify`: reviews that fail a check are thrown away, counted, and drawn again."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from reviewlm.errors import InputError

MAX_FAILURES = 500  # reviews of one prompt that may fail in a row
FEWEST_DRAWN = 32  # at a time, since a smaller batch is no quicker
REASONS = {"not_novel": "were real reviews or repeats", "rejected": "were rejected by the judge"}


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
    scores: tuple[float, ...]  # the log-likelihood and, from a beam, its score


@dataclass
class RejectionSampler:
    """Each check reads the `cleaned` text, and is off if its field is None."""

    cleaned: Callable[[Candidate], str]
    seen: set[str] | None = None  # cleaned texts, to which each review that passes is added
    judge: Callable[[list[str]], np.ndarray] | None = None
    counts: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(["drawn", *REASONS], 0)))

    def fill(self, prompts: Sequence[Prompt], draw: Callable[[Sequence[Prompt]], list[Candidate]]) -> list[Candidate]:
        """A review that passes for each of `prompts`, in their order."""
        if self.seen is None and self.judge is None:
            return draw(prompts)
        wanted, failures = Counter(prompts), Counter[Prompt]()
        passed = {prompt: deque[Candidate]() for prompt in prompts}
        while open_slots := list(wanted.elements()):
            for candidate, fault in self._examine(draw(open_slots * max(1, FEWEST_DRAWN // len(open_slots))), wanted):
                failures[candidate.prompt] = failures[candidate.prompt] + 1 if fault else 0
                passed[candidate.prompt] += [] if fault else [candidate]
                if failures[candidate.prompt] == MAX_FAILURES:
                    cause = f"{MAX_FAILURES} in a row failed. {summary(self.counts)}"
                    raise _refusal(candidate.prompt, cause, "Ask for fewer, or try another temperature or guidance.")
        return [passed[prompt].popleft() for prompt in prompts]

    def best(self, found: list[Candidate], n: int) -> list[Candidate]:
        """The first `n` that pass, of all that a search has found for one prompt."""
        wanted = Counter({found[0].prompt: min(n, len(found))})
        passed = [candidate for candidate, fault in self._examine(found, wanted) if not fault]
        if wanted.total():
            cause = f"the search found {len(found)}, of which {len(passed)} pass."
            raise _refusal(found[0].prompt, cause, "Try a wide beam, or the decoder sample, which draws again.")
        return passed

    def _examine(self, candidates: list[Candidate], wanted: Counter[Prompt]) -> Iterable[tuple[Candidate, str]]:
        """Each candidate that is still `wanted`, and its fault if it has one."""
        texts = list(map(self.cleaned, candidates))
        verdicts = self.judge(texts) if self.judge else [candidate.prompt.cluster for candidate in candidates]
        for candidate, text, verdict in zip(candidates, texts, verdicts, strict=True):
            if not wanted[candidate.prompt]:
                continue
            fault = "not_novel" if text in (self.seen or ()) else "rejected" * int(verdict != candidate.prompt.cluster)
            self.counts.update(["drawn", fault] if fault else ["drawn"])
            if not fault:
                wanted[candidate.prompt] -= 1
                if self.seen is not None:
                    self.seen.add(text)
            yield candidate, fault


def _refusal(prompt: Prompt, cause: str, remedy: str) -> InputError:
    after = f" after {prompt.typed!r:.40}" if prompt.typed else ""
    return InputError(f"Cannot write that many reviews of {prompt.name!r}{after}: {cause} {remedy}")


def summary(counts: Counter[str] | dict[str, int]) -> str:
    faults = [f"{n:,} ({n / counts['drawn']:.1%}) {why}" for key, why in REASONS.items() if (n := counts[key])]
    return f"Of {counts['drawn']:,} drawn, {' and '.join(faults) or 'none was thrown away'}."
