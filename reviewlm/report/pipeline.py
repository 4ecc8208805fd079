"""`reviewlm report` and `lecture`: check the input, run the notebooks that are out of date, and build the page."""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import nbformat
from nbclient.exceptions import DeadKernelError
from papermill import PapermillExecutionError

from reviewlm import models
from reviewlm.corpus import prepare, sources
from reviewlm.errors import InputError, NotebookError
from reviewlm.report import page
from reviewlm.report.kernel import Kernel
from reviewlm.report.own_data import PREPARATION, keeps_saved_reviews
from reviewlm.report.plan import Step, check_folder, plan, plan_lecture, trainable
from reviewlm.run import cache, formats, ledger, storage
from reviewlm.settings import STRONG_REVIEWS, LectureSettings, Settings
from reviewlm.text.vectors import locate_vectors


def build_report(
    settings: Settings,
    folder: Path,
    *,
    notebooks: Path | None = None,
    before: Callable[[str], None] = lambda stage: None,
    own_data: bool = False,
) -> Path:
    """Bring the run in `folder` up to date, and give the path of its page.

    `before` is called with the name of each stage that is about to run. With `own_data`, the user named none, and
    the run's reviews are not replaced.
    """
    check_folder(folder, lecture=False)
    if (able := trainable(settings, notebooks)) != settings.models:
        advice = f"The notebooks in {notebooks} are older than fluent. To train it, `reviewlm init` a new folder."
        if not able:
            raise InputError(advice)
        _log(advice)
        settings = settings.model_copy(update={"models": able})
    if kept := own_data and keeps_saved_reviews(folder, settings):
        _log("The data files are gone or have changed. The run keeps its reviews; to read others, give --data.")
    every_step = plan(settings, formats.read_names(folder), notebooks, read=not kept)
    steps = [step for step in every_step if step.wanted]
    with closing(Kernel(storage.lend(folder))) as kernel:
        prepared = kept or _is_current(steps[0], folder)
        if not all(_is_current(step, folder) for step in steps):
            _check_input(settings, kernel, folder, prepared=prepared)
        ledger.create(folder)
        with storage.locked(folder):
            ledger.note_request(folder, settings.model_dump())
            if prepared and not kept:
                _follow_renaming(folder, settings.data)
            # A model that this report leaves out is kept for a later one, unless it was trained with other settings.
            for step in every_step:
                if not step.wanted and ledger.has(folder, step.name) and _is_unlike(step, folder):
                    ledger.discard(folder, step.name)
            _run(steps, folder, kernel, before)
            return _write_page(folder, [PREPARATION] * kept + [step.name for step in steps])


def build_lecture(settings: LectureSettings, folder: Path, *, notebooks: Path | None = None) -> Path:
    """The same for the lecture's walkthrough."""
    check_folder(folder, lecture=True)
    if settings.vectors:
        locate_vectors(settings.vectors)
    step = plan_lecture(settings, notebooks)
    ledger.create(folder)
    with storage.locked(folder), closing(Kernel(storage.lend(folder))) as kernel:
        _run([step], folder, kernel, lambda stage: None)
        return _write_page(folder, [step.name])


def _run(steps: list[Step], folder: Path, kernel: Kernel, before: Callable[[str], None]) -> None:
    for position, step in enumerate(steps, 1):
        heading = f"[{position}/{len(steps)}] {step.name}"
        (folder / ledger.notebook_name(f"{step.name}.failed")).unlink(missing_ok=True)
        if _is_current(step, folder):
            _log(f"{heading}: up to date")
            _renew_prose(step, folder)
            continue
        _log(heading)
        started = time.perf_counter()
        before(step.name)
        executed = execute(step, folder, kernel)
        ledger.sign(folder, step.name, executed, step.recipe, seconds := time.perf_counter() - started)
        cache.discard_epochs(folder, step.name)
        _log(f"      done in {page.duration(seconds)}")


def _write_page(folder: Path, stages: list[str]) -> Path:
    storage.write(folder, {ledger.PAGE: page.build(folder, stages).encode()})
    return folder / ledger.PAGE


