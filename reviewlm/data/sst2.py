"""SST-2 (Socher et al., 2013) as GLUE has it: `train.tsv` of phrases and `dev.tsv` of sentences, both tokenised."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from reviewlm.data import named, prepare
from reviewlm.data.named import SST2_FILES as FILES
from reviewlm.errors import InputError
from reviewlm.settings import LectureSettings, Settings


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


def lecture_corpus(settings: LectureSettings) -> prepare.Corpus:
    """SST-2, or the first sentence of each review of any other data. Its reviews have the column `split`."""
    if not (paths := locate(settings.data)):
        reading = settings.model_dump(include={"data", "text_column", "encoding", "max_reviews", "seed"})
        corpus = prepare.load(Settings.model_validate({**reading, "sentences": 1}))
        return replace(corpus, reviews=corpus.split(settings.seed))

    common = {"tokenizer": "whitespace", "sentences": 0, "max_words": 100, "seed": settings.seed}
    training, held_out = (
        prepare.load(Settings.model_validate({"data": path, "max_reviews": most, **common}))
        for path, most in zip(paths, [settings.max_reviews, 0], strict=True)
    )
    if len(held_out.raw) < 2:
        raise InputError(f"{paths[1]} has one sentence, too few for a validation and a test split. Give more.")
    # The training phrases overlap, so half of dev.tsv is for validation and half for test.
    halves = np.random.default_rng(settings.seed).permutation(np.resize(prepare.SPLITS[1:], len(held_out.raw)))
    parts = [training.reviews.assign(split="train"), held_out.reviews.assign(split=halves)]
    return replace(
        training,
        reviews=pd.concat(parts, ignore_index=True)[["text", "split"]],
        raw=pd.concat([training.raw, held_out.raw], ignore_index=True),
        origins=training.origins + held_out.origins,
        dropped=dict(Counter(training.dropped) + Counter(held_out.dropped)),
        data=training.data + held_out.data,
        is_sst2=True,
    )
