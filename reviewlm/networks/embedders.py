"""Models of sentence-transformers: the usual kind by our own `BERT`, and any other by the library."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch.nn import functional as F

from reviewlm.hardware import cores
from reviewlm.hardware.linear import speed_up
from reviewlm.networks.bert import BERT
from reviewlm.networks.files import Files


class SentenceBERT:
    """Equals `SentenceTransformer` for a model that it `suits`."""

    @staticmethod
    def suits(files: Files) -> bool:
        """A BERT whose states are averaged, and perhaps normalised."""
        if _modules(files) not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
            return False
        own, pooling = files.json("sentence_bert_config.json"), files.json("1_Pooling/config.json")
        return (
            [key for key, value in pooling.items() if "mode" in key and value] == ["pooling_mode_mean_tokens"]
            and pooling.get("include_prompt", True)
            and bool(own.get("max_seq_length") and not own.get("do_lower_case"))
            and not files.json("config_sentence_transformers.json").get("default_prompt_name")
            and BERT.suits(files)
            and files.have("tokenizer.json")
        )

    def __init__(self, files: Files) -> None:
        self.window: int = files.json("sentence_bert_config.json")["max_seq_length"]
        self._bert, self._tokenizer, self._normalised = BERT(files), files.tokenizer(), "Normalize" in _modules(files)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._ids(texts)))

    def __call__(self, texts: Sequence[str], prefix: str = "") -> np.ndarray:
        whole = self._ids([prefix + text for text in texts])
        ids = [row if len(row) <= self.window else row[: self.window - 1] + row[-1:] for row in whole]
        vectors = torch.stack(self._bert(ids, lambda states: states.mean(1)))
        return (F.normalize(vectors) if self._normalised else vectors).numpy()

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [one.ids for one in self._tokenizer.encode_batch_fast([text.strip() for text in texts])]


class LibraryEmbedder:
    """It is called as `SentenceBERT` is. A model without a `window` has 0."""

    def __init__(self, files: Files, device: torch.device) -> None:
        from sentence_transformers import SentenceTransformer

        self._model, self._device = SentenceTransformer(files.name, device=str(device), **files.options()), device
        speed_up(self._model, narrow=True)
        self.window = window if isinstance(window := self._model.max_seq_length, int) else 0

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """In tokens, up to one more than the window."""
        if not (self.window and callable(tokenizer := getattr(self._model, "tokenizer", None))):
            return list(map(len, texts))
        return list(map(len, tokenizer(list(texts), truncation=True, max_length=self.window + 1)["input_ids"]))

    def __call__(self, texts: Sequence[str], prefix: str = "") -> np.ndarray:
        """The library batches by characters. By tokens, a quarter less of each batch is padding."""
        size, order = 32 if self._device.type == "cpu" else 256, np.argsort(self.lengths(texts), kind="stable")
        batches = [[texts[row] for row in order[start : start + size]] for start in range(0, len(texts), size)]
        encode = partial(self._model.encode, prompt=prefix or None, batch_size=size, show_progress_bar=False)
        if len(batches) > 1:
            encode(["."])  # sets the tokenizer's padding, which two threads must not do at once
        vectors = cores.side_by_side(encode, batches[::-1], self._device)  # the longest first, to end together
        return np.concatenate(vectors[::-1])[np.argsort(order)]


def _modules(files: Files) -> list[str]:
    return [module["type"].removeprefix("sentence_transformers.models.") for module in files.json("modules.json")]
