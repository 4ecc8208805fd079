"""What a recipe takes from a run: the reviews to learn from, and the vectors that its words start from."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from reviewlm.text.vectors import load_vectors
from reviewlm.text.vocabulary import SPECIAL_TOKENS, Encoder, Vocabulary
from reviewlm.training.batches import Sequences
from reviewlm.training.recipe import Recipe


def encode_splits(reviews: pd.DataFrame, vocabulary: Encoder, recipe: Recipe) -> list[Sequences]:
    """The training, validation and test reviews."""
    training, *held_out = (reviews[reviews["split"] == name] for name in ("train", "validation", "test"))
    if recipe.distinct:
        training = training.drop_duplicates(["text", "cluster"])
    return [Sequences.encode(split["text"], split["cluster"], vocabulary) for split in (training, *held_out)]


def first_vectors(
    source: str, vocabulary: Vocabulary, recipe: Recipe, embed: Callable[[Iterable[str]], np.ndarray]
) -> np.ndarray | None:
    """Those of the setting `vectors`; failing that, if the recipe says so, the embedder's of each word alone."""
    if source:
        return load_vectors(source, vocabulary)
    if recipe.embedded_words:
        return np.pad(embed(vocabulary.words), [(len(SPECIAL_TOKENS), 0), (0, 0)], constant_values=np.nan)
    return None
