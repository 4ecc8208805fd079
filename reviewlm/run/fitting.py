"""The one place where a model is put together from reviews, trained, and given its decoder settings."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from reviewlm.data.attributes import ANY, Attribute, learn
from reviewlm.data.roles import Roles
from reviewlm.decoding.scoring import sample_loss
from reviewlm.errors import InputError
from reviewlm.fluent import setup as fluent
from reviewlm.fluent.backbone import Backbone
from reviewlm.lstm.protocol import Tokenizer
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import SPECIAL_TOKENS, Vocabulary, rare_words
from reviewlm.run import cache
from reviewlm.run.checkpoints import Checkpoints
from reviewlm.run.results import Results
from reviewlm.run.stages import SYNTHETIC
from reviewlm.settings import Sampling, Settings
from reviewlm.text.passages import later_passages
from reviewlm.text.vectors import count_known, load_vectors
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import Epoch, keep_best, mean_loss
from reviewlm.training.setup import new_model
from reviewlm.writer import calibration, once
from reviewlm.writer.generator import Generator

SCORED, SCORED_TOKENS = 100, 64  # the reviews behind a backbone's perplexity, and the tokens read of each
FITTED = f"{once.CODE} writer/calibration writer/generator"  # the code behind a table's logit bias
CUED_ROOM = 16  # tokens that a review's cues and their label may take
TOKENS_A_WORD = 1.16  # in English reviews


@dataclass
class Fitting:
    """A model in training. Its `generator` writes cleaned text, with the weights of the moment."""

    generator: Generator
    checkpoints: Checkpoints
    perplexity: Callable[[str], float]  # of a split, per token of the model's own
    calibrate: Callable[[Generator], Generator] = replace
    pretrained_words: int = 0  # that start from given vectors
    trained: bool = False

    def epochs(self, label: str = "") -> Iterator[Epoch]:
        """Train, or go on from the saved epochs. After the last, the model has the weights of its best."""
        self.trained = False
        yield from keep_best(self.generator.model, self.checkpoints.train(label))
        self.trained = True

    def finished(self) -> Generator:
        """The trained model with the decoder settings that it is saved with."""
        if not self.trained:
            raise InputError(f"The training of {self.generator.name} has not ended. Run the cell that trains it again.")
        return self.calibrate(self.generator)


def fit(run: Results, name: str, recipe: Recipe, sampling: Any, stage: str) -> Fitting:
    """A model of the run's reviews. Its epochs are kept until `stage` finishes, for resuming."""
    sampling = Sampling(**{key: getattr(sampling, key) for key in Sampling.model_fields})
    return (_fit_fluent if recipe.backbone else _fit_words)(run, name, recipe, sampling, stage)


def fit_lstm(
    recipe: Recipe,
    reviews: pd.DataFrame,
    vocabulary: Vocabulary,
    vectors: np.ndarray | None,
    run: Results,
    stage: str,
    *,
    k: int = 1,
    passages: Sequence[str] = (),
) -> Fitting:
    """An LSTM of any reviews with a `text`, a `split` and one of `k` values of `cluster`. `run` keeps its epochs."""
    splits = _encoded(reviews, vocabulary, recipe)
    model = new_model(recipe, vocabulary, k, splits["train"], run.device, vectors)
    further = Sequences.encode(passages, [k] * len(passages), vocabulary) if passages else None
    return Fitting(
        Generator("lstm", model, vocabulary, list(map(str, range(k))), cleaned=True),
        Checkpoints(cache.epochs_folder(run.path, stage), model, splits["train"], splits["validation"], further),
        lambda split: math.exp(mean_loss(model, splits[split])),
        pretrained_words=0 if vectors is None else count_known(vectors),
    )


def _fit_words(run: Results, name: str, recipe: Recipe, sampling: Sampling, stage: str) -> Fitting:
    reviews, names, vectors = run.reviews, run.clusters["name"].tolist(), None
    if recipe.vectors:
        vectors = load_vectors(recipe.vectors, run.vocabulary)
    elif recipe.embedded_words:
        padding = [(len(SPECIAL_TOKENS), 0), (0, 0)]
        vectors = np.pad(run.judge.embedder(run.vocabulary.words), padding, constant_values=np.nan)
    passages = (
        later_passages(reviews, run.originals, run.cleaning) if recipe.later_passages and recipe.every_step else []
    )
    fitting = fit_lstm(recipe, reviews, run.vocabulary, vectors, run, stage, k=len(names), passages=passages)

    def calibrate(generator: Generator) -> Generator:
        splits = dict(list(reviews.groupby("split")))
        rare, validation = rare_words(splits["train"]["text"]), splits["validation"]
        if not recipe.every_step:
            return calibration.discreet(generator, validation, rare, recipe.seed)
        barred = calibration.without(generator, rare)  # guidance would seize on them
        return calibration.calibrated(barred, validation, run.judge.assign, recipe.seed)

    generator = replace(fitting.generator, name=name, cluster_names=names, sampling=sampling).drafting(1)
    return replace(fitting, generator=generator, calibrate=calibrate)


