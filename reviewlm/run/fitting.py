"""The one place where a model is put together and trained on a run's reviews."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reviewlm import recipes
from reviewlm.clusters.assignment import Clustering
from reviewlm.data.attributes import Attribute, learn
from reviewlm.data.columns import SPLITS
from reviewlm.errors import InputError
from reviewlm.fluent import setup as fluent
from reviewlm.fluent.backbone import Backbone
from reviewlm.hardware import cores
from reviewlm.measures import novelty
from reviewlm.run import formats
from reviewlm.run.checkpoints import Checkpoints
from reviewlm.run.reader import Run
from reviewlm.settings import Settings
from reviewlm.text.cleaning import clean
from reviewlm.text.passages import later_passages
from reviewlm.text.vectors import count_known, load_vectors
from reviewlm.text.vocabulary import PAD, SPECIAL_TOKENS, Vocabulary
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import Epoch, keep_best, mean_loss, train
from reviewlm.training.recipe import Recipe
from reviewlm.training.setup import encode_splits, new_model
from reviewlm.writer import calibration
from reviewlm.writer.generator import Generator

SCORED, SCORED_TOKENS = 100, 64  # the reviews behind a backbone's perplexity, and the tokens read of each


@dataclass
class Fitting:
    """A model in training. Its `generator` writes cleaned text, with the weights of the moment."""

    generator: Generator
    recipe: Recipe
    splits: list[Sequences]  # training, validation and test
    checkpoints: Checkpoints
    reviews: pd.DataFrame  # with `text` as the model reads it
    clustering: Clustering
    rare: frozenset[str]  # the words that only one training review holds
    pretrained_words: int  # that start from given vectors
    trained: bool = False

    def epochs(self, label: str = "") -> Iterator[Epoch]:
        """Train, or go on from the saved epochs. After the last, the model has the weights of its best."""
        self.trained = False
        yield from keep_best(self.generator.lstm, self.checkpoints.train(label))
        self.trained = True

    def perplexity(self, split: str) -> float:
        """Per token of the model's own. A backbone is slow, and reads only a sample."""
        if not self.recipe.backbone:
            return math.exp(mean_loss(self.generator.lstm, self.splits[SPLITS.index(split)]))
        members = self.reviews[self.reviews["split"] == split]
        members, model = members.sample(min(len(members), SCORED), random_state=self.recipe.seed), self.generator.lstm
        sequences = Sequences.encode(members["text"], members["cluster"], self.generator.vocabulary)
        ids = sequences.padded(range(len(sequences)))[:, : 1 + min(SCORED_TOKENS, model.context)].to(model.device)
        conditions, words = ids[:, 0] - model.eval().outputs, ids[:, 1:]
        halves = conditions.argsort(stable=True).chunk(cores.workers(model.device))
        totals = cores.side_by_side(lambda i: model.word_scores(conditions[i], words[i]).sum(), halves, model.device)
        return math.exp(-sum(totals) / (words != PAD).sum())

    def finished(self) -> Generator:
        """The trained model with the decoder settings that it is saved with."""
        if not self.trained:
            raise InputError(f"The training of {self.generator.name} has not ended. Run the cell that trains it again.")
        splits, seed = dict(list(self.reviews.groupby("split"))), self.recipe.seed
        if self.recipe.backbone:
            return calibration.with_logit_bias(self.generator, splits["train"], seed)
        validation = splits["validation"]
        if not self.recipe.every_step:
            return calibration.discreet(self.generator, validation, self.rare, seed)
        barred = calibration.without(self.generator, self.rare)  # guidance would seize on them
        return calibration.calibrated(barred, validation, self.clustering.assign, seed)


