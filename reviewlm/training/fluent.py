"""A new `fluent`, ready to be trained: its tokens, each cluster's prompt, and a first guess at the evidence."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from reviewlm.clusters.assignment import Clustering
from reviewlm.decoding.guidance import Guidance
from reviewlm.model.backbone import Backbone
from reviewlm.model.fluent import Architecture, Fluent
from reviewlm.text.cleaning import clean
from reviewlm.text.original import SENTENCE_END, as_written
from reviewlm.text.subwords import Subwords, library_ids
from reviewlm.text.vocabulary import SPECIAL_TOKENS
from reviewlm.training.recipe import Recipe

# These were chosen by reading blind, beside validation reviews of two corpora.
PROMPT, LABEL = 170, "Review:"  # the tokens of a prompt, and what stands before each review in it
SHORTEST, LONGEST = 8, 50  # words of a review in a prompt
STRENGTH, TEMPERATURE, PLAUSIBLE, PATIENCE, REPETITION = 2.3, 0.8, 0.06, 2.0, 1.0
TYPICAL = 0.6  # the weight of a review's likeness to the whole corpus, beside its margin, in the choice of examples
SHARPNESS = 2.0  # log-odds for a standard deviation of the judge's score
MOST = 50_000  # training reviews from which the prompts and the first evidence are taken


def with_written(reviews: pd.DataFrame, originals: pd.Series | None, spellings: Mapping[str, str]) -> pd.DataFrame:
    """Each review's `text`, `cluster` and `split`; and as `written`, with a stop at its end.

    Reviews that the user has tokenised have no `originals`, and are learnt as they are.
    """
    if originals is None:
        written = [text if SENTENCE_END.search(text) else f"{text} ." for text in reviews["text"]]
    else:
        written = [_closed(as_written(*both, spellings)) for both in zip(originals, reviews["text"], strict=True)]
    return reviews[["text", "cluster", "split"]].assign(written=written)


def new_fluent(
    recipe: Recipe,
    backbone: Backbone,
    tokens: Subwords,
    training: pd.DataFrame,
    clustering: Clustering,
    rare: Collection[str],
) -> Fluent:
    """`training` holds distinct reviews `with_written`. One with a `rare` word is a prompt's last resort."""
    torch.manual_seed(recipe.seed)
    training = training.sample(min(len(training), MOST), random_state=recipe.seed)
    vectors = clustering.embedder(training["text"])
    scores = clustering.scores(vectors)  # (N, k)
    # The clearest members of a cluster are often the least like a review, and would lead the backbone out of the genre.
    merit = scale(_margins(scores, training["cluster"].to_numpy())) + TYPICAL * scale(vectors @ vectors.mean(0, float))
    prompts = _prompts(backbone, training.assign(merit=merit), rare, len(clustering))
    model = Fluent(
        Architecture(len(clustering), recipe.hidden_size, prompts.shape[1], recipe.dropout), backbone, tokens
    )
    with torch.no_grad():
        model.prompts.copy_(prompts)
        model.hazard.copy_(_hazard(model, map(tokens.encode, training["written"])))
        model.evidence.weight.zero_()
        if tokens.common and scores.shape[1] > 1:
            evidence = _first_evidence(tokens, training["written"], scores, clustering)
            model.evidence.weight[len(SPECIAL_TOKENS) :] = torch.from_numpy(evidence)
    return model.to(backbone.network.device)


def guidance(k: int) -> Guidance:
    """Digits are tokens, and may stand twice in a row."""
    return Guidance(torch.full((k,), STRENGTH), PLAUSIBLE, PATIENCE, REPETITION, stutter=0, own_end=True, always=True)


def rare_in_prompts(model: Fluent, tokens: Subwords) -> tuple[int, ...]:
    """The tokens there that only one training review holds. The backbone would be apt to copy them."""
    ids = np.unique(tokens.ours[model.prompts.cpu().numpy()])
    return tuple(ids[(ids >= tokens.known) & ~tokens.closes[ids]].tolist())


