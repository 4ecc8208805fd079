"""All that the notebooks import. docs/notebooks.md says what each name is for, and later releases keep them."""

# ruff: noqa: F401
from reviewlm.clusters.assignment import Clustering
from reviewlm.clusters.description import coverage, describe
from reviewlm.decoding.decoders import DECODERS
from reviewlm.errors import InputError
from reviewlm.jobs.comparisons import differences
from reviewlm.lstm.recipe import Recipe
from reviewlm.measures.control import Control
from reviewlm.measures.curves import Curve
from reviewlm.measures.estimates import Estimate
from reviewlm.measures.exposure_bias import windows
from reviewlm.measures.ngram import KneserNey
from reviewlm.measures.reference import Reference
from reviewlm.pretrained import unload
from reviewlm.progress import progress
from reviewlm.report.diagrams import many_to_many, recurrence
from reviewlm.report.stage import Stage
from reviewlm.run.fitting import fit_lstm
from reviewlm.run.reader import Run
from reviewlm.text.cleaning import clean
from reviewlm.text.original import running_text
from reviewlm.text.vectors import load_vectors
from reviewlm.text.words import Words
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import mean_loss, train
from reviewlm.training.objectives import TeacherForcing
from reviewlm.training.objectives.minimum_risk import MinimumRisk
from reviewlm.training.objectives.mixer import Mixer
from reviewlm.training.objectives.professor_forcing import ProfessorForcing
from reviewlm.training.objectives.rollouts import Task
from reviewlm.training.objectives.scheduled_sampling import ScheduledSampling
from reviewlm.writer.toy import toy_model
