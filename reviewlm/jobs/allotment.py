"""Where a table's drafts go. A row whose first draft is good needs no second, and one with poor drafts needs many."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

ROUNDS, FEWEST = 3, 200  # after the first; and the drafts that pay for a round's prompts
WEAKEST = 2 / 3  # the share of the slots that the second round serves. It halves with each further one.


def allot(drafts: int, slots: Sequence[Hashable], write: Callable[[list[Any]], Iterable[tuple[Any, float]]]) -> None:
    """Have `write` make so many `drafts` for a slot, on average. It keeps them, and gives each one's slot and merit.

    Equal slots share their drafts. Each later round goes to those whose best drafts so far have the least merit.
    """
    wanted, merits, first = Counter(slots), defaultdict[Hashable, list[float]](list), max(1, drafts // 3)
    spare = (drafts - first) * len(slots)
    rounds = min(ROUNDS, spare // FEWEST)
    asked = [*slots] * (first if rounds else drafts)
    for turn in range(rounds):
        for slot, merit in write(asked):
            merits[slot].append(merit)
        best = [(merit, slot) for slot, n in wanted.items() for merit in heapq.nlargest(n, merits[slot])]
        weakest = heapq.nsmallest(1 + int(WEAKEST * len(best) / 2**turn), best, key=lambda pair: pair[0])
        asked = [slot for _, slot in itertools.islice(itertools.cycle(weakest), (spare + turn) // rounds)]
    write(asked)
