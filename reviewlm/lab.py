"""All that the notebooks import. docs/notebooks.md lists what is public here, and later releases keep that."""

# ruff: noqa: F401
from reviewlm.clusters import description
from reviewlm.clusters.assignment import Clustering, check_told_apart
from reviewlm.data import attributes, prepare, sst2
from reviewlm.data.named import credit
from reviewlm.data.roles import Roles
from reviewlm.data.sources import checksum
from reviewlm.decoding.guidance import Guidance
from reviewlm.errors import InputError
from reviewlm.jobs import comparisons
from reviewlm.jobs.synthesis import Synthesizer
from reviewlm.lstm import cell
from reviewlm.lstm.custom_cell import trace
from reviewlm.measures import control, curves, estimates, exposure_bias, novelty
from reviewlm.measures import reference as measures
from reviewlm.measures.ngram import KneserNey
from reviewlm.measures.realism import word_classifier
from reviewlm.measures.reference import Reference
from reviewlm.pretrained import unload
from reviewlm.privacy import copies, nearness
from reviewlm.privacy.screen import Screen
from reviewlm.progress import progress
from reviewlm.recipes import BUILT_IN
from reviewlm.report import chapter, diagrams, tables
from reviewlm.report.figures import GREY, MODEL_COLOURS, cluster_labels
from reviewlm.report.stage import Stage
from reviewlm.run import counting, formats, synthetic
from reviewlm.run.cache import embedder
from reviewlm.run.checkpoints import Checkpoints
from reviewlm.run.fitting import fit, fit_writer, train_variant, training_settings
from reviewlm.run.reader import Run, runs_with_models
from reviewlm.settings import Sampling
from reviewlm.settings import Settings as CorpusSettings
from reviewlm.text import vectors
from reviewlm.text.cleaning import clean
from reviewlm.text.original import as_written, running_text
from reviewlm.text.spelling import spell, usual_spellings
from reviewlm.text.vocabulary import PAD, UNK, Vocabulary
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import keep_best, mean_loss, train
from reviewlm.training.objectives import TeacherForcing, rewards
from reviewlm.training.objectives.minimum_risk import MinimumRisk, risk
from reviewlm.training.objectives.mixer import Mixer, reinforce
from reviewlm.training.objectives.professor_forcing import TRUSTED, ProfessorForcing
from reviewlm.training.objectives.rollouts import Task
from reviewlm.training.objectives.scheduled_sampling import ScheduledSampling
from reviewlm.training.recipe import Recipe
from reviewlm.training.setup import new_model
from reviewlm.writer.generator import Generator
from reviewlm.writer.request import DECODERS
from reviewlm.writer.teaching import next_word, toy_model
