"""Every setting, its default and its validation; the presets."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import PydanticCustomError

from reviewlm.errors import InputError
from reviewlm.lstm.recipe import BUILT_IN, MODELS

MAX_REVIEWS = 20_000_000  # in one run
MAX_CLUSTERS = 200
MAX_DRAFTS = 64  # of one review
STRONG_REVIEWS = 400  # that the strong detector reads of each side; with fewer it is not used
OPEN_ENDED = {"epochs": 1_000, "steered_epochs": 0}  # in place of a preset's, once there is a patience
Seed = Annotated[int, Field(ge=0, lt=2**31)]


def _names(value: Any) -> Any:
    names = [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value
    return list(dict.fromkeys(names)) if isinstance(names, list) else names


def _known_models(names: list[str], info: ValidationInfo) -> list[str]:
    known = dict.fromkeys([*MODELS, *(info.context or ())])
    if not known.keys() >= set(names):
        raise PydanticCustomError("model", "Choose among {known}", {"known": ", ".join(map(repr, known))})
    return names


def _known_encoding(name: str) -> str:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise PydanticCustomError("encoding", "Give one that Python knows, such as cp1251 or shift_jis") from None
    return name


def _known_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name):
        raise PydanticCustomError("device", "Give auto, cpu, cuda, or a GPU by its number, as in cuda:1")
    return name


def _uncased(name: str) -> str:
    """Runs of format 2 have saved its cased twin, which misses a name that is all in small letters or in capitals."""
    return f"{name}-uncased" if name == "dslim/bert-base-NER" else name


def _one_or_more(value: Any) -> Any:
    return [str(source) for source in (value if isinstance(value, list | tuple) else [value])]


class Checked(BaseModel):
    """Values that a user gives."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Sampling(Checked):
    """How a model writes unless told otherwise. It is saved with the model."""

    top_k: int = Field(5, ge=0)
    top_p: float = Field(1.0, gt=0, le=1)
    temperature: float = Field(1.0, gt=0, le=100)
    generated_words: int = Field(50, ge=1, le=10_000)
    allow_unknown: bool = False
    drafts: int = Field(1, ge=1, le=MAX_DRAFTS)


