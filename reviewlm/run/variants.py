"""Further models on a run's reviews, for a notebook to compare. They are not saved."""

from reviewlm.generator import Generator
from reviewlm.run.fit import fit
from reviewlm.run.reader import Run
from reviewlm.settings import TrainingSettings
from reviewlm.training.recipe import Recipe


def training_settings(run: Run) -> TrainingSettings:
    """Those of the run's saved models."""
    return TrainingSettings(**{key: run.settings[key] for key in run.settings.keys() & TrainingSettings.model_fields})


def train_variant(run: Run, stage: str, recipe: Recipe, device: str) -> Generator:
    """Trained as in 03_training. Its epochs are kept until `stage` finishes, so that it can resume."""
    fitting = fit(run, stage, "variant", training_settings(run).model_copy(update={"device": device}), recipe)
    list(fitting.epochs("training"))
    return fitting.generator
