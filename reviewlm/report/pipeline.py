"""`reviewlm report`: check the input, run the notebooks that are out of date, and build the page."""

import os
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import papermill
from traitlets.config import Config

from reviewlm import pretrained
from reviewlm.corpus import prepare
from reviewlm.errors import InputError, NotebookError
from reviewlm.progress import TEXT_BAR_INTERVAL
from reviewlm.report import page
from reviewlm.report.plan import Step, plan
from reviewlm.run import formats, ledger
from reviewlm.settings import Settings


def build_report(settings: Settings, folder: Path) -> Path:
    """Bring the run in `folder` up to date, and give the path of its page."""
    ledger.check_writable(folder)
    every_step = plan(settings)
    steps = [step for step in every_step if step.wanted]
    if not all(_is_current(step, folder) for step in steps):
        _check_input(settings)
    ledger.create(folder)

    # A model that this report leaves out is kept for a later one, unless it was trained with other settings.
    for step in every_step:
        if not step.wanted and step.name in ledger.records(folder) and not _is_current(step, folder):
            ledger.discard(folder, step.name)

    for position, step in enumerate(steps, 1):
        heading = f"[{position}/{len(steps)}] {step.name}"
        if _is_current(step, folder):
            _log(f"{heading}: up to date")
        else:
            _log(heading)
            _log(f"      done in {page.duration(_execute(step, folder))}")
    formats.write(folder, {formats.PAGE: page.build(folder, [step.name for step in steps]).encode()})
    return folder / formats.PAGE


def _is_current(step: Step, folder: Path) -> bool:
    """A change in an earlier stage's results needs no test here: it discards this stage's record."""
    record = ledger.records(folder).get(step.name)
    return bool(record and record.recipe == step.recipe and all((folder / name).exists() for name in record.files))


def _check_input(settings: Settings) -> None:
    """Meet every foreseeable error now, before the long work and before an earlier run is touched."""
    corpus = prepare.load(settings)
    reviews = corpus.reviews.assign(split=prepare.split(corpus.reviews, settings.seed))
    prepare.check_enough(reviews, settings.clusters)
    pretrained.sentence_embedder(settings.embedder, settings.device)
    if settings.fluency_model:
        pretrained.language_model(settings.fluency_model, settings.device)
    pretrained.unload()
    _log(corpus.summary())


def _execute(step: Step, folder: Path) -> float:
    """Run one notebook, keep its executed copy, and give the seconds that it took."""
    os.environ[TEXT_BAR_INTERVAL] = "0.5" if sys.stderr.isatty() else "30"
    started = time.perf_counter()
    failed_copy = formats.notebook_name(f"{step.name}.failed")
    with tempfile.TemporaryDirectory() as scratch:
        executed = Path(scratch, "executed.ipynb")
        try:
            notebook = papermill.execute_notebook(
                step.notebook,
                executed,
                parameters=step.parameters | {"out": str(folder)},
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=sys.stderr,
                config=Config(KernelManager=Config(transport_encryption="auto")),
            )
        except papermill.PapermillExecutionError as error:
            cause = error.evalue.strip().partition("\n")[0]
            if error.ename == InputError.__name__:
                raise InputError(cause) from None
            formats.write(folder, {failed_copy: executed.read_bytes()})
            raise NotebookError(
                f"{step.name} failed in cell [{error.exec_count}] with {error.ename}: {cause} "
                f"(see {folder / failed_copy})"
            ) from None
    for cell in notebook.cells:
        if cell.cell_type == "code":  # the progress bars went to the terminal, and need no keeping
            cell.outputs = [output for output in cell.outputs if not output.get("text", "").startswith("\r")]
    (folder / failed_copy).unlink(missing_ok=True)
    formats.write(folder, {formats.notebook_name(step.name): nbformat.writes(notebook).encode()})
    seconds = time.perf_counter() - started
    ledger.sign(folder, step.name, step.recipe, seconds)
    return seconds


def _log(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
