"""Word vectors for a vocabulary: (V, D), with NaN in the row of a token that has none."""

import contextlib
import importlib.util
import io
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import regex

from reviewlm.errors import InputError
from reviewlm.lstm.vocabulary import SPECIAL_TOKENS, Vocabulary

MAX_SIZE = 4_096  # numbers in a vector
_NUMBER = regex.compile(r"[-+]?\.?\d[-+.\deE]*")
_REMEDY = "Give a GloVe or word2vec file, or a name such as glove-wiki-gigaword-50."


def locate_vectors(source: str) -> Path | None:
    """The file that `source` is, or None if it is a name for gensim to download."""
    if not importlib.util.find_spec("gensim"):
        raise InputError("The setting vectors needs gensim. Install it with: pip install 'gensim>=4.4'")
    if (path := Path(source).expanduser()).is_file():
        return path.absolute()
    if path.exists() or not source.replace("-", "").isalnum():
        raise InputError(f"There is no file {source}. {_REMEDY}")
    return None


def load_vectors(source: str, vocabulary: Vocabulary) -> np.ndarray:
    """From a GloVe or word2vec file, or by a name that gensim knows."""
    path, wanted = locate_vectors(source), {one for word in vocabulary.words for one in _spellings(word)}
    try:
        keyed = _read(path, wanted) if path else _download(source)
        size = keyed.vector_size
    except (OSError, EOFError, ValueError, AttributeError, TypeError, MemoryError, zlib.error) as error:
        cause = str(error).strip().partition("\n")[0][:100].rstrip(".")
        hint = "" if path else " The first use of a name needs the network."
        raise InputError(f"Cannot load vectors={source} ({cause}). {_REMEDY}{hint}") from None
    if not 2 <= size <= MAX_SIZE:
        raise InputError(f"{source} has {size:,} numbers for a word, and not 2 to {MAX_SIZE:,}. {_REMEDY}")

    vectors = np.full((len(vocabulary), size), np.nan, np.float32)
    for row, word in enumerate(vocabulary.words, len(SPECIAL_TOKENS)):
        if found := next((spelling for spelling in _spellings(word) if spelling in keyed), None):
            vectors[row] = keyed[found]
    if not count_known(vectors):
        raise InputError(f"{source} has none of the vocabulary's words. Give vectors for the reviews' language.")
    return vectors


def count_known(vectors: np.ndarray) -> int:
    return int(np.isfinite(vectors).all(1).sum())


def _spellings(word: str) -> tuple[str, ...]:
    return word, word.lower(), word.title(), word.upper()  # some sets keep the case


def _read(path: Path, wanted: set[str]) -> Any:
    """Of a text file, which may hold millions of words, gensim gets only the lines of the `wanted` ones."""
    from gensim import models, utils

    if ".bin" in [suffix.lower() for suffix in path.suffixes[-2:]]:
        return models.KeyedVectors.load_word2vec_format(str(path), binary=True)
    with utils.open(str(path), encoding="utf-8-sig") as file:
        rows = [line.split() for line in file if line.partition(" ")[0] in wanted]
    # A row of two fields is word2vec's header. A word after a word is a phrase, as in GloVe's 840B.
    rows = [row for row in rows if len(row) > 2 and _NUMBER.fullmatch(row[1])]
    if not rows:
        raise ValueError("no line is a word of the vocabulary and its numbers, with spaces between")
    if odd := [row[0] for row in rows if len(row) != len(rows[0])]:
        raise ValueError(f"{odd[0]!r} has not as many numbers as {rows[0][0]!r}")
    numbers = {word: rest for word, *rest in reversed(rows)}  # of a word that stands twice, the first
    keyed = models.KeyedVectors(len(rows[0]) - 1)
    keyed.add_vectors(list(numbers), np.array(list(numbers.values()), np.float32))
    return keyed


def _download(name: str) -> Any:
    from gensim import downloader

    with contextlib.redirect_stdout(io.StringIO()):  # its progress bar would fill the notebook
        return downloader.load(name)
