"""What a command takes from the run that its folder holds already."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reviewlm.data import sources
from reviewlm.errors import InputError
from reviewlm.lstm.recipe import MODELS
from reviewlm.report.kernel import log
from reviewlm.run import manifest
from reviewlm.run.stages import PREPARATION, is_job, rows_for
from reviewlm.settings import OPEN_ENDED, Settings, from_preset, validate

READING = ("data", "text_column", "encoding", "split_column", "where", "rating_column", "date_column", "product_column")


def settings_for(
    command: str, folder: Path, preset: str | None, overrides: Mapping[str, Any], *, named: bool = True
) -> Settings:
    """A command that is given no data keeps what the run reads; and without a preset, its other settings too.

    `studies` does so even with a preset. It and the jobs do so also if they are given the same files again.
    A report on the default reviews keeps the other settings only if its folder is `named` with nothing to change, as
    in the command that mends one.
    """
    row, own, records = rows_for(command)[-1], manifest.known_settings(folder), manifest.records(folder)
    adds = is_job(command) or command == "studies"  # to a run, which it must not change
    if row.schema is not Settings:
        return validate(row.schema, overrides)
    if not isinstance(own.get("data"), list):  # a new folder, or the lecture's
        return from_preset(preset or "standard", overrides)
    if "data" in overrides:
        given = from_preset(preset or "standard", overrides)
        if not (adds and has_same_files(folder, given.data)):
            return given
    if is_job(command):
        # The columns that a report's `fluent` has learnt are no reason to leave others out of the synthetic table.
        own |= records[row.notebook].settings if row.notebook in records else {"attributes": []}
    is_default = own["data"] == Settings.model_fields["data"].default
    whole = command == "studies" or (not preset and (adds or not is_default or (named and not overrides)))
    if command == "studies" and preset:
        log(f"The studies take the settings that {folder} has. A preset counts only for a new run.")
    kept = {key: own[key] for key in (Settings.model_fields if whole else READING) if key in own}
    settings = from_preset(preset or "standard", kept | dict(overrides))
    if bool(settings.patience) == bool(kept.get("patience")):
        return settings
    # A number of epochs is a goal without a patience and a limit with one, so it does not carry over.
    kept = {key: value for key, value in kept.items() if key not in OPEN_ENDED}
    return from_preset(preset or "standard", kept | dict(overrides))


def with_studies(command: str, folder: Path, settings: Settings, *, models_given: bool) -> tuple[str, Settings]:
    """A report goes on with the studies of a run that has them. Unless given, the models are what those need."""
    rows = [row for row in rows_for("studies") if row.command == "studies"]
    rows = [
        row
        for row in rows
        if command == "studies" or (command == "report" and manifest.had_study(folder, row.notebook))
    ]
    if not rows:
        return command, settings
    has_steered = command == "studies" or "steered" in manifest.known_settings(folder).get("models", ())
    models = [*settings.models, *["steered"] * has_steered]
    models += [row.about[0] for row in rows if row.about and not set(row.about) & set(models)]
    in_order = [name for name in MODELS if name in models]
    return "studies", settings if models_given else settings.model_copy(update={"models": in_order})


def has_same_files(folder: Path, data: list[str]) -> bool:
    record = manifest.records(folder).get(PREPARATION)
    return bool(record and list(record.inputs.values()) == list(map(sources.checksum, data)))


def keeps_saved_reviews(folder: Path, settings: Settings) -> bool:
    """Whether its files are gone or have changed, so that the reviews which it saved must stand in for them."""
    if not (record := manifest.records(folder).get(PREPARATION)):
        return False
    changed = [source for source, saved in record.inputs.items() if _checksum(source) != saved]
    same = all(getattr(settings, key) == value for key, value in record.settings.items())
    if changed and not (same and record.recipe and manifest.is_whole(folder, record)):
        raise InputError(
            f"The reviews of {folder} must be read again, but {changed[0]} is gone or has changed. Name it with --data."
        )
    return bool(changed)


def _checksum(source: str) -> str:
    try:
        return sources.checksum(source)
    except InputError:  # it is gone, or is a folder that was emptied
        return ""