def _closed(text: str) -> str:
    return text if SENTENCE_END.search(text) else text.rstrip(",;:") + "."


def _hazard(model: Fluent, reviews: Iterable[list[int]]) -> torch.Tensor:
    """Counted, since a few hundred updates would not take the log-odds far enough from zero."""
    stops = [model.stops(torch.tensor([ids]))[0] for ids in reviews]
    ended = torch.stack([row[-1] for row in stops]).bincount(minlength=len(model.hazard))
    return ((ended + 0.5) / (torch.cat(stops).bincount(minlength=len(ended)) - ended + 0.1)).log()


def _margins(scores: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """How far the judge puts each review's own cluster ahead of the next."""
    own = np.arange(scores.shape[1]) == clusters[:, None]
    return (scores[own] - np.where(own, scores.min(), scores).max(1)).astype(float)


def _prompts(backbone: Backbone, training: pd.DataFrame, rare: Collection[str], k: int) -> torch.Tensor:
    """Each cluster's reviews of most `merit`, the best last, and the label of one more: the backbone's ids (k, L).

    All are cut at the front to one length, so that a batch needs no padding.
    """
    library, ranked = backbone.tokenizer, training.sort_values("merit", ascending=False, kind="stable")
    label = library_ids(library, "\n\n" + LABEL)

    def examples(reviews: pd.DataFrame, with_rare: bool = False) -> Iterator[list[int]]:
        for text, written in zip(reviews["text"], reviews["written"], strict=True):
            opening = clean(text, sentences=2, max_words=LONGEST)
            if opening and with_rare == any(word in rare for word in (*opening.split(), *text.split()[:LONGEST])):
                shown = written if written == text == opening else _closed(as_written(written, opening, {}))
                yield label + library_ids(library, " " + shown)

    rows = []
    for cluster in range(k):
        ids, own = label, ranked[ranked["cluster"] == cluster]
        lengths = own["text"].str.count(" ") + 1
        fitting = lengths >= min(max(SHORTEST, lengths.quantile(0.3)), lengths.quantile(0.9))
        others = ranked[ranked["cluster"] != cluster][::-1]  # fill up the prompt of a small cluster
        last_resort = examples(pd.concat([own, others]), with_rare=True)  # in a tiny corpus, nearly all have one
        for example in itertools.chain(examples(own[fitting]), examples(own[~fitting]), examples(others), last_resort):
            if len(ids := example + ids) >= PROMPT:
                break
        rows.append(ids)
    length = int(min(PROMPT, backbone.context // 2, *map(len, rows)))
    first = [] if library.bos_token_id is None else [library.bos_token_id]
    return torch.tensor([first + ids[-length:] for ids in rows])


def _first_evidence(tokens: Subwords, texts: pd.Series, scores: np.ndarray, clustering: Clustering) -> np.ndarray:
    """A ridge regression of the judge's scores on the tokens that a review holds, (tokens, k).

    It shrinks towards what the judge says of each token alone, so a token that is seldom seen gets a fair value too.
    """

    def centred(table: np.ndarray) -> np.ndarray:
        return table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()

    ids = range(len(SPECIAL_TOKENS), tokens.known)
    held = CountVectorizer(analyzer=tokens.encode, vocabulary=ids, binary=True).transform(texts)
    lengths = np.asarray(held.sum(1)).clip(min=1)
    held, scores = held.multiply(lengths**-0.5).tocsr(), centred(scores)
    alone = centred(clustering.scores(clustering.embedder.once(tokens.pieces[token].strip().lower() for token in ids)))
    guess = centred(held @ alone)
    trust = (guess * scores).sum() / max((guess**2).sum(), 1e-12)
    weights = trust * alone + Ridge().fit(held, scores - trust * guess).coef_.T
    return weights * SHARPNESS / max(scores.std(), 1e-12) / lengths.mean() ** 0.5
