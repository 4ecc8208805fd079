"""A new `fluent`, ready to be trained: its tokens, each cluster's prompt, and a first guess at the evidence."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from reviewlm.clusters.assignment import Clustering
from reviewlm.data.attributes import ANY, Attribute, conditions
from reviewlm.decoding import guidance as steps
from reviewlm.fluent.backbone import Backbone
from reviewlm.fluent.model import Fluent
from reviewlm.fluent.prompts import Examples
from reviewlm.fluent.subwords import Subwords
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import SPECIAL_TOKENS, rare_words
from reviewlm.text.original import SENTENCE_END, as_written, closed

# These were chosen by reading blind, beside validation reviews of two corpora.
STRENGTH, TEMPERATURE, PLAUSIBLE, EARLY_END, REPEAT = 3.2, 0.8, 0.025, 2.0, 1.0
WHOLE = 2.2, 0.06  # the strength and the plausible share for whole reviews, which have cues, and more room to go astray
FIRST_WORD = 0.009  # at a free start: a review can open in many ways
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
        written = [closed(as_written(*both, spellings)) for both in zip(originals, reviews["text"], strict=True)]
    return reviews[["text", "cluster", "split"]].assign(written=written)


def new_fluent(
    recipe: Recipe,
    backbone: Backbone,
    reviews: pd.DataFrame,
    written: pd.DataFrame,
    clustering: Clustering,
    cleaning: Mapping[str, Any],
    attributes: Sequence[Attribute],
    sentences_shown: int,
) -> tuple[Fluent, Examples, np.ndarray]:
    """The untrained model, the reviews for its prompts, and the number of each review's condition.

    It learns `written`, which is `with_written` under this `cleaning`. The judges read the text of `reviews`.
    """
    torch.manual_seed(recipe.seed)
    k, own = len(clustering), conditions(reviews, attributes)
    coded = written.assign(**{f"code {i}": own[:, 1 + i] for i in range(len(attributes))})
    distinct = coded[coded["split"] == "train"].drop_duplicates("text")
    tokens = Subwords.build(backbone.tokenizer, distinct["written"], cleaning)
    training = distinct.sample(min(len(distinct), MOST), random_state=recipe.seed)
    vectors = clustering.embedder(reviews["text"][training.index])

    judges = [clustering]
    for i, attribute in enumerate(attributes):
        known = (codes := training[f"code {i}"].to_numpy()) != ANY
        judges.append(Clustering.of_labels(clustering.embedder, vectors[known], codes[known], len(attribute.values)))
        lead = np.take_along_axis(scale(judges[-1].scores(vectors).astype(float)), codes[:, None], 1)[:, 0]
        training[f"clarity {i}"] = pd.Series(lead, training.index).groupby(codes).rank(pct=True)
    # The clearest members of a cluster are often the least like a review, and would lead the backbone out of the genre.
    margins = _margins(clustering.scores(vectors), training["cluster"].to_numpy())
    training["merit"] = scale(margins) + TYPICAL * scale(vectors @ vectors.mean(0, float))
    examples = Examples.of(training.drop(columns="split"), rare_words(distinct["text"]), sentences_shown, attributes)

    alone = np.c_[range(k), np.full((k, len(attributes)), ANY)]
    if sentences_shown:  # whole reviews get random prompts
        examples = examples.criticised(backbone, alone)
    prompts = examples.prompts(backbone.tokenizer, alone, backbone.context)
    model = Fluent(recipe, backbone, tokens, [k, *(len(one.values) for one in attributes)], prompts.shape[1])
    numbers, seen = pd.MultiIndex.from_arrays(np.r_[alone, own].T).factorize()
    with torch.no_grad():
        model.conditions = torch.tensor(seen.tolist())
        model.prompts.copy_(torch.from_numpy(prompts))
        model.hazard.copy_(_hazard(model, map(tokens.encode, training["written"])))
        model.evidence.weight.zero_()
        if tokens.common and sum(model.classes) > 1:
            evidence = _first_evidence(tokens, training["written"], vectors, judges)
            model.evidence.weight[len(SPECIAL_TOKENS) :] = torch.from_numpy(evidence)
    return model.to(backbone.device), examples, numbers[k:]


def guidance(k: int, *, whole: bool = False) -> steps.Guidance:
    """Digits are tokens, so one may stand twice in a row."""
    strength, share = WHOLE if whole else (STRENGTH, PLAUSIBLE)
    return (
        partial(steps.steer, strengths=torch.full((k,), strength), share=share),
        *[partial(steps.free_start, share=FIRST_WORD)] * whole,
        partial(steps.price_repeats, price=REPEAT),
        partial(steps.own_end),
        partial(steps.delay_end, price=EARLY_END),
    )


def _hazard(model: Fluent, reviews: Iterable[list[int]]) -> torch.Tensor:
    """Counted, since a few hundred updates would not take the log-odds far enough from zero."""
    stops = [model.stops(torch.tensor([ids]))[0] for ids in reviews]
    ended = torch.stack([row[-1] for row in stops]).bincount(minlength=len(model.hazard))
    return ((ended + 0.5) / (torch.cat(stops).bincount(minlength=len(ended)) - ended + 0.1)).log()


def _margins(scores: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """How far the judge puts each review's own cluster ahead of the next."""
    own = np.arange(scores.shape[1]) == clusters[:, None]
    return (scores[own] - np.where(own, scores.min(), scores).max(1)).astype(float)


def _first_evidence(tokens: Subwords, texts: pd.Series, vectors: np.ndarray, judges: list[Clustering]) -> np.ndarray:
    """A ridge regression of each judge's scores on the tokens that a review holds, (tokens, classes).

    It shrinks towards what the judge says of each token alone, so a token that is seldom seen gets a fair value too.
    """

    def centred(table: np.ndarray) -> np.ndarray:
        return table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()

    def of_judge(judge: Clustering) -> np.ndarray:
        scores, alone = centred(judge.scores(vectors)), centred(judge.scores(pieces))
        guess = centred(held @ alone)
        trust = (guess * scores).sum() / max((guess**2).sum(), 1e-12)
        weights = trust * alone + Ridge().fit(held, scores - trust * guess).coef_.T.reshape(alone.shape)
        return weights * SHARPNESS / max(scores.std(), 1e-12) / lengths.mean() ** 0.5

    ids = range(len(SPECIAL_TOKENS), tokens.known)
    held = CountVectorizer(analyzer=tokens.encode, vocabulary=ids, binary=True).transform(texts)
    lengths = np.asarray(held.sum(1)).clip(min=1)
    held = held.multiply(lengths**-0.5).tocsr()
    pieces = judges[0].embedder.once(tokens.pieces[token].strip().lower() for token in ids)
    return np.hstack(list(map(of_judge, judges)))