def execute(step: Step, folder: Path, kernel: Kernel) -> bytes:
    """Run one notebook, and give its executed copy. If it fails, the copy is kept under another name."""
    failed = ledger.notebook_name(f"{step.name}.failed")
    with tempfile.TemporaryDirectory() as scratch:
        executed = Path(scratch, "executed.ipynb")
        try:
            notebook = kernel.run_notebook(step.notebook, step.parameters | {"out": str(folder)}, executed)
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
    record = ledger.records(folder).get(step.name)
    if record is None or record.recipe:
        raise NotebookError(f"{step.name} ran but saved nothing. Its last code cell must call stage.finish().")
    for cell in notebook.cells:
        if cell.cell_type == "code":  # the progress bars went to the terminal, and need no keeping
            cell.outputs = [output for output in cell.outputs if not output.get("text", "").startswith("\r")]
    return nbformat.writes(notebook).encode()


def _is_current(step: Step, folder: Path) -> bool:
    """A change in an earlier stage's results needs no test here: it discards this stage's record."""
    record = ledger.records(folder).get(step.name)
    return bool(record and record.recipe == step.recipe and ledger.is_whole(folder, record))


def _is_unlike(step: Step, folder: Path) -> bool:
    """Of a stage that the report leaves out. A trained model is not given up for a change of code alone."""
    if not step.name.startswith("03_training"):
        return not _is_current(step, folder)
    saved = ledger.records(folder)[step.name].settings
    return any(step.parameters.get(key, value) != value for key, value in saved.items() if key != "device")


def _follow_renaming(folder: Path, data: list[str]) -> None:
    record = ledger.records(folder)[PREPARATION]
    if record.settings["data"] != data:
        inputs = {source: sources.checksum(source) for source in data}
        ledger.amend(folder, PREPARATION, replace(record, settings=record.settings | {"data": data}, inputs=inputs))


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
        storage.write(folder, {ledger.notebook_name(step.name): nbformat.writes(saved).encode()})


def _check_input(settings: Settings, kernel: Kernel, folder: Path, *, prepared: bool) -> None:
    """Meet every foreseeable error now, before the long work and before an earlier run is touched.

    If it is `prepared`, the run already holds these reviews.
    """
    if settings.vectors:
        locate_vectors(settings.vectors)
    if prepared:
        reviews, summary = formats.read_corpus(folder), ""
    else:
        corpus = prepare.load(settings)
        reviews, summary = corpus.reviews.assign(split=prepare.split(corpus.reviews, settings.seed)), corpus.summary()
    prepare.check_enough(reviews, settings.clusters)
    kinds = {models.find(name).kind for name in settings.models}
    if "words" in kinds and (advice := prepare.spacing_advice(reviews)):
        raise InputError(advice)
    revision = f"cache.revision_for(Path({str(folder)!r}), {settings.embedder!r})"
    code = [
        "from pathlib import Path; from reviewlm import pretrained; from reviewlm.run import cache",
        f"pretrained.sentence_embedder({settings.embedder!r}, {settings.device!r}, {revision})",
    ]
    if settings.fluency_model:
        code.append(f"pretrained.language_model{settings.fluency_model, settings.device!r}")
    if settings.detector_model and (reviews["split"] == "test").sum() >= STRONG_REVIEWS:
        code.append(f"pretrained.encoder{settings.detector_model, settings.device!r}")
    if "backbone" in kinds:
        code.append(f"pretrained.backbone{settings.backbone, settings.device!r}")
    try:
        kernel.run_code("\npretrained.unload()\n".join([*code, ""]))  # in the kernel, which needs the libraries anyway
    except PapermillExecutionError as error:
        raise NotebookError(f"Loading the pretrained models failed with {_cause(error)}") from None
    if summary:
        _log(summary)


def _cause(error: PapermillExecutionError) -> str:
    return f"{error.ename}: {error.evalue.strip()}".partition("\n")[0]


def _log(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
