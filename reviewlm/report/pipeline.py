"""`reviewlm report` and `lecture`: check the input, run the notebooks that are out of date, and build the page."""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import nbformat
import pandas as pd
from nbclient.exceptions import DeadKernelError
from papermill import PapermillExecutionError

from reviewlm import recipes
from reviewlm.data import attributes, language, named, prepare, roles, sources
from reviewlm.errors import InputError, NotebookError
from reviewlm.report import page
from reviewlm.report.kernel import Kernel
from reviewlm.report.kernel_pool import KernelPool, pays_to_pair
from reviewlm.report.own_data import PREPARATION, keeps_saved_reviews
from reviewlm.report.plan import Step, check_folder, plan, plan_lecture
from reviewlm.run import cache, formats, manifest, names, storage
from reviewlm.settings import STRONG_REVIEWS, LectureSettings, Settings
from reviewlm.text.vectors import locate_vectors

# Of stages that can run side by side, the longest go first. That also keeps the backbone in one kernel.
_LONGEST = ("03_training-fluent", "03_training-steered", "07_steering", "08_exposure_bias")


def update_report(
    settings: Settings,
    folder: Path,
    *,
    notebooks: Path | None = None,
    before: Callable[[str], None] | None = None,
    own_data: bool = False,
) -> Path:
    """Bring the run in `folder` up to date, and give the path of its page.

    `before` is called with the name of each stage that is about to run, and they then run one at a time. With
    `own_data`, the user named none, and the run's reviews are not replaced.
    """
    check_folder(folder, lecture=False)
    if kept := own_data and keeps_saved_reviews(folder, settings):
        log("The data files are gone or have changed. The run keeps its reviews; to read others, give --data.")
    every_step = plan(settings, names.read(folder), notebooks, read=not kept)
    steps = [step for step in every_step if step.wanted]
    pair = before is None and notebooks is None and pays_to_pair(settings)  # a copy may read any earlier results
    with closing(KernelPool(folder, pair=pair)) as kernels:
        prepared = kept or is_current(steps[0], folder)
        if not all(is_current(step, folder) for step in steps):
            _check_input(settings, kernels, folder, prepared=prepared)
        else:
            log(roles.described(formats.read_corpus(folder), settings, settings.data))
        manifest.create(folder)
        with storage.locked(folder):
            manifest.note_request(folder, settings.model_dump())
            if prepared and not kept:
                _follow_renaming(folder, settings.data)
            # A model that this report leaves out is kept for a later one, unless it was trained with other settings.
            for step in every_step:
                if not step.wanted and manifest.has(folder, step.name) and _is_unlike(step, folder):
                    manifest.discard(folder, step.name)
            stages = [PREPARATION] * kept + [step.name for step in steps]
            after = partial(_write_page_so_far, folder, stages, steps)
            run_steps(steps, folder, kernels, before, after)
            return _write_page(folder, stages)


def update_lecture(settings: LectureSettings, folder: Path, *, notebooks: Path | None = None) -> Path:
    """The same for the lecture's walkthrough."""
    check_folder(folder, lecture=True)
    if settings.vectors:
        locate_vectors(settings.vectors)
    step = plan_lecture(settings, notebooks)
    manifest.create(folder)
    with storage.locked(folder), closing(KernelPool(folder)) as kernels:
        run_steps([step], folder, kernels)
        return _write_page(folder, [step.name])


def run_steps(
    steps: list[Step],
    folder: Path,
    kernels: KernelPool,
    before: Callable[[str], None] | None = None,
    after: Callable[[str], None] | None = None,
) -> None:
    """`before` and `after` are called with the name of each stage that runs."""
    headings = {step.name: f"[{position}/{len(steps)}] {step.name}" for position, step in enumerate(steps, 1)}

    def run(step: Step, kernel: Kernel) -> None:
        log(headings[step.name])
        started = time.perf_counter()
        if before:
            before(step.name)
        executed = execute(step, folder, kernel)
        with storage.in_turn(folder):
            manifest.sign(folder, step.name, executed, step.recipe, seconds := time.perf_counter() - started)
            cache.discard_epochs(folder, step.name)
            log(f"      {step.name} done in {page.duration(seconds)}")
            if after:
                after(step.name)

    for step in steps:
        (folder / manifest.notebook_name(f"{step.name}.failed")).unlink(missing_ok=True)
        if is_current(step, folder):  # first, since a page may show it before its turn
            _renew_prose(step, folder)
    for _, level in itertools.groupby(steps, lambda step: manifest.level(step.name) if kernels.pair else step.name):
        due = []
        for step in level:
            if is_current(step, folder):
                log(f"{headings[step.name]}: up to date")
            else:
                due.append(step)
        due.sort(key=lambda step: (*_LONGEST, step.name).index(step.name))
        kernels.run([partial(run, step) for step in due])


