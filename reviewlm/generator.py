"""A trained model as text in and text out: generate, complete, score."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch

from reviewlm.decoding.beam import Beam, beam_search
from reviewlm.decoding.sampling import sample
from reviewlm.decoding.scoring import read_all
from reviewlm.decoding.step import Rules, scripts_for
from reviewlm.errors import InputError, strings
from reviewlm.model.lstm import LSTM
from reviewlm.request import Request
from reviewlm.settings import Sampling
from reviewlm.text.cleaning import tokenise
from reviewlm.text.vocabulary import EOR, UNK, Vocabulary

MAX_REVIEWS = 1_000_000  # in one request
MAX_WORDS = 10_000  # in a prefix or a scored text
BATCH = 4_096  # reviews whose ids are held at a time

Cluster = int | str


@dataclass(frozen=True)
class Generator:
    """Writes reviews of a chosen cluster, and says how likely a text is."""

    name: str
    lstm: LSTM = field(repr=False)
    vocabulary: Vocabulary = field(repr=False)
    cluster_names: Sequence[str] = field(repr=False)
    sampling: Sampling
    tokenizer: str = "words"

    def generate(
        self,
        cluster: Cluster | Sequence[Cluster] = "all",
        n: int = 5,
        *,
        seed: int = 0,
        prefix: str | Iterable[str] = "",
        decoder: str = "sample",
        top_k: int | None = None,
        top_p: float | None = None,
        temperature: float | None = None,
        beam_width: int | None = None,
        beam_threshold: float | None = None,
        length_penalty: float | None = None,
        no_repeat: int | None = None,
        max_words: int | None = None,
    ) -> pd.DataFrame:
        """`n` reviews for each cluster and each prefix. `cluster` is an id or a name, a list of them, or "all".

        The decoder "sample" takes `top_k` (0 for every word), `top_p` and `temperature`, which default to what the
        model was evaluated with. "greedy" has one review to give. "beam" and "variable-beam" give their best, up to
        `n`, and take `beam_width` and `length_penalty`; the second also takes `beam_threshold`.

        Gives a row per review: cluster, cluster_name, text, model, log_likelihood; with a prefix, that too; and
        from a beam, the score that it ranked by.
        """
        options = {"top_k": top_k, "top_p": top_p, "temperature": temperature, "no_repeat": no_repeat}
        options |= {"beam_width": beam_width, "beam_threshold": beam_threshold, "length_penalty": length_penalty}
        clusters, prefixes = self._ids(cluster), strings(prefix, "a prefix") or [""]
        if not isinstance(n, Integral) or not 1 <= n * len(clusters) * len(prefixes) <= MAX_REVIEWS:
            raise InputError(f"Cannot write n={n} per cluster. Ask for 1 to {MAX_REVIEWS:,} reviews in all.")
        request = Request.of(self.sampling, int(n), decoder=decoder, seed=seed, max_words=max_words, **options)
        openings = {text: self._encode(text) if text.strip() else [] for text in prefixes}
        asked = list(itertools.product(clusters, prefixes))
        prompts = [[self.vocabulary.start(c), *openings[text]] for c, text in asked]

        rows = []
        for number, ids, *scores in self._decode(prompts, int(n), request):
            (c, typed), rest = asked[number], self.vocabulary.decode(ids[len(prompts[number]) :])
            gap = " " if rest and not typed[-1:].isspace() else ""
            text = typed + gap + rest if openings[typed] else rest
            rows.append((c, self.cluster_names[c], text, self.name, typed, *scores))
        columns = ["cluster", "cluster_name", "text", "model", "prefix", "log_likelihood", "score"]
        reviews = pd.DataFrame(rows, columns=columns[: len(rows[0])])
        return reviews if any(openings.values()) else reviews.drop(columns="prefix")

    def score(
        self, texts: str | Iterable[str], cluster: Cluster | Sequence[Cluster] | None = None, *, by_word: bool = False
    ) -> pd.DataFrame:
        """How likely each text is as a whole review of `cluster`; by default, of the cluster where it is likeliest.

        Gives a row per text and cluster: text, cluster, cluster_name, log_likelihood, perplexity. Where every cluster
        was tried, `probability` is the model's belief in that one. With `by_word`, a row per word in their place,
        `<EOR>` included, which also says whether the word is `known`.
        """
        given, clusters = strings(texts, "a text to score"), self._ids("all" if cluster is None else cluster)
        if len(given) * len(clusters) > 20 * MAX_REVIEWS:
            raise InputError(f"Cannot score more than {20 * MAX_REVIEWS:,} pairs of text and cluster. Give fewer.")
        encoded, starts = [[*self._encode(text), EOR] for text in given], list(map(self.vocabulary.start, clusters))
        rows: list[list[tuple[Any, ...]]] = [[] for _ in given]
        for number, scores in read_all(self.lstm.eval(), starts, encoded):
            totals, ids = scores.sum(1), encoded[number]
            sums, beliefs = totals.tolist(), totals.softmax(0).tolist()
            for i in [int(totals.argmax())] if cluster is None else range(len(clusters)):
                head = (given[number], clusters[i], self.cluster_names[clusters[i]])
                if by_word:
                    words = zip([*self._words(given[number]), "<EOR>"], ids, scores[i].tolist(), strict=True)
                    rows[number] += [(*head, word, token != UNK, x, np.exp(-x)) for word, token, x in words]
                else:
                    rows[number].append((*head, sums[i], np.exp(-sums[i] / len(ids)), beliefs[i]))
        measures = ["log_likelihood", "perplexity"]
        columns = ["word", "known", *measures] if by_word else [*measures, "probability"]
        table = pd.DataFrame(itertools.chain(*rows), columns=["text", "cluster", "cluster_name", *columns])
        tried_all = sorted(clusters) == list(range(len(self.cluster_names)))
        return table if by_word or tried_all else table.drop(columns="probability")

    def _decode(self, prompts: list[list[int]], n: int, request: Request) -> Iterator[tuple[Any, ...]]:
        """For each review: its prompt's number, its ids, its log-likelihood and, from a beam, its score."""
        rules = Rules(() if self.sampling.allow_unknown else (UNK,), request.no_repeat)
        lstm, rng = self.lstm.eval(), torch.Generator().manual_seed(request.seed)
        numbers = torch.arange(len(prompts)).repeat_interleave(n if request.decoder == "sample" else 1)
        for batch in numbers.split(BATCH):
            distinct, copies = batch.unique(return_inverse=True)
            scripts = scripts_for([prompts[number] for number in distinct.tolist()], request.max_words)[copies]
            if request.decoder in ("sample", "greedy"):
                choice = request.model_dump(include={"top_k", "top_p", "temperature"})
                ids, totals = sample(lstm, scripts, rules, **choice, rng=rng)
                yield from zip(batch.tolist(), ids.tolist(), totals.tolist(), strict=True)
            else:
                beam = Beam(request.beam_width, request.beam_threshold, request.length_penalty)
                found = beam_search(lstm, scripts, beam, n, rules)
                for number, best in zip(batch.tolist(), found, strict=True):
                    yield from ((number, one.ids, one.log_likelihood, one.score) for one in best)

    def _encode(self, text: str) -> list[int]:
        words = self._words(text)
        if not words:
            raise InputError(f"There is no word in {text!r:.60}. Give some text.")
        if len(words) > MAX_WORDS:
            raise InputError(f"The text {text!r:.40}... has more than {MAX_WORDS:,} words. Give a part of it.")
        return self.vocabulary.encode(" ".join(words))

    def _words(self, text: str) -> list[str]:
        """As the training reviews were tokenised, but uncut.

        Any of the model's own tokens at the end stay as they are: the tokeniser would drop a second full stop that the
        model wrote, and so give the review another score.
        """
        words = text.split(maxsplit=MAX_WORDS)
        if self.tokenizer == "whitespace":
            return words
        typed = max(
            (n for n, word in enumerate(words, 1) if word != "<UNK>" and word not in self.vocabulary), default=0
        )
        head = " ".join(words[:typed]).replace("<UNK>", "UNK")  # which is no HTML tag
        return [*itertools.islice(tokenise(head), MAX_WORDS + 1), *words[typed:]]

    def _ids(self, cluster: Cluster | Sequence[Cluster]) -> list[int]:
        k = len(self.cluster_names)
        known = {name.casefold(): [i] for i, name in enumerate(self.cluster_names)}
        known |= {str(i): [i] for i in range(k)} | {"all": list(range(k))}
        ids = []
        for one in np.atleast_1d(np.array(cluster, dtype=object)):
            if (key := str(one).strip().casefold()) not in known:
                raise InputError(
                    f"There is no cluster {one!r}. Give an id from 0 to {k - 1}, "
                    f"a name such as {self.cluster_names[0]!r}, or all."
                )
            ids += known[key]
        if not ids:
            raise InputError("The list of clusters is empty. Give an id, a name, a list of them, or all.")
        return ids