class Settings(Sampling):
    """Those of a whole run, at the `standard` preset. The table of stages says which stage reads which."""

    seed: Seed = 0
    device: Annotated[str, AfterValidator(_known_device)] = "auto"
    name_model: Annotated[str, AfterValidator(_uncased)] = "dslim/bert-base-NER-uncased"

    data: Annotated[list[str], BeforeValidator(_one_or_more)] = Field(["movies"], min_length=1)
    text_column: str = ""
    encoding: Annotated[str, AfterValidator(_known_encoding)] = ""
    split_column: str = ""
    condition: str = ""
    where: str = ""
    max_reviews: int = Field(12_000, ge=0, le=MAX_REVIEWS)
    sentences: int = Field(2, ge=0)
    max_words: int = Field(50, ge=1, le=10_000)
    tokenizer: Literal["words", "characters", "whitespace"] = "words"
    vocabulary_size: int = Field(4_000, ge=1, le=1_000_000)
    rating_column: str = ""
    date_column: str = ""
    product_column: str = ""

    embedder: str = Field("sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    embedder_prefix: str = ""
    clusters: int = Field(20, ge=1, le=MAX_CLUSTERS)
    kmeans: Literal["auto", "full", "mini-batch"] = "auto"

    models: Annotated[list[str], BeforeValidator(_names), AfterValidator(_known_models)] = Field(
        [name for name in BUILT_IN if name != "steered"], min_length=1
    )
    backbone: str = Field("HuggingFaceTB/SmolLM2-360M", min_length=1)
    drafts: int = Field(3, ge=1, le=MAX_DRAFTS)
    attributes: Annotated[list[str], BeforeValidator(_names)] = Field([], max_length=4)
    wide_size: int = Field(200, ge=1, le=4_096)
    narrow_size: int = Field(100, ge=1, le=4_096)
    steered_size: int = Field(200, ge=1, le=4_096)
    layers: int = Field(1, ge=1, le=8)
    peepholes: bool = True
    tied: bool = False
    vectors: str = ""
    dropout: float = Field(0.3, ge=0, lt=1)
    epochs: int = Field(5, ge=1, le=10_000)
    steered_epochs: int = Field(0, ge=0, le=10_000)
    patience: int = Field(0, ge=0, le=1_000)
    batch_size: int = Field(64, ge=1, le=10_000)
    learning_rate: float = Field(0.01, gt=0, le=1)
    cooldown: float = Field(0.5, ge=0, le=1)
    clip_norm: float = Field(5.0, gt=0)
    sampled_softmax: int = Field(300, ge=0, le=1_000_000)
    initialisation: Literal["long-memory", "plain"] = "long-memory"
    epoch_samples: int = Field(10, ge=1, le=10_000)
    test_samples: int = Field(50, ge=1, le=10_000)

    fluency_model: str = "distilbert/distilgpt2"
    fluency_samples: int = Field(200, ge=1, le=1_000)
    detector_model: str = "FacebookAI/roberta-base"
    comparison_samples: int = Field(200, ge=1, le=10_000)
    training_seeds: int = Field(1, ge=1, le=100)
    sampling_seeds: int = Field(1, ge=1, le=100)
    reward: Literal["bleu", "cluster"] = "bleu"
    tuning_steps: int = Field(100, ge=1, le=100_000)
    tuning_rate: float = Field(0.001, gt=0, le=1)
    tuning_seeds: int = Field(1, ge=1, le=100)

    max_complaints: int = Field(50_000, ge=20, le=MAX_REVIEWS)
    complaint_themes: int = Field(30, ge=1, le=100)
    synthetic_rows: int = Field(1_000, ge=20, le=100_000)
    synthetic_words: int = Field(150, ge=5, le=1_000)

    def cleaning(self) -> dict[str, Any]:
        """The arguments of `clean`."""
        return self.model_dump(include={"tokenizer", "sentences", "max_words"})


class LectureSettings(Settings):
    """The lecture's walkthrough, which is no part of a report, has other defaults."""

    data: str = Field("movies:imdb", min_length=1)  # type: ignore[assignment]
    max_reviews: int = Field(70_000, ge=0, le=MAX_REVIEWS)
    vocabulary_size: int = Field(10_000, ge=1, le=1_000_000)
    hidden_size: int = Field(200, ge=1, le=4_096)
    dropout: float = Field(0.5, ge=0, lt=1)
    epochs: int = Field(4, ge=1, le=10_000)
    batch_size: int = Field(64, ge=1, le=10_000)
    learning_rate: float = Field(0.005, gt=0, le=1)


PRESETS: dict[str, dict[str, Any]] = {
    "quick": {
        "data": "movies:imdb",  # the notebooks save quotes, and we know of no licence to pass on Rotten Tomatoes'
        "max_reviews": 3_000,
        "max_words": 30,
        "vocabulary_size": 1_500,
        "clusters": 5,
        "steered_size": 128,
        "backbone": "HuggingFaceTB/SmolLM2-135M",
        "drafts": 2,
        "sampled_softmax": 0,
        "epochs": 6,
        "batch_size": 32,
        "generated_words": 30,
        "epoch_samples": 20,
        "test_samples": 60,
        "fluency_samples": 40,
        "comparison_samples": 60,
        "tuning_steps": 50,
        "max_complaints": 2_000,
        "synthetic_rows": 60,
        "synthetic_words": 50,
    },
    "standard": {},
    "best": {"backbone": "HuggingFaceTB/SmolLM2-1.7B", "drafts": 6},
    "thesis": {
        "max_reviews": 0,
        "max_words": 500,
        "vocabulary_size": 10_000,
        "embedder": "sentence-transformers/bert-base-nli-mean-tokens",
        "kmeans": "mini-batch",
        "wide_size": 500,
        "dropout": 0.5,
        "epochs": 30,
        "steered_epochs": 6,
        "batch_size": 100,
        "learning_rate": 0.001,
        "cooldown": 0.0,
        "sampled_softmax": 0,
        "initialisation": "plain",
        "generated_words": 30,
        "allow_unknown": True,
        "epoch_samples": 100,
        "test_samples": 100,
        "fluency_samples": 1_000,
        "comparison_samples": 1_000,
        "training_seeds": 3,
        "tuning_steps": 500,
        "tuning_seeds": 3,
    },
}

Validated = TypeVar("Validated")


def from_preset(preset: str, overrides: Mapping[str, Any]) -> Settings:
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose one of: {', '.join(PRESETS)}.")
    settings = validate(Settings, {**PRESETS[preset], **overrides})
    return validate(Settings, {**PRESETS[preset], **OPEN_ENDED, **overrides}) if settings.patience else settings


def validate(kind: type[Validated], values: Mapping[str, Any], trained: Iterable[str] = ()) -> Validated:
    """Convert and check `values`, with a one-line error for the first that is wrong.

    Models that a run has `trained` count as known, the user's own among them.
    """
    try:
        return TypeAdapter(kind).validate_python(values, context=list(trained))
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden" and issubclass(kind, BaseModel):
            close = difflib.get_close_matches(key.lower(), kind.model_fields, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(sorted(kind.model_fields))}."
            raise InputError(f"There is no setting {key!r}. {remedy}") from None
        raise InputError(f"Cannot use {key}={values[key]!r:.200}. {problem['msg']}.") from None
