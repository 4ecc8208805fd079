"""The table of stages. To add one to the report, write its notebook and give it a row.

A stage is one execution of a notebook. It has the notebook's name, and after a hyphen that of any model that it trains.
"""

from dataclasses import dataclass

from reviewlm.errors import InputError
from reviewlm.lstm.recipe import unused_settings
from reviewlm.settings import LectureSettings, Settings

PREPARATION, CLUSTERING, TRAINING, EVALUATION = "01_data_prep", "02_clustering", "03_training", "04_evaluation"
LECTURE, SEGMENTS, SYNTHETIC = "09_word_vectors", "10_segments", "11_synthetic_data"
PAGE, SYNTHETIC_TABLE = "report.html", "synthetic.csv"

_OURS, _CHAPTERS = ("steered", "fluent"), ("narrow", "wide", "narrow-zero")
_COMPARING = "seed device models fluency_model"
_STRONG_JUDGES = "fluency_samples detector_model"
_COLUMNS = "rating_column date_column product_column"
_BEFORE_MODELS = "data/* text/* lstm/vocabulary clusters/* measures/* privacy/* pretrained networks/* run/* report/*"
# What trains a model and writes with it. A new measure, decoder or remedy is a file that is not here.
_WRITING = (
    "lstm/* training/* training/objectives/__init__ text/* data/attributes run/fitting run/models decoding/sampling "
    "decoding/choice decoding/guidance decoding/processors decoding/hypotheses decoding/scoring "
    "writer/calibration writer/generator writer/rejection writer/request networks/* hardware/linear"
)


@dataclass(frozen=True)
class StageSpec:
    """A notebook's place in a run. `reads`, `writes` and `code` are lists with spaces between their items."""

    notebook: str
    reads: str = "seed"  # the settings, which its parameters cell must hold
    after: tuple[str, ...] = (EVALUATION,)  # the notebooks that it builds on, and so on all that those build on
    writes: str = ""  # the files that it hands on, beside its metrics, figures and tables
    code: str = "**/*"  # the package's modules whose change makes it run again
    command: str = "report"  # which runs it
    page: str = PAGE  # which shows it
    per_model: bool = False
    about: tuple[str, ...] = ()  # if any, it runs only when the setting `models` has one of these
    apart_from: tuple[str, ...] = ()  # models that it never reads, and so need not wait for
    reads_metrics: bool = True  # or only files, so that a new figure about the clusters costs no model
    shows_names: bool = True  # so it runs again when a cluster is renamed
    long: bool = False  # so it starts first, where two kernels share the work
    schema: type[Settings] = Settings

    def __post_init__(self) -> None:
        if "-" in self.notebook:
            raise InputError(f"Write {self.notebook} without a hyphen, which in a stage's name comes before a model's.")

    def stage(self, model: str = "") -> str:
        return f"{self.notebook}-{model}" if model else self.notebook

    def settings(self, model: str = "") -> list[str]:
        """Those that it reads, less any that concern only other models."""
        unused = unused_settings(model) if model else ()
        return [key for key in self.reads.split() if key not in unused]


_ROWS = [
    StageSpec(
        PREPARATION,
        "seed name_model data text_column encoding split_column condition where max_reviews sentences max_words "
        "tokenizer vocabulary_size",
        after=(),
        writes="corpus/*",
        code=_BEFORE_MODELS,
        shows_names=False,
    ),
    StageSpec(
        CLUSTERING,
        "seed device embedder embedder_prefix clusters kmeans",
        after=(PREPARATION,),
        writes="reviews.parquet clusters/*",
        code=_BEFORE_MODELS,
        reads_metrics=False,
    ),
    StageSpec(
        TRAINING,
        "seed device backbone drafts attributes wide_size narrow_size steered_size layers peepholes tied vectors "
        "dropout epochs steered_epochs patience batch_size learning_rate cooldown clip_norm sampled_softmax "
        "initialisation top_k top_p temperature generated_words allow_unknown epoch_samples test_samples",
        after=(CLUSTERING,),
        writes="models/*",
        code=f"{_WRITING} {{model}}/* measures/control measures/curves measures/estimates",
        per_model=True,
        reads_metrics=False,
        shows_names=False,
    ),
    StageSpec(EVALUATION, f"{_COMPARING} {_STRONG_JUDGES}", after=(TRAINING,), long=True),
    StageSpec("05_thesis_tables", f"{_COMPARING} comparison_samples training_seeds"),
    StageSpec(
        "06_decoding",
        f"{_COMPARING} comparison_samples",
        after=(TRAINING,),
        command="studies",
        about=_CHAPTERS,
        apart_from=_OURS,
    ),
    StageSpec(
        "07_steering",
        f"{_COMPARING} {_STRONG_JUDGES} comparison_samples sampling_seeds",
        command="studies",
        about=_OURS,
        long=True,
    ),
    StageSpec(
        "08_exposure_bias",
        f"{_COMPARING} comparison_samples reward tuning_steps tuning_rate tuning_seeds",
        after=(TRAINING,),
        command="studies",
        about=_CHAPTERS,
        apart_from=_OURS,
        shows_names=False,
        long=True,
    ),
    StageSpec(
        LECTURE,
        "seed device name_model data text_column encoding vectors max_reviews vocabulary_size hidden_size dropout "
        "epochs batch_size learning_rate",
        after=(),
        command="lecture",
        shows_names=False,
        schema=LectureSettings,
    ),
    StageSpec(
        SEGMENTS,
        f"seed device name_model {_COLUMNS} max_complaints complaint_themes",
        after=(CLUSTERING,),
        writes="themes/*",
        command="segments",
        page="segments.html",
        reads_metrics=False,
    ),
    StageSpec(
        SYNTHETIC,
        f"seed device name_model {_COLUMNS} fluency_model {_STRONG_JUDGES} backbone drafts attributes "
        "synthetic_rows synthetic_words",
        after=(CLUSTERING,),
        writes=f"synthetic/* {SYNTHETIC_TABLE}",
        code=f"{_BEFORE_MODELS} {_WRITING} fluent/* jobs/synthesis jobs/agreement jobs/allotment jobs/layout "
        "jobs/titles",
        command="synthetic",
        page="synthetic.html",
        reads_metrics=False,
    ),
]
STAGES = {row.notebook: row for row in _ROWS}


def spec_of(stage: str) -> StageSpec:
    """A run may hold a stage that someone else added to their table. It counts as a row with the defaults."""
    notebook = stage.partition("-")[0]
    return STAGES.get(notebook, StageSpec(notebook))


def model_of(stage: str) -> str:
    return stage.partition("-")[2]


def builds_on(stage: str, other: str) -> bool:
    row, notebook = spec_of(stage), spec_of(other).notebook
    return model_of(other) not in row.apart_from and any(one == notebook or builds_on(one, other) for one in row.after)


def rows_for(command: str) -> list[StageSpec]:
    """Its own, and all that those build on. The studies are part of the report's page, and so bring all of that."""
    own = [row.notebook for row in STAGES.values() if row.command in (command, "report" * (command == "studies"))]
    return [row for name, row in STAGES.items() if name in own or any(builds_on(one, name) for one in own)]


def is_job(command: str) -> bool:
    """A job adds a page of its own to a run, on top of the report's first stages."""
    return rows_for(command)[-1].page != PAGE


def urgency(stage: str) -> tuple[bool, ...]:
    """The longest stages sort last. Starting with them also keeps the backbone in one kernel."""
    return spec_of(stage).long, model_of(stage) == "fluent", model_of(stage) == "steered"
