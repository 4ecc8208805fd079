"""Meeting every foreseeable error before the long work, and before an earlier run is touched."""

import sys
from pathlib import Path

from reviewlm import pretrained
from reviewlm.data import attributes, language, named, prepare, roles
from reviewlm.errors import NotebookError
from reviewlm.hardware.cores import release_memory
from reviewlm.report.kernel import Kernel, log
from reviewlm.report.plan import PRETRAINED
from reviewlm.run import cache
from reviewlm.run.reader import Run
from reviewlm.run.stages import PREPARATION, model_of, spec_of
from reviewlm.settings import STRONG_REVIEWS, Settings
from reviewlm.text.vectors import locate_vectors

IMPORTS = "import gc; from reviewlm.hardware import process; process.tune(); import reviewlm.lab; gc.freeze()"


def check_input(stages: list[str], settings: Settings, folder: Path, kernels: list[Kernel], *, prepared: bool) -> None:
    """What is checked follows from the settings that the `stages` read. If `prepared`, the run holds the reviews."""
    used = {key for stage in stages for key in spec_of(stage).settings(model_of(stage))}
    if "vectors" in used and settings.vectors:
        locate_vectors(settings.vectors)
    if PREPARATION not in stages:
        return
    for kernel in kernels:  # while the reviews are read here
        kernel.run_code(IMPORTS)
    if prepared:
        reviews, summary = Run(folder).corpus, ""
    else:
        corpus = prepare.load(settings)
        reviews, summary = corpus.split(settings.seed), corpus.summary()
    prepare.check_enough(reviews, settings.clusters)
    if "rating_column" in used:
        roles.Roles.of(reviews, settings, settings.data)
    language.check(reviews, settings, [key for key in PRETRAINED if key in used], report="models" in used)
    if "attributes" in used:
        attributes.learn(reviews, settings.attributes)
    elif "models" in used and settings.attributes:
        log("Only fluent learns attributes, and it is not among the models.")
    if all(map(named.is_name, settings.data)):
        used.discard("name_model")
    if (reviews["split"] == "test").sum() < STRONG_REVIEWS:
        used.discard("detector_model")
    device = _load_in(kernels, {key for key in PRETRAINED if key in used and getattr(settings, key)}, settings, folder)
    for line in (summary, roles.described(reviews, settings, settings.data), device):
        log(line)


def _load_in(kernels: list[Kernel], keys: set[str], settings: Settings, folder: Path) -> str:
    """The kernels need these models anyway. Gives a line on the device."""
    if sys.stderr.isatty():  # the next line takes its place
        print("Loading models...", end="\r", file=sys.stderr, flush=True)
    loading = kernels[0].call(load_models, settings.model_dump(include=keys), settings.device, str(folder))
    trying = kernels[-1].call(try_models, settings.model_dump(include=keys), settings.device)
    try:
        return (loading.result() + trying.result()).strip()
    except NotebookError as error:
        raise NotebookError(f"Loading the pretrained models failed {error}") from None


def load_models(models: dict[str, str], device: str, folder: str) -> None:
    """In a kernel, which keeps them for the first stages."""
    from reviewlm.hardware.device import describe

    print(describe(device))
    if "name_model" in models:
        pretrained.name_finder(models["name_model"], device)
    pretrained.sentence_embedder(models["embedder"], device, cache.revision_for(Path(folder), models["embedder"]))


def try_models(models: dict[str, str], device: str) -> None:
    """In a kernel, which lets them go again, since they are needed only later, and perhaps in the other."""
    from reviewlm.fluent.backbone import Backbone

    if "backbone" in models:
        _ = Backbone.load(models["backbone"], device).network
        pretrained.backbone.cache_clear()
    for key, load in {"fluency_model": pretrained.language_model, "detector_model": pretrained.encoder}.items():
        if models.get(key) == Settings.model_fields[key].default:
            pretrained.fetch(key, models[key])
        elif key in models:
            load(models[key], device)
            load.cache_clear()
    release_memory()