def fit(run: Run, stage: str, name: str, settings: Settings, recipe: Recipe | None = None) -> Fitting:
    """The model `name`, or one of another `recipe`. Its epochs are kept until `stage` finishes, for resuming."""
    recipe, reviews, names = recipe or Recipe.of(name, settings), run.reviews, run.clusters["name"].tolist()
    clustering, cleaning = formats.read_clustering(run.path, settings.device), formats.read_cleaning(run.path)
    rare = novelty.rare_words(reviews.loc[reviews["split"] == "train", "text"])
    vectors = passages = None
    if recipe.backbone:
        backbone, learnt = Backbone.load(recipe.backbone, settings.device), learn(reviews, recipe.attributes)
        written = _with_written(run, reviews)
        parts = recipe, backbone, reviews, written, clustering, names, cleaning, learnt
        generator, splits = fluent.new_fluent(*parts, name=name, longest=settings.generated_words)
        reviews = written.assign(text=written["written"])
    else:
        vocabulary = formats.read_vocabulary(run.path)
        splits = encode_splits(reviews, vocabulary, recipe)
        vectors = first_vectors(settings.vectors, vocabulary, recipe, clustering.embedder)
        lstm = new_model(recipe, vocabulary, len(names), splits[0], settings.device, vectors)
        generator = Generator(name, lstm, vocabulary, names, settings, cleaning["tokenizer"])
        if recipe.later_passages and recipe.every_step:
            texts = later_passages(reviews, formats.read_originals(run.path), cleaning)
            passages = Sequences.encode(texts, [len(names)] * len(texts), vocabulary) if texts else None
    saved = Checkpoints(run.path, stage, generator.lstm, splits[0], splits[1], recipe, passages)
    known = 0 if vectors is None else count_known(vectors)
    return Fitting(generator, recipe, splits, saved, reviews, clustering, rare, known)


def fit_writer(
    run: Run,
    settings: Settings,
    reviews: pd.DataFrame,
    attributes: Sequence[Attribute],
    *,
    by_cluster: bool = True,
) -> Generator:
    """A trained `fluent` that writes whole reviews like these of the run's. Only `by_cluster` is it told theirs."""
    recipe = Recipe(**recipes.FLUENT, backbone=settings.backbone, seed=settings.seed)
    clustering, names = formats.read_clustering(run.path, settings.device), run.clusters["name"].tolist()
    if not by_cluster:
        clustering, names = Clustering(clustering.embedder, clustering.centroids[:1]), ["all"]
        reviews = reviews.assign(cluster=0)
    cleaning = formats.whole_cleaning(run.path, settings.synthetic_words)
    whole = [clean(text, **cleaning) for text in formats.read_originals(run.path)[reviews.index]]
    written = _with_written(run, reviews.assign(text=whole))
    backbone = Backbone.load(settings.backbone, settings.device)
    parts = recipe, backbone, reviews, written, clustering, names, cleaning, attributes
    writer, (training, validation, _) = fluent.new_fluent(*parts, sentences_shown=0)
    list(keep_best(writer.lstm, train(writer.lstm, training, validation, recipe, label="training")))
    return replace(writer, guidance=replace(fluent.guidance(len(names)), free_start=True))


def first_vectors(
    source: str, vocabulary: Vocabulary, recipe: Recipe, embed: Callable[[Iterable[str]], np.ndarray]
) -> np.ndarray | None:
    """Those of the setting `vectors`; failing that, if the recipe says so, the embedder's of each word alone."""
    if source:
        return load_vectors(source, vocabulary)
    if recipe.embedded_words:
        return np.pad(embed(vocabulary.words), [(len(SPECIAL_TOKENS), 0), (0, 0)], constant_values=np.nan)
    return None


def _with_written(run: Run, reviews: pd.DataFrame) -> pd.DataFrame:
    is_tokenised = formats.read_cleaning(run.path)["tokenizer"] == "whitespace"
    originals = None if is_tokenised else formats.read_originals(run.path)[reviews.index]
    return fluent.with_written(reviews, originals, formats.read_spellings(run.path))


def training_settings(run: Run) -> Settings:
    """Those of the run's saved models."""
    return Settings(**{key: run.settings[key] for key in run.settings.keys() & Settings.model_fields})


def train_variant(run: Run, stage: str, recipe: Recipe, device: str) -> Generator:
    """A model for a notebook to compare, which is not saved. It resumes until `stage` finishes."""
    fitting = fit(run, stage, "variant", training_settings(run).model_copy(update={"device": device}), recipe)
    list(fitting.epochs("training"))
    return fitting.generator
