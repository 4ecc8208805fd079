"""What every command that builds a page does: check the input, run the stages that are stale, and write the page."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from pathlib import Path

import nbformat

from reviewlm.data import roles, sources, where
from reviewlm.errors import InputError, NotebookError
from reviewlm.hardware.cores import release_memory
from reviewlm.report import page, plan
from reviewlm.report.checks import check_input
from reviewlm.report.kernel import Kernel, kernels_for, log, pays_to_pair
from reviewlm.report.notebooks import tags
from reviewlm.report.own_data import has_same_files, keeps_saved_reviews
from reviewlm.report.plan import Step
from reviewlm.run import cache, manifest, storage
from reviewlm.run.reader import Run
from reviewlm.run.results import model_names
from reviewlm.run.stages import CLUSTERING, PREPARATION, builds_on, is_job, model_of, rows_for, spec_of, urgency
from reviewlm.settings import Settings

Before = Callable[[str], None] | None


def update(
    command: str,
    settings: Settings,
    folder: Path,
    *,
    edited: Path | None = None,
    own_data: bool = False,
    before: Before = None,
) -> Path:
    """Bring the command's stages of the run in `folder` up to date, and give the path of its page.

    `edited` is a folder of notebooks to run in place of the package's. With `own_data`, the user named none, and the
    run's reviews are not replaced. `before` is called with the name of each stage that is about to run.
    """
    if settings.where != manifest.known_settings(folder).get("where"):  # a saved one has picked its rows already
        settings = where.spelt_out(settings)
    stages, left_out = plan.choose(rows_for(command), settings)
    manifest.check_suits(folder, stages[-1])
    manifest.mend(folder)
    standing = _standing(command, settings, folder, own_data=own_data)
    steps = [_step(command, stage, settings, folder, edited) for stage in stages if stage not in standing]
    shown = [stage for stage in stages if spec_of(stage).page == spec_of(stages[-1]).page]
    due = [step.name for step in steps if not step.is_current(folder)]
    # A copy of a notebook may read results that its row does not name, so copies run in their order.
    pair = any(map(model_of, stages)) and not (before or edited) and pays_to_pair(settings)

    with kernels_for(folder, pair=pair) as kernels:
        if due:
            check_input(stages, settings, folder, kernels, prepared=PREPARATION not in due)
        elif PREPARATION in stages:
            log(roles.described(Run(folder).corpus, settings, settings.data))
        release_memory()  # of the reviews, which only the kernels need now
        manifest.create(folder)
        with storage.locked(folder):
            manifest.note_request(folder, settings.model_dump())
            if command == "studies":
                manifest.note_studies(folder, [stage for stage in stages if spec_of(stage).command == command])
            if PREPARATION in stages and PREPARATION not in [*due, *standing]:
                _follow_renaming(folder, settings.data)
            for stage in left_out:
                if plan.conflicts(stage, settings, folder):
                    manifest.discard(folder, stage)
            for step in steps:
                (folder / _failed(step)).unlink(missing_ok=True)
                if step.is_current(folder):  # first, since a page may show it before its turn
                    _renew_prose(step, folder)
            for finished in _run(steps, folder, kernels, before):
                with storage.in_turn(folder):
                    _write_page_so_far(folder, shown, steps, finished)
            return _write_page(folder, shown)


def _standing(command: str, settings: Settings, folder: Path, *, own_data: bool) -> list[str]:
    """The stages that are taken as they were saved, stale or not. So a job never costs the run a trained model."""
    if is_job(command) and model_names(folder):
        changed = ["data"] * (not own_data and not has_same_files(folder, settings.data))
        changed += [key for stage in (PREPARATION, CLUSTERING) for key in plan.conflicts(stage, settings, folder)]
        if changed:
            raise InputError(
                f"{folder} holds trained models, which a change of {changed[0]} would discard. Give another folder."
            )
        return [PREPARATION, CLUSTERING]
    if own_data and keeps_saved_reviews(folder, settings):
        log("The data files are gone or have changed. The run keeps its reviews; to read others, give --data.")
        return [PREPARATION]
    return []


def _step(command: str, stage: str, settings: Settings, folder: Path, edited: Path | None) -> Step:
    """A job does without the cells that only a report shows, unless a report has run them already."""
    step = plan.step(stage, settings, folder, edited)
    if is_job(command) and not step.is_current(folder):
        return plan.step(stage, settings, folder, edited, brief=True)
    return step


def _run(steps: list[Step], folder: Path, kernels: list[Kernel], before: Before) -> Iterator[str]:
    """Each stale step goes to the first idle kernel, once all that it builds on has ended. Gives them as they end."""
    headings = {step.name: f"[{position}/{len(steps)}] {step.name}" for position, step in enumerate(steps, 1)}
    waiting = sorted(steps, key=lambda step: urgency(step.name), reverse=True) if kernels[1:] else list(steps)
    running: dict[Kernel, tuple[Step, Future[nbformat.NotebookNode]]] = {}
    while unfinished := [*waiting, *(step for step, _ in running.values())]:
        ready = [step for step in waiting if not any(builds_on(step.name, other.name) for other in unfinished)]
        if ready and (idle := [kernel for kernel in kernels if kernel not in running]):
            idle.sort(key=lambda kernel: not kernel.is_running)
            waiting.remove(step := ready[0])
            with storage.in_turn(folder):
                is_current = step.is_current(folder)
            log(headings[step.name] + ": up to date" * is_current)
            if not is_current:
                if before:
                    before(step.name)
                running[idle[0]] = step, idle[0].run_notebook(step.notebook, step.parameters, step.name)
        else:
            if any(builds_on(step.name, CLUSTERING) for step, _ in running.values()):  # which need the memory
                for kernel in set(kernels) - running.keys():
                    kernel.rest()
            wait([future for _, future in running.values()], return_when=FIRST_COMPLETED)
            kernel = next(kernel for kernel, (_, future) in running.items() if future.done())
            step, future = running.pop(kernel)
            _sign(step, _outcome(step, future, kernel, folder), folder)
            yield step.name


def _outcome(step: Step, future: Future[nbformat.NotebookNode], kernel: Kernel, folder: Path) -> nbformat.NotebookNode:
    """The executed notebook. If it has failed, it is kept under another name."""
    try:
        return future.result()
    except (InputError, NotebookError) as error:
        see = ""
        with suppress(OSError):  # a full disk must not hide the cause
            storage.write(folder, {_failed(step): kernel.executed.read_bytes()})
            see = f" (see {folder / _failed(step)})"
        if isinstance(error, InputError):
            raise InputError(f"{step.name} stopped: {error}") from None
        raise NotebookError(f"{step.name} failed {error}{see}") from None


def _failed(step: Step) -> str:
    return manifest.notebook_name(f"{step.name}.failed")


def _sign(step: Step, executed: nbformat.NotebookNode, folder: Path) -> None:
    for cell in executed.cells:
        if cell.cell_type == "code":  # the progress bars went to the terminal, and need no keeping
            cell.outputs = [output for output in cell.outputs if not output.get("text", "").startswith("\r")]
    seconds = executed.metadata.papermill.duration
    with storage.in_turn(folder):
        if not (record := manifest.records(folder).get(step.name)) or record.recipe:
            raise NotebookError(f"{step.name} ran but saved nothing. Its last code cell must call stage.finish().")
        notebook = {manifest.notebook_name(step.name): nbformat.writes(executed).encode()}
        manifest.amend(folder, step.name, notebook, recipe=step.recipe, seconds=round(seconds, 1))
    cache.discard_epochs(folder, step.name)
    log(f"      {step.name} done in {page.duration(seconds)}")


def _write_page_so_far(folder: Path, shown: list[str], steps: list[Step], latest: str) -> None:
    coming = [step.name for step in steps if not step.is_current(folder)]
    if coming and CLUSTERING in (done := [stage for stage in shown if stage not in coming]):
        path = _write_page(folder, done, coming)
        if latest == CLUSTERING:
            log(f"      {path} shows the clusters now, and grows with each stage")


def _write_page(folder: Path, stages: list[str], coming: Sequence[str] = ()) -> Path:
    name = spec_of(stages[0]).page
    storage.write(folder, {name: page.build(folder, stages, coming).encode()})
    return folder / name


def _follow_renaming(folder: Path, data: list[str]) -> None:
    record = manifest.records(folder)[PREPARATION]
    if record.settings["data"] != data:
        inputs = {source: sources.checksum(source) for source in data}
        manifest.amend(folder, PREPARATION, {}, settings=record.settings | {"data": data}, inputs=inputs)


def _renew_prose(step: Step, folder: Path) -> None:
    """A notebook whose text alone has changed need not run again."""
    saved = page.executed(folder, step.name)
    ran, cells = [cell for cell in saved.cells if cell.cell_type == "code"], []
    for cell in step.notebook.cells:
        cells.append(ran.pop(0) if cell.cell_type == "code" and ran else cell)
        if ran and "injected-parameters" in tags(ran[0]):
            cells.append(ran.pop(0))
    if [(cell.source, tags(cell)) for cell in cells] != [(cell.source, tags(cell)) for cell in saved.cells]:
        saved.cells = cells
        storage.write(folder, {manifest.notebook_name(step.name): nbformat.writes(saved).encode()})
