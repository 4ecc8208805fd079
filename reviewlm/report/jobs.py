"""`reviewlm segments` and `synthetic`: one notebook on top of the clusters, with a page of its own."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from reviewlm.data import attributes, language, roles, sources
from reviewlm.errors import InputError
from reviewlm.report import page, pipeline
from reviewlm.report.kernel_pool import KernelPool
from reviewlm.report.own_data import PREPARATION, changed_settings, keeps_saved_reviews, settings_for
from reviewlm.report.plan import SECTIONS, Step, check_folder, plan_job
from reviewlm.run import formats, manifest, names, storage
from reviewlm.settings import Settings


def update_job(
    job: str, folder: Path, preset: str | None, overrides: Mapping[str, Any], notebooks: Path | None = None
) -> Path:
    """Bring `job` up to date, and give the path of its page. It never costs the run a trained model."""
    check_folder(folder, lecture=False)
    settings = _settings(job, folder, preset, overrides)
    steps = _steps(job, settings, folder, notebooks, named_data="data" in overrides)
    with closing(KernelPool(folder)) as kernels:
        if not all(pipeline.is_current(step, folder) for step in steps):
            prepared = steps[0].name != PREPARATION or pipeline.is_current(steps[0], folder)
            _check_input(job, settings, kernels, folder, prepared=prepared)
        else:
            pipeline.log(roles.described(formats.read_corpus(folder), settings, settings.data))
        manifest.create(folder)
        with storage.locked(folder):
            manifest.note_request(folder, settings.model_dump())
            pipeline.run_steps(steps, folder, kernels)
            storage.write(folder, {manifest.JOBS[job]: page.build(folder, [job]).encode()})
    return folder / manifest.JOBS[job]


def _settings(job: str, folder: Path, preset: str | None, overrides: Mapping[str, Any]) -> Settings:
    """On the reviews that a run has already, its settings stand; with a preset, those that say what to read."""
    given, records = settings_for(folder, preset, overrides), manifest.records(folder)
    if PREPARATION not in records or ("data" in overrides and not _same_files(records[PREPARATION], given.data)):
        return given
    # The columns that a report's `fluent` has learnt are no reason to leave others out of the synthetic table.
    own = manifest.known_settings(folder) | (records[job].settings if job in records else {"attributes": []})
    return changed_settings(own, preset, overrides, whole=not preset)


def _same_files(record: manifest.Record, data: list[str]) -> bool:
    return list(record.inputs.values()) == list(map(sources.checksum, data))


def _steps(job: str, settings: Settings, folder: Path, notebooks: Path | None, *, named_data: bool) -> list[Step]:
    plan = partial(plan_job, job, settings, names.read(folder), notebooks)
    if formats.model_names(folder):
        if changed := _changes(folder, settings, named_data=named_data):
            raise InputError(
                f"{folder} holds trained models, which a change of {changed[0]} would discard. Give another folder."
            )
        return plan(read=False)[-1:]
    read = named_data or not keeps_saved_reviews(folder, settings)
    both = zip(plan(read=read), plan(read=read, brief=False), strict=True)  # a report may have run them in full
    return [full if pipeline.is_current(full, folder) else brief for brief, full in both]


def _changes(folder: Path, settings: Settings, *, named_data: bool) -> list[str]:
    """The settings in which the run's clusters differ from these. The data counts by its content."""
    saved, asked = manifest.merged(folder)["settings"], settings.model_dump(exclude={"data", "device"})
    keys = [key for key in asked if key in {*SECTIONS[PREPARATION], *SECTIONS["02_clustering"]} - {"name_model"}]
    is_other_data = named_data and not _same_files(manifest.records(folder)[PREPARATION], settings.data)
    return ["data"] * is_other_data + [key for key in keys if saved.get(key, "") != asked[key]]


def _check_input(job: str, settings: Settings, kernels: KernelPool, folder: Path, *, prepared: bool) -> None:
    reviews, summary = pipeline.checked_reviews(settings, folder, prepared=prepared)
    roles.Roles.of(reviews, settings, settings.data)
    writes = ["fluency_model", "detector_model", "backbone"] * (job == manifest.SYNTHETIC)
    language.check(reviews, settings, ["embedder", "name_model", *writes])
    loaders = {}
    if job == manifest.SYNTHETIC:
        attributes.learn(reviews, settings.attributes)
        loaders = {"backbone": settings.backbone} | pipeline.judges(settings, reviews)
    device = pipeline.load_models(loaders, settings, kernels, folder)
    pipeline.log(summary)
    pipeline.log(roles.described(reviews, settings, settings.data))
    pipeline.log(device)
