"""The files of a model in a folder or on the hub."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Files:
    name: str
    revision: str = ""  # with a commit, a file that is in the cache needs no network

    def path(self, file: str) -> Path | None:
        """None if the model has no such file."""
        if Path(self.name).is_dir():
            return path if (path := Path(self.name, file)).is_file() else None
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        if self.revision and (known := try_to_load_from_cache(self.name, file, revision=self.revision)):
            return Path(known) if isinstance(known, str) else None
        try:
            return Path(hf_hub_download(self.name, file, **self.options()))
        except (errors.EntryNotFoundError, errors.RepositoryNotFoundError):
            return None

    def options(self) -> dict[str, Any]:
        """By which a library loads these same files."""
        return {"revision": self.revision or None, "local_files_only": is_offline(self.name)}

    def json(self, file: str) -> Any:
        return json.loads(path.read_bytes()) if (path := self.path(file)) else {}

    def have(self, *files: str) -> bool:
        return all(map(self.path, files))

    def weights(self) -> dict[str, Any]:
        from safetensors.torch import load_file

        return load_file(str(self.path("model.safetensors")))

    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        (tokenizer := Tokenizer.from_file(str(self.path("tokenizer.json")))).no_padding()
        tokenizer.no_truncation()
        return tokenizer


def is_offline(name: str) -> bool:
    """With no network, the libraries retry each file for minutes before they turn to their cache."""
    from huggingface_hub import constants, get_session

    if Path(name).exists():
        return True
    try:
        get_session().head(constants.ENDPOINT, timeout=10)
    except Exception:  # of whichever HTTP client the hub's library has
        return True
    return False
