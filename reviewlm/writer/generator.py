"""A trained model as text in and text out: generate, complete, score."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch

from reviewlm.clusters import names
from reviewlm.clusters.names import Cluster
from reviewlm.data.attributes import ANY, Attribute, requested
from reviewlm.data.columns import unique
from reviewlm.decoding.beam import Beam, beam_search
from reviewlm.decoding.guidance import Guidance
from reviewlm.decoding.hypotheses import GRACE, Prose, Rules, forced_tokens
from reviewlm.decoding.sampling import sample
from reviewlm.decoding.scoring import read_all
from reviewlm.errors import InputError, strings
from reviewlm.fluent.model import Fluent
from reviewlm.fluent.prompts import Examples
from reviewlm.fluent.subwords import Subwords
from reviewlm.lstm.model import LSTM
from reviewlm.privacy.screen import Screen
from reviewlm.settings import Sampling
from reviewlm.text.tokenizer import MAX_WORDS, Tokenizer, Words
from reviewlm.text.vocabulary import EOR, UNK, Vocabulary
from reviewlm.writer.rejection import Candidate, Prompt, RejectionSampler
from reviewlm.writer.request import Request

MAX_GENERATED = 1_000_000  # in one request
BATCH = 4_096  # reviews whose ids are held at a time
COLUMNS = ["cluster", "cluster_name", "text", "model", "seed", "synthetic", "prefix", "log_likelihood", "score"]


@dataclass(frozen=True)
class Generator:
    """Writes reviews of a chosen cluster, and says how likely a text is."""

    name: str
    lstm: LSTM | Fluent = field(repr=False)
    vocabulary: Vocabulary | Subwords = field(repr=False)
    cluster_names: Sequence[str] = field(repr=False)
    sampling: Sampling
    tokenizer: str = "words"
    guidance: Guidance | None = field(default=None, repr=False)
    spellings: Mapping[str, str] | None = field(default=None, repr=False)  # None writes text in its cleaned form
    screen: Callable[[], Screen] | None = field(default=None, repr=False)  # which knows the real reviews
    judge: Callable[[list[str]], np.ndarray] | None = field(default=None, repr=False)  # for `verify`
    barred: tuple[int, ...] = field(default=(), repr=False)  # words that it never writes by itself
    unlearnt: tuple[int, ...] = field(default=(), repr=False)  # clusters without a training review
    attributes: tuple[Attribute, ...] = field(default=(), repr=False)  # the columns that it has learnt
    examples: Examples | None = field(default=None, repr=False)  # for the prompts of their values
    screened: bool = field(default=False, repr=False)  # whether it uses the screen without being asked for `novel`

    def generate(
        self,
        cluster: Cluster | Sequence[Cluster] = "all",
        n: int = 5,
        *,
        seed: int = 0,
        prefix: str | Iterable[str] = "",
        decoder: str = "sample",
        guidance: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        temperature: float | None = None,
        beam_width: int | None = None,
        beam_threshold: float | None = None,
        length_penalty: float | None = None,
        no_repeat: int | None = None,
        max_words: int | None = None,
        novel: bool = False,
        verify: bool = False,
        where: Mapping[str, object] = {},
    ) -> pd.DataFrame:
        """`n` reviews for each cluster and each prefix. `cluster` is an id or a name, a list of them, or "all".

        The decoder "sample" takes `top_k` (0 for every word), `top_p` and `temperature`, which default to what the
        model was evaluated with, as does `guidance`. "greedy" has one review to give. "beam" and "variable-beam" give
        their best, up to `n`, and take `beam_width` and `length_penalty`; the second also takes `beam_threshold`.

        `where` asks for values of the columns in the setting `attributes`, as in {"rating": 1}.

        A review that is nearly a real one, or that repeats a personal detail of one, is drawn again. Where that cannot
        help, as in a search, it is marked as a `copy` or the detail is masked. `novel` gives no copy even then, and no
        repeat; `verify` only what the judge accepts. The result's `attrs` count the reviews that were `drawn`,
        `not_novel`, `personal` and `rejected`.

        Gives a row per review: cluster, cluster_name, text, model, seed, synthetic, log_likelihood, copy; with a
        prefix, that too; from a beam, the score that it ranked by; and the columns of `where`.
        """
        options = {key: value for key, value in locals().items() if key in Request.model_fields}
        parts = list(self.stream(cluster, n, prefix=prefix, where=where, **options))
        reviews = pd.concat(parts, ignore_index=True)
        reviews.attrs = parts[-1].attrs
        return reviews

    def stream(
        self,
        cluster: Cluster | Sequence[Cluster] = "all",
        n: int = 5,
        *,
        prefix: str | Iterable[str] = "",
        where: Mapping[str, object] = {},
        **options: Any,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `generate`, a few thousand at a time."""
        if where:
            codes = requested(where, self.attributes)
            asked = {a.name: a.values[code] for a, code in zip(self.attributes, codes, strict=True) if code != ANY}
            shown = dict(zip(unique(asked, [*COLUMNS, "copy"]), asked.values(), strict=True))
            narrowed = self.under(np.array([[i, *codes] for i in range(len(self.cluster_names))]))
            yield from (part.assign(**shown) for part in narrowed.stream(cluster, n, prefix=prefix, **options))
            return
        clusters, prefixes = self._ids(cluster), strings(prefix, "a prefix") or [""]
        if not isinstance(n, Integral) or not 1 <= n * len(clusters) * len(prefixes) <= MAX_GENERATED:
            raise InputError(f"Cannot write n={n} per cluster. Ask for 1 to {MAX_GENERATED:,} reviews in all.")
        request = Request.of(self.sampling, int(n), **options)
        if request.guidance not in (None, 1) and self.guidance is None:
            raise InputError(f"The model {self.name} takes no guidance. Leave that out, or choose steered or fluent.")
        ids = {text: tuple(self._read(text)[1]) if text.strip() else () for text in prefixes}
        longest = max(map(len, ids.values())) + self._free(request)
        self._check_room(longest, "Give a shorter prefix or a lower max_words.")
        prompts = [Prompt(c, self.cluster_names[c], t * bool(ids[t]), ids[t]) for c in clusters for t in prefixes]
        sampler = RejectionSampler(
            lambda candidate: self._tokens.cleaned(candidate.prompt.typed, candidate.ids),
            self.screen() if self.screen and (self.screened or request.novel) else None,
            set() if request.novel else None,
            self.judge if request.verify else None,
        )

        for candidates in self._decode(prompts, int(n), request, sampler):
            rows = [self._row(candidate, request.seed) for candidate in candidates]
            reviews = pd.DataFrame(rows, columns=COLUMNS[: len(rows[0])])
            if self.spellings is None and isinstance(self.lstm, Fluent):  # whose text cannot be spelt back
                written = {"original_text": reviews["text"], "backbone": self.lstm.backbone.name}
                reviews = reviews.assign(text=list(map(sampler.cleaned, candidates)), **written)
            if sampler.screen:
                reviews["copy"] = [candidate.copy for candidate in candidates]
            reviews.attrs = dict(sampler.counts) if sampler.screen or sampler.strict else {}
            yield reviews if any(ids.values()) else reviews.drop(columns="prefix")

    def under(self, conditions: np.ndarray, rng: np.random.Generator | None = None) -> "Generator":
        """A `fluent` whose clusters are these rows of a cluster and attribute codes. `rng` draws their prompts."""
        assert isinstance(self.lstm, Fluent) and isinstance(self.vocabulary, Subwords)
        assert self.examples and self.guidance
        prompts = self.examples.prompts(self.vocabulary.library, conditions, self.lstm.backbone.context, rng)
        return replace(
            self,
            lstm=self.lstm.under(torch.from_numpy(conditions), torch.from_numpy(prompts)),
            cluster_names=[self.cluster_names[cluster] for cluster in conditions[:, 0]],
            guidance=replace(self.guidance, strengths=self.guidance.strengths[conditions[:, 0]]),
            barred=self.vocabulary.rare_among(prompts),
        )

    def score(
        self, texts: str | Iterable[str], cluster: Cluster | Sequence[Cluster] | None = None, *, by_word: bool = False
    ) -> pd.DataFrame:
        """How likely each text is as a whole review of `cluster`; by default, of the cluster where it is likeliest.

        Gives a row per text and cluster: text, cluster, cluster_name, log_likelihood, perplexity. Where every cluster
        was tried, `probability` is the model's belief in that one. With `by_word`, a row per word in their place,
        `<EOR>` included, which also says whether the word is `known`.
        """
        given, clusters = strings(texts, "a text to score"), self._ids("all" if cluster is None else cluster)
        if len(given) * len(clusters) > 20 * MAX_GENERATED:
            raise InputError(f"Cannot score more than {20 * MAX_GENERATED:,} pairs of text and cluster. Give fewer.")
        encoded = [[*self._read(text)[1], EOR] for text in given]
        self._check_room(max(map(len, encoded), default=0), "Give a part of the text.")
        rows: list[list[tuple[Any, ...]]] = [[] for _ in given]
        for number, scores in read_all(self.lstm.eval(), clusters, encoded):
            totals, ids = scores.sum(1), encoded[number]
            sums, beliefs = totals.tolist(), totals.softmax(0).tolist()
            for i in [int(totals.argmax())] if cluster is None else range(len(clusters)):
                head = (given[number], clusters[i], self.cluster_names[clusters[i]])
                if by_word:
                    words = zip([*self._read(given[number])[0], "<EOR>"], ids, scores[i].tolist(), strict=True)
                    rows[number] += [(*head, word, token != UNK, x, np.exp(-x)) for word, token, x in words]
                else:
                    rows[number].append((*head, sums[i], np.exp(-sums[i] / len(ids)), beliefs[i]))
        measures = ["log_likelihood", "perplexity"]
        columns = ["word", "known", *measures] if by_word else [*measures, "probability"]
        table = pd.DataFrame(itertools.chain(*rows), columns=["text", "cluster", "cluster_name", *columns])
        tried_all = sorted(clusters) == self._ids("all")
        return table if by_word or tried_all else table.drop(columns="probability")

    def _decode(
        self, prompts: list[Prompt], n: int, request: Request, sampler: RejectionSampler
    ) -> Iterator[list[Candidate]]:
        lstm, rng = self.lstm.eval(), torch.Generator().manual_seed(request.seed)
        rules, guidance = self._rules(request), self._guidance(request)

        def forced(batch: Sequence[Prompt]) -> torch.Tensor:
            rows = {prompt: row for row, prompt in enumerate(dict.fromkeys(batch))}
            ids = [[self.vocabulary.start(p.cluster), *p.ids] for p in rows]
            return forced_tokens(ids, self._free(request))[[rows[prompt] for prompt in batch]]

        def candidate(prompt: Prompt, ids: list[int], *scores: float) -> Candidate:
            return Candidate(prompt, new := ids[1 + len(prompt.ids) :], self._tokens.write(prompt.typed, new), scores)

        def draw(batch: Sequence[Prompt]) -> list[Candidate]:
            choice = request.model_dump(include={"top_k", "top_p", "temperature"})
            ids, totals = sample(lstm, forced(batch), rules, guidance=guidance, **choice, rng=rng)
            return list(map(candidate, batch, ids.tolist(), totals.tolist()))

        def search(batch: Sequence[Prompt]) -> list[list[Candidate]]:
            if request.decoder == "greedy":
                return [[one] for one in draw(batch)]
            beam = Beam(request.beam_width, request.beam_threshold, request.length_penalty)
            wanted = beam.width if request.novel or request.verify else n
            found = beam_search(lstm, forced(batch), beam, wanted, rules, guidance)
            pairs = zip(batch, found, strict=True)
            return [[candidate(p, one.ids, one.log_likelihood, one.score) for one in best] for p, best in pairs]

        sampled = request.decoder == "sample"
        slots = (prompt for prompt in prompts for _ in range(n if sampled else 1))
        while batch := list(itertools.islice(slots, BATCH if sampled else 1 + BATCH // request.beam_width)):
            yield sampler.fill(batch, draw) if sampled else sampler.best(search(batch), n)

    def _row(self, candidate: Candidate, seed: int) -> tuple[Any, ...]:
        prompt, is_synthetic = candidate.prompt, not candidate.copy
        return (
            prompt.cluster,
            prompt.name,
            candidate.text,
            self.name,
            seed,
            is_synthetic,
            prompt.typed,
            *candidate.scores,
        )

    def _rules(self, request: Request) -> Rules:
        banned = self.barred if self.sampling.allow_unknown and self.spellings is None else (UNK, *self.barred)
        if not isinstance(self.vocabulary, Subwords) or not isinstance(self.lstm, Fluent):
            return Rules(banned, request.no_repeat)
        tables = (self.vocabulary.opens, self.vocabulary.closes, self.vocabulary.ours)
        opens, closes, ours = (torch.from_numpy(table).to(self.lstm.device) for table in tables)
        tokens = self.vocabulary
        prose = Prose(opens, closes, ours[self.lstm.prompts], tokens.sentences, tokens.cleaning["sentences"])
        return Rules(banned, request.no_repeat, prose=prose)

    def _free(self, request: Request) -> int:
        """The positions that a decoder may fill. A model that writes whole sentences may finish its last."""
        return request.max_words + GRACE * isinstance(self.vocabulary, Subwords)

    def _check_room(self, tokens: int, remedy: str) -> None:
        if tokens > self.lstm.context:
            room = f"The backbone of {self.name} has room for {self.lstm.context:,} tokens"
            raise InputError(f"{room}, and this takes {tokens:,}. {remedy}")

    def _guidance(self, request: Request) -> Guidance | None:
        """A strength of 1 leaves the model to itself. The logit bias was fitted to sampling, so no search gets it."""
        if self.guidance is None or (request.guidance == 1 and not self.guidance.always):
            return None
        guidance = self.guidance if request.decoder == "sample" else replace(self.guidance, logit_bias=None)
        if request.guidance is None:
            return guidance
        return replace(guidance, strengths=torch.full_like(guidance.strengths, request.guidance))

    @cached_property
    def _tokens(self) -> Tokenizer:
        if isinstance(self.vocabulary, Vocabulary):
            return Words(self.vocabulary, self.tokenizer, self.spellings)
        return self.vocabulary

    def _read(self, text: str) -> tuple[list[str], list[int]]:
        words, ids = self._tokens.read(text)
        if not words:
            raise InputError(f"There is no word in {text!r:.60}. Give some text.")
        if len(words) > MAX_WORDS:
            raise InputError(f"The text {text!r:.40}... has more than {MAX_WORDS:,} words. Give a part of it.")
        return words, ids

    def _ids(self, cluster: Cluster | Sequence[Cluster]) -> list[int]:
        return names.find(cluster, self.cluster_names, self.unlearnt)