def _write_page_so_far(folder: Path, stages: list[str], steps: list[Step], latest: str) -> None:
    coming = [step.name for step in steps if not is_current(step, folder)]
    if coming and "02_clustering" not in coming:
        path = _write_page(folder, [stage for stage in stages if stage not in coming], coming)
        if latest == "02_clustering":
            log(f"      {path} shows the clusters now, and grows with each stage")


def _write_page(folder: Path, stages: list[str], coming: Sequence[str] = ()) -> Path:
    storage.write(folder, {manifest.PAGE: page.build(folder, stages, coming).encode()})
    return folder / manifest.PAGE


def execute(step: Step, folder: Path, kernel: Kernel) -> bytes:
    """Run one notebook, and give its executed copy. If it fails, the copy is kept under another name."""
    failed = manifest.notebook_name(f"{step.name}.failed")
    with tempfile.TemporaryDirectory() as scratch:
        executed = Path(scratch, "executed.ipynb")
        try:
            notebook = kernel.run_notebook(step.notebook, step.parameters | {"out": str(folder)}, executed, step.name)
        except (PapermillExecutionError, DeadKernelError, InputError) as error:
            with suppress(OSError):  # a full disk must not hide the cause
                storage.write(folder, {failed: executed.read_bytes()})
            see = f" (see {folder / failed})" if (folder / failed).exists() else ""
            if isinstance(error, InputError):
                raise InputError(f"{step.name} stopped: {error}") from None
            if isinstance(error, DeadKernelError):
                cause = "its kernel died, most likely for lack of memory. Lower the setting max_reviews"
                raise NotebookError(f"{step.name} failed: {cause}{see}") from None
            raise NotebookError(f"{step.name} failed in cell [{error.exec_count}] with {_cause(error)}{see}") from None
    record = manifest.records(folder).get(step.name)
    if record is None or record.recipe:
        raise NotebookError(f"{step.name} ran but saved nothing. Its last code cell must call stage.finish().")
    for cell in notebook.cells:
        if cell.cell_type == "code":  # the progress bars went to the terminal, and need no keeping
            cell.outputs = [output for output in cell.outputs if not output.get("text", "").startswith("\r")]
    return nbformat.writes(notebook).encode()


def is_current(step: Step, folder: Path) -> bool:
    """A change in an earlier stage's results needs no test here: it discards this stage's record."""
    record = manifest.records(folder).get(step.name)
    return bool(record and record.recipe == step.recipe and manifest.is_whole(folder, record))


def _is_unlike(step: Step, folder: Path) -> bool:
    """Of a stage that the report leaves out. A trained model is not given up for a change of code alone."""
    if not step.name.startswith("03_training"):
        return not is_current(step, folder)
    saved = manifest.records(folder)[step.name].settings
    return any(step.parameters.get(key, value) != value for key, value in saved.items() if key != "device")


def _follow_renaming(folder: Path, data: list[str]) -> None:
    record = manifest.records(folder)[PREPARATION]
    if record.settings["data"] != data:
        inputs = {source: sources.checksum(source) for source in data}
        manifest.amend(folder, PREPARATION, replace(record, settings=record.settings | {"data": data}, inputs=inputs))


def _renew_prose(step: Step, folder: Path) -> None:
    """A notebook whose text alone has changed need not run again."""
    saved = page.executed(folder, step.name)
    ran, cells = [cell for cell in saved.cells if cell.cell_type == "code"], []
    for cell in step.notebook.cells:
        cells.append(ran.pop(0) if cell.cell_type == "code" and ran else cell)
        if ran and "injected-parameters" in ran[0].metadata.get("tags", []):
            cells.append(ran.pop(0))
    new, old = ([(cell.source, cell.metadata.get("tags", [])) for cell in one] for one in (cells, saved.cells))
    if new != old:
        saved.cells = cells
        storage.write(folder, {manifest.notebook_name(step.name): nbformat.writes(saved).encode()})


