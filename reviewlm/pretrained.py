"""Loading other people's models. The libraries take seconds to import, so each is imported on first use."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from reviewlm.errors import InputError


@cache
def sentence_embedder(name: str, device: str = "auto") -> Any:
    from reviewlm.device import resolve
    from reviewlm.linear import speed_up

    target = str(resolve(device))  # first, since a wrong device is quicker to find than the library is to import
    from sentence_transformers import SentenceTransformer

    with _loading("embedder", name):
        model = SentenceTransformer(name, device=target, local_files_only=_offline(name))
    speed_up(model)
    return model


@cache
def language_model(name: str, device: str = "auto") -> tuple[Any, Any]:
    """A causal language model and its tokenizer."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from reviewlm.device import resolve
    from reviewlm.linear import speed_up

    target = resolve(device)
    with _loading("fluency_model", name):
        # The tokenizer comes first: offline, one that a broken download left out would load as an empty one.
        tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=(offline := _offline(name)))
        model = AutoModelForCausalLM.from_pretrained(name, local_files_only=offline).to(target)
    speed_up(model)
    return model, tokenizer


def identity(name: str) -> str:
    """Text that changes when `name` comes to mean another model: for a path, when one of its files is rewritten."""
    if not (folder := Path(name).expanduser().resolve()).exists():
        return name
    found = [folder, *folder.glob("[!.]*"), *folder.glob("[!.]*/*")]  # a model's modules have a subfolder each
    return str([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(found) if path.is_file()])


def unload() -> None:
    """Give back the memory of every model loaded so far."""
    sentence_embedder.cache_clear()
    language_model.cache_clear()
    gc.collect()


def _offline(name: str) -> bool:
    """With no network, the libraries retry each file for minutes before they turn to their cache."""
    from huggingface_hub import constants, get_session

    if Path(name).exists():
        return True
    try:
        get_session().head(constants.ENDPOINT, timeout=10)
    except Exception:  # of whichever HTTP client the hub's library has
        return True
    return False


@contextmanager
def _loading(setting: str, name: str) -> Iterator[None]:
    import huggingface_hub.utils
    import transformers

    # Loading draws a bar and gives advice on stderr each time, which would end up in the notebooks.
    transformers.logging.disable_progress_bar()
    huggingface_hub.utils.logging.set_verbosity_error()
    logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
    try:
        yield
    except Exception as error:  # the hub, its HTTP client and the file formats share no narrower class
        cause = str(error).strip().partition("\n")[0][:160].rstrip(".") or type(error).__name__
        raise InputError(
            f"Cannot load {setting}={name} ({cause}). Give a model on huggingface.co or a folder that holds one; "
            "the first use of a model needs the network."
        ) from None
