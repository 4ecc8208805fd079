"""A pretrained language model's tokenizer, which needs no `transformers` where its files say all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reviewlm.networks.files import Files

_AS_SAVED = ("GPT2Tokenizer", "PreTrainedTokenizerFast", "TokenizersBackend")  # any other class may change something


@dataclass(frozen=True)
class Tokenizer:
    """It reads the name of a special token, such as <|endoftext|>, as text like any other."""

    backend: Any  # of the library `tokenizers`
    special: frozenset[int]
    start: tuple[int, ...]  # the id that opens a text, if there is one
    end: tuple[int, ...]

    def __post_init__(self) -> None:
        self.backend.encode_special_tokens = True

    @classmethod
    def of(cls, files: Files) -> "Tokenizer | None":
        config = files.json("tokenizer_config.json")
        if config.get("tokenizer_class") not in _AS_SAVED or not files.have("tokenizer.json"):
            return None
        backend = files.tokenizer()
        special = {one.content: i for i, one in backend.get_added_tokens_decoder().items() if one.special}
        named = [value for key, value in config.items() if key.endswith("_token") and value]
        named += config.get("additional_special_tokens") or config.get("extra_special_tokens") or []
        if config.get("add_prefix_space") or set(map(str, named)) != set(special) or "eos_token" not in config:
            return None
        start, end = ([special[config[key]]] if config.get(key) else [] for key in ("bos_token", "eos_token"))
        return cls(backend, frozenset(special.values()), tuple(start), tuple(end))

    @classmethod
    def of_library(cls, tokenizer: Any) -> "Tokenizer":
        (backend := tokenizer.backend_tokenizer).no_padding()
        backend.no_truncation()
        start, end = (() if i is None else (i,) for i in (tokenizer.bos_token_id, tokenizer.eos_token_id))
        return cls(backend, frozenset(tokenizer.all_special_ids), start, end)

    def __len__(self) -> int:
        return self.backend.get_vocab_size()

    def encode(self, text: str) -> list[int]:
        return self.backend.encode(text, add_special_tokens=False).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self.backend.decode(ids, skip_special_tokens=False)

    def decode_each(self, texts: Sequence[Sequence[int]]) -> list[str]:
        return self.backend.decode_batch(texts, skip_special_tokens=False)
