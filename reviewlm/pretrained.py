"""Loading other people's models. The libraries take seconds to import, so each is imported on first use."""

import gc
import hashlib
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from reviewlm.errors import InputError
from reviewlm.hardware.cores import release_memory
from reviewlm.networks.files import Files, is_offline

ENCODER_LAYERS = 8  # the strong detector reads the last of these


@cache
def sentence_embedder(name: str, device: str = "auto", revision: str = "") -> Any:
    """A `SentenceBERT`, or its like."""
    from reviewlm.hardware.device import for_judges
    from reviewlm.networks.embedders import LibraryEmbedder, SentenceBERT

    target = for_judges(device)
    _folder_revision("embedder", name := located(name), revision)
    with loading("embedder", name):
        if target.type == "cpu" and SentenceBERT.suits(files := Files(name, revision)):
            return SentenceBERT(files)
        _transformers()
        return LibraryEmbedder(Files(name, revision), target)


def embedder_revision(name: str) -> str:
    """The newest commit of a hub's model, or a hash of a folder's files. Empty if there is no such model."""
    if revision := _folder_revision("embedder", name := located(name)):
        return revision
    repositories, offline = [name] if "/" in name else [f"sentence-transformers/{name}", name], is_offline(name)
    for repository, file in itertools.product(repositories, ["modules.json", "config.json"]):
        with suppress(InputError), loading("embedder", name):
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
    """A function from texts to the named entities of each."""
    from reviewlm.hardware.device import for_judges
    from reviewlm.networks.entities import OVERLAP, EntityFinder

    def check(labels: Iterable[str]) -> None:
        if not any(label.endswith(("PER", "PERSON")) for label in labels):
            raise ValueError("it has no label for a person")

    on_cpu = for_judges(device).type == "cpu"
    with loading("name_model", name := located(name)):
        if on_cpu and EntityFinder.suits(files := _newest(name)):
            check((finder := EntityFinder(files)).labels)
            return finder
    with _tried_out("name_model", name, "AutoModelForTokenClassification", device) as (model, tokenizer):
        check(model.config.label2id)
        tokenizer.model_max_length = min(tokenizer.model_max_length, 512)  # a longer text is read in parts
        options = {"tokenizer": tokenizer, "device": model.device, "aggregation_strategy": "first", "stride": OVERLAP}
        return partial(_transformers().pipeline("ner", model, **options), batch_size=16)


@contextmanager
def _tried_out(setting: str, name: str, kind: str, device: str) -> Iterator[tuple[Any, Any]]:
    """A model of `transformers` and its tokenizer, for the block to refuse. If it does not, the model is sped up."""
    import torch

    from reviewlm.hardware.device import for_judges
    from reviewlm.hardware.linear import speed_up

    target, transformers = for_judges(device), _transformers()
    with loading(setting, name := located(name)):
        # The tokenizer comes first: offline, one that a broken download left out would load as an empty one.
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, local_files_only=(offline := is_offline(name)))
        # Left to itself, the library would compute in whatever narrow type the weights were saved in.
        model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32, local_files_only=offline)
        model.to(target)
        yield model, tokenizer
    speed_up(model, narrow=True)
    release_memory()


def backbone_revision(name: str, saved: str | None) -> str:
    """The one that a run was trained with, or else the newest: a hub's commit, or a hash of a folder's files."""
    if revision := _folder_revision("backbone", name, saved) or saved:
        return revision
    with loading("backbone", name):
        return _commit(name, "config.json", is_offline(name))


@cache
def backbone(name: str, revision: str, device: str, build: Callable[[Files, str], Any]) -> Any:
    """What `build` makes of its files on the device."""
    with loading("backbone", name):
        return build(Files(name, revision), device)


def library_tokenizer(files: Files) -> Any:
    return _transformers().AutoTokenizer.from_pretrained(files.name, **files.options())


def library_backbone(files: Files) -> Any:
    """With the plain attention, since the others leave out what they lack, such as Gemma 2's soft cap."""
    options = files.options() | {"attn_implementation": "eager"}
    return _transformers().AutoModelForCausalLM.from_pretrained(files.name, dtype="float32", **options)


def fetch(setting: str, name: str) -> None:
    """Download a model that is known to serve, and load nothing."""
    with loading(setting, name):
        if not _newest(name).have("tokenizer.json", "model.safetensors"):
            raise ValueError("its files are not all there")


def located(name: str) -> str:
    """A folder's whole path, or else the name as it is."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def identity(name: str) -> str:
    """Text that changes when `name` comes to mean another model: for a path, when one of its files is rewritten."""
    if not (folder := Path(name).expanduser().resolve()).exists():
        return name
    return str([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in _files(folder)])


def version(setting: str, name: str) -> str:
    """Its `identity`, and for a hub's model the newest commit."""
    with loading(setting, name):
        return identity(name) + _newest(located(name)).revision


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


@cache
def _newest(name: str) -> Files:
    return Files(name, "" if Path(name).is_dir() else _commit(name, "config.json", is_offline(name)))


def _commit(name: str, file: str, offline: bool) -> str:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, file, local_files_only=offline)).parent.name


def unload() -> None:
    """Give back the memory of every model loaded so far."""
    for loader in (sentence_embedder, language_model, encoder, name_finder, backbone):
        loader.cache_clear()
    gc.collect()
    release_memory()


def _transformers() -> Any:
    """Loading draws a bar and gives advice on stderr each time, which would end up in the notebooks."""
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return transformers


@contextmanager
def loading(setting: str, name: str) -> Iterator[None]:
    import huggingface_hub.utils  # noqa: F401 (it sets its logger's level, so that must come first)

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