def _check_input(settings: Settings, kernels: KernelPool, folder: Path, *, prepared: bool) -> None:
    """Meet every foreseeable error now, before the long work and before an earlier run is touched.

    If it is `prepared`, the run already holds these reviews.
    """
    if settings.vectors:
        locate_vectors(settings.vectors)
    reviews, summary = checked_reviews(settings, folder, prepared=prepared)
    kinds = {recipes.find(name).kind for name in settings.models}
    used = ["embedder", "name_model", "fluency_model", "detector_model", *["backbone"] * ("backbone" in kinds)]
    language.check(reviews, settings, used, report=True)
    if "backbone" in kinds:
        attributes.learn(reviews, settings.attributes)
    elif settings.attributes:
        log("Only fluent learns attributes, and it is not among the models.")
    loaders = judges(settings, reviews) | {"backbone": settings.backbone * ("backbone" in kinds)}
    device = load_models(loaders, settings, kernels, folder)
    log(summary)
    log(roles.described(reviews, settings, settings.data))
    log(device)


def checked_reviews(settings: Settings, folder: Path, *, prepared: bool) -> tuple[pd.DataFrame, str]:
    """The split reviews, if there are enough; and what became of the rows, if they were read now."""
    if prepared:
        reviews, summary = formats.read_corpus(folder), ""
    else:
        corpus = prepare.load(settings)
        reviews, summary = corpus.reviews.assign(split=prepare.split(corpus.reviews, settings.seed)), corpus.summary()
    prepare.check_enough(reviews, settings.clusters)
    return reviews, summary


def judges(settings: Settings, reviews: pd.DataFrame) -> dict[str, str]:
    """The models behind the realism measures, by their loaders in `pretrained`."""
    has_enough = bool((reviews["split"] == "test").sum() >= STRONG_REVIEWS)
    return {"language_model": settings.fluency_model, "encoder": settings.detector_model * has_enough}


def load_models(loaders: dict[str, str], settings: Settings, kernels: KernelPool, folder: Path) -> str:
    """These, the embedder and any name model, in the kernels, which need them anyway. Gives a line on the device.

    Only the judges of realism are let go again, since the others are needed next.
    """
    loaders = loaders | {"name_finder": settings.name_model * (not all(map(named.is_name, settings.data)))}
    calls = {loader: f"pretrained.{loader}{name, settings.device!r}" for loader, name in loaders.items() if name}
    calls = {loader: call.replace("pretrained.backbone", "Backbone.load") for loader, call in calls.items()}
    revision = f"cache.revision_for(Path({str(folder)!r}), {settings.embedder!r})"
    kept = [
        f"print(device.describe({settings.device!r}))",
        *(calls.pop(loader, "") for loader in ("backbone", "name_finder")),
        f"pretrained.sentence_embedder({settings.embedder!r}, {settings.device!r}, {revision});",
    ]
    tried = [f"{call}; pretrained.{loader}.cache_clear()" for loader, call in calls.items()]
    imports = "from pathlib import Path; from reviewlm import pretrained; from reviewlm.run import cache\n"
    imports += "from reviewlm.hardware import device\nfrom reviewlm.fluent.backbone import Backbone"
    printed = []

    def load(lines: list[str], kernel: Kernel) -> None:
        printed.append(kernel.run_code("\n".join([imports, *lines])))

    if sys.stderr.isatty():  # the next line takes its place
        print("Loading models...", end="\r", file=sys.stderr, flush=True)
    try:
        kernels.run([partial(load, lines) for lines in (kept, tried) if lines])
    except PapermillExecutionError as error:
        raise NotebookError(f"Loading the pretrained models failed with {_cause(error)}") from None
    return "".join(printed).strip()


def _cause(error: PapermillExecutionError) -> str:
    return f"{error.ename}: {error.evalue.strip()}".partition("\n")[0]


def log(line: str) -> None:
    """On a terminal, the line takes the place of any progress bar."""
    if line:
        print("\r\x1b[K" * sys.stderr.isatty() + line + "\n", end="", file=sys.stderr, flush=True)
