"""A trained model as text in and text out: generate, complete, score."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch

from reviewlm.clusters import names
from reviewlm.clusters.names import Cluster
from reviewlm.data.attributes import ANY, Attribute, requested
from reviewlm.data.columns import unique
from reviewlm.decoding.decoders import Decoder
from reviewlm.decoding.guidance import (
    Guidance,
    bias_by_kind,
    contrast,
    logit_bias,
    option,
    takes_shortlist,
    with_option,
)
from reviewlm.decoding.hypotheses import Hypotheses, Hypothesis, Policy, forced_tokens
from reviewlm.decoding.processors import Processors, no_blank, no_repeat
from reviewlm.decoding.scoring import read_all
from reviewlm.errors import InputError, strings
from reviewlm.fluent.backbone import Backbone
from reviewlm.fluent.model import Fluent
from reviewlm.fluent.prompts import Examples
from reviewlm.kept import NOWHERE, Kept
from reviewlm.lstm.protocol import LanguageModel, Tokenizer
from reviewlm.lstm.vocabulary import EOR, UNK
from reviewlm.privacy.screen import Screen
from reviewlm.settings import Sampling, Settings
from reviewlm.text.words import MAX_WORDS
from reviewlm.writer.once import decoded
from reviewlm.writer.rejection import Checks, Draft, Prompt, best_of
from reviewlm.writer.request import Request, parse

MAX_GENERATED = 1_000_000  # in one request
BATCH = 4_096  # reviews whose ids are held at a time
SHORTLIST = 100  # of fluent's 49,000 tokens, hardly ever are more plausible
CONTROL, MOST_CONTROL = 2 / 3, 4  # for each draft, the weight of fitting the condition beside that of making sense
COLUMNS = ["cluster", "cluster_name", "text", "model", "seed", "synthetic", "prefix", "log_likelihood", "score", "copy"]


def kinds_of(conditions: np.ndarray) -> np.ndarray:
    """For `bias_by_kind`: the code of the first attribute, where the last bias is that of `ANY`."""
    return conditions[:, 1].copy() if conditions.shape[1] > 1 else np.full(len(conditions), ANY)


@dataclass(frozen=True, repr=False)
class Generator:
    """Writes reviews of a chosen cluster, and says how likely a text is."""

    name: str
    model: LanguageModel
    tokenizer: Tokenizer
    cluster_names: Sequence[str]
    sampling: Sampling = field(default_factory=Sampling)
    guidance: Guidance = ()
    barred: tuple[int, ...] = ()  # words that it never writes by itself
    examples: Examples | None = None  # from which a model that reads a prompt gets new ones
    cleaned: bool = False  # whether it writes what the measures read: the cleaned form, copies and all
    screen: Callable[[], Screen] | None = None  # which knows the real reviews
    judge: Callable[[list[str]], np.ndarray] | None = None  # for `verify`
    unlearnt: tuple[int, ...] = ()  # clusters without a training review
    kept: Kept = NOWHERE  # in a stage, what a backbone has written

    def __repr__(self) -> str:
        return f"Generator({self.name!r}, {self.sampling})"

    @property
    def strengths(self) -> torch.Tensor | None:
        """Of its guidance, by cluster."""
        return option(self.guidance, "strengths")

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        """The columns that it has learnt."""
        return self.examples.attributes if self.examples else ()

    def generate(
        self,
        cluster: Cluster | Sequence[Cluster] = "all",
        n: int = 5,
        *,
        seed: int = 0,
        prefix: str | Iterable[str] = "",
        decoder: str = "sample",
        guidance: float | None = None,
        drafts: int | None = None,
        no_repeat: int | None = None,
        max_words: int | None = None,
        novel: bool = False,
        verify: bool = False,
        where: Mapping[str, object] = {},
        **options: Any,
    ) -> pd.DataFrame:
        """`n` reviews for each cluster and each prefix. `cluster` is an id or a name, a list of them, or "all".

        `options` are the decoder's. "sample" takes `top_k` (0 for every word), `top_p` and `temperature`, which default
        to what the model was evaluated with, as does `guidance`. "greedy" has one review to give. "beam" gives its
        best, up to `n`, and takes `beam_width` and `length_penalty`; "variable-beam" also takes `beam_threshold`.

        For each review that it samples, `fluent` writes so many `drafts`, and gives those that it rates highest.

        `where` asks for values of the columns in the setting `attributes`, as in {"rating": 1}.

        A review that is nearly a real one, or that repeats a personal detail of one, is drawn again. Where that cannot
        help, as in a search, it is marked as a `copy` or the detail is masked. `novel` gives no copy even then, and no
        repeat; `verify` only what the judge accepts. The result's `attrs` count the reviews that were `drawn`,
        `not_novel`, `personal` and `rejected`.

        Gives a row per review: cluster, cluster_name, text, model, seed, synthetic, log_likelihood, copy; with a
        prefix, that too; from a beam, the score that it ranked by; and the columns of `where`.
        """
        options |= {key: value for key, value in locals().items() if key in Request.model_fields}
        parts = list(self.stream(cluster, n, prefix=prefix, decoder=decoder, where=where, **options))
        reviews = pd.concat(parts, ignore_index=True)
        reviews.attrs = parts[-1].attrs
        return reviews

    def stream(
        self,
        cluster: Cluster | Sequence[Cluster] = "all",
        n: int = 5,
        *,
        prefix: str | Iterable[str] = "",
        decoder: str = "sample",
        where: Mapping[str, object] = {},
        **options: Any,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `generate`, a few thousand at a time."""
        writer, asked = self._where(where)
        clusters, prefixes = self._ids(cluster), strings(prefix, "a prefix") or [""]
        if not isinstance(n, Integral) or not 1 <= n * len(clusters) * len(prefixes) <= MAX_GENERATED:
            raise InputError(f"Cannot write n={n} per cluster. Ask for 1 to {MAX_GENERATED:,} reviews in all.")
        request, decode = parse(self.sampling, decoder, options)
        if options.get("drafts") not in (None, 1) and not (decode.draws and self.model.recipe.backbone):
            raise InputError("Only fluent takes drafts, and only with the decoder sample. Leave that out.")
        ids = {text: tuple(self._read(text)[1]) if text.strip() else () for text in prefixes}
        longest = max(map(len, ids.values())) + request.max_words + self.model.grace
        writer._check_room(longest, "Give a shorter prefix or a lower max_words.")
        prompts = [Prompt(c, self.cluster_names[c], t * bool(ids[t]), ids[t]) for c in clusters for t in prefixes]
        checks = Checks(
            lambda draft: self.tokenizer.cleaned(draft.prompt.typed, draft.ids),
            self.screen() if self.screen and (request.novel or not self.cleaned) else None,
            set() if request.novel else None,
            self.judge if request.verify else None,
        )
        unused = ["prefix"] * (not any(ids.values())) + ["copy"] * (not checks.screen)
        for drafts in writer._drafts(prompts, int(n), request, decode, checks):
            reviews = self._table(drafts, request.seed).drop(columns=unused).assign(**asked)
            reviews.attrs = dict(checks.counts) if checks.screen or checks.strict else {}
            yield reviews

    def under(self, conditions: np.ndarray, rng: np.random.Generator | None = None) -> "Generator":
        """The same model, whose clusters are these rows of a cluster and attribute codes. `rng` draws their prompts."""
        assert self.examples and self.strengths is not None
        guidance = with_option(self.guidance, "kinds", torch.from_numpy(kinds_of(conditions)))
        return replace(
            self,
            model=self.examples.prompted(self.model, conditions, rng),
            cluster_names=[self.cluster_names[cluster] for cluster in conditions[:, 0]],
            guidance=with_option(guidance, "strengths", self.strengths[conditions[:, 0]]),
        )

    def rated(self, seed: int, control: float) -> pd.DataFrame:
        """One draft of each cluster, unscreened: its `text`, and its `merit` under this weight of the condition."""
        request, decode = parse(self.sampling, "sample", {})
        starts = [[self.model.outputs + cluster] for cluster in range(len(self.cluster_names))]
        forced = forced_tokens(starts, request.max_words + self.model.grace)
        policy, rng = replace(self._policy(request, decode), control=control), torch.Generator().manual_seed(seed)
        found = [one for (one,) in decoded(decode, policy, forced, 1, rng, self.kept)]
        return pd.DataFrame(
            [(self.tokenizer.write("", one.ids[1:]), one.merit) for one in found], None, ["text", "merit"]
        )

    def drafting(self, drafts: int) -> "Generator":
        """The same, with this for its usual number of drafts."""
        return replace(self, sampling=self.sampling.model_copy(update={"drafts": drafts}))

    def as_in(self, settings: Settings) -> "Generator":
        """`fluent` with the backbone and the drafts of other settings. Its LSTM, prompts and logit bias stay."""
        if not isinstance(model := self.model, Fluent):
            raise InputError(f"The model {self.name} takes no preset. Leave that out, or choose fluent.")
        if settings.backbone != model.recipe.backbone:
            model = model.on(Backbone.load(settings.backbone, str(model.device)))
        return replace(self, model=model).drafting(settings.drafts)

    @torch.inference_mode()
    def next_word(self, cluster: int | None, words: Sequence[str] = (), guidance: float | None = None) -> pd.Series:
        """The log-probability of each token that may come next, perhaps under guidance. None is the null cluster."""
        if cluster is None and (guidance is not None or not self.model.recipe.every_step):
            raise InputError("Only a model such as steered has a null cluster, and it takes no guidance.")
        start = self.model.outputs + (len(self.cluster_names) if cluster is None else self._ids(cluster)[0])
        forced = forced_tokens([[start, *(self.tokenizer.encode(" ".join(words)) if words else ())]], 1)
        guided = () if guidance is None else self._guidance(guidance)
        review = Hypotheses(Policy(self.model.eval(), (UNK, *self.barred), guidance=guided), forced)
        for word in forced[0, 1:-2, None].to(self.model.device):
            review.append(word, review.next_words()[0, word])
        scores = review.next_words()[0].double()
        log_p = (scores if guidance is None else scores.log_softmax(0)).cpu().numpy()  # as any strength leaves them
        return pd.Series(log_p, list(map(self.tokenizer.token, range(len(log_p)))))[np.isfinite(log_p)]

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
        for number, scores in read_all(self.model.eval(), clusters, encoded):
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

    def _where(self, where: Mapping[str, object]) -> tuple["Generator", dict[str, str]]:
        """The generator for these values of its attributes, and the columns that show them."""
        if not where:
            return self, {}
        codes = requested(where, self.attributes, "Run the report with attributes={}, and choose the model fluent.")
        asked = {one.name: one.values[code] for one, code in zip(self.attributes, codes, strict=True) if code != ANY}
        narrowed = self.under(np.array([[cluster, *codes] for cluster in range(len(self.cluster_names))]))
        return narrowed, dict(zip(unique(asked, COLUMNS), asked.values(), strict=True))

    def _drafts(
        self, prompts: list[Prompt], n: int, request: Request, decode: Decoder, checks: Checks
    ) -> Iterator[list[Draft]]:
        """Those that pass, in batches."""
        policy, rng = self._policy(request, decode), torch.Generator().manual_seed(request.seed)
        text = self.tokenizer.cleaned if self.cleaned else self.tokenizer.write

        def draft(prompt: Prompt, found: Hypothesis) -> Draft:
            return Draft(prompt, found, text(prompt.typed, found.ids[1 + len(prompt.ids) :]))

        def write(batch: list[Prompt], each: int = 1) -> list[list[Draft]]:
            rows = {prompt: row for row, prompt in enumerate(dict.fromkeys(batch))}
            starts = [[self.model.outputs + prompt.cluster, *prompt.ids] for prompt in rows]
            forced = forced_tokens(starts, request.max_words + self.model.grace)[[rows[prompt] for prompt in batch]]
            pairs = zip(batch, decoded(decode, policy, forced, each, rng, self.kept), strict=True)
            return [[draft(prompt, one) for one in found] for prompt, found in pairs]

        if decode.draws:
            slots = (prompt for prompt in prompts for _ in range(n))
            draw = partial(best_of, request.drafts, lambda empty: [found[0] for found in write(empty)])
            while batch := list(itertools.islice(slots, BATCH // request.drafts)):
                yield checks.fill(batch, draw)
            return
        each = max(10 * max(n, 5), getattr(decode, "beam_width", 0) or 0) if checks.strict else n  # so enough are left
        for start in range(0, len(prompts), step := 1 + BATCH // each):
            yield [one for found in write(prompts[start : start + step], each) for one in checks.best(found, n)]

    def _table(self, drafts: list[Draft], seed: int) -> pd.DataFrame:
        def row(draft: Draft) -> tuple[Any, ...]:
            asked, found, copy = draft.prompt, draft.hypothesis, draft.copy
            written = asked.cluster, asked.name, draft.text, self.name, seed, not copy, asked.typed
            return *written, found.log_likelihood, found.score, copy

        reviews = pd.DataFrame(map(row, drafts), columns=COLUMNS).dropna(axis="columns", how="all")
        if self.cleaned and (backbone := self.model.recipe.backbone):  # whose text cannot be spelt back
            written = [self.tokenizer.write(draft.prompt.typed, draft.ids) for draft in drafts]
            return reviews.assign(original_text=written, backbone=backbone)
        return reviews

    def _policy(self, request: Request, decoder: Decoder) -> Policy:
        """The logit bias was fitted to sampling, so no search gets it."""
        banned = self.barred if self.sampling.allow_unknown and self.cleaned else (UNK, *self.barred)
        guidance = [
            one
            for one in self._guidance(request.guidance)
            if decoder.draws or one.func not in (logit_bias, bias_by_kind)
        ]
        rules: Processors = [no_blank, partial(no_repeat, n=request.no_repeat)]
        control = min(CONTROL * request.drafts, MOST_CONTROL)
        control *= min(1, 1 if request.guidance is None else request.guidance)
        shortlist = SHORTLIST * takes_shortlist(tuple(guidance))
        return Policy(self.model.eval(), banned, rules, guidance, shortlist, control if request.drafts > 1 else None)

    def _guidance(self, strength: float | None) -> Guidance:
        """At a strength of 1, `contrast` leaves the model to itself, and so nothing to make up for."""
        if strength is None or (strength == 1 and not self.guidance):
            return self.guidance
        if self.strengths is None:
            raise InputError(f"The model {self.name} takes no guidance. Leave that out, or choose steered or fluent.")
        if strength == 1 and any(one.func is contrast for one in self.guidance):
            return ()
        return with_option(self.guidance, "strengths", torch.full_like(self.strengths, strength))

    def _check_room(self, tokens: int, remedy: str) -> None:
        if tokens > self.model.context:
            room = f"The backbone of {self.name} has room for {self.model.context:,} tokens"
            raise InputError(f"{room}, and this takes {tokens:,}. {remedy}")

    def _read(self, text: str) -> tuple[list[str], list[int]]:
        words, ids = self.tokenizer.read(text)
        if not words:
            raise InputError(f"There is no word in {text!r:.60}. Give some text.")
        if len(words) > MAX_WORDS:
            raise InputError(f"The text {text!r:.40}... has more than {MAX_WORDS:,} words. Give a part of it.")
        return words, ids

    def _ids(self, cluster: Cluster | Sequence[Cluster]) -> list[int]:
        return names.find(cluster, self.cluster_names, self.unlearnt)
