"""A trained model as files, and back: `model.json`, its tensors, and the reviews from which it is prompted."""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd
import safetensors.torch
from torch import Tensor

from reviewlm.data.attributes import Attribute
from reviewlm.decoding.guidance import PROCESSORS
from reviewlm.fluent.model import Fluent
from reviewlm.fluent.prompts import Examples
from reviewlm.hardware.device import resolve
from reviewlm.kept import NOWHERE, Kept
from reviewlm.lstm.model import LSTM
from reviewlm.run.migrations import to_format_3
from reviewlm.run.storage import Files, to_json
from reviewlm.settings import Sampling
from reviewlm.text.words import Words
from reviewlm.writer.generator import Generator

# By kind: the model and its tokenizer, from a description, the tensors, and a run's words, cleaning, device and cache.
KINDS: dict[str, Callable[..., tuple[Any, Any]]] = {
    "words": lambda description, tensors, words, *_: (LSTM.restored(description, tensors), words),
    "backbone": lambda description, tensors, _, *rest: (
        one := Fluent.restored(description, tensors, *rest),
        one.tokens,
    ),
}


def files_of(generator: Generator, folder: str, weights: str, *, with_examples: bool) -> Files:
    """An option of a logits processor that is a tensor is saved among the weights, under the option's name."""
    description, tensors = generator.model.saved()
    guidance = []
    for processor in generator.guidance:
        own = {name: value for name, value in processor.keywords.items() if isinstance(value, Tensor)}
        guidance.append({"processor": processor.func.__name__, **processor.keywords, **dict.fromkeys(own)})
        tensors |= own
    description |= {
        "sampling": generator.sampling.model_dump(include=set(Sampling.model_fields)),
        "barred": generator.barred,
        "guidance": guidance,
        "attributes": list(map(asdict, generator.attributes)),
    }
    on_cpu = {name: tensor.cpu() for name, tensor in tensors.items()}
    files = {"model.json": to_json(description), weights: safetensors.torch.save(on_cpu)}
    if with_examples and generator.examples:
        files["examples.parquet"] = generator.examples.table.to_parquet(index=False)
    return {f"{folder}/{name}": content for name, content in files.items()}


def generator_from(
    files: Files,
    name: str,
    cluster_names: list[str],
    words: Words,
    cleaning: Mapping[str, Any],
    device: str,
    kept: Kept = NOWHERE,
) -> Generator:
    """`files` are those of one model, by their own names."""
    (weights,) = (content for file, content in files.items() if file.endswith(".safetensors"))
    description, tensors = to_format_3(json.loads(files["model.json"]), safetensors.torch.load(weights))
    guidance = []
    for options in description["guidance"]:
        options |= {key: tensors.pop(key) for key, value in options.items() if value is None}
        guidance.append(partial(PROCESSORS[options.pop("processor")], **options))
    model, tokenizer = KINDS[description["kind"]](description, tensors, words, cleaning, device, kept)
    examples = None
    if table := files.get("examples.parquet"):
        attributes = tuple(Attribute(one["name"], tuple(one["values"])) for one in description["attributes"])
        examples = Examples(pd.read_parquet(io.BytesIO(table)), attributes)
    decoding = Sampling(**description["sampling"]), tuple(guidance), tuple(description["barred"])
    return Generator(name, model.to(resolve(device)).eval(), tokenizer, cluster_names, *decoding, examples)
