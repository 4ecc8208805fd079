"""All that the notebooks import. docs/notebooks.md lists what is public here, and later releases keep that."""

# ruff: noqa: F401
from reviewlm.clusters import description
from reviewlm.clusters.assignment import Clustering, check_told_apart
from reviewlm.corpus import attributes, prepare, sst2
from reviewlm.corpus.named import credit
from reviewlm.corpus.roles import Roles, highest_low
from reviewlm.corpus.sources import checksum
from reviewlm.decoding.guidance import Guidance
from reviewlm.errors import InputError
from reviewlm.evaluation import control, curves, estimates, exposure_bias, measures, novelty
from reviewlm.evaluation.measures import Reference
from reviewlm.evaluation.ngram import KneserNey
from reviewlm.evaluation.realism import word_classifier
from reviewlm.generation.generator import Generator
from reviewlm.generation.request import DECODERS
from reviewlm.generation.synthesis import Synthesizer
from reviewlm.generation.teaching import next_word, toy_model
from reviewlm.model import cell
from reviewlm.model.custom_cell import trace
from reviewlm.models import BUILT_IN
from reviewlm.pretrained import unload
from reviewlm.privacy import copies, nearness
from reviewlm.privacy.screen import Screen
from reviewlm.progress import progress
from reviewlm.report import chapter, diagrams, tables
from reviewlm.report.figures import GREY, MODEL_COLOURS, cluster_labels
from reviewlm.report.stage import Stage
from reviewlm.run import formats, synthetic
from reviewlm.run.cache import embedder
from reviewlm.run.reader import Run, runs_with_models
from reviewlm.segments import comparisons, counting
from reviewlm.settings import CorpusSettings, Sampling
from reviewlm.text import vectors
from reviewlm.text.cleaning import clean
from reviewlm.text.original import as_written, running_text
from reviewlm.text.spelling import spell, usual_spellings
from reviewlm.text.vocabulary import PAD, UNK, Vocabulary
from reviewlm.training.batches import Sequences
from reviewlm.training.checkpoints import Checkpoints
from reviewlm.training.fit import fit, fit_writer, train_variant, training_settings
from reviewlm.training.loop import keep_best, mean_loss, train
from reviewlm.training.objectives import TeacherForcing, rewards
from reviewlm.training.objectives.minimum_risk import MinimumRisk, risk
from reviewlm.training.objectives.mixer import Mixer, reinforce
from reviewlm.training.objectives.professor_forcing import TRUSTED, ProfessorForcing
from reviewlm.training.objectives.rollouts import Task
from reviewlm.training.objectives.scheduled_sampling import ScheduledSampling
from reviewlm.training.recipe import Recipe
from reviewlm.training.setup import new_model
