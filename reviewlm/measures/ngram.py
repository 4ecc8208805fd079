"""The baseline that an LSTM has to beat: an interpolated Kneser-Ney n-gram model."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from reviewlm.lstm.vocabulary import EOR, Vocabulary

Gram = tuple[int, ...]
DISCOUNT = 0.75
START = -1  # fills the context before a review's first word


class KneserNey:
    """Predicts the same tokens as the LSTM, `<UNK>` and `<EOR>` included, but is not told the cluster."""

    def __init__(self, texts: Iterable[str], vocabulary: Vocabulary, order: int) -> None:
        self.vocabulary, self.order = vocabulary, order
        # The longest grams are counted as they occur, and shorter ones by how many words can precede them.
        level = Counter(self._grams(texts))
        self.counts: Counter[Gram] = Counter()
        for _ in range(order):
            self.counts.update(level)
            level = Counter(gram[1:] for gram in level)
        self.totals: Counter[Gram] = Counter()
        for gram, count in self.counts.items():
            self.totals[gram[:-1]] += count
        self.followers = Counter(gram[:-1] for gram in self.counts)

    def probability(self, gram: Gram) -> float:
        """P(last token | the tokens before it)."""
        if not gram:
            return 1 / len(self.vocabulary)
        context, shorter = gram[:-1], self.probability(gram[1:])
        if not self.totals[context]:
            return shorter
        kept = max(self.counts[gram] - DISCOUNT, 0)
        return (kept + DISCOUNT * self.followers[context] * shorter) / self.totals[context]

    def perplexity(self, texts: Iterable[str]) -> float:
        losses = [-math.log(self.probability(gram)) for gram in self._grams(texts)]
        return math.exp(math.fsum(losses) / len(losses))

    def _grams(self, texts: Iterable[str]) -> Iterator[Gram]:
        for text in texts:
            ids = (START,) * (self.order - 1) + (*self.vocabulary.encode(text), EOR)
            yield from (ids[i : i + self.order] for i in range(len(ids) - self.order + 1))
