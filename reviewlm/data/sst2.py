"""SST-2 (Socher et al., 2013) as GLUE has it: `train.tsv` of phrases and `dev.tsv` of sentences, both tokenised."""

from pathlib import Path

import numpy as np
import pandas as pd

from reviewlm.data import named, prepare
from reviewlm.data.named import SST2_FILES as FILES
from reviewlm.errors import InputError
from reviewlm.settings import Settings


def locate(source: str) -> list[Path]:
    """The two files, given their folder, one of them, or the name sst2. For any other source, none."""
    path = Path(source).expanduser()
    folder = path.parent if path.name in FILES else path
    if all((folder / name).is_file() for name in FILES):
        return [folder / name for name in FILES]
    if named.is_name(source):
        return named.locate(source) if source == "sst2" else []
    if folder.is_dir():
        lacking = " and ".join(name for name in FILES if not (folder / name).is_file())
        raise InputError(f"The folder {folder} lacks {lacking}. Give SST-2's folder, or reviews under another name.")
    if not path.exists():
        raise InputError(f"There is no {source}. Give SST-2's folder, the name sst2, or a file of reviews.")
    return []


def load(paths: list[Path], max_reviews: int, seed: int) -> pd.DataFrame:
    """text and split. Half of dev.tsv is for validation and half for test, since the training phrases overlap."""
    common = {"tokenizer": "whitespace", "sentences": 0, "max_words": 100, "seed": seed}
    training, held_out = (
        prepare.load(Settings.model_validate({"data": path, "max_reviews": most, **common})).reviews[["text"]]
        for path, most in zip(paths, [max_reviews, 0], strict=True)
    )
    if len(held_out) < 2:
        raise InputError(f"{paths[1]} has one sentence, too few for a validation and a test split. Give more.")
    halves = np.random.default_rng(seed).permutation(np.resize(prepare.SPLITS[1:], len(held_out)))
    return pd.concat([training.assign(split="train"), held_out.assign(split=halves)], ignore_index=True)
