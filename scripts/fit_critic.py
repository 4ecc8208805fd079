"""Fits the critic of a backbone, and adds it to the package's: python scripts/fit_critic.py BACKBONE LABELS.csv

The file has a row for each text that was read blind: the `prompt` after which it was written, the `text`, whether it
is `real`, and whether it is `readable`. Ours had validation reviews and drafts, of films and of Amazon's products.
"""

import sys

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from reviewlm.fluent import critic
from reviewlm.fluent.backbone import Backbone

LONGEST = 110  # tokens that are read of a text
PENALTY = 2.0  # the regression's C is this over the width of the backbone


def read(backbone: Backbone, labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The mean features of each text, and its tokens."""
    encode, places, parts = backbone.tokenizer.encode, [], []
    for prompt, rows in labels.groupby("prompt").indices.items():
        texts = [encode(" " + text)[:LONGEST] for text in labels["text"].iloc[rows]]
        with torch.inference_mode():
            parts.append(critic.read(backbone.network, [*backbone.tokenizer.start, *encode(prompt)], texts))
        places.extend(rows)
    summed, tokens = (torch.cat(part).cpu().numpy()[np.argsort(places)] for part in zip(*parts, strict=True))
    return summed / tokens[:, None], tokens


def fit(means: np.ndarray, tokens: np.ndarray, labels: pd.DataFrame) -> torch.Tensor:
    """What the drafts' length explains of its verdict is taken off."""
    scaler, drafts = StandardScaler().fit(means), ~labels["real"].to_numpy(bool)
    regression = LogisticRegression(C=PENALTY / means.shape[1], max_iter=1_000)
    weights = regression.fit(scaler.transform(means), labels["readable"]).coef_[0] / scaler.scale_
    return torch.tensor(np.r_[weights, -np.polyfit(np.log(tokens[drafts]), means[drafts] @ weights, 1)]).float()


if __name__ == "__main__":
    chosen, table = Backbone.load(sys.argv[1]), pd.read_csv(sys.argv[2], keep_default_na=False)
    fitted = {critic.key(chosen.network): fit(*read(chosen, table), table)}
    save_file({name: one.clone() for name, one in load_file(critic.CRITICS).items()} | fitted, critic.CRITICS)
