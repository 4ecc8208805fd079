"""Further models on a run's reviews, for a notebook to compare. They are not saved."""

from reviewlm.generator import Generator
from reviewlm.run import formats
from reviewlm.run.epochs import SavedEpochs
from reviewlm.run.reader import Run
from reviewlm.settings import TrainingSettings
from reviewlm.training.inputs import encode_splits, first_vectors
from reviewlm.training.loop import keep_best
from reviewlm.training.recipe import Recipe
from reviewlm.training.setup import new_model


def training_settings(run: Run) -> TrainingSettings:
    """Those of the run's saved models."""
    return TrainingSettings(**{key: run.settings[key] for key in run.settings.keys() & TrainingSettings.model_fields})


def train_variant(run: Run, stage: str, recipe: Recipe, device: str) -> Generator:
    """Trained as in 03_training. Its epochs are kept until `stage` finishes, so that it can resume."""
    usual, vocabulary, names = training_settings(run), formats.read_vocabulary(run.path), run.clusters["name"].tolist()
    training, validation, _ = encode_splits(run.reviews, vocabulary, recipe)
    vectors = first_vectors(usual.vectors, vocabulary, recipe, formats.read_clustering(run.path, device).embedder)
    lstm = new_model(recipe, vocabulary, len(names), training, device, vectors)
    list(keep_best(lstm, SavedEpochs(run.path, stage, lstm, training, validation, recipe).train("training")))
    return Generator("variant", lstm, vocabulary, names, usual, run.settings["tokenizer"])
