"""A report that is given no data keeps that of its folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reviewlm.data import sources
from reviewlm.errors import InputError
from reviewlm.run import manifest
from reviewlm.settings import OPEN_ENDED, Settings, from_preset

PREPARATION = "01_data_prep"
READING = ("data", "text_column", "encoding", "split_column", "where", "rating_column", "date_column", "product_column")


def settings_for(folder: Path, preset: str | None, overrides: Mapping[str, Any], *, named: bool = True) -> Settings:
    """With neither data nor a preset, a run of other than the default reviews keeps all its settings.

    So does any run that is `named` with nothing to change, as in the command that mends one.
    """
    own = {} if "data" in overrides else manifest.known_settings(folder)
    if not isinstance(own.get("data"), list):  # a new folder, or the lecture's
        return from_preset(preset or "standard", overrides)
    whole = not preset and (own["data"] != Settings.model_fields["data"].default or (named and not overrides))
    return changed_settings(own, preset, overrides, whole=whole)


def changed_settings(
    own: Mapping[str, Any], preset: str | None, overrides: Mapping[str, Any], *, whole: bool
) -> Settings:
    """A run's `own` settings under the overrides: the `whole` of them, or only those that say what to read."""
    kept = {key: own[key] for key in (Settings.model_fields if whole else READING) if key in own}
    settings = from_preset(preset or "standard", kept | dict(overrides))
    if bool(settings.patience) == bool(kept.get("patience")):
        return settings
    # A number of epochs is a goal without a patience and a limit with one, so it does not carry over.
    kept = {key: value for key, value in kept.items() if key not in OPEN_ENDED}
    return from_preset(preset or "standard", kept | dict(overrides))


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