def _fit_fluent(run: Results, name: str, recipe: Recipe, sampling: Sampling, stage: str) -> Fitting:
    attributes, longest = learn(run.reviews, recipe.attributes), sampling.generated_words
    generator, written, splits = _new_fluent(run, recipe, attributes, longest=longest)
    model: Any = generator.model
    model.kept, by_split = run.kept, dict(list(written.groupby("split")))

    def perplexity(split: str) -> float:
        """A backbone is slow, and reads only a sample."""
        some = by_split[split].sample(min(len(by_split[split]), SCORED), random_state=recipe.seed)
        ids = Sequences.encode(some["text"], some["cluster"], generator.tokenizer).padded(range(len(some)))
        return math.exp(sample_loss(model.eval(), ids[:, : 1 + min(SCORED_TOKENS, model.context)]))

    return Fitting(
        replace(generator, name=name, cleaned=True),
        Checkpoints(cache.epochs_folder(run.path, stage), model, splits["train"], splits["validation"]),
        perplexity,
        lambda trained: calibration.with_logit_bias(trained, by_split["train"], recipe.seed).drafting(sampling.drafts),
    )


def fit_writer(run: Results, settings: Any, columns: list[str]) -> Generator:
    """A column of one value is left out, unless a setting names it. The rating comes first."""
    training = run.reviews[run.reviews["split"] == "train"]
    usable = [name for name in columns if name in settings.attributes or len(Attribute.of(training[name]).values) > 1]
    recipe = Recipe.of("fluent", Settings(backbone=settings.backbone, seed=settings.seed))
    roles = Roles.of(run.reviews, settings, run.settings["data"])
    attributes = sorted(learn(run.reviews, usable), key=lambda one: one.name != roles.rating)
    writer, _, splits = _new_fluent(run, recipe, attributes, whole=settings.synthetic_words)
    checkpoints = Checkpoints(
        cache.epochs_folder(run.path, SYNTHETIC), writer.model, splits["train"], splits["validation"]
    )
    list(keep_best(writer.model, checkpoints.train("training")))
    is_low = roles.read(training)["low"] == 1
    low = {code for one in attributes if one.name == roles.rating for code in one.codes(training[one.name][is_low])}
    key = [writer.model.saved()[0], [one.cpu() for one in writer.model.state_dict().values()], sorted(map(int, low))]
    writer = calibration.with_bias_by_kind(writer, low - {ANY}, settings.seed, partial(run.kept, key, FITTED))
    return writer.drafting(settings.drafts)


def _new_fluent(
    run: Results, recipe: Recipe, attributes: Sequence[Attribute], *, longest: int = 0, whole: int = 0
) -> tuple[Generator, pd.DataFrame, dict[str, Sequences]]:
    """It learns the reviews as the run has cut them, or `whole` up to so many words; and writes as many, or `longest`.

    Gives it with those reviews as they were written, and the splits in its tokens.
    """
    reviews = cut = run.reviews
    cleaning, originals, judge = run.cleaning, run.originals, run.judge
    if whole:
        cleaning = cleaning | {"sentences": 0, "max_words": whole}
        cut = reviews.assign(text=[run.clean(text, **cleaning) for text in originals])
    is_tokenised = cleaning["tokenizer"] == "whitespace"
    written = fluent.with_written(cut, None if is_tokenised else originals, run.vocabulary.spellings)
    parts = Backbone.load(recipe.backbone, run.device), reviews, written, judge, cleaning, attributes
    model, examples, conditions = fluent.new_fluent(recipe, *parts, sentences_shown=0 if whole else 2)

    room = model.context - model.grace - 1 - CUED_ROOM * bool(whole)
    longest = max(1, int(min(max(longest, TOKENS_A_WORD * cleaning["max_words"]), room)))
    sampling = Sampling(top_k=0, temperature=fluent.TEMPERATURE, generated_words=longest)
    names, guidance = run.clusters["name"].tolist(), fluent.guidance(len(judge), whole=bool(whole))
    generator = Generator("fluent", model, model.tokens, names, sampling, guidance, examples=examples, kept=run.kept)
    written = written.assign(text=written["written"])
    return generator, written, _encoded(written.assign(cluster=conditions), model.tokens, recipe)


def _encoded(reviews: pd.DataFrame, tokenizer: Tokenizer, recipe: Recipe) -> dict[str, Sequences]:
    is_copy = reviews.duplicated(["text", "cluster", "split"]) & (reviews["split"] == "train")
    splits = (reviews[~is_copy] if recipe.distinct else reviews).groupby("split")
    return {name: Sequences.encode(split["text"], split["cluster"], tokenizer) for name, split in splits}
