"""Do generated reviews pass for real ones? A measure is NaN where there are too few reviews to take it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from reviewlm import pretrained
from reviewlm.hardware import cores

FOLDS = 5
STRONG_C = 0.01  # of the strong detector's regression
TOKENS_AT_ONCE = 256  # under the language model; more would be mostly padding in a small sample


def detector_auc(
    real: Sequence[str], generated: Sequence[str], embed: Callable[[list[str]], np.ndarray], seed: int = 0
) -> float:
    """How well the better of two detectors tells the sets apart: 0.5 is not at all, 1 is always.

    A text counts once in each set and lies in one fold, or the detectors would score by remembering its copies.
    """
    real, generated = list(dict.fromkeys(real)), list(dict.fromkeys(generated))
    if min(len(real), len(generated)) < FOLDS:
        return np.nan
    texts, labels = [*real, *generated], np.repeat([0, 1], [len(real), len(generated)])
    folds = list(StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed).split(texts, labels, groups=texts))
    if any(len(set(labels[held_out])) < 2 for _, held_out in folds):
        return np.nan
    detectors = [(LogisticRegression(max_iter=1_000), embed(texts)), (word_classifier(), texts)]
    return max(
        float(cross_val_score(detector, inputs, labels, cv=folds, scoring="roc_auc").mean())
        for detector, inputs in detectors
    )


def strong_detector_auc(real: np.ndarray, generated: np.ndarray, seed: int = 0) -> float:
    """The same on `encoder_states` of distinct texts, which show grammar and sense, and not only the words."""
    if min(len(real), len(generated)) < FOLDS:
        return np.nan
    detector = make_pipeline(StandardScaler(), LogisticRegression(C=STRONG_C, max_iter=1_000))
    labels = np.repeat([0, 1], [len(real), len(generated)])
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    return float(cross_val_score(detector, np.vstack([real, generated]), labels, cv=folds, scoring="roc_auc").mean())


def encoder_states(texts: Sequence[str], model_name: str, device: str = "auto") -> np.ndarray:
    """For each text, the mean over its tokens of a middle layer of a pretrained encoder."""
    model, tokenizer = pretrained.encoder(model_name, device)

    def mean_states(batch: Any) -> np.ndarray:
        states, counted = model(**batch.to(model.device)).last_hidden_state, batch["attention_mask"][..., None]
        return ((states * counted).sum(1) / counted.sum(1)).float().cpu().numpy()

    ids = tokenizer(list(texts), truncation=True, max_length=512)["input_ids"]
    by_length = np.argsort([-len(row) for row in ids], kind="stable")
    batches = [
        tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
        for rows in np.split(by_length, range(16, len(texts), 16))
    ]
    return np.concatenate(cores.side_by_side(mean_states, batches, model.device))[np.argsort(by_length)]


def usefulness(generated: pd.DataFrame, real: pd.DataFrame, test: pd.DataFrame) -> float:
    """Test accuracy of a cluster classifier trained on `generated`, over that of one trained on `real`."""
    if any(len(t) < 4 * t["cluster"].nunique() or t["cluster"].nunique() < 2 for t in (generated, real)):
        return np.nan
    synthetic, natural = (
        word_classifier().fit(table["text"], table["cluster"]).score(test["text"], test["cluster"])
        for table in (generated, real)
    )
    return float(synthetic / natural) if natural else np.nan


def outside_perplexity(texts: Sequence[str], model_name: str, device: str = "auto") -> float:
    """The perplexity of `texts`, per token, under a pretrained language model that never saw this corpus."""
    import torch

    model, tokenizer = pretrained.language_model(model_name, device)
    limit = getattr(model.config, "max_position_embeddings", 1_024) - 1  # BLOOM and its like name none
    encoded = sorted(([tokenizer.eos_token_id, *tokenizer.encode(text)[:limit]] for text in texts), key=len)

    def loss(rows: list[torch.Tensor]) -> float:
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1).to(model.device)
        inputs = ids[:, :-1].clamp(min=0)  # padding comes last, so no word attends to it
        logits = model(inputs, attention_mask=torch.ones_like(inputs), use_cache=False).logits.flatten(0, 1).float()
        return torch.nn.functional.cross_entropy(logits, ids[:, 1:].flatten(), ignore_index=-1, reduction="sum").item()

    batches: list[list[torch.Tensor]] = []
    for ids in reversed(encoded):
        if not batches or (len(batches[-1]) + 1) * len(batches[-1][0]) > TOKENS_AT_ONCE:
            batches.append([])
        batches[-1].append(torch.tensor(ids))
    total = sum(cores.side_by_side(loss, batches, model.device))
    return float(np.exp(total / sum(len(ids) - 1 for ids in encoded)))


def word_classifier() -> Pipeline:
    words = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True)
    return make_pipeline(words, LogisticRegression(C=10, max_iter=1_000))
