"""Loading other people's models. The libraries take seconds to import, so each is imported on first use."""

import gc
import hashlib
import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from reviewlm.errors import InputError
from reviewlm.hardware.cores import release_memory

ENCODER_LAYERS = 8  # the strong detector reads the last of these


@cache
def sentence_embedder(name: str, device: str = "auto", revision: str = "") -> Any:
    from reviewlm.hardware.device import resolve
    from reviewlm.hardware.linear import speed_up

    target = str(resolve(device))  # first, since a wrong device is quicker to find than the library is to import
    _folder_revision("embedder", name := located(name), revision)
    from sentence_transformers import SentenceTransformer

    with _loading("embedder", name):
        model = SentenceTransformer(name, device=target, revision=revision or None, local_files_only=_offline(name))
    speed_up(model)
    return model


def embedder_revision(name: str) -> str:
    """The newest commit of a hub's model, or a hash of a folder's files. Empty if there is no such model."""
    if revision := _folder_revision("embedder", name := located(name)):
        return revision
    repositories, offline = [name] if "/" in name else [f"sentence-transformers/{name}", name], _offline(name)
    for repository, file in itertools.product(repositories, ["modules.json", "config.json"]):
        with suppress(InputError), _loading("embedder", name):
            return _commit(repository, file, offline)
    return ""


@cache
def language_model(name: str, device: str = "auto") -> tuple[Any, Any]:
    """A causal language model and its tokenizer."""
    import torch

    with _tried_out("fluency_model", name, "AutoModelForCausalLM", device) as (model, tokenizer):
        if tokenizer.eos_token_id is None:
            raise ValueError("it is no causal language model")
        one, other = tokenizer.encode("A short review.", add_special_tokens=False)[:2]
        ids = torch.tensor([[tokenizer.eos_token_id, one], [tokenizer.eos_token_id, other]], device=model.device)
        with torch.inference_mode():
            first, second = model(ids, attention_mask=torch.ones_like(ids)).logits[:, 0]
        if not torch.allclose(first, second, 1e-4, 1e-4):
            raise ValueError("it is no causal language model, for it sees the word that it should predict")
    return model, tokenizer


@cache
def encoder(name: str, device: str = "auto") -> tuple[Any, Any]:
    """The lower layers of a model such as RoBERTa, and its tokenizer."""
    with _tried_out("detector_model", name, "AutoModel", device) as (model, tokenizer):
        if not hasattr(getattr(model, "encoder", None), "layer"):
            raise ValueError("it is no encoder of BERT's kind")
        model.encoder.layer = model.encoder.layer[:ENCODER_LAYERS]
        model(**tokenizer(["A short review.", "Fine."], padding=True, return_tensors="pt").to(model.device))
    return model, tokenizer


@cache
def name_finder(name: str, device: str = "auto") -> Any:
    """A pipeline that finds the named entities of a text."""
    from transformers import pipeline

    from reviewlm.hardware.device import tuning

    with _tried_out("name_model", name, "AutoModelForTokenClassification", device) as (model, tokenizer):
        if not any(label.endswith(("PER", "PERSON")) for label in model.config.label2id):
            raise ValueError("it has no label for a person")
        model.to(tuning(model.device).training_products or model.dtype)
        tokenizer.model_max_length = min(tokenizer.model_max_length, 512)  # a longer text is read in parts
        return pipeline("ner", model, tokenizer=tokenizer, device=model.device, aggregation_strategy="first", stride=16)


@contextmanager
def _tried_out(setting: str, name: str, kind: str, device: str) -> Iterator[tuple[Any, Any]]:
    """A model of `transformers` and its tokenizer, for the block to refuse. If it does not, the model is sped up."""
    import torch
    import transformers

    from reviewlm.hardware.device import resolve
    from reviewlm.hardware.linear import speed_up

    target = resolve(device)
    with _loading(setting, name := located(name)):
        # The tokenizer comes first: offline, one that a broken download left out would load as an empty one.
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, local_files_only=(offline := _offline(name)))
        # Left to itself, the library would compute in whatever narrow type the weights were saved in.
        model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32, local_files_only=offline)
        model.to(target)
        yield model, tokenizer
    speed_up(model)


def backbone_revision(name: str, saved: str | None) -> str:
    """The one that a run was trained with, or else the newest: a hub's commit, or a hash of a folder's files."""
    if revision := _folder_revision("backbone", name, saved) or saved:
        return revision
    with _loading("backbone", name):
        return _commit(name, "config.json", _offline(name))


@cache
def backbone(name: str, revision: str, device: str, build: Callable[..., Any]) -> Any:
    """What `build` makes of the name, the revision, a function that loads the network, the tokenizer and the device."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    with _loading("backbone", name):
        where = {"revision": revision, "local_files_only": _offline(name)}
        tokenizer = AutoTokenizer.from_pretrained(name, **where)
        loaded = build(name, revision, partial(AutoModelForCausalLM.from_pretrained, name, **where), tokenizer, device)
    release_memory()
    return loaded


def located(name: str) -> str:
    """A folder's whole path, or else the name as it is."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def identity(name: str) -> str:
    """Text that changes when `name` comes to mean another model: for a path, when one of its files is rewritten."""
    if not (folder := Path(name).expanduser().resolve()).exists():
        return name
    return str([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in _files(folder)])


def _files(folder: Path) -> list[Path]:
    """A model's modules have a subfolder each."""
    return sorted(filter(Path.is_file, [folder, *folder.glob("[!.]*"), *folder.glob("[!.]*/*")]))


@cache
def _checksum(identity: str, folder: Path) -> str:
    """Of a folder's files. They are read again only when their `identity` is new."""
    digest = hashlib.sha256()
    for path in _files(folder):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _folder_revision(setting: str, name: str, saved: str | None = None) -> str:
    """Empty if it is no folder. It must be the one that a run has `saved`."""
    revision = _checksum(identity(name), Path(name)) if Path(name).is_dir() else ""
    if revision and saved and revision != saved:
        raise InputError(f"The {setting} in {name} has changed since the run. Restore it, or run the report again.")
    return revision


def _commit(name: str, file: str, offline: bool) -> str:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, file, local_files_only=offline)).parent.name


def unload() -> None:
    """Give back the memory of every model loaded so far."""
    for loader in (sentence_embedder, language_model, encoder, name_finder, backbone):
        loader.cache_clear()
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
    import transformers

    # Loading draws a bar and gives advice on stderr each time, which would end up in the notebooks.
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    for library in ("huggingface_hub", "sentence_transformers"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        yield
    except Exception as error:  # the hub, its HTTP client and the file formats share no narrower class
        cause = str(error).strip().partition("\n")[0][:160].rstrip(".") or type(error).__name__
        if name.startswith(("/", ".", "~")) and not Path(name).is_dir():
            cause = "there is no such folder"
        raise InputError(
            f"Cannot load {setting}={name} ({cause}). Give a model on huggingface.co or a folder that holds one; "
            "the first use of a model needs the network."
        ) from None
